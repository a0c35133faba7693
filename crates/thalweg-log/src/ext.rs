use serde::Serialize;
use thalweg_wire::{Pattern, RESERVED_PREFIX};

use crate::{
    AppendError, Batch, Consumer, ConsumerChange, ConsumerInfo, Error, Event, Follow, Log, Start,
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

    /// Opens the consumer of this name, creating it at the oldest event kept if there is none.
    fn consumer(
        &self,
        name: &str,
        pattern: Pattern,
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
            let create = ConsumerChange::Create { pattern, start: Start::Oldest, pinned: false };
            self.update_consumer(name, create).await?;
            Ok(Consumer::new(self.clone(), name))
        }
    }

    /// The stored place and the lag of the consumer with exactly this name, which must exist.
    fn consumer_info(
        &self,
        name: &str,
    ) -> impl Future<Output = Result<ConsumerInfo, Error>> + Send {
        async move {
            let matching = self.consumers(&Pattern::new(name)?).await?;
            let found = matching.into_iter().find(|consumer| consumer.name == name);
            found.ok_or_else(|| Error::UnknownConsumer { name: name.to_owned() })
        }
    }
}

impl<L: Log + ?Sized> LogExt for L {}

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
