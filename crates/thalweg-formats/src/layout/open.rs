//! From a file's content to its table and layout: choosing the sheet, or the separator.

use std::collections::HashMap;

use super::{Columns, Layout, Look, SAMPLE_ROWS, header, words};
use crate::{
    Delimiter, Error, Header, Options,
    bytes::{Content, Spool},
    error::{Quoted, Result, listed},
    notes::Notes,
    reshape::Across,
    table::{CellKind, Delimited, Head, JsonLines, NO_RESULT, Row, Separator, Table, Workbook},
    text::Text,
    time,
};

pub(crate) type Opened = (Box<dyn Table>, Layout);

pub(crate) fn open(
    content: Content<'_>,
    options: &Options,
    known_series: &[String],
    notes: &mut Notes,
) -> Result<Opened> {
    match content {
        Content::Workbook(file) => {
            Ok(with_header_noted(open_workbook(file, options, notes)?, options, notes))
        }
        #[cfg(feature = "parquet")]
        Content::Parquet(file) => open_parquet(file, notes),
        Content::Text(bytes) => {
            open_text(Text::decode(bytes, options, known_series, notes)?, options, notes)
        }
    }
}

pub(crate) fn open_text(mut text: Text, options: &Options, notes: &mut Notes) -> Result<Opened> {
    let head = Head::of(&mut text, 1)?;
    let first = head.first_text();
    if head.is_binary() {
        return Err(Error::File("the file is not text, gzip, zip or xlsx".into()));
    }
    text.legacy.check(notes)?;
    if text.is_array || first.starts_with('{') {
        return open_json_lines(text, notes);
    } else if first == "["
        || first.strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with(['{', '[']))
    {
        let advice = "it must hold records, and have nothing above it";
        return Err(Error::File(format!("the file is a JSON array; {advice}")));
    }
    Ok(with_header_noted(open_delimited(text, head, options, notes)?, options, notes))
}

fn with_header_noted((table, layout): Opened, options: &Options, notes: &mut Notes) -> Opened {
    let reason =
        if options.header.is_some() { "--header" } else { "it best names the columns below" };
    match layout.header_line {
        Some(line) => notes.found("header", format!("line {line}"), reason),
        None if options.header.is_some() => notes.found("header", "none", reason),
        None if layout.sample.is_empty() => {}
        None => notes
            .warn("found no header, so columns are named by position; --header N says where it is"),
    }
    (table, layout)
}

fn first_line(options: &Options) -> u64 {
    if let Some(Header::Line(line)) = options.header { line.get() } else { 1 }
}

fn open_json_lines(mut text: Text, notes: &mut Notes) -> Result<Opened> {
    let envelope = text.envelope.take();
    match text.is_array {
        _ if envelope.is_some() => notes.found("table", "JSON document", "it is one value"),
        true => notes.found("table", "JSON array", "it starts an array of objects"),
        false => notes.found("table", "JSON Lines", "its first line starts an object"),
    }
    let mut table = JsonLines::open(text)?;
    let mut sample = table.sample(1)?;
    sample.retain(|row| row.width() > 0);
    sample.truncate(SAMPLE_ROWS);
    // An API's answer may have a date and a count of its own beside the rows that it wraps.
    let wraps_rows = |cell: &str| cell.starts_with('[') && cell.split('"').any(time::is_date);
    if let [only] = &sample[..]
        && let Some(column) = only.cells().position(wraps_rows)
    {
        if envelope.is_none() && only.line > 1 {
            let problem = "the JSON starts here, below text that is not JSON; take that text out";
            return Err(Error::at(only.line, problem));
        }
        return Err(Error::File(format!(
            "the file is one JSON object, with times in a list under {} that is not a table; make \
             an array of objects of them, as `jq` can",
            Quoted(table.header.get(column))
        )));
    }
    let columns = Columns::of(&table.header)?;
    let mut layout = Layout { columns, first_line: 1, sample, ..Layout::default() };
    let envelope = envelope.unwrap_or_default();
    for (line, text) in &envelope.lines {
        let title = layout.titles.push_mut(Row::default());
        title.start(*line, false);
        title.push(text, CellKind::Text);
    }
    let units: HashMap<_, _> = envelope.units.iter().map(|(name, unit)| (&**name, unit)).collect();
    if !units.is_empty() {
        let row = layout.unit_rows.push_mut(Row::default());
        row.start(1, true);
        for name in table.header.cells() {
            row.push(units.get(name).map_or("", |unit| unit), CellKind::Text);
        }
    }
    Ok((Box::new(table), layout))
}

