//! What only a whole column of times can tell.

use std::fmt;

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Utc};

use super::{Stamp, date::Date, frequency::Frequencies, zone::at_offset};
use crate::{
    DateOrder, Error,
    error::{Quoted, Result},
    notes::Notes,
};

/// How a column's times are meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scheme {
    /// Each speaks for itself.
    Evident,
    Order(DateOrder),
    /// A date's digits with nothing between them, from `2026` to `20260301120000`.
    Digits,
    /// Units since 1970, this many to a second.
    Unix(i64),
    /// Days since the last day but one of 1899.
    Excel,
    /// Days since the start of 1904.
    Excel1904,
}

/// A time that lacks at most its zone.
#[derive(Clone, Copy)]
pub(crate) enum Moment {
    Instant(DateTime<Utc>),
    Local(NaiveDateTime),
    /// A date alone, as its midnight.
    Day(NaiveDateTime),
}

const NAMES: [(&str, Scheme); 8] = [
    ("dmy", Scheme::Order(DateOrder::Dmy)),
    ("mdy", Scheme::Order(DateOrder::Mdy)),
    ("ymd", Scheme::Order(DateOrder::Ymd)),
    ("unix", Scheme::Unix(1)),
    ("unix-ms", Scheme::Unix(1000)),
    ("unix-us", Scheme::Unix(1_000_000)),
    ("unix-ns", Scheme::Unix(1_000_000_000)),
    ("excel", Scheme::Excel),
];

impl Scheme {
    pub(super) fn named(name: &str) -> Option<Self> {
        NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, scheme)| *scheme)
    }

    pub(crate) fn order(self) -> Option<DateOrder> {
        if let Self::Order(order) = self { Some(order) } else { None }
    }

    #[inline]
    pub(crate) fn resolve(self, stamp: Stamp) -> Option<Moment> {
        match (stamp, self) {
            (Stamp::Instant(instant), _) => Some(Moment::Instant(instant)),
            (Stamp::Calendar { date, clock, offset }, _) => {
                let midnight = date.resolve(self.order())?.and_time(NaiveTime::MIN);
                let time =
                    midnight.checked_add_signed(TimeDelta::microseconds(clock.unwrap_or(0)))?;
                Some(match (offset, clock) {
                    (Some(east), _) => Moment::Instant(at_offset(time, east)?),
                    (None, Some(_)) => Moment::Local(time),
                    (None, None) => Moment::Day(time),
                })
            }
            (Stamp::Number { whole, billionths: 0 }, Self::Digits) => {
                self.resolve(from_digits(whole)?)
            }
            (Stamp::Number { whole, billionths }, Self::Unix(per_second)) => {
                let billionths = i128::from(whole) * 1_000_000_000 + i128::from(billionths);
                let micros =
                    billionths.div_euclid(i128::from(per_second) * 1000).try_into().ok()?;
                DateTime::from_timestamp_micros(micros).map(Moment::Instant)
            }
            (Stamp::Number { whole: days @ 61..3_000_000, billionths }, Self::Excel) => {
                from_days(NaiveDate::from_ymd_opt(1899, 12, 30)?, days, billionths)
            }
            (Stamp::Number { whole: days @ 0..3_000_000, billionths }, Self::Excel1904) => {
                from_days(NaiveDate::from_ymd_opt(1904, 1, 1)?, days, billionths)
            }
            (Stamp::Number { .. }, _) => None,
        }
    }

    /// Whether a column may be taken for this scheme unasked, as far as `stamp` goes.
    fn is_plausible(self, stamp: Stamp) -> bool {
        match (self.resolve(stamp), stamp, self) {
            (None, ..) => false,
            (Some(Moment::Instant(time)), Stamp::Number { .. }, _) => {
                (1973..2100).contains(&time.year())
            }
            (Some(Moment::Day(time)), Stamp::Number { .. }, _) => {
                (1500..2200).contains(&time.year())
            }
            (Some(Moment::Local(time)), Stamp::Number { .. }, _) => {
                (1850..2100).contains(&time.year())
            }
            (_, _, Self::Digits | Self::Unix(_)) => false,
            _ => true,
        }
    }

    /// Whether `stamp` is a number that could be a time.
    pub(super) fn fits_some_number(stamp: Stamp) -> bool {
        matches!(stamp, Stamp::Number { .. })
            && CANDIDATES.iter().any(|scheme| scheme.is_plausible(stamp))
    }
}

fn from_days(epoch: NaiveDate, days: i64, billionths: i64) -> Option<Moment> {
    // Saved as text, a fraction of a day is seldom exact beyond the second.
    let seconds = days * 86_400 + (billionths * 86_400 + 500_000_000) / 1_000_000_000;
    let time = epoch.and_time(NaiveTime::MIN).checked_add_signed(TimeDelta::seconds(seconds))?;
    Some(if billionths == 0 { Moment::Day(time) } else { Moment::Local(time) })
}

