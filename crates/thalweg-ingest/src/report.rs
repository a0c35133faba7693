use std::{fmt, iter::Sum};

use serde::{Deserialize, Deserializer, Serialize};

use crate::{Reading, Span};

/// What a pass did. For a refused pass or a dry run, the counts say what it would have done.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Report {
    /// How it ended.
    pub status: Status,
    /// The source's name.
    pub source: String,
    /// Its number. Applied and refused passes are numbered from 1 for each source. One that
    /// changes nothing, and a dry run, leave no record and have no number.
    pub pass: Option<u64>,
    /// The span for which it spoke for the whole source.
    pub window: Option<Span>,
    /// The sums over all series.
    #[serde(flatten, deserialize_with = "counts_if_any")]
    pub counts: Counts,
    /// Each series that it named or found absent, by name.
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(required))]
    pub series: Vec<SeriesReport>,
    /// What a person should know, though it stopped nothing.
    pub warnings: Vec<String>,
    /// Why it was refused.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<String>,
    /// If it was refused, the token for [`SubmitOptions::approve`](crate::SubmitOptions::approve). It holds only for
    /// these changes to these stored readings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approve: Option<String>,
    /// The ids of the corrections that it made, or that it made contested.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub corrections: Vec<String>,
    /// Whether this was a dry run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
    /// If so, the token for [`SubmitOptions::previewed`](crate::SubmitOptions::previewed). That of a pass
    /// outlasts passes that change other readings, and that of an amendment lasts until the next pass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preview: Option<String>,
    /// Whether the server sent only a [`Receipt`](crate::Receipt). There is then no number, series or
    /// token, and the counts are zero whatever happened.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(feature = "openapi", schema(ignore))]
    pub withheld: bool,
}

impl Report {
    pub(crate) fn new(status: Status, source: &str, window: Option<Span>, counts: Counts) -> Self {
        Self {
            status,
            source: source.to_owned(),
            pass: None,
            window,
            counts,
            series: Vec::new(),
            warnings: Vec::new(),
            reasons: Vec::new(),
            approve: None,
            corrections: Vec::new(),
            dry_run: false,
            preview: None,
            withheld: false,
        }
    }

    /// The report of a pass that does this to these series, if no guard stops it.
    pub(crate) fn of(source: &str, window: Option<Span>, mut series: Vec<SeriesReport>) -> Self {
        series.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        let counts: Counts = series.iter().map(|series| series.counts).sum();
        let status = if counts.touched() > 0 { Status::Applied } else { Status::Unchanged };
        Self { series, ..Self::new(status, source, window, counts) }
    }

    /// Leaves no more than `most` differences in all: withdrawals before changes, and those before new readings.
    #[doc(hidden)]
    pub fn list_at_most(&mut self, most: usize) {
        keep_gravest(&mut self.series, most);
    }

    /// The shortest span that holds every new, changed and withdrawn reading.
    pub(crate) fn touched(&self) -> Option<Span> {
        self.series.iter().filter_map(|series| series.touched).reduce(Span::union)
    }
}

fn counts_if_any<'de, D: Deserializer<'de>>(from: D) -> Result<Counts, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

/// How a pass ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// Readings were added, changed or withdrawn, or an amendment was made.
    Applied,
    /// The store already agreed with it.
    Unchanged,
    /// A guard stopped it, and no reading changed.
    Refused,
    /// It was applied or unchanged. A sender who may not read the source is not told which.
    Accepted,
    /// It was refused, and a person has discarded it.
    Rejected,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Applied => "applied",
            Self::Unchanged => "unchanged",
            Self::Refused => "refused",
            Self::Accepted => "accepted",
            Self::Rejected => "rejected",
        })
    }
}

/// Readings, by what a pass made of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Counts {
    /// Sent and not stored before, or withdrawn earlier and now back.
    pub new: u64,
    /// Sent with another value or qualifier.
    pub changed: u64,
    /// Stored inside the window, and no longer sent.
    pub withdrawn: u64,
    /// Sent, and left as stored.
    pub unchanged: u64,
    /// Stored and not sent, but kept: its cell would not decode, or the source never withdraws.
    pub retained: u64,
}

impl Counts {
    /// How many readings were new, changed or withdrawn.
    pub fn touched(&self) -> u64 {
        self.new + self.changed + self.withdrawn
    }

    fn of_kind(&mut self, difference: &Difference) -> &mut u64 {
        match difference {
            Difference::New { .. } => &mut self.new,
            Difference::Changed { .. } => &mut self.changed,
            Difference::Withdrawn { .. } => &mut self.withdrawn,
        }
    }

    /// How many of each kind of these differences a list of `most` has room for.
    pub(crate) fn gravest(&self, most: usize) -> Self {
        let withdrawn = self.withdrawn.min(most as u64);
        let changed = self.changed.min(most as u64 - withdrawn);
        let new = self.new.min(most as u64 - withdrawn - changed);
        Self { new, changed, withdrawn, ..Self::default() }
    }

    /// Takes away one of this difference's kind, and returns whether there was one.
    pub(crate) fn take(&mut self, difference: &Difference) -> bool {
        let left = self.of_kind(difference);
        std::mem::replace(left, left.saturating_sub(1)) > 0
    }

