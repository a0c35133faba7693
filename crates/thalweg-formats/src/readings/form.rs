//! Tables whose header says what each column is for: SDMX, and Thalweg's own exports.
//!
//! Each implies options. Those that are given or remembered come first.

use super::Context;
use crate::{
    Decimal, Options,
    layout::{Columns, Layout},
    notes::Notes,
    quantity,
    table::Row,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Other,
    /// An export, which in CSV has an apostrophe before text that a spreadsheet would run.
    Export {
        is_wide: bool,
        is_csv: bool,
    },
}

impl Form {
    /// The form of a table, and the options to read it with.
    pub(super) fn of(layout: &Layout, context: &Context<'_>, notes: &mut Notes) -> (Self, Options) {
        let is_csv = layout.separator.is_some();
        let (form, name, implied) = if let Some(implied) = long_export(layout, context) {
            (Self::Export { is_wide: false, is_csv }, "a long export", implied)
        } else if let Some(implied) = wide_export(layout, context) {
            (Self::Export { is_wide: true, is_csv }, "a wide export", implied)
        } else if let Some(implied) = sdmx(&layout.columns, context) {
            (Self::Other, "SDMX", implied)
        } else {
            return (Self::Other, context.options.clone());
        };
        let flags = implied.flags().into_iter().map(|(flag, value)| format!("{flag}={value:?}"));
        let reason = format!("its header, which implies {}", flags.collect::<Vec<_>>().join(" "));
        notes.found("form", name, reason);
        (form, context.options.over(&implied))
    }

    pub(super) fn is_long_export(self) -> bool {
        matches!(self, Self::Export { is_wide: false, .. })
    }

    pub(super) fn is_wide_export(self) -> bool {
        matches!(self, Self::Export { is_wide: true, .. })
    }

    /// Text as it was before it was exported.
    #[inline]
    pub(super) fn unguarded(self, cell: &str) -> &str {
        if !matches!(self, Self::Export { is_csv: true, .. }) {
            return cell;
        }
        let is_guarded = |text: &&str| text.trim_start().starts_with(['=', '+', '-', '@']);
        cell.strip_prefix('\'').filter(is_guarded).unwrap_or(cell)
    }

    /// What follows `source` in the name of an exported series that is read into it. A series of
    /// another source keeps its whole name, so that those of several stay apart.
    pub(super) fn within<'a>(source: &str, series: &'a str) -> &'a str {
        series.strip_prefix(source).and_then(|rest| rest.strip_prefix('/')).unwrap_or(series)
    }
}

/// What holds for any export: its numbers are the stored ones, and no column is a subject.
fn of_export() -> Options {
    Options {
        time: Some("time".into()),
        site: Some("none".into()),
        qualifier: Some("none".into()),
        missing: vec!["none".into()],
        decimal: Some(Decimal::Point),
        ..Options::default()
    }
}

fn has_exported_times(layout: &Layout, column: usize) -> bool {
    let is_exported = |row: &Row| {
        let time = row.get(column);
        time.len() >= 20 && time.as_bytes()[10] == b'T' && time.ends_with('Z')
    };
    layout.sample.iter().all(is_exported)
}

fn long_export(layout: &Layout, context: &Context<'_>) -> Option<Options> {
    const OTHERS: [&str; 7] =
        ["replicate", "qualifier", "unit", "description", "latitude", "longitude", "tags"];
    let (first, rest) = layout.columns.names().split_at_checked(3)?;
    let is_export = first == ["series", "time", "value"]
        && rest.iter().all(|name| OTHERS.contains(&&**name))
        && has_exported_times(layout, 1)
        && layout.sample.iter().all(|row| row.get(0).contains('/'));
    // A source that has read such files as plain tables goes on doing so.
    let plain_name = format!("{}/value", context.source);
    let is_own = |row: &Row| Form::within(context.source, row.get(0)) != row.get(0);
    let was_plain = context.known_series.contains(&plain_name) && !layout.sample.iter().any(is_own);
    if !is_export || was_plain || context.options.site.is_some() {
        return None;
    }
    let has_qualifiers = rest.iter().any(|name| name == "qualifier");
    Some(Options {
        site: Some("series,none".into()),
        value: vec!["value".into()],
        qualifier: Some(if has_qualifiers { "qualifier,none" } else { "none" }.into()),
        ..of_export()
    })
}

fn wide_export(layout: &Layout, context: &Context<'_>) -> Option<Options> {
    let (time, series) = layout.columns.names().split_first()?;
    // The slash in `speed_m/s` or `flow (l/min)` is not the one after a source.
    let is_series = |name: &String| {
        name.split_once('/').is_some_and(|(source, rest)| {
            let last_word = source.rsplit([' ', '_', '(', '[']).next().unwrap_or(source);
            let is_unit = quantity::is_unit(last_word) || quantity::is_unit(rest);
            source == context.source || !is_unit && !source.contains(['(', '['])
        })
    };
    let is_export = time == "time"
        && series.iter().all(|name| name.contains('/'))
        && !series.iter().any(|name| name.ends_with(" qualifier"))
        && series.iter().any(is_series)
        && has_exported_times(layout, 0);
    (is_export && context.options.site.is_none()).then(of_export)
}

/// The columns before the time are the dimensions, which together name a series.
fn sdmx(columns: &Columns, context: &Context<'_>) -> Option<Options> {
    const OF_THE_MESSAGE: [&str; 6] =
        ["DATAFLOW", "STRUCTURE", "STRUCTURE_ID", "STRUCTURE_NAME", "ACTION", "LAST UPDATE"];
    // A header may have a label after its code: `TIME_PERIOD: Time`.
    let code = |column: usize| columns.name(column).split([':', '[']).next().unwrap_or_default();
    let find = |wanted: &str| (0..columns.names().len()).find(|&column| code(column) == wanted);
    let time = find("TIME_PERIOD")?;
    let value = find("OBS_VALUE")?;

    let mut dimensions: Vec<_> = (0..time.min(value)).collect();
    dimensions.retain(|&column| !OF_THE_MESSAGE.contains(&code(column)));
    if let Some(key) = find("KEY").or(find("SERIES_KEY")) {
        dimensions = vec![key];
    } else if find("STRUCTURE_NAME").is_some() {
        // Each code is followed by its label, which changes with the language.
        dimensions = dimensions.into_iter().step_by(2).collect();
    }
    // A source that has read such files as plain tables goes on doing so.
    let ending = format!("/{}", columns.name(value));
    let is_own = |series: &String| {
        series
            .strip_suffix(&ending)
            .is_some_and(|site| site.matches('/').count() >= dimensions.len())
    };
    let known = context.known_series;
    if !known.is_empty() && !known.iter().any(is_own) && context.options.site.is_none() {
        return None;
    }
    let position = |column: usize| (column + 1).to_string();
    let flags = ["OBS_STATUS", "OBS_FLAG"].into_iter().filter_map(find);
    let flags: Vec<_> = flags.map(|flag| format!("{}={}", flag + 1, value + 1)).collect();
    let sites: Vec<_> = dimensions.iter().map(|&column| columns.name(column)).collect();
    // Other series of a source that has chosen its own sites must not be left out.
    let is_only_value = known.iter().all(|series| series.ends_with(&ending));
    Some(Options {
        time: Some(columns.name(time).into()),
        site: Some(sites.join(",")).filter(|sites| !sites.is_empty()),
        value: if is_only_value { vec![position(value)] } else { Vec::new() },
        qualifier: Some([flags, vec!["none".into()]].concat().join(",")),
        ..Options::default()
    })
}
