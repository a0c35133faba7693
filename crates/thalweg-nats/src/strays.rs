//! Units that a stream still has, though its consumer is done with them.
//!
//! A replica that was away can miss acknowledgements, and 2.9 does not make up for that when it next leads. Such
//! units would count as ready for ever, and never be delivered. Only the server says that they were done, so they
//! are pushed again and not dropped.

use std::time::Duration;

use async_nats::jetstream::{
    consumer,
    stream::{RetentionPolicy, Stream},
};
use thalweg_feed::FeedError;
use tokio::time::Instant;

use crate::feed::{Feed, Part};

/// A unit that was acknowledged a moment ago is still there too.
const GRACE: Duration = Duration::from_secs(10);

/// What looked like strays when first seen.
#[derive(Clone, Copy)]
pub(crate) struct Sighting {
    first: i64,
    through: i64,
    at: Instant,
}

impl Feed<'_> {
    pub(crate) async fn requeue_strays(
        &self,
        units: &Stream,
        consumer: &consumer::Info,
    ) -> Result<(), FeedError> {
        let stream = units.cached_info();
        // After a change of leader, the floor can also stay behind what has been acknowledged.
        let done =
            if consumer.num_ack_pending == 0 { &consumer.delivered } else { &consumer.ack_floor };
        let first = stream.state.first_sequence as i64;
        let through = done.stream_sequence.min(stream.state.last_sequence) as i64;
        // A stream of another kind keeps what is done.
        let has_strays = stream.config.retention == RetentionPolicy::WorkQueue
            && stream.state.messages > 0
            && first <= through;
        let earlier =
            self.queue.0.strays.lock().remove(self.name).filter(|earlier| earlier.first == first);
        if !has_strays {
            return Ok(());
        }
        let sighting = earlier.unwrap_or(Sighting { first, through, at: Instant::now() });
        if sighting.at.elapsed() < GRACE {
            self.queue.0.strays.lock().insert(self.name.to_owned(), sighting);
            return Ok(());
        }
        let count = self.take_out(units, Part::Units, first..=sighting.through, true).await?;
        tracing::warn!(
            feed = self.name,
            count,
            "NATS had kept units that it had as done, so they run again"
        );
        Ok(())
    }
}
