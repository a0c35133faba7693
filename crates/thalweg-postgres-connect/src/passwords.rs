//! libpq's password file, whose lines are `HOST:PORT:DATABASE:USER:PASSWORD`.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use crate::server::Server;

/// Where builds of libpq look for a socket by default. A line for `localhost` is for these too.
const USUAL_SOCKETS: [&str; 3] = ["/run/postgresql", "/var/run/postgresql", "/tmp"];

#[derive(Clone)]
pub(crate) enum PasswordFile {
    Named(PathBuf),
    /// `~/.pgpass`, which is passed over if it cannot be used.
    Usual,
}

impl PasswordFile {
    pub(crate) fn find(&self, server: &Server) -> Result<Option<Vec<u8>>, String> {
        let text = match self {
            Self::Named(path) if !path.exists() => Vec::new(),
            Self::Named(path) => {
                read(path).map_err(|error| format!("cannot use {path:?}: {error}"))?
            }
            Self::Usual => std::env::home_dir()
                .and_then(|home| read(&home.join(".pgpass")).ok())
                .unwrap_or_default(),
        };
        let mut host = server.host();
        if USUAL_SOCKETS.contains(&&*host) {
            host = "localhost".to_owned();
        }
        let user = server.config.get_user().map(str::to_owned);
        let user = user.or_else(|| whoami::username().ok()).unwrap_or_default();
        let database = server.config.get_dbname().unwrap_or(&user);
        Ok(password_in(&text, [&host, &server.port().to_string(), database, &user]))
    }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&path.metadata()?) & 0o077 != 0 {
        return Err(io::Error::other("other users have access to it; give it mode 600"));
    }
    fs::read(path)
}

/// From the first line whose fields are those `wanted`, or `*`.
fn password_in(text: &[u8], wanted: [&str; 4]) -> Option<Vec<u8>> {
    text.split(|&byte| byte == b'\n').filter(|line| !line.starts_with(b"#")).find_map(|line| {
        let mut rest = line.strip_suffix(b"\r").unwrap_or(line);
        for wanted in wanted {
            let is_any = rest.starts_with(b"*:");
            let (field, after) = first_field(rest);
            rest = after.filter(|_| is_any || field == wanted.as_bytes())?;
        }
        Some(first_field(rest).0)
    })
}

/// Also gives what follows its colon, if it has one. A backslash makes the next byte part of the field.
fn first_field(line: &[u8]) -> (Vec<u8>, Option<&[u8]>) {
    let (mut field, mut bytes) = (Vec::new(), line.iter());
    while let Some(&byte) = bytes.next() {
        match byte {
            b':' => return (field, Some(bytes.as_slice())),
            b'\\' => field.push(bytes.next().copied().unwrap_or(byte)),
            _ => field.push(byte),
        }
    }
    (field, None)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::password_in;

    proptest! {
        #[test]
        fn any_password_is_found_under_any_names_once_they_are_escaped(
            fields in prop::array::uniform5(r"[a:*\\# é]{0,4}"),
            above in prop::collection::vec(any::<u8>(), 0..20),
        ) {
            let escaped = fields.each_ref().map(|field| field.chars().flat_map(|c| ['\\', c]).collect::<String>());
            let [host, port, database, user, password] = fields.each_ref().map(String::as_str);
            // With no colon, these lines are for nobody.
            let mut text: Vec<_> = above.into_iter().filter(|&byte| byte != b':').collect();
            text.extend(format!("\n{}\n", escaped.join(":")).bytes());
            let found = password_in(&text, [host, port, database, user]);
            prop_assert_eq!(found.as_deref(), Some(password.as_bytes()));
        }
    }

    #[test]
    fn the_first_line_that_fits_gives_the_password() {
        for (text, password) in [
            ("", None),
            ("*:*:*:*", None),
            ("#*:*:*:*:a\n\n*:*:*:you:b\n*:*:*:me:c\r\n*:*:*:*:d", Some("c")),
            (r"\:\:1:5432:river:me:a\:b\\c:ignored", Some(r"a:b\c")),
            (r"\*:*:*:*:a", None),
            ("*:543:*:*:a\n*:*:River:*:b", None),
            ("*:*:*:*: a ", Some(" a ")),
        ] {
            let found = password_in(text.as_bytes(), ["::1", "5432", "river", "me"]);
            assert_eq!(found.as_deref(), password.map(str::as_bytes), "{text}");
        }
    }
}
