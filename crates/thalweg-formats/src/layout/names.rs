//! Names that the header's one row does not give: those above a row of units, those that run over
//! two lines, and those among rows that annotate each series.

use std::collections::HashSet;

use super::{Columns, Layout, Look, columns::header_cells, words};
use crate::{
    Options,
    error::Result,
    notes::Notes,
    table::{CellKind, Row, Separator},
};

/// The labels of rows that name each series, the steadiest first, and of those that say more of it.
const NAMING: [&str; 7] = ["cdid", "seriesid", "seriescode", "mnemonic", "code", "title", "name"];
const DESCRIBING: &str = "unit units preunit description frequency source type seriestype datatype \
                          releasedate nextrelease publicationdate importantnotes sourcedatasetid \
                          multiplier currency seriesstart seriesend no.obs collectionmonth";

struct Naming {
    names: Vec<String>,
    /// The row that turns out to give the units.
    units: Option<Row>,
    reason: &'static str,
}

/// Gives the columns better names than `header` does, if there are any. A name that the options or
/// the source's series already go by is never changed.
pub(crate) fn improve(
    layout: &mut Layout,
    options: &Options,
    known_series: &[String],
    notes: &mut Notes,
) -> Result<()> {
    let Some(header) = layout.header.take().filter(|_| !layout.is_header_given) else {
        return Ok(());
    };
    let naming = annotated(layout, &header)
        .or_else(|| above_units(layout, &header))
        .or_else(|| stacked(layout, &header));
    let Some(Naming { names, units, reason }) = naming else { return Ok(()) };
    let mut row = Row::default();
    names.iter().for_each(|name| row.push(name, CellKind::Text));
    let mut columns = Columns::of(&row)?;

    let Options { time, site, value, qualifier, missing, .. } = options;
    let given = time.iter().chain(site).chain(value).chain(qualifier).chain(missing);
    let given = given.flat_map(|text| text.split([',', '=']).chain(text.split('=')));
    let stored = known_series
        .iter()
        .flat_map(|series| series.match_indices('/').map(|(at, _)| &series[at + 1..]));
    let used: HashSet<_> = given.chain(stored).map(words::folded).collect();
    let new: HashSet<_> = columns.names().iter().map(|name| words::folded(name)).collect();
    let old: HashSet<_> = layout.columns.names().iter().map(|name| words::folded(name)).collect();
    let uses_only = |own: &HashSet<_>, other| own.difference(other).any(|name| used.contains(name));
    if uses_only(&old, &new) && !uses_only(&new, &old) {
        notes.found("names", "those of the header alone", "the source or its options use them");
        return Ok(());
    }
    notes.found("names", crate::error::listed(columns.names()), reason);
    columns.stand_for(&header);
    layout.columns = columns;
    if let Some(units) = units {
        layout.unit_rows.retain(|row| row.line > units.line);
        layout.unit_rows.insert(0, units);
    }
    Ok(())
}

/// A statistical office's table has no header, but a labelled row for each fact about its series.
fn annotated(layout: &Layout, header: &Row) -> Option<Naming> {
    let label = |row: &Row| words::folded(row.get(0).trim_end_matches(':'));
    let is_annotation = |row: &Row| {
        let label = label(row);
        NAMING.contains(&&*label) || DESCRIBING.split(' ').any(|word| word == label)
    };
    let rows = || layout.titles.iter().chain([header]).chain(&layout.unit_rows);
    let first = layout.sample.first()?;
    let is_dated = Look::of(first, 0) == Look::Date || crate::time::is_number_time(first.get(0));
    let has_other_date = (1..first.len()).any(|column| Look::of(first, column) == Look::Date);
    if !is_annotation(header)
        || !is_dated
        || has_other_date
        || rows().filter(|row| is_annotation(row)).count() < 2
    {
        return None;
    }
    let named =
        |wanted: &&str| rows().find(|row| label(row) == *wanted && row.width() >= first.width());
    let names = NAMING.iter().find_map(named)?;
    Some(Naming {
        names: ["period"]
            .into_iter()
            .chain(header_cells(names).skip(1))
            .map(String::from)
            .collect(),
        units: ["unit", "units"].iter().find_map(named).cloned(),
        reason: "labelled rows above the data describe each series",
    })
}

