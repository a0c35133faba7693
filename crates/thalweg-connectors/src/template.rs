//! Settings with blanks in them: `${NAME}` and `${file:PATH}` for secrets, `{from}` and `{to}` for the window.

use std::{
    collections::BTreeSet,
    fmt,
    io::Read,
    path::{Path, PathBuf},
};

use chrono::format::StrftimeItems;
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use thalweg_log::locked_files;
use thalweg_sources::Request;

use crate::{
    Error,
    secrets::{Secrets, is_secret_name},
};

const MAX_SECRET_BYTES: u64 = 64 << 10;

/// All but what means itself anywhere in a URL.
pub(crate) const RESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const IN_A_TIME: &AsciiSet = &RESERVED.remove(b':').remove(b'/');

/// The environment is the whole process's, so each program that it runs must be kept from all of these.
static SECRET_VARIABLES: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// The variables that any template takes a secret from.
pub(crate) fn secret_variables() -> BTreeSet<String> {
    SECRET_VARIABLES.lock().clone()
}

#[derive(Clone, PartialEq)]
pub(crate) struct Template {
    /// As it was given.
    pub(crate) text: String,
    pieces: Vec<Piece>,
}

#[derive(Clone, PartialEq)]
enum Piece {
    Text(String),
    Secret(Secret),
    Time { is_end: bool, format: Option<String> },
}

#[derive(Clone, PartialEq)]
enum Secret {
    Variable(String),
    File(PathBuf),
}

impl Template {
    /// A setting with blanks of both kinds. The path of a secret starts from `folder`.
    pub(crate) fn new(text: &str, folder: &Path) -> Result<Self, Error> {
        Self::parse(text, |is_secret, inside| {
            if is_secret {
                return Secret::parse(inside, folder).map(|secret| Some(Piece::Secret(secret)));
            }
            let word = inside.split(':').next().unwrap_or_default();
            match time(inside)? {
                None if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphabetic()) => {
                    Err(Error::new(format_args!(
                        "{{{word}}} means nothing here; only {{from}} and {{to}} do"
                    )))
                }
                piece => Ok(piece),
            }
        })
    }

    /// A program's argument, in which any other braces are the program's own.
    pub(crate) fn of_argument(text: &str) -> Result<Self, Error> {
        Self::parse(text, |is_secret, inside| if is_secret { Ok(None) } else { time(inside) })
    }

    /// `blank` is given what stands in each pair of braces, and whether a `$` comes before it.
    fn parse(
        text: &str,
        blank: impl Fn(bool, &str) -> Result<Option<Piece>, Error>,
    ) -> Result<Self, Error> {
        let mut pieces = Vec::new();
        let mut taken = 0;
        for (open, _) in text.match_indices('{') {
            let Some((inside, _)) = text[open + 1..].split_once('}') else { break };
            if open < taken || inside.contains('{') {
                continue;
            }
            let is_secret = text[..open].ends_with('$');
            if let Some(piece) = blank(is_secret, inside)? {
                pieces.push(Piece::Text(text[taken..open - usize::from(is_secret)].to_owned()));
                pieces.push(piece);
                taken = open + inside.len() + 2;
            }
        }
        pieces.push(Piece::Text(text[taken..].to_owned()));
        Ok(Self { text: text.to_owned(), pieces })
    }

    pub(crate) fn takes_window(&self) -> bool {
        self.pieces.iter().any(|piece| matches!(piece, Piece::Time { .. }))
    }

    pub(crate) fn has_secrets(&self) -> bool {
        self.pieces.iter().any(|piece| matches!(piece, Piece::Secret(_)))
    }

    /// The values of those of its secrets that can be read.
    pub(crate) fn secrets(&self) -> impl Iterator<Item = String> {
        self.values_of(|_| true)
    }

    /// Adds its secrets. Those from a file, or from a variable with a name such as `API_KEY`, count as credentials.
    pub(crate) fn add_secrets_to(&self, secrets: &mut Secrets) {
        secrets.extend(self.secrets());
        let is_credential =
            |secret: &Secret| !matches!(secret, Secret::Variable(name) if !is_secret_name(name));
        self.values_of(is_credential).for_each(|value| secrets.add(&value));
    }

    fn values_of(&self, is_wanted: fn(&Secret) -> bool) -> impl Iterator<Item = String> {
        self.pieces.iter().filter_map(move |piece| match piece {
            Piece::Secret(secret) if is_wanted(secret) => secret.read().ok(),
            _ => None,
        })
    }

    /// Its blanks filled as they are. With no request, times are left out.
    pub(crate) fn render(&self, request: Option<&Request>) -> Result<String, Error> {
        self.pieces.iter().map(|piece| piece.render(request)).collect()
    }

    /// The same for a URL. A secret is escaped in the query and the password, and elsewhere may bring parts of
    /// the URL with it.
    pub(crate) fn render_url(&self, request: Option<&Request>) -> Result<String, Error> {
        let mut url = String::new();
        for (index, piece) in self.pieces.iter().enumerate() {
            let text = piece.render(request)?;
            let is_before_the_host = || {
                let mut later = self.pieces[index..].iter().filter_map(|piece| match piece {
                    Piece::Text(text) => text.chars().find(|c| "@/?".contains(*c)),
                    _ => None,
                });
                url.split_once("://").is_some_and(|(_, rest)| !rest.contains('/'))
                    && later.next() == Some('@')
            };
            match piece {
                Piece::Time { .. } => url.extend(utf8_percent_encode(&text, IN_A_TIME)),
                Piece::Secret(_) if url.contains('?') || is_before_the_host() => {
                    url.extend(utf8_percent_encode(&text, RESERVED));
                }
                _ => url += &text,
            }
        }
        Ok(url)
    }
}

