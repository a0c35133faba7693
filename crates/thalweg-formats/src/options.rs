use std::{fmt, num::NonZero, str::FromStr};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Error, Zone, error::Quoted};

/// How to read a source's files. Whatever is left unset is worked out from the file.
///
/// A column is given by its header, whatever the case or spacing, or by its position from 1.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Options {
    /// The sheet of a workbook, by name or position.
    pub sheet: Option<String>,
    /// The text's encoding, such as `shift_jis`, if it is not UTF-8, UTF-16 or Windows-1252.
    pub encoding: Option<String>,
    /// What parts the cells.
    pub delimiter: Option<Delimiter>,
    /// Where the names of the columns are.
    pub header: Option<Header>,
    /// The column that holds the time, or several parted by commas.
    pub time: Option<String>,
    /// How the time is written: `dmy`, `mdy`, `ymd`, `unix`, `unix-ms`, `unix-us`, `unix-ns`,
    /// `excel`, or a pattern such as `%d/%m/%Y %H:%M`.
    pub time_format: Option<String>,
    /// The zone of times that do not state their own.
    pub zone: Option<Zone>,
    /// The column that names the site in a file that holds several, or several such columns parted
    /// by commas. `none` among them says that no other column parts the rows.
    pub site: Option<String>,
    /// The columns to take as series, each `COL` or `COL=NAME`. If empty, every numeric column.
    pub value: Vec<String>,
    /// The column that qualifies the values in its row, or `COL=OF` for one that qualifies only
    /// those of the column `OF`; several are parted by commas. `none` among them says that no other
    /// column holds flags.
    pub qualifier: Option<String>,
    /// Cells that mean "no reading", each `MARK` or `COL=MARK`. The mark `none` says that
    /// values such as -999 are real unless they are declared.
    pub missing: Vec<String>,
    /// The decimal mark.
    pub decimal: Option<Decimal>,
    /// What to make of rows that give one series different readings at one instant.
    pub duplicates: Option<Duplicates>,
    /// A value that differs from the stored one by less than this is no change.
    pub tolerance: Option<f64>,
    /// Whether rows that cannot be read, such as notes, are left out with a warning. Stored
    /// readings that they might stand for are retained.
    pub skip_bad_rows: bool,
}

impl Options {
    /// The options that are set, each as its flag and value, such as `("--time-format", "dmy")`.
    pub fn flags(&self) -> Vec<(String, String)> {
        let mut flags = Vec::new();
        for (name, value) in self.to_map() {
            let values = value.as_array().cloned().unwrap_or_else(|| vec![value]);
            flags.extend(values.iter().map(|value| {
                let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                (format!("--{}", name.replace('_', "-")), text)
            }));
        }
        flags
    }

    /// Sets the option that a field's name stands for, such as `time_format`, from the text that
    /// its flag would take. Each `site`, `value`, `qualifier` and `missing` is added to those
    /// before.
    pub fn set(&mut self, name: &str, text: &str) -> Result<(), Error> {
        let mut all = serde_json::json!(self);
        let number = || text.parse().ok().and_then(serde_json::Number::from_f64);
        let not_a_number = || Error::Option(format!("{} is not a number", Quoted(text)));
        match all.get_mut(name) {
            Some(Value::Array(list)) => list.push(text.into()),
            Some(Value::String(list)) if name == "site" || name == "qualifier" => {
                list.extend([",", text])
            }
            Some(value) if name == "tolerance" => {
                *value = number().ok_or_else(not_a_number)?.into()
            }
            Some(Value::Bool(is_on)) => {
                let neither = |_| Error::Option(format!("{} is not true or false", Quoted(text)));
                *is_on = text.parse().map_err(neither)?;
            }
            Some(value) => *value = text.into(),
            None => return Err(Error::Option(format!("{} is not an option", Quoted(name)))),
        }
        *self = serde_json::from_value(all).map_err(|error| Error::Option(error.to_string()))?;
        Ok(())
    }

    /// These options, with `earlier` ones filling in those that are not set.
    pub(crate) fn over(&self, earlier: &Self) -> Self {
        let mut merged = earlier.to_map();
        merged.extend(self.to_map());
        let mut merged: Self = serde_json::from_value(merged.into()).unwrap_or_default();
        // JSON has no NaN, and a bad tolerance must reach the check that refuses it.
        merged.tolerance = self.tolerance.or(merged.tolerance);
        merged
    }

    pub(crate) fn to_map(&self) -> serde_json::Map<String, Value> {
        let Ok(Value::Object(mut map)) = serde_json::to_value(self) else {
            return Default::default();
        };
        map.retain(|_, value| {
            !value.is_null()
                && *value != false
                && value.as_array().is_none_or(|all| !all.is_empty())
        });
        map
    }
}

/// Gives a type that has `Display` and `FromStr` the same text in serde.
macro_rules! serde_as_text {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use serde_as_text;

/// An enum whose variants are written as words. A variant may have other spellings too.
macro_rules! words {
    ($(#[$doc:meta])* $vis:vis $name:ident { $($(#[$about:meta])* $variant:ident = $word:literal $(| $other:literal)*,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        $vis enum $name {
            $($(#[$about])* $variant,)*
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self { $(Self::$variant => $word,)* })
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                match text.to_ascii_lowercase().as_str() {
                    $($word $(| $other)* => Ok(Self::$variant),)*
                    _ => {
                        let words = [$($word),*].join(", ");
                        Err(Error::Option(format!("{} is not one of: {words}", Quoted(text))))
                    }
                }
            }
        }

        serde_as_text!($name);
    };
}

words! {
    /// What parts the cells of a line.
    pub Delimiter {
        /// A tab.
        Tab = "tab" | "\t" | "\\t",
        /// `;`
        Semicolon = "semicolon" | ";",
        /// `|`
        Pipe = "pipe" | "|",
        /// `,`
        Comma = "comma" | ",",
        /// Any run of spaces and tabs.
        Spaces = "spaces" | " ",
    }
}

words! {
    /// The mark before a number's fraction. The other one may then group thousands.
    pub Decimal {
        /// `1,234.5`
        Point = "point" | ".",
        /// `1.234,5`
        Comma = "comma" | ",",
    }
}

words! {
    /// What to make of rows that give one series several readings at one instant.
    pub Duplicates {
        /// Stop, unless the readings are the same. This is the default.
        Error = "error",
        /// Keep the one that comes first in the file.
        First = "first",
        /// Keep the one that comes last.
        Last = "last",
        /// Keep all, numbered as replicates in the order of their rows.
        Replicate = "replicate",
    }
}

words! {
    /// The order of the three numbers in a date such as `01/02/03`.
    pub(crate) DateOrder {
        /// Day, month, year.
        Dmy = "dmy",
        /// Month, day, year.
        Mdy = "mdy",
        /// Year, month, day.
        Ymd = "ymd",
    }
}

/// Where the names of the columns are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Header {
    /// On this line of the file, or row of the sheet, counted from 1.
    Line(NonZero<u64>),
    /// Nowhere. The columns are called `column 1`, `column 2` and so on.
    None,
}

impl fmt::Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(line) => line.fmt(f),
            Self::None => f.write_str("none"),
        }
    }
}

impl FromStr for Header {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.parse() {
            Ok(line) => Ok(Self::Line(line)),
            Err(_) if text.eq_ignore_ascii_case("none") => Ok(Self::None),
            Err(_) => {
                Err(Error::Option(format!("{} is neither a line from 1 nor none", Quoted(text))))
            }
        }
    }
}

serde_as_text!(Header);
