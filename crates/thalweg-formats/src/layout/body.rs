//! Walking the rows of data, past comments, repeated headers and footers.

use super::{Columns, Layout, Look, columns::header_cells, header, titles::Titles, words};
use crate::{
    DateOrder, Error,
    bad_rows::BadRows,
    error::{Quoted, Result, listed},
    notes::Notes,
    table::{CellKind, Row, Separator, Table},
    time::{Scheme, Stamp, TimeColumns, is_number_time},
    vendor::Vendor,
};

/// Progress is reported once in this many lines.
const PROGRESS_LINES: u64 = 1 << 14;

/// The rows below the header.
pub(crate) struct Body<'a> {
    pub(crate) table: &'a mut dyn Table,
    pub(crate) layout: &'a Layout,
    pub(crate) time: &'a TimeColumns,
    /// The columns that name the site.
    pub(crate) sites: &'a [usize],
    pub(crate) vendor: &'a Vendor,
    /// The header's columns, and then those that only later headers have.
    pub(crate) columns: Columns,
    /// Those of the latest walk.
    pub(crate) bad_rows: BadRows,
}

impl Body<'_> {
    /// Shows `visit` each row of data with its time, and `progress` the share done so far.
    pub(crate) fn walk(
        &mut self,
        progress: &dyn Fn(f64),
        notes: &mut Notes,
        mut visit: impl FnMut(&Row, Stamp, &Columns) -> Result<()>,
    ) -> Result<()> {
        let lines = self.table.lines().max(1);
        let skips = self.bad_rows.are_skipped;
        self.bad_rows = BadRows::new(skips);
        let mut walk = Walk::new(
            self.layout,
            self.time,
            self.vendor,
            &mut self.columns,
            &mut self.bad_rows,
            !self.sites.is_empty(),
        );
        let (mut times, mut rearranged) = (self.time.reader(), Row::default());
        // Rows that were taken for units are looked at again, now that the time's columns are
        // known.
        let first_line =
            self.layout.unit_rows.first().map_or(self.layout.first_line, |row| row.line);
        self.table.scan(first_line, &mut |raw| {
            if raw.line % PROGRESS_LINES == 0 {
                progress((raw.line as f64 / lines as f64).min(1.0));
            }
            if Some(raw.line) == self.layout.count_line {
                return Ok(true);
            }
            let row = walk.arrange(raw, &mut rearranged);
            match times.read(row).filter(|&stamp| !skips || may_be_a_time(stamp, row, self.time)) {
                Some(stamp) if !row.has_hash || self.sites.contains(&0) || walk.hash_is_text() => {
                    if let Some(aside) = walk.aside.take() {
                        walk.bad_rows.without_time(aside.if_data_follows, aside.rows)?;
                    }
                    match walk.check_data(raw).and_then(|()| walk.check_whole_time(raw, row)) {
                        Ok(()) => visit(row, stamp, walk.columns)?,
                        Err(error) => walk.bad_rows.skip(error, 1)?,
                    }
                }
                _ => walk.pass_over(raw, row)?,
            }
            Ok(true)
        })?;
        walk.finish(notes)
    }
}

/// Rows without a time since the last row of data. They are harmless at the end of the file or
/// above a repeated header, but between rows of data they may be data gone wrong.
struct Aside {
    line: u64,
    rows: u64,
    if_data_follows: Error,
    has_values: Option<Error>,
}

struct Walk<'a> {
    layout: &'a Layout,
    time: &'a TimeColumns,
    columns: &'a mut Columns,
    bad_rows: &'a mut BadRows,
    /// For each column, its place under the latest header, if that differs from the first.
    places: Option<Vec<Option<usize>>>,
    /// How many names the latest header has.
    width: usize,
    is_under_header: bool,
    /// Whether a column tells the sites apart, so that blocks may differ as they like.
    has_sites: bool,
    /// Whether words may follow a row's last column.
    has_remarks: bool,
    titles: Titles,
    /// The first header's rows of units that those of the latest have yet to be compared with.
    unit_rows: &'a [Row],
    /// The line of the last row that was not blank, and whether blank ones have followed the data.
    last_line: u64,
    is_apart: bool,
    aside: Option<Aside>,
    /// The length of the shortest time so far.
    shortest_time: Option<usize>,
}

impl<'a> Walk<'a> {
    fn new(
        layout: &'a Layout,
        time: &'a TimeColumns,
        vendor: &Vendor,
        columns: &'a mut Columns,
        bad_rows: &'a mut BadRows,
        has_sites: bool,
    ) -> Self {
        let width = layout.columns.names().len();
        let has_more_columns = columns.names().len() > width;
        Self {
            layout,
            time,
            columns,
            bad_rows,
            places: has_more_columns.then(|| (0..width).map(Some).collect()),
            width,
            is_under_header: false,
            has_sites,
            has_remarks: vendor.row_flag.is_some(),
            titles: Titles::new(layout),
            unit_rows: &[],
            last_line: layout.first_line,
            is_apart: false,
            aside: None,
            shortest_time: None,
        }
    }

