//! Deciding, from the survey, which columns are series, and what they are called.

mod selection;

use std::collections::HashSet;

use thalweg_wire::limits;

pub(super) use self::selection::{Selection, Value};
use super::{
    Context,
    flags::{self, Flags},
    form::Form,
    known::Known,
    names,
    sites::SiteColumns,
    survey::{Profile, Survey},
};
use crate::{
    Duplicates, Error,
    error::{Quoted, Result, listed},
    layout::{Columns, Layout, words},
    notes::Notes,
    number,
    time::{self, TimeColumns},
    vendor::Vendor,
};

/// What decides the columns that are series, besides their cells.
pub(super) struct Chooser<'a> {
    layout: &'a Layout,
    time: &'a TimeColumns,
    sites: &'a SiteColumns,
    context: &'a Context<'a>,
    vendor: &'a Vendor,
    form: Form,
    known: Known<'a>,
}

impl<'a> Chooser<'a> {
    pub(super) fn new(
        layout: &'a Layout,
        time: &'a TimeColumns,
        sites: &'a SiteColumns,
        context: &'a Context<'a>,
        vendor: &'a Vendor,
        form: Form,
    ) -> Self {
        let known = Known::new(context, sites.columns.len() + usize::from(sites.by_frequency));
        Self { layout, time, sites, context, vendor, form, known }
    }

    fn qualifiers(&self, columns: &Columns) -> Result<flags::Given> {
        flags::Given::new(self.context.options.qualifier.as_deref(), columns)
    }

    /// The columns of the time, the site and the qualifiers that are given.
    fn taken(&self, columns: &Columns) -> Result<Vec<usize>> {
        let sites = self.sites.columns.iter().copied();
        Ok(self.time.columns().chain(sites).chain(self.qualifiers(columns)?.columns()).collect())
    }

    /// Each column that is a series, with the series' name, and the columns of their flags.
    fn choose(
        &self,
        columns: &Columns,
        survey: &Survey,
        notes: &mut Notes,
    ) -> Result<(Vec<(usize, String)>, Flags)> {
        let wanted = &self.context.options.value;
        let named: Vec<_> =
            wanted.iter().map(|option| named_column(columns, option)).collect::<Result<_>>()?;
        if named.is_empty() && self.form.is_wide_export() {
            return Ok((self.exported(columns), Flags::default()));
        }
        let mut taken: HashSet<_> = self.taken(columns)?.into_iter().collect();
        let flags = self.flags(columns, survey, &taken, &named)?;
        taken.extend(&flags.columns);
        match named.is_empty() {
            true => Ok((numeric_columns(self, columns, survey, &taken, notes), flags)),
            false => Ok((named, flags)),
        }
    }

    /// The columns of a wide export.
    fn exported(&self, columns: &Columns) -> Vec<(usize, String)> {
        let name = |header: &str| {
            let own = Form::within(self.context.source, self.form.unguarded(header));
            if self.known.has(header) { header } else { own }.to_owned()
        };
        columns.names().iter().map(|header| name(header)).enumerate().skip(1).collect()
    }

    fn flags(
        &self,
        columns: &Columns,
        survey: &Survey,
        taken: &HashSet<usize>,
        named: &[(usize, String)],
    ) -> Result<Flags> {
        let given = self.qualifiers(columns)?;
        // A maker's conventions know its flags better than their names do.
        let has_convention =
            self.vendor.qualifier_suffix.is_some() || !self.vendor.flags.is_empty();
        let only_signs = has_convention || given.of_row.is_some();
        let by_convention: HashSet<_> = columns
            .names()
            .iter()
            .filter_map(|name| self.vendor.qualifier_of(name, columns))
            .collect();
        let named: HashSet<_> = named.iter().map(|(column, _)| *column).collect();
        let is_series =
            |column: &usize| named.contains(column) || self.known.has(columns.name(*column));
        // A flag belongs to its own column of values even if that is blank, or `--value` omits it.
        let may_be_series = |column: &usize| {
            let profile = &survey.columns[*column];
            let name = columns.name(*column);
            let is_blank = profile.texts.count == 0 && !names::is_for_text(name);
            let has_numbers = profile.is_numeric() || profile.unit(name).is_some() || is_blank;
            is_series(column) || has_numbers && self.other_use(*column, columns).is_none()
        };
        let is_open = |column: &usize| !taken.contains(column) && !by_convention.contains(column);
        let open = || (0..survey.columns.len()).filter(is_open);
        let free: Vec<_> = open().filter(|column| !is_series(column)).collect();
        let values: Vec<_> = open().filter(may_be_series).collect();
        flags::Finder {
            layout: self.layout,
            columns,
            survey,
            free: &free,
            values: &values,
            only_signs,
        }
        .find(&given)
    }

