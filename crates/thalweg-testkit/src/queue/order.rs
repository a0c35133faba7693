//! The rules for keys, priorities, unique keys, and managing units.
#![allow(missing_docs)]

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::future::join_all;
use parking_lot::Mutex;
use thalweg_feed::{
    DeadLetters, FeedError, FeedErrorKind, Push, Queue, Selection, Ticket, Unit, UnitStatus,
    Verdict,
};

use super::{FEED, LEASE, claim};
use crate::{Engine, run::Rig};

const MINUTE: Duration = Duration::from_secs(60);

fn unit(id: &str) -> Push {
    Unit::new(id, id.into()).into()
}

/// Its key is its first letter.
fn keyed(id: &str) -> Push {
    unit(id).key(&id[..1])
}

impl<E: Engine<Handle: Queue>> Rig<E> {
    async fn numbers_of(&self, units: Vec<Push>) -> Vec<i64> {
        self.handle.push(FEED, units).await.unwrap().iter().map(|pushed| pushed.number).collect()
    }

    /// Claims all that it can, which must be these.
    async fn takes<const N: usize>(&self, ids: [&str; N]) -> [Ticket; N] {
        let leases = self.claim(9).await.leases;
        assert_eq!(leases.iter().map(|lease| &*lease.unit.id).collect::<Vec<_>>(), ids);
        std::array::from_fn(|index| leases[index].ticket)
    }
}

pub async fn units_of_a_key_run_one_at_a_time_in_order<E: Engine<Handle: Queue>>(rig: Rig<E>) {
    if !rig.guarantees().await.orders_units {
        return;
    }
    rig.handle.push("other", vec![keyed("a0")]).await.unwrap();
    rig.numbers_of(vec![keyed("a1"), keyed("a2").priority(9), keyed("b1")]).await;
    rig.numbers_of(vec![keyed("a3").delay(10 * MINUTE), unit("free")]).await;
    let [a1, b1, free] = rig.takes(["a1", "b1", "free"]).await;
    assert_eq!(rig.handle.depth(FEED).await.unwrap().blocked, 2);
    for (ticket, verdict) in
        [(a1, Verdict::Retry(MINUTE)), (b1, Verdict::Done), (free, Verdict::Done)]
    {
        rig.settle(ticket, verdict).await;
    }
    rig.numbers_of(vec![keyed("b2")]).await;
    let [b2] = rig.takes(["b2"]).await;
    rig.settle(b2, Verdict::Done).await;

    rig.clock.advance(MINUTE);
    let [old] = rig.takes(["a1"]).await;
    rig.lapse().await;
    let [a1] = rig.takes(["a1"]).await;
    assert!(!rig.settle(old, Verdict::Done).await && rig.settle(a1, Verdict::Done).await);
    let lease = rig.claim(9).await.leases.remove(0);
    assert_eq!((&*lease.unit.id, lease.key.as_deref(), lease.attempt), ("a2", Some("a"), 1));
    rig.settle(lease.ticket, Verdict::Done).await;
    rig.takes([]).await;
    rig.clock.advance(9 * MINUTE);
    rig.takes(["a3"]).await;
}

pub async fn a_dead_letter_holds_up_its_key_unless_it_is_skipped<E: Engine<Handle: Queue>>(
    rig: Rig<E>,
) {
    if !rig.guarantees().await.orders_units {
        return;
    }
    let queue = &rig.handle;
    rig.numbers_of(["a1", "a2", "a3", "a4"].map(keyed).into()).await;
    for is_redriven in [true, false] {
        let [a1] = rig.takes(["a1"]).await;
        rig.settle(a1, Verdict::Bury("bad".into())).await;
        rig.takes([]).await;
        assert_eq!(queue.depth(FEED).await.unwrap().unfinished(), 0);
        assert_eq!(queue.dead_letters(FEED, 0, 9).await.unwrap()[0].key.as_deref(), Some("a"));
        let taken = match is_redriven {
            true => queue.redrive(FEED, DeadLetters::All).await,
            false => queue.purge(FEED, DeadLetters::All).await,
        };
        assert_eq!(taken, Ok(1));
    }
    let [a2] = rig.takes(["a2"]).await;
    rig.settle(a2, Verdict::Skip("bad".into())).await;
    rig.takes(["a3"]).await;
    assert_eq!(queue.dead_letters(FEED, 0, 9).await.unwrap()[0].key, None);
    assert_eq!(queue.purge(FEED, DeadLetters::All).await, Ok(1));
    rig.takes([]).await;
}

