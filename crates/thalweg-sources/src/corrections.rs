//! Corrections as people type them.

use std::{collections::HashMap, fmt};

use thalweg_formats::{Options, Reader, Record, Zone, parse_span, read_records, settle_dates};
use thalweg_ingest::{Correction, Pattern, Span, Target, source_of};
use thalweg_wire::limits::MAX_CORRECTIONS_AT_ONCE;

use crate::{Error, File};

const COLUMNS: [&str; 12] = [
    "series",
    "time",
    "from",
    "to",
    "replicate",
    "value",
    "add",
    "withdraw",
    "scale",
    "offset",
    "qualifier",
    "reason",
];

/// Reads the times of corrections.
///
/// A person may have in mind the clock of the source's files, or the UTC of its exports. The wrong one
/// would most likely find a reading too, so where the two differ, a time must say which it is.
pub struct CorrectionTimes<'a> {
    target: Option<&'a dyn Target>,
    given: Option<Zone>,
    of_sources: HashMap<String, Option<Zone>>,
}

impl fmt::Debug for CorrectionTimes<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CorrectionTimes").field("given", &self.given).finish_non_exhaustive()
    }
}

impl<'a> CorrectionTimes<'a> {
    /// `zone` is that of times which state none. With no `target` to tell the sources' zones, as on a
    /// replica, every time must say which it is.
    pub fn new(target: Option<&'a dyn Target>, zone: Option<Zone>) -> Self {
        Self { target, given: zone, of_sources: HashMap::new() }
    }

    /// The span of a period or of `FROM..TO`, for a correction of `series`.
    pub async fn span(&mut self, series: &str, text: &str) -> Result<Span, Error> {
        if let Some(zone) = self.given {
            return Ok(parse_span(text, zone)?);
        }
        let span = parse_span(text, Zone::UTC)?;
        let is_same_in = |zone| parse_span(text, zone).ok() == Some(span);
        match self.zone_of(source_of(series)).await? {
            Some(zone) if !is_same_in(zone) => Err(Error::option(format_args!(
                "{text:?} may be in {zone}, as the source's times are, or in UTC, as its exports are; \
                 give --zone {zone} or --zone UTC"
            ))),
            None if !"+01:00".parse().is_ok_and(is_same_in) => Err(Error::option(format_args!(
                "{text:?} states no zone, and neither a replica nor a formula knows that of the \
                 source's files; give --zone, such as --zone UTC for the times that it shows"
            ))),
            _ => Ok(span),
        }
    }

    /// The zone of a source's files or of its periods, if that is known.
    async fn zone_of(&mut self, source: &str) -> Result<Option<Zone>, Error> {
        let Some(target) = self.target else { return Ok(None) };
        if let Some(&known) = self.of_sources.get(source) {
            return Ok(known);
        }
        let stored = target.sources(&Pattern::exact(source)?).await?.pop();
        let zone = match stored.as_ref().and_then(|stored| stored.derivation.as_ref()) {
            Some(derivation) if derivation.every.is_none() => None,
            Some(derivation) => derivation.zone.as_deref().unwrap_or("UTC").parse().ok(),
            None => {
                let settings = stored.and_then(|stored| stored.settings);
                let reader = Reader::new(source, Options::default());
                let reader = reader.recall(Vec::new(), settings.as_ref(), false);
                Some(reader.ok().and_then(|reader| reader.zone()).unwrap_or(Zone::UTC))
            }
        };
        self.of_sources.insert(source.to_owned(), zone);
        Ok(zone)
    }
}

/// Reads a table with a correction in each row. `reason` is for the rows that give none. This blocks.
pub async fn read_corrections(
    file: File<'_>,
    mut times: CorrectionTimes<'_>,
    reason: Option<&str>,
) -> Result<Vec<Correction>, Error> {
    let bytes = file.bytes.open().map_err(Error::Open)?;
    let mut corrections = Vec::new();
    let mut records = read_records(bytes, &COLUMNS, MAX_CORRECTIONS_AT_ONCE)?;
    settle_dates(&mut records, &["time", "from", "to"])?;
    for record in records {
        let at_its_line =
            |error: Error| Error::option(format_args!("line {}: {error}", record.line));
        let series =
            record.get("series").ok_or_else(|| at_its_line(Error::option("it names no series")))?;
        let time = match ["time", "from", "to"].map(|column| record.get(column)) {
            [Some(time), None, None] => time.to_owned(),
            [None, Some(from), Some(to)] => format!("{from}..{to}"),
            _ => {
                return Err(at_its_line(Error::option(
                    "it needs a time, or else both from and to",
                )));
            }
        };
        let span = times.span(series, &time).await.map_err(at_its_line)?;
        let reason = record.get("reason").or(reason).unwrap_or_default();
        let correction = with_effect(Correction::new(series, span, reason), &record)?;
        correction.check().map_err(|error| at_its_line(error.into()))?;
        corrections.push(correction);
    }
    Ok(corrections)
}

fn with_effect(mut correction: Correction, record: &Record) -> Result<Correction, Error> {
    let not = |column: &str, what: &str| {
        let cell = record.get(column).unwrap_or_default();
        Error::option(format_args!("line {}: {column} {cell:?} is not {what}", record.line))
    };
    let number = |column, text: Option<&str>| {
        text.map(|text| record.number(column, text.trim())).transpose()
    };
    let switch = |column| match record.get(column).map(str::to_lowercase).as_deref() {
        Some("true" | "yes" | "y" | "x" | "1") => Ok(true),
        Some("false" | "no" | "n" | "0") | None => Ok(false),
        Some(_) => Err(not(column, "yes or no")),
    };
    let drift = record.get("offset").and_then(|text| text.split_once(".."));
    correction.value = number("value", record.get("value"))?;
    correction.scale = number("scale", record.get("scale"))?;
    correction.offset = number("offset", drift.map(|(start, _)| start).or(record.get("offset")))?;
    correction.offset_end = number("offset", drift.map(|(_, end)| end))?;
    correction.add = switch("add")?;
    correction.withdraw = switch("withdraw")?;
    correction.qualifier = record.get("qualifier").map(str::to_owned);
    let replicate = record.get("replicate").map(str::parse).transpose();
    correction.replicate = replicate.map_err(|_| not("replicate", "a whole number"))?;
    Ok(correction)
}
