use thalweg_ingest::{Pass, Payload, Reading, Span, StoreTarget, Target, chrono::DateTime};
use thalweg_log::LogExt;
use thalweg_store::Store;

/// Three passes over the series `a/x` and `a/y`, and an event after each.
pub(crate) async fn fill(store: impl Store + Clone + 'static) {
    for pass in 0..3 {
        let reading = |day: i64| {
            Reading::new(DateTime::from_timestamp_secs(day * 86_400).unwrap(), pass as f64)
        };
        let series = |name| Payload::within(name, Span::ALL, (pass..9).map(reading).collect());
        let pass = Pass::whole("a", Span::ALL).with(series("a/x")).with(series("a/y"));
        StoreTarget::new(store.clone()).submit(&pass).await.unwrap();
        store.publish("events", &0).await.unwrap();
    }
}
