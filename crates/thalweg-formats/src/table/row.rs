use std::{ops::Range, sync::OnceLock};

use super::Typed;

/// One row. Its buffers are used again for the next.
#[derive(Clone, Debug, Default)]
pub(crate) struct Row {
    /// The line that it starts on.
    pub(crate) line: u64,
    /// Whether the cells beyond its end are blank, as in a sheet, rather than lacking.
    pub(crate) is_padded: bool,
    /// Whether it starts with a `#` that is neither in quotes nor a spreadsheet's error.
    pub(crate) has_hash: bool,
    /// Whether the file stops in it, so that its last cell may be incomplete.
    pub(crate) is_unended: bool,
    /// The column of that last cell, unless a closing quote shows that it is whole.
    pub(crate) open_cell: Option<usize>,
    pub(super) text: String,
    pub(super) spans: Vec<(Range<usize>, CellKind)>,
    /// In a sparse row, the columns that were set.
    filled: Option<Vec<usize>>,
    /// By column, the cells that came as numbers or times. Their spans are empty, and they are spelt only if
    /// someone asks.
    typed: Vec<Option<Typed>>,
    spelt: OnceLock<Vec<OnceLock<String>>>,
}

/// What the file itself says that a cell is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CellKind {
    /// It does not say.
    Text,
    /// A number, here written with a decimal point and no grouping.
    Number,
    /// A date or a time, here written as in ISO 8601.
    Time,
    /// The row ended before this cell.
    Lacking,
}

impl Row {
    pub(crate) fn start(&mut self, line: u64, is_padded: bool) {
        (self.line, self.is_padded, self.has_hash) = (line, is_padded, false);
        self.text.clear();
        self.spans.clear();
        self.filled = None;
        self.typed.clear();
        self.spelt.take();
    }

    /// Starts a padded row that may set only a few of very many columns, at a cost of only those.
    pub(super) fn start_sparse(&mut self, line: u64) {
        (self.line, self.is_padded, self.has_hash) = (line, true, false);
        self.text.clear();
        for column in self.filled.get_or_insert_default().drain(..) {
            self.spans[column] = (0..0, CellKind::Text);
        }
    }

    /// If the row is sparse, the only columns that may not be blank.
    pub(crate) fn filled(&self) -> Option<&[usize]> {
        self.filled.as_deref()
    }

    pub(crate) fn push(&mut self, cell: &str, kind: CellKind) {
        self.set(self.len(), cell, kind);
    }

    #[inline(always)]
    pub(crate) fn push_typed(&mut self, value: Typed) {
        while self.typed.len() < self.len() {
            self.typed.push(None);
        }
        self.typed.push(Some(value));
        self.spans.push((0..0, value.kind()));
    }

    /// The cell, if it came as a number or a time.
    #[inline]
    pub(crate) fn typed(&self, column: usize) -> Option<Typed> {
        *self.typed.get(column)?
    }

    /// Sets a cell. Any before it that were not set are blank.
    pub(super) fn set(&mut self, column: usize, cell: &str, kind: CellKind) {
        self.spans.resize(self.len().max(column + 1), (0..0, CellKind::Text));
        if let Some(filled) = &mut self.filled
            && self.spans[column].0.is_empty()
            && !trim(cell).is_empty()
        {
            filled.push(column);
        }
        let start = self.text.len();
        self.text.push_str(trim(cell));
        // An empty span must not point into text that the next row may not have.
        let span = Some(start..self.text.len()).filter(|span| !span.is_empty());
        self.spans[column] = (span.unwrap_or(0..0), kind);
    }

    /// A row that starts with `#N/A`, or with the `####` of a narrow column, is broken data.
    pub(super) fn unmark_error_cell(&mut self) {
        const ERRORS: [&str; 8] =
            ["#N/A", "#NV", "#VALUE!", "#WERT!", "#REF!", "#DIV/0!", "#NUM!", "#NAME?"];
        if self.has_hash {
            let is_narrow = self.get(0).len() > 2 && self.get(0).bytes().all(|byte| byte == b'#');
            let has_value =
                self.cells().skip(1).any(|cell| crate::number::spelling(cell).is_some());
            self.has_hash = !(ERRORS.contains(&self.get(0)) || is_narrow && has_value);
        }
    }

    /// About how much memory it takes.
    pub(crate) fn bytes(&self) -> usize {
        size_of::<Self>()
            + self.text.len()
            + size_of_val(&self.spans[..])
            + size_of_val(&self.typed[..])
    }

    pub(crate) fn text_bytes(&self) -> usize {
        self.text.len()
    }

    /// Where each cell of a row that was split from text lies on its line, in characters.
    pub(crate) fn places(&self) -> Vec<Range<usize>> {
        let starts: Vec<_> = self.text.char_indices().map(|(at, _)| at).collect();
        let place = |byte| starts.partition_point(|&start| start < byte);
        self.spans.iter().map(|(span, _)| place(span.start)..place(span.end)).collect()
    }

    pub(crate) fn len(&self) -> usize {
        self.spans.len()
    }

    /// The number of cells up to the last that is not blank.
    pub(crate) fn width(&self) -> usize {
        self.spans
            .iter()
            .rposition(|(span, _)| !span.is_empty())
            .map_or(0, |last| last + 1)
            .max(self.typed.len())
    }

    /// The text of a cell, without padding. It is empty if the cell is lacking.
    #[inline]
    pub(crate) fn get(&self, column: usize) -> &str {
        match self.typed.get(column) {
            Some(Some(value)) => self.spelt(column, *value),
            _ => self.spans.get(column).map_or("", |(span, _)| &self.text[span.clone()]),
        }
    }

    #[cold]
    fn spelt(&self, column: usize, value: Typed) -> &str {
        self.spelt.get_or_init(|| vec![OnceLock::new(); self.typed.len()])[column]
            .get_or_init(|| value.text())
    }

    #[inline]
    pub(crate) fn kind(&self, column: usize) -> CellKind {
        let beyond = if self.is_padded { CellKind::Text } else { CellKind::Lacking };
        self.spans.get(column).map_or(beyond, |(_, kind)| *kind)
    }

    pub(crate) fn cells(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|column| self.get(column))
    }

    /// The first cell that is not blank.
    pub(crate) fn label(&self) -> &str {
        self.cells().find(|cell| !cell.is_empty()).unwrap_or_default()
    }
}

/// Removes padding, which includes what loggers and old editors leave at the end of a file.
#[inline]
pub(crate) fn trim(cell: &str) -> &str {
    &cell[trimmed(cell)]
}

#[inline]
pub(super) fn trimmed(cell: &str) -> Range<usize> {
    if let [first, .., last] | [first @ last] = cell.as_bytes()
        && first.is_ascii_graphic()
        && last.is_ascii_graphic()
    {
        return 0..cell.len();
    }
    let is_padding =
        |c: char| c.is_whitespace() || matches!(c, '\0' | '\x1A' | '\u{FEFF}' | '\u{200B}');
    let end = cell.trim_end_matches(is_padding).len();
    end - cell[..end].trim_start_matches(is_padding).len()..end
}
