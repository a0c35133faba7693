//! Tokens as they are stored: one row each in scope `all` of the table `thalweg/tokens`, by id.
//!
//! A secret is `thw_<id>_<256 random bits>`. That is too many to guess, so a fast hash is enough.

use std::{fmt, sync::Arc};

use async_trait::async_trait;
use chrono::{SubsecRound, Utc};
use serde::{Deserialize, Serialize};
use thalweg_api::{Code, Grant, NewToken, Problem, Token, Tokens};
use thalweg_store::{Changes, CommitError, Scan, Store};
use thalweg_wire::{Pattern, check_name, limits};

const TABLE: &str = "thalweg/tokens";
const SCOPE: &str = "all";

#[derive(Serialize, Deserialize)]
#[serde(try_from = "StoredRecord")]
pub(super) struct Record {
    pub(super) token: Token,
    /// BLAKE3 of the secret, in hexadecimal.
    hash: String,
    /// Always set once it is read.
    has_globs: bool,
}

#[derive(Deserialize)]
struct StoredRecord {
    token: Token,
    hash: String,
    /// Format 1 lacks it. There only the final `*` of a grant was a wildcard.
    #[serde(default)]
    has_globs: bool,
}

impl TryFrom<StoredRecord> for Record {
    type Error = thalweg_wire::Error;

    /// A grant goes on allowing what it did when it was made, and no more.
    fn try_from(stored: StoredRecord) -> Result<Self, Self::Error> {
        let StoredRecord { mut token, hash, has_globs } = stored;
        if !has_globs {
            for grant in &mut token.grants {
                let text = grant.pattern().as_str();
                let pattern = text.strip_suffix('*').map_or(Pattern::exact(text), Pattern::prefix);
                *grant = Grant::new(grant.action(), pattern?);
            }
        }
        Ok(Self { token, hash, has_globs: true })
    }
}

impl Record {
    pub(super) fn has_secret(&self, secret: &str) -> bool {
        // Hashes compare in constant time.
        blake3::Hash::from_hex(&self.hash).is_ok_and(|hash| hash == blake3::hash(secret.as_bytes()))
    }
}

pub(super) fn id_in(secret: &str) -> Option<&str> {
    Some(secret.strip_prefix("thw_")?.split_once('_')?.0)
}

pub(super) fn all() -> Scan {
    Scan::new(TABLE, SCOPE).whole()
}

/// The [`Tokens`] that are kept in a store.
#[derive(Clone)]
pub struct StoreTokens(Arc<dyn Store>);

impl StoreTokens {
    /// The tokens of `store`.
    pub fn new(store: impl Store + 'static) -> Self {
        Self(Arc::new(store))
    }

    /// Replaces the row of `id` with what `change` makes of it.
    async fn update(
        &self,
        id: &str,
        change: impl Fn(Option<Record>) -> Result<Record, Problem>,
    ) -> Result<(), Problem> {
        loop {
            let page = self.0.scan(all().only(id)).await?;
            let mut changes = Changes::new(TABLE, SCOPE)?;
            changes.expect(page.revision).put(id, &change(page.values()?.pop())?)?;
            match self.0.commit(changes.into()).await {
                Err(CommitError::Conflict { .. }) => {}
                committed => return Ok(committed.map(drop)?),
            }
        }
    }
}

#[async_trait]
impl Tokens for StoreTokens {
    async fn tokens(&self) -> Result<Vec<Token>, Problem> {
        let records: Vec<Record> = self.0.scan(all()).await?.values()?;
        Ok(records.into_iter().map(|record| record.token).collect())
    }

    async fn create(&self, station: &str, grants: Vec<Grant>) -> Result<NewToken, Problem> {
        check_name("station name", station)?;
        check_grants(&grants)?;
        let id = random_hex::<6>()?;
        let secret = format!("thw_{id}_{}", random_hex::<32>()?);
        let token = Token::new(id, station.to_owned(), grants, Utc::now().trunc_subsecs(0));
        let hash = blake3::hash(secret.as_bytes()).to_string();
        let add = |taken: Option<Record>| match taken {
            None => Ok(Record { token: token.clone(), hash: hash.clone(), has_globs: true }),
            Some(_) => {
                Err(Problem::new(Code::Unavailable, "the id that was drawn is taken; try again"))
            }
        };
        self.update(&token.id, add).await?;
        Ok(NewToken::new(token, secret))
    }

    async fn set_grants(&self, id: &str, grants: Vec<Grant>) -> Result<(), Problem> {
        check_grants(&grants)?;
        let regrant = |record: Option<Record>| {
            let mut record =
                record.filter(|record| !record.token.revoked).ok_or_else(no_such_token)?;
            record.token.grants.clone_from(&grants);
            Ok(record)
        };
        self.update(id, regrant).await
    }

    async fn revoke(&self, id: &str) -> Result<(), Problem> {
        let revoke = |record: Option<Record>| {
            let mut record = record.ok_or_else(no_such_token)?;
            record.token.revoked = true;
            Ok(record)
        };
        self.update(id, revoke).await
    }
}

impl fmt::Debug for StoreTokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StoreTokens").finish_non_exhaustive()
    }
}

/// The id is not repeated, since it may be a secret that was given by mistake.
fn no_such_token() -> Problem {
    Problem::new(Code::NotFound, "no live token has that id")
}

fn check_grants(grants: &[Grant]) -> Result<(), Problem> {
    Ok(limits::check("the token", grants.len(), limits::MAX_GRANTS, "grants")?)
}

fn random_hex<const BYTES: usize>() -> Result<String, Problem> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map_err(|error| Problem::new(Code::Internal, error))?;
    Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_grant_of_format_1_allows_no_more_than_it_did() {
        let grants = ["read:a*b", "tap:a**", "admin:*"].map(|grant| grant.parse().unwrap());
        let token = Token::new("id".into(), "station".into(), grants.into(), Utc::now());
        let read: Record = serde_json::from_value(json!({"token": token, "hash": ""})).unwrap();
        let stored_again: Record = serde_json::from_value(json!(read)).unwrap();
        for record in [read, stored_again] {
            assert_eq!(json!(record.token.grants), json!(["read:a[*]b", "tap:a[*]*", "admin:*"]));
        }
    }
}
