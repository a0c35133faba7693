use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use serde::de::IgnoredAny;
use thalweg_api::body::{
    Append, Head, HeadQuery, Matching, Named, ReadQuery, Stored, StreamOffset, TrimRequest,
    cursor_of,
};
use thalweg_api::{Code, Problem};
use thalweg_log::{
    AppendError, Appended, Batch, ConsumerChange, ConsumerInfo, Cursor, Error, Follow, Log, Page,
    Pattern, Read, Start, StreamEvent, StreamInfo, Tag, Trim, Trimmed,
    engine::{Admission, ConsumerRecord, random_key},
};
use thalweg_wire::limits;

use crate::{Client, call::WAIT_MS, events::Heard};

#[async_trait]
impl Log for Client {
    async fn append(&self, batch: Batch) -> Result<Appended, AppendError> {
        Admission::of(&batch)?;
        let mut body = Append::try_from(&batch)?;
        let has_own_key = body.idempotency_key.is_some();
        if !has_own_key {
            body.idempotency_key = Some(random_key()?);
        }
        let call = self.post("append", &()).body_within(limits::MAX_BATCH_BODY_BYTES, &body);
        let stored: Stored = call.repeatable().json().await?;
        // A repeat of our own making is none to the caller.
        Ok(Stored { repeated: stored.repeated && has_own_key, ..stored }.into())
    }

    async fn read(&self, read: Read) -> Result<Page, Error> {
        Ok(self.get("events", &ReadQuery::from(read)).json().await?)
    }

    async fn head(&self) -> Result<i64, Error> {
        Ok(self.get("head", &()).json::<Head>().await?.head)
    }

    async fn wait_past(&self, offset: i64) -> Result<(), Error> {
        let query = HeadQuery { past: Some(offset), wait_ms: WAIT_MS };
        Ok(self.get("head", &query).json::<IgnoredAny>().await.map(drop)?)
    }

    async fn streams(&self, pattern: &Pattern) -> Result<Vec<StreamInfo>, Error> {
        Ok(self.get("streams", &Matching { pattern: pattern.clone() }).json().await?)
    }

    async fn tag_at(&self, stream: &str, offset: i64) -> Result<Tag, Error> {
        Ok(self.get("tag", &StreamOffset { stream: stream.to_owned(), offset }).json().await?)
    }

    async fn consumers(&self, names: &Pattern) -> Result<Vec<ConsumerInfo>, Error> {
        Ok(self.get("consumers", &Matching { pattern: names.clone() }).json().await?)
    }

    async fn consumer_records(&self, names: &Pattern) -> Result<Vec<ConsumerRecord>, Error> {
        Ok(self.get("consumers/places", &Matching { pattern: names.clone() }).json().await?)
    }

    async fn update_consumer(&self, name: &str, change: ConsumerChange) -> Result<(), Error> {
        let is_release = matches!(change, ConsumerChange::Release { .. });
        let (client, name) = (self.clone(), Named { name: name.to_owned() });
        let sending = async move {
            Ok(client.post("consumers", &name).body(&change).repeatable().done().await?)
        };
        if !is_release {
            return sending.await;
        }
        // A follower that is dropped polls this once. With no runtime, the hold is left to run out.
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return Ok(()) };
        runtime.spawn(sending).await.unwrap_or(Ok(()))
    }

    async fn trim(&self, trim: Trim) -> Result<Trimmed, Error> {
        Ok(self.post("trim", &()).body(&TrimRequest::from(trim)).repeatable().json().await?)
    }

    fn follower(&self, pattern: &Pattern, start: Start) -> Option<Follow> {
        let read = ReadQuery::from(Read::new(pattern.clone()).start(start));
        let query = ReadQuery { limit: None, max_bytes: None, ..read };
        let pages = self.listen("follow", query).ready_chunks(1024).flat_map(|mut results| {
            // Only the last can be an error, and the events before it must not be lost with it.
            let error = results.pop_if(|last| last.is_err()).and_then(Result::err);
            let page = page_of(results.into_iter().flatten().collect());
            stream::iter(page.into_iter().chain(error.map(Err))).map_err(Error::from)
        });
        Some(Follow::of_pages(pages))
    }
}

/// The events, and the cursor after them, unless nothing was heard.
fn page_of(heard: Vec<Heard<StreamEvent>>) -> Option<Result<(Vec<StreamEvent>, Cursor), Problem>> {
    let Some(next) = cursor_of(&heard.last()?.id) else {
        return Some(Err(Problem::new(
            Code::Internal,
            "the server sent an event without a cursor",
        )));
    };
    Some(Ok((heard.into_iter().filter_map(|one| one.data).collect(), next)))
}
