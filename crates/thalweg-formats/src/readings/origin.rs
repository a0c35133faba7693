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

/// Why a file may be from elsewhere. What it says replaces what is `remembered`.
pub(super) fn check(layout: &Layout, remembered: &mut Origin) -> Vec<String> {
    let mut objections = Vec::new();
    for (what, now) in stated(&layout.titles) {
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

fn stated(titles: &[Row]) -> Origin {
    if let Some(line) = titles.first().filter(|line| line.label() == "TOA5") {
        let facts = [("station", line.get(1)), ("serial number", line.get(3))];
        let facts = facts.into_iter().filter(|(_, fact)| is_fact(fact));
        return facts.map(|(what, fact)| (what.to_owned(), fact.to_owned())).collect();
    }
    let mut found: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for (index, line) in titles.iter().enumerate() {
        let first = line.get(0).trim_start_matches(['#', ' ']);
        let (key, rest) = first.split_once([':', '=']).unwrap_or((first, ""));
        let what = names::words(key).join(" ");
        // It follows in the same cell, in the next, or on the next line.
        let below = titles.get(index + 1).map(Row::label).filter(|text| !text.contains(':'));
        let places = [Some(rest.trim()), Some(line.get(1)), below.filter(|_| first.ends_with(':'))];
        let fact = places.into_iter().flatten().find(|text| !text.is_empty());
        if let Some(fact) = fact.filter(|fact| is_fact(fact) && names_an_origin(&what)) {
            found.entry(what).or_default().push(fact);
        }
    }
    // Several of a kind are the file's sensors, or its sites.
    let single = found.into_iter().filter(|(_, facts)| facts.len() == 1);
    single.take(MAX_FACTS).map(|(what, facts)| (what, facts[0].to_owned())).collect()
}

fn is_fact(text: &str) -> bool {
    (1..=MAX_FACT_BYTES).contains(&text.len())
}

fn names_an_origin(what: &str) -> bool {
    const THINGS: &str = "station site location serial sn logger device instrument gauge gage \
                          well messstelle seriennummer";
    const ASPECTS: &str = "id identifier name number no nr code";
    let is_among = |list: &str, word: &str| list.split(' ').any(|other| other == word);
    let what = format!(" {what} ").replace(" s n ", " sn ");
    let words = || what.split_whitespace();
    what == " plot title "
        || words().count() <= 3
            && words().any(|word| is_among(THINGS, word))
            && words().all(|word| is_among(THINGS, word) || is_among(ASPECTS, word))
}
