//! The cells that mean "no reading" in each column.

use crate::{
    Decimal, Options, error::Result, layout::Columns, number, table::trim, vendor::Vendor,
};

/// The marks of a file: those of `--missing`, and its vendor's.
pub(super) struct Marks {
    /// Each with its column, unless it is for all.
    given: Vec<(Option<usize>, String)>,
    pub(super) vendor: &'static Vendor,
}

impl Marks {
    pub(super) fn new(
        columns: &Columns,
        options: &Options,
        vendor: &'static Vendor,
    ) -> Result<Self> {
        let parse = |option: &String| {
            Ok(
                match option
                    .rsplit_once('=')
                    .filter(|(column, mark)| !column.is_empty() && !mark.is_empty())
                {
                    Some((column, mark)) => {
                        (Some(columns.find("--missing", column)?), trim(mark).to_owned())
                    }
                    None => (None, trim(option).to_owned()),
                },
            )
        };
        Ok(Self { given: options.missing.iter().map(parse).collect::<Result<_>>()?, vendor })
    }

    pub(super) fn of(&self, column: usize, columns: &Columns) -> ColumnMarks {
        let given = self.given.iter().filter(|(only, _)| only.is_none_or(|only| only == column));
        let vendors = self.vendor.marks_for(columns.name(column)).map(str::to_owned);
        let texts: Vec<_> = given.map(|(_, mark)| mark.clone()).chain(vendors).collect();
        let value = |mark: &String| {
            number::parse(mark, Decimal::Point).or_else(|| number::parse(mark, Decimal::Comma))
        };
        ColumnMarks {
            values: texts.iter().filter_map(value).collect(),
            trusts_markers: texts.iter().any(|mark| mark == "none"),
            texts,
            flags: self.vendor.flags,
        }
    }
}

pub(super) struct ColumnMarks {
    texts: Vec<String>,
    /// So that the mark `-999` also stands for `-999.0`.
    values: Vec<f64>,
    flags: &'static [char],
    /// Whether `--missing none` says that values such as -999 are real.
    pub(super) trusts_markers: bool,
}

impl ColumnMarks {
    #[inline(always)]
    pub(super) fn has_text(&self, cell: &str) -> bool {
        number::is_missing(cell) || self.texts.iter().any(|mark| mark.eq_ignore_ascii_case(cell))
    }

    /// The cell without the flags that follow its number, if it has any.
    pub(super) fn unflagged<'a>(&self, cell: &'a str) -> Option<&'a str> {
        Some(cell.trim_end_matches(self.flags)).filter(|bare| (1..cell.len()).contains(&bare.len()))
    }

    #[inline]
    pub(super) fn has_value(&self, value: f64) -> bool {
        self.values.contains(&value)
    }
}
