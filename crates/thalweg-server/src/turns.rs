//! Whose pass runs next.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use thalweg_api::{Code, Problem};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use crate::budget::Holder;

/// Each pass is held in memory, and keeps a core busy.
pub(crate) const PASSES_AT_ONCE: usize = 2;
/// A pass takes several times the memory of its body, so those above this size run one at a time.
pub(crate) const LARGE_BODY_BYTES: usize = 64 << 20;
const WAIT_FOR_A_TURN: Duration = Duration::from_secs(120);

pub(crate) struct Turns {
    all: Arc<Semaphore>,
    large: Arc<Semaphore>,
    /// One permit for each token that has sent a pass.
    of_token: Mutex<HashMap<Arc<str>, Arc<Semaphore>>>,
}

/// Leave to run a pass, until it is dropped.
pub(crate) struct Turn {
    _own: Option<OwnedSemaphorePermit>,
    _large: Option<OwnedSemaphorePermit>,
    _shared: OwnedSemaphorePermit,
}

impl Turns {
    pub(crate) fn new() -> Self {
        Self {
            all: Arc::new(Semaphore::new(PASSES_AT_ONCE)),
            large: Arc::new(Semaphore::new(1)),
            of_token: Mutex::default(),
        }
    }

    /// A token waits behind its own passes first, and only then joins the common queue. So however many
    /// it sends, it has one running or one ahead of anyone else.
    pub(crate) async fn take(&self, holder: &Holder, body_bytes: usize) -> Result<Turn, Problem> {
        let waiting = async {
            let own = match holder {
                Holder::Admin => None,
                Holder::Token(id) => Some(self.queue_of(id).acquire_owned().await.ok()?),
            };
            // Before the common queue, so that one which waits here keeps no small pass from its turn.
            let mut large = None;
            if body_bytes > LARGE_BODY_BYTES {
                large = Some(self.large.clone().acquire_owned().await.ok()?);
            }
            let shared = self.all.clone().acquire_owned().await.ok()?;
            Some(Turn { _own: own, _large: large, _shared: shared })
        };
        let turn = timeout(WAIT_FOR_A_TURN, waiting).await.ok().flatten();
        turn.ok_or_else(|| Problem::new(Code::Busy, "too many passes are waiting their turn"))
    }

    /// The permits that all passes share, for those of the configured sources.
    pub(crate) fn permits(&self) -> Arc<Semaphore> {
        self.all.clone()
    }

    fn queue_of(&self, token: &Arc<str>) -> Arc<Semaphore> {
        let mut queues = self.of_token.lock();
        queues.entry(token.clone()).or_insert_with(|| Arc::new(Semaphore::new(1))).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_token_runs_one_pass_at_a_time_and_those_it_has_waiting_delay_nobody_else() {
        let turns = Turns::new();
        let greedy = Holder::Token("a".into());
        let running = turns.take(&greedy, 0).await.unwrap();
        let (second, other) = tokio::join!(turns.take(&greedy, 0), turns.take(&Holder::Admin, 0));
        assert_eq!(second.err().unwrap().code, Code::Busy);
        assert!(other.is_ok());
        drop(running);
        assert!(turns.take(&greedy, 0).await.is_ok());
    }

    #[tokio::test(start_paused = true)]
    async fn a_large_pass_runs_beside_a_small_one_and_not_beside_another() {
        let turns = Turns::new();
        let take = |bytes| turns.take(&Holder::Admin, bytes);
        let _running = take(LARGE_BODY_BYTES + 1).await.unwrap();
        let (large, small) = tokio::join!(take(LARGE_BODY_BYTES + 1), take(LARGE_BODY_BYTES));
        assert!(large.is_err() && small.is_ok());
    }
}
