use std::{collections::BTreeMap, fmt, pin::pin, sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder, RetryableWithContext};
use futures::{
    FutureExt, Stream,
    future::{BoxFuture, Either, OptionFuture, ready, select, select_all},
};
use thalweg_sync::{Body, Catchup, PullError, Reply, Request, Subscription, Transport};

use crate::{
    Error, LocalWrite, Replica, Settlement, Update,
    error::Result,
    page, records,
    replica::check_running,
    sender::{self, Settler},
    writes,
};

/// How long a follower asks the server to wait for news.
const WAIT: Duration = Duration::from_secs(20);
/// How often a follower that sends looks for writes that other processes have made.
const LOOK_FOR_WRITES: Duration = Duration::from_secs(1);
/// How often a follower begins a new run, and so verifies its rows again.
const RUN_MS: i64 = 3_600_000;
/// How often [`Puller::sync`] tries again before it gives up.
const SYNC_RETRIES: usize = 4;

/// Pulls every active subscription of a replica, one page at a time. It sends no writes unless it
/// is [told to](Self::send_writes).
///
/// Dropping any of its futures is safe: a page is stored whole or not at all.
pub struct Puller {
    replica: Replica,
    transport: Arc<dyn Transport>,
    max_bytes: usize,
    sleep: Arc<dyn Fn(Duration) -> BoxFuture<'static, ()> + Send + Sync>,
    /// There is one if it sends.
    settler: Option<Settler>,
    /// Whether a follower's last sending failed. It then pulls once, so that writes cannot hold up the rows.
    is_pulls_turn: bool,
    tables: BTreeMap<String, Catchup>,
    run_began_ms: i64,
}

/// What a request for a table is made from.
#[derive(Clone, Default, PartialEq)]
struct Table {
    subscriptions: Vec<Subscription>,
    /// The ids of the writes to ask about.
    writes: Vec<String>,
    last_taken: Option<String>,
}

type Tables = BTreeMap<String, Table>;

/// By table.
type Requests = BTreeMap<String, Asked>;

/// A request that awaits its reply.
struct Asked {
    table: Table,
    answer: BoxFuture<'static, (Request, Result<Reply, PullError>)>,
}

impl Puller {
    pub(crate) fn new(replica: Replica, transport: Arc<dyn Transport>) -> Self {
        let sleep = Arc::new(|delay| futures_timer::Delay::new(delay).boxed());
        let (tables, run_began_ms) = (BTreeMap::new(), replica.0.clock.millis());
        Self {
            replica,
            transport,
            max_bytes: 1 << 20,
            sleep,
            settler: None,
            is_pulls_turn: false,
            tables,
            run_began_ms,
        }
    }

    /// Also sends the replica's pending writes, before it pulls. Those that are rejected stay
    /// [listed](crate::Snapshot::writes).
    #[must_use]
    pub fn send_writes(self) -> Self {
        self.settle_with(|_| Settlement::Leave)
    }