    /// Why a column is no series, whatever numbers it has.
    fn other_use(&self, column: usize, columns: &Columns) -> Option<&'static str> {
        let name = columns.name(column);
        if words::is_row_counter(name) || column == 0 && columns.starts_unnamed {
            Some("it counts the rows")
        } else if self.vendor.qualifier_suffix.is_some_and(|end| name.ends_with(end)) {
            Some("it holds codes")
        } else if self.vendor.other_columns.contains(&name) {
            Some("it is not of its row's time")
        } else if self.known.has(name) {
            None
        } else if holds_times(self.layout, column) {
            Some("it holds times")
        } else if names::is_identifier(name) {
            Some("it holds identifiers")
        } else if names::is_part_of_date(self.layout, self.time, column) {
            Some("it is a part of the date")
        } else {
            None
        }
    }

    fn duplicates(&self, survey: &Survey) -> Duplicates {
        let unaided = if survey.has_replicates { Duplicates::Replicate } else { Duplicates::Error };
        self.context.options.duplicates.unwrap_or(unaided)
    }

    /// Refuses a file with more readings than a pass may have, before any is held in memory.
    fn check_size(&self, chosen: &[(usize, String)], survey: &Survey) -> Result<()> {
        let keeps_blanks = self.duplicates(survey) == Duplicates::Replicate;
        let count = |profile: &Profile| match keeps_blanks {
            true => survey.rows,
            false => profile.numbers + profile.texts.count + profile.lacking,
        };
        let profiles = chosen.iter().filter_map(|(column, _)| survey.columns.get(*column));
        let readings = usize::try_from(profiles.map(count).sum::<u64>()).unwrap_or(usize::MAX);
        Ok(limits::check("the pass", readings, limits::MAX_PASS_READINGS, "readings")?)
    }

    /// The same in the middle of the survey, when a column that an option names may be yet to come.
    pub(super) fn check_size_so_far(&self, columns: &Columns, survey: &Survey) -> Result<()> {
        let (chosen, _) = self.choose(columns, survey, &mut Notes::default()).unwrap_or_default();
        self.check_size(&chosen, survey)
    }
}

/// Reads `COL` or `COL=NAME`. A header may hold `=` itself.
fn named_column(columns: &Columns, option: &str) -> Result<(usize, String)> {
    match option.rsplit_once('=').filter(|_| columns.named(option).is_none()) {
        Some((_, name)) if words::tidied(name).is_empty() => {
            Err(Error::Option(format!("--value: {} gives the series no name", Quoted(option))))
        }
        Some((column, name)) => Ok((columns.find("--value", column)?, words::tidied(name))),
        None => {
            columns.find("--value", option).map(|column| (column, columns.name(column).to_owned()))
        }
    }
}

fn numeric_columns(
    chooser: &Chooser<'_>,
    columns: &Columns,
    survey: &Survey,
    taken: &HashSet<usize>,
    notes: &mut Notes,
) -> Vec<(usize, String)> {
    let Chooser { vendor, known, .. } = chooser;
    let mut chosen = Vec::new();
    let mut booleans = Vec::new();
    let mut left_out: Vec<(&str, Vec<&str>)> = Vec::new();
    for (column, profile) in
        survey.columns.iter().enumerate().filter(|(column, _)| !taken.contains(column))
    {
        let name = columns.name(column);
        let reason = if let Some(reason) = chooser.other_use(column, columns) {
            reason
        } else if !known.has(name) && chooser.time.is_repeated_in(column, chooser.layout) {
            "it holds times"
        } else if profile.is_numeric()
            || profile.unit(name).is_some()
            || known.has(name)
            || profile.texts.count > 0 && vendor.qualifier_of(name, columns).is_some()
        {
            // A known series that is all text now has failed to decode, and keeps its readings.
            chosen.push((column, name.to_owned()));
            continue;
        } else if profile.is_boolean() {
            booleans.push(name);
            "it holds true and false"
        } else if profile.numbers == 0
            && profile.texts.first.as_ref().is_some_and(|(_, text)| time::is_date(text))
        {
            "it holds times"
        } else if let Some((line, text)) = &profile.texts.first {
            let has_units = text
                .trim_start_matches(['-', '$', '€', '£', '<', '('])
                .starts_with(|c: char| c.is_ascii_digit())
                && !text.contains([':', '/']);
            if profile.numbers > 0 || has_units {
                let (name, text) = (Quoted(name), Quoted(text));
                notes.warn(format!(
                    "column {name} is not taken as a series: it is mostly text, such as {text} on \
                     line {line}"
                ));
            }
            "it holds text"
        } else {
            "it holds no readings"
        };
        match left_out.iter_mut().find(|(same, _)| *same == reason) {
            Some((_, names)) => names.push(name),
            None => left_out.push((reason, vec![name])),
        }
    }
    if !booleans.is_empty() && !chooser.context.is_stored {
        notes.warn(format!(
            "columns of true and false are no series: {}; to read them as 1 and 0, give --value for \
             each column to keep",
            listed(booleans)
        ));
    }
    left_out
        .into_iter()
        .for_each(|(reason, names)| notes.found("not a series", listed(names), reason));
    chosen
}

/// Whether a column's numbers are times, as `20240131` is under `end`.
fn holds_times(layout: &Layout, column: usize) -> bool {
    let cells = layout.sample.iter().map(|row| row.get(column));
    let mut cells = cells.filter(|cell| !number::is_missing(cell)).peekable();
    // A period that has not ended may be written as ending in the year 9999.
    let is_time = |cell: &str| {
        let is_long = cell.len() > 6 || cell.len() == 6 && ("19".."21").contains(&cell);
        is_long && time::is_number_time(cell) || cell == "99991231"
    };
    words::is_instant_word(layout.columns.name(column))
        && cells.peek().is_some()
        && cells.all(is_time)
}
