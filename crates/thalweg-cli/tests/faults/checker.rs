//! Holds a store to a history, once the faults are over. It empties the feeds as it does so.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use futures::TryStreamExt;
use thalweg::{
    feed::{Claim, Verdict},
    ingest::{Query, Readings, Status, Target, Version, View, chrono::Timelike},
    log::{Pattern, Read, StreamEvent},
};

use crate::{
    history::{Entry, Operation, Outcome},
    layers::Layers,
    workload::{self, FEEDS, SERIES, SOURCE, STREAMS, item},
};

/// How many writes the history has of each outcome.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    pub(crate) stored: usize,
    pub(crate) refused: usize,
    pub(crate) unknown: usize,
}

/// Well past any lease or delay that a workload or a worker can leave behind.
const LONGEST_LEASE: Duration = Duration::from_secs(90);

type Writes = BTreeMap<u64, (Operation, Outcome)>;
type Series = BTreeMap<u32, f64>;

/// The queue of `layers` is held to the rules that it claims to keep. If it keeps exact time, that must be hurried.
pub(crate) async fn check(
    history: &[Entry],
    layers: &Layers,
    replica: &Path,
) -> Result<Tally, String> {
    let mut writes = Writes::new();
    for entry in history {
        match *entry {
            Entry::Began { id, write } => {
                assert!(
                    writes.insert(id, (write, Outcome::Unknown)).is_none(),
                    "{id} is used twice"
                );
            }
            Entry::Ended { id, outcome } => writes.get_mut(&id).unwrap().1 = outcome,
            _ => {}
        }
    }
    let checks = async {
        if let Some(dump) = &layers.dump {
            thalweg::dump::check(&**dump).await?;
        }
        let log = whole_log(layers).await?;
        let streams: Pattern = STREAMS.parse()?;
        let events: Vec<_> = log.iter().filter(|event| streams.matches(&event.stream)).collect();
        check_appends(&writes, &events)?;
        check_followers(history, &events, layers).await?;
        let states = check_passes(&writes, &log, &*layers.target).await?;
        check_units(history, &writes, &events, layers).await?;
        check_replica(&states, layers, replica).await
    };
    checks.await.map_err(|fault| format!("{fault:#}"))?;
    let count = |is: fn(&Outcome) -> bool| writes.values().filter(|(_, how)| is(how)).count();
    Ok(Tally {
        stored: count(|outcome| matches!(outcome, Outcome::Stored(_))),
        refused: count(|outcome| *outcome == Outcome::Refused),
        unknown: count(|outcome| *outcome == Outcome::Unknown),
    })
}

/// What was confirmed is there, what was refused is not, and nothing is there in part.
fn check_write(what: &str, id: u64, outcome: Outcome, found: usize, whole: usize) -> Result<()> {
    ensure!(found == 0 || found == whole, "{what} {id} is not whole: {found} of {whole} are there");
    ensure!(found == 0 || outcome != Outcome::Refused, "{what} {id} was refused, and is there");
    ensure!(
        found > 0 || !matches!(outcome, Outcome::Stored(_)),
        "{what} {id} was confirmed, and is lost"
    );
    Ok(())
}

async fn whole_log(layers: &Layers) -> Result<Vec<StreamEvent>> {
    let page =
        layers.log.read(Read::new(Pattern::all()).max_events(usize::MAX).max_bytes(usize::MAX));
    let page = page.await?;
    let offsets = page.events.iter().map(|event| event.offset);
    ensure!(offsets.eq(1..=page.head), "the log skips an offset");
    Ok(page.events)
}

fn check_appends(writes: &Writes, events: &[&StreamEvent]) -> Result<()> {
    let mut batches: HashMap<u64, Vec<(i64, usize)>> = HashMap::new();
    for event in events {
        let (id, index) = event.payload_as()?;
        batches.entry(id).or_default().push((event.offset, index));
    }
    for (&id, &(write, outcome)) in writes {
        let Operation::Append { events } = write else { continue };
        let found = batches.remove(&id).unwrap_or_default();
        check_write("batch", id, outcome, found.len(), events)?;
        let first = match (outcome, found.first()) {
            (Outcome::Stored(Some(first)), _) | (_, Some(&(first, _))) => first,
            _ => continue,
        };
        ensure!(
            found.into_iter().eq((first..).zip(0..events)),
            "batch {id} is not at offset {first}"
        );
    }
    ensure!(batches.is_empty(), "the log has events that nobody sent: {batches:?}");
    Ok(())
}

