//! A pass or an amendment from start to end: fetch, decide, write, and begin again if another got in first.

use thalweg_log::engine::Clock;
use thalweg_store::{CommitError, Store};
use thalweg_wire::check_name;

use super::{
    answers::Keyed,
    corrections, decisions, moves, past, revert,
    submit::{self, Origin},
    transaction::Transaction,
    undo,
};
use crate::{
    Amendment, Cause, Error, Operation, Pass, Report, Status, SubmitOptions, blind, check_source,
    digest::Digest, error::rejected, report::keep_gravest,
};

/// Each round lets at least one job through, so this many can race and all finish.
const MAX_ROUNDS: usize = 100;

#[derive(Clone, Copy)]
pub(super) enum Job<'a> {
    Pass(&'a Pass),
    Amendment(&'a Amendment),
}

impl<'a> Job<'a> {
    fn source(self) -> &'a str {
        match self {
            Self::Pass(pass) => &pass.source,
            Self::Amendment(amendment) => &amendment.source,
        }
    }

    fn content_digest(self) -> Option<String> {
        match self {
            Self::Pass(pass) => pass.content_digest.clone(),
            Self::Amendment(amendment) => {
                let mut digest = Digest::new("thalweg amendment 1");
                digest.text(&serde_json::to_string(&amendment.operation).ok()?);
                Some(digest.finish(32))
            }
        }
    }

    /// Stands for this job, when it comes just after the pass of that number.
    fn token(self, last_applied: u64) -> String {
        let mut digest = Digest::new("thalweg preview 1");
        digest.text(self.source()).number(last_applied);
        digest.text(&self.content_digest().unwrap_or_default());
        digest.finish(16)
    }
}

pub(super) async fn run(
    store: &dyn Store,
    clock: &Clock,
    job: Job<'_>,
    options: &SubmitOptions,
) -> Result<Report, Error> {
    check_source(job.source())?;
    let key = options.idempotency_key.as_ref().filter(|_| !options.dry_run);
    let keyed = key.map(|key| Keyed::new(job.source(), key, job.content_digest()));
    for _ in 1..MAX_ROUNDS {
        match attempt(store, clock, job, options, keyed.as_ref()).await {
            Err(Error::Contended { .. }) => {}
            outcome => return outcome,
        }
    }
    attempt(store, clock, job, options, keyed.as_ref()).await
}

/// Fails with [`Error::Contended`] if the source changed meanwhile.
async fn attempt(
    store: &dyn Store,
    clock: &Clock,
    job: Job<'_>,
    options: &SubmitOptions,
    keyed: Option<&Keyed<'_>>,
) -> Result<Report, Error> {
    if let Some(keyed) = keyed
        && let Some(first) = keyed.find(store, clock).await?
    {
        return Ok(first);
    }
    let mut tx = Transaction::begin(store, clock, job.source(), options.max_differences).await?;
    let last_applied = tx.source.last_applied();
    let decided = match job {
        Job::Pass(pass) => submit::submit(&mut tx, pass, options, Origin::Sent).await,
        Job::Amendment(amendment) => amend(&mut tx, amendment, options).await,
    };
    // With no commit to find a conflict, an answer might come of tables that were read in two states.
    let mut report = match decided {
        Ok(report) => report,
        Err(error) => return tx.check_still_current().await.and(Err(error)),
    };
    report.series.chunks_mut(1).for_each(|one| keep_gravest(one, options.max_differences));
    let of_edits = report.preview.take();
    let preview =
        options.may_preview().then(|| of_edits.unwrap_or_else(|| job.token(last_applied)));
    if options.dry_run || report.dry_run || preview != options.previewed {
        tx.check_still_current().await?;
        return Ok(Report { pass: None, dry_run: true, preview, ..report });
    }

    let mut commit = tx.finish().await?;
    if let Some(checkpoint) = &options.checkpoint {
        commit.add(checkpoint.clone());
    }
    if let Some(keyed) = keyed {
        keyed.keep(store, clock, &report, &mut commit).await?;
    }
    if commit.is_empty() {
        return tx.check_still_current().await.map(|()| report);
    }
    let is_checkpoint = |table: &str| options.checkpoint.iter().any(|own| own.table() == table);
    match store.commit(commit).await {
        // Another attempt with this key got in first, and the next round finds its answer.
        Ok(committed) if committed.repeated => Err(tx.contended()),
        Ok(_) => Ok(report),
        Err(CommitError::Conflict { table, .. }) if is_checkpoint(&table) => {
            Err(Error::Overtaken { of: job.source().to_owned() })
        }
        Err(CommitError::Conflict { .. }) => Err(tx.contended()),
        Err(CommitError::Refused(error)) => Err(error.into()),
        Err(CommitError::Unknown(error)) => Err(Error::Unknown(error)),
    }
}

