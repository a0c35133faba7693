//! What may happen to a source, done to a store and to the model alike.

use proptest::{
    collection::{btree_map, vec},
    option,
    prelude::*,
    sample::Index,
};
use thalweg::ingest::{
    Amendment, Correction, Driver, Error, Operation, Pass, Pattern, Payload, Report, SourceWindow,
    Span, Status, SubmitOptions,
};
use thalweg::log::Read;

use super::{
    COLUMNS, Run, hour,
    naive::{self, Download, Effect, Fix, SERIES, keys},
    readings_of,
};

#[derive(Clone, Debug)]
pub(super) enum Step {
    Send { download: Download, approves: bool, replaces: Option<Index> },
    Correct { series: usize, hours: (i64, i64), effect: Effect },
    Keep(Index),
    Drop(Index),
    Undo(Index),
    Revert(Index),
    Limit { series: usize, greatest: Option<i64> },
    RenameSeries(usize),
    RenameSource,
}

pub(super) fn any_step() -> impl Strategy<Value = Step> {
    let value = (0..3_i64, option::weighted(0.2, Just("P".to_owned())));
    let readings = btree_map((0..SERIES, 0..9_i64, 0..2_u32), value, 0..40);
    let window = option::weighted(0.85, (0..3_i64, 6..10_i64));
    let download = (window, readings, vec((0..SERIES, 0..9_i64), 0..3)).prop_map(
        |(window, mut readings, dropped)| {
            let (from, to) = window.unwrap_or((0, 9));
            readings.retain(|key, _| (from..to).contains(&key.1));
            Download { window, readings, dropped }
        },
    );
    let effect = prop_oneof![
        (0..3_i64).prop_map(Effect::Value),
        Just(Effect::Withdraw),
        (1..3_i64).prop_map(Effect::Offset),
        Just(Effect::Qualify),
    ];
    let index = any::<Index>;
    prop_oneof![
        10 => (download, prop::bool::weighted(0.8), option::weighted(0.25, index()))
            .prop_map(|(download, approves, replaces)| Step::Send { download, approves, replaces }),
        5 => (0..SERIES, 0..9_i64, 1..5_i64, effect).prop_map(|(series, from, length, effect)| {
            let length = if matches!(effect, Effect::Value(_)) { 1 } else { length };
            Step::Correct { series, hours: (from, from + length), effect }
        }),
        1 => index().prop_map(Step::Keep),
        1 => index().prop_map(Step::Drop),
        5 => index().prop_map(Step::Undo),
        1 => index().prop_map(Step::Revert),
        1 => (0..SERIES, option::of(0..3_i64)).prop_map(|(series, greatest)| Step::Limit { series, greatest }),
        1 => (0..SERIES).prop_map(Step::RenameSeries),
        1 => Just(Step::RenameSource),
    ]
}

fn pick<T: Copy>(index: Index, among: impl Iterator<Item = T>) -> Option<T> {
    let all: Vec<_> = among.collect();
    (!all.is_empty()).then(|| *index.get(&all))
}

