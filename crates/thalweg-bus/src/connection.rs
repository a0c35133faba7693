use std::sync::Arc;

use serde::Serialize;
use thalweg_log::{AppendError, Error, Event, LogExt, Pattern, Start};
use thalweg_tap::{Facts, Outcome};
use thalweg_wire::check_name;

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

    fn event(&self) -> Result<Event<'a>, Error> {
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
        let json = serde_json::to_vec(value);
        async move {
            let error = match json {
                Ok(json) => return self.send(Message::new(stream, &json)).await,
                Err(error) => error,
            };
            let hook = self.bus.hook();
            hook.finish(hook.begin(), || self.sender.sent(Facts::new(stream, 0, Outcome::Refused)));
            Err(Error::Invalid(error.into()).into())
        }
    }

    /// Publishes a message that has a key, a parent or ready-made JSON.
    pub async fn send(&self, message: Message<'_>) -> Result<i64, AppendError> {
        let shared = &self.bus.shared;
        let mut trace = shared.hook.begin();
        let in_flight = shared.origins.begin();
        let appending = async {
            let appending = shared.store.publish_event(message.event()?);
            trace.hop("checked");
            appending.await
        };
        let appended = appending.await;
        match &appended {
            Ok(offset) => {
                trace.hop("stored");
                in_flight.stored(*offset, self.sender.clone(), trace);
            }
            Err(error) => shared.hook.finish(trace, || {
                let outcome = if matches!(error, AppendError::Unknown(_)) {
                    Outcome::Unresolved
                } else {
                    Outcome::Refused
                };
                self.sender
                    .sent(Facts::new(message.stream, message.json.len() as u64, outcome))
                    .parent(message.parent)
            }),
        }
        appended
    }

    /// Subscribes to the matching events that are published from now on.
    pub async fn subscribe(&self, pattern: Pattern, inbox: Inbox) -> Result<Subscriber, Error> {
        Ok(self.subscribe_from(pattern, Start::After(self.bus.shared.store.head().await?), inbox))
    }

    /// Subscribes to the matching events from `start` on, reading the earlier ones from the log.
    pub fn subscribe_from(&self, pattern: Pattern, start: Start, inbox: Inbox) -> Subscriber {
        Subscriber::new(self.bus.clone(), self.sender.station.clone(), pattern, start, inbox)
    }
}
