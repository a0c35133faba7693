//! When a source is polled.

use std::{str::FromStr, time::Duration};

use chrono::{DateTime, TimeDelta, Utc};
use croner::Cron;
use jiff::tz::{Offset, TimeZone};
use thalweg_formats::Zone;
use thalweg_ingest::Span;

use crate::Error;

/// The first delay after a failure, unless the source is polled more often than that.
const FIRST_DELAY: Duration = Duration::from_mins(1);
const LONGEST_DELAY: Duration = Duration::from_hours(1);

/// An interval such as `15m`, or a cron expression such as `5 6 * * 1-5`.
#[derive(Clone, Debug)]
pub struct Cadence {
    pub(crate) text: String,
    rule: Rule,
}

#[derive(Clone, Debug)]
enum Rule {
    Interval(Duration),
    Cron(Box<Cron>),
}

impl Default for Cadence {
    /// Every 15 minutes.
    fn default() -> Self {
        Self { text: "15m".to_owned(), rule: Rule::Interval(Duration::from_mins(15)) }
    }
}

impl FromStr for Cadence {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let is_cron = text.contains(['*', '@']) || text.split_whitespace().count() >= 5;
        let rule = if is_cron {
            let cron: Cron = text.parse().map_err(|_| {
                Error::option("it is not a cron expression such as \"30 6 * * 1-5\": minute, hour, day, month and weekday")
            })?;
            cron.find_next_occurrence(&Utc::now(), false)
                .map_err(|_| Error::option("no time that is yet to come fits it"))?;
            Rule::Cron(cron.into())
        } else {
            Rule::Interval(parse_interval(text)?)
        };
        Ok(Self { text: text.to_owned(), rule })
    }
}

/// Reads a length of time such as `15m` or `1h 30m`.
#[doc(hidden)]
pub fn parse_duration(text: &str) -> Result<Duration, Error> {
    // To the library, `15M` is fifteen months, and whatever was due would then wait in silence.
    if text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
        return Err(Error::option("M may be minutes or months; write min or months"));
    }
    humantime::parse_duration(&text.to_lowercase()).map_err(|_| {
        Error::option("it is not a length of time such as 30s, 15min, 6h, 90d or 6months")
    })
}

/// The same, of a second or more.
#[doc(hidden)]
pub fn parse_interval(text: &str) -> Result<Duration, Error> {
    match parse_duration(text)? {
        short if short < Duration::from_secs(1) => {
            Err(Error::option("it must be a second or more"))
        }
        interval => Ok(interval),
    }
}

impl Cadence {
    /// When the poll after one at `last` is due. A cron expression goes by the clocks of `zone`.
    pub(crate) fn next(&self, last: DateTime<Utc>, zone: Zone) -> DateTime<Utc> {
        match &self.rule {
            Rule::Interval(interval) => after(last, *interval),
            Rule::Cron(cron) => next_match(cron, last, zone).unwrap_or(Span::ALL.to),
        }
    }

    /// How long to wait after so many failures in a row. The delay doubles, up to eight intervals or an
    /// hour, and is stretched at random, so that sources which failed together do not return together.
    pub(crate) fn backoff(&self, failures: u32) -> Duration {
        let interval = match self.rule {
            Rule::Interval(interval) => interval.min(LONGEST_DELAY),
            Rule::Cron(_) => LONGEST_DELAY,
        };
        let doubled = interval.min(FIRST_DELAY) * (1 << failures.saturating_sub(1).min(16));
        doubled.min(interval * 8).min(LONGEST_DELAY).mul_f64(1.0 + fastrand::f64() / 2.0)
    }
}

fn next_match(cron: &Cron, last: DateTime<Utc>, zone: Zone) -> Option<DateTime<Utc>> {
    let name = zone.to_string();
    let rules = match name.contains('/') {
        true => TimeZone::get(&name).ok()?,
        false => {
            TimeZone::fixed(Offset::from_seconds(zone.local(last).offset().local_minus_utc()).ok()?)
        }
    };
    let last = jiff::Timestamp::from_second(last.timestamp()).ok()?.to_zoned_datetime(rules);
    let next = cron.find_next_occurrence(&last, false).ok()?;
    DateTime::from_timestamp(next.timestamp().as_second(), 0)
}

/// `time` plus `length`, within the times that can be stored.
pub(crate) fn after(time: DateTime<Utc>, length: Duration) -> DateTime<Utc> {
    let later = TimeDelta::from_std(length).ok().and_then(|length| time.checked_add_signed(length));
    later.map_or(Span::ALL.to, |later| later.min(Span::ALL.to))
}

/// `time` less `length`, likewise.
pub(crate) fn before(time: DateTime<Utc>, length: Duration) -> DateTime<Utc> {
    let earlier =
        TimeDelta::from_std(length).ok().and_then(|length| time.checked_sub_signed(length));
    earlier.map_or(Span::ALL.from, |earlier| earlier.max(Span::ALL.from))
}

/// How long it is from `now` until `time`, or zero if that has passed.
pub(crate) fn until(time: DateTime<Utc>, now: DateTime<Utc>) -> Duration {
    (time - now).to_std().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cron_expression_goes_by_the_zone_through_its_changes() {
        for (cron, zone, last, next) in [
            ("0 6 * * *", "Europe/Berlin", "2026-03-28T05:00:00Z", "2026-03-29T04:00:00Z"),
            ("0 6 * * *", "Europe/Berlin", "2026-10-24T04:00:00Z", "2026-10-25T05:00:00Z"),
            ("30 2 * * *", "Europe/Berlin", "2026-03-28T01:30:00Z", "2026-03-29T01:00:00Z"),
            ("30 2 * * *", "Europe/Berlin", "2026-10-25T00:30:00Z", "2026-10-26T01:30:00Z"),
            ("*/15 * * * *", "Europe/Berlin", "2026-10-25T01:10:00Z", "2026-10-25T01:15:00Z"),
            ("5 6 * * MON", "-04:00", "2026-03-01T00:00:00Z", "2026-03-02T10:05:00Z"),
            ("@hourly", "UTC", "2026-03-01T00:00:00.5Z", "2026-03-01T01:00:00Z"),
        ] {
            let found =
                cron.parse::<Cadence>().unwrap().next(last.parse().unwrap(), zone.parse().unwrap());
            assert_eq!(format!("{found:?}"), next, "{cron} after {last}");
        }
    }

    #[test]
    fn a_schedule_that_would_never_come_or_is_in_doubt_is_refused() {
        for (text, cause) in
            [("0 0 30 2 *", "no time"), ("15M", "months"), ("0s", "a second"), ("15", "15min")]
        {
            let error = text.parse::<Cadence>().unwrap_err().to_string();
            assert!(error.contains(cause), "{text}: {error}");
        }
        assert_eq!(parse_interval("1H 30 Min").unwrap(), Duration::from_mins(90));
    }
}
