//! The rules of writes, one at a time.

use std::{pin::pin, time::Duration};

use futures::StreamExt;
use thalweg::{
    replica::{Error, Settlement, Update},
    store::{Changes, MemoryStore, Scan},
    sync::{PushRequest, RowWrite, Server, Transport, Verdict, Write},
};

use super::*;

impl World {
    /// One with the rows `a/k` and `b/k`, which it has pulled.
    async fn pulled() -> Self {
        let mut world = Self::new();
        world.write(&[("k", None, Some("a")), ("k", None, Some("b"))]).await;
        world.subscribe("one", &["*"]);
        world.sync().await;
        world
    }

    async fn send(&self) -> Vec<Update> {
        let mut updates = Vec::new();
        self.puller().send_writes().sync(|update| updates.push(update.clone())).await.unwrap();
        updates
    }

    fn shown(&self, scope: &str, key: &str) -> Option<i64> {
        self.replica_rows().get(&(scope.into(), key.into())).copied()
    }

    async fn stored(&self, scope: &str, key: &str) -> Option<i64> {
        Table::new(TABLE).get(&self.store(), scope, key).await.unwrap().0
    }

    /// What the store had, in each row of the conflicts that it lists.
    async fn listed(&self) -> Vec<String> {
        let all = Server::open_to_all(self.store()).conflicts(&Pattern::all()).await.unwrap();
        all.into_iter().flat_map(|conflict| conflict.rows).filter_map(|row| row.store).collect()
    }

    /// The state of each open write.
    fn open_writes(&self) -> Vec<String> {
        let state = |local: thalweg::replica::LocalWrite| match local.verdict {
            None => "pending".to_owned(),
            Some(Verdict::Applied) => "sent".to_owned(),
            Some(Verdict::Rejected(why)) => why.code,
        };
        self.replica.snapshot().unwrap().writes().unwrap().into_iter().map(state).collect()
    }
}

#[tokio::test]
async fn a_write_shows_at_once_and_at_every_step_and_a_pull_does_not_send_it() {
    let world = World::pulled().await;
    world.replica.put(TABLE, "a", "k", &50).unwrap();
    world.replica.put(TABLE, "a", "k", &51).unwrap();
    world.replica.delete(TABLE, "b", "k").unwrap();
    world.sync().await;
    assert_eq!((world.stored("a", "k").await, world.open_writes().len()), (Some(1), 3));

    let mut puller = world.puller().send_writes();
    let each_step =
        |_: &_| assert_eq!((world.shown("a", "k"), world.shown("b", "k")), (Some(51), None));
    puller.sync(each_step).await.unwrap();
    assert_eq!((world.stored("a", "k").await, world.stored("b", "k").await), (Some(51), None));
    assert!(world.open_writes().is_empty());
}

#[tokio::test]
async fn only_its_own_key_makes_a_conflict_which_blocks_no_other_write() {
    let mut world = World::pulled().await;
    world.replica.put(TABLE, "b", "k", &60).unwrap();
    world.replica.put(TABLE, "a", "k", &50).unwrap();
    world.write(&[("other", None, Some("a")), ("k", None, Some("b"))]).await;
    world.send().await;

    assert_eq!(world.open_writes(), ["conflict"]);
    assert_eq!((world.shown("a", "k"), world.shown("b", "k")), (Some(50), Some(4)));
    let conflict = world.replica.snapshot().unwrap().writes().unwrap().remove(0);
    let row = RowWrite { key: "k".into(), base: Some("2".into()), value: Some("60".into()) };
    assert_eq!(conflict.write.rows, [row]);
    assert_eq!(conflict.rejection().unwrap().found["k"].as_deref(), Some("4"));
    assert_eq!(world.listed().await, ["4"]);

    // Keeping it overrules the value that was listed, and not one that has come since.
    world.put("b", "k").await;
    world.sync().await;
    for (open, listed, stored) in [(&["conflict"][..], &["5"][..], 5), (&[], &[], 60)] {
        world.replica.edit(|editor| editor.settle(conflict.number, Settlement::Keep)).unwrap();
        world.send().await;
        assert_eq!(
            (world.open_writes(), world.stored("b", "k").await),
            (open.iter().map(|s| s.to_string()).collect(), Some(stored))
        );
        assert_eq!(world.listed().await, listed);
    }
}

