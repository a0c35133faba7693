//! The columns that were chosen, with all that is needed to read them.

use std::collections::HashSet;

use super::Chooser;
use crate::{
    Decimal, Duplicates, Error,
    error::{Quoted, Result, listed},
    layout::{Columns, words},
    notes::Notes,
    readings::{
        decimals::{decimal_of, decimal_of_file},
        form::Form,
        keys::{self, Keys},
        shapes,
        sites::SiteColumns,
        survey::{Profile, Survey},
    },
};

#[derive(PartialEq)]
pub(in crate::readings) struct Selection {
    pub(in crate::readings) sites: SiteColumns,
    pub(in crate::readings) form: Form,
    pub(in crate::readings) keys: Keys,
    pub(in crate::readings) values: Vec<Value>,
    /// For each column, which of the values it gives.
    pub(in crate::readings) values_by_column: Vec<Vec<usize>>,
    pub(in crate::readings) duplicates: Duplicates,
    /// The column that numbers replicates, in a long export.
    pub(in crate::readings) replicate: Option<usize>,
    /// The columns that would be series, but for `--value`.
    pub(in crate::readings) left_out: Vec<String>,
}

/// A column that is a series, or one for each site.
#[derive(PartialEq)]
pub(in crate::readings) struct Value {
    pub(in crate::readings) column: usize,
    pub(in crate::readings) name: String,
    pub(in crate::readings) decimal: Decimal,
    /// Whether its cells are `true` and `false`. Among numbers, such a word is no value.
    pub(in crate::readings) is_boolean: bool,
    /// The unit that its cells are written with.
    pub(in crate::readings) unit: Option<String>,
    /// Its unit, wherever that is stated.
    pub(in crate::readings) stated_unit: Option<String>,
    /// The column that an option or a convention says is its qualifier, which no row may lack.
    pub(in crate::readings) qualifier: Option<usize>,
    /// Other columns that qualify it. A row that has no flag may end before them.
    pub(in crate::readings) flags: Vec<usize>,
}

impl Selection {
    pub(in crate::readings) fn new(
        chooser: &Chooser<'_>,
        columns: &Columns,
        survey: &Survey,
        notes: &mut Notes,
    ) -> Result<Self> {
        let Chooser { layout, time, sites, context, vendor, form, known } = chooser;
        let options = context.options;
        let qualifier = chooser.qualifiers(columns)?.of_row;
        let (mut chosen, flags) = chooser.choose(columns, survey, notes)?;
        chooser.check_size(&chosen, survey)?;
        if chosen.is_empty()
            && survey.columns.iter().any(|profile| profile.texts.count > 0)
            && known.names.is_empty()
        {
            let advice = match survey.columns.iter().any(Profile::is_boolean) {
                true => "; --value COL reads true and false as 1 and 0",
                false => "",
            };
            return Err(Error::File(format!(
                "no column holds numbers: the file has {}{advice}",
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
            Ok(Value {
                column,
                name,
                decimal,
                is_boolean: survey.columns.get(column).is_some_and(Profile::is_boolean),
                unit,
                stated_unit: None,
                qualifier: qualifier.or(own),
                flags: flags.of(column),
            })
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
                "column {} is named as a time but is not read as part of one; give {}, and \
                 --time-format if need be, or {} to take it as a series",
                Quoted(&value.name),
                chooser.time.option_with(Some(value.column), columns),
                chooser.time.option_with(None, columns)
            )));
        }

        // A column that `--value` names, or whose cells have units, holds readings whatever its name.
        let readings = values.iter().filter(|v| v.unit.is_some() || !options.value.is_empty());
        let mut taken: HashSet<_> = readings.map(|value| value.column).collect();
        taken.extend(chooser.taken(columns)?);
        taken.extend(&flags.columns);
        let free: Vec<_> = (0..survey.columns.len()).filter(|c| !taken.contains(c)).collect();
        let keys = keys::Finder { layout, columns, survey, time, sites }.find(&free);
        let would_be_series = |&&column: &&usize| {
            !options.value.is_empty()
                && survey.columns[column].is_numeric()
                && chooser.other_use(column, columns).is_none()
        };
        let left_out =
            free.iter().filter(would_be_series).map(|&c| columns.name(c).to_owned()).collect();
        flags.note(columns, &values.iter().map(|value| value.column).collect::<Vec<_>>(), notes);
        let mut values_by_column = vec![Vec::new(); columns.names().len()];
        values
            .iter()
            .enumerate()
            .for_each(|(index, value)| values_by_column[value.column].push(index));
        Ok(Self {
            sites: (*sites).clone(),
            form: *form,
            keys,
            left_out,
            values,
            values_by_column,
            duplicates: chooser.duplicates(survey),
            replicate: columns.named("replicate").filter(|_| form.is_long_export()),
        })
    }
}

impl Selection {
    /// Warns of a column that `--value` leaves out, unless the source's earlier files have had it.
    pub(in crate::readings) fn note_left_out(
        &self,
        earlier: &mut Option<Vec<String>>,
        notes: &mut Notes,
    ) {
        const MAX_REMEMBERED_BYTES: usize = 32 << 10;
        let known: HashSet<_> = earlier.iter().flatten().map(|name| words::folded(name)).collect();
        let is_new = |name: &&String| !known.contains(&words::folded(name));
        let new: Vec<_> = self.left_out.iter().filter(is_new).cloned().collect();
        if earlier.is_some() && !new.is_empty() {
            notes.warn(format!(
                "the file has new columns that --value leaves out: {}; give --value for each column \
                 to keep, and `thalweg series join` makes a new series continue an old one",
                listed(&new)
            ));
        }
        earlier.get_or_insert_default().extend(new);
        earlier.take_if(|all| {
            all.iter().map(|name| name.len() + 4).sum::<usize>() > MAX_REMEMBERED_BYTES
        });
    }
}
