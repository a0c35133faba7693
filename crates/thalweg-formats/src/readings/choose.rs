//! Deciding, from the survey, which columns are series, what they are called, and how to read them.

use std::collections::{HashMap, HashSet};

use thalweg_wire::limits;

use super::{
    Context, shapes,
    sites::SiteColumns,
    survey::{Profile, Survey},
};
use crate::{
    Decimal, Duplicates, Error,
    error::{Quoted, Result, listed},
    layout::{Columns, Layout, words},
    notes::Notes,
    number,
    table::Separator,
    time::{self, TimeColumns},
    vendor::Vendor,
};

pub(super) struct Selection {
    pub(super) sites: SiteColumns,
    /// The columns that must be constant in each site.
    pub(super) subjects: Vec<usize>,
    pub(super) values: Vec<Value>,
    /// For each column, which of the values it gives.
    pub(super) values_by_column: Vec<Vec<usize>>,
    /// A column that may be what tells apart rows of one instant.
    pub(super) likely_site: Option<String>,
}

/// A column that is a series, or one for each site.
pub(super) struct Value {
    pub(super) column: usize,
    pub(super) name: String,
    pub(super) decimal: Decimal,
    /// The unit that its cells are written with.
    pub(super) unit: Option<String>,
    pub(super) qualifier: Option<usize>,
}

/// What decides the columns that are series, besides their cells.
pub(super) struct Chooser<'a> {
    layout: &'a Layout,
    time: &'a TimeColumns,
    sites: &'a SiteColumns,
    context: &'a Context<'a>,
    vendor: &'a Vendor,
    known: Known<'a>,
}

impl<'a> Chooser<'a> {
    pub(super) fn new(
        layout: &'a Layout,
        time: &'a TimeColumns,
        sites: &'a SiteColumns,
        context: &'a Context<'a>,
        vendor: &'a Vendor,
    ) -> Self {
        let known = Known::new(context, sites.columns.len());
        Self { layout, time, sites, context, vendor, known }
    }

    fn qualifier(&self, columns: &Columns) -> Result<Option<usize>> {
        let wanted = self.context.options.qualifier.as_deref();
        wanted.map(|wanted| columns.find("--qualifier", wanted)).transpose()
    }

    /// The columns of the time, the site and the qualifier.
    fn taken(&self, columns: &Columns) -> Result<Vec<usize>> {
        let sites = self.sites.columns.iter().copied();
        Ok(self.time.columns().chain(sites).chain(self.qualifier(columns)?).collect())
    }

    /// Each column that is a series, with the series' name.
    fn choose(
        &self,
        columns: &Columns,
        survey: &Survey,
        notes: &mut Notes,
    ) -> Result<Vec<(usize, String)>> {
        match &self.context.options.value[..] {
            [] => Ok(numeric_columns(self, columns, survey, &self.taken(columns)?, notes)),
            wanted => wanted.iter().map(|option| named_column(columns, option)).collect(),
        }
    }

    /// Refuses a file with more readings than a pass may have, before any is held in memory.
    fn check_size(&self, chosen: &[(usize, String)], survey: &Survey) -> Result<()> {
        let keeps_blanks = self.context.options.duplicates == Some(Duplicates::Replicate);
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
        let chosen = self.choose(columns, survey, &mut Notes::default()).unwrap_or_default();
        self.check_size(&chosen, survey)
    }
}

