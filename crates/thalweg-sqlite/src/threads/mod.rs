//! The threads that stand between async callers and blocking SQLite.

mod apart;
mod checkpointer;
mod readers;
mod streak;
mod waking;
mod writer;

use std::thread::{self, JoinHandle};

use crossbeam_channel::{Receiver, Sender};

pub(crate) use self::{
    readers::Readers,
    waking::{WakeFile, Watcher, Watermarks},
    writer::Writer,
};
use crate::error::{Fault, Result};

/// Threads that share a channel of work. Dropping it lets them finish that work and waits for them,
/// so that the file is closed when the store is gone.
struct Workers<T> {
    work: Option<Sender<T>>,
    queue: Receiver<T>,
    threads: Vec<JoinHandle<()>>,
}

impl<T: Send + 'static> Workers<T> {
    fn new((work, queue): (Sender<T>, Receiver<T>)) -> Self {
        Self { work: Some(work), queue, threads: Vec::new() }
    }

    fn spawn(&mut self, name: &str, run: impl FnOnce(Receiver<T>) + Send + 'static) -> Result<()> {
        let queue = self.queue.clone();
        self.threads.push(thread::Builder::new().name(name.to_owned()).spawn(|| run(queue))?);
        Ok(())
    }

    /// Lets go of the receiving end, so that work is refused, not stranded, if every thread dies.
    fn started(mut self) -> Self {
        self.queue = crossbeam_channel::never();
        self
    }

    fn send(&self, item: T) -> Result<()> {
        self.work.as_ref().and_then(|work| work.send(item).ok()).ok_or_else(stopped)
    }
}

impl<T> Drop for Workers<T> {
    fn drop(&mut self) {
        self.work = None;
        // Waking a task can drop it, and the last handle on the store with it, on one of these.
        for handle in self.threads.drain(..) {
            if handle.thread().id() != thread::current().id() {
                _ = handle.join();
            }
        }
    }
}

fn stopped() -> Fault {
    Fault::other("a thread of the SQLite engine has stopped")
}
