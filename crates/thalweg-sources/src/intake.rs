//! What a scheduler lends to its sources: the store, the clock, and a way to have a file ingested.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fmt,
    sync::Arc,
    time::Duration,
};

use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use thalweg_ingest::{Health, Pattern, Report, SourceInfo, Status, StoreTarget, Target};
use thalweg_log::engine::Clock;
use thalweg_store::Store;
use tokio::{
    runtime::Handle,
    sync::Semaphore,
    task::spawn_blocking,
    time::{Instant, sleep_until},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Error, File, FileOptions, ingest_file,
    schedule::until,
    state::{State, Stored},
};

/// Fetches start this far apart. A limit on how many run at once would let a slow one delay the rest.
const BETWEEN_STARTS: Duration = Duration::from_millis(10);
/// How often a silent source is looked at for a reading that has come some other way.
const RECHECK_SILENCE: Duration = Duration::from_mins(5);

/// What has come of a poll.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Outcome<'a> {
    /// A file of this name made a pass, which a guard may have refused.
    Passed(&'a str, &'a Report),
    /// The source has nothing that the store has not had.
    Unchanged,
    /// The same, and its last pass, of this number, stands refused. Only a single poll tells of this.
    StillRefused(u64),
    /// Nothing could be fetched, or a file could not be ingested, for this reason.
    Failed(&'a str),
}

impl Outcome<'_> {
    /// Writes it to the log of `tracing`.
    pub fn log(self, source: &str) {
        match self {
            Self::Passed(label, Report { status, warnings, reasons, .. }) => {
                warnings
                    .iter()
                    .for_each(|warning| tracing::warn!("{source}: {label:?}: {warning}"));
                match status {
                    Status::Refused => {
                        tracing::warn!("{source}: refused {label:?}: {}", reasons.join("; "))
                    }
                    status => tracing::info!("{source}: {status} {label:?}"),
                }
            }
            Self::Unchanged | Self::StillRefused(_) => {}
            Self::Failed(error) => tracing::warn!("{source}: failed: {error}"),
        }
    }
}

pub(crate) type OnOutcome = Box<dyn Fn(&str, Outcome<'_>) + Send + Sync>;

/// Which sources to poll once, whatever their schedules say.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Once {
    /// Their names. With none, it is all.
    pub only: Vec<String>,
    /// Whether only to report what would happen.
    pub dry_run: bool,
    /// How many differences each report is to list for each series.
    pub max_differences: usize,
}

/// What a [`Scheduler`](crate::Scheduler) lends to a [`Source`](crate::Source) for a poll.
#[doc(hidden)]
pub struct Intake {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) target: Arc<dyn Target>,
    pub(crate) clock: Clock,
    pub(crate) permits: Arc<Semaphore>,
    pub(crate) on_outcome: OnOutcome,
    pub(crate) owner: Option<String>,
    /// Absent if the sources go by their schedules.
    pub(crate) once: Option<Once>,
    pub(crate) stop: CancellationToken,
    /// The states at the start, by entry and source.
    pub(crate) at_start: Mutex<HashMap<String, BTreeMap<String, State>>>,
    /// The sources that were asked for by name, and have had no outcome yet.
    pub(crate) unheard_of: Mutex<BTreeSet<String>>,
    pub(crate) next_start: Mutex<Option<Instant>>,
}

/// What a source's entry says of it.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    pub(crate) id: &'a str,
    pub(crate) source: &'a str,
    pub(crate) expect_every: Option<Duration>,
}

impl Intake {
    pub(crate) fn now(&self) -> DateTime<Utc> {
        DateTime::from_timestamp_millis(self.clock.millis()).unwrap_or_default()
    }

    pub(crate) fn wants(&self, source: &str) -> bool {
        let only = self.once.as_ref().map_or(&[][..], |once| &once.only);
        only.is_empty() || only.iter().any(|name| name == source)
    }

    pub(crate) fn is_dry_run(&self) -> bool {
        self.once.as_ref().is_some_and(|once| once.dry_run)
    }

    pub(crate) fn tell(&self, source: &str, outcome: Outcome<'_>) {
        self.unheard_of.lock().remove(source);
        (self.on_outcome)(source, outcome);
    }

