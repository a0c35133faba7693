use std::thread;

use futures_channel::oneshot;
use rusqlite::Connection;

use crate::{SqliteStore, error::Fault, open::connect};

impl SqliteStore {
    /// Runs long work on a connection and a thread of its own.
    pub(crate) async fn apart<T: Send + 'static, E: From<Fault> + Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        let (path, options) = (self.0.path.clone(), self.0.options.clone());
        let (reply, answer) = oneshot::channel();
        let run = move || {
            reply
                .send(
                    connect(&path, &options)
                        .map_err(|error| Fault::from(error).into())
                        .and_then(|mut db| work(&mut db)),
                )
                .is_ok()
        };
        thread::Builder::new().name("thalweg-copier".into()).spawn(run).map_err(Fault::from)?;
        answer.await.map_err(|_| Fault::other("the copying thread has stopped"))?
    }
}
