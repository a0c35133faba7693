//! Sources that are fetched with nobody watching, and who is told when that goes wrong.

mod config;
mod downloads;
mod handlers;
mod pages;
#[cfg(unix)]
mod programs;
mod queries;

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use thalweg::{
    feed::MemoryQueue,
    ingest::{Notice, Query, Readings, StoreTarget},
    log::{Log, Read},
    server::{self, Config},
    sources::{Once, Outcome},
    store::MemoryStore,
};
use thalweg_test_servers::Web;
use tokio::time::{Instant, sleep};

use crate::Site;

const FILE: &str = "time,v\n2026-03-01,1\n2026-03-02,2\n2026-03-03,3\n";
const KEY: &str = "s3cr3t/K3y+0f-0urs";

fn ok(body: &str) -> String {
    Web::reply("200 OK", body)
}

/// Paused time leaps to the next timer whenever no task can run, even if a socket is about to wake one. With a
/// timer always near, a request takes a few of these steps, and not the whole of its timeout.
fn take_small_steps() {
    tokio::spawn(async {
        loop {
            sleep(Duration::from_millis(50)).await;
        }
    });
}

/// A folder with the file `key`, and a store.
struct Station {
    site: Site,
    store: MemoryStore,
    queue: MemoryQueue,
}

impl Station {
    fn new() -> Self {
        take_small_steps();
        let site = Site::new();
        std::fs::write(site.path("key"), format!("{KEY}\n")).unwrap();
        let began = Instant::now();
        let queue = MemoryQueue::with_clock(move || SystemTime::UNIX_EPOCH + began.elapsed());
        Self { site, store: MemoryStore::new(), queue }
    }

    fn config(&self, text: &str) -> Config {
        Config::parse(text, self.site.path("thalweg.toml")).unwrap()
    }

    /// Polls the source `weir`, which has these other keys, and gives what came of it.
    async fn poll(&self, keys: &str) -> String {
        let config = self.config(&format!("zone = 'UTC'\n[[source]]\nname = 'weir'\n{keys}"));
        let told = Arc::new(Mutex::new(Vec::new()));
        let heard = told.clone();
        let hear = move |_: &str, outcome: Outcome<'_>| {
            heard.lock().push(match outcome {
                Outcome::Passed(_, report) => {
                    let counts = report.counts;
                    format!(
                        "{} +{} ~{} -{}",
                        report.status, counts.new, counts.changed, counts.withdrawn
                    )
                }
                Outcome::Failed(error) => format!("failed: {error}"),
                other => format!("{other:?}"),
            });
        };
        let (store, queue) = (Arc::new(self.store.clone()), Arc::new(self.queue.clone()));
        server::poll(store, queue, &config, Once::default(), hear, std::future::pending())
            .await
            .unwrap();
        told.lock().join("; ")
    }

    #[track_caller]
    fn fails(&self, keys: &str, cause: &str) -> impl Future<Output = ()> {
        let caller = std::panic::Location::caller();
        async move {
            let outcome = self.poll(keys).await;
            assert!(
                outcome.starts_with("failed") && outcome.contains(cause),
                "{caller}: {cause}: {outcome}"
            );
        }
    }

    async fn values(&self, series: &str) -> Vec<f64> {
        let page =
            StoreTarget::new(self.store.clone()).readings(&Query::new(series)).await.unwrap();
        page.versions.iter().map(|version| version.reading.value).collect()
    }

    async fn notices(&self) -> Vec<Notice> {
        let page = self.store.read(Read::new("notice/*".parse().unwrap())).await.unwrap();
        page.events.into_iter().map(|event| event.payload_as().unwrap()).collect()
    }
}
