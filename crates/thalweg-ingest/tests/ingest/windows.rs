use std::{sync::Arc, time::UNIX_EPOCH};

use chrono::TimeDelta;
use thalweg_log::{Log, Read};

use crate::*;

#[tokio::test]
async fn a_window_converges_and_leaves_the_rest_alone() {
    let (target, store) = target();
    target.submit(&stage(hours(0, 7), (0..7).map(|n| (n, 1.0)))).await.unwrap();
    let revised = dropping(stage(hours(1, 6), [(5, 1.0), (1, 1.0), (2, 2.5)]), &[3, 40]);
    let report = target.submit(&revised).await.unwrap();

    assert_eq!((report.status, report.pass), (Status::Applied, Some(2)));
    assert_eq!(report.counts, counts(0, 1, 1, 2, 1));
    let expected = [(0, 1.0), (1, 1.0), (2, 2.5), (3, 1.0), (5, 1.0), (6, 1.0)];
    assert_eq!(stored(&target, Query::new(STAGE)).await, readings(expected));

    let events = store.read(Read::new("ingest/weir".parse().unwrap())).await.unwrap().events;
    assert_eq!(events[1].key.as_deref(), Some(STAGE));
    assert_eq!(
        String::from_utf8_lossy(&events[1].payload),
        r#"{"series":"weir/stage","pass":2,"new":0,"changed":1,"withdrawn":1,"unchanged":2,"retained":1,"touched":{"from":"2026-03-01T02:00:00Z","to":"2026-03-01T04:00:00.000001Z"}}"#
    );
}

#[tokio::test]
async fn no_window_only_adds_even_across_many_pages() {
    let (target, _) = target();
    target.submit(&stage(hours(0, 30_000), (0..25_000).map(|n| (n, 1.0)))).await.unwrap();
    let sent = readings([(-1, 9.0), (0, 9.0), (24_000, 1.0), (29_000, 9.0)]);
    let report = target.submit(&Pass::partial("weir").with(Payload::new(STAGE, None, sent))).await;
    let report = report.unwrap();
    assert_eq!(report.counts, counts(2, 0, 0, 2, 0));
    assert_eq!(report.warnings, ["with no window, 1 reading kept a value other than was sent"]);
    let first = stored(&target, Query::new(STAGE).within(hours(-1, 1))).await;
    assert_eq!(first, readings([(-1, 9.0), (0, 1.0)]));
}

#[tokio::test]
async fn values_compare_as_numbers_and_a_qualifier_counts() {
    let (target, _) = target();
    target.submit(&stage(hours(0, 2), [(0, 0.0), (1, 0.1 + 0.2)])).await.unwrap();
    let mut pass = stage(hours(0, 2), [(0, -0.0), (1, 0.1 + 0.2)]);
    assert_eq!(target.submit(&pass).await.unwrap().status, Status::Unchanged);
    pass.series[0].readings.edit(|all| all[1].qualifier = Some("A".into()));
    assert_eq!(target.submit(&pass).await.unwrap().counts, counts(0, 1, 0, 1, 0));
}

#[tokio::test]
async fn only_a_difference_below_the_tolerance_is_no_change() {
    let (target, _) = target();
    target.submit(&stage(hours(0, 3), [(0, 1.1), (1, 1.1), (2, 1.2)])).await.unwrap();
    let mut pass = stage(hours(0, 3), [(0, 1.19), (1, 1.2), (2, 1.3)]);
    pass.tolerance = 0.1;
    assert_eq!(target.submit(&pass).await.unwrap().counts, counts(0, 2, 0, 1, 0));
    assert_eq!(stored(&target, Query::new(STAGE)).await[0].value, 1.1);
}

#[tokio::test]
async fn instants_are_kept_to_the_microsecond_from_year_1_to_9999() {
    let (target, _) = target();
    let fine = hour(0) + TimeDelta::nanoseconds(1999);
    let sent = [Span::ALL.from, fine, Span::ALL.to - TimeDelta::nanoseconds(1)];
    let widest = Span::new(DateTime::<Utc>::MIN_UTC, DateTime::<Utc>::MAX_UTC);
    let payload = Payload::within(STAGE, widest, sent.map(|time| Reading::new(time, 1.0)).into());
    let pass = Pass::whole("weir", widest).with(payload);
    target.submit(&pass).await.unwrap();
    assert_eq!(target.submit(&pass).await.unwrap().counts, counts(0, 0, 0, 3, 0));

    let times: Vec<_> = stored(&target, Query::new(STAGE)).await.iter().map(|r| r.time).collect();
    assert_eq!(
        format!("{times:?}"),
        "[0001-01-01T00:00:00Z, 2026-03-01T00:00:00.000001Z, 9999-12-31T23:59:59.999999Z]"
    );
}