fn above_units(layout: &Layout, header: &Row) -> Option<Naming> {
    let upper = cells_above(layout, header)?;
    let values = value_columns(layout, header);
    let units = values.iter().filter(|&&column| words::is_any_unit(header.get(column))).count();
    let is_name = |&column: &usize| {
        upper[column].contains(char::is_alphabetic) && !words::is_any_unit(&upper[column])
    };
    let is_title = !upper[0].is_empty() && !words::is_time_word(&upper[0]) && values.len() < 2;
    if units * 2 <= values.len() || !values.iter().all(is_name) || is_title {
        return None;
    }
    // The lower row may be the one that names the time.
    let name = |(column, lower): (usize, &str)| match &upper[column] {
        own if values.binary_search(&column).is_ok() || words::is_time_word(own) => own.clone(),
        own if lower.is_empty() => own.clone(),
        _ => lower.to_owned(),
    };
    Some(Naming {
        names: header_cells(header).enumerate().map(name).collect(),
        units: Some(header.clone()),
        reason: "the row under them holds units",
    })
}

fn stacked(layout: &Layout, header: &Row) -> Option<Naming> {
    let own: Vec<_> = header_cells(header).map(String::from).collect();
    let values = value_columns(layout, header);
    let differ = |names: &[String]| {
        values.iter().map(|&column| &names[column]).collect::<HashSet<_>>().len() == values.len()
    };
    let joined = |upper: &[String], lower: &[String]| -> Vec<String> {
        let join = |column: usize| match values.binary_search(&column) {
            Ok(_) => words::tidied(&format!("{} {}", upper[column], lower[column])),
            Err(_) => own[column].clone(),
        };
        (0..own.len()).map(join).collect()
    };
    let naming = |names| Naming { names, units: None, reason: "they run over two lines" };

    if let Some(mut upper) = cells_above(layout, header).filter(|upper| upper[0].is_empty()) {
        // Serial numbers are no part of a name, unless nothing else tells two names apart.
        let is_words = |text: &str| !text.is_empty() && !text.contains(char::is_numeric);
        let count = values.iter().filter(|&&column| is_words(&upper[column])).count();
        let filled = values.iter().filter(|&&column| !upper[column].is_empty()).count();
        let is_full =
            if is_spaced(layout) { count * 2 >= values.len() } else { count == values.len() };
        let is_units = values.iter().all(|&column| words::is_any_unit(&upper[column]));
        let names = joined(&upper, &own);
        let is_merged = !is_spaced(layout) && !differ(&own) && filled * 2 <= values.len();
        if !is_merged && !is_units && (count > 1 && is_full || !differ(&own)) && differ(&names) {
            return Some(naming(names));
        }
        // A merged cell has its text in the first of its columns.
        for column in 1..upper.len() {
            if upper[column].is_empty() {
                upper[column] = upper[column - 1].clone();
            }
        }
        let names = joined(&upper, &own);
        if is_merged && differ(&names) {
            return Some(naming(names));
        }
    }
    let below = layout.unit_rows.first().filter(|_| !differ(&own) && !is_spaced(layout))?;
    let lower: Vec<_> = (0..own.len()).map(|column| below.get(column).to_owned()).collect();
    let is_units = values.iter().any(|&column| words::is_any_unit(&lower[column]));
    let is_named = values.iter().all(|&column| !own[column].is_empty());
    Some(joined(&own, &lower)).filter(|names| is_named && !is_units && differ(names)).map(naming)
}

fn is_spaced(layout: &Layout) -> bool {
    !matches!(layout.separator, None | Some(Separator::Byte(_)))
}

/// The columns of the header that have amounts under them, and are not named as times.
fn value_columns(layout: &Layout, header: &Row) -> Vec<usize> {
    let has_amounts = |&column: &usize| {
        layout.sample.iter().any(|row| Look::of(row, column).is_amount())
            && !words::is_time_word(header.get(column))
    };
    (1..header.width()).filter(has_amounts).collect()
}

/// What the line just above the header has over each of its names.
fn cells_above(layout: &Layout, header: &Row) -> Option<Vec<String>> {
    let above = layout.titles.last().filter(|row| row.line + 1 == header.line && !row.has_hash)?;
    let width = header.width();
    if !is_spaced(layout) {
        let cells = (0..width).map(|column| above.get(column).to_owned());
        return (above.width() <= width).then(|| cells.collect());
    }
    // Between spaces, a word belongs to the name that it lines up with, as a title's words do not.
    let places = header.places();
    let mut cells = vec![String::new(); width];
    let mut aligned = 0;
    for (word, place) in above.cells().zip(above.places()) {
        let column = places.partition_point(|name| name.end <= place.start);
        let name = places.get(column).filter(|name| name.start < place.end)?;
        aligned += usize::from(name.start == place.start || name.end == place.end);
        let cell = cells.get_mut(column)?;
        *cell = words::tidied(&format!("{cell} {word}"));
    }
    (aligned * 3 >= above.len() * 2).then_some(cells)
}
