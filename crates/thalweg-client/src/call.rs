//! One call: sending it, telling what became of it, and sending it again where that is safe.

use std::{error::Error, sync::atomic::Ordering::Relaxed, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use bytes::Bytes;
use reqwest::{Method, RequestBuilder, Response, StatusCode, header};
use serde::{Serialize, de::DeserializeOwned};
use thalweg_api::{Code, Problem};
use thalweg_wire::{json::Finite, limits};
use tokio::time::{Instant, sleep};

use crate::Client;

/// How long the server is asked to wait for news. Proxies commonly give up at a minute.
pub(crate) const WAIT_MS: Option<u64> = Some(25_000);
/// More than a store waits for its lock.
const TIMEOUT: Duration = Duration::from_secs(180);

pub(crate) struct Call<'a> {
    client: &'a Client,
    request: RequestBuilder,
    body: Result<Bytes, Problem>,
    is_write: bool,
    is_repeatable: bool,
    timeout: Duration,
}

impl Client {
    pub(crate) fn get(&self, path: &str, query: &impl Serialize) -> Call<'_> {
        self.call(Method::GET, path, query)
    }

    pub(crate) fn post(&self, path: &str, query: &impl Serialize) -> Call<'_> {
        self.call(Method::POST, path, query)
    }

    pub(crate) fn call(&self, method: Method, path: &str, query: &impl Serialize) -> Call<'_> {
        let is_write = method != Method::GET;
        let mut request = self.http.request(method, format!("{}v1/{path}", self.base)).query(query);
        if let Some(authorization) = &self.authorization {
            request = request.header(header::AUTHORIZATION, authorization);
        }
        Call {
            client: self,
            request,
            body: Ok(Bytes::new()),
            is_write,
            is_repeatable: !is_write,
            timeout: TIMEOUT,
        }
    }

    /// Repeats `attempt` after a problem that `is_safe` and may pass, until patience runs out.
    pub(crate) async fn retry<T, F: Future<Output = Result<T, Problem>>>(
        &self,
        attempt: impl FnMut() -> F,
        mut is_safe: impl FnMut(&Problem) -> bool,
    ) -> Result<T, Problem> {
        let pauses = ExponentialBuilder::new()
            .with_jitter()
            .with_min_delay(Duration::from_millis(50))
            .with_max_delay(Duration::from_secs(1))
            .without_max_times();
        // Counted from the first failure, so that a long wait for news uses up no patience.
        let mut failing_since = None;
        let within_patience = |_: &Problem, pause: Option<Duration>| {
            let mut patience = self.patience;
            if !self.was_reached.load(Relaxed) {
                patience = patience.min(Duration::from_secs(1));
            }
            let failing_for = failing_since.get_or_insert_with(Instant::now).elapsed();
            pause.filter(|pause| failing_for + *pause < patience)
        };
        let retrying = attempt.retry(pauses).sleep(sleep).adjust(within_patience);
        retrying.when(|problem| is_safe(problem) && may_pass(problem)).await
    }
}

pub(crate) fn may_pass(problem: &Problem) -> bool {
    matches!(problem.code, Code::Busy | Code::Unavailable | Code::OutcomeUnknown)
}

impl Call<'_> {
    pub(crate) fn body(self, body: &impl Serialize) -> Self {
        self.body_within(limits::MAX_BODY_BYTES, body)
    }

    pub(crate) fn body_within(self, limit: usize, body: &impl Serialize) -> Self {
        let json = serde_json::to_vec(&Finite(body)).map_err(Into::into).and_then(|json| {
            limits::check("the request's body", json.len(), limit, "bytes").map(|()| json.into())
        });
        Self {
            body: json.map_err(Problem::from),
            ..self.header("content-type", "application/json")
        }
    }

    pub(crate) fn header(self, name: &'static str, value: &str) -> Self {
        Self { request: self.request.header(name, value), ..self }
    }

    /// Says that doing it twice is harmless.
    pub(crate) fn repeatable(self) -> Self {
        Self { is_repeatable: true, ..self }
    }

    pub(crate) fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub(crate) async fn done(self) -> Result<(), Problem> {
        self.json().await
    }

    pub(crate) async fn json<T: DeserializeOwned>(self) -> Result<T, Problem> {
        let mut in_doubt = None;
        let is_safe = |problem: &Problem| {
            if problem.code == Code::OutcomeUnknown {
                in_doubt = Some(problem.clone());
            }
            self.is_repeatable || problem.code == Code::Busy
        };
        let answer = self.client.retry(|| self.attempt(), is_safe).await;
        // A later refusal does not undo an earlier attempt that may have been stored.
        answer.map_err(|problem| in_doubt.unwrap_or(problem))
    }

    async fn attempt<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        let response = self.send(Some(self.timeout)).await?;
        let status = response.status();
        let body = response.bytes().await.map_err(|error| self.lost(&error))?;
        let json = if status == StatusCode::NO_CONTENT { &b"null"[..] } else { &body };
        serde_json::from_slice(json).map_err(|error| {
            let problem = self.foreign(error);
            // It said that it had done the write.
            if self.is_write { Problem::new(Code::OutcomeUnknown, problem) } else { problem }
        })
    }

    /// Sends it once, and returns an answer whose status is a success.
    pub(crate) async fn send(&self, timeout: Option<Duration>) -> Result<Response, Problem> {
        let request = self.request.try_clone();
        let mut request = request
            .ok_or_else(|| Problem::new(Code::Invalid, "the call cannot be put in a request"))?;
        if self.is_write {
            request = request.body(self.body.clone()?);
        }
        let request = timeout.into_iter().fold(request, RequestBuilder::timeout);
        let response = request.send().await.map_err(|error| self.lost(&error))?;
        self.client.was_reached.store(true, Relaxed);
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = response.bytes().await.map_err(|error| self.lost(&error))?;
        Err(serde_json::from_slice(&body).unwrap_or_else(|_| match status.as_u16() {
            413 => Problem::new(
                Code::OverLimit,
                "the request is over the limit of a proxy before the server",
            ),
            500.. => self.unanswered(format_args!("a proxy says {status}")),
            _ => self.foreign(status),
        }))
    }

    pub(crate) fn lost(&self, error: &reqwest::Error) -> Problem {
        let causes =
            std::iter::successors(Some(error as &(dyn Error + 'static)), |&error| error.source());
        let cause = causes.last().unwrap_or(error);
        if error.is_connect() {
            let advice = match cause.downcast_ref::<std::io::Error>().map(std::io::Error::kind) {
                Some(std::io::ErrorKind::ConnectionRefused) => {
                    "; is `thalweg serve` running there?"
                }
                _ => "",
            };
            return Problem::new(
                Code::Busy,
                format!("cannot reach {}: {cause}{advice}", self.client.base),
            );
        }
        self.unanswered(cause)
    }

    pub(crate) fn unanswered(&self, cause: impl std::fmt::Display) -> Problem {
        let code = if self.is_write { Code::OutcomeUnknown } else { Code::Unavailable };
        Problem::new(code, format!("no answer from {}: {cause}", self.client.base))
    }

    pub(crate) fn foreign(&self, cause: impl std::fmt::Display) -> Problem {
        Problem::new(
            Code::Internal,
            format!("{} does not answer as Thalweg does: {cause}", self.client.base),
        )
    }
}
