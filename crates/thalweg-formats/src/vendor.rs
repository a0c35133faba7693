//! What some makers' files mean but do not say. The general rules find their tables.

use crate::{
    layout::{Columns, Layout},
    table::Row,
};

pub(crate) struct Vendor {
    pub(crate) name: &'static str,
    /// What it is known by, in words and as a test.
    pub(crate) known_by: (&'static str, fn(&Layout) -> bool),
    pub(crate) site_column: Option<&'static str>,
    /// A column whose name ends in this holds codes. It qualifies the column without the ending,
    /// or with `_va` in its place.
    pub(crate) qualifier_suffix: Option<&'static str>,
    /// Signs that may follow a number, and qualify it.
    pub(crate) flags: &'static [char],
    /// If words may follow a row's last column, the one that qualifies all its values.
    pub(crate) row_flag: Option<&'static str>,
    /// A column for the time of day, which is blank where that is not known.
    pub(crate) clock_column: Option<&'static str>,
    /// Columns whose numbers are not readings at their row's time.
    pub(crate) other_columns: &'static [&'static str],
    /// Whether times that state no zone are UTC by definition.
    pub(crate) is_utc: bool,
    /// Its own meanings for abbreviations of zones, in hours east.
    pub(crate) zones: &'static [(&'static str, i32)],
    /// Marks for "no reading", each with the columns in which it is one. None named means all.
    pub(crate) missing: &'static [(&'static str, &'static [&'static str])],
}

const PLAIN: Vendor = Vendor {
    name: "plain table",
    known_by: ("no maker's conventions were recognised", |_| true),
    site_column: None,
    qualifier_suffix: None,
    flags: &[],
    row_flag: None,
    clock_column: None,
    other_columns: &[],
    is_utc: false,
    zones: &[],
    missing: &[],
};

static VENDORS: [Vendor; 5] = [
    Vendor {
        name: "Campbell TOA5",
        known_by: ("it starts with TOA5", |layout| {
            layout.titles.first().is_some_and(|title| title.label() == "TOA5")
        }),
        ..PLAIN
    },
    Vendor {
        name: "Onset HOBO",
        known_by: ("its header starts with # and Date", |layout| {
            layout.starts_with(&["#", "date"])
        }),
        ..PLAIN
    },
    Vendor {
        name: "USGS RDB",
        known_by: ("its header starts with agency_cd and site_no", |layout| {
            layout.starts_with(&["agency_cd", "site_no"])
        }),
        site_column: Some("site_no"),
        qualifier_suffix: Some("_cd"),
        clock_column: Some("peak_tm"),
        other_columns: &["year_last_pk", "ag_tm", "ag_gage_ht"],
        zones: &[("AST", -4), ("ADT", -3), ("CST", -6), ("GST", 10), ("SST", -11)],
        ..PLAIN
    },
    Vendor {
        name: "NOAA NDBC",
        known_by: ("its header starts with YY MM DD hh", |layout| {
            layout.starts_with(&["yy", "mm", "dd", "hh"])
        }),
        is_utc: true,
        // 99 is a real wind direction, and 999 a real pressure.
        missing: &[
            ("MM", &[]),
            ("99", &["WSPD", "GST", "WVHT", "DPD", "APD", "VIS", "PTDY", "TIDE"]),
            ("999", &["WDIR", "WD", "MWD", "GDR", "ATMP", "WTMP", "DEWP"]),
            ("9999", &["PRES", "BAR", "GTIME"]),
        ],
        ..PLAIN
    },
    Vendor {
        name: "Met Office station",
        known_by: ("its header starts with yyyy mm tmax tmin af", |layout| {
            layout.starts_with(&["yyyy", "mm", "tmax", "tmin", "af"])
        }),
        flags: &['*', '#', '$'],
        row_flag: Some("Provisional"),
        ..PLAIN
    },
];

impl Vendor {
    pub(crate) fn of(layout: &Layout) -> &'static Self {
        VENDORS.iter().find(|vendor| (vendor.known_by.1)(layout)).unwrap_or(&PLAIN)
    }

    /// The column of codes for the values in this one.
    pub(crate) fn qualifier_of(&self, column: &str, columns: &Columns) -> Option<usize> {
        let suffix = self.qualifier_suffix?;
        let stem = column.strip_suffix("_va").unwrap_or(column);
        // Among samples, `r00618` has the remarks on the parameter `p00618`.
        let parameter = column.strip_prefix('p').filter(|code| code.parse::<u32>().is_ok());
        columns.named(&match parameter {
            Some(code) => format!("r{code}"),
            None if column == "result_va" => "remark_cd".to_owned(),
            None => format!("{stem}{suffix}"),
        })
    }

    /// What qualifies a cell of this row, in its flags and the row's.
    pub(crate) fn flags_of(&self, row: &Row, column: usize) -> String {
        let cell = row.get(column);
        let own = &cell[cell.trim_end_matches(self.flags).len()..];
        let of_row = self.row_flag.filter(|flag| row.cells().any(|c| c.eq_ignore_ascii_case(flag)));
        format!("{own} {}", of_row.unwrap_or_default()).trim().to_owned()
    }

    pub(crate) fn marks_for(&self, column: &str) -> impl Iterator<Item = &'static str> {
        let applies = move |names: &[&str]| names.iter().any(|n| n.eq_ignore_ascii_case(column));
        self.missing
            .iter()
            .filter(move |(_, of)| of.is_empty() || applies(of))
            .map(|(mark, _)| *mark)
    }
}