#[tokio::test]
async fn a_window_that_starts_inside_a_microsecond_leaves_its_start_alone() {
    let (target, _) = target();
    target.submit(&stage(hours(0, 1), [(0, 1.0)])).await.unwrap();
    let since = Span::new(hour(0) + TimeDelta::nanoseconds(1), hour(9));
    for (sent, expected) in [
        (vec![], counts(0, 0, 0, 0, 0)),
        (readings([(2, 1.0), (1, 1.0)]), counts(2, 0, 0, 0, 0)),
        // Unless a reading is cut down to it.
        (vec![Reading::new(since.from, 2.0)], counts(0, 1, 2, 0, 0)),
    ] {
        let pass = Pass::whole("weir", since).with(Payload::within(STAGE, since, sent));
        assert_eq!(target.submit(&pass).await.unwrap().counts, expected);
    }
}

#[tokio::test]
async fn a_leap_second_cannot_reach_past_its_window() {
    let (target, _) = target();
    let at = |text: &str| text.parse::<DateTime<Utc>>().unwrap();
    let submit = async |leap, to| {
        let window = Span::new(Span::ALL.from, to);
        let payload = Payload::within(STAGE, window, vec![Reading::new(at(leap), 1.0)]);
        target.submit(&Pass::whole("weir", window).with(payload)).await
    };
    let (leap, midnight) = ("2016-12-31T23:59:60Z", at("2017-01-01T00:00:00Z"));
    assert!(matches!(submit(leap, midnight).await, Err(Error::OutsideWindow { .. })));
    let last = submit("9999-12-31T23:59:60Z", DateTime::<Utc>::MAX_UTC).await;
    assert!(matches!(last, Err(Error::OutsideYears { .. })));
    submit(leap, Span::ALL.to).await.unwrap();
    assert_eq!(stored(&target, Query::new(STAGE)).await, [Reading::new(midnight, 1.0)]);
}

#[tokio::test]
async fn a_dry_run_lists_differences_and_writes_nothing() {
    let (target, _) = target();
    target.submit(&stage(hours(0, 4), [(0, 1.0), (1, 1.0), (2, 1.0)])).await.unwrap();
    let pass = stage(hours(0, 4), [(1, 1.5), (2, -3.0), (3, 1.0)]);
    let options = with(|options| (options.dry_run, options.max_differences) = (true, 2));
    let report = target.submit_with(&pass, &options).await.unwrap();

    let at = |n, value| Reading::new(hour(n), value);
    let changed = |n, new| Difference::Changed { old: at(n, 1.0), new: at(n, new) };
    assert_eq!((report.status, report.pass), (Status::Applied, None));
    assert_eq!(
        report.series[0].differences,
        [Difference::Withdrawn { old: at(0, 1.0) }, changed(1, 1.5)]
    );
    assert_eq!(report.series[0].largest_change, Some(changed(2, -3.0)));
    assert_eq!(target.passes("weir", 0, 9).await.unwrap().len(), 1);
}

#[tokio::test]
async fn the_time_of_passes_never_runs_backwards() {
    let (target, _) = target();
    target.submit(&stage(hours(0, 1), [(0, 1.0)])).await.unwrap();
    let target = target.clock(|| UNIX_EPOCH);
    target.submit(&stage(hours(0, 1), [(0, 2.0)])).await.unwrap();
    let passes = target.passes("weir", 0, 9).await.unwrap();
    assert_eq!(passes[0].at, passes[1].at);
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_passes_apply_one_after_another() {
    let target = Arc::new(target().0);
    let racing = (0..16).map(|n| {
        let target = target.clone();
        let pass = stage(hours(0, 500), (0..500).map(|h| (h, f64::from(n))));
        tokio::spawn(async move {
            (target.submit_with(&pass, &any_values()).await.unwrap(), f64::from(n))
        })
    });
    let mut done = futures::future::try_join_all(racing).await.unwrap();
    done.sort_by_key(|(report, _)| report.pass);
    for (number, (report, value)) in (1..).zip(done) {
        assert_eq!(report.pass, Some(number));
        assert_eq!(report.counts.new, if number == 1 { 500 } else { 0 });
        let then = stored(&*target, Query::new(STAGE).view(View::AsOf(number))).await;
        assert_eq!(then, readings((0..500).map(|h| (h, value))));
    }
}
