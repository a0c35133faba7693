//! What every queue keeps, even one whose server has a clock of its own. There these take real time.

#![allow(missing_docs)]

use std::{collections::BTreeMap, time::Duration};

use thalweg_feed::{Claim, DeadLetters, Lease, Push, Queue, Unit, Verdict};

use super::{CAP, FEED, claim, model::Operation, units};
use crate::{Engine, run::Rig};

const STEP: Duration = Duration::from_millis(100);

impl<E: Engine<Handle: Queue>> Rig<E> {
    async fn step(&self) {
        self.clock.advance(STEP);
        if !self.guarantees().await.keeps_exact_time {
            tokio::time::sleep(STEP).await;
        }
    }

    /// Lets time pass until a claim gets a unit, or buries one. Returns how long that took too.
    async fn next(&self, claim: Claim) -> (Option<Lease>, Duration) {
        let mut waited = Duration::ZERO;
        loop {
            let mut claimed = self.handle.claim(FEED, claim).await.unwrap();
            if !claimed.leases.is_empty() || claimed.buried > 0 {
                return (claimed.leases.pop(), waited);
            }
            self.step().await;
            waited += STEP;
        }
    }
}

pub async fn a_unit_that_always_lapses_is_buried_at_the_cap_and_its_tickets_go_stale<
    E: Engine<Handle: Queue>,
>(
    rig: Rig<E>,
) {
    rig.handle.push(FEED, units(&["poison"])).await.unwrap();
    let (short, mut leases) = (Claim::new(1, 3 * STEP, CAP), Vec::<Lease>::new());
    while let (Some(lease), _) = rig.next(short).await {
        leases.push(lease);
        rig.clock.advance(short.lease + STEP);
    }
    assert!(leases.iter().map(|lease| lease.attempt).eq(1..=CAP));
    let late = leases.iter().map(|lease| (lease.ticket, Verdict::Done)).collect();
    assert_eq!(rig.handle.settle(FEED, late).await.unwrap().len(), CAP as usize);

    let dead = rig.handle.dead_letters(FEED, 0, 9).await.unwrap();
    assert!(
        dead.len() == 1 && dead[0].attempts == CAP && dead[0].reason.contains("lapse"),
        "{dead:?}"
    );
}

pub async fn a_delayed_or_failed_unit_comes_late_and_a_renewed_one_not_again<
    E: Engine<Handle: Queue>,
>(
    rig: Rig<E>,
) {
    let (delay, lease) = (3 * STEP, 30 * STEP);
    let delayed = |id, delay| Push::delayed(Unit::new(id, vec![]), delay);
    rig.handle
        .push(FEED, vec![delayed("never", Duration::MAX), delayed("later", delay)])
        .await
        .unwrap();
    let claim = Claim::new(1, lease, 9);
    let (first, waited) = rig.next(claim).await;
    let first = first.unwrap();
    assert!(waited >= delay && (&*first.unit.id, first.attempt) == ("later", 1));

    for _ in 0..40 {
        rig.step().await;
        assert!(rig.settle(first.ticket, Verdict::Renew(lease)).await);
        assert_eq!(rig.handle.claim(FEED, claim).await.unwrap().leases, []);
    }
    assert!(rig.settle(first.ticket, Verdict::Retry(2 * lease / 3)).await);
    let (second, waited) = rig.next(claim).await;
    assert!(waited > Duration::ZERO && second.unwrap().attempt == 2);
}

pub async fn a_lease_is_not_changed_by_another_claimants<E: Engine<Handle: Queue>>(rig: Rig<E>) {
    rig.handle.push(FEED, units(&["long", "short"])).await.unwrap();
    let long = rig.next(Claim::new(1, Duration::from_hours(1), CAP)).await.0.unwrap();
    // The older unit would come first, if its lease had become the shorter one.
    for attempt in 1..=2 {
        let short = rig.next(Claim::new(1, 3 * STEP, CAP)).await.0.unwrap();
        assert_eq!((&*short.unit.id, short.attempt), ("short", attempt));
    }
    assert!(rig.settle(long.ticket, Verdict::Done).await);
}

/// The model for a queue that keeps less: with no time passing, no unit is lost, made twice or shared.
pub(super) async fn account_for_each_unit<E: Engine<Handle: Queue>>(
    rig: Rig<E>,
    operations: Vec<Operation>,
) {
    let (queue, mut held) = (&rig.handle, BTreeMap::new());
    // The attempts of each live unit and each dead one, by id.
    let (mut live, mut dead) = (BTreeMap::<String, u32>::new(), Vec::new());
    let patient = |max| Claim::new(max, Duration::from_hours(1), u32::MAX);
    for (number, operation) in operations.into_iter().enumerate() {
        match operation {
            Operation::Push { delays, .. } => {
                let ids: Vec<_> =
                    (0..delays.len()).map(|index| format!("{number}.{index}")).collect();
                queue
                    .push(FEED, units(&ids.iter().map(String::as_str).collect::<Vec<_>>()))
                    .await
                    .unwrap();
                live.extend(ids.into_iter().map(|id| (id, 0)));
            }
            Operation::Claim { max, .. } => {
                for Lease { ticket, unit, attempt, .. } in
                    queue.claim(FEED, patient(max)).await.unwrap().leases
                {
                    assert!(attempt >= live.insert(unit.id.clone(), attempt).expect("it is live"));
                    assert_eq!(held.insert(unit.id, ticket), None, "it was held");
                }
            }
            Operation::Settle { verdict, .. } if !matches!(verdict, Verdict::Renew(_)) => {
                let Some((id, ticket)) = held.pop_first() else { continue };
                let verdict = if let Verdict::Retry(_) = verdict {
                    Verdict::Retry(Duration::ZERO)
                } else {
                    verdict
                };
                assert!(
                    rig.settle(ticket, verdict.clone()).await
                        && !rig.settle(ticket, Verdict::Done).await
                );
                if matches!(verdict, Verdict::Done | Verdict::Bury(_)) {
                    live.remove(&id);
                    dead.extend((verdict != Verdict::Done).then_some(id));
                }
            }
            Operation::Redrive => {
                assert_eq!(queue.redrive(FEED, DeadLetters::All).await, Ok(dead.len() as u64));
                live.extend(dead.drain(..).map(|id| (id, 0)));
            }
            Operation::Purge => assert_eq!(
                queue.purge(FEED, DeadLetters::All).await,
                Ok(dead.drain(..).len() as u64)
            ),
            _ => {}
        }
    }
    let letters = queue.dead_letters(FEED, 0, 1000).await.unwrap();
    assert_eq!(letters.into_iter().map(|letter| letter.unit.id).collect::<Vec<_>>(), dead);
    live.retain(|id, _| !held.contains_key(id));
    while !live.is_empty() {
        assert!(live.remove(&rig.next(patient(1)).await.0.unwrap().unit.id).is_some());
    }
    assert_eq!(queue.claim(FEED, claim(9)).await.unwrap().leases, []);
}
