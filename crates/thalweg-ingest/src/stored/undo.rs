//! Taking passes back: by an undo, or by a pass that replaces them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use thalweg_wire::limits;

use super::{corrections, records, tracks::Tracks, transaction::Transaction, warnings, write};
use crate::{
    Cause, Difference, Error, Id, PassRecord, Reading, Report, SeriesReport, Span, Status, Version,
    error::rejected,
    plan::Plan,
    report::{listed, readings},
    track::{standing_after, writes},
    undoing::{Undoing, Undone},
};

/// A reading that is other than it would be, had some passes never come.
pub(super) struct Restored {
    pub(super) id: Id,
    now: Option<Reading>,
    pub(super) then: Option<Version>,
}

/// What comes of taking some passes back.
#[derive(Default)]
pub(super) struct TakenBack {
    pub(super) passes: Vec<u64>,
    pub(super) warnings: Vec<String>,
    undoing: Option<Undoing>,
    by_series: BTreeMap<String, Vec<Restored>>,
}

pub(super) async fn undo(tx: &mut Transaction<'_>, number: u64) -> Result<Report, Error> {
    let record = applied(tx, number).await?;
    if record.cause == Cause::Correction {
        return corrections::undo(tx, number).await;
    }
    check_can_take_back(tx, &record)?;
    let undoing =
        Undoing { pass: tx.number(), takes_back: vec![number..=number], has_content: false };
    let passes = records::all(tx.store, records::PASSES_TABLE, &tx.name).await?;
    let mut taken_back = TakenBack::new(tx, vec![number], undoing.clone(), &passes).await?;

    let last_to_count = |undone: Undone| {
        let counts = |one: &&PassRecord| is_of_source(one) && undone.counts(one.pass);
        passes.iter().rfind(counts).map(|one| one.pass)
    };
    let last = last_to_count(tx.undone_with(&undoing));
    if last != last_to_count(tx.undone()) {
        let settings = match last {
            Some(last) => records::settings_replaced_after(tx.store, &tx.name, last).await?,
            None => Some(Value::Null),
        };
        settings.into_iter().try_for_each(|settings| tx.set_settings(settings))?;
    }
    let series = taken_back.reports(&[], tx.max_differences);
    let notes = std::mem::take(&mut taken_back.warnings);
    taken_back.write(tx, &[]).await?;
    let label = format!("undo of pass {number}");
    let mut report = tx.record_amendment(Cause::Undo, label, series, vec![number])?;
    report.warnings = notes;
    warnings::of_contests(tx, &mut report, false);
    Ok(report)
}

/// What a pass that replaces these takes back.
pub(super) async fn to_replace(tx: &Transaction<'_>, numbers: &[u64]) -> Result<TakenBack, Error> {
    if numbers.is_empty() {
        return Ok(TakenBack::default());
    }
    let numbers = Vec::from_iter(BTreeSet::from_iter(numbers.iter().copied()));
    limits::check("the list of passes to replace", numbers.len(), limits::MAX_REPLACED, "passes")?;
    let mut takes_back = Vec::new();
    for &number in &numbers {
        let record = applied(tx, number).await?;
        if record.cause != Cause::Source {
            return Err(rejected(format!("pass {number} is not one that the source sent")));
        }
        check_can_take_back(tx, &record)?;
        // What it replaced must not come back in its place.
        let own = tx.undoings.iter().filter(|undoing| undoing.pass == number);
        takes_back.extend(own.flat_map(|undoing| undoing.takes_back.clone()));
        takes_back.push(number..=number);
    }
    takes_back.sort_unstable_by_key(|passes| *passes.start());
    takes_back.dedup_by(|later, earlier| {
        let adjoins = *later.start() <= earlier.end() + 1;
        if adjoins {
            *earlier = *earlier.start()..=*earlier.end().max(later.end());
        }
        adjoins
    });
    let undoing = Undoing { pass: tx.number(), takes_back, has_content: true };
    let passes = records::all(tx.store, records::PASSES_TABLE, &tx.name).await?;
    TakenBack::new(tx, numbers, undoing, &passes).await
}

pub(super) async fn applied(tx: &Transaction<'_>, number: u64) -> Result<PassRecord, Error> {
    let found = records::pass(tx.store, &tx.name, number).await?;
    let unknown = || Error::UnknownPass { of: tx.name.clone(), pass: number };
    found.filter(|record| record.status == Status::Applied).ok_or_else(unknown)
}

fn is_of_source(record: &PassRecord) -> bool {
    record.status == Status::Applied && record.cause == Cause::Source
}

fn check_can_take_back(tx: &Transaction<'_>, record: &PassRecord) -> Result<(), Error> {
    let pass = record.pass;
    tx.check_cause(&Cause::Undo)?;
    if pass <= tx.source.settled {
        return Err(tx.settled());
    }
    match tx.undone().by(pass) {
        Some(by) => Err(rejected(format!("pass {by} has already taken back pass {pass}"))),
        None if record.cause == Cause::Rename => Err(rejected(format!(
            "pass {pass} changed names, and only another rename changes those"
        ))),
        None => Ok(()),
    }
}

