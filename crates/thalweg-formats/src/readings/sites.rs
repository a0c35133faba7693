//! Telling apart the rows of different things, and stopping if they would feed one series.
//!
//! A *site* is whatever the columns of `--site` name together. A *subject* is a column that, by its
//! name, says what a row is of: a station, a parameter or a unit. Each must be constant in a site.

use std::collections::{BTreeMap, HashMap};

use thalweg_wire::series::series_name;
use thalweg_wire::{check_name, limits};
use unicode_normalization::UnicodeNormalization;

use crate::{
    Error, Options,
    error::{Quoted, Result, listed},
    kept::{KeptBytes, start_of},
    layout::{Columns, words},
    notes::Notes,
    number,
    table::Row,
    vendor::Vendor,
};

/// What each subject has held in the files of a source that has no sites, by its folded name.
pub(crate) type Subjects = BTreeMap<String, String>;

/// The columns that name the site.
#[derive(Clone, Default)]
pub(super) struct SiteColumns {
    pub(super) columns: Vec<usize>,
    /// Whether `--site none` says that no other column parts the rows.
    pub(super) is_complete: bool,
}

impl SiteColumns {
    pub(super) fn new(
        columns: &Columns,
        options: &Options,
        vendor: &Vendor,
        notes: &mut Notes,
    ) -> Result<Self> {
        let mut own = Self::default();
        for wanted in options.site.iter().flat_map(|list| columns.split_list(list)) {
            if wanted.trim() == "none" && columns.named(wanted).is_none() {
                own.is_complete = true;
                continue;
            }
            let column = columns.find("--site", wanted)?;
            if !own.columns.contains(&column) {
                own.columns.push(column);
            }
        }
        let reason = if own.columns.is_empty() { "the convention" } else { "--site" };
        if own.columns.is_empty() {
            own.columns.extend(vendor.site_column.and_then(|name| columns.named(name)));
        }
        if !own.columns.is_empty() {
            let names = listed(own.columns.iter().map(|&column| columns.name(column)));
            notes.found("site", names, reason);
        }
        Ok(own)
    }

    /// The flags that part the rows by one more column. They replace those that are remembered.
    pub(super) fn flags_with(&self, other: &str, columns: &Columns) -> String {
        let names = self.columns.iter().map(|&column| columns.name(column)).chain([other]);
        names.map(|name| format!("--site {}", Quoted(name))).collect::<Vec<_>>().join(" ")
    }
}

/// The sites that the rows so far are of, numbered from 0.
pub(super) struct Sites<'a> {
    own: &'a SiteColumns,
    subjects: &'a [usize],
    columns: &'a Columns,
    sites: Vec<Site>,
    /// By each spelling that a site has had, with a line break between its cells.
    by_text: HashMap<String, usize>,
    text: String,
    kept_bytes: KeptBytes,
}

struct Site {
    parts: Vec<String>,
    /// The first text of each subject, which is empty until it has had one.
    subjects: Vec<String>,
}

impl<'a> Sites<'a> {
    pub(super) fn new(own: &'a SiteColumns, subjects: &'a [usize], columns: &'a Columns) -> Self {
        Self {
            own,
            subjects,
            columns,
            sites: Vec::new(),
            by_text: HashMap::new(),
            text: String::new(),
            kept_bytes: KeptBytes::default(),
        }
    }

    /// The site of a row.
    #[inline]
    pub(super) fn of(&mut self, row: &Row) -> Result<usize> {
        let site = if self.own.columns.is_empty() && !self.sites.is_empty() {
            0
        } else {
            self.look_up(row)?
        };
        if !self.subjects.is_empty() {
            self.check_subjects(site, row)?;
        }
        Ok(site)
    }

    fn look_up(&mut self, row: &Row) -> Result<usize> {
        self.text.clear();
        for &column in &self.own.columns {
            self.text.push_str(row.get(column));
            self.text.push('\n');
        }
        match self.by_text.get(&self.text) {
            Some(&site) => Ok(site),
            None => self.add(row),
        }
    }

