use std::{fmt, sync::Arc, time::Duration};

use async_trait::async_trait;
use backon::{ExponentialBuilder, Retryable, RetryableWithContext};
use futures::{FutureExt, future::BoxFuture};
use thalweg_log::engine::random_key;

use crate::{Error, Pass, Report, SubmitOptions, Target, source_pattern, submit_changed};

/// Something that can say what it holds: an API, a logger, a folder.
#[async_trait]
pub trait Source: Send + Sync {
    /// Fetches everything that the next pass is to cover.
    async fn fetch(&self) -> Result<Pass, SourceError>;
}

type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why a [`Source`] could not fetch, and whether to try again.
#[derive(Debug, thiserror::Error)]
#[error("the source failed: {cause}")]
pub struct SourceError {
    cause: BoxError,
    is_transient: bool,
}

impl SourceError {
    /// A failure that may pass, such as a timeout. The driver tries again.
    pub fn transient(cause: impl Into<BoxError>) -> Self {
        Self { cause: cause.into(), is_transient: true }
    }

    /// A failure that will not, such as an answer that does not parse.
    pub fn permanent(cause: impl Into<BoxError>) -> Self {
        Self { cause: cause.into(), is_transient: false }
    }

    /// Whether it may pass.
    pub fn is_transient(&self) -> bool {
        self.is_transient
    }

    /// The error that the source gave.
    pub fn into_cause(self) -> BoxError {
        self.cause
    }
}

/// Carries passes from a [`Source`] to a [`Target`]. It stamps their digests, leaves out the series
/// that the target already has, and retries what may pass.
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
        let sleep = self.sleep.clone();
        let fetching = (|| source.fetch()).retry(self.backoff).sleep(move |delay| sleep(delay));
        self.submit(fetching.when(SourceError::is_transient).await?).await
    }

    /// Submits a pass that is already at hand.
    pub async fn submit(&self, pass: Pass) -> Result<Report, Error> {
        self.submit_with(pass, SubmitOptions::default()).await
    }

    /// The same, with options. All attempts share an idempotency key, so the pass applies once.
    pub async fn submit_with(
        &self,
        pass: Pass,
        mut options: SubmitOptions,
    ) -> Result<Report, Error> {
        if options.idempotency_key.is_none() {
            options.idempotency_key = Some(random_key()?);
        }
        let options = &options;
        let series = &source_pattern(&pass.source)?;
        let attempt = |mut pass: Pass| async move {
            let outcome = match self.target.series(series).await {
                Ok(known) => submit_changed(&*self.target, &mut pass, options, &known).await,
                Err(error) => Err(error),
            };
            (pass, outcome)
        };
        let mut in_doubt = None;
        let note_doubt = |error: &Error, _| {
            if let Error::Unknown(cause) = error {
                in_doubt = Some(cause.clone());
            }
        };
        let sleep = self.sleep.clone();
        let attempts = RetryableWithContext::retry(attempt, self.backoff)
            .sleep(move |delay| sleep(delay))
            .context(pass);
        let (_, outcome) = attempts.when(Error::is_transient).notify(note_doubt).await;
        // A later failure does not undo an earlier attempt that may have been stored.
        outcome.map_err(|error| in_doubt.map_or(error, Error::Unknown))
    }
}

impl fmt::Debug for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Driver").field("backoff", &self.backoff).finish_non_exhaustive()
    }
}
