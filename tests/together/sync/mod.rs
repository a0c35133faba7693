//! A real store and a real replica, with a link between them that a test can upset.

mod link;
mod proof;
mod rules;
mod simulation;
mod writers;
mod writing;

use std::{
    collections::BTreeMap,
    fs,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, UNIX_EPOCH},
};

use proptest::test_runner::Config;
use thalweg::{
    log::{Log, Pattern, Trim},
    replica::{self, Puller, Replica, Snapshot, rusqlite::Connection},
    sqlite::{self, SqliteStore},
    store::{Commit, Store},
    sync::Table,
    wire::SubscriptionCatchup,
};

use self::link::{Fault, Link};
use crate::Site;

const TABLE: &str = "things";

/// Values by scope and key.
type Rows = BTreeMap<(String, String), i64>;

fn patterns(texts: &[&str]) -> Vec<Pattern> {
    texts.iter().map(|text| text.parse().unwrap()).collect()
}

fn matches(patterns: &[Pattern], scope: &str) -> bool {
    patterns.iter().any(|pattern| pattern.matches(scope))
}

fn simulation_config() -> Config {
    let cases = std::env::var("PROPTEST_CASES").map_or(48, |cases| cases.parse().unwrap());
    Config { cases, max_shrink_time: 20_000, ..Config::default() }
}

/// The site's replica, on whose clock it is `day` days after 1970 began.
fn open_replica(site: &Site, day: &Arc<AtomicU64>) -> Replica {
    let day = day.clone();
    let now = move || UNIX_EPOCH + Duration::from_secs(86_400 * day.load(Relaxed));
    replica::Options::new().clock(now).open(site.path("replica.db")).unwrap()
}

/// Both ends, and every state that the table has had.
struct World {
    site: Site,
    link: Arc<Link>,
    replica: Replica,
    day: Arc<AtomicU64>,
    /// The rows from each offset on. Each restore starts another history, and the last is the store's.
    histories: Vec<BTreeMap<i64, Rows>>,
    backup: Option<BTreeMap<i64, Rows>>,
    /// Each write has a value of its own, so that no two states are alike by chance.
    writes: i64,
}

impl World {
    fn new() -> Self {
        // A replica syncs each page, which is quick in memory.
        let site = tempfile::tempdir_in("/dev/shm").map_or_else(|_| Site::new(), Site);
        let day = Arc::default();
        let replica = open_replica(&site, &day);
        let histories = vec![[(0, Rows::new())].into()];
        let world =
            Self { site, link: Arc::default(), replica, day, histories, backup: None, writes: 0 };
        world.with_store_closed(|| {});
        world.allow(&["*"]);
        world
    }

    fn store(&self) -> SqliteStore {
        self.link.store.lock().clone().unwrap()
    }

    fn with_store_closed(&self, work: impl FnOnce()) {
        *self.link.store.lock() = None;
        work();
        *self.link.store.lock() =
            Some(sqlite::Options::new().sync(false).open(self.site.path("store.db")).unwrap());
    }

    fn allow(&self, scopes: &[&str]) {
        *self.link.allowed.lock() = patterns(scopes);
    }

    fn subscribe(&self, id: &str, scopes: &[&str]) {
        self.replica.subscribe(id, TABLE, patterns(scopes)).unwrap();
    }

    /// One whose pages hold a single row, or a single scope's part of a commit.
    fn puller(&self) -> Puller {
        self.replica.puller(self.link.clone()).max_bytes(1)
    }

    async fn sync(&self) {
        self.puller().sync(|_| {}).await.unwrap();
    }

    /// Pulls all that it can, and returns the subscription that it says has stopped.
    async fn sync_until_stopped(&self) -> String {
        match self.puller().sync(|update| assert!(!update.is_caught_up)).await {
            Err(thalweg::replica::Error::Stopped { id, .. }) => id,
            other => panic!("{other:?}"),
        }
    }

    /// Commits rows, each a key with the scope that it leaves and the scope that it is put in.
    async fn write(&mut self, rows: &[(&str, Option<&str>, Option<&str>)]) {
        let (table, mut commit, mut after) =
            (Table::<i64>::new(TABLE), Commit::new(), self.server_rows().clone());
        for &(key, from, to) in rows {
            self.writes += 1;
            match (from, to) {
                (Some(from), Some(to)) => table.move_row(&mut commit, from, to, key, &self.writes),
                (Some(from), None) => table.delete(&mut commit, from, key),
                (None, Some(to)) => table.put(&mut commit, to, key, &self.writes),
                (None, None) => Ok(()),
            }
            .unwrap();
            from.map(|from| after.remove(&(from.into(), key.into())));
            after.extend(to.map(|to| ((to.into(), key.into()), self.writes)));
        }
        let offsets = self.store().commit(commit).await.unwrap().offsets;
        // No state is known at the offsets inside a commit, so a cursor there fails any check.
        let history = self.histories.last_mut().unwrap();
        history.extend(
            offsets.clone().map(|offset| (offset, [((String::new(), String::new()), 0)].into())),
        );
        history.extend(offsets.last().map(|end| (end, after)));
    }

    async fn put(&mut self, scope: &str, key: &str) {
        self.write(&[(key, None, Some(scope))]).await;
    }

    async fn trim(&self) {
        self.store().trim(Trim::through(Pattern::all(), i64::MAX)).await.unwrap();
    }

    fn back_up(&mut self) {
        self.with_store_closed(|| {
            _ = fs::copy(self.site.path("store.db"), self.site.path("backup.db")).unwrap()
        });
        self.backup = self.histories.last().cloned();
    }

    fn restore(&mut self) {
        if let Some(history) = self.backup.clone() {
            self.with_store_closed(|| {
                _ = fs::copy(self.site.path("backup.db"), self.site.path("store.db")).unwrap()
            });
            self.histories.push(history);
        }
    }

    fn server_rows(&self) -> &Rows {
        self.histories.last().unwrap().values().next_back().unwrap()
    }

    fn replica_rows(&self) -> Rows {
        rows_in(&self.replica.snapshot().unwrap())
    }

    /// Status, cursor, the three flags and the reason, as text.
    fn state(&self, id: &str) -> String {
        match self.replica.snapshot().unwrap().catchup(id).unwrap() {
            SubscriptionCatchup::Unknown { .. } => "unknown".into(),
            SubscriptionCatchup::Known {
                status,
                cursor,
                has_resume_token,
                bootstrap_complete,
                known_pending_pages,
                reason_code,
                ..
            } => {
                let flags = [
                    (has_resume_token, " token"),
                    (bootstrap_complete, " complete"),
                    (known_pending_pages, " pending"),
                ];
                let flags: String =
                    flags.iter().filter(|(is_set, _)| *is_set).map(|(_, word)| *word).collect();
                format!("{status} {cursor}{flags} {}", reason_code.unwrap_or_default())
                    .trim_end()
                    .into()
            }
        }
    }
}

fn rows_in(snapshot: &Snapshot) -> Rows {
    let sql = "SELECT scope, key, CAST(value AS INTEGER) FROM thalweg_rows WHERE table_name = ?";
    let mut statement = snapshot.connection().prepare(sql).unwrap();
    let rows = statement.query_map([TABLE], |row| Ok(((row.get(0)?, row.get(1)?), row.get(2)?)));
    rows.unwrap().map(Result::unwrap).collect()
}

fn within(rows: &Rows, scopes: &[Pattern]) -> Rows {
    rows.iter()
        .filter(|((scope, _), _)| matches(scopes, scope))
        .map(|(id, value)| (id.clone(), *value))
        .collect()
}
