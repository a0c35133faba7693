//! What `/metrics` shows. Each server has a recorder of its own, and leaves the global one to the
//! application.

use std::time::Duration;

use axum::http::StatusCode;
use chrono::Utc;
use metrics::{counter, gauge, histogram, with_local_recorder};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusRecorder};
use thalweg_api::Problem;
use thalweg_feed::{Depth, FeedError};
use thalweg_ingest::{NoticeKind, Report, Target};
use thalweg_sources::health;
use thalweg_wire::Pattern;

use crate::app::App;

const BUCKET_SECONDS: [f64; 8] = [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0, 60.0];

pub(crate) struct Metrics(PrometheusRecorder);

impl Metrics {
    pub(crate) fn new() -> Self {
        let builder = PrometheusBuilder::new().set_buckets(&BUCKET_SECONDS);
        Self(builder.expect("there are buckets").build_recorder())
    }

    pub(crate) fn request(&self, route: &str, status: StatusCode, took: Duration) {
        with_local_recorder(&self.0, || {
            let (route, status) = (route.to_owned(), status.as_str().to_owned());
            histogram!("thalweg_http_request_seconds", "route" => route.clone()).record(took);
            counter!("thalweg_http_requests_total", "route" => route, "status" => status)
                .increment(1);
        });
    }

    pub(crate) fn pass(&self, report: &Report) {
        with_local_recorder(&self.0, || {
            counter!("thalweg_passes_total", "status" => report.status.to_string())
                .increment((!report.dry_run).into());
        });
    }

    /// Folds timings into their buckets. They would pile up until a scrape otherwise.
    pub(crate) fn upkeep(&self) {
        self.0.handle().run_upkeep();
    }
}

/// What is stored is measured anew for each scrape, so that a removed consumer leaves no gauge.
pub(crate) async fn render(app: &App) -> Result<String, Problem> {
    let (now, all) = (PrometheusBuilder::new().build_recorder(), Pattern::all());
    let set = |name: &'static str, labels: &[(&'static str, &str)], value: f64| {
        // The exporter takes a backslash before another, or before a quote, for an escape that is already
        // made. Doubled, each is one.
        let escaped = |&(label, text): &(&'static str, &str)| (label, text.replace('\\', r"\\"));
        let labels: Vec<_> = labels.iter().map(escaped).collect();
        with_local_recorder(&now, || gauge!(name, &labels).set(value));
    };
    set("thalweg_log_head", &[], app.store.head().await? as f64);
    for consumer in app.store.consumers(&all).await? {
        let labels = [("consumer", &*consumer.name)];
        set("thalweg_consumer_lag", &labels, consumer.lag as f64);
        set("thalweg_consumer_missed", &labels, consumer.missed as f64);
    }
    // The feeds may be on another server, whose absence must not hide the rest.
    let depths = depths(app).await.inspect_err(|error| tracing::warn!("metrics: {error}"));
    set("thalweg_feeds_up", &[], depths.is_ok().into());
    for (feed, Depth { ready, delayed, in_flight, dead, blocked, .. }) in depths.unwrap_or_default()
    {
        for (state, units) in [
            ("ready", ready),
            ("delayed", delayed),
            ("in_flight", in_flight),
            ("dead", dead),
            ("blocked", blocked),
        ] {
            set("thalweg_feed_units", &[("feed", &feed), ("state", state)], units as f64);
        }
    }
    for source in app.target.sources(&all).await? {
        let labels = [("source", &*source.name)];
        set("thalweg_source_contested_corrections", &labels, source.contested as f64);
        if let Some(pass) = source.applied {
            set("thalweg_source_applied_timestamp_seconds", &labels, pass.at.timestamp() as f64);
        }
    }
    let mut unreadable_files = 0;
    for source in health(app.store.clone(), &all, Utc::now()).await? {
        let labels = [("source", &*source.source)];
        set("thalweg_source_failed", &labels, source.is(NoticeKind::Failed).into());
        set("thalweg_source_silent", &labels, source.is(NoticeKind::Silent).into());
        set("thalweg_source_refused", &labels, source.is(NoticeKind::Refused).into());
        for (name, time) in [
            ("thalweg_source_last_attempt_timestamp_seconds", source.last_attempt),
            ("thalweg_source_last_new_timestamp_seconds", source.last_new),
            ("thalweg_source_next_poll_timestamp_seconds", source.next_poll),
        ] {
            if let Some(time) = time {
                set(name, &labels, time.timestamp() as f64);
            }
        }
        unreadable_files += source.unreadable.len();
    }
    set("thalweg_unreadable_files", &[], unreadable_files as f64);
    Ok(app.metrics.0.handle().render() + &now.handle().render())
}

async fn depths(app: &App) -> Result<Vec<(String, Depth)>, FeedError> {
    let mut depths = Vec::new();
    for feed in app.queue.feeds().await? {
        let depth = app.queue.depth(&feed).await?;
        depths.push((feed, depth));
    }
    Ok(depths)
}
