//! The replica's side, as a state machine over the subscriptions of one table.
//!
//! Subscriptions share rows, so those that are live must all be at one cursor: they advance
//! together. One that bootstraps is staged apart. When its rows are of a state that the server had,
//! whichever of it and the live ones is behind pulls up to the other, and then it joins them.
//! Once all are live, the pulls also ask for proof: of the rows, and of the writes that were sent.

use serde_json::value::RawValue;
use thalweg_wire::Pattern;

use crate::{
    Access, Ask, Body, Cursor, Position, Proof, Reply, Request, Subscription, Verification, scopes,
    subscription::Phase,
};

/// One run of catching up on one table. All that must outlive it is in the [`Subscription`]s, which
/// each method takes: all of that table's, always in the same order.
#[derive(Clone, Debug, Default)]
pub struct Catchup {
    /// The head when this run first heard from the server. A fixed goal, so that a run ends even
    /// under constant writes.
    goal: Option<i64>,
    /// Whether the live subscriptions are owed a pull, so that a long bootstrap does not stall
    /// them.
    is_live_turn: bool,
    /// The head at the last such pull. No more are owed until it moves.
    live_head: Option<i64>,
    /// The last scope that this run has verified, and whether that was all of them.
    verified: String,
    is_verified: bool,
    /// The ids of the writes to ask about.
    writes: Vec<String>,
    /// Whether the last page fell short of the head, and so brought no proof. A run that has reached its
    /// goal then ends without.
    is_outrun: bool,
}

/// What a reply means for the replica. It must all be stored in one transaction, with the
/// subscriptions.
///
/// After the effects, the replica drops what no subscription has a use for: visible rows that none
/// [holds](Subscription::holds), staged rows likewise, and held changes once none
/// [is inside a commit](Subscription::is_inside_commit).
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Step {
    /// In order.
    pub effects: Vec<Effect>,
    /// The subscriptions that were reset, were revoked or failed.
    pub notices: Vec<Notice>,
    /// The id of each write that was asked about, and whether the rows now hold it.
    pub writes: Vec<(String, bool)>,
    /// What the rows are to be compared with, after the effects.
    pub verification: Option<Verification>,
}

/// Why a reply was not taken.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReplyError {
    /// It is an old one. Ask again.
    #[error("the server's reply is to another request")]
    Stale,
    /// It is from another store than the rows are, or may be. Taking it would delete them. To do so
    /// all the same, have the subscriptions [start over](Subscription::start_over).
    #[error("the reply is from another store than the replica's rows are")]
    OtherStore,
}

/// Word that a subscription does not go on from where it was.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Notice {
    /// The subscription.
    pub id: String,
    /// Why, as its [`SubscriptionCatchup`](thalweg_wire::SubscriptionCatchup) has it.
    pub reason_code: String,
    /// Whether it starts afresh. If not, it has stopped.
    pub is_reset: bool,
}

/// Something to do to a replica's rows. Changes are as [`ChangeEvent`](thalweg_store::ChangeEvent)
/// reads them.
#[derive(Debug)]
pub enum Effect {
    /// Apply changes to the rows that are staged for a subscription.
    Stage {
        /// The subscription.
        id: String,
        /// The changes.
        changes: Vec<Box<RawValue>>,
    },
    /// Keep part of a commit out of sight.
    Hold(Vec<Box<RawValue>>),
    /// Apply what is held, and then these changes, to the visible rows of these scopes.
    Apply {
        /// Changes to any other scope are left out.
        scopes: Vec<Pattern>,
        /// The changes.
        changes: Vec<Box<RawValue>>,
    },
    /// Replace the visible rows in a subscription's effective scopes with those staged for it.
    Promote {
        /// The subscription.
        id: String,
    },
}

fn live_cursors(subscriptions: &[Subscription]) -> Option<(Cursor, Cursor)> {
    subscriptions.iter().find_map(|subscription| match subscription.phase {
        Phase::Live { cursor, fetched } => Some((cursor, fetched)),
        _ => None,
    })
}

/// The subscription whose bootstrap is under way or next. They take turns, a whole one each.
fn newcomer(subscriptions: &[Subscription]) -> Option<usize> {
    let fresh = || subscriptions.iter().position(|subscription| subscription.phase == Phase::Fresh);
    subscriptions.iter().position(Subscription::is_staged).or_else(fresh)
}

/// The cursor of a staged subscription whose rows are of a state that the server had.
fn ready_at(subscription: &Subscription) -> Option<Cursor> {
    match subscription.phase {
        Phase::Staged { position: Position { cursor, resume: None }, is_whole: true } => {
            Some(cursor)
        }
        _ => None,
    }
}

