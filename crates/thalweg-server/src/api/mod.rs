//! The routes. Each checks its caller, calls a layer, and answers. A handler's comment is its entry
//! in the OpenAPI document.

mod amendments;
mod chart;
mod conflicts;
mod consumers;
mod document;
mod events;
mod export;
mod feeds;
mod node;
mod passes;
mod poll;
mod publishing;
mod pull;
mod push;
mod readings;
mod routes;
mod tables;
mod tap;
mod tokens;

use std::time::Instant;

use axum::{
    Router,
    extract::{MatchedPath, Request, State},
    http::{HeaderValue, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::get,
};
use bytes::Bytes;
use thalweg_api::{Code, Problem};
use utoipa_axum::router::OpenApiRouter;

use crate::{Server, access::origin, console, http::Failure};

type Routes = OpenApiRouter<Server>;

const HEADERS: [(&str, &str); 4] = [
    ("cache-control", "no-store"),
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'",
    ),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
];

pub(crate) fn router(server: Server) -> Router {
    let parts = [
        node::routes(),
        publishing::routes(),
        events::routes(),
        consumers::routes(),
        passes::routes(),
        poll::routes(),
        amendments::routes(),
        readings::routes(),
        tables::routes(),
        export::routes(),
        chart::routes(),
        feeds::routes(),
        pull::routes(),
        push::routes(),
        conflicts::routes(),
        routes::routes(),
        tap::routes(),
        tokens::routes(),
    ];
    let (router, document) = parts.into_iter().fold(Routes::new(), Routes::merge).split_for_parts();
    let document =
        ([(header::CONTENT_TYPE, "application/json")], Bytes::from(document::complete(document)));
    let fail = |code, detail| move || async move { Failure(Problem::new(code, detail)) };
    router
        .route("/openapi.json", get(async || document))
        .merge(console::routes())
        .fallback(fail(Code::NotFound, "the API has no such path; /openapi.json lists them"))
        .method_not_allowed_fallback(fail(
            Code::MethodNotAllowed,
            "the path takes another method, which the Allow header names",
        ))
        .layer(middleware::from_fn_with_state(server.clone(), around))
        .with_state(server)
}

/// What is done for every request.
async fn around(
    State(Server { app, .. }): State<Server>,
    request: Request,
    next: Next,
) -> Response {
    let (_at_work, began) = (app.at_work.token(), Instant::now());
    let (request, body) = request.into_parts();
    let route = request.extensions.get::<MatchedPath>().cloned();
    let mut response = match origin::check(&request, &app.config().hosts) {
        Ok(()) => next.run(Request::from_parts(request, body)).await,
        Err(problem) => Failure(problem).into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    let route = route.as_ref().map_or("other", MatchedPath::as_str);
    app.metrics.request(route, response.status(), began.elapsed());
    response
}