    /// How many readings the window held before.
    pub(crate) fn stored(&self) -> u64 {
        self.changed + self.withdrawn + self.unchanged + self.retained
    }
}

impl Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |a, b| Self {
            new: a.new + b.new,
            changed: a.changed + b.changed,
            withdrawn: a.withdrawn + b.withdrawn,
            unchanged: a.unchanged + b.unchanged,
            retained: a.retained + b.retained,
        })
    }
}

/// What a pass did to one series.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct SeriesReport {
    /// The series.
    pub name: String,
    /// Its readings, by what became of them.
    #[serde(flatten)]
    pub counts: Counts,
    /// The shortest span that holds every new, changed and withdrawn reading.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub touched: Option<Span>,
    /// The changed reading whose value moved furthest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub largest_change: Option<Difference>,
    /// As many differences as the pass asked for, by time. If there are more, the earliest withdrawals are
    /// listed, then changes, and then new readings.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<Difference>,
}

impl SeriesReport {
    pub(crate) fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            counts: Counts::default(),
            touched: None,
            largest_change: None,
            differences: Vec::new(),
        }
    }

    /// Counts a difference that is later than those before it. It lists `max_differences` of each kind, for
    /// [`keep_gravest`] to choose from.
    pub(crate) fn add(&mut self, difference: Difference, max_differences: usize) {
        let time = difference.reading().time;
        self.touched = Some(Span::covering(self.touched.map_or(time, |span| span.from), time));
        let of_its_kind = self.counts.of_kind(&difference);
        *of_its_kind += 1;
        let is_listed = *of_its_kind <= max_differences as u64;
        let distance = |difference: &Difference| {
            let (old, new) = difference.sides();
            Some((new?.value - old?.value).abs())
        };
        if distance(&difference) > self.largest_change.as_ref().and_then(distance) {
            self.largest_change = Some(difference.clone());
        }
        if is_listed {
            self.differences.push(difference);
        }
    }
}

/// Leaves `most` of the listed differences, chosen so that a short list hides no loss behind additions.
pub(crate) fn keep_gravest(series: &mut [SeriesReport], most: usize) {
    let mut listed = Counts::default();
    for difference in series.iter().flat_map(|series| &series.differences) {
        *listed.of_kind(difference) += 1;
    }
    let mut room = listed.gravest(most);
    for series in series {
        series.differences.retain(|difference| room.take(difference));
    }
}

/// One reading before and after a pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(tag = "change", rename_all = "snake_case")]
pub enum Difference {
    /// It was not stored.
    New {
        /// What was sent.
        new: Reading,
    },
    /// Its value or qualifier differs.
    Changed {
        /// What was stored.
        old: Reading,
        /// What was sent.
        new: Reading,
    },
    /// It is no longer sent.
    Withdrawn {
        /// What was stored.
        old: Reading,
    },
}

impl Difference {
    pub(crate) fn between(old: Option<&Reading>, new: Option<&Reading>) -> Option<Self> {
        match (old.cloned(), new.cloned()) {
            (None, Some(new)) => Some(Self::New { new }),
            (Some(old), Some(new)) if old != new => Some(Self::Changed { old, new }),
            (Some(old), None) => Some(Self::Withdrawn { old }),
            _ => None,
        }
    }

    /// The reading before, unless it is new, and after, unless it is withdrawn.
    pub fn sides(&self) -> (Option<&Reading>, Option<&Reading>) {
        match self {
            Self::New { new } => (None, Some(new)),
            Self::Changed { old, new } => (Some(old), Some(new)),
            Self::Withdrawn { old } => (Some(old), None),
        }
    }

    /// The reading after, or the one that was withdrawn.
    pub fn reading(&self) -> &Reading {
        let (Self::New { new: reading }
        | Self::Changed { new: reading, .. }
        | Self::Withdrawn { old: reading }) = self;
        reading
    }

    /// `new`, `changed` or `withdrawn`.
    pub fn word(&self) -> &'static str {
        match self {
            Self::New { .. } => "new",
            Self::Changed { .. } => "changed",
            Self::Withdrawn { .. } => "withdrawn",
        }
    }
}

/// The payload of the event that a pass publishes on `ingest/<source>` for each series that it
/// changed. The event's key is the series.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SeriesChanged {
    /// The series.
    pub series: String,
    /// The number of the pass.
    pub pass: u64,
    /// Its readings, by what became of them.
    #[serde(flatten)]
    pub counts: Counts,
    /// The shortest span that holds every new, changed and withdrawn reading.
    pub touched: Span,
}

/// A count with its noun, as in "1 reading" and "6,442 readings".
pub(crate) fn readings(count: u64) -> String {
    format!("{} reading{}", grouped(count), if count == 1 { "" } else { "s" })
}

pub(crate) fn grouped(count: u64) -> String {
    match count / 1000 {
        0 => count.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), count % 1000),
    }
}

/// Numbers of passes that are in order, as `--replace` takes them: `2,3,7-40`.
pub(crate) fn listed(passes: impl IntoIterator<Item = u64>) -> String {
    let passes = Vec::from_iter(passes);
    let runs = passes.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, _, .., last] => format!("{first}-{last}"),
        _ => run.iter().map(u64::to_string).collect::<Vec<_>>().join(","),
    });
    runs.collect::<Vec<_>>().join(",")
}
