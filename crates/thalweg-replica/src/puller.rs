use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
    time::Duration,
};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder, RetryableWithContext};
use futures::{
    FutureExt, Stream,
    future::{BoxFuture, OptionFuture, select_all},
};
use thalweg_sync::{
    Catchup, Notice, PullError, Reply, ReplyError, Request, Subscription, Transport,
};

use crate::{Error, Loss, Replica, error::Result, records, replica::check_running, rows::Rows};

/// How long a follower asks the server to wait for news.
const WAIT: Duration = Duration::from_secs(20);
/// How often [`Puller::sync`] tries again before it gives up.
const SYNC_RETRIES: usize = 4;

/// Pulls every active subscription of a replica, one page at a time.
///
/// Dropping any of its futures is safe: a page is stored whole or not at all.
pub struct Puller {
    replica: Replica,
    transport: Arc<dyn Transport>,
    max_bytes: usize,
    sleep: Arc<dyn Fn(Duration) -> BoxFuture<'static, ()> + Send + Sync>,
    tables: BTreeMap<String, Catchup>,
}

/// What one page did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Update {
    /// The table that it was of, unless there was nothing to pull.
    pub table: Option<String>,
    /// How many rows and changes it brought.
    pub rows: u64,
    /// The scopes of that table to query again: their rows were written, replaced or deleted. A bootstrap
    /// names all of its scopes with its last page, and none before.
    pub changed: BTreeSet<String>,
    /// The subscriptions that were reset, were revoked or failed.
    pub notices: Vec<Notice>,
    /// Whether every subscription now has all that the server had when this run began. One that was
    /// revoked or has failed never does.
    pub is_caught_up: bool,
}

type Tables = BTreeMap<String, Vec<Subscription>>;

/// A request that awaits its reply, and the subscriptions that it was made for.
struct Asked {
    subscriptions: Vec<Subscription>,
    answer: BoxFuture<'static, (Request, Result<Reply, PullError>)>,
}

impl Puller {
    pub(crate) fn new(replica: Replica, transport: Arc<dyn Transport>) -> Self {
        let sleep = Arc::new(|delay| futures_timer::Delay::new(delay).boxed());
        Self { replica, transport, max_bytes: 1 << 20, sleep, tables: BTreeMap::new() }
    }

    /// Sets the size of a page, which is a mebibyte by default.
    #[must_use]
    pub fn max_bytes(mut self, bytes: usize) -> Self {
        self.max_bytes = bytes;
        self
    }

