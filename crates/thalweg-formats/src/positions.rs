//! Noticing that a column which the options give by position is no longer the same one.
//!
//! The position is what a source remembers, since it outlasts a change of name. The name beside it
//! tells such a change from a change of order.

use std::collections::BTreeMap;

use crate::{
    Error, Options,
    error::{Quoted, Result},
    layout::{Columns, Layout, words},
    notes::Notes,
};

/// The name of the column at each position that the options give.
pub(crate) type Positions = BTreeMap<usize, String>;

/// The positions in this file, unless a column has moved since the `earlier` one. One with a new name
/// may be another column, so a position that is only remembered, and not `given_now`, stops there too.
pub(crate) fn check(
    options: &Options,
    given_now: &Options,
    columns: &Columns,
    earlier: &Positions,
    notes: &mut Notes,
) -> Result<Positions> {
    let mut positions = Positions::new();
    let confirmed = given(given_now, columns);
    for (flag, position) in given(options, columns) {
        let name = columns.name(position - 1);
        let is_new = positions.insert(position, name.to_owned()).is_none();
        let Some(before) = earlier.get(&position).filter(|before| is_new && *before != name) else {
            continue;
        };
        let change =
            format!("column {position} was {} and is now {}", Quoted(before), Quoted(name));
        match columns.named(before) {
            Some(moved) if moved + 1 != position => {
                return Err(Error::Option(format!(
                    "{flag}: {change}, so the columns have moved; give the one that is meant by \
                     its header"
                )));
            }
            _ if words::folded(before) == words::folded(name) => {}
            _ if confirmed.iter().any(|(_, own)| *own == position) => {
                notes.warn(format!("{flag}: {change}; it is taken to be the same, renamed"));
            }
            _ => {
                return Err(Error::Option(format!(
                    "{change}; if it is the same column under a new name, give {flag} again"
                )));
            }
        }
    }
    Ok(positions)
}

/// The name of the sheet if the options give its position, unless the `earlier` one has moved.
pub(crate) fn check_sheet(
    options: &Options,
    layout: &Layout,
    earlier: Option<&str>,
) -> Result<Option<String>> {
    let Some((wanted, name)) = options.sheet.as_ref().zip(layout.sheet.as_ref()) else {
        return Ok(None);
    };
    if words::folded(wanted) == words::folded(name) {
        return Ok(None);
    }
    match earlier.filter(|before| layout.other_sheets.iter().any(|other| other == before)) {
        None => Ok(Some(name.clone())),
        Some(before) => Err(Error::Option(format!(
            "--sheet: sheet {wanted} is {}, and the source's earlier files were read from {}; \
             give the one that is meant by its name",
            Quoted(name),
            Quoted(before)
        ))),
    }
}

/// Each position from 1 that an option gives, with the option's flag.
fn given(options: &Options, columns: &Columns) -> Vec<(&'static str, usize)> {
    let Options { time, site, value, qualifier, missing, .. } = options;
    let is_no_header = |text: &&String| columns.named(text).is_none();
    let times = time.iter().filter(is_no_header).flat_map(|list| list.split(','));
    let sites = site.iter().flat_map(|list| columns.split_list(list));
    let values = value.iter().filter(is_no_header);
    let values = values.map(|text| text.rsplit_once('=').map_or(&**text, |(column, _)| column));
    let qualifiers = qualifier.iter().flat_map(|list| columns.split_list(list));
    let qualifiers = qualifiers.filter(|item| columns.named(item).is_none());
    let qualifiers = qualifiers.flat_map(|item| item.splitn(2, '='));
    let marks = missing.iter().filter_map(|text| Some(text.rsplit_once('=')?.0));
    (times.map(|column| ("--time", column)))
        .chain(sites.map(|column| ("--site", column)))
        .chain(values.map(|column| ("--value", column)))
        .chain(qualifiers.map(|column| ("--qualifier", column)))
        .chain(marks.map(|column| ("--missing", column)))
        .filter_map(|(flag, column)| Some((flag, columns.position(column)?, column)))
        .filter(|(.., column)| columns.named(column).is_none())
        .map(|(flag, position, _)| (flag, position))
        .collect()
}