    /// Sends writes, and asks `settle` about each conflict as it comes. That runs inside a transaction, so
    /// it must make no call on the replica.
    #[must_use]
    pub fn settle_with(
        mut self,
        settle: impl Fn(&LocalWrite) -> Settlement + Send + Sync + 'static,
    ) -> Self {
        self.settler = Some(Arc::new(settle));
        self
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
    /// A request that fails is tried four more times, over a few seconds.
    ///
    /// If a subscription is revoked or has failed, it pulls the others and then fails with
    /// [`Error::Stopped`].
    pub async fn sync(&mut self, mut progress: impl FnMut(&Update)) -> Result<()> {
        self.tables.clear();
        let mut asked = BTreeMap::new();
        loop {
            let update = match self.step_with_retries(&mut asked).await {
                Err(error @ Error::Push(_)) => {
                    self.pull_without_sending(&mut progress).await;
                    return Err(error);
                }
                update => update?,
            };
            progress(&update);
            if update.is_caught_up {
                return Ok(());
            }
        }
    }

    /// So that writes which cannot be sent do not hold up the rows. It stops at the first error.
    async fn pull_without_sending(&mut self, progress: &mut impl FnMut(&Update)) {
        let mut puller = self.replica.puller(self.transport.clone()).max_bytes(self.max_bytes);
        while let Ok(update) = puller.step().await {
            let is_last = update.is_caught_up;
            progress(&Update { is_caught_up: false, ..update });
            if is_last {
                break;
            }
        }
    }

    /// Boxed, since inside an async function the compiler cannot tell that it is `Send`.
    fn step_with_retries<'a>(
        &'a mut self,
        asked: &'a mut Requests,
    ) -> BoxFuture<'a, Result<Update>> {
        let sleep = self.sleep.clone();
        Self::step_lent
            .retry(delays().take(SYNC_RETRIES))
            .sleep(move |delay| sleep(delay))
            .context((self, asked))
            .when(Error::is_transient)
            .map(|(_, update)| update)
            .boxed()
    }

    /// Gives the puller back, for the next attempt.
    async fn step_lent<'a>(
        lent: (&'a mut Self, &'a mut Requests),
    ) -> ((&'a mut Self, &'a mut Requests), Result<Update>) {
        let update = lent.0.step_after(lent.1).await;
        (lent, update)
    }

    /// Catches up, and then pulls each change as it happens.
    ///
    /// After a [transient](Error::is_transient) error the stream backs off and goes on. It ends only after another error.
    pub fn follow(self) -> impl Stream<Item = Result<Update>> + Send + use<> {
        let first = (self, BTreeMap::new(), None::<ExponentialBackoff>);
        futures::stream::unfold(Some(first), |state| async move {
            let (mut puller, mut asked, mut backoff) = state?;
            if let Some(delay) = backoff.as_mut().and_then(Iterator::next) {
                (puller.sleep)(delay).await;
            }
            let now_ms = puller.replica.0.clock.millis();
            if (now_ms - puller.run_began_ms).abs() >= RUN_MS {
                (puller.tables, puller.run_began_ms) = (BTreeMap::new(), now_ms);
            }
            let update = puller.advance(&mut asked, true).await;
            let next = match &update {
                Ok(_) => Some((puller, asked, None)),
                Err(error) if error.is_transient() => {
                    Some((puller, asked, backoff.or_else(|| Some(delays()))))
                }
                Err(_) => None,
            };
            Some((update, next))
        })
    }

    /// Sends some writes, or else pulls and stores one page, without waiting for news or trying again. Once
    /// nothing is left to do, it fails with [`Error::Stopped`] if that is because a subscription has stopped.
    pub async fn step(&mut self) -> Result<Update> {
        self.step_after(&mut BTreeMap::new()).await
    }

    async fn step_after(&mut self, asked: &mut Requests) -> Result<Update> {
        let tables = self.load().await?;
        if self.first_behind(&tables).is_none() && !self.has_writes_due().await? {
            tables.values().flat_map(|table| &table.subscriptions).try_for_each(check_running)?;
        }
        self.advance(asked, false).await
    }

    async fn advance(&mut self, asked: &mut Requests, follows: bool) -> Result<Update> {
        // Before anything is read, so that no edit is missed.
        let edited = self.replica.0.edited.listen();
        let settler = self.settler.clone().filter(|_| !std::mem::take(&mut self.is_pulls_turn));
        let mut update = match settler {
            Some(settler) if self.has_writes_due().await? => {
                let sent =
                    sender::send(&self.replica, &*self.transport, self.max_bytes, settler).await;
                self.is_pulls_turn = follows && sent.is_err();
                if !follows {
                    // The run's goal must lie past what was sent.
                    self.tables.clear();
                    asked.clear();
                }
                sent?
            }
            settler => {
                let mut interruptions = Vec::from_iter(follows.then(|| edited.boxed()));
                interruptions
                    .extend(settler.filter(|_| follows).map(|_| self.until_writes_are_due()));
                self.pull(asked, follows, interruptions).await?
            }
        };
        let tables = self.load().await?;
        let mut subscriptions = tables.values().flat_map(|table| &table.subscriptions);
        update.is_caught_up = subscriptions.all(Subscription::is_active)
            && self.first_behind(&tables).is_none()
            && !self.has_writes_due().await?;
        Ok(update)
    }

    /// A follower keeps a request out for every table and takes whichever is answered, so that one
    /// that is busy, far behind or failing does not keep the others from being heard.
    async fn pull(
        &mut self,
        asked: &mut Requests,
        follows: bool,
        interruptions: Vec<BoxFuture<'static, ()>>,
    ) -> Result<Update> {
        let tables = self.load().await?;
        asked.retain(|name, asked| tables.get(name) == Some(&asked.table));
        let only = self.first_behind(&tables).filter(|_| !follows);
        for (name, table) in tables {
            if !asked.contains_key(&name) && only.as_ref().is_none_or(|only| *only == name) {
                asked.extend(
                    self.ask(&self.catchup(&name, &table), table, follows).map(|new| (name, new)),
                );
            }
        }

        let mut answers: Vec<_> =
            asked.values_mut().map(|asked| (&mut asked.answer).map(Some).boxed()).collect();
        fastrand::shuffle(&mut answers);
        if answers.is_empty() {
            let rest = OptionFuture::from(follows.then(|| (self.sleep)(WAIT)));
            answers.push(rest.map(|_| None).boxed());
        }
        answers.extend(interruptions.into_iter().map(|one| one.map(|()| None).boxed()));
        let answer = select_all(answers).await.0;

        if let Some((request, reply)) = answer
            && let Some(Asked { table, .. }) = asked.remove(&request.table)
        {
            let (name, reply) = (request.table.clone(), reply.map_err(Error::Pull)?);
            let Some(mut next) = self.ask_ahead(&table, &request, &reply) else {
                return self.store(table, request, reply).await;
            };
            let update =
                match select(pin!(self.store(table, request, reply)), &mut next.answer).await {
                    Either::Left((update, _)) => update,
                    Either::Right((answer, storing)) => {
                        next.answer = ready(answer).boxed();
                        storing.await
                    }
                };
            asked.insert(name, next);
            return update;
        }
        Ok(Update::default())
    }

    /// In a bootstrap, asks for the page after `reply`, so that it comes while that one is stored. Like any request,
    /// it is dropped unless the table turns out as it expects.
    fn ask_ahead(&self, table: &Table, request: &Request, reply: &Reply) -> Option<Asked> {
        let is_bootstrap = matches!(&reply.body, Body::Page { next, .. } if next.resume.is_some());
        let mut next = (is_bootstrap && table.writes.is_empty()).then(|| table.clone())?;
        let mut catchup = self.catchup(&request.table, table);
        catchup.apply(&mut next.subscriptions, request, reply.clone()).ok()?;
        self.ask(&catchup, next, false)
    }

    fn ask(&self, catchup: &Catchup, table: Table, follows: bool) -> Option<Asked> {
        let transport = self.transport.clone();
        // The end of a commit may hold nothing for these scopes, and must not be taken for no news.
        let waits = follows
            && catchup.is_caught_up(&table.subscriptions)
            && !table.subscriptions.iter().any(Subscription::is_inside_commit);
        let mut request = catchup.request(&table.subscriptions)?;
        (request.nonce, request.max_bytes) = (fastrand::u32(..), self.max_bytes);
        request.wait_ms = if waits { WAIT.as_millis() as u64 } else { 0 };
        let answer = async move {
            let reply = transport.pull(&request).await;
            (request, reply)
        };
        Some(Asked { table, answer: answer.boxed() })
    }

    fn catchup(&self, name: &str, table: &Table) -> Catchup {
        let mut catchup = self.tables.get(name).cloned().unwrap_or_default();
        catchup.ask_about(table.writes.clone(), table.last_taken.clone());
        catchup
    }

    fn first_behind(&self, tables: &Tables) -> Option<String> {
        let is_behind = |(name, table): &(&String, &Table)| {
            !self.catchup(name, table).is_caught_up(&table.subscriptions)
        };
        tables.iter().find(is_behind).map(|(name, _)| name.clone())
    }

    async fn has_writes_due(&self) -> Result<bool> {
        Ok(self.settler.is_some() && self.replica.read(sender::is_due).await?)
    }

    /// It also ends if the replica cannot be read, which the next step reports.
    fn until_writes_are_due(&self) -> BoxFuture<'static, ()> {
        let (replica, sleep) = (self.replica.clone(), self.sleep.clone());
        Box::pin(async move {
            sleep(LOOK_FOR_WRITES).await;
            while let Ok(false) = replica.read(sender::is_due).await {
                sleep(LOOK_FOR_WRITES).await;
            }
        })
    }

    async fn load(&self) -> Result<Tables> {
        let load = |db: &rusqlite::Connection| {
            let mut tables = Tables::new();
            for subscription in records::all(db)? {
                tables
                    .entry(subscription.table().to_owned())
                    .or_default()
                    .subscriptions
                    .push(subscription);
            }
            for (name, table) in &mut tables {
                (table.writes, table.last_taken) =
                    (writes::unconfirmed(db, name)?, writes::last_taken(db)?);
            }
            Ok(tables)
        };
        self.replica.read(load).await
    }

    async fn store(&mut self, table: Table, request: Request, reply: Reply) -> Result<Update> {
        let (replica, name) = (self.replica.clone(), request.table.clone());
        let mut catchup = self.catchup(&name, &table);
        let stored = blocking::unblock(move || {
            let clock = &replica.0.clock;
            let update = replica.write(|db| {
                page::store(db, clock, &mut catchup, &table.subscriptions, &request, reply)
            });
            update.map(|update| (update, catchup))
        });
        let (update, catchup) = stored.await?;
        self.tables.insert(name, catchup);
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