    fn add(&mut self, row: &Row) -> Result<usize> {
        let cells = || self.own.columns.iter().map(|&column| row.get(column));
        // One of several may be blank, as the unit of pH is.
        let blank = if cells().all(str::is_empty) { "" } else { "-" };
        let part =
            |cell: &str| if cell.is_empty() { blank.to_owned() } else { cell.nfc().collect() };
        let parts: Vec<String> = cells().map(part).collect();
        for part in &parts {
            check_name("site", part).map_err(|error| Error::at(row.line, error.to_string()))?;
        }
        self.check_whole(row)?;

        let name: String = parts.iter().flat_map(|part| [part, "\n"]).collect();
        self.kept_bytes.add("the list of sites", name.len() + self.text.len())?;
        let site = *self.by_text.entry(name).or_insert(self.sites.len());
        if site == self.sites.len() {
            limits::check("the pass", site + 1, limits::MAX_PASS_SERIES, "series")?;
            self.kept_bytes.add("the list of sites", self.subjects.len() * size_of::<String>())?;
            self.sites.push(Site { parts, subjects: vec![String::new(); self.subjects.len()] });
        }
        self.by_text.insert(self.text.clone(), site);
        Ok(site)
    }

    /// Refuses a new site that is only the start of a known one's name, where the file stops.
    fn check_whole(&self, row: &Row) -> Result<()> {
        let Some(place) = self.own.columns.iter().position(|&c| Some(c) == row.open_cell) else {
            return Ok(());
        };
        let cell = row.get(self.own.columns[place]);
        let known = || self.sites.iter().map(|site| &site.parts[place]);
        if known().all(|name| name != cell) && known().any(|name| name.starts_with(cell)) {
            let problem = format!("the file seems cut short in the site {}", Quoted(cell));
            return Err(Error::at(row.line, problem + "; if it is whole, end its last line"));
        }
        Ok(())
    }

    fn check_subjects(&mut self, site: usize, row: &Row) -> Result<()> {
        for (&column, first) in self.subjects.iter().zip(&mut self.sites[site].subjects) {
            let cell = start_of(row.get(column));
            let is_cut = row.open_cell == Some(column) && first.starts_with(cell);
            if cell == first || is_cut || number::is_missing(cell) {
                continue;
            } else if first.is_empty() {
                self.kept_bytes.add("the list of sites", cell.len())?;
                cell.clone_into(first);
            } else if words::folded(cell) != words::folded(first) {
                let change = format!("has both {} and {}", Quoted(first), Quoted(cell));
                return Err(Error::at(row.line, self.mixture(column, &change, "")));
            }
        }
        Ok(())
    }

    fn mixture(&self, column: usize, change: &str, other_way: &str) -> String {
        let name = self.columns.name(column);
        format!(
            "column {} {change}, whose rows would feed the same series; {other_way}give {} to part \
             them, or {} --site none if they are of one thing",
            Quoted(name),
            self.own.flags_with(name, self.columns),
            if self.own.columns.is_empty() { "give" } else { "add" },
        )
    }

    /// Adds this file's subjects to those of the `earlier` ones, unless one has changed.
    pub(super) fn remember(&self, earlier: &mut Subjects) -> Result<()> {
        /// A table with more of them than this has them for some other reason.
        const MAX_REMEMBERED: usize = 16;
        let Some(only) = self.sites.first().filter(|_| self.own.columns.is_empty()) else {
            return Ok(());
        };
        for (&column, text) in self.subjects.iter().zip(&only.subjects) {
            let name = words::folded(self.columns.name(column));
            match earlier.get(&name) {
                _ if text.is_empty() => {}
                Some(before) if words::folded(before) != words::folded(text) => {
                    let change = format!(
                        "has {} and had {} in the source's earlier files",
                        Quoted(text),
                        Quoted(before)
                    );
                    let other_way = "give another --source, or ";
                    return Err(Error::File(self.mixture(column, &change, other_way)));
                }
                None if earlier.len() < MAX_REMEMBERED => drop(earlier.insert(name, text.clone())),
                _ => {}
            }
        }
        Ok(())
    }

    /// The site as a person would write it, unless the file has none.
    pub(super) fn label(&self, site: usize) -> Option<String> {
        Some(self.sites[site].parts.join("/")).filter(|label| !label.is_empty())
    }

    /// The full name of a site's series. Each of the site's cells is one level of it.
    pub(super) fn series_name(&self, source: &str, site: usize, column: &str) -> String {
        let mut above = source.to_owned();
        for part in &self.sites[site].parts {
            above = series_name(&above, Some(part), "");
            above.pop();
        }
        series_name(&above, None, column)
    }
}
