use std::{
    collections::{HashMap, HashSet},
    fmt,
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use backon::{BackoffBuilder, ExponentialBuilder};
use futures::{FutureExt, future::BoxFuture};

use crate::{Error, Pass, Payload, Report, Skipped, Target, source_pattern};

/// Something that can say what it holds: an API, a logger, a folder.
#[async_trait]
pub trait Source: Send + Sync {
    /// Fetches everything that the next pass is to cover.
    async fn fetch(&self) -> Result<Pass, SourceError>;
}

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Why a [`Source`] could not fetch, and whether to try again.
#[derive(Debug, thiserror::Error)]
#[error("the source failed: {cause}")]
pub struct SourceError {
    cause: Cause,
    is_transient: bool,
}

impl SourceError {
    /// A failure that may pass, such as a timeout. The driver tries again.
    pub fn transient(cause: impl Into<Cause>) -> Self {
        Self { cause: cause.into(), is_transient: true }
    }

    /// A failure that will not, such as an answer that does not parse.
    pub fn permanent(cause: impl Into<Cause>) -> Self {
        Self { cause: cause.into(), is_transient: false }
    }

    /// Whether it may pass.
    pub fn is_transient(&self) -> bool {
        self.is_transient
    }

    /// The error that the source gave.
    pub fn into_cause(self) -> Cause {
        self.cause
    }
}

/// Carries passes from a [`Source`] to a [`Target`]. It stamps their digests, leaves out the series
/// that the target already has, and retries what may pass.
///
/// It never approves: a token in a pass is discarded. An operator's approval goes straight to
/// [`Target::submit`].
///
/// ```
/// use thalweg_ingest::*;
///
/// struct Logger;
///
/// #[async_trait]
/// impl Source for Logger {
///     async fn fetch(&self) -> Result<Pass, SourceError> {
///         let noon = "2026-03-01T12:00:00Z".parse().map_err(SourceError::permanent)?;
///         let stage = Payload::within("weir/stage", Span::ALL, vec![Reading::new(noon, 1.31)]);
///         Ok(Pass::whole("weir", Span::ALL).with(stage))
///     }
/// }
///
/// # futures::executor::block_on(async {
/// let target = StoreTarget::new(thalweg_store::MemoryStore::new());
/// let driver = Driver::new(std::sync::Arc::new(target));
/// assert_eq!(driver.run(&Logger).await?.status, Status::Applied);
/// assert_eq!(driver.run(&Logger).await?.status, Status::Unchanged);
/// # Ok::<(), Error>(()) }).unwrap();
/// ```
#[derive(Clone)]
pub struct Driver {
    target: Arc<dyn Target>,
    backoff: ExponentialBuilder,
    sleep: Arc<dyn Fn(Duration) -> BoxFuture<'static, ()> + Send + Sync>,
}

impl Driver {
    /// A driver that retries four times, first after about half a second.
    pub fn new(target: Arc<dyn Target>) -> Self {
        let sleep = Arc::new(|delay| futures_timer::Delay::new(delay).boxed());
        let backoff = ExponentialBuilder::new().with_jitter();
        Self { target, backoff, sleep }.retries(4, Duration::from_millis(500))
    }

    /// Sets how often a fetch, and then a submission, is tried again. The delay doubles each time
    /// up to a minute, and is stretched at random to as much as twice that.
    #[must_use]
    pub fn retries(mut self, times: usize, first_delay: Duration) -> Self {
        self.backoff = self.backoff.with_max_times(times).with_min_delay(first_delay);
        self
    }

    /// Waits with a runtime's own timer, such as `tokio::time::sleep`, so that tests can pause it.
    #[must_use]
    pub fn sleep_with<F: Future<Output = ()> + Send + 'static>(
        mut self,
        sleep: impl Fn(Duration) -> F + Send + Sync + 'static,
    ) -> Self {
        self.sleep = Arc::new(move |delay| sleep(delay).boxed());
        self
    }

    /// Fetches one pass and submits it.
    pub async fn run(&self, source: &(impl Source + ?Sized)) -> Result<Report, Error> {
        let pass = self.retry(|| source.fetch().map(|fetched| Ok(fetched?))).await?;
        self.submit(pass).await
    }

    /// Submits a pass that is already at hand.
    ///
    /// If the answer to a commit is lost, the retry finds its work done and reports it unchanged.
    pub async fn submit(&self, mut pass: Pass) -> Result<Report, Error> {
        pass.approve = None;
        pass.stamp()?;
        let mut held_back = self.hold_back_known(&mut pass).await?;
        loop {
            match self.retry(|| self.target.submit(&pass)).await {
                Err(Error::StaleDigests { series }) => {
                    let stale: HashSet<_> = series.iter().collect();
                    let sent = pass.series.len();
                    pass.series.extend(held_back.extract_if(.., |held| stale.contains(&held.name)));
                    if pass.series.len() == sent {
                        // The caller skipped these itself, so their readings are not here to send.
                        return Err(Error::StaleDigests { series });
                    }
                    let resent: HashSet<_> = pass.series[sent..].iter().map(|p| &p.name).collect();
                    pass.skipped.retain(|skipped| !resent.contains(&skipped.name));
                }
                result => return result,
            }
        }
    }

    /// Marks as skipped the series whose digests the target has, and returns their payloads.
    async fn hold_back_known(&self, pass: &mut Pass) -> Result<Vec<Payload>, Error> {
        let pattern = source_pattern(&pass.source)?;
        let stored = self.retry(|| self.target.series(&pattern)).await?;
        let mut digests: HashMap<_, _> =
            stored.into_iter().filter_map(|series| Some((series.name, series.digest?))).collect();
        let known =
            pass.series.extract_if(.., |payload| match digests.remove_entry(&payload.name) {
                Some((name, digest)) if payload.digest() == Some(&digest) => {
                    pass.skipped.push(Skipped { name, digest });
                    true
                }
                _ => false,
            });
        Ok(known.collect())
    }

    async fn retry<T, F>(&self, attempt: impl Fn() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let (mut delays, mut in_doubt) = (self.backoff.build(), None);
        loop {
            let error = match attempt().await {
                Ok(done) => return Ok(done),
                Err(error) => error,
            };
            if let Error::Unknown(cause) = &error {
                in_doubt = Some(cause.clone());
            }
            match delays.next().filter(|_| error.is_transient()) {
                Some(delay) => (self.sleep)(delay).await,
                None if matches!(error, Error::StaleDigests { .. }) => return Err(error),
                // A later refusal does not undo an earlier attempt that may have been stored.
                None => return Err(in_doubt.map_or(error, Error::Unknown)),
            }
        }
    }
}

impl fmt::Debug for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Driver").field("backoff", &self.backoff).finish_non_exhaustive()
    }
}
