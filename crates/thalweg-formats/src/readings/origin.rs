//! Holding a source to the station and the logger that its earlier files said they were from.

use std::collections::BTreeMap;

use super::names;
use crate::{
    error::Quoted,
    layout::{Layout, words},
    table::Row,
};

/// What a file's titles say of where it is from, by the words that say it.
pub(crate) type Origin = BTreeMap<String, String>;

const MAX_FACTS: usize = 4;
const MAX_FACT_BYTES: usize = 100;
const MAX_CELLS: usize = 64;

/// What a file may be from, and the ways to tell one of them from another.
const THINGS: &str = "station site location serial sn logger device instrument gauge gage well \
                      messstelle pegel standort seriennummer poste estación estacion estação estacao \
                      stazione stasjon locatie meter zähler";
const ASPECTS: &str = "id identifier name number no nr code nummer namn navn naam nom nombre nome \
                       numero número numéro codigo código codice";

/// Why a file may be from elsewhere. What it says replaces what is `remembered`.
pub(super) fn check(layout: &Layout, remembered: &mut Origin) -> Vec<String> {
    let mut objections = Vec::new();
    for (what, now) in stated(&layout.titles, names_an_origin) {
        if let Some(before) = remembered.get(&what)
            && words::folded(before) != words::folded(&now)
        {
            objections.push(format!(
                "its {what} is {}, and that of the source's earlier files was {}; if it is from \
                 elsewhere, give it another --source",
                Quoted(&now),
                Quoted(before),
            ));
        }
        if remembered.len() < MAX_FACTS || remembered.contains_key(&what) {
            remembered.insert(what, now);
        }
    }
    objections
}

pub(super) fn coordinates(layout: &Layout) -> Origin {
    stated(&layout.titles, names::is_coordinate)
}

/// The facts whose names, as words in lower case, are wanted.
fn stated(titles: &[Row], is_wanted: fn(&str) -> bool) -> Origin {
    if let Some(line) = titles.first().filter(|line| line.label() == "TOA5") {
        let facts = [("station", line.get(1)), ("serial number", line.get(3))];
        let facts = facts.into_iter().filter(|(what, fact)| is_wanted(what) && is_fact(fact));
        return facts.map(|(what, fact)| (what.to_owned(), fact.to_owned())).collect();
    }
    let mut found: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for (index, line) in titles.iter().enumerate() {
        let below = titles.get(index + 1);
        let settings = match below.filter(|below| is_header_of(line, below)) {
            Some(below) => line.cells().zip(below.cells()).take(MAX_CELLS).collect(),
            None => vec![setting(line, below)],
        };
        for (name, fact) in settings {
            let what = names::words(name).join(" ");
            if is_fact(fact) && is_wanted(&what) {
                found.entry(what).or_default().push(fact);
            }
        }
    }
    // Several of a kind are the file's sensors, or its sites.
    let single = found.into_iter().filter(|(_, facts)| facts.len() == 1);
    single.take(MAX_FACTS).map(|(what, facts)| (what, facts[0].to_owned())).collect()
}

/// The name that starts a line, and its value, which follows in the same cell, in the next, or on the next line.
fn setting<'a>(line: &'a Row, below: Option<&'a Row>) -> (&'a str, &'a str) {
    let first = line.get(0).trim_start_matches(['#', ' ']);
    let (name, rest) = first.split_once([':', '=']).unwrap_or((first, ""));
    let below = below.map(Row::label).filter(|text| first.ends_with(':') && !text.contains(':'));
    let places = [rest.trim(), line.get(1), below.unwrap_or_default()];
    (name, places.into_iter().find(|text| !text.is_empty()).unwrap_or_default())
}

/// Whether `line` names the cells under it. It does if a name stands where a setting would have its value.
fn is_header_of(line: &Row, below: &Row) -> bool {
    let is_name = |cell: &str| {
        let last = names::words(cell).pop().unwrap_or_default();
        // As in `Klimatnummer`. Short words such as `no` end too many others.
        let ends_in = |aspect: &str| last == aspect || aspect.len() > 4 && last.ends_with(aspect);
        ASPECTS.split(' ').any(ends_in)
            || names::is_coordinate(cell)
            || is_among("elevation altitude height", &last)
    };
    // Settings on one line have their values in every second cell.
    below.line == line.line + 1
        && !line.get(0).ends_with([':', '='])
        && line.cells().take(MAX_CELLS).skip(1).step_by(2).any(is_name)
}

fn is_fact(text: &str) -> bool {
    (1..=MAX_FACT_BYTES).contains(&text.len())
}

fn names_an_origin(what: &str) -> bool {
    const JOINERS: &str = "of de du la del della da do van";
    // As in `Stationsnamn` and `Messstellennummer`.
    let is_thing = |word: &str| {
        THINGS.split(' ').filter_map(|thing| word.strip_prefix(thing)).any(|rest| {
            let unlinked = rest.strip_prefix(['s', 'n']).unwrap_or(rest);
            unlinked.is_empty() || is_among(ASPECTS, rest) || is_among(ASPECTS, unlinked)
        })
    };
    let what = format!(" {what} ").replace(" s n ", " sn ");
    let words = || what.split_whitespace().filter(|word| !is_among(JOINERS, word));
    // Alone, `Stations` may be a count, and `Meter` or `Pegel` a reading.
    let is_unsure = words().count() == 1
        && words().any(|word| word.ends_with('s') || is_among("meter zähler pegel", word));
    what == " plot title "
        || words().count() <= 3
            && !is_unsure
            && words().any(is_thing)
            && words().all(|word| is_thing(word) || is_among(ASPECTS, word))
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|other| other == word)
}
