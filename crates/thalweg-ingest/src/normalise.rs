//! Checking a pass, and bringing payloads into the form that planning needs.

use std::{borrow::Cow, collections::HashSet};

use chrono::{DateTime, TimeDelta, Utc};
use thalweg_wire::{check_name, limits};

use crate::{Error, Pass, Payload, Reading, Span, check_source};

/// Checks all but the readings themselves.
pub(crate) fn check_pass(pass: &Pass) -> Result<(), Error> {
    check_source(&pass.source)?;
    let series = pass.series.len() + pass.skipped.len();
    limits::check("the pass", series, limits::MAX_PASS_SERIES, "series")?;
    let dropped = |payload: &Payload| payload.window.as_ref().map_or(0, |w| w.dropped_times.len());
    let readings =
        pass.series.iter().map(|payload| payload.readings.len() + dropped(payload)).sum();
    limits::check("the pass", readings, limits::MAX_PASS_READINGS, "readings")?;
    pass.window.map_or(Ok(()), check_window)?;
    if !(0.0..f64::INFINITY).contains(&pass.tolerance) {
        let (what, range) = ("the tolerance", "a finite number of 0 or more");
        return Err(Error::BadSetting { what, range, value: pass.tolerance });
    }
    pass.label.iter().try_for_each(|label| check_name("label", label))?;
    pass.author.iter().try_for_each(|author| check_name("author", author))?;
    let digests = pass.series.iter().filter_map(Payload::digest).chain(&pass.content_digest);
    digests.chain(&pass.file_digest).try_for_each(|digest| check_name("digest", digest))?;
    let mut units = pass.series.iter().filter_map(|payload| payload.unit.as_ref());
    units.try_for_each(|unit| check_name("unit", unit))?;
    let objections = pass.objections.iter().map(|text| text.len() + 1).sum();
    limits::check("the list of objections", objections, limits::MAX_REMARK_BYTES, "bytes")?;

    let mut seen = HashSet::new();
    for name in pass.series.iter().map(|p| &p.name).chain(pass.skipped.iter().map(|s| &s.name)) {
        check_series_name(name, &pass.source)?;
        if !seen.insert(name) {
            return Err(Error::RepeatedSeries { series: name.clone() });
        }
    }
    Ok(())
}

pub(crate) fn check_series_name(name: &str, source: &str) -> Result<(), Error> {
    check_name("series name", name)?;
    match name.split_once('/') {
        Some((own, rest)) if own == source && !rest.is_empty() => Ok(()),
        _ => Err(Error::ForeignSeries { series: name.to_owned(), of: source.to_owned() }),
    }
}

fn check_window(window: Span) -> Result<(), Error> {
    if window.from < window.to { Ok(()) } else { Err(Error::EmptyWindow { window }) }
}

/// Checks a payload, sorts it, merges repeated readings, and cuts its dropped times to microseconds.
pub(crate) fn normalise(payload: &mut Payload) -> Result<(), Error> {
    if !check_payload(payload)? {
        rearrange(payload)?;
    }
    check_rows(payload)
}

/// The same, with a copy only if something must change.
pub(crate) fn normalised(payload: &Payload) -> Result<Cow<'_, Payload>, Error> {
    let mut payload = Cow::Borrowed(payload);
    if !check_payload(&payload)? {
        rearrange(payload.to_mut())?;
    }
    check_rows(&payload)?;
    Ok(payload)
}

/// Checks each reading, and returns whether the payload is in normal form already.
fn check_payload(payload: &Payload) -> Result<bool, Error> {
    let series = || payload.name.clone();
    let window = payload.window.as_ref().map_or(Span::ALL, Span::from);
    check_window(window)?;
    let readings = &payload.readings;
    let is_sorted = readings.is_in_order();
    // In order, as they nearly always are, the first and the last answer for the times of all.
    let step = if is_sorted { readings.len().saturating_sub(1).max(1) } else { 1 };
    let mut is_normal = is_sorted;
    for time in (0..readings.len()).step_by(step).map(|index| readings.time(index)) {
        if !Span::ALL.contains(time) {
            return Err(Error::OutsideYears { series: series(), time });
        } else if !Span::new(floor(window.from), window.to).contains(time) {
            return Err(Error::OutsideWindow { series: series(), time, window });
        }
        // A reading's time has been cut to the microsecond, which may have taken it to before the window.
        is_normal &= window.contains(time);
    }
    if let Some(index) = readings.values().iter().position(|value| !value.is_finite()) {
        let Reading { time, value, .. } = readings.at(index);
        return Err(Error::NotFinite { series: series(), time, value });
    }
    readings.qualifiers().try_for_each(|text| check_name("qualifier", text))?;
    let dropped = payload.window.as_ref().map_or(&[][..], |window| &window.dropped_times);
    Ok(is_normal
        && dropped.is_sorted_by(|earlier, later| earlier < later)
        && dropped.iter().all(|&time| is_whole(time) && window.contains(time)))
}

fn rearrange(payload: &mut Payload) -> Result<(), Error> {
    let readings = &mut payload.readings;
    let contradicted = readings.edit(|readings| {
        readings.sort_unstable_by_key(Reading::id);
        readings.dedup();
        readings.windows(2).find(|pair| pair[0].id() == pair[1].id()).map(|pair| pair[0].time)
    });
    if let Some(time) = contradicted {
        return Err(Error::ConflictingDuplicates { series: payload.name.clone(), time });
    }
    if let Some(window) = &mut payload.window {
        let span = Span::from(&*window);
        let dropped = &mut window.dropped_times;
        dropped.retain(|&time| span.contains(time) && floor(time) < span.to);
        dropped.iter_mut().for_each(|time| *time = floor(*time));
        dropped.sort_unstable();
        dropped.dedup();
        // The window takes in the start of its first microsecond only if something was cut down to there.
        let firsts = [readings.first().map(|reading| reading.time), dropped.first().copied()];
        window.from = firsts.into_iter().flatten().fold(window.from, DateTime::min);
    }
    // A leap second has become the next day's first, which may be outside.
    check_payload(payload).map(drop)
}

fn check_rows(payload: &Payload) -> Result<(), Error> {
    let Some(rows) = payload.window.as_ref().map(|window| window.source_rows_read) else {
        return Ok(());
    };
    if rows >= payload.readings.len() as u64 {
        return Ok(());
    }
    let instants = payload.readings.micros().chunk_by(i64::eq).count() as u64;
    if rows < instants {
        return Err(Error::TooFewRows { series: payload.name.clone(), rows, instants });
    }
    Ok(())
}

/// The span with whole bounds that holds the same stored instants.
pub(crate) fn rounded_up(span: Span) -> Span {
    Span::new(ceiling(span.from), ceiling(span.to))
}

fn ceiling(time: DateTime<Utc>) -> DateTime<Utc> {
    let micros = time.timestamp_subsec_nanos().div_ceil(1000).min(1_000_000);
    let second = DateTime::from_timestamp(time.timestamp(), 0);
    second
        .and_then(|second| second.checked_add_signed(TimeDelta::microseconds(micros.into())))
        .unwrap_or(time)
}

/// Whether `time` is a whole microsecond, and not in a leap second.
#[inline]
fn is_whole(time: DateTime<Utc>) -> bool {
    let nanos = time.timestamp_subsec_nanos();
    nanos.is_multiple_of(1000) && nanos < 1_000_000_000
}

fn floor(time: DateTime<Utc>) -> DateTime<Utc> {
    if is_whole(time) {
        return time;
    }
    DateTime::from_timestamp_micros(time.timestamp_micros()).unwrap_or(time)
}