impl Catchup {
    /// Has the next requests ask about the writes with these ids, in place of any before. Once in a run it
    /// also asks about `last`, which the store is known to have taken, to learn whether it has gone back.
    pub fn ask_about(&mut self, writes: Vec<String>, last: Option<String>) {
        self.writes = writes;
        let is_due = !self.is_verified && self.writes.is_empty();
        self.writes.extend(last.filter(|_| is_due));
    }

    /// Whether every active subscription is complete, and has all that the server had when this
    /// run began.
    pub fn is_caught_up(&self, subscriptions: &[Subscription]) -> bool {
        let is_proven = self.is_verified && self.writes.is_empty();
        let is_done = |(cursor, _): (Cursor, Cursor)| {
            self.goal.is_some_and(|goal| cursor.offset >= goal) && (is_proven || self.is_outrun)
        };
        newcomer(subscriptions).is_none() && live_cursors(subscriptions).is_none_or(is_done)
    }

    /// What to ask next, unless no subscription is active. It asks for a mebibyte and does not
    /// wait.
    pub fn request(&self, subscriptions: &[Subscription]) -> Option<Request> {
        let live = live_cursors(subscriptions);
        let of_live = |until| {
            live.map(|(_, fetched)| (None, Some(Position { cursor: fetched, resume: None }), until))
        };
        let (staged, from, until) = match newcomer(subscriptions)
            .map(|index| (index, &subscriptions[index]))
        {
            None => of_live(None)?,
            Some((index, newcomer)) => {
                let meeting = live.map(|(cursor, _)| cursor.offset);
                let from = match &newcomer.phase {
                    Phase::Staged { position, .. } => Some(position.clone()),
                    _ => None,
                };
                let own = (Some(index), from, meeting.filter(|&offset| offset > newcomer.offset()));
                match ready_at(newcomer) {
                    Some(ready) if meeting.is_some_and(|offset| offset <= ready.offset) => {
                        of_live(Some(ready.offset))?
                    }
                    None if self.is_live_turn => of_live(None).unwrap_or(own),
                    _ => own,
                }
            }
        };
        let ask = |(index, subscription): (usize, &Subscription)| Ask {
            scopes: subscription.scopes.clone(),
            granted: subscription.effective_scopes().to_vec(),
            is_served: staged.map_or(subscription.is_live(), |staged| staged == index),
            first_key: subscription.first_key().to_owned(),
        };
        let asks = subscriptions
            .iter()
            .enumerate()
            .filter(|(_, subscription)| subscription.is_active())
            .map(ask)
            .collect();
        // Until then, some of the visible rows are of another cursor.
        let are_all_live = newcomer(subscriptions).is_none();
        Some(Request {
            nonce: 0,
            table: subscriptions.first()?.table().to_owned(),
            asks,
            from,
            until,
            max_bytes: 1 << 20,
            wait_ms: 0,
            verify_after: (are_all_live && !self.is_verified).then(|| self.verified.clone()),
            writes: if are_all_live { self.writes.clone() } else { Vec::new() },
        })
    }

    /// Takes the reply to `request`, which was made from these same subscriptions.
    /// After an error, nothing has changed.
    pub fn apply(
        &mut self,
        subscriptions: &mut [Subscription],
        request: &Request,
        reply: Reply,
    ) -> Result<Step, ReplyError> {
        if reply.nonce != request.nonce || reply.grants.len() != request.asks.len() {
            return Err(ReplyError::Stale);
        }
        if is_from_another_store(subscriptions, request, &reply) {
            return Err(ReplyError::OtherStore);
        }
        let before = subscriptions.to_vec();
        let mut served = Vec::new();
        let active = subscriptions.iter_mut().filter(|subscription| subscription.is_active());
        for ((subscription, ask), access) in active.zip(&request.asks).zip(reply.grants) {
            if regrant(subscription, access) && ask.is_served {
                served.push(subscription);
            }
        }

        let (mut step, was_live_pull) =
            (Step::default(), served.first().is_some_and(|one| one.is_live()));
        self.is_live_turn = false;
        match reply.body {
            Body::Page { changes, next, is_whole } if !served.is_empty() => {
                // Only while the cursor stands still, at the pin. In the replay the two must meet.
                let is_scan = next.resume.is_some()
                    && request.from.as_ref().is_none_or(|from| from.cursor == next.cursor);

                self.is_live_turn =
                    is_scan && self.live_head.replace(reply.head) != Some(reply.head);
                self.goal = Some(self.goal.unwrap_or(reply.head).min(reply.head));
                served.iter_mut().for_each(|one| one.store = reply.store.or(one.store));
                step.effects.push(advance(&mut served, changes, next, is_whole));
                step.effects.extend(meet(subscriptions, was_live_pull, reply.head));
                self.is_outrun = request.wants_proof() && reply.proof.is_none();
                if let Some(proof) = reply.proof.filter(|_| newcomer(subscriptions).is_none()) {
                    self.take_proof(proof, request, &mut step);
                }
            }
            Body::Reset(reason_code) => {
                served.iter_mut().for_each(|subscription| subscription.reset(&reason_code))
            }
            _ => {}
        }

        let stopped = subscriptions
            .iter()
            .zip(before)
            .filter(|(now, then)| now.phase != then.phase && !now.is_staged() && !now.is_live())
            .filter(|(now, _)| !now.is_repair());
        let notice = |(now, _): (&Subscription, _)| {
            let (id, reason_code) = (now.id().to_owned(), now.reason_code.clone()?);
            Some(Notice { id, reason_code, is_reset: now.is_active() })
        };
        step.notices = stopped.filter_map(notice).collect();
        Ok(step)
    }

