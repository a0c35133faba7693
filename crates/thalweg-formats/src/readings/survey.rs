//! The first reading of the rows: what each column holds.

use super::marks::{ColumnMarks, Marks};
use crate::{
    Decimal,
    annotated::{self, Annotated},
    kept::start_of,
    layout::Columns,
    number::{self, Spelling},
    quantity::{self, Quantity},
    table::{CellKind, Row, Typed},
    time::{SchemeSurvey, Stamp, TimeColumns},
};

/// More kinds of text than this in a column are not counted.
const MAX_DISTINCT_TEXTS: usize = 16;
/// Codes are counted among this many texts of a column that has yet to show an annotated number.
const MAX_CODES_FIRST: u64 = 200;

#[derive(Default)]
pub(super) struct Survey {
    pub(super) times: SchemeSurvey,
    pub(super) columns: Vec<Profile>,
    pub(super) rows: u64,
    /// Whether the file is a wide export in which an instant has several rows.
    pub(super) has_replicates: bool,
}

/// What one column holds. Blank and missing cells count for nothing.
pub(super) struct Profile {
    marks: ColumnMarks,
    is_time: bool,
    pub(super) numbers: u64,
    /// How many rows end before it.
    pub(super) lacking: u64,
    /// Numbers that only a decimal point suits, and those that only a decimal comma does.
    pub(super) only: [Cells; 2],
    /// Numbers such as `1.234`, and those such as `1,234`.
    pub(super) either: [Cells; 2],
    /// Whether there is a bare number of three digits, as there would be beside grouped thousands.
    pub(super) has_hundreds: bool,
    pub(super) texts: Cells,
    pub(super) distinct_texts: Vec<String>,
    /// The length of the longest text.
    pub(super) longest_text: usize,
    /// Whether a text is a sign such as `<`, alone.
    pub(super) has_bounds: bool,
    /// How many of the texts are numbers with a qualifier, and whether any is one beyond doubt.
    annotated: u64,
    has_sure_annotation: bool,
    /// How many of the texts are codes such as `Ice`.
    codes: u64,
    booleans: u64,
    /// How many of the texts are numbers with a unit, and the first two units among them.
    quantities: u64,
    units: Vec<String>,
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
        self.first.get_or_insert_with(|| (line, start_of(cell).to_owned()));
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
        self.rows += 1;
        self.times.observe(stamp, row.line, || time.text_of(row));
        for column in self.columns.len()..columns.names().len() {
            self.columns
                .push(Profile::new(marks.of(column, columns), time.columns().any(|c| c == column)));
        }
        let observe = |column: usize| {
            if let Some(profile) = self.columns.get_mut(column).filter(|profile| !profile.is_time) {
                match row.typed(column).and_then(Typed::number) {
                    Some((number, _)) => {
                        profile.numbers += u64::from(!profile.marks.has_value(number))
                    }
                    None => profile.observe(row.line, row.get(column), row.kind(column)),
                }
            }
        };
        match row.filled() {
            Some(filled) => filled.iter().copied().for_each(observe),
            None => (0..row.len().max(columns.names().len())).for_each(observe),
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
            lacking: 0,
            only,
            either,
            has_hundreds: false,
            texts,
            distinct_texts,
            longest_text: 0,
            has_bounds: false,
            annotated: 0,
            has_sure_annotation: false,
            codes: 0,
            booleans: 0,
            quantities: 0,
            units: Vec::new(),
        }
    }

    #[inline]
    fn observe(&mut self, line: u64, cell: &str, kind: CellKind) {
        if self.marks.has_text(cell) {
            self.lacking += u64::from(kind == CellKind::Lacking);
            return;
        }
        match number::spelling(cell) {
            Some(_) if kind == CellKind::Number => {}
            Some(spelling) => self.observe_spelling(line, cell, spelling),
            None => return self.observe_text(line, cell),
        }
        self.numbers += 1;
    }

    #[inline(always)]
    fn observe_spelling(&mut self, line: u64, cell: &str, spelling: Spelling) {
        let index = |mark| usize::from(mark == Decimal::Comma);
        match spelling {
            Spelling::Plain => self.has_hundreds |= cell.trim_start_matches('-').len() == 3,
            Spelling::Only(mark) => self.only[index(mark)].add(line, cell),
            Spelling::Either(mark) => self.either[index(mark)].add(line, cell),
        }
    }

    #[inline(never)]
    fn observe_text(&mut self, line: u64, cell: &str) {
        if let Some(bare) = self.marks.unflagged(cell) {
            return self.observe(line, bare, CellKind::Text);
        }
        let note = |kinds: &mut Vec<String>, most, text: &str| {
            let text = start_of(text);
            if kinds.len() < most && !kinds.iter().any(|kind| kind == text) {
                kinds.push(text.to_owned());
            }
        };
        self.texts.add(line, cell);
        self.longest_text = self.longest_text.max(cell.len());
        note(&mut self.distinct_texts, MAX_DISTINCT_TEXTS, cell);
        if !cell.contains(char::is_numeric) {
            self.booleans += u64::from(number::of_boolean(cell).is_some());
            self.has_bounds |= annotated::is_bound(cell);
            // Codes count only beside annotated numbers, so a column of words is spared the search.
            let is_sought = self.annotated > 0 || self.texts.count <= MAX_CODES_FIRST;
            self.codes += u64::from(is_sought && annotated::is_code(cell));
            return;
        }
        let annotated = Annotated::of(cell);
        if let Some(Quantity { digits, unit, .. }) =
            Quantity::of(cell).or_else(|| Quantity::of(annotated.as_ref()?.bare))
            && let Some(spelling) = number::spelling(digits)
        {
            self.quantities += 1;
            note(&mut self.units, 2, unit);
            self.observe_spelling(line, digits, spelling);
        }
        if let Some(annotated) = annotated
            && let Some(spelling) = number::spelling(annotated.bare)
        {
            self.annotated += 1;
            // Letters that touch their number, as in `3e`, are likelier part of a name.
            self.has_sure_annotation |=
                annotated.is_sure() && (!annotated.before.is_empty() || cell.contains([' ', '*']));
            self.observe_spelling(line, annotated.bare, spelling);
        }
    }

    /// The unit that all its numbers have, if they are at least half of its cells. In a column of
    /// money, that may be the empty unit of numbers in brackets, which are among bare ones.
    pub(super) fn unit(&self, name: &str) -> Option<&str> {
        let [unit] = &self.units[..] else { return None };
        let is_sure = if unit.is_empty() { quantity::names_money(name) } else { self.numbers == 0 };
        (is_sure && (self.numbers + self.quantities) * 2 >= self.numbers + self.texts.count)
            .then_some(unit)
    }

    /// A sensor that writes `ERR` for most of a file is still a series. A column of remarks, one of
    /// which happens to be a number, is not.
    pub(super) fn is_numeric(&self) -> bool {
        let kinds = self.distinct_texts.len();
        let texts = if kinds < MAX_DISTINCT_TEXTS { kinds as u64 } else { self.texts.count };
        // Classes of age, such as `<5` and `5-9`, are mostly text that is no number at all.
        let unreadable = self.texts.count - self.annotated - self.codes;
        let is_annotated = self.annotated > 0
            && (self.numbers > 0 || self.has_sure_annotation)
            && self.numbers + self.annotated > unreadable;
        self.numbers > 0 && self.numbers >= texts || is_annotated
    }

    /// Whether most of its cells are `true` or `false`.
    pub(super) fn is_boolean(&self) -> bool {
        self.booleans * 2 > self.numbers + self.texts.count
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
