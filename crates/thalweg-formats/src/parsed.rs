use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::Value;
use thalweg_wire::{
    ReadingVec, SourceWindow,
    series::{Pass, Payload, Span},
};

use crate::{
    Error, Finding, Options, Zone,
    error::Quoted,
    parse_span,
    readings::{Gaps, LoneMarkers, OpenCell, Suspicion},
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
    pub(crate) suspicion: Option<Suspicion>,
    /// Why it may not be a file of this source.
    pub(crate) objections: Vec<String>,
    /// The span outside which its rows were left out.
    pub(crate) kept: Option<Span>,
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
    pub readings: ReadingVec,
    /// The instants of its cells that would not decode.
    pub dropped_times: Vec<DateTime<Utc>>,
    /// Its unit, if the file or an earlier one states it.
    pub unit: Option<String>,
    /// The part of the file's span that it would still speak for, had the file been cut short.
    pub(crate) reach: Span,
}

impl Series {
    pub(crate) fn named(name: String) -> Self {
        Self {
            name,
            readings: ReadingVec::default(),
            dropped_times: Vec::new(),
            unit: None,
            reach: Span::ALL,
        }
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
    /// For a whole reply to a request for this span: from its earliest row to the span's end, or past its
    /// latest row if that is later. With no rows it is the span.
    UpTo(Span),
    /// None: readings are only added where there are none.
    None,
}

impl Window {
    /// Reads `file`, `all`, `none` or `FROM..TO`. `TO` is outside the window, either end may be
    /// left open, and times are in `zone` unless they state their own.
    pub fn parse(text: &str, zone: Zone) -> Result<Self, Error> {
        match text {
            "file" => Ok(Self::File),
            "all" => Ok(Self::All),
            "none" => Ok(Self::None),
            _ if text.contains("..") => parse_span(text, zone).map(Self::Span),
            _ => Err(Error::Option(format!("{} is not file, all, none or FROM..TO", Quoted(text)))),
        }
    }
}

impl Parsed {
    /// From its earliest row to a microsecond past its latest, if it has any.
    pub fn span(&self) -> Option<Span> {
        self.bounds.map(|[(first, _), (last, _)]| Span::covering(first, last))
    }

    /// Leaves out the rows outside `span`. Its pass then touches nothing out there, whatever the window.
    pub fn keep_within(&mut self, span: Span) {
        self.kept = Some(span);
        for series in &mut self.series {
            series.readings.retain(|reading| span.contains(reading.time));
            series.dropped_times.retain(|&time| span.contains(time));
        }
        self.series
            .retain(|series| !series.readings.is_empty() || !series.dropped_times.is_empty());
        let times = || {
            self.series.iter().flat_map(|series| {
                series
                    .readings
                    .iter()
                    .map(|one| one.time)
                    .chain(series.dropped_times.iter().copied())
            })
        };
        let left = times().min().zip(times().max());
        self.bounds = self.bounds.zip(left).map(|([first, last], (earliest, latest))| {
            let or = |end: (_, u64), time| if span.contains(end.0) { end } else { (time, end.1) };
            [or(first, earliest), or(last, latest)]
        });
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
            Window::UpTo(asked) => {
                Some(self.span().map_or(asked, |rows| Span::new(rows.from, rows.to.max(asked.to))))
            }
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
        let within = |a: Span, b: Span| Span::new(a.from.max(b.from), a.to.min(b.to));
        let span = span.map(|span| within(span, self.kept.unwrap_or(span)));
        let payload = |Series { name, readings, dropped_times, unit, reach }| {
            let span =
                span.map(|span| if window == Window::File { within(span, reach) } else { span });
            let window = span.map(|Span { from, to }| SourceWindow {
                from,
                to,
                source_rows_read: self.rows,
                dropped_times,
                content_digest: None,
            });
            let mut payload = Payload::new(name, window, Vec::new());
            (payload.readings, payload.unit) = (readings, unit);
            payload
        };
        let mut pass = Pass::partial(self.source);
        pass.window = span;
        pass.objections = self.objections;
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
