use std::{pin::pin, time::Duration};

use async_trait::async_trait;
use futures::TryStreamExt;
use parking_lot::Mutex;
use thalweg::{
    log::LogExt,
    replica::Error,
    sync::{Body, Catchup, Position, PullError, Reply, Request, Subscription, Transport},
};

use super::*;

/// A replica that has all of two scopes.
async fn synced() -> World {
    let mut world = World::new();
    world.write(&[("k", None, Some("a")), ("k", None, Some("b"))]).await;
    world.subscribe("s", &["*"]);
    world.sync().await;
    world
}

#[tokio::test]
async fn the_token_is_kept_until_the_replay_has_passed_the_last_page() {
    let mut world = World::new();
    world.write(&[("k", None, Some("a")), ("l", None, Some("b"))]).await;
    assert_eq!(world.state("s"), "unknown");
    world.subscribe("s", &["*"]);
    assert_eq!(world.state("s"), "active -1 pending");

    // The row leaves a scope that has been read for one that has not, so the pages have it twice.
    let mut puller = world.puller();
    puller.step().await.unwrap();
    world.put("a", "other").await;
    world.write(&[("k", Some("a"), Some("b"))]).await;
    let mut states = vec![world.state("s")];
    while puller.step().await.unwrap().changed.is_empty() {
        assert_eq!(world.replica_rows(), Rows::new());
        states.push(world.state("s"));
    }
    states.dedup();
    assert_eq!(
        states,
        ["active 2 token pending", "active 3 token pending", "active 4 token pending"]
    );
    assert_eq!(
        (world.state("s"), &world.replica_rows()),
        ("active 5 complete".into(), world.server_rows())
    );
}

#[tokio::test]
async fn a_second_bootstrap_finishes_under_constant_writes_without_stalling_the_first() {
    let mut world = synced().await;
    world.subscribe("t", &["a"]);
    let (mut puller, mut pages) = (world.puller().max_bytes(200), 0);
    while !world.state("t").contains("complete") {
        world.write(&[("k", Some("a"), Some("b")), ("k", Some("b"), Some("a"))]).await;
        puller.step().await.unwrap();
        pages += 1;
        assert!(pages < 50, "it never meets the first");
    }
    assert_eq!(world.state("s"), world.state("t"));
}

#[tokio::test]
async fn a_snapshot_keeps_rows_and_catchup_from_one_moment() {
    let mut world = synced().await;
    let (snapshot, before) = (world.replica.snapshot().unwrap(), world.server_rows().clone());
    world.put("a", "new").await;
    world.sync().await;
    assert!(matches!(snapshot.catchup("s"), Ok(SubscriptionCatchup::Known { cursor: 2, .. })));
    assert_eq!((rows_in(&snapshot), world.state("s")), (before, "active 3 complete".into()));
    assert!(snapshot.connection().execute("DELETE FROM thalweg_subscriptions", []).is_err());
}

#[tokio::test]
async fn the_cursor_passes_other_scopes_and_other_streams_being_trimmed_does_not_reset_it() {
    let mut world = synced().await;
    world.subscribe("s", &["a"]);
    world.put("b", "new").await;
    world.store().publish("other", &0).await.unwrap();
    world.sync().await;
    world.store().publish("other", &0).await.unwrap();
    world.trim().await;
    assert_eq!(world.puller().step().await.unwrap().notices, []);
    assert_eq!((world.state("s"), world.replica_rows().len()), ("active 5 complete".into(), 1));
}

#[tokio::test]
async fn each_reset_has_its_reason_and_keeps_old_rows_until_it_is_done() {
    for reason in ["cursor_expired", "history_changed", "scopes_changed"] {
        let mut world = World::new();
        world.allow(&["a"]);
        world.back_up();
        world.put("a", "stale").await;
        world.subscribe("s", &["*"]);
        world.sync().await;
        let old = world.replica_rows();
        match reason {
            "history_changed" => world.restore(),
            "scopes_changed" => world.allow(&["*"]),
            _ => {}
        }
        // After the restore, this goes past the old cursor.
        world
            .write(&[("stale", Some("a"), None), ("k", None, Some("a")), ("k", None, Some("b"))])
            .await;
        if reason == "cursor_expired" {
            world.trim().await;
        }

        let mut puller = world.puller();
        let notices = puller.step().await.unwrap().notices;
        let notices: Vec<_> =
            notices.iter().map(|n| (&*n.id, &*n.reason_code, n.is_reset)).collect();
        assert_eq!(notices, [("s", reason, true)]);
        assert_eq!(world.state("s"), format!("active -1 pending {reason}"));
        while puller.step().await.unwrap().changed.is_empty() {
            assert_eq!(world.replica_rows(), old);
        }
        assert_eq!(world.replica_rows(), within(world.server_rows(), &world.link.allowed.lock()));
    }
}

