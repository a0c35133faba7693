//! Keeping secrets out of what is shown.

use std::io::{self, Read, Write};

use aho_corasick::AhoCorasick;
use percent_encoding::{percent_decode_str, utf8_percent_encode};

use crate::template::RESERVED;

/// Any run of this many bytes of a secret is hidden, since an error may quote only a part of a reply.
const RUN_BYTES: usize = 8;
/// A shorter value, such as a port, would be found in every other word.
const SHORTEST_BYTES: usize = 4;
/// A key is at least this long, with letters and digits, so that no reading and no usual name is taken for one.
const SHORTEST_KEY_BYTES: usize = 12;
const MASK: &str = "[secret]";

/// The secrets of one source or webhook, each in every spelling that may come back.
#[derive(Default)]
pub(crate) struct Secrets {
    all: Vec<String>,
    /// Those that are surely credentials, and not a station's name that was kept in a variable.
    keys: Vec<String>,
}

/// Whether a parameter, a header or a variable of this name is likely to hold one.
pub(crate) fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    [
        "key",
        "token",
        "secret",
        "pass",
        "pwd",
        "auth",
        "sig",
        "cookie",
        "session",
        "credential",
        "appid",
    ]
    .iter()
    .any(|word| name.contains(word))
}

pub(crate) fn looks_like_a_key(value: &str) -> bool {
    let has = |kind: fn(&u8) -> bool| value.as_bytes().iter().any(kind);
    value.len() >= SHORTEST_KEY_BYTES && has(u8::is_ascii_alphabetic) && has(u8::is_ascii_digit)
}

impl Secrets {
    /// Adds the value of something whose name says that it is a secret.
    pub(crate) fn add(&mut self, secret: &str) {
        self.extend([secret.to_owned()]);
        if looks_like_a_key(secret) {
            self.keys.extend(spellings(secret));
        }
    }

    /// Adds those that are written out in a URL: its password, and parameters such as `api_key`.
    pub(crate) fn add_from_url(&mut self, url: &str) {
        let (address, query) = url.split_once('?').unwrap_or((url, ""));
        let authority = address.split('/').nth(2).unwrap_or_default();
        let credentials = authority.rsplit_once('@').map(|(credentials, _)| credentials);
        // A user with no password is a key.
        let password = credentials
            .and_then(|credentials| credentials.trim_end_matches(':').rsplit(':').next());
        let parameters = query.split('&').filter_map(|pair| pair.split_once('='));
        let keys = parameters.filter(|(name, _)| is_secret_name(name)).map(|(_, value)| value);
        for secret in keys.chain(password) {
            self.add(&percent_decode_str(secret).decode_utf8_lossy());
        }
    }

    /// Whether `text` holds one of them whole.
    pub(crate) fn are_in(&self, text: &str) -> bool {
        let text = text.to_ascii_lowercase();
        self.all.iter().any(|secret| text.contains(secret))
    }

    /// Copies a reply with its keys masked. Servers repeat the request in titles and headers, and those are stored.
    pub(crate) fn copy_masked(&self, mut reply: impl Read, mut to: impl Write) -> io::Result<()> {
        if self.keys.is_empty() {
            return io::copy(&mut reply, &mut to).map(drop);
        }
        let keys = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .build(&self.keys)
            .map_err(io::Error::other)?;
        keys.try_stream_replace_all_with(reply, to, |_, _, to| to.write_all(MASK.as_bytes()))
    }

    pub(crate) fn mask(&self, text: &str) -> String {
        let folded = text.to_ascii_lowercase();
        let mut is_hidden = vec![false; text.len()];
        for secret in self.all.iter().map(String::as_bytes) {
            let length = secret.len().min(RUN_BYTES);
            let runs: std::collections::HashSet<_> = secret.windows(length).collect();
            for (at, run) in folded.as_bytes().windows(length).enumerate() {
                if runs.contains(run) {
                    is_hidden[at..at + length].fill(true);
                }
            }
        }
        let mut masked = String::new();
        for (at, character) in text.char_indices() {
            if !is_hidden[at] {
                masked.push(character);
            } else if !masked.ends_with(MASK) {
                masked += MASK;
            }
        }
        masked
    }
}

/// As it is, in a URL, and in JSON that escapes its slashes.
fn spellings(secret: &str) -> [String; 3] {
    let in_a_url = utf8_percent_encode(secret, RESERVED).to_string();
    [secret.to_owned(), in_a_url, secret.replace('/', "\\/")].map(|text| text.to_ascii_lowercase())
}

/// Adds values that are kept out of messages, and may be any setting.
impl Extend<String> for Secrets {
    fn extend<T: IntoIterator<Item = String>>(&mut self, secrets: T) {
        for secret in secrets.into_iter().filter(|secret| secret.len() >= SHORTEST_BYTES) {
            self.all.extend(spellings(&secret));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_hidden_however_it_is_cut_or_spelt() {
        let mut secrets = Secrets::default();
        secrets.add("Zx81/Qw77+Lk05");
        secrets.add_from_url("https://me:hünter2@h/a?site=09506000&api_key=k1k2");
        for (text, masked) in [
            ("bad key Zx81/Qw77+Lk05.", "bad key [secret]."),
            ("?key=zx81%2fqw77%2blk05&", "?key=[secret]&"),
            ("starts with \"Zx81/Qw77…\"", "starts with \"[secret]…\""),
            ("hünter2, k1k2 at 09506000", "[secret], [secret] at 09506000"),
        ] {
            assert_eq!(secrets.mask(text), masked);
        }
    }
}
