//! The rows of a query, as JSON Lines, in which a number cannot be mistaken for text.

#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "sqlite")]
mod sqlite;

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use thalweg_sources::{Fetch, FetchError, Reply, Request};

use crate::{Error, secrets::Secrets, template::Template};

/// The [`Fetch`] of a query's rows. In its SQL, `:from` and `:to` are bound to the window.
#[derive(Clone, Debug)]
pub struct Query {
    database: Template,
    folder: PathBuf,
    statement: Statement,
}

/// SQL whose parameters are numbered as `$1`, which both databases read.
#[derive(Clone, Debug, PartialEq)]
struct Statement {
    sql: String,
    /// For each parameter, whether it is the window's end.
    parameters: Vec<bool>,
}

enum Database {
    Sqlite(PathBuf),
    Postgres(String),
}

impl Query {
    /// A query of an SQLite file, or of PostgreSQL at a URL that may hold [secrets](crate::Endpoint). Paths
    /// start from `folder`.
    pub fn new(database: &str, sql: &str, folder: &Path) -> Result<Self, Error> {
        let database = Template::new(database, folder)?;
        let query = Self { database, folder: folder.to_owned(), statement: Statement::parse(sql)? };
        if !query.database.has_secrets() {
            query.database()?;
        }
        Ok(query)
    }

    fn database(&self) -> Result<Database, Error> {
        let place = self.database.render_url(None)?;
        match place.split_once("://") {
            None => Ok(Database::Sqlite(self.folder.join(place))),
            Some(("postgres" | "postgresql", _)) => Ok(Database::Postgres(place)),
            Some(_) => Err(Error::new(
                "it is the path of an SQLite file or a postgres:// URL; a `command` can reach others",
            )),
        }
    }
}

impl Statement {
    fn parse(text: &str) -> Result<Self, Error> {
        let mut sql = String::new();
        let mut parameters = Vec::new();
        let mut rest = text;
        // Where the statement ends, without a semicolon or comments after it.
        let mut end = 0;
        while let Some(first) = rest.chars().next() {
            let token = &rest[..length_of_token(rest, first)];
            rest = &rest[token.len()..];
            if ["{from}", "{to}", "'{from}'", "'{to}'"].contains(&token) {
                return Err(Error::new(
                    "in SQL the window is written :from and :to, without quotes",
                ));
            } else if token == ":from" || token == ":to" {
                let is_end = token == ":to";
                let place =
                    parameters.iter().position(|known| *known == is_end).unwrap_or_else(|| {
                        parameters.push(is_end);
                        parameters.len() - 1
                    });
                sql += &format!("${}", place + 1);
            } else {
                sql += token;
            }
            if !(first.is_whitespace()
                || first == ';'
                || token.starts_with("--")
                || token.starts_with("/*"))
            {
                end = sql.len();
            }
        }
        sql.truncate(end);
        if sql.is_empty() {
            return Err(Error::new("the SQL is empty"));
        }
        Ok(Self { sql, parameters })
    }
}

/// Quoted text, comments and casts are one token each, so that nothing in them is taken for a parameter.
fn length_of_token(sql: &str, first: char) -> usize {
    let enclosures =
        [("'", "'"), ("\"", "\""), ("--", "\n"), ("/*", "*/"), ("$$", "$$"), ("{", "}")];
    if let Some((open, close)) = enclosures.into_iter().find(|(open, _)| sql.starts_with(open)) {
        return sql[open.len()..].find(close).map_or(sql.len(), |at| open.len() + at + close.len());
    }
    match sql.strip_prefix(':') {
        Some(name) if name.starts_with(':') => 2,
        Some(name) => {
            1 + name.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(name.len())
        }
        None => first.len_utf8(),
    }
}

#[async_trait]
impl Fetch for Query {
    #[cfg_attr(not(any(feature = "postgres", feature = "sqlite")), allow(unused_variables))]
    async fn fetch(&self, request: &Request, reply: &mut Reply) -> Result<(), FetchError> {
        reply.is_whole = true;
        match self.database()? {
            #[cfg(feature = "sqlite")]
            Database::Sqlite(path) => sqlite::fetch(path, &self.statement, request, reply).await,
            #[cfg(feature = "postgres")]
            Database::Postgres(url) => postgres::fetch(&url, &self.statement, request, reply).await,
            #[cfg(not(feature = "sqlite"))]
            Database::Sqlite(_path) => {
                Err(FetchError::permanent("it was built without the feature `sqlite`"))
            }
            #[cfg(not(feature = "postgres"))]
            Database::Postgres(_url) => {
                Err(FetchError::permanent("it was built without the feature `postgres`"))
            }
        }
    }

    fn check(&self) -> Result<(), FetchError> {
        Ok(self.database().map(drop)?)
    }

    fn label(&self) -> String {
        "query".to_owned()
    }

    fn definition(&self) -> String {
        format!("{}\n{:?}", self.database.text, self.statement)
    }

    fn takes_window(&self) -> bool {
        !self.statement.parameters.is_empty()
    }

    fn mask(&self, text: &str) -> String {
        let mut secrets = Secrets::default();
        // Of a URL that is a secret as a whole only the password is hidden, so that an error can name the database.
        secrets.extend(self.database.secrets().filter(|secret| !secret.contains("://")));
        secrets.add_from_url(&self.database.render_url(None).unwrap_or_default());
        secrets.mask(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_sql_would_take_for_a_parameter_is_one() {
        let text = "SELECT ':from', \":to\", t::to, :total -- :from\nWHERE t < :to AND t >= :from::date AND :to; /* ; */\n";
        let sql = "SELECT ':from', \":to\", t::to, :total -- :from\nWHERE t < $1 AND t >= $2::date AND $1";
        assert_eq!(
            Statement::parse(text).unwrap(),
            Statement { sql: sql.into(), parameters: vec![true, false] }
        );
        assert!(Statement::parse("WHERE t >= '{from}'").unwrap_err().to_string().contains(":from"));
    }
}
