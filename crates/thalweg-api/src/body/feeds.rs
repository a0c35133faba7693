use std::time::Duration;

use base64::{Engine, engine::general_purpose::STANDARD};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use thalweg_feed::{
    Claim, Claimed, DeadLetter, DeadLetters, Depth, Lease, Push, Ticket, Unit, Verdict,
};
use thalweg_wire::limits;

use super::millis;
use crate::{Code, Problem};

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct FeedQuery {
    pub feed: String,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct PushOnceQuery {
    pub feed: String,
    /// A name that no other sender will choose.
    pub sender: String,
    /// Higher for each new push of that sender.
    pub sequence: i64,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FeedInfo {
    pub name: String,
    #[serde(flatten)]
    pub depth: Depth,
}

/// A piece of work. Its body is in `body` if it is plain text, and otherwise in `body_base64`.
#[derive(Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "openapi", schema(as = Unit))]
pub struct UnitBody {
    /// A label, which need not be unique.
    pub id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body_base64: Option<String>,
    /// In a push, how long before it is ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delay_ms: Option<u64>,
    /// Units that share one run one at a time, in order.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The highest is claimed first. 0 by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub priority: Option<i16>,
    /// In a push, has it dropped if the newest unit with the same is still waiting.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unique_key: Option<String>,
    /// The offset of the event that caused it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<i64>,
}

impl From<Unit> for UnitBody {
    fn from(Unit { id, body }: Unit) -> Self {
        // JSON spends six bytes on most control characters.
        let is_plain = body.iter().all(|&byte| byte >= b' ' || b"\t\n\r".contains(&byte));
        let (body, body_base64) = match std::str::from_utf8(&body) {
            Ok(text) if is_plain => (Some(text.to_owned()), None),
            _ => (None, Some(STANDARD.encode(body))),
        };
        Self { id, body, body_base64, ..Self::default() }
    }
}

impl TryFrom<UnitBody> for Unit {
    type Error = Problem;

    fn try_from(UnitBody { id, body, body_base64, .. }: UnitBody) -> Result<Self, Problem> {
        let body = match (body, body_base64) {
            (Some(text), None) => Ok(text.into_bytes()),
            (None, Some(text)) => {
                STANDARD.decode(text).map_err(|error| format!("body_base64: {error}"))
            }
            _ => Err("a unit has either body or body_base64".to_owned()),
        };
        Ok(Self::new(id, body.map_err(|detail| Problem::new(Code::Invalid, detail))?))
    }
}

impl From<Push> for UnitBody {
    fn from(Push { unit, delay, key, priority, unique_key, parent, .. }: Push) -> Self {
        let delay_ms = Some(millis(delay)).filter(|&delay| delay > 0);
        let priority = Some(priority).filter(|&priority| priority != 0);
        Self { delay_ms, key, priority, unique_key, parent, ..unit.into() }
    }
}

impl TryFrom<UnitBody> for Push {
    type Error = Problem;

    fn try_from(mut body: UnitBody) -> Result<Self, Problem> {
        let UnitBody { delay_ms, priority, parent, .. } = body;
        let (key, unique_key) = (body.key.take(), body.unique_key.take());
        let mut push =
            Self::delayed(body.try_into()?, Duration::from_millis(delay_ms.unwrap_or(0)));
        push.key = key;
        push.priority = priority.unwrap_or(0);
        push.unique_key = unique_key;
        push.parent = parent;
        Ok(push)
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct ClaimRequest {
    /// The most units to lease, up to 10,000.
    pub max: usize,
    pub lease_ms: u64,
    /// The attempts after which a unit whose lease lapses is buried.
    pub attempt_cap: u32,
    /// Whether the claimant holds no unit.
    pub is_idle: bool,
}

impl Default for ClaimRequest {
    fn default() -> Self {
        Claim::new(1, Duration::from_secs(30), 10).into()
    }
}

impl From<Claim> for ClaimRequest {
    fn from(Claim { max, lease, attempt_cap, is_idle, .. }: Claim) -> Self {
        Self { max, lease_ms: millis(lease), attempt_cap, is_idle }
    }
}

impl From<ClaimRequest> for Claim {
    fn from(ClaimRequest { max, lease_ms, attempt_cap, is_idle }: ClaimRequest) -> Self {
        Self::new(max.min(10_000), Duration::from_millis(lease_ms), attempt_cap).idle(is_idle)
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ClaimAnswer {
    pub leases: Vec<LeaseBody>,
    /// Whether the one unit has lapsed before. Claim no more until it is settled.
    pub is_alone: bool,
    /// Whether a lapsed unit waits for a claimant that holds nothing.
    #[serde(default)]
    pub wants_idle_claimant: bool,
    /// How many lapsed units the claim buried.
    pub buried: u64,
    /// When a delay or a lease next runs out. That is not news, so claim again by then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_due_ms: Option<u64>,
    /// What to wait past.
    pub news: i64,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "openapi", schema(as = Lease))]
pub struct LeaseBody {
    pub ticket: Ticket,
    pub unit: UnitBody,
    /// Which attempt this is, counted from 1.
    pub attempt: u32,
}

impl From<Claimed> for ClaimAnswer {
    fn from(
        Claimed { leases, is_alone, wants_idle_claimant, buried, next_due, news, .. }: Claimed,
    ) -> Self {
        let lease = |Lease { ticket, unit, attempt, key, parent, .. }| LeaseBody {
            ticket,
            unit: UnitBody { key, parent, ..unit.into() },
            attempt,
        };
        let leases = leases.into_iter().map(lease).collect();
        Self {
            leases,
            is_alone,
            wants_idle_claimant,
            buried,
            next_due_ms: next_due.map(millis),
            news,
        }
    }
}

impl TryFrom<ClaimAnswer> for Claimed {
    type Error = Problem;

    fn try_from(answer: ClaimAnswer) -> Result<Self, Problem> {
        let mut claimed = Self::default();
        for LeaseBody { ticket, unit, attempt } in answer.leases {
            let Push { unit, key, parent, .. } = unit.try_into()?;
            let mut lease = Lease::new(ticket, unit, attempt);
            lease.key = key;
            lease.parent = parent;
            claimed.leases.push(lease);
        }
        (claimed.is_alone, claimed.buried, claimed.news) =
            (answer.is_alone, answer.buried, answer.news);
        claimed.wants_idle_claimant = answer.wants_idle_claimant;
        claimed.next_due = answer.next_due_ms.map(Duration::from_millis);
        Ok(claimed)
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Settlement {
    pub ticket: Ticket,
    pub verdict: VerdictBody,
}

/// What is to become of a leased unit.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "openapi", schema(as = Verdict))]
#[serde(rename_all = "snake_case")]
pub enum VerdictBody {
    /// It leaves the feed.
    Done,
    /// Its lease now ends after this long.
    RenewMs(u64),
    /// It is ready at once, and this attempt is not counted.
    HandBack,
    /// It is ready after this long, and this attempt is not counted.
    PostponeMs(u64),
    /// It failed, and is ready again after this long.
    RetryMs(u64),
    /// It failed for the last time, for this reason.
    Bury(String),
    /// The same, and the later units of its key go on without it.
    Skip(String),
}

impl TryFrom<(Ticket, Verdict)> for Settlement {
    type Error = Problem;

    fn try_from((ticket, verdict): (Ticket, Verdict)) -> Result<Self, Problem> {
        let verdict = match verdict {
            Verdict::Done => VerdictBody::Done,
            Verdict::Renew(lease) => VerdictBody::RenewMs(millis(lease)),
            Verdict::HandBack => VerdictBody::HandBack,
            Verdict::Retry(delay) => VerdictBody::RetryMs(millis(delay)),
            Verdict::Bury(reason) => VerdictBody::Bury(thalweg_feed::engine::storable(&reason)),
            Verdict::Postpone(delay) => VerdictBody::PostponeMs(millis(delay)),
            Verdict::Skip(reason) => VerdictBody::Skip(thalweg_feed::engine::storable(&reason)),
            other => return Err(Problem::new(Code::Invalid, format!("cannot send {other:?}"))),
        };
        Ok(Self { ticket, verdict })
    }
}

impl From<Settlement> for (Ticket, Verdict) {
    fn from(Settlement { ticket, verdict }: Settlement) -> Self {
        let verdict = match verdict {
            VerdictBody::Done => Verdict::Done,
            VerdictBody::RenewMs(lease) => Verdict::Renew(Duration::from_millis(lease)),
            VerdictBody::HandBack => Verdict::HandBack,
            VerdictBody::RetryMs(delay) => Verdict::Retry(Duration::from_millis(delay)),
            VerdictBody::Bury(reason) => Verdict::Bury(reason),
            VerdictBody::PostponeMs(delay) => Verdict::Postpone(Duration::from_millis(delay)),
            VerdictBody::Skip(reason) => Verdict::Skip(reason),
        };
        (ticket, verdict)
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Settled {
    /// The tickets that were no longer good, and have had no effect.
    pub stale: Vec<Ticket>,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct NewsQuery {
    pub feed: String,
    /// The `news` of the last claim.
    pub past: i64,
    /// How long to wait, up to a minute, which is the default.
    pub wait_ms: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct DeadQuery {
    pub feed: String,
    /// Begin after this number.
    pub after: Option<i64>,
    /// 100 by default.
    pub limit: Option<usize>,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "openapi", schema(as = DeadLetter))]
pub struct DeadLetterBody {
    pub number: i64,
    pub unit: UnitBody,
    pub reason: String,
    pub attempts: u32,
    pub buried_at: DateTime<Utc>,
}

impl From<DeadLetter> for DeadLetterBody {
    fn from(DeadLetter { number, unit, key, reason, attempts, buried_at, .. }: DeadLetter) -> Self {
        let buried_at = DateTime::from_timestamp(buried_at, 0).unwrap_or_default();
        Self { number, unit: UnitBody { key, ..unit.into() }, reason, attempts, buried_at }
    }
}

impl TryFrom<DeadLetterBody> for DeadLetter {
    type Error = Problem;

    fn try_from(letter: DeadLetterBody) -> Result<Self, Problem> {
        let DeadLetterBody { number, unit, reason, attempts, buried_at } = letter;
        let Push { unit, key, .. } = unit.try_into()?;
        let mut letter = Self::new(number, unit, reason, attempts, buried_at.timestamp());
        letter.key = key;
        Ok(letter)
    }
}

/// Dead letters: all of them, or those with these numbers.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Choice {
    #[serde(default)]
    pub all: bool,
    #[serde(default, deserialize_with = "limits::at_most::<{ limits::MAX_BATCH_ITEMS }, _, _>")]
    pub numbers: Vec<i64>,
}

impl From<DeadLetters> for Choice {
    fn from(which: DeadLetters) -> Self {
        match which {
            DeadLetters::All => Self { all: true, numbers: Vec::new() },
            DeadLetters::Numbered(numbers) => Self { all: false, numbers },
        }
    }
}

impl TryFrom<Choice> for DeadLetters {
    type Error = Problem;

    fn try_from(Choice { all, numbers }: Choice) -> Result<Self, Problem> {
        if all && !numbers.is_empty() {
            return Err(Problem::new(Code::Invalid, "give either all or numbers"));
        }
        Ok(if all { Self::All } else { Self::Numbered(numbers) })
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Count {
    pub count: u64,
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;

    proptest! {
        #[test]
        fn any_body_reads_back_and_at_most_doubles(
            body in prop_oneof![vec(any::<u8>(), 0..40), "(?s)[\0\n\"aé]{0,40}".prop_map(String::into_bytes)],
        ) {
            let unit = Unit::new("a", body);
            let json = serde_json::to_string(&UnitBody::from(unit.clone())).unwrap();
            prop_assert!(json.len() <= 2 * unit.body.len() + 32);
            prop_assert_eq!(serde_json::from_str::<UnitBody>(&json).unwrap().try_into(), Ok(unit));
        }
    }
}
