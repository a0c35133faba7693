//! The options as people give them: as flags, in a query, or in a configuration.

use crate::Options;

/// An option, for a skin to offer.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Described {
    /// The name by which it is set, such as `time_format`.
    pub name: &'static str,
    /// What its value looks like. It is empty for one that is only on or off.
    pub value: &'static str,
    /// What it means.
    pub help: &'static str,
    /// Whether each value adds to those before.
    pub repeats: bool,
}

impl Described {
    /// An option that takes one value.
    pub const fn new(name: &'static str, value: &'static str, help: &'static str) -> Self {
        Self { name, value, help, repeats: false }
    }

    /// The same, with each value adding to those before.
    #[must_use]
    pub const fn repeated(self) -> Self {
        Self { repeats: true, ..self }
    }
}

impl Options {
    /// Each option that [`set`](Self::set) takes.
    #[rustfmt::skip]
    #[doc(hidden)]
    pub const DESCRIBED: &[Described] = &[
        Described::new("time", "COL[,COL]", "The column of the time, or several, as in 1,2"),
        Described::new("time_format", "FORMAT", "dmy, mdy, ymd, unix, unix-ms, unix-us, unix-ns, excel, interval, offset, \
            or a pattern like \"%d/%m/%Y %H:%M\""),
        Described::new("zone", "ZONE", "The zone of times of day that state none, such as UTC, Europe/Berlin or \
            -04:00 [default: THALWEG_ZONE, or as in thalweg.toml; otherwise it asks]"),
        Described::new("site", "COL|none", "A column that tells apart the rows of different sites, parameters or \
            units; may be repeated. none says that no other column does").repeated(),
        Described::new("value", "COL[=NAME]", "A column to take as a series; may be repeated [default: every \
            numeric column]").repeated(),
        Described::new("qualifier", "COL[=OF]|none", "A column that qualifies the values in its row, or only those of \
            the column OF; may be repeated. none says that no other column does [default: the columns of flags]").repeated(),
        Described::new("missing", "[COL=]MARK", "A cell that means \"no reading\"; may be repeated. none says that \
            values such as -999 are real").repeated(),
        Described::new("duplicates", "RULE", "What to do with two readings at one instant: error, first, last or \
            replicate [default: error]"),
        Described::new("tolerance", "AMOUNT", "Take a difference below this for no change"),
        Described::new("skip_bad_rows", "", "Leave out rows that cannot be read, such as notes, and report them. Stored \
            readings that they might stand for are retained"),
        Described::new("header", "N|none", "The line that names the columns"),
        Described::new("sheet", "SHEET", "The sheet of a workbook, by name or position, a zip's member, or the \
            path of the records in JSON"),
        Described::new("delimiter", "DELIMITER", "comma, semicolon, tab, pipe or spaces"),
        Described::new("decimal", "MARK", "The decimal mark: point or comma"),
        Described::new("encoding", "NAME", "The text's encoding, if not UTF-8, UTF-16 or Windows-1252"),
    ];
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_option_is_described() {
        let fields = serde_json::json!(Options::default());
        let fields: BTreeSet<_> = fields.as_object().unwrap().keys().map(String::as_str).collect();
        assert_eq!(fields, Options::DESCRIBED.iter().map(|option| option.name).collect());
    }
}