fn time(inside: &str) -> Result<Option<Piece>, Error> {
    let (word, format) =
        inside.split_once(':').map_or((inside, None), |(word, format)| (word, Some(format)));
    if word != "from" && word != "to" {
        return Ok(None);
    }
    // Some formats parse, and cannot be written.
    let writes = |format| {
        let sample = chrono::DateTime::UNIX_EPOCH.format_with_items(StrftimeItems::new(format));
        sample.write_to(&mut String::new()).is_ok()
    };
    if format.is_some_and(|format| !format.contains('%') || !writes(format)) {
        return Err(Error::new(format_args!(
            "the format of {{{word}}} is not one such as %Y-%m-%d or %s"
        )));
    }
    Ok(Some(Piece::Time { is_end: word == "to", format: format.map(str::to_owned) }))
}

impl Piece {
    fn render(&self, request: Option<&Request>) -> Result<String, Error> {
        match (self, request) {
            (Self::Text(text), _) => Ok(text.clone()),
            (Self::Secret(secret), _) => secret.read(),
            (Self::Time { .. }, None) => Ok(String::new()),
            (Self::Time { is_end, format }, Some(Request { window, zone, .. })) => {
                let time = if *is_end { window.to } else { window.from };
                Ok(match format {
                    Some(format) => zone.local(time).format(format).to_string(),
                    None => time.format("%FT%TZ").to_string(),
                })
            }
        }
    }
}

impl Secret {
    fn parse(inside: &str, folder: &Path) -> Result<Self, Error> {
        let name = inside.strip_prefix("env:").unwrap_or(inside);
        if let Some(path) = inside.strip_prefix("file:") {
            Ok(Self::File(folder.join(path)))
        } else if !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            SECRET_VARIABLES.lock().insert(name.to_owned());
            Ok(Self::Variable(name.to_owned()))
        } else {
            Err(Error::new("a secret is written ${VARIABLE} or ${file:PATH}"))
        }
    }

    /// Read anew each time, so that one which is rotated needs no restart.
    fn read(&self) -> Result<String, Error> {
        let mut text = String::new();
        let place = match self {
            Self::Variable(name) => {
                text = std::env::var(name).unwrap_or_default();
                format!("the variable {name} is not set, or")
            }
            Self::File(path) => {
                locked_files::open(path)
                    .and_then(|file| file.take(MAX_SECRET_BYTES).read_to_string(&mut text))
                    .map_err(|error| {
                        Error::new(format_args!("cannot read the secret in {path:?}: {error}"))
                    })?;
                format!("the file {path:?}")
            }
        };
        match text.trim_start_matches('\u{FEFF}').trim() {
            "" => Err(Error::new(format_args!("{place} is empty"))),
            secret => Ok(secret.to_owned()),
        }
    }
}

impl fmt::Debug for Template {
    /// Its text may hold a secret that was written out.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Template").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_escaped_only_where_it_is_one_part_of_a_url() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("k"), "\u{FEFF}a/b&c@d\r\n").unwrap();
        for (text, url) in [
            ("${file:k}", "a/b&c@d"),
            ("https://h/${file:k}?key=${file:k}", "https://h/a/b&c@d?key=a%2Fb%26c%40d"),
            ("postgres://me:${file:k}@h/db", "postgres://me:a%2Fb%26c%40d@h/db"),
            ("https://h/?q={\"a\":{\"b\":1}}", "https://h/?q={\"a\":{\"b\":1}}"),
        ] {
            assert_eq!(Template::new(text, folder.path()).unwrap().render_url(None).unwrap(), url);
        }
    }

    #[test]
    fn a_misspelt_blank_is_an_error_except_in_an_argument() {
        for text in ["{form}", "{from:YYYY}", "{to:%Q}", "${a b}"] {
            assert!(Template::new(text, Path::new("")).is_err(), "{text}");
        }
        let script = "awk '{print}' ${from} ${HOME:-/}";
        assert_eq!(Template::of_argument(script).unwrap().render(None).unwrap(), script);
    }
}