async fn amend(
    tx: &mut Transaction<'_>,
    Amendment { source, author, operation }: &Amendment,
    options: &SubmitOptions,
) -> Result<Report, Error> {
    author.iter().try_for_each(|author| check_name("author", author))?;
    tx.author.clone_from(author);
    match operation {
        Operation::DeleteSource => {}
        // A source may be set up before its first pass.
        Operation::SetGuard(_) | Operation::Derive(_) | Operation::Approve { .. } => {
            tx.check_not_renamed()?
        }
        _ if tx.is_new() => return Err(Error::UnknownSource { of: source.clone() }),
        _ => tx.check_not_renamed()?,
    }
    let report = match operation {
        Operation::Correct(new) => corrections::make(tx, new, options.write.as_ref()).await,
        Operation::Keep(ids) => corrections::keep(tx, ids).await,
        Operation::Drop(ids) => corrections::drop(tx, ids).await,
        Operation::Describe { series, metadata } => {
            corrections::describe(tx, series, metadata).await
        }
        Operation::Undo(pass) => undo::undo(tx, *pass).await,
        Operation::Revert(to) => revert::revert(tx, *to, options).await,
        Operation::Approve { pass, token, series } => {
            decisions::approve(tx, *pass, token.as_deref(), series, options).await
        }
        Operation::Reject { pass, series } => decisions::reject(tx, *pass, series, options).await,
        Operation::RenameSeries { from, to } => moves::rename_series(tx, from, to).await,
        Operation::JoinSeries { from, to } => moves::join_series(tx, from, to).await,
        Operation::RenameSource(to) => moves::rename_source(tx, to).await,
        Operation::DeleteSource => moves::delete_source(tx).await,
        Operation::NamePass { name, pass } => past::name(tx, name, *pass).await,
        Operation::Prune(time) => past::prune(tx, *time).await,
        Operation::SetGuard(guard) => {
            guard.check().map(|()| set(source, &mut tx.source.info.guard, *guard))
        }
        Operation::Derive(_) if tx.source.passes > 0 && tx.source.info.derivation.is_none() => {
            Err(rejected(format!(
                "there is a source named {source:?}, and it is not derived; choose another name, or delete it first"
            )))
        }
        Operation::Derive(derivation) => {
            Ok(set(source, &mut tx.source.info.derivation, Some(derivation.clone())))
        }
        Operation::StopDeriving => tx
            .check_cause(&Cause::Derived)
            .map(|()| set(source, &mut tx.source.info.derivation, None)),
    }?;
    Ok(match options.is_blind {
        true => Report { corrections: report.corrections, ..blind::accepted(source) },
        false => report,
    })
}

/// Changes a setting of a source, which is no pass.
fn set<T: PartialEq>(source: &str, setting: &mut T, value: T) -> Report {
    let status = if *setting == value { Status::Unchanged } else { Status::Applied };
    *setting = value;
    Report { status, ..Report::of(source, None, Vec::new()) }
}
