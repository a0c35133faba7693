use metrics_util::debugging::{DebugValue, DebuggingRecorder};

use crate::*;

#[tokio::test(start_paused = true)]
async fn the_wrapper_and_the_pump_count_under_the_pipelines_labels() {
    let recorder = DebuggingRecorder::new();
    let _recording = metrics::set_default_local_recorder(&recorder);
    let mut section = FeedSection::new("memory");
    (section.attempt_cap, section.per_partition_detail) = (2, true);
    let feed = Arc::new(Metered::new(Arc::new(MemoryFeed::with_section(&section).unwrap())));
    let _worker = Worker::start(Pipeline::new("resize", section, obey), feed.clone());
    sleep(seconds(1)).await;
    for unit in [unit("ok", 1), unit("fail", 1), unit("ok", 200), unit("", 0)] {
        _ = feed.publish(unit).await;
    }
    sleep(seconds(60)).await;
    feed.read_depth(DepthOf::DeadLetters).unwrap().await.unwrap();

    let mut lines = Vec::new();
    for (key, _, _, value) in recorder.snapshotter().snapshot().into_vec() {
        let labels: Vec<_> = key.key().labels().map(|label| label.value()).collect();
        assert_eq!(labels[..2], ["resize", "memory"]);
        let value = match value {
            DebugValue::Counter(count) => count as f64,
            DebugValue::Gauge(level) => level.0,
            DebugValue::Histogram(samples) => samples.len() as f64,
        };
        lines.push(format!(
            "{} {:?} {value}",
            key.key().name().trim_start_matches("thalweg_feed_"),
            &labels[2..]
        ));
    }
    assert!(lines.extract_if(.., |line| line.starts_with("queue_seconds")).count() >= 3);
    lines.sort();
    assert_eq!(
        lines,
        [
            r#"buried_total ["memory"] 1"#,
            r#"dead_letters [] 1"#,
            r#"errors_total ["publish", "refused"] 1"#,
            r#"unit_seconds ["acknowledged"] 1"#,
            r#"unit_seconds ["failed"] 2"#,
            r#"units_held [] 1"#,
            r#"units_total ["acknowledged"] 1"#,
            r#"units_total ["failed"] 2"#,
            r#"units_total ["published"] 3"#,
            r#"units_total ["received"] 4"#,
        ]
    );
}
