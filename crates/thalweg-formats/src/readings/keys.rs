//! Finding the columns that may say what a row is of, so that one message can name them all.

use std::collections::{HashMap, HashSet};

use super::{names, sites::SiteColumns, survey::Survey, units};
use crate::{
    layout::{
        Columns, Layout,
        words::{self, Subject},
    },
    number,
    table::Row,
    time::{self, TimeColumns},
};

/// No more columns than this are tried as keys.
const MAX_TRIED: usize = 64;
/// Each of these costs a little in every row.
const MAX_UNKNOWN: usize = 8;

#[derive(Default, PartialEq)]
pub(super) struct Keys {
    /// The columns that must be constant in each site.
    pub(super) subjects: Vec<usize>,
    /// Identifiers of no one knows what. Each must be constant in a site, or new at each instant.
    pub(super) ids: Vec<usize>,
    /// The other columns of text, identifiers or coordinates. Only their cells can show that they say what a row
    /// is of.
    pub(super) unknown: Vec<usize>,
    /// The fewest subjects that, with those of `--site`, part the first rows by what they are of.
    pub(super) varying: Vec<usize>,
    /// Those, and the columns that may be what tells apart rows of one instant.
    pub(super) likely: Vec<usize>,
    /// Whether some of the first rows share an instant, and only the likely columns part them.
    pub(super) shares_instants: bool,
}

/// What the keys are found from.
pub(super) struct Finder<'a> {
    pub(super) layout: &'a Layout,
    pub(super) columns: &'a Columns,
    pub(super) survey: &'a Survey,
    pub(super) time: &'a TimeColumns,
    pub(super) sites: &'a SiteColumns,
}

impl Finder<'_> {
    /// The keys among the columns that are `free`.
    pub(super) fn find(&self, free: &[usize]) -> Keys {
        let mut keys = Keys::default();
        for &column in free.iter().filter(|_| !self.sites.is_complete) {
            let name = self.columns.name(column);
            let is_subject = match words::subject(name) {
                Some(Subject::Numbered) => true,
                Some(Subject::Named) => !self.survey.columns[column].is_numeric(),
                None => units::is_unit_column(name) && !self.survey.columns[column].is_numeric(),
            };
            // Once the sites are named, a `method_id` or a `batch_id` is seldom one more of them.
            let is_open = self.sites.columns.is_empty() || name.eq_ignore_ascii_case("id");
            if is_subject || name.eq_ignore_ascii_case("UNIT_MULT") {
                keys.subjects.push(column);
            } else if is_open && names::is_id(name) && keys.ids.len() < MAX_TRIED {
                keys.ids.push(column);
            }
        }
        if !self.sites.is_complete {
            let is_unknown = |column: &usize| {
                let (name, profile) = (self.columns.name(*column), &self.survey.columns[*column]);
                let first = profile.texts.first.as_ref().map_or("", |(_, text)| text);
                let is_text =
                    self.holds_names(*column) && !profile.is_boolean() && !names::is_for_text(name);
                (is_text || keys.ids.contains(column) || names::is_coordinate(name))
                    && !keys.subjects.contains(column)
                    && !names::is_for_edition(name, first)
            };
            keys.unknown = free.iter().copied().filter(is_unknown).take(MAX_UNKNOWN).collect();
        }
        keys.varying = self.varying(&keys.subjects);
        self.add_likely(&mut keys, free);
        keys
    }

    /// Whether a column's text could name a site. The end of an interval does not, nor does a list in JSON.
    fn holds_names(&self, column: usize) -> bool {
        let profile = &self.survey.columns[column];
        let is_name = |text: &str| !time::is_date(text) && !text.starts_with(['[', '{']);
        !profile.is_numeric() && profile.texts.first.as_ref().is_some_and(|(_, text)| is_name(text))
    }

    fn key_of<'r>(&self, row: &'r Row, more: &[usize]) -> Vec<&'r str> {
        self.sites.columns.iter().chain(more).map(|&column| row.get(column)).collect()
    }

    fn varying(&self, subjects: &[usize]) -> Vec<usize> {
        // A parameter tells its unit, and makes the better name.
        let mut subjects = subjects[..subjects.len().min(MAX_TRIED)].to_vec();
        subjects.sort_by_key(|&column| units::is_unit_column(self.columns.name(column)));
        // In a file that is sorted by station, the second may come long after the first rows.
        let varies_later = |&column: &usize| {
            let texts = self.survey.columns[column].distinct_texts.iter();
            let first = self.layout.sample.first().map(|row| row.get(column));
            self.sites.columns.is_empty()
                && !units::is_unit_column(self.columns.name(column))
                && texts.map(|text| words::folded(text)).collect::<HashSet<_>>().len() > 1
                && self.layout.sample.iter().all(|row| Some(row.get(column)) == first)
        };
        let mut varying: Vec<_> = subjects.iter().copied().find(varies_later).into_iter().collect();
        for column in subjects {
            let mut by_key = HashMap::new();
            let mut rows =
                self.layout.sample.iter().filter(|row| !number::is_missing(row.get(column)));
            let varies = rows.any(|row| {
                let cell = words::folded(row.get(column));
                *by_key.entry(self.key_of(row, &varying)).or_insert_with(|| cell.clone()) != cell
            });
            if varies {
                varying.push(column);
            }
        }
        varying
    }

    /// Adds columns to the varying ones until no two of the first rows share them and their time.
    fn add_likely(&self, all: &mut Keys, free: &[usize]) {
        let keys = &mut all.likely;
        keys.clone_from(&all.varying);
        let may_be = |&column: &usize| {
            let name = self.columns.name(column);
            let profile = &self.survey.columns[column];
            match profile.distinct_texts.len() {
                0 => words::is_site_word(name) || names::is_identifier(name),
                kinds => kinds > 1 && self.holds_names(column),
            }
        };
        let rows = &self.layout.sample;
        // As the number of an instrument, or a depth, comes again at each instant.
        let is_class = |&column: &usize| {
            let cells = || rows.iter().map(|row| row.get(column));
            !may_be(&column)
                && cells().all(|cell| cell.parse::<u16>().is_ok())
                && (2..=rows.len() / 2).contains(&cells().collect::<HashSet<_>>().len())
        };
        let mut tried: Vec<_> = free.iter().copied().filter(may_be).take(MAX_TRIED).collect();
        let first_named = tried.first().copied();
        // The last column is the values, if no other is.
        let classes = free.iter().copied().take(free.len().saturating_sub(1).min(MAX_TRIED));
        tried.extend(classes.filter(is_class));
        if tried.is_empty() {
            return;
        }
        let times: Vec<_> = rows.iter().map(|row| self.time.text_of(row)).collect();
        let count = |keys: &[usize]| {
            let all = rows.iter().zip(&times).map(|(row, time)| (time, self.key_of(row, keys)));
            all.collect::<HashSet<_>>().len()
        };
        // A number for each row parts them all, and would make a series of each.
        let is_unique = |column: usize| {
            rows.iter().map(|row| row.get(column)).collect::<HashSet<_>>().len() == rows.len()
        };
        let mut parted = count(keys);
        for &column in tried.iter().filter(|&&column| !is_unique(column)) {
            if parted == rows.len() {
                break;
            }
            keys.push(column);
            let before = std::mem::replace(&mut parted, count(keys));
            if parted == before {
                keys.pop();
            }
        }
        // Columns that part only some of the rows are likelier to differ by chance.
        if parted < rows.len() {
            keys.truncate(all.varying.len());
        }
        all.shares_instants = keys.len() > all.varying.len();
        if keys.is_empty() {
            keys.extend(first_named);
        }
    }
}