#[tokio::test]
async fn each_page_names_the_scopes_that_readers_now_see_changed() {
    async fn named(world: &World) -> Vec<String> {
        let (mut puller, mut named) = (world.puller(), Vec::new());
        loop {
            let before = world.replica_rows();
            let update = puller.step().await.unwrap();
            assert_eq!(update.changed.is_empty(), world.replica_rows() == before);
            named.extend(update.changed);
            if update.is_caught_up {
                return named;
            }
        }
    }
    let mut world = World::new();
    world.write(&[("k", None, Some("a")), ("l", None, Some("b")), ("m", None, Some("c"))]).await;
    world.subscribe("s", &["*"]);
    assert_eq!(named(&world).await, ["a", "b", "c"]);
    assert_eq!(named(&world).await, [""; 0]);
    world.write(&[("k", Some("a"), Some("d"))]).await;
    assert_eq!(named(&world).await, ["a", "d"]);
}

#[tokio::test]
async fn narrowing_purges_at_once_and_revoking_holds_until_subscribing_again() {
    let world = synced().await;
    world.allow(&["b"]);
    assert_eq!(Vec::from_iter(world.puller().step().await.unwrap().changed), ["a"]);
    assert_eq!((world.state("s"), world.replica_rows().len()), ("active 2 complete".into(), 1));
    world.allow(&["c"]);
    world.subscribe("s", &["a", "b"]);
    assert_eq!(world.sync_until_stopped().await, "s");
    world.allow(&["*"]);
    assert_eq!(world.sync_until_stopped().await, "s");
    assert_eq!(
        (world.state("s"), world.replica_rows().len()),
        ("revoked 2 scope_revoked".into(), 0)
    );
    world.subscribe("s", &["a", "b"]);
    world.sync().await;
    assert_eq!(&world.replica_rows(), world.server_rows());
}

#[tokio::test]
async fn a_request_that_can_never_succeed_fails_and_deletes_nothing() {
    let world = synced().await;
    world.subscribe("s", &[]);

    world.replica.subscribe("private", "thalweg/history", patterns(&["*"])).unwrap();
    world.replica.subscribe("unnamed", "", patterns(&["*"])).unwrap();
    world.sync_until_stopped().await;
    assert_eq!(
        ["s", "private", "unnamed"].map(|id| world.state(id)),
        ["failed 2 no_scopes", "failed -1 private_table", "failed -1 invalid_table"]
    );
    assert_eq!(&world.replica_rows(), world.server_rows());
    assert!(matches!(world.replica.subscribe("s", "other", vec![]), Err(Error::OtherTable { .. })));

    // A replica refuses this itself, and a server does not rely on that.
    let wide = [thalweg::sync::Subscription::new("wide", "t", patterns(&["a"; 1025]))];
    let request = thalweg::sync::Catchup::default().request(&wide).unwrap();
    let server = thalweg::sync::Server::open_to_all(thalweg::store::MemoryStore::new());
    let grants = server.pull("", &request).await.unwrap().grants;
    assert_eq!(grants, [thalweg::sync::Access::Failed("too_many_scopes".into())]);
}

#[tokio::test]
async fn faults_change_nothing_and_are_retried_with_backoff() {
    let mut world = synced().await;
    let before = world.replica_rows();
    world.put("a", "new").await;
    let delays = Arc::new(Mutex::new(Vec::new()));
    let noted = delays.clone();
    let mut puller = world.puller().sleep_with(move |delay| {
        noted.lock().push(delay);
        async {}
    });

    *world.link.faults.lock() =
        [Fault::AuthorizerDown, Fault::LostReply, Fault::RepeatedReply].repeat(2);
    assert!(matches!(puller.sync(|_| {}).await, Err(Error::Pull(_))));
    assert_eq!((world.state("s"), world.replica_rows()), ("active 2 complete".into(), before));
    assert!(
        delays.lock().len() == 4
            && delays.lock().is_sorted()
            && delays.lock()[3] >= Duration::from_secs(2)
    );
    puller.sync(|_| {}).await.unwrap();
    assert_eq!(&world.replica_rows(), world.server_rows());
}

#[tokio::test]
async fn a_follower_waits_for_news_outlives_a_fault_and_takes_up_new_subscriptions() {
    let mut world = synced().await;
    world.subscribe("s", &["a"]);
    let mut updates = pin!(world.puller().sleep_with(|_| async {}).follow());
    world.link.faults.lock().push(Fault::LostReply);
    assert!(matches!(updates.try_next().await, Err(Error::Pull(_))));
    assert!(updates.try_next().await.unwrap().unwrap().is_caught_up);

    let writing = async {
        world.put("b", "unwanted").await;
        world.put("a", "wanted").await;
    };
    let news = async { while updates.try_next().await.unwrap().unwrap().changed.is_empty() {} };
    futures::join!(news, writing);
    assert_eq!(world.replica_rows(), within(world.server_rows(), &patterns(&["a"])));

    world.subscribe("t", &["b"]);
    while !world.state("t").contains("complete") {
        updates.try_next().await.unwrap();
    }
    assert_eq!(&world.replica_rows(), world.server_rows());
}

