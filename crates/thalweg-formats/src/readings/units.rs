//! Holding a series to the unit that it had in the source's earlier files.

use std::collections::{BTreeMap, HashMap};

use super::{choose::Value, names};
use crate::{
    Error,
    error::{Quoted, Result},
    layout::{Columns, Layout, words},
    notes::Notes,
    number, quantity,
    table::{Row, Separator},
};

/// The unit of each value column that has had one, by the name that it goes by.
pub(crate) type Units = BTreeMap<String, String>;

/// Units and subjects may each take this much of a source's settings, which have a limit.
const MAX_REMEMBERED_BYTES: usize = 128 << 10;
/// Text that is longer than this describes its column, and may be reworded.
const MAX_UNIT_BYTES: usize = 32;

const UNIT_WORDS: [&str; 11] = [
    "unit",
    "units",
    "uom",
    "einheit",
    "maßeinheit",
    "unité",
    "unite",
    "unidad",
    "unità",
    "eenheid",
    "enhet",
];

/// Whether `name` is that of a column which gives each row's unit.
pub(super) fn is_unit_column(name: &str) -> bool {
    names::words(name).iter().any(|word| UNIT_WORDS.contains(&&**word))
        && names::words(name).iter().all(|word| {
            UNIT_WORDS.contains(&&**word)
                || "of measure measurement result value code name label mult de mesure medida"
                    .split(' ')
                    .any(|other| other == word)
        })
}

pub(super) fn stored_size(key: &str, text: &str) -> usize {
    key.len() + text.len() + 16
}

/// How many more bytes may be remembered.
pub(super) fn room_beside(remembered: &BTreeMap<String, String>) -> usize {
    let used = remembered.iter().map(|(key, text)| stored_size(key, text)).sum();
    MAX_REMEMBERED_BYTES.saturating_sub(used)
}

/// Whether two spellings are of one unit, as `Deg C` and `°C` are, and `mW` and `MW` are not.
pub(super) fn are_same(one: &str, other: &str) -> bool {
    let plain = |unit: &str| {
        let is_mega = ["MW", "MJ", "MV", "MPa", "ML"].iter().any(|mega| unit.starts_with(mega));
        let unit =
            words::folded(&unit.replace('º', "°")).replace("degrees", "°").replace("deg", "°");
        (is_mega, unit.replace('μ', "u").replace(['°', '^', '_', '.'], ""))
    };
    plain(one) == plain(other)
}

/// The `earlier` units with those of `values`, unless one has changed.
pub(super) fn check(
    values: &[Value],
    layout: &Layout,
    earlier: &Units,
    notes: &mut Notes,
) -> Result<Units> {
    let mut units = earlier.clone();
    let mut room = room_beside(earlier);
    let row = row_of_units(layout);
    let titles = in_titles(layout);
    for Value { name, unit, column, .. } in values {
        let in_cells = unit.as_deref().filter(|unit| !unit.is_empty());
        let under = layout.unit_under(*column).or_else(|| stated(row?.get(*column)));
        let above = || titles.get(&words::folded(layout.columns.name(*column))).or(titles.get(""));
        let (unit, reason) = match (in_cells, under) {
            (Some(unit), _) => (unit, "all its numbers have it"),
            (None, Some(unit)) => (unit, "it stands under the header"),
            (None, None) => match above() {
                Some(unit) => (&**unit, "it is stated above the header"),
                None => continue,
            },
        };
        match units.get(name) {
            Some(before) if !are_same(before, unit) => {
                return Err(Error::File(format!(
                    "{} is in {unit}, and was in {before} in the source's earlier files; make \
                     another series of it with --value {} and a --value for each other column, or \
                     allow it with --forget-options",
                    Quoted(name),
                    Quoted(&format!("{}={name} in {unit}", layout.columns.name(*column)))
                )));
            }
            Some(_) => {}
            None if stored_size(name, unit) > room => {}
            None => {
                room -= stored_size(name, unit);
                units.insert(name.clone(), unit.to_owned());
            }
        }
        notes.found("unit", format!("{} in {unit}", Quoted(name)), reason);
    }
    Ok(units)
}

/// A column's unit: one of those that are `known`, or else one that ends its header, as in `stage (m)`.
pub(super) fn of(value: &Value, columns: &Columns, known: &Units) -> Option<String> {
    let in_header = || {
        let (_, end) = columns.name(value.column).rsplit_once(['(', '[', ','])?;
        stated(end).filter(|unit| quantity::is_unit(unit) || unit.starts_with('°'))
    };
    let unit = known.get(&value.name).map(String::as_str).or_else(in_header)?;
    thalweg_wire::check_name("unit", unit).ok().map(|()| unit.to_owned())
}

/// The unit in a cell that is known to be for one.
fn stated(cell: &str) -> Option<&str> {
    let unit = cell.trim_matches([' ', '(', ')', '[', ']', '"']);
    let is_none = number::is_missing(unit) || number::spelling(unit).is_some();
    (!is_none && unit.len() <= MAX_UNIT_BYTES).then_some(unit)
}

/// The row under the header that gives units. One that is well known vouches for the others.
fn row_of_units(layout: &Layout) -> Option<&Row> {
    let width = layout.columns.names().len();
    let is_spaced = !matches!(layout.separator, None | Some(Separator::Byte(_)));
    layout.unit_rows.iter().find(|row| {
        let is_known = |cell: &str| {
            let cell = cell.trim_start_matches('#').trim_matches([' ', '(', ')', '[', ']']);
            quantity::is_unit(cell)
                || cell.starts_with('°')
                || ["TS", "UTC"].contains(&cell)
                || ["C", "F"].iter().any(|scale| are_same(cell, scale))
                || UNIT_WORDS.contains(&&*cell.to_lowercase())
        };
        // Between spaces, only a unit for every column shows which is whose.
        let is_lined_up = row.len() == width || !is_spaced && !row.has_hash;
        is_lined_up && row.cells().any(is_known)
    })
}

/// The units that lines such as `UNIT: m` give, by the folded line above each. The only such line
/// of a file is for every column, and is under the empty name too.
fn in_titles(layout: &Layout) -> HashMap<String, String> {
    let text = |row: &Row| row.cells().take(8).collect::<Vec<_>>().join(" ");
    let mut units = HashMap::new();
    let mut count = 0;
    let mut above = String::new();
    for line in layout.titles.iter().map(text) {
        let line = line.trim_start_matches(['#', ' ']);
        let (word, rest) = line.split_once([':', '=', ' ']).unwrap_or((line, ""));
        let unit = stated(rest.trim_start_matches([':', '=', ' ']));
        let word = word.to_lowercase();
        let names_a_unit =
            UNIT_WORDS.contains(&&*word) || word.replace('_', "").ends_with("unitsymbol");
        if let Some(unit) = unit.filter(|_| names_a_unit)
            // Loggers are units too, as in `Unit ID: 7`.
            && !unit.contains([':', '='])
        {
            count += 1;
            units.insert(words::folded(&above), unit.to_owned());
        }
        line.clone_into(&mut above);
    }
    let is_of_a_column = |name: &String| layout.columns.named(name).is_some();
    let only = units.iter().next().filter(|(name, _)| count == 1 && !is_of_a_column(name));
    match only.map(|(_, unit)| unit.clone()) {
        Some(unit) => drop(units.insert(String::new(), unit)),
        None => drop(units.remove("")),
    }
    units
}
