use std::ops::{Add, AddAssign, SubAssign};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::ReadingRow;

/// The sum of a hash of each of some rows, so that a change to one row updates it without reading the rest.
/// That of no rows is the default. It shows accidents, and is no defence against forgery.
///
/// In JSON it is hexadecimal text, since many readers keep only 53 bits of a number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Checksum(pub i64);

impl Checksum {
    /// That of one row: the XXH3 of its value, seeded with the XXH3 of its key. That of a reading is taken over
    /// its parts, so that a packed one need not be spelt.
    #[inline]
    pub fn of_row(key: &str, value: &str) -> Self {
        match ReadingRow::parse(key, value) {
            Some(row) => Self::of_reading(&row),
            None => Self(xxh3_64_with_seed(value.as_bytes(), xxh3_64(key.as_bytes())) as i64),
        }
    }

    /// That of a row that is this reading.
    #[inline]
    pub fn of_reading(row: &ReadingRow) -> Self {
        Self::of_parts(row.id, row.value, row.qualifier.as_deref(), row.pass)
    }

    #[inline]
    pub(super) fn of_parts(id: (i64, u32), value: f64, qualifier: Option<&str>, pass: u64) -> Self {
        let numbers = [id.0 as u64, id.1.into(), (value + 0.0).to_bits(), pass];
        let seed = qualifier.map_or(0, |text| xxh3_64(text.as_bytes()));
        Self(xxh3_64_with_seed(numbers.map(u64::to_le_bytes).as_flattened(), seed) as i64)
    }

    /// That of these rows, in any order.
    pub fn of_rows<'a>(rows: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        rows.into_iter().fold(Self::default(), |sum, (key, value)| sum + Self::of_row(key, value))
    }
}

impl Add for Checksum {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0))
    }
}

impl AddAssign for Checksum {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Checksum {
    fn sub_assign(&mut self, other: Self) {
        self.0 = self.0.wrapping_sub(other.0);
    }
}

impl From<Checksum> for String {
    fn from(checksum: Checksum) -> Self {
        format!("{:016x}", checksum.0)
    }
}

impl TryFrom<String> for Checksum {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&text, 16).map(|bits| Self(bits as i64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_value_does_not_change() {
        assert_eq!(
            String::from(Checksum::of_rows([("a", "1"), ("b", "[2.5,7]")])),
            "a27a11732790622a"
        );
    }

    #[test]
    fn rows_that_swap_values_or_move_a_letter_have_another() {
        let sum = Checksum::of_rows([("a", "1"), ("b", "2")]);
        assert_eq!(sum, Checksum::of_rows([("b", "2"), ("a", "1")]));
        assert_ne!(sum, Checksum::of_rows([("a", "2"), ("b", "1")]));
        assert_ne!(Checksum::of_row("a1", "2"), Checksum::of_row("a", "12"));
    }
}
