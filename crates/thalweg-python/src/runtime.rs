//! Running the layers' futures for Python: without its lock, until Ctrl-C, and not after a fork.

use std::{
    sync::{
        OnceLock,
        mpsc::{self, RecvTimeoutError},
    },
    time::Duration,
};

use parking_lot::Mutex;
use pyo3::prelude::*;
use tokio::runtime::{Builder, Runtime};
use tokio_util::sync::CancellationToken;

use crate::error::{InputError, StoreError, raise};

const LOOK_FOR_SIGNALS: Duration = Duration::from_millis(50);
/// How long whatever is told to end is waited for. It takes longer only if a write is waiting for a lock, and
/// then goes on in the background.
pub(crate) const GRACE: Duration = Duration::from_secs(1);

/// With the process that started it.
static RUNTIME: OnceLock<(Runtime, u32)> = OnceLock::new();

fn is_forked() -> bool {
    RUNTIME.get().is_some_and(|(_, process)| *process != std::process::id())
}

/// A fork copies no threads, so the engines' threads and timers would be waited for in vain.
pub(crate) fn runtime() -> PyResult<&'static Runtime> {
    if is_forked() {
        return Err(StoreError::new_err(
            "Thalweg was in use before this process was forked, and so cannot be used in it; start processes \
             with multiprocessing.get_context(\"spawn\"), and open the store in each",
        ));
    }
    if let Some((runtime, _)) = RUNTIME.get() {
        return Ok(runtime);
    }
    let runtime = Builder::new_multi_thread()
        .worker_threads(2)
        .thread_name("thalweg")
        .enable_all()
        .build()?;
    let (runtime, _) = RUNTIME.get_or_init(|| {
        #[cfg(all(target_os = "linux", target_pointer_width = "64"))]
        crate::own_locks::install();
        (runtime, std::process::id())
    });
    Ok(runtime)
}

/// Runs `work` on a thread that may block, and waits for it. If a signal's handler raises meanwhile, `work`
/// is dropped at its next await, and its token is cancelled for any that does not await. Each of the layers'
/// writes is then whole or absent.
pub(crate) fn run<T: Send + 'static>(
    py: Python<'_>,
    work: impl AsyncFnOnce(CancellationToken) -> anyhow::Result<T> + Send + 'static,
) -> PyResult<T> {
    let (runtime, interrupted) = (runtime()?, CancellationToken::new());
    let (done, mut outcome) = mpsc::channel();
    let token = interrupted.clone();
    runtime.spawn_blocking(move || {
        let ended = runtime.block_on(async {
            tokio::select! {
                biased;
                () = token.cancelled() => None,
                ended = work(token.clone()) => Some(ended),
            }
        });
        ended.map(|ended| done.send(ended))
    });
    let mut wait = |time| {
        let outcome = &mut outcome;
        py.detach(move || outcome.recv_timeout(time))
    };
    loop {
        match wait(LOOK_FOR_SIGNALS) {
            Ok(ended) => return ended.map_err(raise),
            Err(RecvTimeoutError::Disconnected) => {
                return Err(StoreError::new_err("Thalweg has panicked"));
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
        if let Err(raised) = py.check_signals() {
            interrupted.cancel();
            _ = wait(GRACE);
            return Err(raised);
        }
    }
}

/// The same for work whose answer goes back as JSON.
pub(crate) fn json<T: serde::Serialize>(
    py: Python<'_>,
    work: impl AsyncFnOnce(CancellationToken) -> anyhow::Result<T> + Send + 'static,
) -> PyResult<String> {
    run(py, async |interrupted| Ok(serde_json::to_string(&work(interrupted).await?)?))
}

/// Something of the layers that a Python object owns until it is closed.
pub(crate) struct Owned<T: Clone + Send + 'static>(Mutex<Option<T>>);

impl<T: Clone + Send + 'static> Owned<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Mutex::new(Some(value)))
    }

    pub(crate) fn get(&self) -> PyResult<T> {
        runtime()?;
        self.0.lock().clone().ok_or_else(|| InputError::new_err("the store has been closed"))
    }

    pub(crate) fn close(&self) {
        // In a forked child it is left alone: closing would wait for threads, and undo the parent's locks.
        let Ok(runtime) = runtime() else { return };
        let Some(value) = self.0.lock().take() else { return };
        let (is_closing, closed) = mpsc::channel::<()>();
        runtime.spawn_blocking(move || drop((value, is_closing)));
        _ = closed.recv_timeout(GRACE);
    }
}

impl<T: Clone + Send + 'static> Drop for Owned<T> {
    fn drop(&mut self) {
        self.close();
        std::mem::forget(self.0.get_mut().take());
    }
}
