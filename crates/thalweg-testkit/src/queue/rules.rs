//! The rules of `Queue`, each named for what it shows.
#![allow(missing_docs)]

use std::time::Duration;

use futures::future::join_all;
use thalweg_feed::{
    Claimed, DeadLetters, Depth, FeedErrorKind, Guarantees, Push, Queue, Ticket, Unit, Verdict,
};

pub use super::least::{
    a_delayed_or_failed_unit_comes_late_and_a_renewed_one_not_again,
    a_lease_is_not_changed_by_another_claimants,
    a_unit_that_always_lapses_is_buried_at_the_cap_and_its_tickets_go_stale,
};
pub use super::order::*;
use super::{CAP, FEED, LEASE, claim, units};
use crate::{Engine, run::Rig};

fn ids(claimed: &Claimed) -> Vec<&str> {
    claimed.leases.iter().map(|lease| &*lease.unit.id).collect()
}

impl<E: Engine<Handle: Queue>> Rig<E> {
    async fn push(&self, ids: &[&str]) {
        self.handle.push(FEED, units(ids)).await.unwrap();
    }

    pub(super) async fn claim(&self, max: usize) -> Claimed {
        self.handle.claim(FEED, claim(max)).await.unwrap()
    }

    pub(super) async fn guarantees(&self) -> Guarantees {
        self.handle.guarantees().await.unwrap()
    }

    /// Returns whether the ticket was good.
    pub(super) async fn settle(&self, ticket: Ticket, verdict: Verdict) -> bool {
        self.handle.settle(FEED, vec![(ticket, verdict)]).await.unwrap().is_empty()
    }

    /// Lets every lease run out, and its grace too.
    pub(super) async fn lapse(&self) {
        self.clock.advance(LEASE);
        self.claim(0).await;
        self.clock.advance(claim(0).grace());
    }

    pub(super) async fn depth(&self) -> [u64; 4] {
        let Depth { ready, delayed, in_flight, dead, .. } = self.handle.depth(FEED).await.unwrap();
        [ready, delayed, in_flight, dead]
    }
}

pub async fn units_come_oldest_first_and_only_from_their_feed<E: Engine<Handle: Queue>>(
    rig: Rig<E>,
) {
    assert_eq!((rig.claim(9).await.leases, rig.depth().await), (vec![], [0; 4]));
    let bytes = Unit::new("é", (0..=255).collect());
    rig.handle
        .push("other", vec![bytes.clone().into(), Unit::new("empty", vec![]).into()])
        .await
        .unwrap();
    rig.push(&["b", "a", "a"]).await;
    rig.clock.rewind(Duration::from_hours(1));
    assert_eq!(ids(&rig.claim(2).await), ["b", "a"]);
    assert_eq!(rig.depth().await, [1, 0, 2, 0]);

    let queue = rig.engine.open().await;
    let leases = queue.claim("other", claim(9)).await.unwrap().leases;
    assert_eq!((&leases[0].unit, leases[0].attempt, leases[1].unit.body.len()), (&bytes, 1, 0));
    assert_eq!(queue.feeds().await.unwrap(), [FEED, "other"]);
}

pub async fn a_bad_push_stores_nothing<E: Engine<Handle: Queue>>(rig: Rig<E>) {
    let sized = |bytes| Push::from(Unit::new("a", vec![0; bytes]));
    for (feed, units, cause) in [
        ("", units(&["a"]), "feed name"),
        (FEED, units(&["a", "\n"]), "unit id"),
        (FEED, vec![sized(1), sized((1 << 20) + 1)], "1048576"),
        (FEED, vec![sized(1 << 20); 64], "67108864"),
    ] {
        let error = rig.handle.push(feed, units).await.unwrap_err();
        assert!(error.kind == FeedErrorKind::Refused && error.reason.contains(cause), "{error}");
    }
    assert_eq!(rig.handle.feeds().await, Ok(vec![]));
    let most = rig.guarantees().await.max_body_bytes;
    let error = rig.handle.push(FEED, vec![sized(most + 1)]).await.unwrap_err();
    assert!(
        error.kind == FeedErrorKind::Refused && error.reason.contains(&most.to_string()),
        "{error}"
    );
    rig.handle.push(FEED, vec![sized(most); 20]).await.unwrap();
    assert!((1..20).contains(&rig.claim(20).await.leases.len()), "a claim is bounded in bytes");
}

pub async fn a_delayed_unit_waits_for_its_time<E: Engine<Handle: Queue>>(rig: Rig<E>) {
    if !rig.guarantees().await.keeps_exact_time {
        return;
    }
    let delayed = |id, delay| Push::delayed(Unit::new(id, vec![]), delay);
    let (minute, instant) = (Duration::from_secs(60), Duration::from_millis(1));
    rig.handle
        .push(FEED, vec![delayed("never", Duration::MAX), delayed("later", minute)])
        .await
        .unwrap();
    rig.clock.advance(minute - instant);
    let early = rig.claim(9).await;
    assert_eq!(
        (ids(&early), early.next_due, rig.depth().await),
        (vec![], Some(instant), [0, 2, 0, 0])
    );
    rig.clock.advance(instant);
    assert_eq!(rig.depth().await, [1, 1, 0, 0]);
    assert_eq!(ids(&rig.claim(9).await), ["later"]);
}

