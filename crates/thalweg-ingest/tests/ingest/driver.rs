use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use thalweg_log::{StorageError, StorageErrorKind};
use tokio::time::Instant;

use crate::*;

/// A real target that notes how many series each pass sends, and can be interfered with.
struct Watched {
    inner: StoreTarget<MemoryStore>,
    sent: Mutex<Vec<usize>>,
    slips_in_first: Mutex<Option<Pass>>,
    /// The next answer is lost, and this pass comes before the retry.
    loses_answer: Mutex<Option<Pass>>,
}

#[async_trait]
impl Readings for Watched {
    async fn series(&self, pattern: &Pattern) -> Result<Vec<SeriesInfo>, Error> {
        self.inner.series(pattern).await
    }

    async fn readings(&self, query: &Query) -> Result<VersionPage, Error> {
        self.inner.readings(query).await
    }
}

#[async_trait]
impl Target for Watched {
    async fn amend(&self, _: &Amendment, _: &SubmitOptions) -> Result<Report, Error> {
        panic!("a driver never amends")
    }

    async fn corrections(&self, _: &str) -> Result<Vec<CorrectionRecord>, Error> {
        panic!("a driver never lists corrections")
    }

    async fn submit_with(&self, pass: &Pass, options: &SubmitOptions) -> Result<Report, Error> {
        self.sent.lock().push(pass.series.len());
        let other = self.slips_in_first.lock().take();
        if let Some(other) = other {
            self.inner.submit(&other).await?;
        }
        let report = self.inner.submit_with(pass, options).await?;
        let between = self.loses_answer.lock().take();
        if let Some(between) = between {
            self.inner.submit(&between).await?;
            return Err(Error::Unknown(StorageError::new(StorageErrorKind::Other, "cut off")));
        }
        Ok(report)
    }

    async fn sources(&self, pattern: &Pattern) -> Result<Vec<SourceInfo>, Error> {
        self.inner.sources(pattern).await
    }

    async fn passes(&self, of: &str, after: u64, limit: usize) -> Result<Vec<PassRecord>, Error> {
        self.inner.passes(of, after, limit).await
    }
}

fn driver() -> (Driver, Arc<Watched>) {
    let (sent, slips_in_first, loses_answer) = Default::default();
    let watched = Arc::new(Watched { inner: target().0, sent, slips_in_first, loses_answer });
    (Driver::new(watched.clone()).sleep_with(tokio::time::sleep), watched)
}

fn download(value: f64) -> Pass {
    stage(hours(0, 9), [(0, value), (1, 1.0)])
}

/// Fails with each of these in turn, last first, and then succeeds.
struct Flaky(Mutex<Vec<SourceError>>);

#[async_trait]
impl Source for Flaky {
    async fn fetch(&self) -> Result<Pass, SourceError> {
        self.0.lock().pop().map_or(Ok(download(1.0)), Err)
    }
}

#[tokio::test]
async fn only_series_that_differ_are_sent() {
    let (driver, watched) = driver();
    let flow = Payload::within("weir/flow", hours(0, 9), readings([(0, 5.0)]));
    for (value, expected) in
        [(1.0, counts(3, 0, 0, 0, 0)), (1.0, counts(0, 0, 0, 3, 0)), (2.0, counts(0, 1, 0, 2, 0))]
    {
        assert_eq!(
            driver.submit(download(value).with(flow.clone())).await.unwrap().counts,
            expected
        );
    }
    assert_eq!(*watched.sent.lock(), [2, 0, 1]);
}

#[tokio::test]
async fn after_an_unclean_pass_the_earlier_content_is_sent_again_with_a_warning() {
    let (driver, watched) = driver();
    driver.submit(download(1.0)).await.unwrap();
    driver.submit(dropping(download(2.0), &[5])).await.unwrap();
    let report = driver.submit(download(1.0)).await.unwrap();
    assert_eq!((report.counts.changed, &*watched.sent.lock()), (1, &vec![1, 1, 1]));
    assert!(report.warnings[0].starts_with("this is the content of pass 1"));
}

#[tokio::test]
async fn a_digest_that_goes_stale_in_flight_has_the_readings_sent() {
    let (driver, watched) = driver();
    driver.submit(download(1.0)).await.unwrap();
    *watched.slips_in_first.lock() = Some(download(2.0));
    assert_eq!(driver.submit(download(1.0)).await.unwrap().counts.changed, 1);
    assert_eq!(*watched.sent.lock(), [1, 0, 1]);
}

#[tokio::test]
async fn a_driver_passes_an_approval_on() {
    let (driver, _) = driver();
    let flow = Payload::within("weir/flow", hours(0, 9), readings([(0, 5.0)]));
    driver.submit(download(1.0).with(flow)).await.unwrap();
    let token = driver.submit(download(1.0)).await.unwrap().approve;
    let approved = driver.submit_with(download(1.0), approving(&token)).await.unwrap();
    assert_eq!(approved.status, Status::Applied);
}

#[tokio::test(start_paused = true)]
async fn transient_failures_are_retried_with_backoff_and_others_are_not() {
    let driver = driver().0.retries(3, Duration::from_secs(1));
    let failing =
        |times| Flaky(Mutex::new((0..times).map(|_| SourceError::transient("503")).collect()));
    let start = Instant::now();
    assert_eq!(driver.run(&failing(3)).await.unwrap().status, Status::Applied);
    assert!((7..=14).contains(&start.elapsed().as_secs()));
    assert_eq!(driver.run(&failing(4)).await.unwrap_err().to_string(), "the source failed: 503");
    assert!(driver.run(&Flaky(Mutex::new(vec![SourceError::permanent("404")]))).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_lost_answer_applies_the_pass_once_and_never_over_one_that_came_between() {
    for (between, passes) in [(1.0, 1), (2.0, 2)] {
        let (driver, watched) = driver();
        *watched.loses_answer.lock() = Some(download(between));
        let report = driver.submit(download(1.0)).await.unwrap();
        assert_eq!((report.status, report.pass, report.counts.new), (Status::Applied, Some(1), 2));
        assert_eq!(stored(&*watched, Query::new(STAGE)).await[0].value, between);
        assert_eq!(watched.passes("weir", 0, 9).await.unwrap().len(), passes);
    }
}