    /// Backs off with a runtime's own timer, such as `tokio::time::sleep`, so that tests can pause
    /// it.
    #[must_use]
    pub fn sleep_with<F: Future<Output = ()> + Send + 'static>(
        mut self,
        sleep: impl Fn(Duration) -> F + Send + Sync + 'static,
    ) -> Self {
        self.sleep = Arc::new(move |delay| sleep(delay).boxed());
        self
    }

    /// Pulls until the replica has all that the server has now, and shows `progress` each page.
    /// A pull that fails is tried four more times, over a few seconds.
    ///
    /// If a subscription is revoked or has failed, it pulls the others and then fails with
    /// [`Error::Stopped`].
    pub async fn sync(&mut self, mut progress: impl FnMut(&Update)) -> Result<()> {
        self.tables.clear();
        loop {
            let update = self.step_with_retries().await?;
            progress(&update);
            if update.is_caught_up {
                return Ok(());
            }
        }
    }

    /// Boxed, since inside an async function the compiler cannot tell that it is `Send`.
    fn step_with_retries(&mut self) -> BoxFuture<'_, Result<Update>> {
        let sleep = self.sleep.clone();
        Self::step_lent
            .retry(delays().take(SYNC_RETRIES))
            .sleep(move |delay| sleep(delay))
            .context(self)
            .when(|error| matches!(error, Error::Pull(_)))
            .map(|(_, update)| update)
            .boxed()
    }

    /// Gives the puller back, for the next attempt.
    async fn step_lent(&mut self) -> (&mut Self, Result<Update>) {
        let update = self.step().await;
        (self, update)
    }

    /// Catches up, and then pulls each change as it happens.
    ///
    /// After [`Error::Pull`] the stream backs off and goes on. It ends only after another error.
    pub fn follow(self) -> impl Stream<Item = Result<Update>> + Send + use<> {
        let first = (self, BTreeMap::new(), None::<ExponentialBackoff>);
        futures::stream::unfold(Some(first), |state| async move {
            let (mut puller, mut asked, mut backoff) = state?;
            if let Some(delay) = backoff.as_mut().and_then(Iterator::next) {
                (puller.sleep)(delay).await;
            }
            let update = puller.pull(&mut asked, true).await;
            let next = match &update {
                Ok(_) => Some((puller, asked, None)),
                Err(Error::Pull(_)) => Some((puller, asked, backoff.or_else(|| Some(delays())))),
                Err(_) => None,
            };
            Some((update, next))
        })
    }

    /// Pulls and stores one page, without waiting for news or trying again. Once nothing is left to
    /// pull, it fails with [`Error::Stopped`] if that is because a subscription has stopped.
    pub async fn step(&mut self) -> Result<Update> {
        let tables = self.load().await?;
        if self.first_behind(&tables).is_none() {
            tables.values().flatten().try_for_each(check_running)?;
        }
        self.pull(&mut BTreeMap::new(), false).await
    }

    /// A follower keeps a request out for every table and takes whichever is answered, so that one
    /// that is busy, far behind or failing does not keep the others from being heard.
    async fn pull(&mut self, asked: &mut BTreeMap<String, Asked>, follows: bool) -> Result<Update> {
        let subscribed = self.replica.0.subscribed.listen();
        let tables = self.load().await?;
        asked.retain(|table, asked| tables.get(table) == Some(&asked.subscriptions));
        let only = self.first_behind(&tables).filter(|_| !follows);
        for (table, subscriptions) in tables {
            if !asked.contains_key(&table) && only.as_ref().is_none_or(|only| *only == table) {
                asked.extend(self.ask(&table, subscriptions, follows).map(|new| (table, new)));
            }
        }

        let mut answers: Vec<_> =
            asked.values_mut().map(|asked| (&mut asked.answer).map(Some).boxed()).collect();
        fastrand::shuffle(&mut answers);
        if answers.is_empty() {
            let rest = OptionFuture::from(follows.then(|| (self.sleep)(WAIT)));
            answers.push(rest.map(|_| None).boxed());
        }
        if follows {
            answers.push(subscribed.map(|()| None).boxed());
        }
        let answer = select_all(answers).await.0;

        let mut update = Update::default();
        if let Some((request, reply)) = answer
            && let Some(Asked { subscriptions, .. }) = asked.remove(&request.table)
        {
            update = self.store(subscriptions, request, reply.map_err(Error::Pull)?).await?;
        }
        let tables = self.load().await?;
        let are_running = tables.values().flatten().all(|one| check_running(one).is_ok());
        update.is_caught_up = are_running && self.first_behind(&tables).is_none();
        Ok(update)
    }

    fn ask(&self, table: &str, subscriptions: Vec<Subscription>, follows: bool) -> Option<Asked> {
        let (catchup, transport) = (self.catchup(table), self.transport.clone());
        // The end of a commit may hold nothing for these scopes, and must not be taken for no news.
        let waits = follows
            && catchup.is_caught_up(&subscriptions)
            && !subscriptions.iter().any(Subscription::is_inside_commit);
        let mut request = catchup.request(&subscriptions)?;
        (request.nonce, request.max_bytes) = (fastrand::u32(..), self.max_bytes);
        request.wait_ms = if waits { WAIT.as_millis() as u64 } else { 0 };
        let answer = async move {
            let reply = transport.pull(&request).await;
            (request, reply)
        };
        Some(Asked { subscriptions, answer: answer.boxed() })
    }

    fn catchup(&self, table: &str) -> Catchup {
        self.tables.get(table).cloned().unwrap_or_default()
    }

    fn first_behind(&self, tables: &Tables) -> Option<String> {
        tables
            .iter()
            .find(|(table, subscriptions)| !self.catchup(table).is_caught_up(subscriptions))
            .map(|(table, _)| table.clone())
    }

    async fn load(&self) -> Result<Tables> {
        let (replica, mut tables) = (self.replica.clone(), Tables::new());
        for subscription in blocking::unblock(move || records::all(&replica.0.db.lock())).await? {
            tables.entry(subscription.table().to_owned()).or_default().push(subscription);
        }
        Ok(tables)
    }

    async fn store(
        &mut self,
        asked_for: Vec<Subscription>,
        request: Request,
        reply: Reply,
    ) -> Result<Update> {
        let (replica, table) = (self.replica.clone(), request.table.clone());
        let mut catchup = self.catchup(&table);
        let work = move |db: &rusqlite::Connection| {
            let mut update = Update { table: Some(request.table.clone()), ..Update::default() };
            let mut subscriptions = records::of_table(db, &request.table)?;
            // Otherwise another puller has got ahead, or a subscription changed, and the reply is
            // void.
            if subscriptions == asked_for {
                let step = match catchup.apply(&mut subscriptions, &request, reply) {
                    Ok(step) => step,
                    Err(ReplyError::OtherStore) => {
                        return Err(Error::OtherStore(Loss::of(db, |_, _| true)?));
                    }
                    Err(error) => return Err(Error::Pull(PullError::new(error))),
                };
                let mut rows = Rows::new(db, &request.table);
                step.effects
                    .into_iter()
                    .try_for_each(|effect| rows.carry_out(effect, &subscriptions))?;
                rows.tidy(&asked_for, &subscriptions)?;
                let mut changed =
                    subscriptions.iter().zip(&asked_for).filter(|(now, before)| now != before);
                changed.try_for_each(|(now, _)| records::save(db, now))?;
                (update.rows, update.changed, update.notices) =
                    (rows.received, rows.changed, step.notices);
            }
            Ok((update, catchup))
        };
        let (update, catchup) = blocking::unblock(move || replica.write(work)).await?;
        self.tables.insert(table, catchup);
        Ok(update)
    }
}

/// From a quarter of a second up to half a minute, each stretched at random.
fn delays() -> ExponentialBackoff {
    let backoff = ExponentialBuilder::new().with_jitter().without_max_times();
    backoff
        .with_min_delay(Duration::from_millis(250))
        .with_max_delay(Duration::from_secs(30))
        .build()
}

impl fmt::Debug for Puller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Puller").field("replica", &self.replica).finish_non_exhaustive()
    }
}