#[cfg(feature = "parquet")]
fn open_parquet(file: Spool, notes: &mut Notes) -> Result<Opened> {
    notes.found("table", "Parquet", "its first bytes");
    let table = crate::table::Parquet::open(file)?;
    if !table.nested.is_empty() {
        notes.warn(format!("columns of lists or records are left out: {}", listed(&table.nested)));
    }
    let header = table.header();
    under_header(Box::new(table), &header)
}

#[cfg(feature = "arrow")]
pub(crate) fn open_frame(
    frame: crate::Frame,
    options: &Options,
    notes: &mut Notes,
) -> Result<Opened> {
    let header = frame.header(options, notes)?;
    under_header(Box::new(frame), &header)
}

/// A table that names its own columns, and has nothing but data below.
#[cfg(any(feature = "arrow", feature = "parquet"))]
fn under_header(mut table: Box<dyn Table>, header: &crate::table::Row) -> Result<Opened> {
    let first_line = header.line + 1;
    let mut sample = table.sample(first_line)?;
    sample.retain(|row| row.width() > 0);
    sample.truncate(SAMPLE_ROWS);
    Ok((table, Layout { columns: Columns::of(header)?, first_line, sample, ..Layout::default() }))
}

fn open_workbook(file: Spool, options: &Options, notes: &mut Notes) -> Result<Opened> {
    let mut book = Workbook::open(file)?;
    let sheets = book.sheets();
    let all = || listed(sheets.iter().map(|(name, _)| name));
    let mut layout_of = |sheet: &str| {
        book.sheet = sheet.to_owned();
        header::detect(book.sample(first_line(options))?, options.header)
    };
    let (sheet, reason) = if let Some(wanted) = &options.sheet {
        let by = |same: &dyn Fn(&str) -> bool| sheets.iter().find(|(name, _)| same(name));
        let found = by(&|name| name == wanted)
            .or_else(|| by(&|name| words::folded(name) == words::folded(wanted)))
            .or_else(|| sheets.get(wanted.parse::<usize>().ok()?.checked_sub(1)?));
        let unknown = || {
            Error::Option(format!(
                "--sheet: no sheet is {}; the file has {}",
                Quoted(wanted),
                all()
            ))
        };
        (&found.ok_or_else(unknown)?.0, "--sheet")
    } else {
        let visible: Vec<_> =
            sheets.iter().filter(|(_, is_visible)| *is_visible).map(|(name, _)| name).collect();
        let mut tables = visible.clone();
        tables.retain(|sheet| layout_of(sheet).is_ok_and(|layout| holds_series(&layout)));
        match (&tables[..], &visible[..]) {
            (&[only], _) | ([], &[only]) => (only, "no other sheet holds times and numbers"),
            ([], _) => {
                return Err(Error::File(format!(
                    "no sheet holds times and numbers; name one with --sheet: {}",
                    all()
                )));
            }
            _ => {
                return Err(Error::File(format!(
                    "several sheets hold tables; name one with --sheet: {}",
                    listed(tables)
                )));
            }
        }
    };
    notes.found("sheet", Quoted(sheet).to_string(), reason);
    let mut layout = layout_of(sheet)?;
    if let Some(row) = layout.sample.iter().find(|row| row.cells().any(|cell| cell == NO_RESULT)) {
        notes.warn(format!(
            "line {}: a formula has no stored result; open the workbook in a spreadsheet and save it",
            row.line
        ));
    }
    layout.sheet = Some(sheet.clone());
    let names = sheets.iter().map(|(name, _)| name);
    layout.other_sheets = names.filter(|name| *name != sheet).cloned().collect();
    layout.counts_from_1904 = book.counts_from_1904();
    Ok((Box::new(book), layout))
}

fn holds_series(layout: &Layout) -> bool {
    let has = |look| {
        layout.sample.iter().any(|row| (0..row.len()).any(|column| Look::of(row, column) == look))
    };
    let names: Vec<_> = layout.columns.names().iter().map(String::as_str).collect();
    Across::of(&names, &layout.sample).is_some()
        || (has(Look::Number) || has(Look::Quantity))
            && (has(Look::Date)
                || layout.columns.names().iter().any(|name| words::is_time_word(name)))
}