#[tokio::test]
async fn the_applications_function_merges_a_conflict_in_the_same_run() {
    let mut world = World::pulled().await;
    world.replica.put(TABLE, "a", "k", &101).unwrap();
    world.put("a", "k").await;
    let mut puller = world.puller().settle_with(|local| {
        let number = |json: &Option<String>| json.as_ref().unwrap().parse::<i64>().unwrap();
        let (row, theirs) = (&local.write.rows[0], &local.rejection().unwrap().found["k"]);
        let mut merged = Changes::new(TABLE, "a").unwrap();
        merged.put("k", &(number(theirs) + number(&row.value) - number(&row.base))).unwrap();
        Settlement::Replace(merged)
    });
    puller.sync(|_| {}).await.unwrap();
    assert_eq!((world.shown("a", "k"), world.stored("a", "k").await), (Some(103), Some(103)));
    assert!(world.open_writes().is_empty() && world.listed().await.is_empty());
}

#[tokio::test]
async fn a_write_outlasts_lost_access_and_goes_through_once_that_is_back() {
    let world = World::pulled().await;
    let number = world.replica.put(TABLE, "a", "k", &50).unwrap();
    world.allow(&[]);
    let stopped = world.puller().send_writes().sync(|_| {}).await;
    assert!(matches!(stopped, Err(Error::Stopped { .. })));
    assert_eq!((world.open_writes(), world.replica_rows().len()), (vec!["forbidden".into()], 0));

    world.allow(&["*"]);
    world.subscribe("one", &["*"]);
    world.replica.edit(|editor| editor.settle(number, Settlement::Keep)).unwrap();
    world.send().await;
    assert_eq!((world.shown("a", "k"), world.stored("a", "k").await), (Some(50), Some(50)));
}

#[tokio::test]
async fn what_a_restore_loses_is_sent_again_even_if_the_cursor_cannot_tell() {
    for is_pulled in [true, false] {
        let mut world = World::pulled().await;
        world.back_up();
        world.replica.put(TABLE, "a", "k", &50).unwrap();
        match is_pulled {
            true => _ = world.send().await,
            false => _ = world.puller().send_writes().step().await.unwrap(),
        }
        world.restore();
        world.put("b", "l").await;
        assert_eq!(world.send().await.iter().map(|update| update.lost.len()).sum::<usize>(), 1);
        assert_eq!((world.shown("a", "k"), world.stored("a", "k").await), (Some(50), Some(50)));
    }
}

#[tokio::test]
async fn what_a_restore_loses_is_sent_again_before_what_was_written_since() {
    for is_pulled in [true, false] {
        let mut world = World::pulled().await;
        world.back_up();
        world.replica.put(TABLE, "a", "k", &50).unwrap();
        match is_pulled {
            true => _ = world.send().await,
            false => _ = world.puller().send_writes().step().await.unwrap(),
        }
        world.replica.put(TABLE, "a", "k", &51).unwrap();
        world.restore();
        world.send().await;
        assert_eq!((world.stored("a", "k").await, world.open_writes().len()), (Some(51), 0));
    }
}

#[tokio::test]
async fn a_pull_goes_on_though_writes_cannot_be_sent() {
    let mut world = World::pulled().await;
    world.replica.put(TABLE, "a", "k", &50).unwrap();
    world.put("b", "k").await;
    world.link.faults.lock().extend([Fault::Late; 5]);
    let synced = world.puller().send_writes().sleep_with(|_| async {}).sync(|_| {}).await;
    assert!(matches!(synced, Err(Error::Push(_))));
    assert_eq!((world.shown("a", "k"), world.shown("b", "k")), (Some(50), Some(3)));
}

