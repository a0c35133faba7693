//! Waking the pulls that a change concerns, and no others.
//!
//! One waiter at a time reads the change events on behalf of all, so a change costs one read however
//! many wait. The reading needs no task of its own: when that waiter leaves, the next takes over.

use std::{collections::HashMap, pin::pin};

use futures::{
    channel::oneshot,
    future::{Either, select},
};
use parking_lot::Mutex;
use thalweg_log::{Cursor, Error, Pattern, Read, StreamEvent};
use thalweg_store::{ChangeEvent, Store, change_stream};

use crate::scopes;

#[derive(Default)]
pub(super) struct Waiters {
    state: Mutex<State>,
    /// Held by the waiter who is reading.
    reading: futures::lock::Mutex<()>,
}

#[derive(Default)]
struct State {
    interests: HashMap<u64, Interest>,
    last_id: u64,
    /// How far changes have been matched against the interests. There is none while nobody waits.
    seen: Option<Cursor>,
}

struct Interest {
    stream: String,
    scopes: Vec<Pattern>,
    /// Dropping it wakes the waiter.
    _wake: oneshot::Sender<()>,
}

/// A pull's place among the waiters, until it is dropped.
pub(super) struct Waiter<'a> {
    waiters: &'a Waiters,
    id: u64,
    woken: oneshot::Receiver<()>,
}

impl Waiters {
    /// Listens for changes to these scopes. Read the table only after this returns: a change is then
    /// either in what is read, or wakes the waiter.
    pub(super) async fn listen(
        &self,
        store: &dyn Store,
        table: &str,
        scopes: Vec<Pattern>,
    ) -> Result<Waiter<'_>, Error> {
        let (wake, woken) = oneshot::channel();
        let (id, is_under_way) = {
            let mut state = self.state.lock();
            state.last_id += 1;
            let id = state.last_id;
            state
                .interests
                .insert(id, Interest { stream: change_stream(table), scopes, _wake: wake });
            (id, state.seen.is_some())
        };
        let waiter = Waiter { waiters: self, id, woken };
        if !is_under_way {
            let head = store.head().await?;
            self.state.lock().seen.get_or_insert(Cursor::new(head, 0));
        }
        Ok(waiter)
    }

    /// Wakes waiters as changes come. It ends only once it has had to wake them all.
    async fn read_for_all(&self, store: &dyn Store) -> Result<(), Error> {
        let _reading = self.reading.lock().await;
        let changes = Read::new(Pattern::prefix(&change_stream(""))?);
        loop {
            let Some(seen) = self.state.lock().seen else { return Ok(()) };
            store.wait_past(seen.offset).await?;
            let page = match store.read(changes.clone().start(seen)).await {
                Ok(page) => page,
                Err(error) => {
                    // Each reads for itself now, and learns what a trim or a restore means for it.
                    let mut state = self.state.lock();
                    state.interests.clear();
                    state.seen = None;
                    return if matches!(error, Error::Storage(_)) { Err(error) } else { Ok(()) };
                }
            };
            let changed = changed_scopes(&page.events)?;
            let mut state = self.state.lock();
            state.seen = Some(page.next);
            if !changed.is_empty() {
                state.interests.retain(|_, interest| !interest.is_in(&changed));
            }
        }
    }
}

impl Interest {
    fn is_in(&self, changed: &[(&str, String)]) -> bool {
        changed
            .iter()
            .any(|(stream, scope)| *stream == self.stream && scopes::contains(&self.scopes, scope))
    }
}

/// The stream and scope of each event, without the repeats of a run.
fn changed_scopes(events: &[StreamEvent]) -> Result<Vec<(&str, String)>, Error> {
    let mut changed = Vec::new();
    for event in events {
        changed
            .push((event.stream.as_str(), ChangeEvent::parse(&event.payload)?.scope().to_owned()));
    }
    changed.dedup();
    Ok(changed)
}

impl Waiter<'_> {
    /// Waits until there may be a change to its scopes.
    pub(super) async fn wait(&mut self, store: &dyn Store) -> Result<(), Error> {
        match select(&mut self.woken, pin!(self.waiters.read_for_all(store))).await {
            Either::Left(_) => Ok(()),
            Either::Right((ended, _)) => ended,
        }
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        let mut state = self.waiters.state.lock();
        state.interests.remove(&self.id);
        if state.interests.is_empty() {
            // The next to come begins at the head, and not by reading all that has happened since.
            state.seen = None;
        }
    }
}
