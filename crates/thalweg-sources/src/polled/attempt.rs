//! One poll: which period it asks for, and from the reply to a pass.

use std::time::Duration;

use chrono::{DateTime, NaiveTime, Utc};
use serde::{Deserialize, Serialize};
use thalweg_ingest::{BEGINS_LATE, CHECKPOINTS_TABLE, Span, source_pattern};
use thalweg_store::{Changes, CommitError, Scan};
use tokio::time::timeout;

use super::Polled;
use crate::{
    Error, FetchError, Intake, Outcome, Reply, Request,
    schedule::{before, until},
    state::Polling,
};

/// It sorts after the keys of a watched file's bookmarks.
const KEY: &str = "polled";

/// The last reply that the store has had.
#[derive(PartialEq, Serialize, Deserialize)]
struct Checkpoint {
    /// The digests of the source's settings, and of the reply.
    settings: String,
    reply: String,
    /// What the [`Fetch`](crate::Fetch) wants back.
    own: Option<String>,
}

#[derive(Default)]
pub(super) struct Attempts {
    /// Whether a sweep was due.
    pub(super) is_sweep: bool,
    /// Why that failed, if the usual period was asked for in its place.
    pub(super) sweep_failure: Option<FetchError>,
    pub(super) failure: Option<Failure>,
}

pub(super) enum Failure {
    Failed(FetchError),
    /// The scheduler is stopping, or another has stored a later reply. It tells nothing of the source.
    Skipped,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Stopped | Error::Ingest(thalweg_ingest::Error::Overtaken { .. }) => {
                Self::Skipped
            }
            error if error.is_transient() => Self::Failed(FetchError::transient(error)),
            error => Self::Failed(FetchError::permanent(error)),
        }
    }
}

impl Polled {
    pub(super) async fn attempts(
        &self,
        polling: &Polling,
        now: DateTime<Utc>,
        intake: &Intake,
    ) -> Attempts {
        let mut attempts = Attempts::default();
        let outcome = self.sweep_or_look_back(polling, now, intake, &mut attempts).await;
        attempts.failure = outcome.err();
        let failed = attempts.failure.iter_mut().filter_map(|failure| match failure {
            Failure::Failed(error) => Some(error),
            Failure::Skipped => None,
        });
        for error in failed.chain(&mut attempts.sweep_failure) {
            error.message = self.fetch.mask(&error.message);
        }
        attempts
    }

    async fn sweep_or_look_back(
        &self,
        polling: &Polling,
        now: DateTime<Utc>,
        intake: &Intake,
        attempts: &mut Attempts,
    ) -> Result<(), Failure> {
        if let Some(time) =
            polling.not_before.filter(|time| *time > intake.now() && intake.once.is_some())
        {
            let time_in_words = time.format("%FT%TZ");
            let mut error = FetchError::transient(format_args!(
                "its server asked not to be called before {time_in_words}"
            ));
            error.retry_after = Some(until(time, intake.now()));
            return Err(Failure::Failed(error));
        }
        if !self.fetch.takes_window() {
            return self.attempt(Span::ALL, intake).await;
        }
        let mut from = before(now, self.options.lookback);
        // After a gap longer than the lookback, what came meanwhile would otherwise wait for a sweep.
        if let Some(last) = polling.last_success.filter(|last| *last < from) {
            from = before(last, self.options.lookback);
        }
        // So that a source which sums its readings by the day has a whole first day.
        if self.options.lookback >= Duration::from_hours(24) {
            from -= self.zone.local(from).time() - NaiveTime::MIN;
        }
        if let Some(start) = self.start_of_sweep(polling, now, intake).await? {
            attempts.is_sweep = true;
            match self.attempt(Span::new(start.min(from), now), intake).await {
                // A server may refuse so long a period, and that must not stop new readings.
                Err(Failure::Failed(error)) if start < from && error.retry_after.is_none() => {
                    attempts.sweep_failure = Some(error);
                }
                outcome => return outcome,
            }
        }
        self.attempt(Span::new(from, now), intake).await
    }

