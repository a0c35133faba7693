//! A source that is asked on a schedule: whose turn it is, and when the next one comes.

mod attempt;
mod lease;

use std::{fmt, sync::Arc, time::Duration};

use async_trait::async_trait;
use chrono::{DateTime, SubsecRound, Utc};
use thalweg_formats::{Reader, Zone};
use thalweg_ingest::check_source;
use thalweg_log::engine::random_key;
use thalweg_wire::limits::{MAX_INGEST_BODY_BYTES, MAX_REMARK_BYTES};
use tokio::time::sleep;

use self::attempt::{Attempts, Failure};
use crate::{
    Cadence, Error, Fetch, FileOptions, Intake, Outcome, Source,
    intake::Entry,
    schedule::{after, until},
    scheduler::STORE_RETRY,
    state::{State, Stored},
};

/// No server is left alone for longer, whatever it asks.
const LONGEST_RETRY_AFTER: Duration = Duration::from_hours(24);
/// How soon a sweep that failed is tried again, if the usual polls work.
const SWEEP_RETRY: Duration = Duration::from_hours(1);

/// How a source is polled.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PollOptions {
    /// When. Every 15 minutes by default.
    pub every: Cadence,
    /// How far back each poll asks, if it takes a window. 30 days by default.
    pub lookback: Duration,
    /// How often a poll asks for all time instead. Each week by default.
    pub sweep: Option<Duration>,
    /// Where all time begins. By default, at the source's first stored reading.
    pub since: Option<DateTime<Utc>>,
    /// How long one fetch may take. Ten minutes by default.
    pub timeout: Duration,
    /// How many bytes it may bring. 256 MiB by default.
    pub max_size: u64,
    /// How long the source may go without a new reading before it is silent.
    pub expect_every: Option<Duration>,
    /// How what it brings is ingested.
    pub file: FileOptions,
}

impl Default for PollOptions {
    fn default() -> Self {
        Self {
            every: Cadence::default(),
            lookback: Duration::from_hours(30 * 24),
            sweep: Some(Duration::from_hours(7 * 24)),
            since: None,
            timeout: Duration::from_mins(10),
            max_size: MAX_INGEST_BODY_BYTES as u64,
            expect_every: None,
            file: FileOptions::default(),
        }
    }
}

/// The [`Source`] that runs a [`Fetch`] on a schedule. Of all the schedulers on a store, one takes each poll.
pub struct Polled {
    name: String,
    fetch: Arc<dyn Fetch>,
    options: PollOptions,
    /// A digest of all that.
    settings: String,
    /// As of its last turn.
    zone: Zone,
    /// Its name as the holder of a lease.
    holder: String,
    /// Whether this is its first look at the schedule.
    is_starting: bool,
}

impl Polled {
    /// The source of this name.
    pub fn new(name: &str, fetch: Arc<dyn Fetch>, mut options: PollOptions) -> Result<Self, Error> {
        check_source(name)?;
        options.file.source = Some(name.to_owned());
        let PollOptions { every, lookback, sweep, since, file, .. } = &options;
        let all = serde_json::json!([
            fetch.definition(),
            every.text,
            lookback,
            sweep,
            since,
            file.as_given()
        ]);
        Ok(Self {
            name: name.to_owned(),
            settings: blake3::hash(all.to_string().as_bytes()).to_hex()[..32].to_owned(),
            fetch,
            options,
            zone: Zone::UTC,
            holder: random_key()?,
            is_starting: true,
        })
    }

    /// The one that its files are read in, which it may have been given with an earlier file.
    async fn find_zone(&self, intake: &Intake) -> Result<Zone, Error> {
        let FileOptions { read, default_zone, forget_options, .. } = &self.options.file;
        let settings = intake.info(&self.name).await?.and_then(|info| info.settings);
        let reader = Reader::new(&self.name, read.clone()).recall(
            Vec::new(),
            settings.as_ref(),
            *forget_options,
        );
        // Options that cannot be recalled fail the pass, which says so.
        Ok(reader.ok().and_then(|reader| reader.zone()).or(*default_zone).unwrap_or(Zone::UTC))
    }

    /// How long it is until a poll is due.
    fn wait(&self, State { polling, last_attempt, .. }: &State, intake: &Intake) -> Duration {
        let now = intake.now();
        let is_clock_set_back = last_attempt.is_some_and(|last| last > after(now, lease::LENGTH));
        if intake.once.is_some() || is_clock_set_back {
            return Duration::ZERO;
        }
        // Whoever has changed the settings, or restarts after a failure, wants to see the effect. Only a start
        // asks this, or two servers that disagree would take turns without end.
        let is_awaited =
            self.is_starting && (polling.settings != self.settings || polling.error.is_some());
        let due = if is_awaited { polling.not_before } else { polling.next_poll };
        due.map_or(Duration::ZERO, |due| until(due, now))
    }

