//! Server-sent events, resumed across connections.

use std::time::Duration;

use futures::{Stream, StreamExt, TryStreamExt, stream::BoxStream};
use serde::{Serialize, de::DeserializeOwned};
use sse_stream::{Sse, SseByteStream};
use thalweg_api::{Code, Problem, body::TapQuery};
use thalweg_tap::TapBatch;
use tokio::time::{Instant, timeout};

use crate::{
    Client,
    call::{Call, may_pass},
};

/// The server speaks every 15 seconds, so a connection that is silent for this long is dead.
const SILENCE: Duration = Duration::from_secs(45);

/// One server-sent event. It may have only an id, to say where a stream that is quiet has come to.
pub(crate) struct Heard<T> {
    pub(crate) id: String,
    pub(crate) data: Option<T>,
}

impl Client {
    /// What the server's tap sees from now on, until an error. It misses what passes while the
    /// connection is lost.
    pub fn tap(
        &self,
        filter: thalweg_tap::Filter,
    ) -> BoxStream<'static, Result<TapBatch, Problem>> {
        let heard = self.listen("tap", TapQuery::from(filter));
        heard.try_filter_map(async |heard| Ok(heard.data)).boxed()
    }

    /// Each event of a route. It ends only after an error.
    pub(crate) fn listen<T: DeserializeOwned, Q: Serialize + Send + Sync + 'static>(
        &self,
        path: &'static str,
        query: Q,
    ) -> impl Stream<Item = Result<Heard<T>, Problem>> + Send + use<T, Q> {
        let listening = Listening { client: self.clone(), path, query, last_id: String::new() };
        futures::stream::try_unfold((listening, None), |(mut listening, open)| async move {
            let (Sse { id, data, .. }, open) = listening.next(open).await?;
            listening.last_id = id.unwrap_or_default();
            let data = data.map(|json| serde_json::from_str(&json)).transpose();
            let data = data.map_err(|error| Problem::new(Code::Internal, error))?;
            Ok(Some((Heard { id: listening.last_id.clone(), data }, (listening, Some(open)))))
        })
    }
}

/// An open connection.
type Events = BoxStream<'static, Result<Sse, String>>;

struct Listening<Q> {
    client: Client,
    path: &'static str,
    query: Q,
    last_id: String,
}

impl<Q: Serialize> Listening<Q> {
    /// The next event, and the connection that it came by, which is `open` if that still works.
    async fn next(&self, mut open: Option<Events>) -> Result<(Sse, Events), Problem> {
        loop {
            if let Some(heard) = self.client.retry(|| self.hear(open.take()), |_| true).await? {
                return Ok(heard);
            }
        }
    }

    /// Gives nothing if a quiet stream lasted and was then lost, which is no failed attempt.
    async fn hear(&self, open: Option<Events>) -> Result<Option<(Sse, Events)>, Problem> {
        let call =
            || self.client.get(self.path, &self.query).header("last-event-id", &self.last_id);
        let mut events = match open {
            Some(events) => events,
            None => {
                let response = timeout(SILENCE, call().send(None)).await;
                events_of(response.map_err(|error| call().unanswered(error))??)
            }
        };
        let began = Instant::now();
        match next_event(&mut events, call).await {
            Ok(event) => Ok(Some((event, events))),
            Err(problem) if may_pass(&problem) && began.elapsed() > Duration::from_secs(1) => {
                Ok(None)
            }
            Err(problem) => Err(problem),
        }
    }
}

async fn next_event<'c>(events: &mut Events, call: impl Fn() -> Call<'c>) -> Result<Sse, Problem> {
    while let Some(event) = events.try_next().await.map_err(|cause| call().unanswered(cause))? {
        match (event.event.as_deref(), &event.data) {
            (Some("problem"), Some(data)) => {
                return Err(
                    serde_json::from_str(data).unwrap_or_else(|error| call().foreign(error))
                );
            }
            (None, data) if data.is_some() || event.id.is_some() => return Ok(event),
            _ => {}
        }
    }
    Err(call().unanswered("the stream ended"))
}

fn events_of(response: reqwest::Response) -> Events {
    let chunks = futures::stream::try_unfold(response, |mut response| async {
        let chunk = timeout(SILENCE, response.chunk()).await?.map_err(std::io::Error::other)?;
        Ok::<_, std::io::Error>(chunk.map(|chunk| (chunk, response)))
    });
    SseByteStream::new(chunks).map_err(|error| error.to_string()).boxed()
}