    fn take_proof(&mut self, proof: Proof, request: &Request, step: &mut Step) {
        step.writes = request.writes.iter().cloned().zip(proof.writes).collect();
        self.writes.clear();
        if let Some((after, checksums)) = request.verify_after.clone().zip(proof.checksums) {
            let verification = Verification { after, checksums };
            match verification.range() {
                (_, Some(last)) => last.clone_into(&mut self.verified),
                (_, None) => self.is_verified = true,
            }
            step.verification = Some(verification);
        }
    }
}

fn is_from_another_store(subscriptions: &[Subscription], request: &Request, reply: &Reply) -> bool {
    let Some(answering) = reply.store else { return false };
    if subscriptions.iter().any(|one| one.store.is_some_and(|known| known != answering)) {
        return true;
    }
    // Rows that were pulled before stores were told apart are known only by their cursor. A store that
    // cannot go on from that may be their own, restored or trimmed, but only a person can say so.
    let active = subscriptions.iter().filter(|one| one.is_active());
    let mut served = active.zip(&request.asks).filter(|(_, ask)| ask.is_served);
    matches!(reply.body, Body::Reset(_))
        && served.any(|(one, _)| one.store.is_none() && one.is_live())
}

/// Takes what a subscription may have now. Returns whether it goes on from where it was.
fn regrant(subscription: &mut Subscription, access: Access) -> bool {
    let offset = subscription.offset();
    let (phase, reason_code) = match access {
        Access::Failed(reason_code) => (Phase::Failed { offset }, reason_code),
        Access::Scopes(now) => {
            let is_wider = subscription.phase != Phase::Fresh
                && !scopes::includes(subscription.effective_scopes(), &now);
            match (subscription.effective.insert(now).is_empty(), is_wider) {
                (true, _) => (Phase::Revoked { offset }, "scope_revoked".to_owned()),
                (_, true) => (Phase::Fresh, "scopes_changed".to_owned()),
                _ => return true,
            }
        }
    };
    (subscription.phase, subscription.reason_code) = (phase, Some(reason_code));
    false
}

/// Moves the served subscriptions past a page. They are the live ones, or a single other.
fn advance(
    served: &mut [&mut Subscription],
    changes: Vec<Box<RawValue>>,
    next: Position,
    is_whole: bool,
) -> Effect {
    let Phase::Live { cursor, .. } = served[0].phase else {
        served[0].phase = Phase::Staged { position: next, is_whole };
        return Effect::Stage { id: served[0].id().to_owned(), changes };
    };
    let phase =
        Phase::Live { cursor: if is_whole { next.cursor } else { cursor }, fetched: next.cursor };
    served.iter_mut().for_each(|subscription| subscription.phase = phase.clone());
    let scopes = scopes::union(
        served.iter().flat_map(|subscription| subscription.effective_scopes().to_vec()),
    );
    if is_whole { Effect::Apply { scopes, changes } } else { Effect::Hold(changes) }
}

/// Lets the newcomer join the live subscriptions if they have met. The side that has just pulled is
/// known to be of the server's history, so if the two cannot meet, the other is not.
fn meet(subscriptions: &mut [Subscription], was_live_pull: bool, head: i64) -> Option<Effect> {
    let index = newcomer(subscriptions)?;
    let ready = ready_at(&subscriptions[index])?;
    let live = live_cursors(subscriptions).map_or(ready, |(cursor, _)| cursor);
    if live == ready {
        // Part of a commit that was held lacks the newcomer's scopes, so it is fetched again.
        let phase = Phase::Live { cursor: ready, fetched: ready };
        subscriptions
            .iter_mut()
            .filter(|other| other.is_live())
            .for_each(|other| other.phase = phase.clone());
        (subscriptions[index].phase, subscriptions[index].reason_code) = (phase, None);
        return Some(Effect::Promote { id: subscriptions[index].id().to_owned() });
    }
    if live.offset == ready.offset || live.offset.max(ready.offset) > head {
        let is_stale = |(at, other): &(usize, &mut Subscription)| {
            if was_live_pull { *at == index } else { other.is_live() }
        };
        subscriptions
            .iter_mut()
            .enumerate()
            .filter(is_stale)
            .for_each(|(_, stale)| stale.reset("history_changed"));
    }
    None
}