    /// The row with its cells in the columns of the whole file.
    #[inline]
    fn arrange<'r>(&self, raw: &'r Row, spare: &'r mut Row) -> &'r Row {
        let Some(places) = &self.places else { return raw };
        spare.start(raw.line, true);
        spare.has_hash = raw.has_hash;
        spare.is_unended = raw.is_unended;
        spare.open_cell = raw.open_cell.and_then(|at| places.iter().position(|p| *p == Some(at)));
        for place in places {
            let (cell, kind) = place.map_or(("", CellKind::Text), |at| (raw.get(at), raw.kind(at)));
            spare.push(cell, kind);
        }
        if self.has_remarks {
            raw.cells().skip(self.width).for_each(|word| spare.push(word, CellKind::Text));
        }
        spare
    }

    /// Whether a row that starts with `#` and has a time is data, as with a site called `#3`.
    fn hash_is_text(&self) -> bool {
        self.layout.sample.first().is_none_or(|first| Look::of(first, 0) != Look::Number)
    }

    #[inline]
    fn check_data(&mut self, raw: &Row) -> Result<()> {
        if raw.len() > self.width && raw.width() > self.width && !self.ends_in_remark(raw) {
            return Err(Error::at(
                raw.line,
                format!(
                    "{} values under {} names, so it is not known which value is whose; the \
                     header must name every column. If blanks only line the columns up, give \
                     --delimiter spaces; to leave such rows out, give --skip-bad-rows",
                    raw.width(),
                    self.width
                ),
            ));
        }
        (self.is_under_header, self.is_apart, self.last_line) = (false, false, raw.line);
        self.titles.clear();
        Ok(())
    }

    fn ends_in_remark(&self, raw: &Row) -> bool {
        self.has_remarks && raw.get(self.width).starts_with(char::is_alphabetic)
    }

    /// `2026-03-14` cut short is `2026-03-1`, and still a date.
    #[inline]
    fn check_whole_time(&mut self, raw: &Row, row: &Row) -> Result<()> {
        if self.time.columns().any(|column| row.typed(column).is_some()) {
            return Ok(());
        }
        let length = self.time.columns().map(|column| row.get(column).len()).sum();
        if self.shortest_time.is_some_and(|shortest| length < shortest)
            && (raw.is_unended || raw.len() < self.width && !raw.is_padded)
            && self
                .time
                .columns()
                .any(|column| column + 1 == row.len() || row.kind(column + 1) == CellKind::Lacking)
        {
            let time = self.time.text_of(row);
            return Err(Error::at(
                row.line,
                format!("the row stops inside its time, at {}", Quoted(&time)),
            ));
        }
        self.shortest_time =
            Some(self.shortest_time.map_or(length, |shortest| shortest.min(length)));
        Ok(())
    }

    fn pass_over(&mut self, raw: &Row, row: &Row) -> Result<()> {
        if raw.line < self.layout.first_line || header::is_blank(raw) {
            return Ok(());
        }
        self.is_apart |= raw.line > std::mem::replace(&mut self.last_line, raw.line) + 1;
        if self.is_header(raw) {
            return self.start_section(raw);
        }
        let key = self.time.columns().next().unwrap_or(0);
        let has_values = (0..row.len()).any(|column| match Look::of(row, column) {
            Look::Quantity => self
                .layout
                .sample
                .first()
                .is_some_and(|first| Look::of(first, column) == Look::Quantity),
            look => look == Look::Number,
        });
        let is_units = self.is_under_header && !header::starts_as_data(row, key, has_values);
        if is_units && !raw.has_hash && !self.unit_rows.is_empty() {
            return self.check_units(row);
        }
        self.titles.push(raw);
        if raw.has_hash || is_units {
            return Ok(());
        }
        let is_summary = words::is_summary(row.label()) && row.kind(key) != CellKind::Time;
        let is_title = self.layout.titles.iter().any(|title| title.label() == raw.label());
        let has_digits = row.get(key).contains(|c: char| c.is_ascii_digit());
        // Every object in JSON Lines is a record, and only there is the header on no line.
        let is_record = row.is_padded && self.layout.header_line.is_none();
        let is_remark = !has_digits && (self.is_apart || row.get(key).contains(':'));
        let is_text = !is_record
            && (is_summary
                || is_title
                || is_remark
                || !header::starts_as_data(row, key, has_values));
        let (layout, time) = (self.layout, self.time);
        let unreadable = || unreadable_time(row, layout, time);
        if !is_text && self.bad_rows.are_skipped {
            return self.bad_rows.without_time(unreadable(), 1);
        }
        let aside = self.aside.get_or_insert_with(|| Aside {
            line: row.line,
            rows: 0,
            if_data_follows: unreadable(),
            has_values: None,
        });
        aside.rows += 1;
        if !is_text {
            aside.has_values.get_or_insert_with(unreadable);
        }
        Ok(())
    }

