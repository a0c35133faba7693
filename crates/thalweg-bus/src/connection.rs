use std::sync::Arc;

use serde::Serialize;
use thalweg_log::{AppendError, Appended, Batch, Error, Event, Pattern, Read, Start};
use thalweg_tap::{Facts, Outcome};
use thalweg_wire::{check_name, json::Finite};

use crate::{Bus, Inbox, Subscriber, origins::Sender};

/// A publisher and subscriber on a [`Bus`], by which a tap tells who sent and who took a message.
#[derive(Clone, Debug)]
pub struct Connection {
    bus: Bus,
    sender: Arc<Sender>,
}

/// A message that has yet to be admitted, so that a tap hears of it even if it is refused.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Message<'a> {
    stream: &'a str,
    json: &'a [u8],
    key: Option<&'a str>,
    parent: Option<i64>,
}

impl<'a> Message<'a> {
    /// A message whose payload is said to be JSON.
    pub fn new(stream: &'a str, json: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self { stream, json: json.as_ref(), key: None, parent: None }
    }

    /// Gives it a key.
    pub fn with_key(self, key: &'a str) -> Self {
        Self { key: Some(key), ..self }
    }

    /// Names the offset of the event that caused it.
    pub fn with_parent(self, offset: i64) -> Self {
        Self { parent: Some(offset), ..self }
    }

    /// The event that it is, if it is acceptable.
    pub fn event(&self) -> Result<Event<'a>, Error> {
        let event =
            self.key.into_iter().fold(Event::from_json(self.stream, self.json)?, Event::with_key);
        Ok(self.parent.into_iter().fold(event, Event::with_parent))
    }
}

impl Connection {
    pub(crate) fn new(bus: Bus, id: String) -> Self {
        Self { bus, sender: Arc::new(Sender { id, station: None }) }
    }

    /// Its id, such as `c7`.
    pub fn id(&self) -> &str {
        &self.sender.id
    }

    /// Registers a station's name for what it sends and subscribes to from now on. Any number of
    /// connections may share one.
    pub fn with_station(self, station: &str) -> Result<Self, Error> {
        check_name("station name", station)?;
        Ok(Self {
            sender: Arc::new(Sender {
                id: self.sender.id.clone(),
                station: Some(station.to_owned()),
            }),
            ..self
        })
    }

    /// Publishes `value` as JSON. It returns the offset once the event is stored, and does not wait
    /// for any subscriber.
    pub fn publish<T: Serialize + ?Sized>(
        &self,
        stream: &str,
        value: &T,
    ) -> impl Future<Output = Result<i64, AppendError>> + Send {
        let json = serde_json::to_vec(&Finite(value));
        async move {
            let error = match json {
                Ok(json) => return self.send(Message::new(stream, &json)).await,
                Err(error) => error,
            };
            self.refuse(Message::new(stream, ""));
            Err(Error::Invalid(error.into()).into())
        }
    }

    /// Publishes a message that has a key, a parent or ready-made JSON.
    pub async fn send(&self, message: Message<'_>) -> Result<i64, AppendError> {
        let mut batch = Batch::new();
        let pushed = message.event().and_then(|event| batch.push(event));
        pushed.inspect_err(|_| self.refuse(message))?;
        let outline = (message.stream, message.json.len(), message.parent);
        Ok(self.store(batch, &[outline]).await?.offsets.start)
    }

    /// Publishes a batch whole. A tap hears nothing of one that is a repeat.
    pub async fn append(&self, batch: Batch) -> Result<Appended, AppendError> {
        let seen = batch.events().take_while(|_| self.bus.hook().is_live());
        let outlines: Vec<_> = seen
            .map(|event| (event.stream.to_owned(), event.payload.len(), event.parent))
            .collect();
        self.store(batch, &outlines).await
    }

    /// `outlines` are each event's stream, size and parent, for the taps if the batch is not stored.
    async fn store(
        &self,
        batch: Batch,
        outlines: &[(impl AsRef<str>, usize, Option<i64>)],
    ) -> Result<Appended, AppendError> {
        let shared = &self.bus.shared;
        let (mut trace, in_flight) = (shared.hook.begin(), shared.origins.begin());
        let appended = shared.store.append(batch).await;
        let outcome = match &appended {
            Ok(Appended { offsets, repeated, .. }) => {
                if !repeated && !offsets.is_empty() {
                    trace.hop("stored");
                    in_flight.stored(
                        offsets,
                        self.sender.clone(),
                        shared.hook.is_live().then_some(trace),
                    );
                }
                return appended;
            }
            Err(AppendError::Unknown(_)) => Outcome::Unresolved,
            Err(AppendError::Refused(_)) => Outcome::Refused,
        };
        for (stream, size, parent) in outlines {
            let facts = Facts::new(stream.as_ref(), *size as u64, outcome).parent(*parent);
            shared.hook.finish(trace.clone(), || self.sender.sent(facts));
        }
        appended
    }

    /// Tells the taps of a message that the caller has itself refused to publish.
    pub fn refuse(&self, Message { stream, json, parent, .. }: Message<'_>) {
        let facts = Facts::new(stream, json.len() as u64, Outcome::Refused).parent(parent);
        self.bus.hook().finish(self.bus.hook().begin(), || self.sender.sent(facts));
    }

    /// Subscribes to the matching events that are published from now on.
    pub async fn subscribe(&self, pattern: Pattern, inbox: Inbox) -> Result<Subscriber, Error> {
        Ok(self.subscribe_from(pattern, Start::After(self.bus.shared.store.head().await?), inbox))
    }

    /// Subscribes to the matching events from `start` on, reading the earlier ones from the log.
    /// If that is past the log's head, the subscriber's [`next`](Subscriber::next) says so.
    pub fn subscribe_from(&self, pattern: Pattern, start: Start, inbox: Inbox) -> Subscriber {
        let read = Read::new(pattern).start(start);
        self.subscribe_to(read.max_events(inbox.max_events).max_bytes(inbox.max_bytes))
    }

    /// Subscribes to all that `read` selects, with an inbox the size of its page.
    pub fn subscribe_to(&self, read: Read) -> Subscriber {
        Subscriber::new(self.bus.clone(), self.sender.station.clone(), read)
    }
}