impl Run {
    /// Gives the number of the pass, if one is applied.
    pub(super) async fn take(&mut self, step: Step) -> Option<u64> {
        let standing = |run: &Self, index| {
            pick(index, (0..run.model.fixes.len()).filter(|&n| !run.model.fixes[n].is_dropped))
        };
        match step {
            Step::Send { download, approves, replaces } => {
                self.send(&download, approves, replaces).await
            }
            Step::Correct { series, hours, effect } => self.correct(series, hours, effect).await,
            Step::Keep(index) => {
                let fix = standing(self, index)?;
                let pass = self.amend(Operation::Keep(vec![self.id(fix)])).await.unwrap().pass?;
                self.model.fixes[fix].seen = self.model.raw();
                Some(pass)
            }
            Step::Drop(index) => {
                let fix = standing(self, index)?;
                self.model.fixes[fix].is_dropped = true;
                self.amend(Operation::Drop(vec![self.id(fix)])).await.unwrap().pass
            }
            Step::Undo(index) => self.undo(index).await,
            Step::Revert(index) => {
                let to = pick(index, self.past.iter().map(|(pass, ..)| *pass))?;
                let number = self.amend(Operation::Revert(to)).await.unwrap().pass?;
                let takes_back = (to + 1..number).collect();
                self.model.passes.push(naive::Pass { number, takes_back, ..Default::default() });
                assert_eq!(self.past.iter().find(|past| past.0 == to).unwrap().2, self.model.raw());
                Some(number)
            }
            Step::Limit { series, greatest } => {
                let name = self.name(series);
                let mut metadata = self
                    .database
                    .target()
                    .series(&Pattern::exact(&name).unwrap())
                    .await
                    .unwrap()
                    .pop()?
                    .metadata;
                metadata.max = greatest.map(|value| value as f64);
                self.model.greatest_valid[series] = greatest;
                self.amend(Operation::Describe { series: name, metadata }).await.unwrap().pass
            }
            Step::RenameSeries(series) => {
                // There and back again, in turn.
                let own = &self.columns[series];
                let column = if own == COLUMNS[series] {
                    format!("{own} renamed")
                } else {
                    COLUMNS[series].into()
                };
                let (from, to) = (self.name(series), format!("{}/{column}", self.source));
                match self.amend(Operation::RenameSeries { from, to }).await {
                    Err(Error::UnknownSeries { .. } | Error::UnknownSource { .. }) => None,
                    renamed => {
                        self.columns[series] = column;
                        renamed.unwrap().pass
                    }
                }
            }
            Step::RenameSource => {
                let stored = self
                    .database
                    .target()
                    .sources(&Pattern::exact(&self.source).unwrap())
                    .await
                    .unwrap()
                    .pop()?;
                for pass in stored.refusals {
                    self.amend(Operation::Reject { pass: Some(pass), series: Vec::new() })
                        .await
                        .unwrap();
                }
                let pass = self
                    .amend(Operation::RenameSource(format!("{}x", self.source)))
                    .await
                    .unwrap()
                    .pass;
                self.source.push('x');
                pass
            }
        }
    }

    fn id(&self, fix: usize) -> String {
        format!("{}:{}", self.source, fix + 1)
    }

    /// Its dry run comes first, and must say the same and write nothing.
    async fn amend(&self, operation: Operation) -> Result<Report, Error> {
        let (target, amendment) = (self.database.target(), Amendment::new(&self.source, operation));
        let head = self.database.log().head().await.unwrap();
        let mut options = SubmitOptions::default();
        options.dry_run = true;
        let tried = target.amend(&amendment, &options).await?;
        assert_eq!(self.database.log().head().await.unwrap(), head);
        (options.dry_run, options.previewed) = (false, tried.preview);
        let report = target.amend(&amendment, &options).await.unwrap();
        assert_eq!((tried.status, tried.counts), (report.status, report.counts));
        Ok(report)
    }

    fn pass(&self, download: &Download) -> Pass {
        let span = download.window.map(|(from, to)| Span::new(hour(from), hour(to)));
        let mut pass = Pass::partial(&self.source);
        pass.window = span;
        for (series, column) in COLUMNS.iter().enumerate() {
            let dropped = download.dropped.iter().filter(|cell| cell.0 == series);
            let dropped_times: Vec<_> = dropped.map(|cell| hour(cell.1)).collect();
            let newest_first: Vec<_> =
                readings_of(&download.readings, series).into_iter().rev().collect();
            if !newest_first.is_empty() || !dropped_times.is_empty() {
                let window = span.map(|Span { from, to }| SourceWindow {
                    from,
                    to,
                    source_rows_read: 9,
                    dropped_times,
                    content_digest: None,
                });
                pass.series.push(Payload::new(
                    format!("{}/{column}", self.source),
                    window,
                    newest_first,
                ));
            }
        }
        pass
    }

