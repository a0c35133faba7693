//! Appending, replaying and working off a feed.

use std::{
    io::{Seek, Write},
    ops::Range,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use futures::future::try_join_all;

use crate::{
    embedded,
    payload::{PAYLOAD_BYTES, payload},
    race::{Outcome, Race, Role, Setup, note_missing},
    systems::{self, Ours, Plain, Streams, System},
};

#[derive(Clone, Copy)]
pub(crate) struct Append {
    pub(crate) events: usize,
    pub(crate) publishers: usize,
    pub(crate) batch: usize,
    /// The publishers take these in turn.
    pub(crate) streams: usize,
}

fn pieces(all: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    all.clone().step_by(size).map(move |start| start..all.end.min(start + size))
}

impl Append {
    pub(crate) async fn against_peers(self, setup: &Setup) -> Result<Outcome> {
        let mut systems = systems::all(setup).await?;
        if self.publishers > 1 && setup.has_peers {
            systems.extend(Streams::start(true).await?.map(|peer| Box::new(peer) as _));
        }
        let mut race = Race::default();
        systems.iter().for_each(|system| {
            race.enter(&system.name(), system.role(), move || self.on(&**system))
        });
        let numbers = [self.events, self.publishers, self.batch, self.streams];
        embedded::enter(&mut race, &["okaywal", "fjall", "honker"], "append", numbers);
        race.enter("the disk", Role::Aside, || async { self.on_the_disk() });
        race.run(self.events, setup).await
    }

    pub(crate) async fn on_postgres(self, setup: &Setup) -> Result<Outcome> {
        let Some(plain) = Plain::start().await? else {
            note_missing("PostgreSQL", "on Debian, install postgresql");
            return Race::default().run(self.events, setup).await;
        };
        let (ours, mut race) = (Ours::on(|_| plain.server.new_store()), Race::default());
        race.enter("Thalweg", Role::Ours, || self.on(&ours));
        race.enter("one INSERT an event", Role::Peer, || self.on(&plain));
        race.run(self.events, setup).await
    }

    /// Each publisher is a task that waits for one batch before it sends the next.
    async fn on(self, system: &dyn System) -> Result<Duration> {
        system.clear().await?;
        let mut publishers = Vec::new();
        for share in pieces(0..self.events, self.events.div_ceil(self.publishers)) {
            let stream = format!("gauges/{}", publishers.len() % self.streams);
            publishers.push((system.publisher().await?, stream, share));
        }
        let began = Instant::now();
        let tasks = publishers.into_iter().map(|(mut publisher, stream, share)| {
            tokio::spawn(async move {
                for batch in pieces(share, self.batch) {
                    publisher.publish(&stream, batch).await?;
                }
                anyhow::Ok(publisher)
            })
        });
        let publishers = try_join_all(tasks).await?;
        let took = began.elapsed();
        publishers.into_iter().try_for_each(|publisher| publisher.map(drop))?;
        ensure!(system.events().await? == self.events, "it does not hold what it confirmed");
        Ok(took)
    }

    /// The same bytes, with one sync for all that can be in flight at once. They go over a part of a file that has
    /// been written before, which syncs fastest.
    fn on_the_disk(self) -> Result<Duration> {
        let mut file = tempfile::tempfile()?;
        file.write_all(&vec![0; self.events * PAYLOAD_BYTES])?;
        file.sync_all()?;
        file.rewind()?;
        let began = Instant::now();
        for group in pieces(0..self.events, self.batch * self.publishers) {
            file.write_all(group.map(payload).collect::<String>().as_bytes())?;
            file.sync_data()?;
        }
        Ok(began.elapsed())
    }
}

pub(crate) async fn replay(events: usize, setup: &Setup) -> Result<Outcome> {
    let (systems, mut race) = (systems::all(setup).await?, Race::default());
    for system in &systems {
        Append { events, publishers: 1, batch: 1000, streams: 1 }.on(&**system).await?;
        race.enter(&system.name(), system.role(), move || async move {
            let (mut seen, mut wrong, began) = (0, 0, Instant::now());
            system
                .replay(&mut |event| {
                    wrong += usize::from(event.payload != payload(seen).as_bytes());
                    seen += 1;
                })
                .await?;
            ensure!(
                (seen, wrong) == (events, 0),
                "it gave {seen} events, of which {wrong} are wrong"
            );
            Ok(began.elapsed())
        });
    }
    race.run(events, setup).await
}

async fn push(system: &dyn System, units: usize) -> Result<()> {
    for batch in pieces(0..units, 2500) {
        system.push(batch).await?;
    }
    Ok(())
}

async fn work(system: &dyn System, units: usize, left: usize) -> Result<Duration> {
    let began = Instant::now();
    let bytes = system.work(units).await?;
    let took = began.elapsed();
    ensure!(
        (bytes, system.backlog().await?) == (units * PAYLOAD_BYTES, left),
        "it lost or kept units"
    );
    Ok(took)
}

pub(crate) async fn feed(units: usize, setup: &Setup) -> Result<Outcome> {
    let (systems, mut race) = (systems::all(setup).await?, Race::default());
    for system in &systems {
        race.enter(&system.name(), system.role(), move || async move {
            system.clear().await?;
            push(&**system, units).await?;
            work(&**system, units, 0).await
        });
    }
    embedded::enter(&mut race, &["honker"], "feed", [units]);
    race.run(units, setup).await
}

/// Each feed is topped up between stints, so that as many wait as were meant to.
pub(crate) async fn backlog(units: usize, setup: &Setup) -> Result<Outcome> {
    let stint = (units / 10).max(100);
    let (long, short, mut race) = (Ours::on_a_file(), Ours::on_a_file(), Race::default());
    for (name, role, system, waiting) in [
        ("Thalweg", Role::Ours, &long, 200 * stint),
        ("itself with 5,000", Role::Peer, &short, stint),
    ] {
        system.clear().await?;
        push(system, waiting).await?;
        race.enter(name, role, move || async move {
            let mut took = Duration::ZERO;
            for _ in 0..units / stint {
                took += work(system, stint, waiting - stint).await?;
                push(system, stint).await?;
            }
            Ok(took)
        });
    }
    race.run(units, setup).await
}
