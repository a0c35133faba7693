//! The fifth stage: a table with its times across the columns becomes an ordinary long one, so that
//! the later stages know nothing of it.

mod across;
mod checks;
mod labels;
mod long;

use std::mem::discriminant;

pub(crate) use self::across::Across;
use self::{
    across::Rest,
    checks::{check_rows_differ, check_times},
    labels::Label,
    long::{Long, Plan},
};
use crate::{
    Options,
    error::{Quoted, Result, listed},
    layout::{Columns, Layout, Look, SAMPLE_ROWS, words},
    notes::Notes,
    table::{CellKind, Row, Table},
    time,
};

/// The name of the column that the cells under the times go to.
const VALUE: &str = "value";

/// The table as it is, unless its times are across. `known_series` are the source's.
pub(crate) fn lengthen(
    table: Box<dyn Table>,
    mut layout: Layout,
    options: &Options,
    known_series: &[String],
    notes: &mut Notes,
) -> Result<(Box<dyn Table>, Layout)> {
    let names: Vec<_> = layout.columns.names().iter().map(String::as_str).collect();
    let Some(across) = Across::of(&names, &layout.sample) else { return Ok((table, layout)) };
    let first = across.times[0].0;
    let last = across.times[across.times.len() - 1].0;
    let range = format!("{} to {}", Quoted(names[first]), Quoted(names[last]));
    if let Some(reason) = reason_to_keep(&names, &across, options, known_series) {
        notes.found("times across", format!("no: {range} are series"), reason);
        return Ok((table, layout));
    }
    let has_flags = check_times(&across, &layout)?;
    notes.found("times across", &range, "each of their cells is read as a row, under \"value\"");
    if across.is_guess {
        notes.warn(format!(
            "the columns {range} are taken for times; if each is a series, give --time with the \
             column of the rows' own times"
        ));
    }

    let mut others = across.others(names.len());
    others.retain(|column| !(has_flags && (first..=last + 1).contains(column)));
    check_rows_differ(&across, &others, &layout, options)?;
    let kept = kept_columns(&across, &others, &layout, options, notes);
    let time = if across.rest == Rest::Date { "time" } else { "period" };
    let mut header = Row::default();
    for &column in &others {
        // The new columns' names are the same in every file, whatever else it has.
        let name = names[column];
        let is_taken = [time, VALUE].contains(&&*words::folded(name));
        header.push(&if is_taken { format!("{name} of row") } else { name.into() }, CellKind::Text);
    }
    let added = [time, VALUE, "value flag"];
    added[..2 + usize::from(has_flags)].iter().for_each(|name| header.push(name, CellKind::Text));

    let plan = Plan { across, names: layout.columns.names().to_vec(), kept, has_flags };
    let mut sample = Vec::new();
    for wide in &layout.sample {
        // A few cells of each row show more of the table than all the cells of one.
        let end = sample.len() + (SAMPLE_ROWS / layout.sample.len()).max(2);
        plan.each_row(wide, &mut |row| {
            sample.push(row.clone());
            Ok(sample.len() < end)
        })?;
    }
    layout.columns = Columns::of(&header)?;
    layout.sample = sample;
    layout.unit_rows.clear();
    Ok((Box::new(Long { wide: table, plan }), layout))
}

/// Why each column is to be a series after all.
fn reason_to_keep(
    names: &[&str],
    across: &Across,
    options: &Options,
    known_series: &[String],
) -> Option<&'static str> {
    let kind = |name: &str| Label::of(name).as_ref().map(discriminant);
    let own = kind(names[across.times[0].0]);
    // A column's name may have slashes of its own, after any number of levels for sites.
    let is_alike = |series: &String| {
        let is_ours =
            series.rsplit('/').next().is_some_and(|name| name.eq_ignore_ascii_case(VALUE));
        !is_ours && series.match_indices('/').any(|(at, _)| kind(&series[at + 1..]) == own)
    };
    let is_other = |option: &String| option.split('=').next() != Some(VALUE);
    if options.time.is_some() {
        Some("--time")
    } else if options.value.iter().any(is_other) {
        Some("--value")
    } else {
        known_series.iter().any(is_alike).then_some("the source has such series already")
    }
}

/// Whether a column holds the rows' own part of the time.
fn is_of_time(across: &Across, layout: &Layout, column: usize) -> bool {
    let is_date = |row: &Row| {
        let cell = row.get(column);
        time::is_date(cell) || column == 0 && cell.len() == 8 && time::is_number_time(cell)
    };
    match across.rest {
        Rest::Nothing => false,
        Rest::Parts { year, month, day } => [Some(year), month, day].contains(&Some(column)),
        Rest::Date => {
            let name = words::folded(layout.columns.name(column));
            column < across.times[0].0
                && (words::is_time_word(&name) || ["mm", "dd", "mo", "dy"].contains(&&*name))
                || layout.sample.iter().any(is_date)
        }
    }
}

/// Each of the `others`, unless it is to be blank. A row's latitude or total is not a reading at
/// each of its times.
fn kept_columns(
    across: &Across,
    others: &[usize],
    layout: &Layout,
    options: &Options,
    notes: &mut Notes,
) -> Vec<Option<usize>> {
    let columns = &layout.columns;
    let sites = options.site.iter().flat_map(|list| columns.split_list(list));
    let wanted = sites.chain(options.qualifier.as_deref());
    let wanted: Vec<_> = wanted.filter_map(|name| columns.find("--site", name).ok()).collect();
    let mut left_out = Vec::new();
    let keep = |&column: &usize| {
        if is_of_time(across, layout, column) {
            return (across.rest == Rest::Date).then_some(column);
        }
        let is_subject = words::subject(columns.name(column)) == Some(words::Subject::Numbered);
        let looks = || layout.sample.iter().map(|row| Look::of(row, column));
        let is_text = looks().any(|look| look == Look::Text) && !looks().any(Look::is_amount);
        if wanted.contains(&column) || is_subject || is_text && column < across.times[0].0 {
            return Some(column);
        }
        if looks().any(|look| look != Look::Blank) {
            left_out.push(columns.name(column));
        }
        None
    };
    let kept = others.iter().map(keep).collect();
    let has_year = |name: &&&str| name.split(|c: char| !c.is_ascii_digit()).any(across::is_year);
    if let Some(name) = left_out.iter().find(has_year) {
        notes.warn(format!(
            "column {} is left out, since its name does not read as a time",
            Quoted(name)
        ));
    }
    if !left_out.is_empty() {
        notes.found("not a series", listed(left_out), "it is of a whole row, and not of one time");
    }
    kept
}
