use std::str::FromStr;

use thalweg_formats::{Described, Every, Zone, parse_period};
use thalweg_ingest::{PassId, Pattern, Span, Stat, Target, View, chrono::TimeDelta};

use crate::{Error, error::invalid};

/// What to export.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Only this source's series.
    pub source: Option<String>,
    /// Only the series that match one of these. With a `source`, they need not repeat it.
    pub series: Vec<Pattern>,
    /// The state that is wanted, if not the present one.
    pub as_of: Option<AsOf>,
    /// Each reading as its source first published it.
    pub first_release: bool,
    /// Every value that each reading has had, with the times from and until which it stood.
    pub versions: bool,
    /// What the source said, without corrections and valid ranges.
    pub raw: bool,
    /// The first time that is wanted, in `zone`.
    pub from: Option<String>,
    /// The first that is not.
    pub to: Option<String>,
    /// The zone in which periods begin, times are written, and the times in these options are read.
    pub zone: Option<Zone>,
    /// The periods to sum up by.
    pub every: Option<Every>,
    /// What is taken of each.
    pub stat: Option<Stat>,
    /// A period with fewer readings is left out.
    pub min_count: Option<u64>,
    /// A row for each instant, and a column for each series.
    pub wide: bool,
    /// With `wide`, a column for each series' qualifiers too.
    pub qualifiers: bool,
    /// Each series' unit, description, coordinates and tags in every row.
    pub metadata: bool,
}

impl Options {
    /// Each option that [`set`](Self::set) takes.
    #[rustfmt::skip]
    #[doc(hidden)]
    pub const DESCRIBED: &[Described] = &[
        Described::new("source", "NAME", "Only this source's series"),
        Described::new("series", "PATTERN", "Only these series: a name, in which * matches any text; may be \
            repeated. With --source, the source may be left off").repeated(),
        Described::new("as_of", "PASS|NAME|DATE", "As they stood just after this pass, or at this time. A date \
            alone takes in that whole day"),
        Described::new("first_release", "", "Each reading as its source first published it"),
        Described::new("versions", "", "Every value that each reading has had, with the times from and until \
            which it stood"),
        Described::new("raw", "", "As the source sent them, without corrections and valid ranges"),
        Described::new("from", "TIME", "Only readings from this time on"),
        Described::new("to", "TIME", "Only readings before this time"),
        Described::new("zone", "ZONE", "Where days begin, how times are written, and how those given here are \
            read [default: UTC]"),
        Described::new("every", "PERIOD", "One value for each period, such as 15min, 1h, 1d, 1w, 1mo or 1y"),
        Described::new("stat", "STAT", "What to take of each period: mean, min, max, sum, count, first or last"),
        Described::new("min_count", "COUNT", "Leave out periods with fewer readings than this"),
        Described::new("wide", "", "One row for each instant and one column for each series"),
        Described::new("qualifiers", "", "With --wide, a column for each series' qualifiers too"),
        Described::new("metadata", "", "With each series' unit, description, coordinates and tags in every row"),
    ];

    /// Sets an option by its name, from the text that its flag would take.
    pub fn set(&mut self, name: &str, text: &str) -> Result<(), Error> {
        fn parsed<T: FromStr<Err: ToString>>(text: &str) -> Result<T, Error> {
            text.parse().map_err(invalid)
        }
        // Only its spelling can be checked, since the zone may be yet to come.
        let time = || parse_period(text, Zone::UTC).map(|_| Some(text.to_owned())).map_err(invalid);
        match name {
            "source" => self.source = Some(text.to_owned()),
            "series" => self.series.push(parsed(text)?),
            "as_of" => self.as_of = Some(text.parse()?),
            "first_release" => self.first_release = parsed(text)?,
            "versions" => self.versions = parsed(text)?,
            "raw" => self.raw = parsed(text)?,
            "from" => self.from = time()?,
            "to" => self.to = time()?,
            "zone" => self.zone = Some(parsed(text)?),
            "every" => self.every = Some(parsed(text)?),
            "stat" => self.stat = Some(parsed(text)?),
            "min_count" => self.min_count = Some(parsed(text)?),
            "wide" => self.wide = parsed(text)?,
            "qualifiers" => self.qualifiers = parsed(text)?,
            "metadata" => self.metadata = parsed(text)?,
            _ => return Err(invalid(format!("{name:?} is not an option"))),
        }
        Ok(())
    }

    /// Refuses options that do not go together.
    pub fn check(&self) -> Result<(), Error> {
        let states = [self.as_of.is_some(), self.first_release, self.versions];
        let span = self.span()?;
        Err(invalid(if span.from >= span.to {
            "--from must come before --to, which is the first time left out"
        } else if states.into_iter().filter(|is_given| *is_given).count() > 1 {
            "give only one of --as-of, --first-release and --versions"
        } else if self.every.is_some() != self.stat.is_some()
            || self.min_count.is_some() && self.every.is_none()
        {
            "summing up by periods needs both --every and --stat"
        } else if self.versions && (self.wide || self.every.is_some()) {
            "--versions has several rows for one instant, and so goes with neither --wide nor --every"
        } else if self.wide && self.metadata {
            "--metadata is for a long export, and not for --wide"
        } else {
            return Ok(());
        }))
    }

    pub(crate) fn zone(&self) -> Zone {
        self.zone.unwrap_or(Zone::UTC)
    }

    pub(crate) fn span(&self) -> Result<Span, Error> {
        let start = |time: &Option<String>, open| match time {
            Some(time) => {
                parse_period(time, self.zone()).map(|period| period.from).map_err(invalid)
            }
            None => Ok(open),
        };
        Ok(Span::new(start(&self.from, Span::ALL.from)?, start(&self.to, Span::ALL.to)?))
    }
}

/// A state of a source, as a person gives it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AsOf {
    /// Just after this pass.
    Pass(PassId),
    /// At the end of this day, month or instant.
    Time(String),
}

impl FromStr for AsOf {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        // A number is a pass, though it could be a year.
        text.parse().map(Self::Pass).or_else(|_| {
            parse_period(text, Zone::UTC).map(|_| Self::Time(text.to_owned())).map_err(invalid)
        })
    }
}

impl AsOf {
    /// The view of a source that it stands for. A name needs the `target` that has the source's passes.
    pub async fn view(
        &self,
        target: Option<&dyn Target>,
        source: &str,
        zone: Zone,
    ) -> Result<View, Error> {
        Ok(match (self, target) {
            (Self::Time(text), _) => {
                let period = parse_period(text, zone).map_err(invalid)?;
                // Lists show a pass's time to the second, and that time must lead to the pass.
                let is_to_the_second = !text.contains(['.', ',']);
                let second_end = period.from + TimeDelta::seconds(is_to_the_second.into());
                View::Before(period.to.max(second_end))
            }
            (Self::Pass(PassId::Number(pass)), _) => View::AsOf(*pass),
            (Self::Pass(name), Some(target)) => View::AsOf(name.number(target, source).await?),
            (Self::Pass(_), None) => {
                return Err(invalid("a replica keeps no history; ask the store that it copies"));
            }
        })
    }
}
