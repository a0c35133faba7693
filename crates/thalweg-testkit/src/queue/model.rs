//! A ledger of every unit. It says what a queue may do and not how, and checks the sum:
//! published = done + ready + delayed + blocked + in flight + dead.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use proptest::{collection::vec, prelude::*, sample::Index};
use thalweg_feed::{DeadLetters, Depth, Lease, Push, Queue, Ticket, Unit, Verdict};

use super::{CAP, FEED, LEASE, claim};
use crate::{
    Engine,
    run::{self, Rig},
};

#[derive(Clone, Debug)]
pub(super) enum Operation {
    Push {
        delays: Vec<u64>,
        key: Option<bool>,
        priority: i16,
    },
    Claim {
        max: usize,
        is_idle: bool,
    },
    /// With any ticket that was ever given out, the newest more often.
    Settle {
        ticket: Option<Index>,
        verdict: Verdict,
    },
    Wait {
        seconds: u64,
    },
    Cancel(Index),
    Redrive,
    Purge,
    Reopen,
}

fn operations() -> impl Strategy<Value = Vec<Operation>> {
    let seconds = prop_oneof![Just(0), 1..40_u64];
    let verdict = prop_oneof![
        Just(Verdict::Done),
        Just(Verdict::Renew(LEASE)),
        Just(Verdict::HandBack),
        Just(Verdict::Bury("bad".into())),
        seconds.clone().prop_map(|seconds| Verdict::Retry(Duration::from_secs(seconds))),
    ];
    let operation = prop_oneof![
        3 => (vec(seconds, 1..4), any::<Option<bool>>(), -1..2_i16)
            .prop_map(|(delays, key, priority)| Operation::Push { delays, key, priority }),
        1 => any::<Index>().prop_map(Operation::Cancel),
        8 => (1..4_usize, any::<bool>()).prop_map(|(max, is_idle)| Operation::Claim { max, is_idle }),
        6 => (any::<Option<Index>>(), verdict).prop_map(|(ticket, verdict)| Operation::Settle { ticket, verdict }),
        6 => (1..45_u64).prop_map(|seconds| Operation::Wait { seconds }),
        1 => prop_oneof![Just(Operation::Redrive), Just(Operation::Purge), Just(Operation::Reopen)],
    ];
    vec(operation, 1..70)
}

/// Times are in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Waiting { from: i64 },
    Leased { ticket: Ticket, until: i64, is_alone: bool },
    Dead,
    Gone,
}

#[derive(Default)]
struct Model {
    /// Fate and attempts, by id.
    units: BTreeMap<String, (Fate, u32)>,
    tickets: Vec<(String, Ticket)>,
    /// Id, number and key, in the order of their pushes.
    pushed: Vec<(String, i64, Option<bool>)>,
}

impl Model {
    /// The units that have an earlier one of their key.
    fn blocked(&self) -> Vec<&String> {
        let mut seen = HashSet::new();
        let kept = self.pushed.iter().filter(|(id, ..)| self.units[id].0 != Fate::Gone);
        kept.filter(|(_, _, key)| key.is_some() && !seen.insert(key)).map(|(id, ..)| id).collect()
    }

    fn leased(&mut self, Lease { ticket, unit, attempt, .. }: Lease, is_alone: bool, now: i64) {
        assert!(!self.blocked().contains(&&unit.id), "it passed an earlier unit of its key");
        let (fate, attempts) = self.units.get_mut(&unit.id).unwrap();
        match *fate {
            Fate::Waiting { from } => assert!(from <= now, "it was delayed"),
            Fate::Leased { until, .. } => {
                assert!(
                    until < now && (is_alone || *attempts == 1),
                    "it was leased, or lapsed in company"
                )
            }
            Fate::Dead | Fate::Gone => panic!("it was {fate:?}"),
        }
        assert!(!self.tickets.iter().any(|(_, earlier)| *earlier == ticket));
        (*fate, *attempts) =
            (Fate::Leased { ticket, until: now + LEASE.as_secs() as i64, is_alone }, *attempts + 1);
        assert_eq!(attempt, *attempts);
        self.tickets.push((unit.id, ticket));
    }

    fn settled(
        &mut self,
        (id, used): &(String, Ticket),
        verdict: Verdict,
        is_stale: bool,
        now: i64,
    ) {
        let (fate, attempts) = self.units.get_mut(id).unwrap();
        let (until, is_alone) = match *fate {
            Fate::Leased { ticket, until, is_alone } if ticket == *used => (until, is_alone),
            _ => return assert!(is_stale, "an old ticket was accepted"),
        };
        if is_stale {
            return assert!(until < now, "a live ticket was refused");
        }
        *attempts -= u32::from(verdict == Verdict::HandBack);
        *fate = match verdict {
            Verdict::Renew(lease) => {
                Fate::Leased { ticket: *used, until: now + lease.as_secs() as i64, is_alone }
            }
            Verdict::Retry(delay) => Fate::Waiting { from: now + delay.as_secs() as i64 },
            Verdict::HandBack => Fate::Waiting { from: now },
            Verdict::Bury(_) => Fate::Dead,
            _ => Fate::Gone,
        };
    }

    fn take_dead_letters(&mut self, count: u64, into: Fate) {
        let dead = self.units.values_mut().filter(|(fate, _)| *fate == Fate::Dead);
        assert_eq!(dead.map(|unit| *unit = (into, 0)).count() as u64, count);
    }

