use std::{borrow::Cow, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use thalweg_log::{
    Appended, Batch, Cursor, Cutoff, Error, Log, Mark, Pattern, Read, Retention, Start, Trim,
    Trimmed,
};
use thalweg_tap::{Filter, Outcome};
use thalweg_wire::limits;

use super::millis;
use crate::{Code, Problem};

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct PublishQuery {
    pub stream: String,
    /// A label for the log to carry.
    pub key: Option<String>,
    /// The offset of the event that caused this one.
    pub parent: Option<i64>,
    /// Publish only if the stream's last event is at this offset; 0 if it has had none.
    pub expect_last: Option<i64>,
}

/// Events that get consecutive offsets, or of which none is stored.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Append<'a> {
    #[serde(borrow, deserialize_with = "limits::at_most::<{ limits::MAX_BATCH_ITEMS }, _, _>")]
    pub events: Vec<NewEvent<'a>>,
    /// Where streams must end for the batch to be stored.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[serde(deserialize_with = "limits::at_most::<{ limits::MAX_BATCH_ITEMS }, _, _>")]
    pub expect_last: Vec<StreamOffset>,
    /// For 24 hours, the same key from the same station stores nothing and gives the first answer.
    /// The header `Idempotency-Key` does as well.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct NewEvent<'a> {
    #[serde(borrow)]
    pub stream: Cow<'a, str>,
    /// Any JSON.
    #[serde(borrow)]
    #[cfg_attr(feature = "openapi", schema(value_type = serde_json::Value))]
    pub payload: &'a RawValue,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<i64>,
}

impl<'a> TryFrom<&'a Batch> for Append<'a> {
    type Error = Error;

    fn try_from(batch: &'a Batch) -> Result<Self, Error> {
        let events = batch.events().map(|event| {
            let payload = serde_json::from_slice(event.payload)?;
            let (stream, key) = (event.stream.into(), event.key.map(Cow::from));
            Ok(NewEvent { stream, payload, key, parent: event.parent })
        });
        let expected =
            |(stream, offset): (&str, i64)| StreamOffset { stream: stream.into(), offset };
        Ok(Self {
            events: events.collect::<Result<_, thalweg_wire::Error>>()?,
            expect_last: batch.expectations().map(expected).collect(),
            idempotency_key: batch.get_idempotency_key().map(str::to_owned),
        })
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct StreamOffset {
    pub stream: String,
    pub offset: i64,
}

/// The confirmation that events are stored.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Stored {
    /// The offset of the first. The others follow it.
    pub offset: i64,
    pub events: u32,
    /// Whether the idempotency key was known, so that these are the offsets of an earlier batch.
    pub repeated: bool,
}

impl From<Appended> for Stored {
    fn from(Appended { offsets, repeated, .. }: Appended) -> Self {
        Self { offset: offsets.start, events: (offsets.end - offsets.start) as u32, repeated }
    }
}

