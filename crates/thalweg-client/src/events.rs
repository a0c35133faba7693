//! Server-sent events, resumed across connections.

use std::time::Duration;

use futures::{Stream, StreamExt, TryStreamExt, stream::BoxStream};
use serde::{Serialize, de::DeserializeOwned};
use sse_stream::{Sse, SseByteStream};
use thalweg_api::{Code, Problem, body::TapQuery};
use thalweg_tap::TapBatch;
use tokio::time::timeout;

use crate::{Client, call::Retries};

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
        let listening =
            Listening { client: self.clone(), path, query, last_id: String::new(), open: None };
        futures::stream::try_unfold(listening, |mut listening| async {
            let data = listening.next().await?.map(|json| serde_json::from_str(&json)).transpose();
            let data = data.map_err(|error| Problem::new(Code::Internal, error))?;
            Ok(Some((Heard { id: listening.last_id.clone(), data }, listening)))
        })
    }
}

struct Listening<Q> {
    client: Client,
    path: &'static str,
    query: Q,
    last_id: String,
    open: Option<BoxStream<'static, Result<Sse, String>>>,
}

impl<Q: Serialize> Listening<Q> {
    async fn next(&mut self) -> Result<Option<String>, Problem> {
        let client = self.client.clone();
        let mut retries = Retries::new(&client);
        loop {
            let began = tokio::time::Instant::now();
            let problem = match self.hear().await {
                Ok(data) => return Ok(data),
                Err(problem) => problem,
            };
            // A quiet stream that lasted was no failed attempt.
            if self.open.take().is_some() && began.elapsed() > Duration::from_secs(1) {
                retries = Retries::new(&client);
            }
            if !retries.wait_after(&problem).await {
                return Err(problem);
            }
        }
    }

    async fn hear(&mut self) -> Result<Option<String>, Problem> {
        let call =
            || self.client.get(self.path, &self.query).header("last-event-id", &self.last_id);
        let events = match &mut self.open {
            Some(events) => events,
            closed => {
                let response = timeout(SILENCE, call().send(None)).await;
                closed.insert(events_of(response.map_err(|error| call().unanswered(error))??))
            }
        };
        loop {
            match events.try_next().await.map_err(|cause| call().unanswered(cause))? {
                None => return Err(call().unanswered("the stream ended")),
                Some(Sse { event: Some(name), data: Some(data), .. }) if name == "problem" => {
                    return Err(
                        serde_json::from_str(&data).unwrap_or_else(|error| call().foreign(error))
                    );
                }
                Some(Sse { event: None, data, id, .. }) if data.is_some() || id.is_some() => {
                    self.last_id = id.unwrap_or_default();
                    return Ok(data);
                }
                Some(_) => {}
            }
        }
    }
}

fn events_of(response: reqwest::Response) -> BoxStream<'static, Result<Sse, String>> {
    let chunks = futures::stream::try_unfold(response, |mut response| async {
        let chunk = timeout(SILENCE, response.chunk()).await?.map_err(std::io::Error::other)?;
        Ok::<_, std::io::Error>(chunk.map(|chunk| (chunk, response)))
    });
    SseByteStream::new(chunks).map_err(|error| error.to_string()).boxed()
}
