//! A client that uses every layer, goes on after any error, and writes down all that it is told.
//!
//! The content of each write follows from its id, so that the checker can tell whose anything is.

use std::{collections::BTreeMap, fmt::Write, path::Path, process::Command, time::Duration};

use anyhow::{Result, ensure};
use thalweg::{
    feed::{Claim, FeedErrorKind, Lease, Ticket, Unit, Verdict},
    formats::{Options, Reader, Window},
    ingest::{self, Driver, Guard, Status},
    log::{AppendError, Batch, Event, LogExt, Pattern, Read, Start, StreamEvent},
    routes::Route,
    store::{Changes, Store},
};

use crate::{
    Site,
    history::{Entry, Journal, Operation, Outcome},
    layers::Layers,
};

pub(crate) const STREAMS: &str = "events/*";
/// Workloads push to the first, and a route copies each event to the second.
pub(crate) const FEEDS: [&str; 2] = ["jobs", "routed"];
pub(crate) const SOURCE: &str = "weir";
pub(crate) const SERIES: [&str; 3] = ["weir/a", "weir/b", "weir/c"];

/// An event's payload, and a unit's id.
pub(crate) fn item(id: u64, index: usize) -> String {
    format!("[{id},{index}]")
}

pub(crate) fn place(feed: &str, ticket: &Ticket) -> String {
    format!("{feed}/{}", ticket.number)
}

/// What a pass sends for each series, by minute. It changes most readings, and lacks a few.
pub(crate) fn readings(id: u64) -> BTreeMap<u32, f64> {
    let minutes = (0..40).filter(|&minute| !(id + u64::from(minute)).is_multiple_of(17));
    minutes.map(|minute| (minute, if minute % 3 == 0 { 0.5 } else { id as f64 })).collect()
}

pub(crate) fn file(id: u64) -> (String, String) {
    let mut text = "time,a,b,c\n".to_owned();
    for (minute, value) in readings(id) {
        writeln!(text, "2026-03-01T00:{minute:02}Z,{value},{value},{value}").unwrap();
    }
    (format!("{id}.csv"), text)
}

/// `thalweg work`, which prints the id of each unit, and keeps it for [`note_handled`].
pub(crate) fn worker(site: &Site, feed: &str, lease: &str) -> Command {
    let mut work = site.command(&format!("work {feed} --lease {lease} -- sh -c"));
    work.arg(r#"echo "$THALWEG_UNIT" | tee -a handled"#);
    work
}

pub(crate) fn note_handled(site: &Site) {
    for unit in std::fs::read_to_string(site.path("handled")).unwrap_or_default().lines() {
        site.journal().add(Entry::Handled { unit: unit.into() });
    }
}

/// From the output of `thalweg read` as the consumer `command`.
pub(crate) fn note_followed(journal: &Journal, output: &str) {
    for event in output.lines().filter_map(|line| serde_json::from_str(line).ok()) {
        let StreamEvent { offset, payload, .. } = event;
        let payload = String::from_utf8(payload).unwrap();
        journal.add(Entry::Saw { follower: "command".into(), offset, payload });
    }
}

pub(crate) fn the_route() -> Route {
    Route::new("all", STREAMS.parse().unwrap(), FEEDS[1])
}

pub(crate) async fn route(layers: &Layers) -> Result<()> {
    layers.routes.add(the_route(), Start::Oldest).await?;
    Ok(layers.routes.catch_up(&Pattern::all()).await?)
}

/// Does what ten seconds would: ends the turn of a router that failed or died in it.
pub(crate) async fn end_turn(store: &dyn Store) -> Result<()> {
    let mut turn = Changes::new("thalweg/route-turns", "all")?;
    turn.delete("until")?;
    Ok(store.commit(turn.into()).await.map(drop)?)
}

pub(crate) async fn pull(layers: &Layers, replica: &Path) -> Result<()> {
    let (mark, replica) = (mismatch_mark(replica), thalweg::open_replica(replica)?);
    replica.subscribe("readings", "readings", vec![Pattern::all()])?;
    // Small pages, so that a commit spans several.
    let mut puller = replica.puller(layers.transport.clone()).max_bytes(2000);
    loop {
        let update = puller.step().await?;
        if !update.mismatched.is_empty() {
            std::fs::write(&mark, "")?;
        }
        if update.is_caught_up {
            return Ok(());
        }
    }
}

/// A file that tells the checker of rows that were wrong, which the replica has mended by then.
pub(crate) fn mismatch_mark(replica: &Path) -> std::path::PathBuf {
    replica.with_extension("mismatch")
}

pub(crate) struct Workload<'a> {
    layers: &'a Layers,
    journal: Journal,
    replica: &'a Path,
    random: fastrand::Rng,
    pub(crate) has_appended: bool,
}

impl<'a> Workload<'a> {
    pub(crate) fn new(layers: &'a Layers, journal: Journal, replica: &'a Path, seed: u64) -> Self {
        Self {
            layers,
            journal,
            replica,
            random: fastrand::Rng::with_seed(seed),
            has_appended: false,
        }
    }

    /// Each lap does everything once, in a random order. Returns whether nothing failed.
    pub(crate) async fn run(&mut self, laps: usize) -> bool {
        let mut is_clean = true;
        for _ in 0..laps {
            let mut steps = [0, 0, 1, 2, 3, 4, 5, 6, 7];
            self.random.shuffle(&mut steps);
            for step in steps {
                let done = match step {
                    0 => self.append().await,
                    1 => self.push().await,
                    2 => self.ingest().await,
                    3 => self.follow().await,
                    4 => self.work(FEEDS[0]).await,
                    5 => self.work(FEEDS[1]).await,
                    6 => self.route().await,
                    _ => pull(self.layers, self.replica).await,
                };
                is_clean &= done.is_ok();
                done.unwrap_or_else(|error| self.journal.add(Entry::Failed(error.to_string())));
            }
        }
        is_clean
    }