async fn check_followers(
    history: &[Entry],
    events: &[&StreamEvent],
    layers: &Layers,
) -> Result<()> {
    // How many of the events each has seen. It may see one again, but never one out of turn.
    let mut seen: HashMap<&str, usize> = HashMap::new();
    for entry in history {
        let Entry::Saw { follower, offset, payload } = entry else { continue };
        let place = events.binary_search_by_key(offset, |event| event.offset).ok();
        let place = place.filter(|&place| events[place].payload == payload.as_bytes());
        let place = place.with_context(|| format!("offset {offset} has changed its event"))?;
        let count = seen.entry(follower).or_default();
        ensure!(place <= *count, "follower {follower} skipped to offset {offset}");
        *count = (*count).max(place + 1);
    }
    for consumer in layers.log.consumers(&Pattern::all()).await? {
        let unseen = events.get(seen.get(&*consumer.name).copied().unwrap_or(0));
        let is_behind = unseen.is_none_or(|event| consumer.cursor.offset < event.offset);
        ensure!(
            is_behind || consumer.name.starts_with("thalweg/"),
            "follower {} would skip",
            consumer.name
        );
    }
    Ok(())
}

async fn versions(target: &dyn Readings, series: &str, view: View) -> Result<Vec<Version>> {
    Ok(Query::new(series).view(view).stream(target).try_collect().await?)
}

fn by_minute<'a>(versions: impl IntoIterator<Item = &'a Version>) -> Series {
    versions.into_iter().map(|one| (one.reading.time.minute(), one.reading.value)).collect()
}

/// Returns each state that the source has been in, the last being the present.
async fn check_passes(
    writes: &Writes,
    log: &[StreamEvent],
    target: &dyn Target,
) -> Result<Vec<Series>> {
    let mut applied = Vec::new();
    for record in target.passes(SOURCE, 0, usize::MAX).await? {
        let label = record.label.as_deref().and_then(|label| label.strip_suffix(".csv"));
        let id: u64 = label.context("a pass has no label")?.parse()?;
        ensure!(writes.contains_key(&id), "pass {} was sent by nobody", record.pass);
        applied.extend((record.status == Status::Applied).then_some((record.pass, id)));
    }
    for (&id, &(_, outcome)) in writes.iter().filter(|(_, (write, _))| *write == Operation::Pass) {
        let times = applied.iter().filter(|&&(_, other)| other == id).count();
        check_write("pass", id, outcome, times, 1)?;
    }
    let mut states = vec![Series::new()];
    states.extend(applied.iter().map(|&(_, id)| workload::readings(id)));
    for series in SERIES {
        let all = versions(target, series, View::History).await?;
        for (&(pass, _), state) in applied.iter().zip(&states[1..]) {
            let stood =
                |one: &&Version| one.pass <= pass && one.superseded_by.is_none_or(|by| by > pass);
            ensure!(
                by_minute(all.iter().filter(stood)) == *state,
                "pass {pass} is not whole in {series}"
            );
        }
        let now = by_minute(&versions(target, series, View::Current).await?);
        ensure!(Some(&now) == states.last(), "{series} is not as its last pass left it");
    }
    let news = log.iter().filter(|event| event.stream.starts_with("ingest/")).count();
    ensure!(news == applied.len() * SERIES.len(), "{} passes have {news} events", applied.len());
    Ok(states)
}