impl TakenBack {
    async fn new(
        tx: &Transaction<'_>,
        numbers: Vec<u64>,
        undoing: Undoing,
        passes: &[PassRecord],
    ) -> Result<Self, Error> {
        let before = tx.undone();
        let after = tx.undone_with(&undoing);
        let is_flipped = |pass: u64| before.counts(pass) != after.counts(pass);
        let flipped = passes.iter().filter(|record| {
            record.cause != Cause::Correction
                && is_flipped(record.pass)
                && record.status == Status::Applied
        });
        // A replacement also writes the readings in which it agrees with what it replaces.
        let reach = |record: &PassRecord| record.touched.filter(|_| record.takes_back.is_empty());
        let span = flipped.map(|record| reach(record).unwrap_or(Span::ALL)).reduce(Span::union);

        let mut by_series: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let (mut left, mut later) = (0, BTreeSet::new());
        for (series, span) in tx.series_names().into_iter().filter_map(|name| Some(name).zip(span))
        {
            let mut tracks = Tracks::new(tx.store, &series, span);
            while let Some(track) = tracks.next().await? {
                let mut writes = writes(track.raw());
                // What a replacement only restored must not outlast the pass that said it, unless that is pruned.
                writes.retain(|(pass, _)| {
                    *pass <= tx.source.settled || !track.restored_by.contains(pass)
                });
                let Some((latest, _)) = writes.iter().find(|(pass, _)| is_flipped(*pass)) else {
                    continue;
                };
                let last_word = writes.iter().find(|(pass, _)| after.counts(*pass));
                if let Some((pass, _)) = last_word.filter(|(pass, _)| pass > latest) {
                    left += 1;
                    later.insert(*pass);
                    continue;
                }
                let then = last_word.and_then(|(_, version)| *version);
                let now = standing_after(track.raw(), u64::MAX);
                if now != then.map(|version| &version.reading) {
                    let restored =
                        Restored { id: track.id, now: now.cloned(), then: then.cloned() };
                    by_series.entry(series.clone()).or_default().push(restored);
                }
            }
        }

        let mut warnings = Vec::new();
        if left > 0 {
            let passes = listed(later.into_iter().take(20));
            warnings.push(format!(
                "a later pass changed {} too, and that stands: pass {passes}",
                readings(left)
            ));
        }
        let repeats = passes.iter().rfind(|record| {
            let is_later = numbers.last() < Some(&record.pass) && after.counts(record.pass);
            is_later
                && is_of_source(record)
                && record.window.zip(span).is_some_and(|(a, b)| a.overlaps(b))
        });
        if let Some(record) = repeats.filter(|_| !undoing.has_content && !by_series.is_empty()) {
            warnings.push(format!(
                "pass {} covers the same period. What it only repeated is taken back too, and returns if its \
                 file is ingested again",
                record.pass
            ));
        }
        Ok(Self { passes: numbers, warnings, undoing: Some(undoing), by_series })
    }

    pub(super) fn of(&self, series: &str) -> &[Restored] {
        self.by_series.get(series).map_or(&[], Vec::as_slice)
    }

    /// By series, each reading to write once `plans` are laid over what is restored, and what it is now.
    /// One that a plan writes is there even if it stays the same, since it must become that pass's own.
    fn merged<'a>(&'a self, plans: &'a [Plan<'_>]) -> BTreeMap<&'a str, Sides<'a>> {
        let mut all: BTreeMap<_, Sides<'_>> = BTreeMap::new();
        for (series, restored) in &self.by_series {
            let sides = |one: &'a Restored| {
                (
                    one.id,
                    (one.now.as_ref(), one.then.as_ref().map(|version| version.reading.clone())),
                )
            };
            all.insert(series.as_str(), restored.iter().map(sides).collect());
        }
        for plan in plans {
            let of_series = all.entry(&plan.payload.name).or_default();
            for edit in plan.edits() {
                let (_, new) = of_series.entry(edit.id()).or_insert((edit.superseded(), None));
                *new = edit.result();
            }
        }
        all
    }

    pub(super) fn reports(&self, plans: &[Plan<'_>], max_differences: usize) -> Vec<SeriesReport> {
        let by_name: BTreeMap<_, _> =
            plans.iter().map(|plan| (&*plan.payload.name, plan)).collect();
        let report = |(series, sides): (&str, Sides<'_>)| {
            let mut report = SeriesReport::new(series);
            let plan = by_name.get(series);
            let sent = plan.map_or(&[][..], |plan| plan.payload.readings.as_slice());
            report.counts.unchanged = sent.len() as u64;
            report.counts.retained = plan.map_or(0, |plan| plan.counts.retained);
            for (id, (old, new)) in sides {
                if let Some(difference) = Difference::between(old, new.as_ref()) {
                    let is_sent = sent.binary_search_by_key(&id, Reading::id).is_ok();
                    report.counts.unchanged -= u64::from(is_sent);
                    report.add(difference, max_differences);
                }
            }
            report
        };
        self.merged(plans).into_iter().map(report).collect()
    }

    pub(super) async fn write(
        self,
        tx: &mut Transaction<'_>,
        plans: &[Plan<'_>],
    ) -> Result<(), Error> {
        let by_name: BTreeMap<_, _> =
            plans.iter().map(|plan| (&*plan.payload.name, plan)).collect();
        // Nothing that an undo writes counts, so only a replacement need tell the two kinds apart.
        let has_content = self.undoing.as_ref().is_some_and(|undoing| undoing.has_content);
        for (series, sides) in self.merged(plans) {
            let mut restored: BTreeSet<_> = sides.keys().copied().filter(|_| has_content).collect();
            for edit in by_name.get(series).into_iter().flat_map(|plan| plan.edits()) {
                restored.remove(&edit.id());
            }
            let said = sides.into_iter().map(|(id, (_, new))| (id, new)).collect();
            write::said(tx, series, said, &restored).await?;
        }
        self.undoing.into_iter().try_for_each(|undoing| tx.add_undoing(undoing))
    }
}

/// Readings before and after.
type Sides<'a> = BTreeMap<Id, (Option<&'a Reading>, Option<Reading>)>;
