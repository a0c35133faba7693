use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Error, check_name};

/// An exact name, or a prefix followed by `*`.
///
/// Only a final `*` is special, and it matches any text, `/` included. There is no escape, so a name
/// that itself ends in `*` is matched only together with those that begin as it does.
///
/// ```
/// # use thalweg_wire::Pattern;
/// let gauges = Pattern::new("gauges/*")?;
/// assert!(gauges.matches("gauges/weir/stage"));
/// assert!(!gauges.matches("gauges"));
/// # Ok::<(), thalweg_wire::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(try_from = "String", into = "String")]
pub struct Pattern(String);

impl Pattern {
    /// Parses a pattern. Apart from the final `*`, it follows the rule for names.
    pub fn new(text: impl Into<String>) -> Result<Self, Error> {
        let pattern = Self(text.into());
        if !pattern.is_all() {
            check_name("pattern", pattern.stem())?;
        }
        Ok(pattern)
    }

    /// The pattern `*`, which matches every name.
    pub fn all() -> Self {
        Self("*".to_owned())
    }

    /// Whether this is `*`.
    pub fn is_all(&self) -> bool {
        self.0 == "*"
    }

    /// Whether this matches one name only.
    pub fn is_exact(&self) -> bool {
        !self.0.ends_with('*')
    }

    /// Whether `name` is among the names that this stands for.
    pub fn matches(&self, name: &str) -> bool {
        if self.is_exact() { name == self.0 } else { name.starts_with(self.stem()) }
    }

    /// Whether this matches every name that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        if self.is_exact() { self == other } else { other.stem().starts_with(self.stem()) }
    }

    /// The pattern without its final `*`. No matching name sorts before it.
    pub fn stem(&self) -> &str {
        self.0.strip_suffix('*').unwrap_or(&self.0)
    }

    /// The bytes at which matches end: a name matches exactly when `stem <= name < end`, bytewise.
    ///
    /// An engine can therefore answer a pattern from an index, with no escaping for `LIKE`.
    pub fn end(&self) -> Vec<u8> {
        // No name holds a byte as low as 0x01, and UTF-8 never holds 0xFF.
        [self.stem().as_bytes(), &[if self.is_exact() { 0x01 } else { 0xFF }]].concat()
    }

    /// The pattern as it was written.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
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
        pattern.0
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_a_final_star_is_special() {
        let inner = Pattern::new("a*b").unwrap();
        assert!(inner.matches("a*b") && !inner.matches("axb"));
        assert!(Pattern::all().matches("anything/at/all"));
        assert!(Pattern::new("").is_err());
        assert!(serde_json::from_str::<Pattern>(r#""a\n*""#).is_err());
    }

    proptest! {
        #[test]
        fn the_byte_range_holds_exactly_the_matches(
            pattern in "[ab/*é\u{10FFFF}]{1,3}",
            name in "[ ab/*é\u{10FFFF}]{1,4}",
        ) {
            let pattern = Pattern::new(pattern).unwrap();
            let inside = pattern.stem() <= name.as_str() && name.as_bytes() < &pattern.end()[..];
            prop_assert_eq!(inside, pattern.matches(&name));
        }
    }
}
