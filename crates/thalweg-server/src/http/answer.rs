use axum::{
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::Serialize;
use thalweg_api::{Code, Problem};

use crate::access::Caller;

pub(crate) type Answer = Result<Response, Failure>;

/// A problem that `?` can make from any layer's error.
pub(crate) struct Failure(pub(crate) Problem);

impl<E: Into<Problem>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let Self(problem) = self;
        if problem.status >= 500 && problem.code != Code::Busy {
            tracing::error!("a request failed: {problem}");
        }
        let status =
            StatusCode::from_u16(problem.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let body = serde_json::json!(problem).to_string() + "\n";
        let mut response =
            (status, [(header::CONTENT_TYPE, "application/problem+json")], body).into_response();
        let (name, value) = match status {
            StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, "Bearer"),
            StatusCode::SERVICE_UNAVAILABLE => (header::RETRY_AFTER, "1"),
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}

impl Caller {
    /// An answer that counts against their share until they have taken it.
    pub(crate) fn json(&self, value: &impl Serialize) -> Answer {
        let mut json =
            serde_json::to_vec(value).map_err(|error| Problem::new(Code::Internal, error))?;
        json.push(b'\n');
        let body = self.app.outbound.charge(&self.holder, json.len()).holding(json);
        Ok(([(header::CONTENT_TYPE, "application/json")], body).into_response())
    }
}

pub(crate) fn done() -> Answer {
    Ok(StatusCode::NO_CONTENT.into_response())
}
