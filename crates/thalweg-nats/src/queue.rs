use std::{
    collections::HashMap,
    fmt,
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use async_nats::jetstream::{
    self, ErrorCode,
    consumer::PullConsumer,
    context::{AccountErrorKind, ConsumerInfoErrorKind},
};
use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use thalweg_feed::{
    Claim, Claimed, DeadLetter, DeadLetters, Depth, FeedError, FeedErrorKind, Guarantees, Push,
    Pushed, Queue, Ticket, Verdict, engine,
};
use tokio::{
    sync::{OnceCell, watch},
    time::timeout,
};

use crate::{
    claim::CONSUMER,
    feed::{Feed, Part, passing},
    message::{HEADER_BYTES, Message},
    settle::Leased,
    strays::Sighting,
    url::{Address, Settings},
};

/// The server does not say when a delay or a lease runs out, so those who wait look this often.
const POLL: Duration = Duration::from_millis(500);
/// How long an answer may take. A request to a leader that has died gets none.
const TIMEOUT: Duration = Duration::from_secs(5);

/// The client leaves a server that has missed two. By default, one that hangs would keep it for three minutes.
const PING: Duration = Duration::from_secs(2);

/// Why a server could not be connected to. No error shows a password or a token.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    /// The URL, or a file that it names, cannot be used.
    #[error("the NATS URL: {0}")]
    Url(String),
    /// The server is out of reach, refuses, or has no JetStream.
    #[error("cannot use {place}: {cause}")]
    #[non_exhaustive]
    Server {
        /// The hosts.
        place: String,
        /// What went wrong.
        cause: String,
    },
}

/// Feeds on JetStream. Clones share a connection, and each other's tickets.
#[derive(Clone)]
pub struct NatsQueue(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) client: async_nats::Client,
    pub(crate) jetstream: jetstream::Context,
    pub(crate) settings: Settings,
    pub(crate) room: OnceCell<Option<i64>>,
    pub(crate) consumers: Mutex<HashMap<String, PullConsumer>>,
    pub(crate) strays: Mutex<HashMap<String, Sighting>>,
    pub(crate) leased: Mutex<HashMap<(String, Ticket), Leased>>,
    /// How many wake-ups this handle has heard.
    pub(crate) news: watch::Receiver<i64>,
    now: Box<dyn Fn() -> SystemTime + Send + Sync>,
}

impl NatsQueue {
    /// Connects to `nats://[USER:PASSWORD@ | TOKEN@]HOST[:PORT][,HOST…][?…]`, or with `tls://` only
    /// over TLS. It then reconnects by itself, to any server of the cluster.
    ///
    /// | Parameter | Meaning |
    /// |---|---|
    /// | `replicas` | How many servers keep each new feed. By default 3 in a cluster, and otherwise 1 |
    /// | `max_bytes` | The room of each new stream. By default it has a limit only if the account demands one |
    /// | `sync=always` | Your word that every server has `sync_interval: always` |
    /// | `prefix` | What the names of its streams and subjects begin with. `thalweg` by default |
    /// | `creds` | A credentials file |
    /// | `tlsca`, `tlscert`, `tlskey` | The roots to trust, and the client's certificate and key |
    pub async fn connect(url: &str) -> Result<Self, ConnectError> {
        Self::connect_with_clock(url, SystemTime::now).await
    }

    /// For tests: the same, but asks `now` for the time. The server keeps its own.
    pub async fn connect_with_clock(
        url: &str,
        now: impl Fn() -> SystemTime + Send + Sync + 'static,
    ) -> Result<Self, ConnectError> {
        let Address { servers, options, settings } =
            Address::parse(url).await.map_err(ConnectError::Url)?;
        let failed = |cause: &dyn fmt::Display| ConnectError::Server {
            place: settings.place.clone(),
            cause: cause.to_string(),
        };
        let client = options
            .request_timeout(Some(TIMEOUT))
            .ping_interval(PING)
            .connect(servers)
            .await
            .map_err(|error| failed(&error))?;
        if settings.syncs && !client.is_server_compatible(2, 10, 0) {
            return Err(failed(&"sync=always cannot be true of a server before 2.10"));
        }
        let mut jetstream = jetstream::new(client.clone());
        jetstream.set_timeout(TIMEOUT);
        if !client.server_info().jetstream && is_off(&jetstream).await {
            return Err(failed(&"JetStream is off; start the server with -js"));
        }
        let mut notices = client
            .subscribe(format!("{}.*.news", settings.prefix))
            .await
            .map_err(|error| failed(&error))?;
        let (heard, news) = watch::channel(0);
        tokio::spawn(async move {
            let mut notices = (&mut notices).take_until(Box::pin(heard.closed()));
            while notices.next().await.is_some() {
                heard.send_modify(|count| *count += 1);
            }
        });
        Ok(Self(Arc::new(Shared {
            client,
            jetstream,
            settings,
            room: OnceCell::new(),
            consumers: Mutex::default(),
            strays: Mutex::default(),
            leased: Mutex::default(),
            news,
            now: Box::new(now),
        })))
    }