impl From<Stored> for Appended {
    fn from(Stored { offset, events, repeated }: Stored) -> Self {
        let offsets = offset..offset.saturating_add(events.into());
        if repeated { Self::repeated(offsets) } else { Self::stored(offsets) }
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct ReadQuery {
    /// The streams: a name, in which `*` matches any text. By default, all.
    #[serde(default = "Pattern::all")]
    pub pattern: Pattern,
    /// Begin after this offset. By default, at the oldest event kept.
    pub after: Option<i64>,
    /// With `after`, from the cursor that an earlier page or a consumer gave.
    pub trims_before: Option<i64>,
    /// With `after`, from the same cursor. By it the server tells if the store has been restored since.
    #[cfg_attr(feature = "openapi", param(value_type = Option<String>))]
    pub mark: Option<Mark>,
    /// The most events in a page. 1,000 by default. Following takes no bounds.
    pub limit: Option<usize>,
    /// The most bytes in a page. One event comes whatever its size.
    pub max_bytes: Option<usize>,
    /// Pass over the streams under `thalweg/`, as is done anyway for a caller without `sync:*`.
    pub skip_reserved: Option<bool>,
}

impl From<Read> for ReadQuery {
    fn from(read: Read) -> Self {
        let (after, trims_before) = match read.start {
            Start::Oldest => (None, None),
            Start::After(offset) => (Some(offset), None),
            Start::Resume(cursor) => (Some(cursor.offset), Some(cursor.trims_before)),
        };
        let (limit, max_bytes) = (Some(read.max_events), Some(read.max_bytes));
        let skip_reserved = read.skips_reserved.then_some(true);
        let mark = read.start.mark();
        Self { pattern: read.pattern, after, trims_before, mark, limit, max_bytes, skip_reserved }
    }
}

impl TryFrom<ReadQuery> for Read {
    type Error = Problem;

    fn try_from(query: ReadQuery) -> Result<Self, Problem> {
        let start = match (query.after, query.trims_before, query.mark) {
            (None, None, None) => Start::Oldest,
            (None, ..) => {
                return Err(Problem::new(Code::Invalid, "trims_before or mark needs after"));
            }
            (Some(offset), None, None) => Start::After(offset),
            (Some(offset), trims_before, mark) => {
                Cursor::new(offset.max(0), trims_before.unwrap_or(0)).marked(mark).into()
            }
        };
        let mut read = Self::new(query.pattern).start(start);
        read.max_events = query.limit.unwrap_or(read.max_events);
        read.max_bytes = query.max_bytes.unwrap_or(read.max_bytes);
        Ok(read.skip_reserved(query.skip_reserved.unwrap_or(false)))
    }
}

/// A cursor as the id of a server-sent event: its offset, `-` and its trims if there were any, and `@`
/// and its mark if it has one.
pub fn event_id(Cursor { offset, trims_before, mark, .. }: Cursor) -> String {
    let mut id = offset.to_string();
    if trims_before != 0 {
        id = format!("{id}-{trims_before}");
    }
    match mark {
        Some(mark) => format!("{id}@{}", String::from(mark)),
        None => id,
    }
}

pub fn cursor_of(event_id: &str) -> Option<Cursor> {
    let (place, mark) = match event_id.split_once('@') {
        Some((place, mark)) => (place, Some(mark.to_owned().try_into().ok()?)),
        None => (event_id, None),
    };
    let (offset, trims) = place.split_once('-').unwrap_or((place, "0"));
    Some(Cursor::new(offset.parse().ok()?, trims.parse().ok()?).marked(mark))
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct HeadQuery {
    /// Wait until the head may be past this offset.
    pub past: Option<i64>,
    /// For how long, up to a minute, which is the default.
    pub wait_ms: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Head {
    /// The last offset given out, or 0.
    pub head: i64,
}

/// Give one of `through`, `older_than_ms` and `max_bytes`.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct TrimRequest {
    pub pattern: Pattern,
    /// Remove events up to and including this offset.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub through: Option<i64>,
    /// Remove events older than this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub older_than_ms: Option<u64>,
    /// Remove each stream's oldest events, until its payloads come to no more than this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_size: Option<u64>,
    /// Remove even what a consumer has yet to commit.
    #[serde(default)]
    pub force: bool,
}

impl From<Trim> for TrimRequest {
    fn from(Trim { pattern, cutoff, force, .. }: Trim) -> Self {
        let (through, older_than_ms) = match cutoff {
            Cutoff::Through(offset) => (Some(offset), None),
            Cutoff::OlderThan(age) => (None, Some(millis(age))),
        };
        Self { pattern, through, older_than_ms, max_size: None, force }
    }
}

impl TrimRequest {
    pub async fn apply(self, log: &(impl Log + ?Sized)) -> Result<Trimmed, Problem> {
        let trim = match (self.through, self.older_than_ms, self.max_size) {
            (Some(offset), None, None) => Trim::through(self.pattern, offset),
            (None, Some(age), None) => Trim::older_than(self.pattern, Duration::from_millis(age)),
            (None, None, Some(_)) => {
                let mut retention = Retention::new(self.pattern);
                retention.max_size = self.max_size;
                retention.force = self.force;
                return Ok(retention.apply(log).await?);
            }
            _ => {
                return Err(Problem::new(
                    Code::Invalid,
                    "give one of through, older_than_ms and max_size",
                ));
            }
        };
        Ok(log.trim(trim.force(self.force)).await?)
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct TapQuery {
    /// The streams: a name, in which `*` matches any text. By default, all.
    #[serde(default = "Pattern::all")]
    pub pattern: Pattern,
    /// Only messages with these outcomes, parted by commas.
    pub outcome: Option<String>,
    /// Only messages that this station sent or took.
    pub station: Option<String>,
}

impl From<Filter> for TapQuery {
    fn from(Filter { subject, outcomes, station, .. }: Filter) -> Self {
        let words: Vec<_> = outcomes.iter().map(Outcome::to_string).collect();
        let outcome = Some(words.join(",")).filter(|words| !words.is_empty());
        Self { pattern: subject.unwrap_or_else(Pattern::all), outcome, station }
    }
}

impl TryFrom<TapQuery> for Filter {
    type Error = Problem;

    fn try_from(TapQuery { pattern, outcome, station }: TapQuery) -> Result<Self, Problem> {
        let mut filter = station.into_iter().fold(Self::default().subject(pattern), Self::station);
        let words = outcome.iter().flat_map(|words| words.split(','));
        filter.outcomes = words.map(str::parse).collect::<Result<_, _>>()?;
        Ok(filter)
    }
}