pub async fn an_old_ticket_can_do_nothing<E: Engine<Handle: Queue>>(rig: Rig<E>) {
    if !rig.guarantees().await.fences_tickets {
        return;
    }
    rig.push(&["a"]).await;
    let old = rig.claim(1).await.leases[0].ticket;
    rig.lapse().await;
    let new = rig.claim(1).await.leases[0].ticket;
    let (bury, zero) = (Verdict::Bury("late".into()), Duration::ZERO);
    for verdict in
        [Verdict::Done, Verdict::Renew(zero), Verdict::HandBack, Verdict::Retry(zero), bury]
    {
        assert!(!rig.settle(old, verdict).await);
        assert_eq!((rig.claim(1).await.next_due, rig.depth().await), (Some(LEASE), [0, 0, 1, 0]));
    }
    assert_eq!(rig.handle.settle("other", vec![(new, Verdict::Done)]).await, Ok(vec![new]));
    assert!(rig.settle(new, Verdict::Done).await && !rig.settle(new, Verdict::Done).await);
}

pub async fn a_number_is_not_given_again_once_the_feed_is_empty<E: Engine<Handle: Queue>>(
    rig: Rig<E>,
) {
    rig.push(&["a"]).await;
    let old = rig.claim(1).await.leases[0].ticket;
    assert!(rig.settle(old, Verdict::Done).await);
    rig.engine.open().await.push(FEED, units(&["b"])).await.unwrap();
    assert_ne!(rig.claim(1).await.leases[0].ticket.number, old.number);
    assert!(!rig.settle(old, Verdict::Done).await);
}

pub async fn a_unit_that_kills_its_worker_is_buried_alone_at_the_cap<E: Engine<Handle: Queue>>(
    rig: Rig<E>,
) {
    if !rig.guarantees().await.isolates_lapses {
        return;
    }
    rig.push(&["before", "poison", "after"]).await;
    let (mut poison_deliveries, mut done) = (0, Vec::new());
    while rig.depth().await[..3] != [0; 3] {
        let claimed = rig.claim(9).await;
        assert_eq!(claimed.is_alone, poison_deliveries > 1 && claimed.leases.len() == 1);
        if ids(&claimed).contains(&"poison") {
            poison_deliveries += 1;
            rig.lapse().await;
            if poison_deliveries > 1 {
                let by_a_busy_worker = rig.handle.claim(FEED, claim(9).idle(false)).await;
                assert_eq!(by_a_busy_worker.unwrap().leases, []);
            }
        } else if let Some(lease) = claimed.leases.first() {
            assert!(rig.settle(lease.ticket, Verdict::Done).await);
            done.push(lease.unit.id.clone());
        }
    }
    let dead = rig.handle.dead_letters(FEED, 0, 9).await.unwrap();
    assert_eq!(
        (poison_deliveries, dead.len(), done),
        (CAP, 1, vec!["before".into(), "after".into()])
    );
    assert!(
        dead[0].unit.id == "poison" && dead[0].attempts == CAP && dead[0].reason.contains("lapsed")
    );
}

pub async fn a_lapsed_unit_keeps_no_busy_claimant_from_other_units<E: Engine<Handle: Queue>>(
    rig: Rig<E>,
) {
    if !rig.guarantees().await.isolates_lapses {
        return;
    }
    rig.push(&["lapsed"]).await;
    for _ in 0..2 {
        assert!(!rig.claim(1).await.is_alone);
        rig.lapse().await;
    }
    rig.push(&["a", "b", "c"]).await;
    let claim_while_busy = async || rig.handle.claim(FEED, claim(1).idle(false)).await.unwrap();
    for id in ["a", "b"] {
        let claimed = claim_while_busy().await;
        assert_eq!(ids(&claimed), [id]);
        assert!(claimed.wants_idle_claimant && !claimed.is_alone);
    }
    let by_an_idle_claimant = rig.claim(9).await;
    assert!(ids(&by_an_idle_claimant) == ["lapsed"] && by_an_idle_claimant.is_alone);
    assert!(!claim_while_busy().await.wants_idle_claimant);
}

pub async fn handing_back_costs_no_attempt<E: Engine<Handle: Queue>>(rig: Rig<E>) {
    if !rig.guarantees().await.hands_back_free {
        rig.push(&["a"]).await;
        for attempt in 1..=CAP {
            let lease = rig.claim(1).await.leases.remove(0);
            assert!(lease.attempt == attempt && rig.settle(lease.ticket, Verdict::HandBack).await);
        }
        return assert_eq!(rig.claim(1).await.buried, 1);
    }
    rig.push(&["a", "b"]).await;
    for _ in 0..20 {
        let lease = rig.claim(1).await.leases.remove(0);
        assert_eq!((&*lease.unit.id, lease.attempt), ("a", 1));
        assert!(rig.settle(lease.ticket, Verdict::HandBack).await);
    }
    assert_eq!(rig.depth().await, [2, 0, 0, 0]);
}