    async fn try_poll(&mut self, intake: &Intake) -> Result<Duration, Error> {
        while !intake.stop.is_cancelled() {
            let wait = self.wait(&Stored::read(&*intake.store, &self.name).await?.state, intake);
            if !wait.is_zero() {
                self.is_starting = false;
                return Ok(wait.min(intake.record(self.entry(), |_| {}).await?));
            }
            intake.pace().await;
            self.zone = self.find_zone(intake).await?;
            // Asked again in the commit, since another scheduler may have taken the whole poll meanwhile.
            let claimed = intake.update(&self.name, |state| {
                let is_ours = self.wait(state, intake).is_zero()
                    && lease::take(&mut state.polling, &self.holder, intake.now());
                (is_ours || intake.is_dry_run()).then(|| state.clone())
            });
            match claimed.await? {
                Some(state) => {
                    return self.take_turn(&state, intake).await.map(|()| Duration::ZERO);
                }
                None => _ = intake.stop.run_until_cancelled(sleep(lease::ASK_AGAIN)).await,
            }
        }
        Ok(Duration::ZERO)
    }

    async fn take_turn(&mut self, state: &State, intake: &Intake) -> Result<(), Error> {
        self.is_starting = false;
        let began = intake.now().trunc_subsecs(0);
        let attempts = self.attempts(&state.polling, began, intake);
        let attempts = lease::renewed_during(attempts, intake, &self.name, &self.holder).await;
        match (&attempts.failure, &attempts.sweep_failure) {
            (Some(Failure::Failed(error)), _) => {
                intake.tell(&self.name, Outcome::Failed(&error.message))
            }
            (_, Some(error)) => {
                intake.tell(&self.name, Outcome::Failed(&format!("its full sweep: {error}")))
            }
            _ => {}
        }
        let now = intake.now();
        let end = |state: &mut State| {
            // If the lease was lost, its next holder knows better.
            if state.polling.lease.take_if(|lease| lease.holder == self.holder).is_some() {
                self.note(state, &attempts, began, now);
            }
        };
        match attempts.failure {
            Some(Failure::Skipped) => intake.update(&self.name, end).await,
            _ => intake.record(self.entry(), end).await.map(drop),
        }
    }

    /// Writes down what came of the poll that `began`, and when the next is due.
    fn note(
        &self,
        state: &mut State,
        attempts: &Attempts,
        began: DateTime<Utc>,
        now: DateTime<Utc>,
    ) {
        let polling = &mut state.polling;
        let scheduled = self.options.every.next(began, self.zone);
        match &attempts.failure {
            Some(Failure::Skipped) => return,
            Some(Failure::Failed(error)) => {
                polling.failures = polling.failures.saturating_add(1);
                polling.error = Some(cut(&error.message));
                polling.not_before =
                    error.retry_after.map(|wait| after(now, wait.min(LONGEST_RETRY_AFTER)));
                // Trying a wrong password more often than usual would only lock the account.
                let soonest = if error.is_transient { now } else { scheduled };
                let backed_off = after(now, self.options.every.backoff(polling.failures));
                polling.next_poll = Some(backed_off.max(soonest)).max(polling.not_before);
                if attempts.is_sweep {
                    polling.next_sweep = Some(began);
                }
            }
            None => {
                polling.failures = 0;
                polling.error = None;
                polling.not_before = None;
                polling.last_success = Some(began);
                // A poll that took longer than its interval still leaves the source a moment's peace.
                polling.next_poll = Some(scheduled.max(after(now, Duration::from_millis(100))));
                if let Some(error) = &attempts.sweep_failure {
                    polling.sweep_error = Some(cut(&error.message));
                    polling.next_sweep = Some(after(now, SWEEP_RETRY));
                } else if attempts.is_sweep || polling.settings != self.settings {
                    polling.sweep_error = None;
                    polling.next_sweep = self.options.sweep.map(|sweep| after(began, sweep));
                }
            }
        }
        polling.settings.clone_from(&self.settings);
        state.last_attempt = Some(began);
    }

    fn entry(&self) -> Entry<'_> {
        Entry { id: &self.name, source: &self.name, expect_every: self.options.expect_every }
    }
}

fn cut(message: &str) -> String {
    message[..message.floor_char_boundary(MAX_REMARK_BYTES)].to_owned()
}

#[async_trait]
impl Source for Polled {
    fn id(&self) -> String {
        self.name.clone()
    }

    async fn poll(&mut self, intake: &Intake) -> Duration {
        if !intake.wants(&self.name) {
            return Duration::MAX;
        }
        self.try_poll(intake).await.unwrap_or_else(|error| {
            intake.tell(&self.name, Outcome::Failed(&error.to_string()));
            STORE_RETRY
        })
    }
}

impl fmt::Debug for Polled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Polled").field("name", &self.name).finish_non_exhaustive()
    }
}
