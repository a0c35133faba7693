use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Error, check_name, limits};

/// How a pattern spells a `*` that is part of a name.
const LITERAL_STAR: &str = "[*]";
/// Stands for a wildcard in a pattern's shape. No name holds it, since it is a control character.
const WILDCARD: char = '\0';
/// Enough for the longest name, were each of its bytes escaped and between wildcards.
const MAX_TEXT_BYTES: usize = limits::MAX_NAME_BYTES * (LITERAL_STAR.len() + 1) + 1;

/// A set of names. Each `*` matches any text, `/` included, and `[*]` matches a `*` itself.
///
/// ```
/// # use thalweg_wire::Pattern;
/// assert!(Pattern::new("gauges/*")?.matches("gauges/weir/stage"));
/// assert!(Pattern::new("*/stage")?.matches("gauges/weir/stage"));
/// assert!(!Pattern::new("gauges/*")?.matches("gauges"));
/// # Ok::<(), thalweg_wire::Error>(())
/// ```
///
/// A name may hold `*`, so never format one into the text of a pattern. [`exact`](Self::exact) and
/// [`prefix`](Self::prefix) take it as it is:
///
/// ```
/// # use thalweg_wire::Pattern;
/// let caller = "*";
/// assert!(!Pattern::exact(caller)?.matches("north"));
/// assert!(!Pattern::prefix(&format!("{caller}/"))?.matches("north/weir"));
/// # Ok::<(), thalweg_wire::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern {
    text: Box<str>,
    /// The text with its escapes undone, and one [`WILDCARD`] for each run of wildcards.
    shape: Box<str>,
    /// The bytes of the shape before its first wildcard.
    stem_len: usize,
}

impl Pattern {
    /// Parses a pattern. The text around its wildcards follows the rule for names.
    pub fn new(text: impl Into<String>) -> Result<Self, Error> {
        let text = text.into();
        limits::check("the pattern", text.len(), MAX_TEXT_BYTES, "bytes")?;
        let mut pieces = vec![String::new()];
        for (index, part) in text.split(LITERAL_STAR).enumerate() {
            let mut between_wildcards = part.split('*');
            if let Some(last) = pieces.last_mut() {
                last.push_str(if index == 0 { "" } else { "*" });
                last.extend(between_wildcards.next());
            }
            pieces.extend(between_wildcards.map(str::to_owned));
        }
        Ok(Self { text: text.into(), ..Self::from_pieces(&pieces)? })
    }

    /// The pattern that matches `name` and nothing else, whatever it holds.
    pub fn exact(name: &str) -> Result<Self, Error> {
        Self::from_pieces(&[name])
    }

    /// The pattern that matches the names that begin with `start`, whatever it holds.
    pub fn prefix(start: &str) -> Result<Self, Error> {
        Self::from_pieces(&[start, ""])
    }

    /// The pattern that has these literal pieces, with a wildcard between each and the next.
    #[doc(hidden)]
    pub fn from_pieces(pieces: &[impl AsRef<str>]) -> Result<Self, Error> {
        let literal: String = pieces.iter().map(AsRef::as_ref).collect();
        if pieces.len() < 2 || !literal.is_empty() {
            check_name("pattern", &literal)?;
        }
        let mut text = String::new();
        let mut shape = String::new();
        for (index, piece) in pieces.iter().map(AsRef::as_ref).enumerate() {
            if index > 0 && !shape.ends_with(WILDCARD) {
                shape.push(WILDCARD);
                text.push('*');
            }
            // A wildcard between brackets is doubled, or it would read back as a literal star.
            if text.ends_with("[*") && piece.starts_with(']') {
                text.push('*');
            }
            shape.push_str(piece);
            text.push_str(&piece.replace('*', LITERAL_STAR));
        }
        let stem_len = shape.find(WILDCARD).unwrap_or(shape.len());
        Ok(Self { text: text.into(), shape: shape.into(), stem_len })
    }

    /// The pattern `*`, which matches every name.
    pub fn all() -> Self {
        Self { text: "*".into(), shape: WILDCARD.to_string().into(), stem_len: 0 }
    }

    /// Whether this matches every name.
    pub fn is_all(&self) -> bool {
        self.stem_len == 0 && self.shape.len() == 1
    }

    /// Whether this matches one name only.
    pub fn is_exact(&self) -> bool {
        self.stem_len == self.shape.len()
    }

    /// Whether `name` is among the names that this stands for.
    #[inline]
    pub fn matches(&self, name: &str) -> bool {
        let Some(rest) = name.strip_prefix(self.stem()) else { return false };
        match self.shape.get(self.stem_len + 1..) {
            None => rest.is_empty(),
            Some("") => true,
            Some(after_wildcard) => ends_like(rest, after_wildcard),
        }
    }

