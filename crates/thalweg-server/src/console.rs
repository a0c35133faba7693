//! The console's files, which are built into the binary as they are.

use axum::{
    Router,
    extract::OriginalUri,
    http::header,
    response::{Html, IntoResponse, Redirect, Response},
    routing::get,
};

use crate::Server;

macro_rules! files {
    ($($name:literal,)*) => {
        [$(($name, include_str!(concat!("../console/", $name))),)*]
    };
}

const FILES: &[(&str, &str)] = &files! {
    "address.js",
    "api.js",
    "attention.js",
    "chart.js",
    "correct.js",
    "corrections.js",
    "derive.js",
    "details.js",
    "dom.js",
    "download.js",
    "file-options.js",
    "format.js",
    "forms.js",
    "grants.js",
    "icon.svg",
    "main.js",
    "pages/conflicts.js",
    "pages/feed.js",
    "pages/feeds.js",
    "pages/held.js",
    "pages/pass.js",
    "pages/series.js",
    "pages/sign-in.js",
    "pages/source.js",
    "pages/sources.js",
    "pages/stream.js",
    "pages/streams.js",
    "pages/tap.js",
    "panel.js",
    "plot.js",
    "polling.js",
    "proposal.js",
    "readings.js",
    "refusal.js",
    "report.js",
    "routes.js",
    "sketch.js",
    "source-api.js",
    "sparkline.js",
    "sse.js",
    "style.css",
    "table.js",
    "tabs.js",
    "tap-row.js",
    "tasks.js",
    "time-axis.js",
    "upload.js",
    "vendor/uPlot.LICENSE",
    "vendor/uPlot.css",
    "vendor/uPlot.js",
    "widgets.js",
    "zone-picker.js",
    "zone.js",
};

pub(crate) fn routes() -> Router<Server> {
    FILES.iter().fold(Router::new().route("/", get(page)), |router, &(name, text)| {
        let kind = match name.rsplit('.').next() {
            Some("css") => "text/css; charset=utf-8",
            Some("js") => "text/javascript; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/plain; charset=utf-8",
        };
        router.route(
            &format!("/console/{name}"),
            get(async move || ([(header::CONTENT_TYPE, kind)], text)),
        )
    })
}

async fn page(OriginalUri(uri): OriginalUri) -> Response {
    match uri.path().rsplit('/').next() {
        // The page's links are relative, so where it is mounted its path must end in a slash.
        Some(last) if !last.is_empty() => {
            Redirect::temporary(&format!("./{last}/")).into_response()
        }
        _ => Html(include_str!("../console/index.html")).into_response(),
    }
}
