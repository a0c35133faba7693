//! Dead letters, which are numbered by their own stream.

use std::ops::RangeInclusive;

use async_nats::jetstream::{
    ErrorCode,
    stream::{RawMessageErrorKind, Stream},
};
use thalweg_feed::{DeadLetter, DeadLetters, FeedError, engine::MAX_ANSWER_BYTES};

use crate::{
    feed::{Feed, Part, passing},
    message::Message,
};

impl Feed<'_> {
    /// The first stored message with this number or a higher one.
    pub(crate) async fn message_from(
        &self,
        part: Part,
        number: i64,
    ) -> Result<Option<(i64, Message)>, FeedError> {
        let stream = self
            .queue
            .0
            .jetstream
            .get_stream_no_info(self.stream_name(part))
            .await
            .map_err(passing)?;
        let request = stream
            .raw_message_builder()
            .sequence(number.max(1) as u64)
            .next_by_subject(self.subject(part));
        match request.send().await {
            Ok(stored) => Ok(Some((stored.sequence as i64, stored.into()))),
            Err(error) => match error.kind() {
                RawMessageErrorKind::NoMessageFound => Ok(None),
                RawMessageErrorKind::JetStream(error)
                    if error.error_code() == ErrorCode::STREAM_NOT_FOUND =>
                {
                    Ok(None)
                }
                _ => Err(passing(error)),
            },
        }
    }

    pub(crate) async fn dead_letters(
        &self,
        mut after: i64,
        limit: usize,
    ) -> Result<Vec<DeadLetter>, FeedError> {
        let (mut letters, mut bytes) = (Vec::new(), 0);
        while letters.len() < limit.min(thalweg_feed::engine::MAX_LISTED)
            && bytes < MAX_ANSWER_BYTES
            && let Some((number, message)) =
                self.message_from(Part::Dead, after.saturating_add(1)).await?
        {
            (after, bytes) = (number, bytes + message.payload.len());
            letters.push(message.dead_letter(number));
        }
        Ok(letters)
    }

    /// Deletes the chosen dead letters, and with `redrives` first pushes each again.
    pub(crate) async fn take_dead_letters(
        &self,
        which: DeadLetters,
        redrives: bool,
    ) -> Result<u64, FeedError> {
        let Some(stream) = self.find(Part::Dead).await? else { return Ok(0) };
        let ranges = match which {
            // Not those that die meanwhile, or redriving a unit that always fails would never end.
            DeadLetters::All => vec![(1, stream.cached_info().state.last_sequence as i64)],
            DeadLetters::Numbered(numbers) => {
                numbers.into_iter().map(|number| (number, number)).collect()
            }
        };
        let mut count = 0;
        for (first, last) in ranges {
            count += self.take_out(&stream, Part::Dead, first..=last, redrives).await?;
        }
        if redrives {
            self.wake_claimants().await;
        }
        Ok(count)
    }

    /// Deletes the messages of a stream that have these numbers, and with `requeues` first pushes each again.
    pub(crate) async fn take_out(
        &self,
        stream: &Stream,
        part: Part,
        numbers: RangeInclusive<i64>,
        requeues: bool,
    ) -> Result<u64, FeedError> {
        let (mut from, mut count) = (*numbers.start(), 0);
        while let Some((number, message)) =
            self.message_from(part, from).await?.filter(|(number, _)| numbers.contains(number))
        {
            if requeues {
                let once =
                    format!("{}-{number}", if part == Part::Dead { "dead" } else { "stray" });
                self.publish(
                    Part::Units,
                    &[Message::of(message.unit(), &once).caused_by(message.parent())],
                )
                .await?;
            }
            stream.delete_message(number as u64).await.map_err(passing)?;
            (from, count) = (number + 1, count + 1);
        }
        Ok(count)
    }
}
