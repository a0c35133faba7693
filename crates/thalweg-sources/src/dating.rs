//! When a file's source published it.

use std::{path::Path, str::FromStr};

use chrono::{DateTime, Utc};
use thalweg_formats::{Zone, parse_period};

use crate::{Error, naming::label_of};

/// Where the date of a file comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum At {
    /// It is this.
    Time(DateTime<Utc>),
    /// Its name has it, as in `v2_2026-03-01.csv` or `20260301T1200.csv`.
    Name,
    /// It is when the file was last written.
    Modified,
}

impl FromStr for At {
    type Err = Error;

    /// Reads `name`, `mtime`, or a time, which is UTC unless it states an offset.
    fn from_str(text: &str) -> Result<Self, Error> {
        match text {
            "name" => Ok(Self::Name),
            "mtime" => Ok(Self::Modified),
            _ => match parse_period(text, Zone::UTC) {
                Ok(period) => Ok(Self::Time(period.from)),
                Err(error) => Err(Error::option(format_args!("{error}, nor is it name or mtime"))),
            },
        }
    }
}

impl At {
    /// The date of the file at `path`.
    pub fn of_path(self, path: &Path) -> Result<DateTime<Utc>, Error> {
        let modified = path.metadata().and_then(|about| about.modified()).ok();
        self.of(Some(&label_of(path)), modified.map(Into::into))
    }

    pub(crate) fn of(
        self,
        label: Option<&str>,
        modified: Option<DateTime<Utc>>,
    ) -> Result<DateTime<Utc>, Error> {
        match self {
            Self::Time(time) => Ok(time),
            Self::Modified => {
                modified.ok_or_else(|| Error::option("--at mtime needs a file on this machine"))
            }
            Self::Name => match dates_in(label.unwrap_or_default())[..] {
                [only] => Ok(only),
                [] => Err(Error::option(
                    "its name has no date such as 2026-03-01 or 20260301; give --at DATE",
                )),
                _ => Err(Error::option("its name has several dates; give --at DATE")),
            },
        }
    }
}

/// Each date whose year comes first, with any time of day that follows it.
pub(crate) fn dates_in(name: &str) -> Vec<DateTime<Utc>> {
    let runs: Vec<_> = name.split(|c: char| !c.is_ascii_digit()).collect();
    // The year of a second date can pass for a time of day.
    let starts_a_date = |runs: &[&str]| {
        runs.get(..3).is_some_and(|parts| parts[0].len() == 4 && date_of(&parts.concat()).is_some())
    };
    let mut dates = Vec::new();
    let mut rest = &runs[..];
    while let [first, after @ ..] = rest {
        // Parts belong together if one mark parts them. Two leave an empty run between.
        let parts = (0..after.len())
            .take_while(|&at| [2, 4, 6].contains(&after[at].len()) && !starts_a_date(&after[at..]))
            .map(|at| &after[at]);
        let mut digits = (*first).to_owned();
        let mut found = None;
        for (taken, part) in [&""].into_iter().chain(parts).take(6).enumerate() {
            digits += part;
            found =
                date_of(&digits).filter(|_| first.len() >= 4).map(|date| (date, taken)).or(found);
        }
        dates.extend(found.map(|(date, _)| date));
        rest = &after[found.map_or(0, |(_, taken)| taken)..];
    }
    dates
}

fn date_of(digits: &str) -> Option<DateTime<Utc>> {
    let is_likely = [8, 12, 14].contains(&digits.len()) && ("19".."21").contains(&digits);
    let whole = is_likely.then(|| format!("{digits:0<14}"))?;
    Some(chrono::NaiveDateTime::parse_from_str(&whole, "%Y%m%d%H%M%S").ok()?.and_utc())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_its_date_however_that_is_parted() {
        for (name, dates) in [
            ("v2_2018-10-17.csv", "2018-10-17T00:00:00Z"),
            ("site 0412_20260301.csv", "2026-03-01T00:00:00Z"),
            ("20260301T1230Z.csv", "2026-03-01T12:30:00Z"),
            ("dump_2026_03_01_12-30-05.dat", "2026-03-01T12:30:05Z"),
            ("2026-03-01 (12).csv", "2026-03-01T00:00:00Z"),
            ("2026-01-01_2026-03-01.csv", "2026-01-01T00:00:00Z 2026-03-01T00:00:00Z"),
            ("20260101_20260301.csv", "2026-01-01T00:00:00Z 2026-03-01T00:00:00Z"),
            ("01-03-2026.csv", ""),
            ("09506000.rdb", ""),
        ] {
            let found: Vec<_> = dates_in(name).iter().map(|date| format!("{date:?}")).collect();
            assert_eq!(found.join(" "), dates, "{name}");
        }
    }
}