    async fn send(
        &mut self,
        download: &Download,
        approves: bool,
        replaces: Option<Index>,
    ) -> Option<u64> {
        let model = &self.model;
        let counting =
            model.passes.iter().filter(|pass| pass.is_of_source && model.counts(pass.number));
        let replaced = replaces.and_then(|index| pick(index, counting));
        let mut options = SubmitOptions::default();
        options.guard.guard_values = Some(false);
        options.replace.extend(replaced.map(|pass| pass.number));
        let takes_back = replaced
            .iter()
            .flat_map(|pass| pass.takes_back.iter().copied().chain([pass.number]))
            .collect();

        let before = self.model.raw();
        self.model.passes.push(naive::Pass {
            number: u64::MAX,
            is_of_source: true,
            takes_back,
            ..Default::default()
        });
        let beneath = self.model.raw();
        let mut own = self.model.passes.pop()?;
        let (after, counts, objects) = download.apply(&beneath);

        let driver = Driver::new(self.database.target());
        let mut report = driver.submit_with(self.pass(download), options.clone()).await.unwrap();
        let objects = objects || !options.replace.is_empty() && before.len() >= after.len() + 5;
        assert_eq!(report.status == Status::Refused, objects);
        assert!(report.counts == counts || !options.replace.is_empty(), "{report:?}");
        if objects && approves {
            report = self
                .database
                .target()
                .approve(&self.source, &report.approve.unwrap())
                .await
                .unwrap();
            assert_ne!(report.status, Status::Refused);
        }
        own.number = report.pass.filter(|_| report.status == Status::Applied)?;
        let is_written = |key: &_| beneath.get(key) != after.get(key);
        own.said = keys().filter(is_written).map(|key| (key, after.get(&key).cloned())).collect();
        self.model.passes.push(own);

        options.replace.clear();
        let head = self.database.log().head().await.unwrap();
        assert_ne!(
            driver.submit_with(self.pass(download), options).await.unwrap().status,
            Status::Applied
        );
        // A file with no rows is refused each time, and that is told of.
        let since = Read::new(Pattern::all()).after(head);
        let events = self.database.log().read(since).await.unwrap().events;
        assert!(events.iter().all(|event| event.stream.starts_with("notice/")), "{events:?}");
        report.pass
    }

    async fn correct(&mut self, series: usize, hours: (i64, i64), effect: Effect) -> Option<u64> {
        let mut correction = Correction::new(
            self.name(series),
            Span::new(hour(hours.0), hour(hours.1)),
            format!("reason {}", self.model.fixes.len()),
        );
        match effect {
            Effect::Value(value) => {
                (correction.value, correction.replicate, correction.add) =
                    (Some(value as f64), Some(0), true);
            }
            Effect::Withdraw => correction.withdraw = true,
            Effect::Offset(offset) => correction.offset = Some(offset as f64),
            Effect::Qualify => correction.qualifier = Some("E".into()),
        }
        let mut fix =
            Fix { series, hours, effect, pass: 0, is_dropped: false, seen: self.model.raw() };
        let has_reading =
            fix.seen.keys().chain(self.model.shown().keys()).any(|key| fix.covers(key));
        let Ok(report) = self.amend(Operation::Correct(vec![correction])).await else {
            assert!(!has_reading);
            return None;
        };
        assert!(has_reading || matches!(effect, Effect::Value(_)));
        assert_eq!(report.corrections, [self.id(self.model.fixes.len())]);
        fix.pass = report.pass?;
        self.model.fixes.push(fix);
        report.pass
    }

    async fn undo(&mut self, index: Index) -> Option<u64> {
        let model = &self.model;
        let passes = model.passes.iter().map(|pass| pass.number).filter(|&pass| model.counts(pass));
        let fixes = model.fixes.iter().filter(|fix| !fix.is_dropped).map(|fix| fix.pass);
        let undone = pick(index, passes.chain(fixes))?;
        let number = self.amend(Operation::Undo(undone)).await.unwrap().pass?;
        match self.model.fixes.iter_mut().find(|fix| fix.pass == undone) {
            Some(fix) => fix.is_dropped = true,
            None => self.model.passes.push(naive::Pass {
                number,
                takes_back: vec![undone],
                ..Default::default()
            }),
        }
        Some(number)
    }
}