    /// Whether a row names the time's columns as the header does, in a file made of several.
    fn is_header(&self, raw: &Row) -> bool {
        let count = header_cells(raw).count();
        let is_comment = raw.has_hash && count != self.width;
        if self.layout.header_line.is_none() || count < 2 || is_comment {
            return false;
        }
        let names: Vec<_> = header_cells(raw).map(words::folded).collect();
        self.time.columns().all(|column| names.contains(&words::folded(self.columns.name(column))))
    }

    fn start_section(&mut self, header: &Row) -> Result<()> {
        if let Some(error) = self.aside.take().and_then(|aside| aside.has_values) {
            self.bad_rows.without_time(error, 1)?;
        }
        let columns = self.columns.add(header)?;
        if !self.has_sites {
            let values =
                columns.iter().copied().filter(|&column| self.time.columns().all(|c| c != column));
            let first = self.layout.columns.names().len();
            let is_shared = values.clone().any(|column| column < first);
            self.unit_rows = if is_shared { &self.layout.unit_rows } else { &[] };
            self.titles.check(values, self.layout.header_line.unwrap_or(1))?;
        }
        let mut places = vec![None; self.columns.names().len()];
        columns.iter().enumerate().for_each(|(place, &column)| places[column] = Some(place));
        (self.places, self.width, self.is_under_header) = (Some(places), columns.len(), true);
        Ok(())
    }

    /// Refuses a row under a repeated header that gives a column another unit than the first did.
    fn check_units(&mut self, row: &Row) -> Result<()> {
        let first = std::iter::from_fn(|| self.unit_rows.split_off_first()).find(|r| !r.has_hash);
        let Some(first) = first.filter(|first| !words::is_summary(first.label())) else {
            return Ok(());
        };
        let differs = |(own, first): &(&str, &str)| {
            !own.is_empty() && !first.is_empty() && words::folded(own) != words::folded(first)
        };
        // Between spaces, only the later row has been lined up with the columns.
        let is_spaced = !matches!(self.layout.separator, None | Some(Separator::Byte(_)));
        let own = row.cells().filter(|cell| !is_spaced || !cell.is_empty());
        match own.zip(first.cells()).find(differs) {
            None => Ok(()),
            Some((own, first)) => Err(Error::at(
                row.line,
                format!(
                    "this block has {} under its header where the first has {}, yet they would \
                     feed the same series; make a file of each",
                    Quoted(own),
                    Quoted(first)
                ),
            )),
        }
    }

    fn finish(self, notes: &mut Notes) -> Result<()> {
        match self.aside {
            // Where no row has a time, skipping the bad ones would leave none.
            Some(Aside { has_values: Some(Error::Line { line, problem }), .. })
                if self.shortest_time.is_none() =>
            {
                return Err(Error::at(
                    line,
                    format!("{problem}; {}", self.time.advice_on_format()),
                ));
            }
            Some(Aside { has_values: Some(error), .. }) => self.bad_rows.without_time(error, 1)?,
            Some(Aside { line, .. }) => notes.found(
                "footer",
                format!("from line {line}"),
                "it has no times, and no data follows",
            ),
            None => {}
        }
        Ok(())
    }
}

/// Whether some order of dates or unit of numbers makes a time of `stamp`. None does of `31/02/2026`,
/// or of the few seconds that a logger counts before its clock is set.
fn may_be_a_time(stamp: Stamp, row: &Row, time: &TimeColumns) -> bool {
    let orders = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd].map(Scheme::Order);
    match (time.given_scheme(), stamp) {
        (Some(scheme), _) => scheme.resolve(stamp).is_some(),
        (None, Stamp::Number { .. }) => is_number_time(&time.text_of(row)),
        (None, _) => orders.iter().any(|order| order.resolve(stamp).is_some()),
    }
}

pub(crate) fn unreadable_time(row: &Row, layout: &Layout, time: &TimeColumns) -> Error {
    let names = listed(time.columns().map(|column| layout.columns.name(column)));
    // It is no bad row, and to skip it would leave the rest of its day an hour off.
    if time.ends_hour() && time.columns().any(|column| row.get(column) == "25") {
        return Error::File(format!(
            "line {} has an hour 25, so the file counts each day's hours and does not give the clock's; \
             give it a column of times in UTC",
            row.line
        ));
    }
    let blank = time.columns().find(|&column| row.get(column).is_empty());
    let problem = match (time.text_of(row), blank) {
        (text, _) if text.is_empty() => format!("there is no time in column {names}"),
        (_, Some(blank)) => format!(
            "column {} is blank, and is part of the time; --time names the columns that are",
            Quoted(layout.columns.name(blank))
        ),
        (text, None) => format!("cannot read {} in column {names} as a time", Quoted(&text)),
    };
    Error::at(row.line, problem)
}
