//! A pass from start to end: fetch, decide, write, and begin again if another pass got in first.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashSet},
};

use futures::future::{self, OptionFuture};
use thalweg_log::engine::Clock;
use thalweg_store::{CommitError, Revision, Scan, Store};

use super::{
    READINGS_TABLE, answers, damaged,
    records::{self, SeriesState, SourceRecord},
    row, write,
};
use crate::{
    Counts, Error, Pass, Payload, Report, SeriesReport, Span, Status, SubmitOptions, blind,
    digest::Digest,
    normalise::{check_pass, normalised, rounded_up},
    plan::Plan,
    report::readings,
    source_pattern,
};

/// Each round lets at least one pass through, so this many can race and all finish.
const MAX_ROUNDS: usize = 100;

/// What the store holds of a source, its readings aside.
pub(super) struct Snapshot {
    pub(super) source: SourceRecord,
    pub(super) source_revision: Revision,
    pub(super) series: BTreeMap<String, SeriesState>,
}

impl Snapshot {
    pub(super) fn of(&self, series: &str) -> SeriesState {
        self.series.get(series).cloned().unwrap_or_default()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub(super) pass: &'a Pass,
    pub(super) options: &'a SubmitOptions,
    /// Whether it goes through whatever the guards hold against it.
    pub(super) is_approved: bool,
}

impl Request<'_> {
    /// Whether anything was written shows in the time taken and in the log's offsets. Under a tolerance
    /// a near guess writes nothing, so a blind sender's guesses could close in on a value.
    fn tolerance(&self) -> f64 {
        if self.options.is_blind { 0.0 } else { self.pass.tolerance }
    }
}

pub(super) async fn submit(
    store: &impl Store,
    clock: &Clock,
    request: Request<'_>,
) -> Result<Report, Error> {
    let Request { pass, options, .. } = request;
    check_pass(pass)?;
    options.guard.check()?;
    if options.is_blind && !pass.skipped.is_empty() {
        // Accepting a digest would confirm a guess at the content, so each is stale, right or wrong.
        let series = pass.skipped.iter().map(|skipped| skipped.name.clone()).collect();
        return Err(Error::StaleDigests { series });
    }
    let payloads = pass.series.iter().map(normalised).collect::<Result<Vec<_>, _>>()?;
    for _ in 0..MAX_ROUNDS {
        match attempt(store, clock, request, &payloads).await? {
            Some(report) if options.is_blind => return Ok(blind::withheld(pass, report.status)),
            Some(report) => return Ok(report),
            None => {}
        }
    }
    Err(Error::Contended { of: pass.source.clone() })
}