fn open_delimited(
    mut text: Text,
    mut head: Head,
    options: &Options,
    notes: &mut Notes,
) -> Result<Opened> {
    let declared = head.first_text().trim_matches('"').strip_prefix("sep=").and_then(|mark| {
        match mark.chars().next() {
            Some(mark) => mark.to_string().parse().ok(),
            None => Some(Delimiter::Tab),
        }
    });
    let first_line = first_line(options);
    if first_line > 1 {
        head = Head::of(&mut text, first_line)?;
    }
    let (delimiter, reason) = match (options.delimiter, declared) {
        (Some(delimiter), _) => (delimiter, "--delimiter"),
        (_, Some(delimiter)) => (delimiter, "its sep= line"),
        _ => (guess_delimiter(&head), "it parts the most times and numbers"),
    };

    // Of the ways to split on spaces, take one that gives each cell a name and leaves the least
    // text.
    let layout_by = |&separator: &Separator| {
        let mut rows = head.rows(separator);
        if delimiter == Delimiter::Spaces {
            rows.iter_mut().for_each(drop_lone_hash);
            Across::name_the_years(&mut rows);
        }
        Ok(Layout { separator: Some(separator), ..header::detect(rows, options.header)? })
    };
    let mut layouts: Vec<Result<Layout>> = Separator::of(delimiter).iter().map(layout_by).collect();
    let fits = |layout: &Layout| {
        let length = header::usual_length(&layout.sample);
        length == layout.columns.names().len()
            && (layout.header_line.is_some() || options.header.is_some())
    };
    let texts = |layout: &Layout| {
        let in_row = |row: &Row| {
            (0..row.len())
                .filter(|&column| matches!(Look::of(row, column), Look::Text | Look::Quantity))
                .count()
        };
        layout.sample.iter().map(in_row).sum::<usize>()
    };
    let fitting = layouts
        .iter()
        .enumerate()
        .filter_map(|(index, layout)| Some((index, layout.as_ref().ok().filter(|l| fits(l))?)));
    // Wide gaps are the surest sign, since single spaces can fit by chance.
    let rank = |&(index, layout): &(usize, &Layout)| {
        (texts(layout), layout.separator != Some(Separator::WideSpaces), index)
    };
    let best = fitting.min_by_key(rank).map_or(0, |(index, _)| index);
    let layout = layouts.swap_remove(best)?;
    let separator = Separator::of(delimiter)[best];
    notes.found("delimiter", separator.to_string(), reason);
    Ok((Box::new(Delimited { text, separator, width: layout.columns.names().len() }), layout))
}

/// Between spaces, the `#` of `# time stage` would pass for the name of a column.
fn drop_lone_hash(row: &mut Row) {
    if row.has_hash && row.get(0) == "#" {
        let mut joined = Row::default();
        joined.start(row.line, false);
        joined.has_hash = true;
        joined.push(&format!("# {}", row.get(1)), row.kind(0));
        row.cells().skip(2).for_each(|cell| joined.push(cell, row.kind(0)));
        *row = joined;
    }
}

fn guess_delimiter(head: &Head) -> Delimiter {
    use Delimiter::{Comma, Pipe, Semicolon, Spaces, Tab};
    // Cells such as `2310 p` are text between tabs, and spaces would seem to part more numbers.
    if head.first_text().contains('\t')
        && Across::header_among(&head.rows(Separator::of(Tab)[0])).is_some()
    {
        return Tab;
    }
    let merit = |&delimiter: &Delimiter| {
        let rows = head.rows(Separator::of(delimiter)[0]);
        // The bytes in times and numbers, in the rows of whichever length has the most.
        let mut by_length: HashMap<usize, usize> = HashMap::new();
        // Text such as `12:00;1.5` shows that spaces have cut across another delimiter.
        let is_miscut = |row: &Row| {
            let is_delimited = |pair: &[u8]| b",;|".contains(&pair[0]) && pair[1].is_ascii_digit();
            (0..row.len()).any(|c| {
                row.get(c).as_bytes().windows(2).any(is_delimited) && Look::of(row, c) == Look::Text
            })
        };
        let counts = |row: &&Row| {
            let has_number = (0..row.len()).any(|column| Look::of(row, column).is_amount());
            !row.has_hash && row.len() > 1 && has_number && !(delimiter == Spaces && is_miscut(row))
        };
        for row in rows.iter().filter(counts) {
            let data = (0..row.len())
                .filter(|&column| !matches!(Look::of(row, column), Look::Blank | Look::Text));
            *by_length.entry(row.len()).or_default() +=
                data.map(|column| row.get(column).len()).sum::<usize>();
        }
        let data = by_length.into_values().max().unwrap_or(0);
        let cells: usize = rows.iter().filter(|row| !row.has_hash).map(Row::len).sum();
        // Spaces also split what other delimiters do, and occur in any text.
        // A comma that parts no row of names may be a decimal mark.
        let is_names = |row: &Row| {
            row.len() > 1 && (0..row.len()).all(|column| !Look::of(row, column).is_data())
        };
        match delimiter {
            Spaces => (data * 4 / 5, 0),
            Comma if !rows.iter().any(is_names) => (data * 2 / 3, cells),
            _ => (data, cells),
        }
    };
    [Spaces, Comma, Pipe, Semicolon, Tab].into_iter().max_by_key(merit).unwrap_or(Comma)
}
