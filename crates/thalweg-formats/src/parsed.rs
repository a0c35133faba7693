use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::Value;
use thalweg_wire::{
    SourceWindow,
    series::{Pass, Payload, Reading, Span},
};

use crate::{
    Error, Finding, Options, Zone,
    error::Quoted,
    parse_period,
    readings::{Gaps, LoneMarkers, OpenCell},
};

/// A file as it was understood.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Parsed {
    /// Its series, in the order of their first readings.
    pub series: Vec<Series>,
    /// How many rows of data it has.
    pub rows: u64,
    /// The names that its value columns go by.
    pub columns: Vec<String>,
    /// Its first rows.
    pub preview: Vec<PreviewRow>,
    /// What was decided about it, and why.
    pub findings: Vec<Finding>,
    /// What a person should know, though it stopped nothing.
    pub warnings: Vec<String>,
    /// The earliest and latest instants of any row, each with its line.
    pub(crate) bounds: Option<[(DateTime<Utc>, u64); 2]>,
    pub(crate) open_cells: Vec<OpenCell>,
    pub(crate) lone_markers: Vec<LoneMarkers>,
    pub(crate) gaps: Gaps,
    pub(crate) source: String,
    /// Those given and those remembered.
    pub(crate) options: Options,
    pub(crate) settings: Value,
}

/// One series of a file.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Series {
    /// Its full name, with the source.
    pub name: String,
    /// Its readings, in the order of time.
    pub readings: Vec<Reading>,
    /// The instants of its cells that would not decode.
    pub dropped_times: Vec<DateTime<Utc>>,
}

impl Series {
    pub(crate) fn named(name: String) -> Self {
        Self { name, readings: Vec::new(), dropped_times: Vec::new() }
    }
}

/// A row as it was understood.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PreviewRow {
    /// Its line.
    pub line: u64,
    /// Its instant.
    pub time: DateTime<Utc>,
    /// Its site, if the file has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
    /// Its value, if any, in each of [`Parsed::columns`].
    pub values: Vec<Option<f64>>,
}

/// The period for which a file is all that its source holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Window {
    /// From its earliest row to a microsecond past its latest. With no rows, all time.
    #[default]
    File,
    /// All time.
    All,
    /// This span, which must hold every row.
    Span(Span),
    /// None: readings are only added where there are none.
    None,
}

impl Window {
    /// Reads `file`, `all`, `none` or `FROM..TO`. `TO` is outside the window, either end may be
    /// left open, and times are in `zone` unless they state their own.
    pub fn parse(text: &str, zone: Zone) -> Result<Self, Error> {
        let end = |text: &str, open| match text.trim() {
            "" => Ok(open),
            time => parse_period(time, zone).map(|period| period.from),
        };
        match (text, text.split_once("..")) {
            ("file", _) => Ok(Self::File),
            ("all", _) => Ok(Self::All),
            ("none", _) => Ok(Self::None),
            (_, Some((from, to))) => {
                Ok(Self::Span(Span::new(end(from, Span::ALL.from)?, end(to, Span::ALL.to)?)))
            }
            _ => Err(Error::Option(format!("{} is not file, all, none or FROM..TO", Quoted(text)))),
        }
    }
}

impl Parsed {
    /// From its earliest row to a microsecond past its latest, if it has any.
    pub fn span(&self) -> Option<Span> {
        self.bounds.map(|[(first, _), (last, _)]| Span::covering(first, last))
    }

    /// The zone that was given, whether now or for an earlier file, and otherwise UTC.
    pub fn zone(&self) -> Zone {
        self.options.zone.unwrap_or(Zone::UTC)
    }

    /// The pass that makes the source agree with this file within `window`. Its `settings` are for
    /// [`Reader::recall`](crate::Reader::recall). If rows were skipped, the window is no wider than
    /// the file.
    pub fn into_pass(self, window: Window) -> Result<Pass, Error> {
        let span = match window {
            Window::File => Some(self.span().unwrap_or(Span::ALL)),
            Window::All => Some(Span::ALL),
            Window::Span(span) => Some(span),
            Window::None => None,
        };
        // An empty window is left for the pass's own check, which says what is wrong with it.
        if let Some(span) = span.filter(|span| span.from < span.to)
            && let Some((time, line)) =
                self.bounds.into_iter().flatten().find(|(time, _)| !span.contains(*time))
        {
            return Err(Error::at(line, format!("{time:?} is outside the window {span}")));
        }
        let span = match span {
            _ if self.gaps.only_adds => None,
            // A skipped row may be from before the first good one, or after the last.
            Some(span) if self.gaps.has_skipped && span.from < span.to => self.span(),
            span => span,
        };
        let payload = |Series { name, readings, dropped_times }| {
            let window = span.map(|Span { from, to }| SourceWindow {
                from,
                to,
                source_rows_read: self.rows,
                dropped_times,
                content_digest: None,
            });
            Payload::new(name, window, readings)
        };
        let mut pass = Pass::partial(self.source);
        pass.window = span;
        pass.series = self.series.into_iter().map(payload).collect();
        pass.tolerance = self.options.tolerance.unwrap_or(0.0);
        let mut read_with = self.options.to_map();
        // A pass's record has words and numbers only.
        for switch in read_with.values_mut().filter(|value| value.is_boolean()) {
            *switch = switch.to_string().into();
        }
        pass.read_with = serde_json::from_value(read_with.into()).unwrap_or_default();
        pass.settings = Some(self.settings);
        Ok(pass)
    }
}