    /// Absent if none is due.
    async fn start_of_sweep(
        &self,
        polling: &Polling,
        now: DateTime<Utc>,
        intake: &Intake,
    ) -> Result<Option<DateTime<Utc>>, Error> {
        // The source is new, has been deleted, or is now read another way.
        let is_fresh = self.checkpoint(intake).await?.0.is_none();
        let has_past = self.options.since.is_some() || self.options.sweep.is_some();
        if !(has_past && (is_fresh || polling.next_sweep.is_some_and(|due| due <= now))) {
            return Ok(None);
        }
        let series = intake.target.series(&source_pattern(&self.name)?).await?;
        let first = series.iter().filter_map(|series| series.first).min();
        Ok(Some(self.options.since.or(first).unwrap_or(now)))
    }

    /// The checkpoint, unless it is of other settings, and changes that commit only while it stands.
    async fn checkpoint(&self, intake: &Intake) -> Result<(Option<Checkpoint>, Changes), Error> {
        let page = intake.store.scan(Scan::new(CHECKPOINTS_TABLE, &self.name).only(KEY)).await?;
        let mut changes = Changes::new(CHECKPOINTS_TABLE, &self.name)?;
        changes.expect(page.revision);
        Ok((
            page.values::<Checkpoint>()?.pop().filter(|old| old.settings == self.settings),
            changes,
        ))
    }

    async fn attempt(&self, window: Span, intake: &Intake) -> Result<(), Failure> {
        // Read before the fetch, so that this reply cannot be stored over one that was asked for later.
        let (old, mut changes) = self.checkpoint(intake).await?;
        let checkpoint = old.as_ref().and_then(|old| old.own.clone());
        let mut reply = self
            .reply_to(
                &Request { window, zone: self.zone, timeout: self.options.timeout, checkpoint },
                intake,
            )
            .await?;
        let new = Checkpoint {
            settings: self.settings.clone(),
            reply: reply.digest(),
            own: reply.checkpoint.take(),
        };
        changes.put(KEY, &new).map_err(Error::from)?;

        if reply.is_unchanged || old.as_ref().is_some_and(|old| old.reply == new.reply) {
            if !reply.is_unchanged && old != Some(new) && !intake.is_dry_run() {
                // If this is lost, the next poll fetches the same bytes once more.
                let _: Result<_, CommitError> = intake.store.commit(changes.into()).await;
            }
            intake.tell_unchanged(&self.name).await;
            return Ok(());
        }
        let label = self.fetch.label();
        let file = reply.into_file(label.clone(), window).map_err(Error::Open)?;
        let mut options = self.options.file.clone();
        options.submit.checkpoint = Some(changes);
        for mut report in intake.ingest(file, options).await? {
            if self.fetch.takes_window() {
                report.warnings.retain(|warning| !warning.starts_with(BEGINS_LATE));
                if report.series.is_empty() {
                    let hint =
                        format!("it was asked for {window}; `since` asks for more of the past");
                    report.warnings.push(hint);
                }
            }
            for text in report.warnings.iter_mut().chain(&mut report.reasons) {
                *text = self.fetch.mask(text);
            }
            intake.tell(&self.name, Outcome::Passed(&label, &report));
        }
        Ok(())
    }

    async fn reply_to(&self, request: &Request, intake: &Intake) -> Result<Reply, Failure> {
        let mut reply = Reply::new(self.options.max_size);
        let fetching = timeout(self.options.timeout, self.fetch.fetch(request, &mut reply));
        match intake.stop.run_until_cancelled(fetching).await {
            Some(Ok(outcome)) => outcome.map(|()| reply).map_err(Failure::Failed),
            Some(Err(_)) => Err(Failure::Failed(FetchError::transient(format_args!(
                "it took longer than {}; `timeout` allows more",
                humantime::format_duration(self.options.timeout),
            )))),
            None => Err(Failure::Skipped),
        }
    }
}
