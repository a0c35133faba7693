//! Deciding, from the survey, which columns are series, what they are called, and how to read them.

use std::collections::{HashMap, HashSet};

use super::{
    Context, shapes,
    survey::{Profile, Survey},
};
use crate::{
    Decimal, Error, Options,
    error::{Quoted, Result, listed},
    layout::{Body, Columns, Layout, words},
    notes::Notes,
    number,
    table::Separator,
    time,
    vendor::Vendor,
};

pub(super) struct Selection {
    pub(super) site: Option<usize>,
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

impl Selection {
    pub(super) fn new(
        body: &Body<'_>,
        survey: &Survey,
        context: &Context<'_>,
        vendor: &Vendor,
        notes: &mut Notes,
    ) -> Result<Self> {
        let (columns, options) = (&body.columns, context.options);
        let site = body.site;
        let qualifier = options
            .qualifier
            .as_deref()
            .map(|wanted| columns.find("--qualifier", wanted))
            .transpose()?;
        let taken: Vec<_> = body.time.columns().chain(site).chain(qualifier).collect();
        let known = Known::new(context, site.is_some());

        let mut chosen = match &options.value[..] {
            [] => numeric_columns(body, survey, &taken, &known, vendor, notes),
            wanted => {
                wanted.iter().map(|option| named_column(columns, option)).collect::<Result<_>>()?
            }
        };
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
                    decimal_of(profile, columns.name(column), elsewhere, body.layout.separator)?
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

        let with_units = values.iter().filter(|v| v.unit.is_some()).map(|v| v.column);
        let taken: HashSet<_> = taken.into_iter().chain(with_units).collect();
        let likely_site =
            site.is_none().then(|| shapes::likely_site(body, survey, &taken, notes)).flatten();
        if let Some(value) =
            values.iter().find(|value| words::is_plain_time_word(columns.name(value.column)))
        {
            notes.warn(format!(
                "column {} is taken as a series; if it is part of the time, give --time and \
                 --time-format",
                Quoted(&value.name)
            ));
        }
        let mut values_by_column = vec![Vec::new(); columns.names().len()];
        values
            .iter()
            .enumerate()
            .for_each(|(index, value)| values_by_column[value.column].push(index));
        Ok(Self { site, values_by_column, values, likely_site })
    }
}

/// The column that names the site, if the file has one.
pub(super) fn site(
    columns: &Columns,
    options: &Options,
    vendor: &Vendor,
    notes: &mut Notes,
) -> Result<Option<usize>> {
    let (site, reason) = match &options.site {
        Some(wanted) => (Some(columns.find("--site", wanted)?), "--site"),
        None => (vendor.site_column.and_then(|name| columns.named(name)), "the convention"),
    };
    Ok(site.inspect(|&site| notes.found("site", Quoted(columns.name(site)).to_string(), reason)))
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
    body: &Body<'_>,
    survey: &Survey,
    taken: &[usize],
    known: &Known<'_>,
    vendor: &Vendor,
    notes: &mut Notes,
) -> Vec<(usize, String)> {
    let (columns, mut chosen) = (&body.columns, Vec::new());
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
        } else if !known.has(name) && holds_times(body.layout, column) {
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
    fn new(context: &Context<'a>, has_sites: bool) -> Self {
        let column = |series: &'a String| {
            series.splitn(2 + usize::from(has_sites), '/').nth(1 + usize::from(has_sites))
        };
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