    /// A cron job goes on getting the exit code that `ingest` would give it for the same file.
    pub(crate) async fn tell_unchanged(&self, source: &str) {
        let mut outcome = Outcome::Unchanged;
        if self.once.is_some()
            && let Ok(Some(SourceInfo { refused: Some(refused), applied, .. })) =
                self.info(source).await
            && applied.is_none_or(|applied| applied.pass < refused.pass)
        {
            outcome = Outcome::StillRefused(refused.pass);
        }
        self.tell(source, outcome);
    }

    /// Waits until the next fetch may start.
    pub(crate) async fn pace(&self) {
        let start = {
            let mut next = self.next_start.lock();
            let start = next.map_or(Instant::now(), |next| next.max(Instant::now()));
            *next = Some(start + BETWEEN_STARTS);
            start
        };
        self.stop.run_until_cancelled(sleep_until(start)).await;
    }

    /// Gives the report of each pass that the file made.
    pub(crate) async fn ingest(
        &self,
        file: File<'static>,
        mut options: FileOptions,
    ) -> Result<Vec<Report>, Error> {
        if let Some(once) = &self.once {
            options.submit.dry_run = once.dry_run;
            options.submit.max_differences = once.max_differences;
        }
        let _permit =
            self.stop.run_until_cancelled(self.permits.acquire()).await.ok_or(Error::Stopped)?;
        let target = self.target.clone();
        let runtime = Handle::current();
        let ingesting =
            spawn_blocking(move || runtime.block_on(ingest_file(&*target, file, &options)));
        let mut ingested = ingesting.await.map_err(|error| Error::Open(error.into()))??;
        ingested.earlier.push(ingested.report);
        Ok(ingested.earlier)
    }

    /// Applies `change` to a source's state, and tells nobody. If another scheduler gets in first, `change` is
    /// applied again to what that one left.
    pub(crate) async fn update<T>(
        &self,
        source: &str,
        change: impl Fn(&mut State) -> T,
    ) -> Result<T, Error> {
        loop {
            let stored = Stored::read(&*self.store, source).await?;
            let mut new = stored.state.clone();
            let result = change(&mut new);
            if new == stored.state
                || self.is_dry_run()
                || stored.replace(&*self.store, &new, &[]).await?
            {
                return Ok(result);
            }
        }
    }

    /// Like [`update`](Self::update), but it also judges whether the source is silent, and commits a notice
    /// for each trouble that begins or ends. Returns how soon silence is to be judged again.
    pub(crate) async fn record(
        &self,
        entry: Entry<'_>,
        change: impl Fn(&mut State),
    ) -> Result<Duration, Error> {
        loop {
            let stored = Stored::read(&*self.store, entry.source).await?;
            // Read after the state. Another scheduler records a recovery only after its pass, so either this
            // sees the new reading, or the commit below conflicts.
            let last_new = match entry.expect_every {
                Some(_) => {
                    self.info(entry.source).await?.and_then(|info| Health::of(&info).last_new)
                }
                None => None,
            };
            let now = self.now();
            let mut new = stored.state.clone();
            change(&mut new);
            new.owner.clone_from(&self.owner);
            entry.id.clone_into(&mut new.entry);
            new.since.get_or_insert(now);
            new.expect_every = entry.expect_every;
            let silence = new.silence(last_new, now);
            new.is_silent = silence.is_some();

            let notices = stored.notices(&new, silence, now);
            if new == stored.state
                || self.is_dry_run()
                || stored.replace(&*self.store, &new, &notices).await?
            {
                return Ok(match new.silent_from(last_new) {
                    Some(_) if new.is_silent => RECHECK_SILENCE,
                    Some(from) => until(from, now),
                    None => Duration::MAX,
                });
            }
        }
    }

    pub(crate) async fn info(&self, source: &str) -> Result<Option<SourceInfo>, Error> {
        Ok(StoreTarget::new(self.store.clone()).sources(&Pattern::exact(source)?).await?.pop())
    }
}

impl fmt::Debug for Intake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Intake").finish_non_exhaustive()
    }
}
