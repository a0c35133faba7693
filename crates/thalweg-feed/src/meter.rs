use std::{borrow::Cow, time::Duration};

/// Makes metrics that all bear the same labels, through the `metrics` crate. Without the feature `metrics` it
/// makes none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Meter {
    labels: Vec<(&'static str, Cow<'static, str>)>,
}

#[cfg_attr(not(feature = "metrics"), allow(unused_variables))]
impl Meter {
    /// This meter with one more label.
    #[must_use]
    pub fn with(&self, key: &'static str, value: impl Into<Cow<'static, str>>) -> Self {
        Self { labels: self.labels.iter().cloned().chain([(key, value.into())]).collect() }
    }

    /// Adds to a counter.
    pub fn increment(&self, name: &'static str, by: u64) {
        #[cfg(feature = "metrics")]
        metrics::counter!(name, &self.labels).increment(by);
    }

    /// Sets a gauge.
    pub fn set(&self, name: &'static str, value: f64) {
        #[cfg(feature = "metrics")]
        metrics::gauge!(name, &self.labels).set(value);
    }

    /// Moves a gauge up or down.
    pub fn adjust(&self, name: &'static str, by: f64) {
        #[cfg(feature = "metrics")]
        metrics::gauge!(name, &self.labels).increment(by);
    }

    /// Adds a time to a histogram, in seconds.
    pub fn record(&self, name: &'static str, time: Duration) {
        #[cfg(feature = "metrics")]
        metrics::histogram!(name, &self.labels).record(time);
    }
}

/// What [`Feed::attach_metrics`](crate::Feed::attach_metrics) gives a backend.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FeedMetricsCtx {
    /// Bears the pipeline's labels.
    pub meter: Meter,
    /// The pipeline's setting of this name.
    pub per_partition_detail: bool,
}