pub async fn racing_pushers_and_workers_keep_each_key_in_order<E: Engine<Handle: Queue>>(
    rig: Rig<E>,
) {
    const EACH: u8 = 30;
    if !rig.guarantees().await.orders_units {
        return;
    }
    // By key, how many of its units are done.
    let done = Arc::new(Mutex::new(HashMap::<String, u8>::new()));
    let mut tasks = Vec::new();
    for key in ["a", "b", "c"] {
        let (pusher, worker, done) =
            (rig.engine.open().await, rig.engine.open().await, done.clone());
        tasks.push(tokio::spawn(async move {
            for turn in 0..EACH {
                pusher
                    .push(FEED, vec![Push::from(Unit::new(key, vec![turn])).key(key)])
                    .await
                    .unwrap();
                // Finishing while others push is what could strand a unit.
                for lease in worker.claim(FEED, claim(2)).await.unwrap().leases {
                    let before = done.lock().insert(lease.unit.id, lease.unit.body[0] + 1);
                    assert_eq!(before.unwrap_or(0), lease.unit.body[0]);
                    worker.settle(FEED, vec![(lease.ticket, Verdict::Done)]).await.unwrap();
                }
            }
        }));
    }
    join_all(tasks).await.into_iter().for_each(Result::unwrap);
    while let Some(lease) = rig.claim(1).await.leases.pop() {
        *done.lock().entry(lease.unit.id).or_default() += 1;
        rig.settle(lease.ticket, Verdict::Done).await;
    }
    assert_eq!(done.lock().values().collect::<Vec<_>>(), [&EACH; 3]);
}

pub async fn a_priority_lasts_through_a_delay_and_a_burial<E: Engine<Handle: Queue>>(rig: Rig<E>) {
    if !rig.guarantees().await.orders_units {
        return;
    }
    let late = unit("late").priority(1).delay(MINUTE);
    rig.numbers_of(vec![
        unit("low").priority(i16::MIN),
        unit("plain"),
        late,
        unit("top").priority(i16::MAX),
    ])
    .await;
    let top = rig.claim(1).await.leases.remove(0);
    rig.settle(top.ticket, Verdict::Bury("bad".into())).await;
    rig.handle.redrive(FEED, DeadLetters::All).await.unwrap();
    rig.clock.advance(MINUTE);
    assert_eq!(rig.depth().await, [4, 0, 0, 0]);
    rig.takes(["top", "late", "plain", "low"]).await;
}

pub async fn a_duplicate_is_dropped_only_while_its_like_waits<E: Engine<Handle: Queue>>(
    rig: Rig<E>,
) {
    if !rig.guarantees().await.orders_units {
        return;
    }
    let once = |id| unit(id).unique_key("report");
    let first = rig.handle.push(FEED, vec![once("1"), unit("other"), once("2")]).await.unwrap();
    assert_eq!((first[0].is_duplicate, first[2].is_duplicate), (false, true));
    assert_eq!(rig.numbers_of(vec![once("3")]).await, [first[0].number]);
    assert!(!rig.handle.push("elsewhere", vec![once("4")]).await.unwrap()[0].is_duplicate);
    rig.takes(["1", "other"]).await;

    let mut racers = Vec::new();
    for _ in 0..4 {
        let queue = rig.engine.open().await;
        racers.push(async move { queue.push(FEED, vec![once("5")]).await.unwrap()[0] });
    }
    assert_eq!(join_all(racers).await.iter().filter(|pushed| !pushed.is_duplicate).count(), 1);
    let [fifth] = rig.takes(["5"]).await;
    rig.settle(fifth, Verdict::Retry(MINUTE)).await;
    assert_eq!(rig.numbers_of(vec![once("6")]).await, [fifth.number]);
}

