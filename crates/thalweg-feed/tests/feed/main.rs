//! The pump and the worker runtime, in paused time.
#![cfg(test)]

mod contract;
mod errors;
mod jobs;
#[cfg(feature = "metrics")]
mod metered;
mod pump;
mod stopping;
mod wakers;
mod working;

use std::{sync::Arc, time::Duration};

use thalweg_feed::*;
use thalweg_testkit::{Call, FeedScript, Method, scripted_feed};
use tokio::{sync::oneshot, task::JoinHandle, time::sleep};

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// A unit that tells [`obey`] to take this many seconds, and then to do as its id says.
fn unit(id: &str, seconds: u8) -> Unit {
    Unit::new(id, vec![seconds])
}

async fn obey(delivery: Delivery) -> Result<(), Failure> {
    sleep(seconds(delivery.unit.body[0].into())).await;
    match &*delivery.unit.id {
        "fail" => Err("it went wrong".into()),
        "halt" => Err(Failure::halt("no tool")),
        "panic" => panic!("out of {}", delivery.unit.body.len()),
        _ => Ok(()),
    }
}

fn section() -> FeedSection {
    FeedSection::new("scripted")
}

fn memory(change: impl FnOnce(&mut FeedSection)) -> FeedSection {
    let mut section = FeedSection::new("memory");
    change(&mut section);
    section
}

/// A pipeline that is running.
struct Worker {
    stop: oneshot::Sender<()>,
    run: JoinHandle<Result<Summary, PipelineError>>,
}

impl Worker {
    fn start<T: Send + 'static>(pipeline: Pipeline<T>, feed: Arc<dyn Feed>) -> Self {
        let (stop, stopped) = oneshot::channel();
        Self { stop, run: tokio::spawn(pipeline.run(feed, async { _ = stopped.await })) }
    }

    /// On a scripted feed that hands back.
    fn scripted<T: Send + 'static>(pipeline: Pipeline<T>) -> (Self, FeedScript) {
        let (feed, script) = scripted_feed();
        script.set_hands_back(true);
        (Self::start(pipeline, Arc::new(feed)), script)
    }

    fn obeying(section: FeedSection) -> (Self, FeedScript) {
        Self::scripted(Pipeline::new("test", section, obey))
    }

    /// Done, failed, handed back and lost.
    async fn stop(self) -> Result<[u64; 4], PipelineError> {
        _ = self.stop.send(());
        self.run
            .await
            .unwrap()
            .map(|summary| [summary.done, summary.failed, summary.handed_back, summary.lost])
    }
}
