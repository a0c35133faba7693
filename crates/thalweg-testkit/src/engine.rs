use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, SystemTime, UNIX_EPOCH},
};

/// Storage under test: a file, a schema, or a value in memory. Dropping it cleans up.
pub trait Engine: Sized {
    /// What implements the contract.
    type Handle: Clone + Send + Sync + 'static;

    /// How many random histories each model tries, unless `PROPTEST_CASES` says.
    const CASES: u32 = 96;

    /// Makes empty storage whose only source of time is `clock`. A queue that does not
    /// [keep exact time](thalweg_feed::Guarantees::keeps_exact_time) may have its server's too.
    fn create(clock: TestClock) -> impl Future<Output = Self>;

    /// Opens a handle that shares as little with the others as another process's would.
    fn open(&self) -> impl Future<Output = Self::Handle>;
}

/// A clock that moves only when told to. Clones share the time.
#[derive(Clone, Debug)]
pub struct TestClock {
    unix_millis: Arc<AtomicU64>,
}

impl TestClock {
    /// The time that it shows.
    pub fn now(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_millis(self.unix_millis.load(Ordering::SeqCst))
    }

    /// Moves it forwards.
    pub fn advance(&self, by: Duration) {
        self.unix_millis.fetch_add(by.as_millis() as u64, Ordering::SeqCst);
    }

    /// Moves it backwards, as an operator or a time server might.
    pub fn rewind(&self, by: Duration) {
        self.unix_millis.fetch_sub(by.as_millis() as u64, Ordering::SeqCst);
    }

    pub(crate) fn seconds(&self) -> i64 {
        (self.unix_millis.load(Ordering::SeqCst) / 1000) as i64
    }
}

impl Default for TestClock {
    /// A clock at the first instant of March 2026.
    fn default() -> Self {
        Self { unix_millis: Arc::new(AtomicU64::new(1_772_323_200_000)) }
    }
}
