use serde::Serialize;
use thalweg_wire::{Pattern, RESERVED_PREFIX};

use crate::{
    AppendError, Batch, Consumer, ConsumerChange, ConsumerInfo, Error, Event, Follow, Log, Read,
    Start, engine::ConsumerRecord,
};

/// Conveniences on every [`Log`].
///
/// Following and consuming keep a clone of the log. Engines are cheap to clone, as is an
/// `Arc<dyn Log>`.
pub trait LogExt: Log {
    /// Publishes `value` as JSON, and returns its offset.
    fn publish<T: Serialize + ?Sized>(
        &self,
        stream: &str,
        value: &T,
    ) -> impl Future<Output = Result<i64, AppendError>> + Send {
        append_one(self, Event::new(stream, value).and_then(batch_of))
    }

    /// Publishes an event that has a key, a parent or ready-made JSON, and returns its offset.
    fn publish_event(
        &self,
        event: Event<'_>,
    ) -> impl Future<Output = Result<i64, AppendError>> + Send {
        append_one(self, batch_of(event))
    }

    /// Every matching event from `start` on: first those stored, then each as it is published.
    fn follow(&self, pattern: Pattern, start: Start) -> Follow
    where
        Self: Clone + 'static,
    {
        Follow::new(self.clone(), pattern, start)
    }

    /// Opens the consumer of this name, creating it at the beginning if there is none.
    ///
    /// That fails with [`Error::Trimmed`] if the log has already lost some of its events. To accept
    /// that, use [`consumer_from`](Self::consumer_from) with [`Start::Oldest`].
    fn consumer(
        &self,
        name: &str,
        pattern: Pattern,
    ) -> impl Future<Output = Result<Consumer<Self>, Error>> + Send
    where
        Self: Clone,
    {
        self.consumer_from(name, pattern, Start::BEGINNING)
    }

    /// Opens the consumer of this name, creating it at `start` if there is none.
    fn consumer_from(
        &self,
        name: &str,
        pattern: Pattern,
        start: Start,
    ) -> impl Future<Output = Result<Consumer<Self>, Error>> + Send
    where
        Self: Clone,
    {
        async move {
            if name.starts_with(RESERVED_PREFIX) {
                let problem = format!("consumers under {RESERVED_PREFIX:?} are Thalweg's own");
                let (what, name) = ("consumer name", name.to_owned());
                return Err(thalweg_wire::Error::InvalidName { what, name, problem }.into());
            }
            self.create_consumer(name, pattern, start, false).await?;
            Ok(Consumer::new(self.clone(), self.consumer_record(name).await?))
        }
    }

    /// Creates a consumer, unless events after `start` are trimmed already. One that exists with
    /// the same pattern is left as it is.
    fn create_consumer(
        &self,
        name: &str,
        pattern: Pattern,
        start: Start,
        pinned: bool,
    ) -> impl Future<Output = Result<(), Error>> + Send {
        async move {
            match self.consumer_record(name).await {
                Ok(record) if record.pattern == pattern => return Ok(()),
                Ok(_) => {}
                // A trim that comes after this look is met by the consumer's first read.
                Err(Error::UnknownConsumer { .. }) => {
                    self.read(Read::new(pattern.clone()).start(start).max_events(1)).await?;
                }
                Err(error) => return Err(error),
            }
            self.update_consumer(name, ConsumerChange::Create { pattern, start, pinned }).await
        }
    }

    /// The stored place and the lag of the consumer with this name, which must exist.
    fn consumer_info(
        &self,
        name: &str,
    ) -> impl Future<Output = Result<ConsumerInfo, Error>> + Send {
        async move { only(name, self.consumers(&Pattern::exact(name)?).await?) }
    }

    /// What is stored of the consumer with this name, which must exist.
    fn consumer_record(
        &self,
        name: &str,
    ) -> impl Future<Output = Result<ConsumerRecord, Error>> + Send {
        async move { only(name, self.consumer_records(&Pattern::exact(name)?).await?) }
    }
}

impl<L: Log + ?Sized> LogExt for L {}

fn only<T>(name: &str, mut consumers: Vec<T>) -> Result<T, Error> {
    consumers.pop().ok_or_else(|| Error::UnknownConsumer { name: name.to_owned() })
}

fn batch_of(event: Event<'_>) -> Result<Batch, Error> {
    let mut batch = Batch::new();
    batch.push(event)?;
    Ok(batch)
}

async fn append_one<L: Log + ?Sized>(
    log: &L,
    batch: Result<Batch, Error>,
) -> Result<i64, AppendError> {
    Ok(log.append(batch?).await?.offsets.start)
}
