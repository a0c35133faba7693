//! One run of an embedded peer, which checks its own result and prints the seconds that the work alone took.
//!
//! Its arguments are the peer; then `feed` and the number of units, or `append` and the numbers of events, of
//! publishers, of events in a batch and of streams.

mod logs;
#[path = "../../src/payload.rs"]
mod payload;

use std::{
    sync::Barrier,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, bail, ensure};
use honker::{EnqueueOpts, QueueOpts};

use crate::{
    logs::{Fjall, Log, Okaywal, json, open_honker},
    payload::{PAYLOAD_BYTES, payload},
};

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().collect();
    let [_, peer, workload, numbers @ ..] = &arguments[..] else { bail!("arguments are missing") };
    let numbers: Vec<usize> = numbers.iter().map(|text| text.parse()).collect::<Result<_, _>>()?;
    let folder = tempfile::tempdir()?;
    // Made now, and not on the clock.
    payload(0);
    let took = match (&**peer, &**workload, &numbers[..]) {
        ("okaywal", "append", _) => append(Okaywal::open(folder.path())?, numbers[..].try_into()?),
        ("fjall", "append", _) => append(Fjall::open(folder.path())?, numbers[..].try_into()?),
        ("honker", "append", _) => append(open_honker(folder.path())?, numbers[..].try_into()?),
        ("honker", "feed", &[units]) => feed(&open_honker(folder.path())?, units),
        _ => bail!("{peer} has no such workload"),
    }?;
    println!("{}", took.as_secs_f64());
    Ok(())
}

/// Their calls block, so each publisher is a thread.
fn append(log: impl Log, [events, publishers, batch, streams]: [usize; 4]) -> Result<Duration> {
    let (share, ready) = (events.div_ceil(publishers), Barrier::new(publishers + 1));
    let publish = |publisher: usize| {
        let stream = format!("gauges/{}", publisher % streams);
        let own = publisher * share..events.min((publisher + 1) * share);
        ready.wait();
        own.clone()
            .step_by(batch)
            .try_for_each(|first| log.append(&stream, first..own.end.min(first + batch)))
    };
    let took = thread::scope(|scope| {
        let threads = Vec::from_iter(
            (0..publishers).map(|publisher| scope.spawn(move || publish(publisher))),
        );
        ready.wait();
        let began = Instant::now();
        for thread in threads {
            thread.join().map_err(|_| anyhow!("a publisher has panicked"))??;
        }
        anyhow::Ok(began.elapsed())
    })?;
    ensure!(log.into_count()? == events, "it does not hold what it confirmed");
    Ok(took)
}

/// Claims and acknowledges a hundred at a time.
fn feed(db: &honker::Database, units: usize) -> Result<Duration> {
    let (queue, filling) = (db.queue("jobs", QueueOpts::default()), db.transaction()?);
    for n in 0..units {
        queue.enqueue_tx(&filling, &json(n)?, EnqueueOpts::default())?;
    }
    filling.commit()?;
    let (began, mut bytes, mut done) = (Instant::now(), 0, 0);
    for _ in 0..units / 100 {
        let jobs = queue.claim_batch("worker", 100)?;
        bytes += jobs.iter().map(|job| job.payload.len()).sum::<usize>();
        done += queue.ack_batch(&Vec::from_iter(jobs.iter().map(|job| job.id)), "worker")?;
    }
    let took = began.elapsed();
    ensure!((bytes, done) == (units * PAYLOAD_BYTES, units as i64), "it lost or kept units");
    Ok(took)
}
