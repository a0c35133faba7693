//! Telling apart the rows of different things, and stopping if they would feed one series.
//!
//! A *site* is whatever the columns of `--site` name together. A *subject* is a column that, by its
//! name, says what a row is of: a station, a parameter or a unit. Each must be constant in a site.

mod labels;
mod subjects;

use std::collections::{BTreeMap, HashMap};

use thalweg_wire::series::series_name;
use thalweg_wire::{check_name, limits};
use unicode_normalization::UnicodeNormalization;

use self::{labels::Labels, subjects::SeenIds};
use super::{Context, choose::Selection, form::Form, keys::Keys};
use crate::{
    Error, Options,
    error::{Quoted, Result, listed},
    kept::KeptBytes,
    layout::Columns,
    notes::Notes,
    table::Row,
    vendor::Vendor,
};

/// What each subject has held in a source's files, by its folded name. With sites only units and
/// parameters are kept, each under its site and a line break too.
pub(crate) type Subjects = BTreeMap<String, String>;

/// The columns that name the site.
#[derive(Clone, Default, PartialEq)]
pub(super) struct SiteColumns {
    pub(super) columns: Vec<usize>,
    /// Whether `--site none` says that no other column parts the rows.
    pub(super) is_complete: bool,
    /// Whether the frequency of a row's time is a further level of its site.
    pub(super) by_frequency: bool,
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

    /// The flags that part the rows by more columns. They replace those that are remembered.
    pub(super) fn flags_with(&self, others: &[usize], columns: &Columns) -> String {
        let flag = |&column: &usize| format!("--site {}", Quoted(columns.name(column)));
        self.columns.iter().chain(others).map(flag).collect::<Vec<_>>().join(" ")
    }
}

/// The sites that the rows so far are of, numbered from 0.
pub(super) struct Sites<'a> {
    own: &'a SiteColumns,
    keys: &'a Keys,
    form: Form,
    columns: &'a Columns,
    /// The levels of the names of the source's series, by their spelling with plain spaces.
    known: HashMap<String, Vec<&'a str>>,
    /// That of the row in hand, if it is part of the site.
    pub(super) frequency: Option<&'static str>,
    sites: Vec<Site>,
    /// One for each of the keys' unknown columns.
    pub(super) labels: Vec<Labels>,
    /// By each spelling that a site has had, with a line break between its cells.
    by_text: HashMap<String, usize>,
    text: String,
    kept_bytes: KeptBytes,
}

struct Site {
    parts: Vec<String>,
    /// The first text of each subject, which is empty until it has had one.
    subjects: Vec<String>,
    /// The first few cells of each identifier, each with the instant of its first row.
    ids: Vec<SeenIds>,
}

/// A no-break space and its like look as a space does, and spreadsheets swap them unasked.
fn with_plain_spaces(text: &str) -> String {
    text.chars().map(|c| if c.is_whitespace() && !c.is_control() { ' ' } else { c }).collect()
}

impl<'a> Sites<'a> {
    pub(super) fn new(
        selection: &'a Selection,
        columns: &'a Columns,
        context: &Context<'a>,
    ) -> Self {
        let levels =
            |series: &'a String| series.split('/').skip(1).take(selection.sites.columns.len());
        let mut known: HashMap<String, Vec<&str>> = HashMap::new();
        for level in context.known_series.iter().flat_map(levels) {
            let spellings = known.entry(with_plain_spaces(level)).or_default();
            if !spellings.contains(&level) {
                spellings.push(level);
            }
        }
        Self {
            own: &selection.sites,
            keys: &selection.keys,
            form: selection.form,
            columns,
            known,
            frequency: None,
            sites: Vec::new(),
            labels: selection.keys.unknown.iter().copied().map(Labels::new).collect(),
            by_text: HashMap::new(),
            text: String::new(),
            kept_bytes: KeptBytes::default(),
        }
    }

    /// The site of a row.
    #[inline]
    pub(super) fn of(&mut self, row: &Row) -> Result<usize> {
        let site =
            if self.own.columns.is_empty() && !self.own.by_frequency && !self.sites.is_empty() {
                0
            } else {
                self.look_up(row)?
            };
        if !self.keys.subjects.is_empty() {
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
        self.text.extend(self.frequency.map(|name| [name, "\n"]).into_iter().flatten());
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
            |cell: &str| if cell.is_empty() { blank.to_owned() } else { self.spelling(cell) };
        let parts: Vec<String> =
            cells().map(part).chain(self.frequency.map(String::from)).collect();
        for part in &parts {
            check_name("site", part).map_err(|error| Error::at(row.line, error.to_string()))?;
        }
        self.check_whole(row)?;

        let name: String = parts.iter().flat_map(|part| [part, "\n"]).collect();
        self.kept_bytes.add("the list of sites", name.len() + self.text.len())?;
        let site = *self.by_text.entry(name).or_insert(self.sites.len());
        if site == self.sites.len() {
            limits::check("the pass", site + 1, limits::MAX_PASS_SERIES, "series")?;
            let subjects = vec![String::new(); self.keys.subjects.len()];
            let ids = vec![SeenIds::default(); self.keys.ids.len()];
            self.kept_bytes
                .add("the list of sites", size_of_val(&*subjects) + size_of_val(&*ids))?;
            self.sites.push(Site { parts, subjects, ids });
        }
        self.by_text.insert(self.text.clone(), site);
        Ok(site)
    }

    /// How a site's cell is spelt in its series' names: as it is stored, or else with plain spaces.
    fn spelling(&self, cell: &str) -> String {
        if self.form.is_long_export() {
            return self.form.unguarded(cell).to_owned();
        }
        let exact: String = cell.nfc().collect();
        let level = exact.replace('%', "%25").replace('/', "%2F");
        match self.known.get(&with_plain_spaces(&level)) {
            Some(stored) if stored.contains(&&*level) => exact,
            Some(stored) => stored[0].replace("%2F", "/").replace("%25", "%"),
            None => with_plain_spaces(&exact),
        }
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

    /// The site as a person would write it, unless the file has none.
    pub(super) fn label(&self, site: usize) -> Option<String> {
        Some(self.sites[site].parts.join("/")).filter(|label| !label.is_empty())
    }

    /// The full name of a site's series. Each of the site's cells is one level of it.
    pub(super) fn series_name(&self, source: &str, site: usize, column: &str) -> String {
        if let [series] = &self.sites[site].parts[..]
            && self.form.is_long_export()
        {
            return series_name(source, None, Form::within(source, series));
        }
        let mut above = source.to_owned();
        for part in &self.sites[site].parts {
            above = series_name(&above, Some(part), "");
            above.pop();
        }
        series_name(&above, None, column)
    }
}