async fn check_units(
    history: &[Entry],
    writes: &Writes,
    events: &[&StreamEvent],
    layers: &Layers,
) -> Result<()> {
    workload::end_turn(layers.store.as_deref().unwrap()).await?;
    workload::route(layers).await?;
    let (keeps, left) = (layers.queue.guarantees().await?, empty_the_feeds(layers).await?);

    let mut known: HashSet<&str> = left.values().map(String::as_str).collect();
    let (mut last_fences, mut acknowledged) = (HashMap::new(), HashSet::new());
    for entry in history {
        match entry {
            Entry::Handled { unit } => _ = known.insert(unit),
            // The workload tries stale tickets, which such a queue may take.
            Entry::Acknowledged { unit, .. } if !keeps.fences_tickets => _ = known.insert(unit),
            Entry::Claimed { place, fence } => {
                let last = last_fences.entry(place).or_insert(fence);
                *last = fence.max(*last);
            }
            _ => {}
        }
    }
    for entry in history.iter().filter(|_| keeps.fences_tickets) {
        let Entry::Acknowledged { unit, place, fence } = entry else { continue };
        ensure!(last_fences[place] == fence, "unit {unit} was acknowledged with a stale ticket");
        ensure!(acknowledged.insert(place), "unit {unit} was acknowledged twice");
        ensure!(!left.contains_key(place), "unit {unit} was acknowledged, and is still there");
    }
    for (&id, &(write, outcome)) in writes {
        let Operation::Push { units } = write else { continue };
        let found = (0..units).filter(|&index| known.remove(&*item(id, index))).count();
        if keeps.pushes_whole || outcome != Outcome::Unknown {
            check_write("push", id, outcome, found, units)?;
        }
    }
    for StreamEvent { stream, offset, .. } in events {
        ensure!(known.remove(&*format!("{stream}@{offset}")), "event {offset} was never routed");
    }
    ensure!(known.is_empty(), "there are units that nobody sent: {known:?}");
    Ok(())
}

/// The ids of the units that were left, dead ones too, by their places.
async fn empty_the_feeds(layers: &Layers) -> Result<HashMap<String, String>> {
    let (queue, mut left) = (&layers.queue, HashMap::new());
    let is_hurried = queue.guarantees().await?.keeps_exact_time;
    for feed in FEEDS {
        queue.redrive(feed, thalweg::feed::DeadLetters::All).await?;
        let (mut idle_claims, began) = (0, Instant::now());
        while queue.depth(feed).await?.unfinished() > 0 {
            let leases =
                queue.claim(feed, Claim::new(1000, Duration::from_secs(1), u32::MAX)).await?.leases;
            idle_claims = if leases.is_empty() { idle_claims + 1 } else { 0 };
            if idle_claims >= 10 {
                let may_come = !is_hurried && began.elapsed() < LONGEST_LEASE;
                ensure!(
                    may_come,
                    "feed {feed} has units that no claim gets: {:?}",
                    queue.depth(feed).await?
                );
                queue.wait_for_news(feed, i64::MAX).await?;
            }
            queue
                .settle(feed, leases.iter().map(|one| (one.ticket, Verdict::Done)).collect())
                .await?;
            left.extend(
                leases.into_iter().map(|one| (workload::place(feed, &one.ticket), one.unit.id)),
            );
        }
    }
    Ok(left)
}

/// It shows some whole state of the source, and after one more pull the present one.
async fn check_replica(states: &[Series], layers: &Layers, path: &Path) -> Result<()> {
    let shown = || {
        // By its view, which shows a replica that has not caught up too.
        let copy = thalweg::open_replica(path)?.snapshot()?;
        let mut rows = copy.connection().prepare(
            "SELECT CAST(strftime('%M', time) AS INTEGER), value FROM readings WHERE series = ?",
        )?;
        let mut all = Vec::new();
        for series in SERIES {
            let found = rows.query_map([series], |row| Ok((row.get(0)?, row.get(1)?)))?;
            all.push(found.collect::<Result<Series, _>>()?);
        }
        all.dedup();
        ensure!(all.len() == 1, "the replica shows part of a pass");
        Ok(all.remove(0))
    };
    ensure!(states.contains(&shown()?), "the replica shows a state that never was");
    workload::pull(layers, path).await?;
    ensure!(Some(&shown()?) == states.last(), "the replica has not converged");
    ensure!(
        !crate::workload::mismatch_mark(path).exists(),
        "the replica shows rows that fail their checksum"
    );
    thalweg::open_replica(path)?.check()?;
    Ok(())
}
