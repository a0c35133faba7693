//! The units that a pump holds, and their leases.

use std::{
    collections::{BTreeMap, HashSet, VecDeque},
    time::Duration,
};

use tokio::time::Instant;

use crate::{Delivery, Lease, Origin, Receipt, Ticket, Verdict};

pub(super) struct Holdings {
    lease: Duration,
    held: BTreeMap<Receipt, Holding>,
    /// Those not yet received.
    buffer: VecDeque<Delivery>,
    receipts: u64,
    next_review: Option<Instant>,
}

pub(super) struct Holding {
    pub(super) ticket: Ticket,
    pub(super) attempt: u32,
    origin: Origin,
    pub(super) claimed_at: Instant,
    /// A lease after the worker last spoke for it. `None` while it is in the buffer.
    wanted_until: Option<Instant>,
    /// The earliest that its lease in the queue can end.
    leased_until: Instant,
}

impl Holdings {
    pub(super) fn new(lease: Duration) -> Self {
        Self {
            lease,
            held: BTreeMap::new(),
            buffer: VecDeque::new(),
            receipts: 0,
            next_review: None,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.held.len()
    }

    pub(super) fn has_buffered(&self) -> bool {
        !self.buffer.is_empty()
    }

    pub(super) fn buffered(&self) -> usize {
        self.buffer.len()
    }

    pub(super) fn origin(&self, receipt: Receipt) -> Origin {
        self.held.get(&receipt).map(|held| held.origin.clone()).unwrap_or_default()
    }

    /// When the unit that has been held longest was claimed.
    pub(super) fn oldest(&self) -> Option<Instant> {
        self.held.values().next().map(|held| held.claimed_at)
    }

    /// When [`review`](Self::review) is next due.
    pub(super) fn next_review(&self) -> Option<Instant> {
        self.next_review.filter(|_| !self.held.is_empty())
    }

    /// Takes a lease from a claim that was sent at `asked_at`.
    pub(super) fn add(
        &mut self,
        Lease { ticket, unit, attempt, key, parent }: Lease,
        asked_at: Instant,
    ) {
        if self.held.is_empty() {
            self.next_review = Some(asked_at + self.lease / 4);
        }
        self.receipts += 1;
        let receipt = Receipt::new(self.receipts);
        self.held.insert(
            receipt,
            Holding {
                ticket,
                attempt,
                origin: Origin { number: Some(ticket.number), key, parent },
                claimed_at: asked_at,
                wanted_until: None,
                leased_until: asked_at + self.lease,
            },
        );
        self.buffer.push_back(Delivery { unit, receipt, deliveries: attempt });
    }

    pub(super) fn deliver(&mut self, max: usize, now: Instant) -> Vec<Delivery> {
        let deliveries: Vec<_> = self.buffer.drain(..max.min(self.buffer.len())).collect();
        for delivery in &deliveries {
            self.held
                .entry(delivery.receipt)
                .and_modify(|held| held.wanted_until = Some(now + self.lease));
        }
        deliveries
    }

    /// Returns whether the receipt is still good.
    pub(super) fn renew(&mut self, receipt: Receipt, now: Instant) -> bool {
        let wanted = self.held.get_mut(&receipt).and_then(|held| held.wanted_until.as_mut());
        wanted.filter(|until| now < **until).map(|until| *until = now + self.lease).is_some()
    }

    /// Lets go of a unit, if the receipt is still good.
    pub(super) fn take(&mut self, receipt: Receipt, now: Instant) -> Option<Holding> {
        self.renew(receipt, now).then(|| self.held.remove(&receipt)).flatten()
    }

    /// Lets go of the buffered units, or of all.
    pub(super) fn release(&mut self, all: bool) -> Vec<(Ticket, Verdict)> {
        self.buffer.clear();
        let released = self.held.extract_if(.., |_, held| all || held.wanted_until.is_none());
        released.map(|(_, held)| (held.ticket, Verdict::HandBack)).collect()
    }

    /// Lets go of the buffered units after the first so many.
    pub(super) fn release_beyond(&mut self, kept: usize) -> Vec<(Ticket, Verdict)> {
        let surplus = self.buffer.drain(kept.min(self.buffer.len())..);
        let released = surplus.filter_map(|delivery| self.held.remove(&delivery.receipt));
        released.map(|held| (held.ticket, Verdict::HandBack)).collect()
    }

    /// Forgets the units that the queue says are no longer ours.
    pub(super) fn lose(&mut self, stale: Vec<Ticket>) {
        if !stale.is_empty() {
            let stale: HashSet<_> = stale.into_iter().collect();
            self.held.retain(|_, held| !stale.contains(&held.ticket));
            self.buffer.retain(|delivery| self.held.contains_key(&delivery.receipt));
        }
    }

    /// Four times a lease: forgets the units that the worker has gone silent on, and returns
    /// renewals for those that are wanted longer than they are leased.
    pub(super) fn review(&mut self, now: Instant) -> Vec<(Ticket, Verdict)> {
        if self.next_review().is_none_or(|due| now < due) {
            return Vec::new();
        }
        self.next_review = Some(now + self.lease / 4);
        self.held.retain(|_, held| held.wanted_until.is_none_or(|until| now < until));
        let renewal = |held: &mut Holding| {
            let wanted = held.wanted_until.unwrap_or(now + self.lease);
            (wanted > held.leased_until).then(|| {
                held.leased_until = wanted;
                (held.ticket, Verdict::Renew(wanted - now))
            })
        };
        self.held.values_mut().filter_map(renewal).collect()
    }
}