/// Notes how long each request would wait, and never answers about another table.
struct Spy(Arc<Link>, Mutex<Vec<u64>>);

#[async_trait]
impl Transport for Spy {
    async fn pull(&self, request: &Request) -> Result<Reply, PullError> {
        if request.table != TABLE {
            return std::future::pending().await;
        }
        self.1.lock().push(request.wait_ms);
        self.0.pull(request).await
    }
}

#[tokio::test]
async fn a_follower_waits_neither_for_another_table_nor_for_the_end_of_a_commit() {
    let mut world = World::new();
    world.subscribe("s", &["a"]);
    world.sync().await;
    world.replica.subscribe("stuck", "a table before", patterns(&["*"])).unwrap();
    let spy = Arc::new(Spy(world.link.clone(), Mutex::default()));
    let mut updates = pin!(world.replica.puller(spy.clone()).max_bytes(1).follow());
    updates.try_next().await.unwrap();

    world.write(&[("k", None, Some("a")), ("k", None, Some("b"))]).await;
    while updates.try_next().await.unwrap().unwrap().changed.is_empty() {}
    assert_eq!((world.replica_rows().len(), &spy.1.lock()[..]), (1, &[0, 20_000, 0][..]));
}

#[tokio::test]
async fn a_damaged_record_is_an_error_until_it_is_forgotten() {
    let world = synced().await;
    let damage = "UPDATE thalweg_subscriptions SET record = replace(record, 'live', 'evil')";
    Connection::open(world.site.path("replica.db")).unwrap().execute(damage, []).unwrap();
    assert!(
        matches!(world.replica.snapshot().unwrap().catchup("s"), Err(Error::DamagedRecord(id)) if id == "s")
    );
    assert!(matches!(world.puller().step().await, Err(Error::DamagedRecord(_))));
    assert!(world.replica.forget("s").unwrap());
    assert_eq!((world.state("s"), world.replica_rows()), ("unknown".into(), Rows::new()));
}

#[tokio::test]
async fn forged_cursors_and_tokens_reset_or_stay_inside_the_grant() {
    let world = synced().await;
    world.allow(&["b"]);
    let mut request =
        Catchup::default().request(&[Subscription::new("s", TABLE, patterns(&["*"]))]).unwrap();
    let Body::Page { next, .. } = world.link.pull(&request).await.unwrap().body else { panic!() };
    let seen = serde_json::to_string(&next.cursor).unwrap();

    // The link itself checks that no forbidden row is sent.
    let into_a = format!(r#"{{"seen":{seen},"is_scanned":false,"scope":"a","key":""}}"#);
    for (offset, resume, is_reset) in
        [(2, &*into_a, false), (2, "{", true), (-9, &into_a, true), (i64::MAX, &into_a, true)]
    {
        let mut cursor = next.cursor;
        cursor.offset = offset;
        request.from = Some(Position { cursor, resume: Some(resume.into()) });
        assert_eq!(
            matches!(world.link.pull(&request).await.unwrap().body, Body::Reset(_)),
            is_reset,
            "{offset} {resume}"
        );
    }
}

#[tokio::test]
async fn another_store_changes_nothing_whatever_it_grants_until_the_replica_starts_over() {
    let ours = synced().await;
    let mut theirs = World::new();
    theirs.put("c", "k").await;
    let mut puller = ours.replica.puller(theirs.link.clone());
    for allowed in [&["c"][..], &[], &["*"]] {
        theirs.allow(allowed);
        let Err(Error::OtherStore(loss)) = puller.sync(|_| {}).await else { panic!("{allowed:?}") };
        assert_eq!(loss.to_string(), r#"2 rows of "a", "b""#);
        assert_eq!(&ours.replica_rows(), ours.server_rows());
    }
    ours.replica.start_over().unwrap();
    puller.sync(|_| {}).await.unwrap();
    assert_eq!(&ours.replica_rows(), theirs.server_rows());
}

#[tokio::test]
async fn a_scope_of_format_1_that_now_matches_more_is_pulled_anew() {
    let mut world = World::new();
    world.put("a/x", "k").await;
    world.subscribe("s", &["none"]);
    world.sync().await;
    let format_1 = include_str!("../../../crates/thalweg-replica/src/migrations/1.sql");
    let db = Connection::open(world.site.path("old.db")).unwrap();
    db.execute_batch(format_1).unwrap();
    let record = serde_json::json!(world.replica.snapshot().unwrap().subscriptions().unwrap()[0])
        .to_string();
    db.execute(
        "INSERT INTO thalweg_subscriptions VALUES ('s', ?, ?)",
        [TABLE, &record.replace("none", "*/x")],
    )
    .unwrap();
    world.replica = Replica::open(world.site.path("old.db")).unwrap();
    world.sync().await;
    assert_eq!(&world.replica_rows(), world.server_rows());
}