impl Selection {
    pub(super) fn new(
        chooser: &Chooser<'_>,
        columns: &Columns,
        survey: &Survey,
        notes: &mut Notes,
    ) -> Result<Self> {
        let Chooser { layout, sites, context, vendor, known, .. } = chooser;
        let options = context.options;
        let qualifier = chooser.qualifier(columns)?;
        let mut chosen = chooser.choose(columns, survey, notes)?;
        chooser.check_size(&chosen, survey)?;
        if chosen.is_empty()
            && survey.columns.iter().any(|profile| profile.texts.count > 0)
            && known.names.is_empty()
        {
            return Err(Error::File(format!(
                "no column holds numbers: the file has {}",
                listed(columns.names())
            )));
        }
        known.respell(&mut chosen)?;

        let elsewhere = decimal_of_file(survey, &chosen);
        let value = |(column, name): (usize, String)| {
            let own = vendor.qualifier_of(columns.name(column), columns);
            let decimal = match (options.decimal, survey.columns.get(column)) {
                (Some(given), _) => given,
                (None, Some(profile)) => {
                    decimal_of(profile, columns.name(column), elsewhere, layout.separator)?
                }
                (None, None) => Decimal::Point,
            };
            let unit = survey.columns.get(column).and_then(|p| p.unit(columns.name(column)));
            let unit = unit.map(str::to_owned);
            Ok(Value { column, name, decimal, unit, qualifier: qualifier.or(own) })
        };
        let values: Vec<_> = chosen.into_iter().map(value).collect::<Result<_>>()?;
        if options.time.is_none() && options.value.is_empty() && known.names.is_empty() {
            shapes::check_times_across(&values)?;
        }
        let with_commas: Vec<_> =
            values.iter().filter(|v| v.decimal == Decimal::Comma).map(|v| &v.name).collect();
        if !with_commas.is_empty() {
            let reason = if options.decimal.is_some() {
                "--decimal"
            } else {
                "the numbers in all their rows"
            };
            notes.found("decimal comma", listed(with_commas), reason);
        }

        let is_named_as_time = |value: &&Value| {
            words::is_plain_time_word(columns.name(value.column)) && !known.has(&value.name)
        };
        let is_unaided = options.time.is_none() && options.value.is_empty();
        if let Some(value) = values.iter().find(is_named_as_time).filter(|_| is_unaided) {
            return Err(Error::File(format!(
                "column {} is named as a time but is not read as part of one; give --time with \
                 all the time's columns, and --time-format if need be, or with the others alone \
                 to take it as a series",
                Quoted(&value.name)
            )));
        }

        // A column that `--value` names, or whose cells have units, holds readings whatever its name.
        let readings = values.iter().filter(|v| v.unit.is_some() || !options.value.is_empty());
        let mut taken: HashSet<_> = readings.map(|value| value.column).collect();
        taken.extend(chooser.taken(columns)?);
        let free: Vec<_> = (0..survey.columns.len()).filter(|c| !taken.contains(c)).collect();
        let likely_site = shapes::likely_site(&free, columns, survey);
        let subjects =
            if sites.is_complete { Vec::new() } else { shapes::subjects(&free, columns, survey) };
        let mut values_by_column = vec![Vec::new(); columns.names().len()];
        values
            .iter()
            .enumerate()
            .for_each(|(index, value)| values_by_column[value.column].push(index));
        Ok(Self { sites: (*sites).clone(), subjects, values_by_column, values, likely_site })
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
    taken: &[usize],
    notes: &mut Notes,
) -> Vec<(usize, String)> {
    let Chooser { layout, vendor, known, .. } = chooser;
    let mut chosen = Vec::new();
    let mut left_out: Vec<(&str, Vec<&str>)> = Vec::new();
    for (column, profile) in
        survey.columns.iter().enumerate().filter(|(column, _)| !taken.contains(column))
    {
        let name = columns.name(column);
        let reason = if words::is_row_counter(name) || column == 0 && columns.starts_unnamed {
            "it counts the rows"
        } else if vendor.qualifier_suffix.is_some_and(|end| name.ends_with(end)) {
            "it holds codes"
        } else if vendor.other_columns.contains(&name) {
            "it is not of its row's time"
        } else if !known.has(name) && holds_times(layout, column) {
            "it holds times"
        } else if profile.is_numeric()
            || profile.unit(name).is_some()
            || known.has(name)
            || profile.texts.count > 0 && vendor.qualifier_of(name, columns).is_some()
        {
            // A known series that is all text now has failed to decode, and keeps its readings.
            chosen.push((column, name.to_owned()));
            continue;
        } else if let Some((line, text)) = &profile.texts.first {
            let has_units = text
                .trim_start_matches(['-', '$', '€', '£', '<', '('])
                .starts_with(|c: char| c.is_ascii_digit())
                && !text.contains([':', '/'])
                && !time::is_date(text);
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

/// The columns that the source's series came from.
struct Known<'a> {
    names: HashSet<&'a str>,
    by_folded: HashMap<String, Vec<&'a str>>,
}

impl<'a> Known<'a> {
    fn new(context: &Context<'a>, site_levels: usize) -> Self {
        let column = |series: &'a String| series.splitn(2 + site_levels, '/').nth(1 + site_levels);
        let names: HashSet<_> = context.known_series.iter().filter_map(column).collect();
        let mut by_folded: HashMap<_, Vec<_>> = HashMap::new();
        names.iter().for_each(|name| by_folded.entry(words::folded(name)).or_default().push(*name));
        Self { names, by_folded }
    }

    fn has(&self, name: &str) -> bool {
        self.by_folded.contains_key(&words::folded(name))
    }

    /// Gives each column the spelling that its series first had. Exact matches are served first.
    fn respell(&self, chosen: &mut [(usize, String)]) -> Result<()> {
        let mut used = HashSet::new();
        if let Some((_, twice)) = chosen.iter().find(|(_, name)| !used.insert(name.clone())) {
            return Err(Error::Option(format!(
                "--value: two series would be named {}",
                Quoted(twice)
            )));
        }
        for (_, name) in chosen.iter_mut().filter(|(_, name)| !self.names.contains(&**name)) {
            let alike = self.by_folded.get(&words::folded(name)).into_iter().flatten();
            let mut free: Vec<_> = alike.filter(|known| !used.contains(**known)).collect();
            free.sort_unstable();
            match free[..] {
                [] => {}
                [known] => {
                    *name = (*known).to_owned();
                    used.insert(name.clone());
                }
                _ => {
                    let (name, free) = (Quoted(name), listed(free));
                    return Err(Error::File(format!(
                        "column {name} could be any of the series {free}; say which with --value \
                         COL=NAME"
                    )));
                }
            }
        }
        Ok(())
    }
}

/// The decimal mark that the series agree on, if any shows one.
fn decimal_of_file(survey: &Survey, chosen: &[(usize, String)]) -> Option<Decimal> {
    let mut shown =
        chosen.iter().filter_map(|(column, _)| survey.columns.get(*column)?.shown_decimal());
    shown.next().filter(|first| shown.all(|other| other == *first))
}

fn decimal_of(
    profile: &Profile,
    name: &str,
    elsewhere: Option<Decimal>,
    separator: Option<Separator>,
) -> Result<Decimal> {
    let Profile { only, either: [points, commas], has_hundreds, .. } = profile;
    let example = [&only[1], commas, points].into_iter().find_map(|cells| cells.first.as_ref());
    let is_split_by = |byte| separator == Some(Separator::Byte(byte));
    // With nothing else to go on, `1.234` and `1,234` are settled only where one reading is far the
    // likelier.
    let by_custom = match (points.count > 0, commas.count > 0) {
        _ if only[1].count > 0 => None,
        (false, false) => Some(Decimal::Point),
        (true, false) if is_split_by(b',') || !is_split_by(b';') && !has_hundreds => {
            Some(Decimal::Point)
        }
        (false, true) if is_split_by(b',') && *has_hundreds => Some(Decimal::Point),
        (false, true) if is_split_by(b';') && !has_hundreds => Some(Decimal::Comma),
        _ => None,
    };
    match (profile.shown_decimal(), example) {
        (Some(shown), _) => Ok(shown),
        (None, None) => Ok(Decimal::Point),
        (None, Some((line, cell))) => elsewhere.or(by_custom).ok_or_else(|| {
            let (cell, name) = (Quoted(cell), Quoted(name));
            Error::at(
                *line,
                format!(
                    "no row shows what the mark in {cell} means in column {name}; give --decimal \
                     point or --decimal comma"
                ),
            )
        }),
    }
}
