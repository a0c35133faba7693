//! Sparing a lone writer the sleep for its answer. On a quick disk, waking it costs half as much as the sync.

use std::{
    cell::Cell,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

/// The longest that a caller looks out for an answer. If answers take longer, it does not try.
const LOOKOUT: Duration = Duration::from_millis(1);
/// After this long it sleeps once, so that other tasks on its thread can run, and join in.
const TURN: Duration = Duration::from_millis(3);

/// The writer's record of quick commits for one caller, each straight after the last.
pub(super) struct Streak {
    is_on: Arc<AtomicBool>,
    began: Cell<Instant>,
    last_answer: Cell<Instant>,
}

/// The callers' side.
pub(super) struct Lookout(Arc<AtomicBool>);

impl Streak {
    pub(super) fn new() -> (Self, Lookout) {
        let (is_on, now) = (Arc::<AtomicBool>::default(), Cell::new(Instant::now()));
        (Self { is_on: is_on.clone(), began: now.clone(), last_answer: now }, Lookout(is_on))
    }

    /// To be called just before a group is answered, with the number of writers at work.
    pub(super) fn answering(&self, writers: usize) {
        let now = Instant::now();
        let is_on = now - self.last_answer.replace(now) < LOOKOUT
            && now - self.began.get() < TURN
            && writers == 1;
        if !is_on {
            self.began.set(now);
        }
        self.is_on.store(is_on, Relaxed);
    }
}

impl Lookout {
    /// The `answer`, if it is worth waiting for on this thread and comes in time.
    pub(super) fn wait<T>(&self, mut answer: impl FnMut() -> Option<T>) -> Option<T> {
        // Taken, so that no more than one caller looks out.
        let began = self.0.swap(false, Relaxed).then(Instant::now)?;
        while began.elapsed() < LOOKOUT {
            if let Some(answer) = answer() {
                return Some(answer);
            }
            thread::yield_now();
        }
        None
    }
}
