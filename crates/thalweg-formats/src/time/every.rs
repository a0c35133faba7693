//! Periods of a calendar, for summing up a series.

use std::str::FromStr;

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Utc};
use thalweg_wire::series::Span;

use super::{Local, Zone};
use crate::{Error, error::Quoted};

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
/// 5 January 1970 was a Monday.
const FIRST_MONDAY: i64 = 4 * DAY;

/// A length of periods, such as `15min`, `6h`, `1d`, `1w`, `3mo` or `1y`.
///
/// One that is shorter than a day must divide it. Weeks begin on Monday, and runs of days, weeks and months
/// are counted from 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Every(Length);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Length {
    /// Seconds on the wall clock, counted from this second of 1970.
    Seconds(i64, i64),
    Months(i64),
}

impl FromStr for Every {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let problem = |problem: &str| Error::Option(format!("{} {problem}", Quoted(text)));
        let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
        let count = match &text[..text.len() - unit.len()] {
            "" => Some(1),
            digits => digits.parse().ok().filter(|count| (1..=100_000).contains(count)),
        };
        let length = match (count, unit.trim().to_lowercase().as_str()) {
            (Some(count), "s" | "sec" | "second" | "seconds") => Length::Seconds(count, 0),
            (Some(count), "min" | "minute" | "minutes") => Length::Seconds(count * 60, 0),
            (Some(count), "h" | "hour" | "hours") => Length::Seconds(count * HOUR, 0),
            (Some(count), "d" | "day" | "days") => Length::Seconds(count * DAY, 0),
            (Some(count), "w" | "week" | "weeks") => Length::Seconds(count * 7 * DAY, FIRST_MONDAY),
            (Some(count), "mo" | "month" | "months") => Length::Months(count),
            (Some(count), "y" | "year" | "years") => Length::Months(count * 12),
            (Some(count), "m") => {
                return Err(problem(&format!("may be {count}min or {count}mo; say which")));
            }
            _ => return Err(problem("is not a period such as 15min, 6h, 1d, 1w, 1mo or 1y")),
        };
        match length {
            Length::Seconds(seconds, _) if DAY % seconds != 0 && seconds % DAY != 0 => {
                Err(problem("neither divides a day nor is whole days"))
            }
            _ => Ok(Self(length)),
        }
    }
}

impl Every {
    /// The period that holds an instant, by the clocks of `zone`.
    pub fn period(self, time: DateTime<Utc>, zone: Zone) -> Span {
        if let Length::Seconds(length @ ..=HOUR, _) = self.0 {
            // An hour that comes twice is two periods, so these go by the time that has passed in the day.
            let day = Self(Length::Seconds(DAY, 0)).period(time, zone);
            let passed = (time - day.from).num_seconds();
            let from = day.from + TimeDelta::seconds(passed - passed % length);
            return Span::new(from, day.to.min(from + TimeDelta::seconds(length)));
        }
        let local = zone.local(time).naive_local();
        let mut index = match self.0 {
            Length::Seconds(length, start) => {
                (local.and_utc().timestamp() - start).div_euclid(length)
            }
            Length::Months(length) => {
                (i64::from(local.year() - 1970) * 12 + i64::from(local.month0())).div_euclid(length)
            }
        };
        let span = |index| Span::new(self.start(index, zone), self.start(index + 1, zone));
        // Where clocks go back over a period's start, the time on them can mislead.
        while time >= span(index).to && span(index).to < Span::ALL.to {
            index += 1;
        }
        while time < span(index).from && span(index).from > Span::ALL.from {
            index -= 1;
        }
        span(index)
    }

    /// The first instant of a period, within the years that readings can have.
    fn start(self, index: i64, zone: Zone) -> DateTime<Utc> {
        let wall: Option<NaiveDateTime> = match self.0 {
            Length::Seconds(length, start) => {
                DateTime::from_timestamp(index * length + start, 0).map(|time| time.naive_utc())
            }
            Length::Months(length) => {
                let (years, month) =
                    ((index * length).div_euclid(12), (index * length).rem_euclid(12));
                let date = NaiveDate::from_ymd_opt(1970 + years as i32, month as u32 + 1, 1);
                date.map(|date| date.and_time(NaiveTime::MIN))
            }
        };
        match wall.map(|wall| zone.resolve(wall, false)) {
            Some(Local::Once(time)) => time.clamp(Span::ALL.from, Span::ALL.to),
            _ if index <= 0 => Span::ALL.from,
            _ => Span::ALL.to,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, sample::select};

    use super::*;

    fn period(every: &str, time: &str, zone: &str) -> String {
        let every: Every = every.parse().unwrap();
        every
            .period(time.parse().unwrap(), zone.parse().unwrap())
            .to_string()
            .replace(":00:00Z", "")
    }

    #[test]
    fn periods_follow_the_calendar_and_the_clocks() {
        let berlin = |every, time| period(every, time, "Europe/Berlin");
        assert_eq!(berlin("1d", "2026-10-25T12:00:00Z"), "2026-10-24T22..2026-10-25T23");
        assert_eq!(berlin("1h", "2026-10-25T01:30:00Z"), "2026-10-25T01..2026-10-25T02");
        assert_eq!(berlin("6h", "2026-03-29T03:00:00Z"), "2026-03-28T23..2026-03-29T04");
        assert_eq!(berlin("1mo", "2026-03-31T22:30:00Z"), "2026-03-31T22..2026-04-30T22");
        assert_eq!(period("1w", "2026-12-30T00:00:00Z", "UTC"), "2026-12-28T00..2027-01-04T00");
        assert_eq!(period("3mo", "1958-05-01T00:00:00Z", "UTC"), "1958-04-01T00..1958-07-01T00");
        for (text, cause) in
            [("1m", "1min or 1mo"), ("7h", "divides a day"), ("0d", "not a period")]
        {
            assert!(text.parse::<Every>().unwrap_err().to_string().contains(cause));
        }
    }

    proptest! {
        #[test]
        fn periods_hold_their_instants_and_do_not_overlap(
            every in select(&["10min", "1h", "90min", "2h", "1d", "5d", "1w", "1mo", "100000y"][..]),
            zone in select(&["UTC", "+05:45", "Europe/Berlin", "America/Havana", "Australia/Lord_Howe", "Pacific/Apia"][..]),
            // Days on which some of those change their clocks, and the ends of the calendar.
            day in select(&[20_541_i64, 20_751, 20_758, 20_547, 15_338, -719_161, 2_932_895][..]),
            seconds in -DAY..2 * DAY,
        ) {
            let (every, zone): (Every, Zone) = (every.parse().unwrap(), zone.parse().unwrap());
            let time = DateTime::from_timestamp(day * DAY + seconds, 0).unwrap();
            let span = every.period(time, zone);
            prop_assert!(span.contains(time));
            prop_assert_eq!(every.period(span.from, zone), span);
            prop_assert_eq!(every.period(span.to - TimeDelta::microseconds(1), zone), span);
        }
    }
}