fn from_digits(number: i64) -> Option<Stamp> {
    let length = number.checked_ilog10()? + 1;
    let full = match length {
        4 => number * 10_000 + 101,
        6 => number * 100 + 1,
        8 | 10 | 12 | 14 => number,
        _ => return None,
    } * 10_i64.pow(14 - length.max(8));
    let part = |place: u32| full / 10_i64.pow(place) % 100;
    let date =
        NaiveDate::from_ymd_opt((full / 10_i64.pow(10)) as i32, part(8) as u32, part(6) as u32)?;
    let seconds = (part(4) * 60 + part(2)) * 60 + part(0);
    let clock = (length > 8).then_some(seconds * 1_000_000);
    (part(2) < 60 && part(0) < 60 && seconds <= 86_400).then_some(Stamp::Calendar {
        date: Date::Known(date),
        clock,
        offset: None,
    })
}

impl fmt::Display for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Evident => "as written",
            Self::Order(DateOrder::Dmy) => "day, month, year",
            Self::Order(DateOrder::Mdy) => "month, day, year",
            Self::Order(DateOrder::Ymd) => "year, month, day",
            Self::Digits => "digits, year first",
            Self::Unix(1) => "Unix seconds",
            Self::Unix(1000) => "Unix milliseconds",
            Self::Unix(1_000_000) => "Unix microseconds",
            Self::Unix(_) => "Unix nanoseconds",
            Self::Excel => "Excel's count of days",
            Self::Excel1904 => "Excel's count of days from 1904",
        })
    }
}

/// In order of preference among numbers. Excel's days are not here: they look like any other count.
const CANDIDATES: [Scheme; 8] = [
    Scheme::Order(DateOrder::Dmy),
    Scheme::Order(DateOrder::Mdy),
    Scheme::Order(DateOrder::Ymd),
    Scheme::Digits,
    Scheme::Unix(1),
    Scheme::Unix(1000),
    Scheme::Unix(1_000_000),
    Scheme::Unix(1_000_000_000),
];

/// How each scheme fares over a column.
#[derive(Default)]
pub(crate) struct SchemeSurvey {
    pub(crate) frequencies: Frequencies,
    tallies: [Tally; CANDIDATES.len()],
    /// The first time that does not speak for itself.
    example: Option<(u64, String)>,
    /// The first line that has a time of day and no offset.
    first_clock: Option<u64>,
    /// The first number of each length, and the first with a fraction, each with its line. Whether
    /// they have a time of day depends on the scheme.
    numbers: Vec<(u64, Stamp)>,
}

#[derive(Default)]
struct Tally {
    fits: u64,
    first_misfit: Option<(u64, String)>,
    previous: Option<NaiveDateTime>,
    /// Changes of date from one row to the next: forwards, backwards, and of a few hours only.
    ascents: u64,
    descents: u64,
    midnights: u64,
    /// Sums the days that it reads, to tell whether two orders read the column alike.
    checksum: u64,
}

impl SchemeSurvey {
    #[inline]
    pub(crate) fn observe(&mut self, stamp: Stamp, line: u64, text: impl Fn() -> String) {
        self.frequencies.observe(stamp, line, &text);
        match stamp {
            Stamp::Calendar { clock: Some(_), offset: None, .. } => {
                self.first_clock.get_or_insert(line);
            }
            Stamp::Number { .. } if self.numbers.iter().all(|(_, n)| form(*n) != form(stamp)) => {
                self.numbers.push((line, stamp));
            }
            _ => {}
        }
        if matches!(
            stamp,
            Stamp::Instant(_) | Stamp::Calendar { date: Date::Known(_) | Date::Period(..), .. }
        ) {
            return;
        }
        self.example.get_or_insert_with(|| (line, text()));
        for (tally, scheme) in self.tallies.iter_mut().zip(CANDIDATES) {
            if !scheme.is_plausible(stamp) {
                tally.first_misfit.get_or_insert_with(|| (line, text()));
                continue;
            }
            tally.fits += 1;
            if let Stamp::Calendar { date, clock, .. } = stamp
                && let Some(Moment::Local(time) | Moment::Day(time)) =
                    scheme.resolve(Stamp::Calendar { date, clock, offset: None })
            {
                tally.step_to(time);
            }
        }
    }

    /// The first line whose time, under `scheme`, is a time of day in no stated zone.
    pub(crate) fn first_clock(&self, scheme: Scheme) -> Option<u64> {
        let is_local = |stamp: Stamp| matches!(scheme.resolve(stamp), Some(Moment::Local(_)));
        let number = self.numbers.iter().find(|(_, stamp)| is_local(*stamp));
        self.first_clock.or(number.map(|(line, _)| *line))
    }