    /// The server stores no unit again that it has lately had under this `push_id`.
    async fn push_as(
        &self,
        push_id: &str,
        feed: &str,
        units: Vec<Push>,
    ) -> Result<Vec<Pushed>, FeedError> {
        engine::check_push(feed, &units)?;
        if let Some(what) = units.iter().find_map(beyond_jetstream) {
            return Err(FeedError::unsupported(self.backend(), what));
        }
        // The server would close the connection.
        let most = self.0.client.max_payload().saturating_sub(HEADER_BYTES);
        if units.iter().any(|push| push.unit.body.len() > most) {
            let reason = format!(
                "the unit's body is over the limit of {most} bytes that the NATS server's max_payload leaves"
            );
            return Err(FeedError::new(FeedErrorKind::Refused, reason));
        }
        let (feed, now_ms) = (Feed::of(self, feed), self.now_ms());
        let message = |(index, push): (usize, Push)| {
            let due_ms = engine::State::pushed(now_ms, &push).due_ms;
            let message =
                Message::of(push.unit, &format!("{push_id}-{index}")).caused_by(push.parent);
            if push.delay.is_zero() { message } else { message.due_at(due_ms) }
        };
        let messages: Vec<_> = units.into_iter().enumerate().map(message).collect();
        let numbers = feed.publish(Part::Units, &messages).await?;
        feed.wake_claimants().await;
        Ok(numbers.into_iter().map(Pushed::new).collect())
    }

    pub(crate) fn now_ms(&self) -> i64 {
        (self.0.now)().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
    }
}

/// A server without JetStream passes requests on to those in its cluster that have it.
async fn is_off(jetstream: &jetstream::Context) -> bool {
    jetstream.query_account().await.is_err_and(|error| match error.kind() {
        AccountErrorKind::JetStreamUnavailable => true,
        AccountErrorKind::JetStream(cause) => matches!(
            cause.error_code(),
            ErrorCode::JETSTREAM_NOT_ENABLED | ErrorCode::JETSTREAM_NOT_ENABLED_FOR_ACCOUNT
        ),
        _ => false,
    })
}

impl fmt::Debug for NatsQueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NatsQueue").field("settings", &self.0.settings).finish_non_exhaustive()
    }
}

#[async_trait]
impl Queue for NatsQueue {
    fn backend(&self) -> &str {
        "nats"
    }

    async fn guarantees(&self) -> Result<Guarantees, FeedError> {
        let room = self.room().await?.map_or(usize::MAX, |bytes| bytes as usize);
        let most = self.0.client.max_payload().min(room).saturating_sub(HEADER_BYTES);
        Ok(Guarantees::least(most).durable(self.0.settings.syncs))
    }

    async fn push(&self, feed: &str, units: Vec<Push>) -> Result<Vec<Pushed>, FeedError> {
        self.push_as(&format!("{:x}", fastrand::u128(..)), feed, units).await
    }

    /// Only a repeat within the stream's window for duplicates is dropped, which is two minutes by default.
    async fn push_once(
        &self,
        feed: &str,
        sender: &str,
        sequence: i64,
        units: Vec<Push>,
    ) -> Result<bool, FeedError> {
        let push_id = blake3::hash(format!("{sequence} {sender}").as_bytes()).to_hex();
        self.push_as(&push_id[..32], feed, units).await.map(|_| true)
    }

    async fn claim(&self, feed: &str, claim: Claim) -> Result<Claimed, FeedError> {
        Feed::of(self, feed).claim(claim).await
    }

    async fn settle(
        &self,
        feed: &str,
        verdicts: Vec<(Ticket, Verdict)>,
    ) -> Result<Vec<Ticket>, FeedError> {
        Feed::of(self, feed).settle(verdicts).await
    }

    async fn wait_for_news(&self, _feed: &str, news: i64) -> Result<(), FeedError> {
        _ = timeout(POLL, self.0.news.clone().wait_for(|heard| *heard > news)).await;
        Ok(())
    }

    /// Whatever has been delivered and is not done counts as in flight, delayed or not.
    async fn depth(&self, feed: &str) -> Result<Depth, FeedError> {
        let (feed, mut depth) = (Feed::of(self, feed), Depth::default());
        let Some(units) = feed.find(Part::Units).await? else { return Ok(depth) };
        depth.in_flight = match units.consumer_info(CONSUMER).await {
            Ok(info) => info.num_ack_pending as u64,
            Err(error) if error.kind() == ConsumerInfoErrorKind::NotFound => 0,
            Err(error) => return Err(passing(error)),
        };
        // The consumer's own count of what waits lags behind a confirmed push.
        depth.ready = units.cached_info().state.messages.saturating_sub(depth.in_flight);
        depth.dead =
            feed.find(Part::Dead).await?.map_or(0, |dead| dead.cached_info().state.messages);
        Ok(depth)
    }

    async fn feeds(&self) -> Result<Vec<String>, FeedError> {
        let streams: Vec<_> = self.0.jetstream.streams().try_collect().await.map_err(passing)?;
        let name_of = |stream: jetstream::stream::Info| {
            let is_ours =
                |name: &String| Feed::of(self, name).stream_name(Part::Units) == stream.config.name;
            stream.config.description.clone().filter(is_ours)
        };
        let mut names: Vec<_> = streams.into_iter().filter_map(name_of).collect();
        names.sort_unstable();
        Ok(names)
    }

    async fn dead_letters(
        &self,
        feed: &str,
        after: i64,
        limit: usize,
    ) -> Result<Vec<DeadLetter>, FeedError> {
        Feed::of(self, feed).dead_letters(after, limit).await
    }

    async fn redrive(&self, feed: &str, which: DeadLetters) -> Result<u64, FeedError> {
        Feed::of(self, feed).take_dead_letters(which, true).await
    }

    async fn purge(&self, feed: &str, which: DeadLetters) -> Result<u64, FeedError> {
        Feed::of(self, feed).take_dead_letters(which, false).await
    }
}

fn beyond_jetstream(push: &Push) -> Option<&'static str> {
    match push {
        Push { key: Some(_), .. } => Some("order units by key"),
        Push { unique_key: Some(_), .. } => Some("keep a unique key"),
        Push { priority: 0, .. } => None,
        _ => Some("keep priorities"),
    }
}
