use std::sync::atomic::{AtomicI64, Ordering};

use event_listener::Event;

/// A rising number that tasks on any runtime can wait for.
#[derive(Debug, Default)]
pub struct Watermark {
    level: AtomicI64,
    risen: Event,
}

impl Watermark {
    /// The current level.
    pub fn get(&self) -> i64 {
        self.level.load(Ordering::SeqCst)
    }

    /// Raises it to `level`, if that is higher.
    pub fn raise(&self, level: i64) {
        if self.level.fetch_max(level, Ordering::SeqCst) < level {
            self.risen.notify(usize::MAX);
        }
    }

    /// Sets it to a `level` read from storage, given what it was `before` that read.
    ///
    /// This is the one way down. After a restore from a backup the true level is lower, and waiters
    /// would spin if this one stayed high.
    pub fn observe(&self, before: i64, level: i64) {
        if level < before {
            _ = self.level.compare_exchange(before, level, Ordering::SeqCst, Ordering::SeqCst);
        }
        self.raise(level);
    }

    /// Waits until it is above `level`.
    pub async fn wait_past(&self, level: i64) {
        while self.get() <= level {
            let risen = self.risen.listen();
            // A rise between the first look and `listen` notified nobody.
            if self.get() <= level {
                risen.await;
            }
        }
    }
}
