//! The first reading of the rows: what each column holds.

use super::marks::{ColumnMarks, Marks};
use crate::{
    Decimal,
    layout::Columns,
    number::{self, Spelling},
    table::{CellKind, Row},
    time::{SchemeSurvey, Stamp, TimeColumns},
};

/// More kinds of text than this in a column are not counted.
const MAX_DISTINCT_TEXTS: usize = 16;

#[derive(Default)]
pub(super) struct Survey {
    pub(super) times: SchemeSurvey,
    pub(super) columns: Vec<Profile>,
}

/// What one column holds. Blank and missing cells count for nothing.
pub(super) struct Profile {
    marks: ColumnMarks,
    is_time: bool,
    pub(super) numbers: u64,
    /// Numbers that only a decimal point suits, and those that only a decimal comma does.
    pub(super) only: [Cells; 2],
    /// Numbers such as `1.234`, and those such as `1,234`.
    pub(super) either: [Cells; 2],
    /// Whether there is a bare number of three digits, as there would be beside grouped thousands.
    pub(super) has_hundreds: bool,
    pub(super) texts: Cells,
    pub(super) distinct_texts: Vec<String>,
}

/// A count of cells, and the line and text of the first.
#[derive(Default)]
pub(super) struct Cells {
    pub(super) count: u64,
    pub(super) first: Option<(u64, String)>,
}

impl Cells {
    #[inline]
    fn add(&mut self, line: u64, cell: &str) {
        self.count += 1;
        self.first.get_or_insert_with(|| (line, cell.to_owned()));
    }
}

impl Survey {
    #[inline]
    pub(super) fn observe(
        &mut self,
        row: &Row,
        stamp: Stamp,
        columns: &Columns,
        time: &TimeColumns,
        marks: &Marks,
    ) {
        self.times.observe(stamp, row.line, || time.text_of(row));
        for column in self.columns.len()..columns.names().len() {
            self.columns
                .push(Profile::new(marks.of(column, columns), time.columns().any(|c| c == column)));
        }
        let observe = |column: usize| {
            if let Some(profile) = self.columns.get_mut(column).filter(|profile| !profile.is_time) {
                profile.observe(row.line, row.get(column), row.kind(column));
            }
        };
        match row.filled() {
            Some(filled) => filled.iter().copied().for_each(observe),
            None => (0..row.len()).for_each(observe),
        }
    }
}

impl Profile {
    fn new(marks: ColumnMarks, is_time: bool) -> Self {
        let (only, either, texts, distinct_texts) = Default::default();
        Self {
            marks,
            is_time,
            numbers: 0,
            only,
            either,
            has_hundreds: false,
            texts,
            distinct_texts,
        }
    }

    #[inline]
    fn observe(&mut self, line: u64, cell: &str, kind: CellKind) {
        if self.marks.has_text(cell) {
            return;
        }
        let index = |mark| usize::from(mark == Decimal::Comma);
        match number::spelling(cell) {
            Some(_) if kind == CellKind::Number => {}
            Some(Spelling::Plain) => self.has_hundreds |= cell.trim_start_matches('-').len() == 3,
            Some(Spelling::Only(mark)) => self.only[index(mark)].add(line, cell),
            Some(Spelling::Either(mark)) => self.either[index(mark)].add(line, cell),
            None => {
                self.texts.add(line, cell);
                let texts = &mut self.distinct_texts;
                if texts.len() < MAX_DISTINCT_TEXTS && !texts.iter().any(|text| text == cell) {
                    texts.push(cell.to_owned());
                }
                return;
            }
        }
        self.numbers += 1;
    }

    /// A sensor that writes `ERR` for most of a file is still a series. A column of remarks, one of
    /// which happens to be a number, is not.
    pub(super) fn is_numeric(&self) -> bool {
        let kinds = self.distinct_texts.len();
        let texts = if kinds < MAX_DISTINCT_TEXTS { kinds as u64 } else { self.texts.count };
        self.numbers > 0 && self.numbers >= texts
    }

    /// The decimal mark that most of its unambiguous numbers have.
    pub(super) fn shown_decimal(&self) -> Option<Decimal> {
        match self.only[0].count.cmp(&self.only[1].count) {
            std::cmp::Ordering::Greater => Some(Decimal::Point),
            std::cmp::Ordering::Less => Some(Decimal::Comma),
            std::cmp::Ordering::Equal => None,
        }
    }
}