    fn begin(&mut self, write: Operation) -> u64 {
        let id = self.random.u64(1..1 << 50);
        self.journal.add(Entry::Began { id, write });
        id
    }

    async fn append(&mut self) -> Result<()> {
        let events = self.random.usize(2..8);
        let (id, mut batch) = (self.begin(Operation::Append { events }), Batch::new());
        for index in 0..events {
            let stream = format!("events/{}", self.random.u8(..3));
            batch.push(Event::from_json(&stream, &item(id, index))?)?;
        }
        // Half have a key, and are sent again if their outcome is unknown.
        let has_key = id.is_multiple_of(2);
        if has_key {
            batch.idempotency_key(id.to_string())?;
        }
        let mut answer = self.layers.log.append(batch.clone()).await;
        if has_key && matches!(answer, Err(AppendError::Unknown(_))) {
            answer = self.layers.log.append(batch).await.or(answer);
        }
        self.has_appended |= answer.is_ok();
        let outcome = match &answer {
            Ok(appended) => Outcome::Stored(Some(appended.offsets.start)),
            Err(AppendError::Refused(_)) => Outcome::Refused,
            Err(AppendError::Unknown(_)) => Outcome::Unknown,
        };
        self.journal.add(Entry::Ended { id, outcome });
        Ok(answer.map(drop)?)
    }

    async fn push(&mut self) -> Result<()> {
        let units = self.random.usize(3..9);
        let id = self.begin(Operation::Push { units });
        let unit = |index| Unit::new(item(id, index), item(id, index).into_bytes()).into();
        let answer =
            self.layers.queue.push(FEEDS[0], (0..units).map(unit).collect()).await.map(drop);
        let outcome = match &answer {
            Ok(()) => Outcome::Stored(None),
            Err(error) if error.kind == FeedErrorKind::Refused => Outcome::Refused,
            Err(_) => Outcome::Unknown,
        };
        self.journal.add(Entry::Ended { id, outcome });
        Ok(answer?)
    }

    async fn ingest(&mut self) -> Result<()> {
        let id = self.begin(Operation::Pass);
        let (name, text) = file(id);
        let parsed = Reader::new(SOURCE, Options::default()).read(text.as_bytes())?;
        let mut pass = parsed.into_pass(Window::All)?;
        pass.label = Some(name);
        let mut options = ingest::SubmitOptions::default();
        options.guard = Guard::new(100.0, 0);
        options.guard.guard_values = Some(false);
        let driver = Driver::new(self.layers.target.clone()).retries(1, Duration::ZERO);
        let answer = driver.sleep_with(|_| async {}).submit_with(pass, options).await;
        let outcome = match &answer {
            Ok(report) if report.status != Status::Refused => Outcome::Stored(None),
            Err(ingest::Error::Unknown(_)) => Outcome::Unknown,
            _ => Outcome::Refused,
        };
        self.journal.add(Entry::Ended { id, outcome });
        ensure!(answer?.status != Status::Refused, "a guard refused the pass");
        Ok(())
    }

    async fn follow(&mut self) -> Result<()> {
        let (log, follower) = (&self.layers.log, "library");
        let consumer = log.consumer(follower, STREAMS.parse()?).await?;
        let read = Read::new(STREAMS.parse()?).start(consumer.info().await?.cursor);
        let events = log.read(read.max_events(self.random.usize(1..30))).await?.events;
        for event in &events {
            let payload = String::from_utf8(event.payload.clone())?;
            self.journal.add(Entry::Saw {
                follower: follower.into(),
                offset: event.offset,
                payload,
            });
        }
        Ok(consumer.commit(events.last().map_or(0, |event| event.offset)).await?)
    }

    /// Also tries a stale ticket, and abandons a lease.
    async fn work(&mut self, feed: &str) -> Result<()> {
        let queue = &self.layers.queue;
        let earlier = self.claim(feed, 1).await?;
        queue
            .settle(feed, earlier.iter().map(|one| (one.ticket, Verdict::HandBack)).collect())
            .await?;
        let leases = self.claim(feed, 12).await?;
        self.acknowledge(feed, &earlier).await?;

        let done = &leases[usize::from(leases.len() > 3 && self.random.u8(..4) == 0)..];
        done.iter().for_each(|one| self.journal.add(Entry::Handled { unit: one.unit.id.clone() }));
        self.acknowledge(feed, done).await
    }

    async fn claim(&self, feed: &str, max: usize) -> Result<Vec<Lease>> {
        let claim = Claim::new(max, Duration::from_millis(200), u32::MAX);
        let leases = self.layers.queue.claim(feed, claim).await?.leases;
        for Lease { ticket, .. } in &leases {
            self.journal.add(Entry::Claimed { place: place(feed, ticket), fence: ticket.fence });
        }
        Ok(leases)
    }

    async fn acknowledge(&self, feed: &str, leases: &[Lease]) -> Result<()> {
        let verdicts = leases.iter().map(|lease| (lease.ticket, Verdict::Done)).collect();
        let stale = self.layers.queue.settle(feed, verdicts).await?;
        for Lease { ticket, unit, .. } in leases.iter().filter(|one| !stale.contains(&one.ticket)) {
            let (unit, place, fence) = (unit.id.clone(), place(feed, ticket), ticket.fence);
            self.journal.add(Entry::Acknowledged { unit, place, fence });
        }
        Ok(())
    }

    async fn route(&self) -> Result<()> {
        // A server runs the route itself.
        let Some(store) = &self.layers.store else { return Ok(()) };
        end_turn(&**store).await?;
        route(self.layers).await
    }
}