#[tokio::test]
async fn writes_go_to_no_other_store_and_a_closure_lets_nobody_write() {
    let world = World::pulled().await;
    world.replica.put(TABLE, "a", "new", &50).unwrap();
    let other = MemoryStore::new();
    let mut puller =
        world.replica.puller(Server::open_to_all(other.clone()).for_caller("")).send_writes();
    assert!(matches!(puller.sync(|_| {}).await, Err(Error::OtherStore(_))));
    assert_eq!((other.head().await, world.open_writes()), (Ok(0), vec!["pending".into()]));

    let server = Server::new(world.store(), |_: &str, _: &str| vec![Pattern::all()]);
    world.replica.puller(server.for_caller("")).send_writes().sync(|_| {}).await.unwrap();
    assert_eq!(world.open_writes(), ["forbidden"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_that_races_itself_is_applied_once_under_its_senders_name() {
    let world = World::new();
    let transport = Server::open_to_all(world.store()).for_caller("tablet");
    for round in 0..20 {
        let row = RowWrite { key: round.to_string(), base: None, value: Some("null".into()) };
        let mut write = Write::new(format!("{round:032}"), TABLE.into(), "a".into(), vec![row], 7);
        write.author = Some("forged".into());
        let push = PushRequest::new(0, None, vec![write]);
        for pushed in futures::future::join_all((0..4).map(|_| transport.push(&push))).await {
            assert_eq!(pushed.unwrap().verdicts, [Verdict::Applied]);
        }
    }
    assert_eq!(world.store().head().await, Ok(20));
    let receipt = world.store().scan(Scan::new("thalweg/writes", "0".repeat(32))).await.unwrap();
    let expected =
        serde_json::json!({ "table": TABLE, "scope": "a", "author": "tablet", "made_at_ms": 7 });
    assert_eq!(receipt.values(), Ok(vec![expected]));
}

#[tokio::test]
async fn a_write_that_makes_no_sense_is_rejected_with_its_cause() {
    let store = MemoryStore::new();
    let transport = Server::open_to_all(store.clone()).for_caller("");
    let row = RowWrite { key: "k".into(), base: None, value: Some("1".into()) };
    let sound = Write::new("a".repeat(32), TABLE.into(), "a".into(), vec![row], 0);
    let flaws: [(fn(&mut Write), _); 6] = [
        (|write| write.id = "1".into(), "32 hexadecimal"),
        (|write| write.table = "thalweg/tokens".into(), "private"),
        (|write| write.rows.push(write.rows[0].clone()), "none twice"),
        (|write| write.rows[0].value = Some("{".into()), "JSON"),
        (|write| write.rows.clear(), "no row"),
        (|write| write.intent = Some("1".into()), "only plain rows"),
    ];
    for (flaw, cause) in flaws {
        let mut write = sound.clone();
        flaw(&mut write);
        let verdicts =
            transport.push(&PushRequest::new(0, None, vec![write])).await.unwrap().verdicts;
        assert!(
            matches!(&verdicts[0], Verdict::Rejected(why) if why.reason.contains(cause)),
            "{verdicts:?}"
        );
    }
    assert_eq!(store.head().await, Ok(0));
}

#[tokio::test]
async fn a_follower_sends_what_another_process_writes_while_it_waits() {
    let world = World::pulled().await;
    let sleep = |delay: Duration| tokio::time::sleep(delay / 100);
    let mut updates = pin!(world.puller().send_writes().sleep_with(sleep).follow());
    while !updates.next().await.unwrap().unwrap().is_caught_up {}
    let other = Replica::open(world.site.path("replica.db")).unwrap();
    let (woken, _) =
        tokio::join!(updates.next(), async { other.put(TABLE, "a", "k", &50).unwrap() });
    woken.unwrap().unwrap();
    while !world.open_writes().is_empty() {
        updates.next().await.unwrap().unwrap();
    }
    assert_eq!(world.stored("a", "k").await, Some(50));
}