pub async fn units_are_shown_and_only_waiting_ones_cancelled<E: Engine<Handle: Queue>>(
    rig: Rig<E>,
) {
    if !rig.guarantees().await.manages_units {
        return;
    }
    let queue = &rig.handle;
    let units = vec![
        unit("run"),
        keyed("a1"),
        keyed("a2"),
        keyed("a3"),
        unit("soon").delay(LEASE / 2),
        unit("later").delay(MINUTE),
    ];
    let numbers = rig.numbers_of(units).await;
    rig.claim(1).await;
    rig.clock.advance(LEASE / 2);
    let expected = [&["run"][..], &["a1", "soon"], &["later"], &["a2", "a3"], &[]];
    for (status, ids) in UnitStatus::ALL.into_iter().zip(expected) {
        let shown = queue.inspect(FEED, Selection::First(9, status)).await.unwrap();
        assert_eq!(shown.iter().map(|info| &*info.unit.id).collect::<Vec<_>>(), ids);
        assert!(shown.iter().all(|info| info.status == status));
        assert_eq!(
            queue.inspect(FEED, Selection::First(1, status)).await.unwrap().first(),
            shown.first()
        );
    }
    let running = queue.inspect(FEED, Selection::Number(numbers[0])).await.unwrap().remove(0);
    assert_eq!(
        (running.attempts, running.due_in, &*running.unit.body),
        (1, Some(LEASE / 2), &b"run"[..])
    );
    assert_eq!(queue.inspect("other", Selection::Number(numbers[0])).await, Ok(vec![]));

    assert_eq!(queue.cancel("other", numbers.clone()).await, Ok(0));
    assert_eq!(
        queue.cancel(FEED, vec![numbers[0], numbers[1], numbers[2], numbers[2], numbers[4]]).await,
        Ok(3)
    );
    assert_eq!(queue.inspect(FEED, Selection::Number(numbers[1])).await, Ok(vec![]));
    rig.takes(["a3"]).await;
}

pub async fn a_paused_feed_leases_nothing_until_it_is_resumed<E: Engine<Handle: Queue>>(
    rig: Rig<E>,
) {
    if !rig.guarantees().await.manages_units {
        return;
    }
    rig.numbers_of(vec![unit("a")]).await;
    let [a] = rig.takes(["a"]).await;
    let operator = rig.engine.open().await;
    operator.set_paused(FEED, true).await.unwrap();
    rig.numbers_of(vec![unit("b")]).await;
    let idle = rig.claim(9).await;
    assert!(idle.leases.is_empty() && rig.settle(a, Verdict::Done).await);
    assert!(rig.handle.depth(FEED).await.unwrap().is_paused);
    operator.set_paused(FEED, false).await.unwrap();
    rig.handle.wait_for_news(FEED, idle.news).await.unwrap();
    rig.takes(["b"]).await;
}

pub async fn a_parent_and_a_number_come_back_with_the_lease<E: Engine<Handle: Queue>>(rig: Rig<E>) {
    let mut child = unit("b");
    child.parent = Some(7);
    let numbers = rig.numbers_of(vec![unit("a"), child]).await;
    let leases = rig.claim(9).await.leases;
    let found: Vec<_> = leases.iter().map(|lease| (lease.ticket.number, lease.parent)).collect();
    assert_eq!(found, [(numbers[0], None), (numbers[1], Some(7))]);
}

pub async fn what_an_engine_does_not_keep_it_refuses_by_name<E: Engine<Handle: Queue>>(
    rig: Rig<E>,
) {
    let (queue, keeps) = (&rig.handle, rig.guarantees().await);
    let check = |answer: Result<(), FeedError>, is_kept: bool, name: &str| match answer {
        Ok(()) => assert!(is_kept, "{name}"),
        Err(error) => assert!(
            !is_kept && error.kind == FeedErrorKind::Refused && error.reason.contains(name),
            "{error}"
        ),
    };
    for (push, name) in [
        (keyed("a"), "by key"),
        (unit("a").priority(1), "priorities"),
        (unit("a").unique_key("a"), "unique key"),
    ] {
        check(queue.push(FEED, vec![push]).await.map(drop), keeps.orders_units, name);
    }
    check(queue.inspect(FEED, Selection::Number(1)).await.map(drop), keeps.manages_units, "show");
    check(queue.cancel(FEED, vec![1]).await.map(drop), keeps.manages_units, "cancel");
    check(queue.set_paused(FEED, true).await, keeps.manages_units, "pause");
}

pub async fn a_push_that_is_sent_again_or_late_is_dropped<E: Engine<Handle: Queue>>(rig: Rig<E>) {
    if !rig.guarantees().await.orders_units {
        return;
    }
    let send = async |feed, sender, sequence, id| {
        rig.handle.push_once(feed, sender, sequence, vec![unit(id)]).await.unwrap()
    };
    assert!(send("other", "a", 9, "elsewhere").await);
    let racing = join_all([(); 4].map(|()| send(FEED, "a", 5, "first"))).await;
    assert_eq!(racing, [true; 4]);
    let [first] = rig.takes(["first"]).await;
    rig.settle(first, Verdict::Done).await;
    assert!(send(FEED, "a", 5, "again").await);
    assert!(!send(FEED, "a", 4, "late").await);
    assert!(send(FEED, "b", 4, "another's").await);
    assert!(send(FEED, "a", 6, "next").await);
    rig.takes(["another's", "next"]).await;
}
