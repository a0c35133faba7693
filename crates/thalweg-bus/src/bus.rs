use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use futures::{
    FutureExt,
    future::{AbortHandle, BoxFuture, abortable},
};
use parking_lot::Mutex;
use thalweg_log::Error;
use thalweg_store::Store;
use thalweg_tap::Hook;
use thalweg_wire::check_name;

use crate::{
    Connection,
    fan_out::{self, Audience},
    origins::Origins,
};

/// One device's bus on a store. Clones share it, and it runs until they and all its connections and
/// subscribers are dropped.
#[derive(Clone)]
pub struct Bus {
    pub(crate) shared: Arc<Shared>,
    _running: Arc<Running>,
}

pub(crate) struct Shared {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) hook: Hook,
    pub(crate) audience: Mutex<Audience>,
    pub(crate) origins: Origins,
    connections: AtomicU64,
}

struct Running(AbortHandle);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Bus {
    /// Starts a bus on the device with this id. `spawn`, such as `tokio::spawn`, is given the task
    /// that fans events out.
    pub async fn start<Handle>(
        store: impl Store + 'static,
        device: &str,
        spawn: impl FnOnce(BoxFuture<'static, ()>) -> Handle,
    ) -> Result<Self, Error> {
        check_name("device id", device)?;
        let audience = Mutex::new(Audience::at(store.head().await?));
        let (origins, connections) = Default::default();
        let shared = Arc::new(Shared {
            store: Arc::new(store),
            hook: Hook::new(device),
            audience,
            origins,
            connections,
        });
        let (task, handle) = abortable(fan_out::run(shared.clone()));
        spawn(task.map(drop).boxed());
        Ok(Self { shared, _running: Arc::new(Running(handle)) })
    }

    /// A new connection, with an id of its own and no station.
    pub fn connect(&self) -> Connection {
        Connection::new(
            self.clone(),
            format!("c{}", self.shared.connections.fetch_add(1, Ordering::Relaxed) + 1),
        )
    }

    /// Where taps on this bus are opened.
    pub fn hook(&self) -> &Hook {
        &self.shared.hook
    }
}

impl fmt::Debug for Bus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bus").finish_non_exhaustive()
    }
}