/// Returns `None` if the source changed meanwhile.
async fn attempt(
    store: &impl Store,
    clock: &Clock,
    request: Request<'_>,
    sent: &[Cow<'_, Payload>],
) -> Result<Option<Report>, Error> {
    let Request { pass, options, .. } = request;
    if !options.dry_run
        && let Some(first) = answers::find(store, clock, request).await?
    {
        return Ok(Some(first));
    }
    let (source, source_revision) = records::source(store, &pass.source).await?;
    let series = records::series(store, &source_pattern(&pass.source)?).await?;
    let snapshot = Snapshot { source, source_revision, series };
    let skipped = check_skipped(pass, &snapshot)?;
    let absent = absent_series(pass, &snapshot);

    let mut plans = Vec::new();
    for payload in sent.iter().map(Cow::as_ref).chain(&absent) {
        let mut plan = Plan::new(payload, request.tolerance());
        if let Some(state) = snapshot.series.get(&payload.name)
            && !compare_with_stored(store, &mut plan, state.revision).await?
        {
            return Ok(None);
        }
        plan.finish();
        plans.push(plan);
    }

    let held = snapshot.series.values().filter(|state| state.record.readings > 0).count();
    let objections = options.guard.reasons(&plans[..sent.len()], &plans[sent.len()..], held);
    let mut report = report(request, &plans, skipped);
    if !objections.is_empty() && !request.is_approved {
        let token = token(pass, &snapshot, &plans);
        if options.approve.as_ref() != Some(&token) {
            refuse(&mut report, options, &objections, token);
        }
    }
    if report.counts.touched() > 0
        && let Some(digest) = &pass.content_digest
        && let Some(older) = records::pass_with_content(store, &pass.source, digest).await?
    {
        report.warnings.push(format!(
            "this is the content of pass {older}, which a later pass superseded; is it an old \
             copy?"
        ));
    }
    if options.dry_run {
        return Ok(Some(report));
    }

    let (mut commit, number) =
        write::commit(request, &snapshot, &plans, &report, objections, clock)?;
    report.pass = number;
    answers::keep(store, clock, request, &report, &mut commit).await?;
    if commit.is_empty() {
        return Ok(Some(report));
    }
    let is_checkpoint = |table: &str| options.checkpoint.iter().any(|own| own.table() == table);
    match store.commit(commit).await {
        // Another attempt with this key got in first, and the next round finds its answer.
        Ok(committed) if committed.repeated => Ok(None),
        Ok(_) => Ok(Some(report)),
        Err(CommitError::Conflict { table, .. }) if is_checkpoint(&table) => {
            Err(Error::Overtaken { of: pass.source.clone() })
        }
        Err(CommitError::Conflict { .. }) => Ok(None),
        Err(CommitError::Refused(error)) => Err(error.into()),
        Err(CommitError::Unknown(error)) => Err(Error::Unknown(error)),
    }
}

/// The reports of the skipped series, if the store still has their digests.
fn check_skipped(pass: &Pass, snapshot: &Snapshot) -> Result<Vec<SeriesReport>, Error> {
    let mut reports = Vec::new();
    let mut stale = Vec::new();
    for skipped in &pass.skipped {
        match snapshot.of(&skipped.name).record.digest {
            Some(digest) if digest.text == skipped.digest => reports.push(SeriesReport {
                name: skipped.name.clone(),
                counts: Counts { unchanged: digest.readings, ..Counts::default() },
                touched: None,
                largest_change: None,
                differences: Vec::new(),
            }),
            _ => stale.push(skipped.name.clone()),
        }
    }
    if stale.is_empty() { Ok(reports) } else { Err(Error::StaleDigests { series: stale }) }
}

/// An empty payload for each series that a whole-source pass lacks.
fn absent_series(pass: &Pass, snapshot: &Snapshot) -> Vec<Payload> {
    let Some(window) = pass.window else { return Vec::new() };
    let named: HashSet<_> =
        pass.series.iter().map(|p| &p.name).chain(pass.skipped.iter().map(|s| &s.name)).collect();
    let absent = snapshot.series.keys().filter(|name| !named.contains(name));
    absent.map(|name| Payload::within(name, window, Vec::new())).collect()
}

/// Feeds the plan the stored readings that matter. Returns `false` if they left `revision`.
async fn compare_with_stored(
    store: &impl Store,
    plan: &mut Plan<'_>,
    revision: Revision,
) -> Result<bool, Error> {
    let Payload { name, window, readings, .. } = plan.payload;
    let span = match (window, readings.first().zip(readings.last())) {
        (Some(window), _) => rounded_up(window.into()),
        (None, Some((first, last))) => Span::covering(first.time, last.time),
        (None, None) => return Ok(true),
    };
    let mut next = Some(row::within(Scan::new(READINGS_TABLE, name), span));
    let mut ahead = None;
    while let Some(scan) = next {
        let page = match ahead.take() {
            Some(page) => page,
            None => store.scan(scan.clone()).await,
        }?;
        if page.revision != revision {
            return Ok(false);
        }
        next = scan.next(&page);
        let comparing = async {
            page.rows.iter().try_for_each(|(key, value)| {
                plan.compare(
                    row::parse(key, value).ok_or_else(|| damaged(READINGS_TABLE, name, key))?,
                );
                Ok::<_, Error>(())
            })
        };
        // The engine fetches the next page of a window while this one is compared.
        let fetching = next.clone().filter(|_| window.is_some()).map(|scan| store.scan(scan));
        let compared;
        (ahead, compared) = future::join(OptionFuture::from(fetching), comparing).await;
        compared?;
        if window.is_none() {
            // Nothing can be withdrawn, so leap over what lies before the next reading sent.
            let leap = |(scan, sent): (Scan, &crate::Reading)| {
                scan.from(row::key_of(sent.time, sent.replicate))
            };
            next = next.zip(plan.pending()).map(leap);
        }
    }
    Ok(true)
}

/// The report of a pass that no guard stops.
fn report(request: Request<'_>, plans: &[Plan<'_>], mut series: Vec<SeriesReport>) -> Report {
    let Request { pass, options, .. } = request;
    // An absent series that loses nothing has no part in this pass.
    let (sent, absent) = plans.split_at(pass.series.len());
    let concerned = sent.iter().chain(absent.iter().filter(|plan| plan.counts.withdrawn > 0));
    series.extend(concerned.map(|plan| plan.report(options.max_differences)));
    series.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    let counts: Counts = series.iter().map(|series| series.counts).sum();

    let appended = sent.iter().filter(|plan| plan.payload.window.is_none());
    let warnings = match appended.map(|plan| plan.passed_over).sum() {
        0 => Vec::new(),
        left => {
            vec![format!("with no window, {} kept a value other than was sent", readings(left))]
        }
    };
    let status = if counts.touched() > 0 { Status::Applied } else { Status::Unchanged };
    let report = Report::new(status, &pass.source, pass.window, counts);
    Report { series, warnings, dry_run: options.dry_run, ..report }
}

fn refuse(report: &mut Report, options: &SubmitOptions, objections: &[String], token: String) {
    report.status = Status::Refused;
    report.approve = Some(token);
    report.reasons = objections.to_vec();
    if options.approve.is_some() {
        report.reasons.push("the approval is for other content, or the store has changed".into());
    }
}

/// Binds an approval to the state of every series and to every edit. Content that is already stored
/// is bound by the former, so the token is the same whether such series were sent or skipped.
fn token(pass: &Pass, snapshot: &Snapshot, plans: &[Plan<'_>]) -> String {
    let mut digest = Digest::new("thalweg approval 1");
    digest.text(&pass.source).number(snapshot.series.len() as u64);
    for (name, state) in &snapshot.series {
        digest.text(name).number(state.revision.0 as u64);
    }
    let mut differing: Vec<_> =
        plans.iter().filter(|plan| plan.counts.touched() + plan.counts.retained > 0).collect();
    differing.sort_unstable_by_key(|plan| &plan.payload.name);
    differing.iter().for_each(|plan| plan.hash(&mut digest));
    digest.finish(16)
}