    /// The scheme of the column. The header's `hint` and the source's `remembered` order count only
    /// among those that every row allows.
    pub(crate) fn decide(
        &self,
        hint: Option<DateOrder>,
        remembered: Option<DateOrder>,
        notes: &mut Notes,
    ) -> Result<Scheme> {
        let Some((line, example)) = &self.example else { return Ok(Scheme::Evident) };
        let all = || CANDIDATES.into_iter().zip(&self.tallies);
        let mut fitting: Vec<_> = all().filter(|(_, tally)| tally.first_misfit.is_none()).collect();
        let Some(&(first, _)) = fitting.first() else {
            let nearest = all().map(|(_, tally)| tally).max_by_key(|tally| tally.fits);
            let (line, text) = nearest
                .and_then(|t| t.first_misfit.as_ref())
                .map_or((line, example), |(l, t)| (l, t));
            let problem = match nearest.is_some_and(|tally| tally.fits > 0) {
                true => "in the way that the other rows' times are written",
                false => "as a time; if it is one, give --time-format",
            };
            return Err(Error::at(*line, format!("cannot read {} {problem}", Quoted(text))));
        };
        let pick = |fitting: &[(Scheme, &Tally)], order: Option<DateOrder>| {
            order.map(Scheme::Order).filter(|scheme| fitting.iter().any(|(fits, _)| fits == scheme))
        };
        // Sorting as text puts any dates in the order of year, month, day, so order can only count
        // against that reading, never for it.
        let is_ordered = |tally: &Tally| tally.ascents.min(tally.descents) == 0;
        let by_hint = pick(&fitting, hint);
        if fitting.iter().any(|(_, tally)| is_ordered(tally)) && remembered != Some(DateOrder::Ymd)
        {
            fitting.retain(|(scheme, tally)| {
                scheme.order() != Some(DateOrder::Ymd) || is_ordered(tally)
            });
        }
        let mut continuous = fitting.iter().filter(|(_, tally)| tally.midnights > 0);

        let (scheme, reason) = if first.order().is_none() {
            (first, "every row fits it")
        } else if let Some(scheme) = by_hint {
            (scheme, "the header says so")
        } else if let [(only, _)] = fitting[..] {
            (only, "no other order fits every row")
        } else if let (Some((scheme, _)), None) = (continuous.next(), continuous.next()) {
            if let Some(earlier) = pick(&fitting, remembered).filter(|earlier| earlier != scheme) {
                let problem = format!(
                    "the rows run on through midnight only if {} is {scheme}, and the source's \
                     earlier files were {earlier}; give --time-format dmy, mdy or ymd",
                    Quoted(example)
                );
                return Err(Error::at(*line, problem));
            }
            (*scheme, "only then do the rows run on through midnight")
        } else if let Some(scheme) = pick(&fitting, remembered) {
            (scheme, "the source's earlier files were in that order")
        } else if fitting.iter().all(|(_, tally)| tally.checksum == fitting[0].1.checksum) {
            notes.found("dates", "day and month alike", "the order makes no difference here");
            return Ok(fitting[0].0);
        } else {
            let options = fitting.iter().filter_map(|(scheme, _)| {
                Some(format!("--time-format {} for {scheme}", scheme.order()?))
            });
            let options = options.collect::<Vec<_>>().join(", or ");
            return Err(Error::at(
                *line,
                format!(
                    "no row shows the order of the date in {}; give {options}",
                    Quoted(example)
                ),
            ));
        };
        if let Some(earlier) =
            remembered.map(Scheme::Order).filter(|e| scheme.order().is_some() && *e != scheme)
        {
            notes.warn(format!(
                "dates are read as {scheme}, since {reason}; earlier files were {earlier}"
            ));
        }
        notes.found("dates", scheme.to_string(), reason);
        Ok(scheme)
    }

    /// Whether the column would read otherwise in some other order that fits it, or in none.
    pub(crate) fn shows(&self, order: DateOrder) -> bool {
        let fitting =
            || CANDIDATES.into_iter().zip(&self.tallies).filter(|(_, t)| t.first_misfit.is_none());
        let own =
            fitting().find(|(scheme, _)| scheme.order() == Some(order)).map(|(_, t)| t.checksum);
        self.example.is_some()
            && fitting().filter(|(_, tally)| Some(tally.checksum) == own).count() == 1
    }
}

/// How many digits a number has, and whether it has a fraction.
fn form(stamp: Stamp) -> Option<(u32, bool)> {
    let Stamp::Number { whole, billionths } = stamp else { return None };
    Some((whole.checked_ilog10()?, billionths != 0))
}

impl Tally {
    fn step_to(&mut self, time: NaiveDateTime) {
        let day = time.num_days_from_ce() as u64;
        self.checksum = self.checksum.wrapping_mul(0x0100_0000_01B3).wrapping_add(day);
        if let Some(previous) = self.previous.replace(time).filter(|p| p.date() != time.date()) {
            self.ascents += u64::from(time > previous);
            self.descents += u64::from(time < previous);
            self.midnights += u64::from((time - previous).abs() <= TimeDelta::hours(6));
        }
    }
}
