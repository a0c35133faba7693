use crate::{Error, limits::MAX_NAME_BYTES};

/// Streams, tables and consumers whose names start with this belong to Thalweg itself.
pub const RESERVED_PREFIX: &str = "thalweg/";

/// Checks the rule for every name and key: 1 to 512 bytes, and no control characters.
///
/// `what` names the role for the error, as in "stream name".
#[inline]
pub fn check_name(what: &'static str, name: &str) -> Result<(), Error> {
    // No early exit, so that the loop vectorises: this runs for every event and row.
    let printable_ascii = name.bytes().fold(true, |all, byte| all & matches!(byte, b' '..=b'~'));
    if printable_ascii && (1..=MAX_NAME_BYTES).contains(&name.len()) {
        return Ok(());
    }
    check_unusual_name(what, name)
}

fn check_unusual_name(what: &'static str, name: &str) -> Result<(), Error> {
    let problem = if name.is_empty() {
        "it is empty".to_owned()
    } else if name.len() > MAX_NAME_BYTES {
        format!("it is {} bytes long, and the limit is {MAX_NAME_BYTES}", name.len())
    } else if name.contains(char::is_control) {
        "it holds a control character".to_owned()
    } else {
        return Ok(());
    };
    Err(Error::InvalidName { what, name: name.chars().take(60).collect(), problem })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn length_is_counted_in_bytes() {
        assert_eq!(check_name("key", &"é".repeat(256)), Ok(()));
        let error = check_name("key", &"é".repeat(257)).unwrap_err();
        assert!(error.to_string().ends_with("it is 514 bytes long, and the limit is 512"));
        assert!(check_name("key", &"a".repeat(513)).is_err());
        assert!(check_name("key", "").is_err());
    }

    #[test]
    fn control_characters_are_refused_and_shown_escaped() {
        for name in ["a\0", "a\n", "a\x7f", "a\u{85}"] {
            let message = check_name("key", name).unwrap_err().to_string();
            assert!(!message.contains(char::is_control), "{message:?}");
        }
    }
}
