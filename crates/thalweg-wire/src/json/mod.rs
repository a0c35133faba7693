//! JSON as Thalweg stores it: valid, compact, and within a size and a depth.

mod finite;
mod quick;

use std::{borrow::Cow, io};

use serde::{Serialize, de::IgnoredAny};

pub use self::finite::Finite;
use crate::{Error, limits};

/// A kind of document, and the most bytes that it may have once compact.
#[derive(Clone, Copy, Debug)]
pub struct Kind {
    what: &'static str,
    max_bytes: usize,
}

/// An event's payload.
pub const PAYLOAD: Kind = Kind { what: "the payload", max_bytes: limits::MAX_PAYLOAD_BYTES };

/// A row's value.
pub const ROW_VALUE: Kind =
    Kind { what: "the row's value", max_bytes: limits::MAX_ROW_VALUE_BYTES };

impl Kind {
    /// Checks JSON that is already serialised, and removes the whitespace outside its strings.
    ///
    /// Nothing else changes: not the order of keys, the spelling of numbers, or escapes.
    pub fn validate(self, json: &[u8]) -> Result<Cow<'_, str>, Error> {
        let text = std::str::from_utf8(json).map_err(|error| Error::Codec(error.to_string()))?;
        if json.len() <= self.max_bytes && quick::is_plainly_fine(json) {
            return Ok(Cow::Borrowed(text));
        }
        // Size and depth come first because they are cheaper to find than a syntax error.
        let compact = self.compact(text)?;
        serde_json::from_str::<IgnoredAny>(text)?;
        Ok(compact)
    }

    /// Serialises `value` into `buffer`, which is cleared first, and stops as soon as it is too
    /// big. A NaN or an infinity is an error.
    pub fn encode<'b, T: Serialize + ?Sized>(
        self,
        value: &T,
        buffer: &'b mut Vec<u8>,
    ) -> Result<Cow<'b, str>, Error> {
        buffer.clear();
        let writer = Bounded { buffer, max_bytes: self.max_bytes };
        serde_json::to_writer(writer, &Finite(value))
            .map_err(|error| if error.is_io() { self.too_large() } else { error.into() })?;
        let text = std::str::from_utf8(buffer).map_err(|error| Error::Codec(error.to_string()))?;
        // It may be too deep, and a `RawValue` inside `value` may have brought whitespace with it.
        if quick::is_plainly_fine(text.as_bytes()) {
            Ok(Cow::Borrowed(text))
        } else {
            self.compact(text)
        }
    }

    fn compact(self, text: &str) -> Result<Cow<'_, str>, Error> {
        let compact = strip_whitespace(text, limits::MAX_JSON_DEPTH)?;
        if compact.len() > self.max_bytes {
            return Err(self.too_large());
        }
        Ok(compact)
    }

    fn too_large(self) -> Error {
        Error::OverLimit { what: self.what, limit: self.max_bytes as u64, unit: "bytes" }
    }
}

/// Removes whitespace outside strings, and refuses nesting beyond `max_depth`.
pub(crate) fn strip_whitespace(text: &str, max_depth: usize) -> Result<Cow<'_, str>, Error> {
    let mut compact = String::new();
    let mut copied = 0;
    let mut depth = 0_usize;
    let mut bytes = text.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'"' => loop {
                match bytes.next() {
                    Some((_, b'\\')) => _ = bytes.next(),
                    Some((_, b'"')) | None => break,
                    Some(_) => {}
                }
            },
            b'[' | b'{' => {
                depth += 1;
                limits::check("the JSON's nesting", depth, max_depth, "levels")?;
            }
            b']' | b'}' => depth = depth.saturating_sub(1),
            b' ' | b'\t' | b'\n' | b'\r' => {
                compact.push_str(&text[copied..at]);
                copied = at + 1;
            }
            _ => {}
        }
    }
    Ok(if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(compact + &text[copied..]) })
}

struct Bounded<'b> {
    buffer: &'b mut Vec<u8>,
    max_bytes: usize,
}

impl io::Write for Bounded<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.buffer.len() + bytes.len() > self.max_bytes {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.buffer.extend_from_slice(bytes);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, value::RawValue};

    use super::*;

    #[test]
    fn only_whitespace_outside_strings_is_lost() {
        let json = br#" { "z" : 1.10e+2 ,
            "a" : "two \" words\u00e9 \\" , "z" : [ 123456789012345678901234567890 ] } "#;
        let expected =
            r#"{"z":1.10e+2,"a":"two \" words\u00e9 \\","z":[123456789012345678901234567890]}"#;
        assert_eq!(PAYLOAD.validate(json).unwrap(), expected);
    }

    #[test]
    fn removing_whitespace_never_mends_invalid_json() {
        for json in [&b"1 2"[..], b"tr ue", b"", b" ", b"{", b"[1,]", b"\"\xff\"", b"NaN"] {
            assert!(matches!(PAYLOAD.validate(json), Err(Error::Codec(_))), "{json:?}");
        }
    }

    #[test]
    fn depth_is_limited_and_brackets_in_strings_do_not_count() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(PAYLOAD.validate(nested(100).as_bytes()).is_ok());
        assert!(PAYLOAD.validate(format!("{:?}", nested(200)).as_bytes()).is_ok());
        let error = PAYLOAD.validate(nested(101).as_bytes()).unwrap_err();
        assert_eq!(error.to_string(), "the JSON's nesting is over the limit of 100 levels");
        let value: Value = serde_json::from_str(&nested(101)).unwrap();
        assert_eq!(PAYLOAD.encode(&value, &mut Vec::new()).unwrap_err(), error);
    }

    #[test]
    fn size_is_limited_once_compact() {
        let text = "x".repeat(limits::MAX_PAYLOAD_BYTES - 2);
        assert!(PAYLOAD.encode(&text, &mut Vec::new()).is_ok());
        assert!(PAYLOAD.validate(format!(" \"{text}\" ").as_bytes()).is_ok());
        let error = PAYLOAD.encode(&format!("{text}x"), &mut Vec::new()).unwrap_err();
        assert_eq!(error.to_string(), "the payload is over the limit of 1048576 bytes");
        assert_eq!(PAYLOAD.validate(format!("\"{text}x\"").as_bytes()).unwrap_err(), error);
    }

    #[test]
    fn a_raw_value_is_made_compact_too() {
        let raw = RawValue::from_string("[1,\n 2]".to_owned()).unwrap();
        assert_eq!(PAYLOAD.encode(&[raw], &mut Vec::new()).unwrap(), "[[1,2]]");
    }

    fn any_json() -> impl Strategy<Value = Value> {
        let text = r#"[ \\"\[{aé\n]{0,6}"#;
        prop_oneof![any::<i32>().prop_map(Value::from), text.prop_map(Value::from)].prop_recursive(
            3,
            20,
            4,
            move |inner| {
                prop_oneof![
                    prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                    prop::collection::vec((text, inner), 0..4).prop_map(Value::from_iter),
                ]
            },
        )
    }

    proptest! {
        #[test]
        fn pretty_json_becomes_what_serde_json_writes(value in any_json()) {
            let pretty = serde_json::to_vec_pretty(&value).unwrap();
            prop_assert_eq!(PAYLOAD.validate(&pretty).unwrap(), value.to_string());
        }
    }
}
