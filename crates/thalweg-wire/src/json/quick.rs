//! Recognising JSON that is valid, compact and shallow, in one pass.
//!
//! That is nearly every payload, and checking the three things one after another, with `serde_json`
//! for the first, took a quarter of the time of a durable append. This only ever says "fine" or
//! "not sure". What it is not sure of goes the long way, which also writes the error.

/// Open arrays and objects are kept as the bits of one number.
const MAX_DEPTH: u32 = u64::BITS;

pub(super) fn is_plainly_fine(json: &[u8]) -> bool {
    document(json).is_some_and(<[u8]>::is_empty)
}

/// Each function here takes one thing off the front of its input, and returns what is left.
fn document(mut rest: &[u8]) -> Option<&[u8]> {
    let (mut depth, mut is_object) = (0, 0_u64);
    loop {
        rest = match rest {
            [b'"', rest @ ..] => string(rest)?,
            [b'{', b'}', rest @ ..] | [b'[', b']', rest @ ..] => rest,
            [open @ (b'{' | b'['), inside @ ..] if depth < MAX_DEPTH => {
                (depth, is_object) = (depth + 1, is_object << 1 | u64::from(*open == b'{'));
                rest = if *open == b'{' { key(inside)? } else { inside };
                continue;
            }
            [b't', b'r', b'u', b'e', rest @ ..]
            | [b'f', b'a', b'l', b's', b'e', rest @ ..]
            | [b'n', b'u', b'l', b'l', rest @ ..] => rest,
            _ => number(rest)?,
        };
        // A value has ended. Close what ends with it, up to the next value.
        rest = loop {
            match (rest, is_object & 1 == 1) {
                _ if depth == 0 => return Some(rest),
                ([b',', next @ ..], true) => break key(next)?,
                ([b',', next @ ..], false) => break next,
                ([b'}', after @ ..], true) | ([b']', after @ ..], false) => {
                    (depth, is_object, rest) = (depth - 1, is_object >> 1, after);
                }
                _ => return None,
            }
        };
    }
}

#[inline]
fn key(text: &[u8]) -> Option<&[u8]> {
    string(text.strip_prefix(b"\"")?)?.strip_prefix(b":")
}

/// A string whose opening quote has been taken.
#[inline(always)]
fn string(mut rest: &[u8]) -> Option<&[u8]> {
    loop {
        rest = match &rest[plain_length(rest)..] {
            [b'"', after @ ..] => return Some(after),
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', after @ ..] => after,
            [b'\\', b'u', hex @ ..] if hex.get(..4)?.iter().all(u8::is_ascii_hexdigit) => &hex[4..],
            _ => return None,
        };
    }
}

/// How many bytes come before the first quote, backslash or control character, eight at a time.
#[inline]
fn plain_length(text: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 0xFF;
    // Sets the top bit of the first byte of `word` that is below `limit`, and of none before it.
    let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word & (ONES << 7);
    let (words, tail) = text.as_chunks();
    for (index, &bytes) in words.iter().enumerate() {
        let word = u64::from_le_bytes(bytes);
        let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        let special = equal(b'"') | equal(b'\\') | below(word, 0x20);
        if special != 0 {
            return index * 8 + special.trailing_zeros() as usize / 8;
        }
    }
    let is_plain = |byte: &&u8| !matches!(byte, b'"' | b'\\' | ..0x20);
    words.len() * 8 + tail.iter().take_while(is_plain).count()
}

#[inline]
fn number(text: &[u8]) -> Option<&[u8]> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let mut rest = unsigned.strip_prefix(b"0").or_else(|| digits(unsigned))?;
    if let [b'.', fraction @ ..] = rest {
        rest = digits(fraction)?;
    }
    match rest {
        [b'e' | b'E', b'+' | b'-', exponent @ ..] | [b'e' | b'E', exponent @ ..] => {
            digits(exponent)
        }
        _ => Some(rest),
    }
}

#[inline]
fn digits(text: &[u8]) -> Option<&[u8]> {
    let count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (count > 0).then(|| &text[count..])
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, sample::select};

    use super::*;

    fn is_valid_and_compact(json: &str) -> bool {
        serde_json::from_str::<serde::de::IgnoredAny>(json).is_ok()
            && crate::json::strip_whitespace(json, 100).is_ok_and(|compact| compact == json)
    }

    #[test]
    fn it_agrees_with_serde_json_on_every_short_text() {
        const PIECES: [&str; 13] =
            ["[", "]", "{", "}", ",", ":", "\"\"", "0", "1", "-", ".", "e", " "];
        for length in 0..=5 {
            for code in 0..PIECES.len().pow(length) {
                let piece = |place| PIECES[code / PIECES.len().pow(place) % PIECES.len()];
                let json: String = (0..length).map(piece).collect();
                assert_eq!(is_plainly_fine(json.as_bytes()), is_valid_and_compact(&json), "{json}");
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(5000))]

        #[test]
        fn it_agrees_with_serde_json_on_damaged_documents(
            place: prop::sample::Index,
            removed in 0..3_usize,
            added in select(&["", "\"", "\\", "\n", "\x1F", " ", "é", ",", ":", "]", "}", "0", "u", "e", "+"][..]),
        ) {
            let mut json =
                r#"{"a long key\n":[true,false,null,{"b":-0.5E+3}],"\u00e9\\\"":{"c":[[],{}],"d":10}}"#.to_owned();
            let start = place.index(json.len() - 1);
            json.replace_range(start..start + removed, added);
            prop_assert_eq!(is_plainly_fine(json.as_bytes()), is_valid_and_compact(&json), "{}", json);
        }
    }
}