    /// Whether this matches every name that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        // No literal piece holds a wildcard, so only our wildcards can match those of `other`.
        self.matches(&other.shape)
    }

    /// Its literal text, parted at each wildcard.
    pub fn pieces(&self) -> impl Iterator<Item = &str> {
        self.shape.split(WILDCARD)
    }

    /// The text before its first wildcard. No matching name sorts before it.
    pub fn stem(&self) -> &str {
        &self.shape[..self.stem_len]
    }

    /// The bytes at which matches end: each matching name has `stem <= name < end`, bytewise.
    ///
    /// An engine reads that range from an index, and keeps the names that [match](Self::matches).
    pub fn end(&self) -> Vec<u8> {
        // No name holds a byte as low as 0x01, and UTF-8 never holds 0xFF.
        [self.stem().as_bytes(), &[if self.is_exact() { 0x01 } else { 0xFF }]].concat()
    }

    /// The pattern as it is written.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

/// Whether `text` matches a wildcard followed by `shape`.
fn ends_like(text: &str, shape: &str) -> bool {
    let mut pieces = shape.split(WILDCARD);
    let Some(mut rest) = text.strip_suffix(pieces.next_back().unwrap_or_default()) else {
        return false;
    };
    // Taking each piece at its earliest place leaves the most room for those after it.
    for piece in pieces {
        match rest.split_once(piece) {
            Some((_, after)) => rest = after,
            None => return false,
        }
    }
    true
}

#[cfg(feature = "openapi")]
impl utoipa::ToSchema for Pattern {}

#[cfg(feature = "openapi")]
impl utoipa::PartialSchema for Pattern {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        let about = "A set of names. Each `*` matches any text, and `[*]` matches a `*` itself.";
        let text = utoipa::openapi::ObjectBuilder::new().schema_type(utoipa::openapi::Type::String);
        text.description(Some(about)).into()
    }
}

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pattern").field(&self.text).finish()
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl FromStr for Pattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::new(text)
    }
}

impl TryFrom<String> for Pattern {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        Self::new(text)
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.text.into()
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;

    fn pattern(text: &str) -> Pattern {
        Pattern::new(text).unwrap()
    }

    /// Tries every length for each wildcard.
    fn matches_naively(pieces: &[String], name: &str) -> bool {
        match (name.strip_prefix(&pieces[0]), &pieces[1..]) {
            (None, _) => false,
            (Some(rest), []) => rest.is_empty(),
            (Some(rest), later) => (0..=rest.len())
                .any(|skipped| rest.get(skipped..).is_some_and(|end| matches_naively(later, end))),
        }
    }

    #[test]
    fn a_star_matches_any_text_wherever_it_stands() {
        assert!(pattern("*/Stage").matches("weir/north/Stage"));
        assert!(!pattern("*/Stage").matches("weir/Stage 2"));
        assert!(pattern("a*b*c").matches("abc") && !pattern("a*a").matches("a"));
        assert!(pattern("**").is_all() && Pattern::all().matches("anything/at/all"));
        assert!(pattern("a[*]").matches("a*") && !pattern("a[*]").matches("ab"));
    }

    #[test]
    fn the_text_around_the_wildcards_follows_the_rule_for_names() {
        assert!(Pattern::new("").is_err() && Pattern::exact("").is_err());
        assert!(serde_json::from_str::<Pattern>(r#""a\n*""#).is_err());
        assert!(Pattern::new("a".repeat(512) + "*").is_ok());
        assert!(Pattern::new("a".repeat(513) + "*").is_err());
        assert!(Pattern::new("*".repeat(1 << 20)).is_err());
        let longest = Pattern::from_pieces(&[&[""][..], &["*"; 512], &[""]].concat()).unwrap();
        assert_eq!(pattern(longest.as_str()), longest);
    }

    proptest! {
        #[test]
        fn a_name_is_never_taken_for_a_pattern(name in r"[a*\[\]]{1,4}", other in r"[a*\[\]]{1,4}") {
            let exact = pattern(Pattern::exact(&name).unwrap().as_str());
            prop_assert_eq!(exact.matches(&other), other == name);
            let prefix = pattern(Pattern::prefix(&name).unwrap().as_str());
            prop_assert_eq!(prefix.matches(&other), other.starts_with(&name));
        }

        #[test]
        fn a_pattern_reads_back_and_matches_within_its_byte_range(
            pieces in vec("[a*é\\[\\]\u{10FFFF}]{0,2}", 2..5),
            name in "[ a*é\\[\\]\u{10FFFF}]{1,6}",
        ) {
            let built = Pattern::from_pieces(&pieces).unwrap();
            prop_assert_eq!(&pattern(built.as_str()), &built);
            prop_assert_eq!(built.matches(&name), matches_naively(&pieces, &name));
            let is_inside = built.stem() <= name.as_str() && name.as_bytes() < &built.end()[..];
            prop_assert!(is_inside || !built.matches(&name));
        }

        #[test]
        fn a_pattern_covers_another_only_if_it_matches_all_its_names(
            outer in "[ab*]{1,4}",
            inner in "[ab*]{1,4}",
            filling in "[ab]{0,2}",
        ) {
            let covers = pattern(&outer).covers(&pattern(&inner));
            prop_assert_eq!(covers, pattern(&outer).matches(&inner.replace('*', "z")));
            prop_assert!(!covers || pattern(&outer).matches(&inner.replace('*', &filling)));
        }
    }
}