    async fn compare(&mut self, queue: &impl Queue, now: i64) {
        for letter in queue.dead_letters(FEED, 0, 1000).await.unwrap() {
            let (fate, attempts) = self.units.get_mut(&letter.unit.id).unwrap();
            let lapsed_alone =
                matches!(*fate, Fate::Leased { until, is_alone: true, .. } if until < now);
            assert!(
                *fate == Fate::Dead || lapsed_alone && *attempts >= CAP,
                "it was buried unjustly"
            );
            assert_eq!(letter.attempts, *attempts);
            *fate = Fate::Dead;
        }
        let behind = self.blocked();
        let count = |test: &dyn Fn(Fate) -> bool| {
            self.units.iter().filter(|(id, (fate, _))| test(*fate) && !behind.contains(id)).count()
                as u64
        };
        let Depth { ready, delayed, in_flight, dead, blocked, .. } =
            queue.depth(FEED).await.unwrap();
        assert_eq!(
            self.units.len() as u64,
            count(&|fate| fate == Fate::Gone) + ready + delayed + in_flight + dead + blocked
        );
        assert_eq!(blocked, behind.len() as u64);
        assert_eq!(delayed, count(&|fate| matches!(fate, Fate::Waiting { from } if from > now)));
        assert_eq!(dead, count(&|fate| fate == Fate::Dead));
        assert!(
            in_flight >= count(&|fate| matches!(fate, Fate::Leased { until, .. } if until >= now))
        );
        assert!(ready >= count(&|fate| matches!(fate, Fate::Waiting { from } if from <= now)));
    }
}

/// Runs random operations, then works the feed off, and checks the ledger after each step.
pub fn check<E: Engine<Handle: Queue>>() {
    run::property(operations(), async |mut rig: Rig<E>, operations: Vec<Operation>| {
        let keeps = rig.guarantees().await;
        if !(keeps.fences_tickets
            && keeps.hands_back_free
            && keeps.isolates_lapses
            && keeps.keeps_exact_time
            && keeps.orders_units
            && keeps.manages_units)
        {
            return super::least::account_for_each_unit(rig, operations).await;
        }
        let mut model = Model::default();
        for operation in operations {
            step(&mut rig, &mut model, operation).await;
        }
        // Nothing may be stranded: each round ends a unit, but for those in which leases lapse.
        for _ in 0..model.units.len() + 3 {
            let finish = Operation::Settle { ticket: None, verdict: Verdict::Done };
            for operation in [
                Operation::Wait { seconds: 60 },
                Operation::Claim { max: 1, is_idle: true },
                finish,
                Operation::Purge,
            ] {
                step(&mut rig, &mut model, operation).await;
            }
        }
        assert!(model.units.values().all(|(fate, _)| matches!(fate, Fate::Gone | Fate::Dead)));
    });
}

async fn step<E: Engine<Handle: Queue>>(rig: &mut Rig<E>, model: &mut Model, operation: Operation) {
    let (queue, now) = (&rig.handle, rig.clock.seconds());
    match operation {
        Operation::Push { delays, key, priority } => {
            let push = |seconds: u64| {
                let id = model.units.len().to_string();
                model.units.insert(id.clone(), (Fate::Waiting { from: now + seconds as i64 }, 0));
                let push = Push::delayed(Unit::new(id, vec![]), Duration::from_secs(seconds));
                key.map(|key| key.to_string()).into_iter().fold(push.priority(priority), Push::key)
            };
            for pushed in queue.push(FEED, delays.into_iter().map(push).collect()).await.unwrap() {
                model.pushed.push((model.pushed.len().to_string(), pushed.number, key));
            }
        }
        Operation::Cancel(_) if model.pushed.is_empty() => {}
        Operation::Cancel(index) => {
            let (id, number, _) = index.get(&model.pushed);
            let is_cancelled = queue.cancel(FEED, vec![*number]).await.unwrap() == 1;
            let (fate, _) = model.units.get_mut(id).unwrap();
            match *fate {
                Fate::Waiting { .. } => assert!(is_cancelled),
                Fate::Leased { until, .. } if until < now => {}
                _ => assert!(!is_cancelled),
            }
            if is_cancelled {
                *fate = Fate::Gone;
            }
        }
        Operation::Claim { max, is_idle } => {
            let claimed = queue.claim(FEED, claim(max).idle(is_idle)).await.unwrap();
            assert!(
                claimed.leases.len() <= if claimed.is_alone { usize::from(is_idle) } else { max }
            );
            claimed.leases.into_iter().for_each(|lease| model.leased(lease, claimed.is_alone, now));
        }
        Operation::Settle { ticket, verdict } => {
            let Some(newest) = model.tickets.last() else { return };
            let used = ticket.map_or(newest, |index| index.get(&model.tickets)).clone();
            let stale = queue.settle(FEED, vec![(used.1, verdict.clone())]).await.unwrap();
            model.settled(&used, verdict, stale == [used.1], now);
        }
        Operation::Wait { seconds } => rig.clock.advance(Duration::from_secs(seconds)),
        Operation::Redrive => model.take_dead_letters(
            queue.redrive(FEED, DeadLetters::All).await.unwrap(),
            Fate::Waiting { from: now },
        ),
        Operation::Purge => {
            model.take_dead_letters(queue.purge(FEED, DeadLetters::All).await.unwrap(), Fate::Gone)
        }
        Operation::Reopen => rig.handle = rig.engine.open().await,
    }
    model.compare(&rig.handle, rig.clock.seconds()).await;
}
