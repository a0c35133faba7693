//! Results on their way to a commit, and who is to blame when one fails.
//!
//! A commit may fail because the sink is down, or because of one result among many. So the units of a failed
//! commit are postponed at no cost, and are then committed one by one. One that fails alone pays an attempt only
//! if the sink has since worked at least once for each other unit that is failing.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use tokio::time::Instant;

use super::{
    Failure,
    failure::Sequel,
    handler::{Member, Name},
};
use crate::{FeedSection, Receipt, Retry};

/// Units that other workers finish are never heard of again, so past this many all are forgotten.
const MAX_SUSPECTS: usize = 100_000;
const LONGEST_REST: Duration = Duration::from_mins(1);

/// A unit that has not failed for this long is taken to have been finished elsewhere.
const OF_LATE: Duration = Duration::from_mins(5);

/// A unit that was in a failed commit.
struct Suspect {
    /// The count of successes when it first failed.
    successes: u64,
    failed_at: Instant,
}

pub(super) struct Batches<T> {
    waiting: VecDeque<(Member, T)>,
    due_at: Option<Instant>,
    successes: u64,
    suspects: HashMap<Name, Suspect>,
    /// While the sink seems down: how long the rest is, and when it ends.
    rest: Option<(Duration, Instant)>,
}

impl<T> Batches<T> {
    pub(super) fn new() -> Self {
        Self {
            waiting: VecDeque::new(),
            due_at: None,
            successes: 0,
            suspects: HashMap::new(),
            rest: None,
        }
    }

    pub(super) fn add(&mut self, member: Member, result: T, section: &FeedSection) {
        self.waiting.push_back((member, result));
        self.due_at.get_or_insert(Instant::now() + section.commit_interval);
        if self.waiting.len() >= section.most_held() {
            self.hurry();
        }
    }

    /// Makes what is waiting due now.
    pub(super) fn hurry(&mut self) {
        self.due_at = (!self.waiting.is_empty()).then(Instant::now);
    }

    pub(super) fn due_at(&self) -> Option<Instant> {
        self.due_at
    }

    /// Until when no more units should be received.
    pub(super) fn resting_until(&self) -> Option<Instant> {
        self.rest.map(|(_, until)| until).filter(|until| Instant::now() < *until)
    }

    /// The next batch, if one is due. Units that are no longer held are left out.
    pub(super) fn take(
        &mut self,
        is_held: impl Fn(Receipt) -> bool,
    ) -> Option<(Vec<Member>, Vec<T>)> {
        self.due_at.take_if(|at| *at <= Instant::now())?;
        self.waiting.retain(|(member, _)| is_held(member.receipt));
        let is_suspect = |(member, _): &(Member, T)| self.suspects.contains_key(&member.name);
        let batch = if is_suspect(self.waiting.front()?) {
            self.waiting.drain(..1).collect()
        } else {
            let (suspects, others) = self.waiting.drain(..).partition(is_suspect);
            self.waiting = suspects;
            others
        };
        self.hurry();
        Some(batch.into_iter().unzip())
    }

    pub(super) fn succeeded(&mut self, batch: &[Member]) {
        self.successes += 1;
        self.rest = None;
        for member in batch {
            self.suspects.remove(&member.name);
        }
    }

    /// What the failure of their commit means for the units of `batch`.
    pub(super) fn failed(
        &mut self,
        batch: &[Member],
        failure: Failure,
        section: &FeedSection,
    ) -> Failure {
        let gives_up = matches!(failure.sequel, Sequel::Retry(Retry::Never));
        let is_deserved = match batch {
            _ if matches!(failure.sequel, Sequel::Halt) => true,
            [member] => gives_up || self.is_to_blame(&member.name),
            _ => false,
        };
        if self.suspects.len() >= MAX_SUSPECTS {
            self.suspects.clear();
        }
        for Member { name, attempt, .. } in batch {
            if is_deserved && (gives_up || *attempt >= section.attempt_cap) {
                // It is buried, and so no sign that the sink is down.
                self.suspects.remove(name);
            } else {
                let successes = self.suspects.get(name).map_or(self.successes, |old| old.successes);
                self.suspects
                    .insert(name.clone(), Suspect { successes, failed_at: Instant::now() });
            }
        }
        if is_deserved {
            return failure;
        }
        let length = match (self.rest, failure.sequel) {
            (_, Sequel::Retry(Retry::After(asked) | Retry::Uncounted(asked))) => asked,
            (Some((length, _)), _) if self.resting_until().is_some() => length,
            (Some((length, _)), _) => length.saturating_mul(2).min(LONGEST_REST),
            (None, _) => section.backoff,
        };
        let length = length.max(Duration::from_millis(10));
        self.rest = Some((length, Instant::now() + length.min(LONGEST_REST)));
        Failure::postpone(length, failure)
    }

    fn is_to_blame(&self, name: &Name) -> bool {
        let Some(suspect) = self.suspects.get(name) else { return false };
        let is_failing = |(other, as_of): &(&Name, &Suspect)| {
            *other != name && as_of.failed_at.elapsed() < OF_LATE
        };
        let successes = (self.successes - suspect.successes) as usize;
        self.suspects.iter().filter(is_failing).nth(successes).is_none()
    }
}
