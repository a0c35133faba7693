use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};

use event_listener::Event;

/// A rising number that tasks on any runtime can wait for.
#[derive(Debug, Default)]
pub struct Watermark {
    level: AtomicI64,
    falls: AtomicU64,
    moved: Event,
}

impl Watermark {
    /// The current level.
    pub fn get(&self) -> i64 {
        self.level.load(Ordering::SeqCst)
    }

    /// Raises it to `level`, if that is higher.
    pub fn raise(&self, level: i64) {
        if self.level.fetch_max(level, Ordering::SeqCst) < level {
            self.moved.notify(usize::MAX);
        }
    }

    /// Sets it to a `level` read from storage, given what it was `before` that read.
    ///
    /// This is the one way down, as after a failover that lost commits. It wakes those who wait, so
    /// that their next read tells them.
    pub fn observe(&self, before: i64, level: i64) {
        if level < before
            && self
                .level
                .compare_exchange(before, level, Ordering::SeqCst, Ordering::SeqCst)
                .is_ok()
        {
            self.falls.fetch_add(1, Ordering::SeqCst);
            self.moved.notify(usize::MAX);
        }
        self.raise(level);
    }

    /// Waits until it is above `level`, or has fallen.
    pub async fn wait_past(&self, level: i64) {
        let falls = self.falls.load(Ordering::SeqCst);
        let is_quiet = || self.get() <= level && self.falls.load(Ordering::SeqCst) == falls;
        while is_quiet() {
            let moved = self.moved.listen();
            // A move between the first look and `listen` notified nobody.
            if is_quiet() {
                moved.await;
            }
        }
    }
}