pub async fn renewed_work_is_never_rescued<E: Engine<Handle: Queue>>(rig: Rig<E>) {
    rig.push(&["a"]).await;
    let ticket = rig.claim(1).await.leases[0].ticket;
    for _ in 0..20 {
        rig.clock.advance(LEASE / 2);
        assert_eq!(rig.claim(1).await.leases, []);
        assert!(rig.settle(ticket, Verdict::Renew(LEASE)).await);
    }
}

pub async fn a_renewal_that_was_held_up_with_the_claim_still_wins<E: Engine<Handle: Queue>>(
    rig: Rig<E>,
) {
    if !rig.guarantees().await.keeps_exact_time {
        return;
    }
    rig.push(&["a"]).await;
    let ticket = rig.claim(1).await.leases[0].ticket;
    rig.clock.advance(10 * LEASE);
    assert_eq!(rig.claim(1).await.leases, []);
    assert!(rig.settle(ticket, Verdict::Renew(LEASE)).await);
    rig.clock.advance(claim(1).grace());
    assert_eq!(rig.claim(1).await.leases, []);
}

pub async fn any_reason_can_be_stored<E: Engine<Handle: Queue>>(rig: Rig<E>) {
    let largest = Unit::new("é".repeat(256), vec![0; rig.guarantees().await.max_body_bytes]);
    rig.handle.push(FEED, vec![largest.into()]).await.unwrap();
    let ticket = rig.claim(1).await.leases[0].ticket;
    assert!(rig.settle(ticket, Verdict::Bury(format!("\0{}", "é".repeat(5 << 20)))).await);
    let dead = rig.handle.dead_letters(FEED, 0, 9).await.unwrap().remove(0);
    assert_eq!(
        (dead.reason, dead.buried_at),
        (format!("?{}", "é".repeat(2047)), rig.clock.seconds())
    );
}

pub async fn dead_letters_are_listed_redriven_and_purged<E: Engine<Handle: Queue>>(rig: Rig<E>) {
    let queue = &rig.handle;
    rig.push(&["a", "b", "c", "alive"]).await;
    let leases = rig.claim(4).await.leases;
    for lease in &leases[..3] {
        rig.settle(lease.ticket, Verdict::Bury(format!("bad {}", lease.unit.id))).await;
    }
    let letters = queue.dead_letters(FEED, 0, 9).await.unwrap();
    let number =
        |index: usize| letters.get(index).map_or(leases[index].ticket.number, |dead| dead.number);
    let second = queue.dead_letters(FEED, number(0), 1).await.unwrap();
    assert_eq!((second.len(), &*second[0].reason, second[0].attempts), (1, "bad b", 1));

    assert_eq!(
        queue.purge(FEED, DeadLetters::Numbered(vec![number(0), number(0), number(3), 99])).await,
        Ok(1)
    );
    assert_eq!(queue.purge("other", DeadLetters::All).await, Ok(0));
    assert_eq!(queue.redrive(FEED, DeadLetters::All).await, Ok(2));
    let again = rig.claim(9).await;
    assert_eq!((ids(&again), again.leases[0].attempt), (vec!["b", "c"], 1));
    assert!(!rig.settle(leases[1].ticket, Verdict::Done).await);
}

pub async fn racing_claimants_never_share_a_unit<E: Engine<Handle: Queue>>(rig: Rig<E>) {
    rig.push(&["a"; 200]).await;
    let mut claimants = Vec::new();
    for _ in 0..4 {
        let queue = rig.engine.open().await;
        claimants.push(tokio::spawn(async move {
            let mut numbers = Vec::new();
            while let leases @ [_, ..] = &queue.claim(FEED, claim(7)).await.unwrap().leases[..] {
                assert!(leases.len() <= 7);
                numbers.extend(leases.iter().map(|lease| lease.ticket.number));
            }
            numbers
        }));
    }
    let mut numbers: Vec<_> =
        join_all(claimants).await.into_iter().flat_map(Result::unwrap).collect();
    numbers.sort_unstable();
    assert!(numbers.len() == 200 && numbers.is_sorted_by(|a, b| a < b));
}

pub async fn a_waiting_claimant_hears_of_a_push_from_elsewhere<E: Engine<Handle: Queue>>(
    rig: Rig<E>,
) {
    let queue = rig.engine.open().await;
    let mut claimed = queue.claim(FEED, claim(1)).await.unwrap();
    let waiting = async {
        while claimed.leases.is_empty() {
            queue.wait_for_news(FEED, claimed.news).await.unwrap();
            claimed = queue.claim(FEED, claim(1)).await.unwrap();
        }
    };
    futures::join!(waiting, rig.push(&["a"]));
    assert_eq!(ids(&claimed), ["a"]);
}
