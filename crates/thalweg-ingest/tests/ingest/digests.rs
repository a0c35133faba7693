use thalweg_store::{Changes, Store};

use crate::*;

fn with_digest(mut pass: Pass, digest: &str) -> Pass {
    pass.series[0].window.as_mut().unwrap().content_digest = Some(digest.into());
    pass
}

fn original() -> Pass {
    with_digest(stage(hours(0, 9), (0..6).map(|n| (n, 1.0))), "opaque A")
}

async fn digest(target: &impl Target) -> Option<String> {
    target.series(&Pattern::all()).await.unwrap().remove(0).digest
}

async fn digest_after(pass: Pass) -> Option<String> {
    let (target, _) = target();
    target.submit(&original()).await.unwrap();
    target.submit_with(&pass, &any_values()).await.unwrap();
    digest(&target).await
}

#[tokio::test]
async fn a_digest_is_kept_only_from_a_clean_pass() {
    let five = |value| with_digest(stage(hours(0, 9), (0..5).map(|n| (n, value))), "B");
    assert_eq!(digest_after(five(2.0)).await.as_deref(), Some("B"));
    assert_eq!(digest_after(dropping(five(2.0), &[5])).await, None);
    assert_eq!(digest_after(dropping(five(1.0), &[5])).await, None);
    let mut tolerated = five(1.01);
    tolerated.tolerance = 0.1;
    assert_eq!(digest_after(tolerated).await, None);
    let refused = with_digest(stage(hours(0, 9), []), "B");
    assert_eq!(digest_after(refused).await.as_deref(), Some("opaque A"));
}

#[tokio::test]
async fn any_other_write_clears_the_digest() {
    let append = Pass::partial("weir").with(Payload::new(STAGE, None, readings([(7, 1.0)])));
    assert_eq!(digest_after(append).await, None);
    assert_eq!(digest_after(stage(hours(0, 1), [(0, 2.0)])).await, None);

    let (target, store) = target();
    target.submit(&original()).await.unwrap();
    let mut by_hand = Changes::new(READINGS_TABLE, STAGE).unwrap();
    by_hand.delete("2026-03-01T00:00:00.000000Z").unwrap();
    store.commit(by_hand.into()).await.unwrap();
    assert_eq!(digest(&target).await, None);
}

#[tokio::test]
async fn a_skipped_series_is_not_absent_but_its_digest_is_checked() {
    let (target, _) = target();
    target.submit(&original()).await.unwrap();
    let mut pass = Pass::whole("weir", hours(0, 9));
    pass.skipped.push(Skipped::new(STAGE, "opaque A"));
    assert_eq!(target.submit(&pass).await.unwrap().counts, counts(0, 0, 0, 6, 0));
    pass.skipped[0].digest = "B".into();
    let error = target.submit(&pass).await.unwrap_err();
    assert!(matches!(error, Error::StaleDigests { series } if series == [STAGE]));
}

#[test]
fn a_stamp_covers_the_window_but_not_the_order_of_rows() {
    let stamp = |mut pass: Pass| {
        stamp(&mut pass).unwrap();
        pass.series.remove(0).window.unwrap().content_digest.unwrap()
    };
    let plain = stamp(stage(hours(0, 9), [(0, 0.0), (1, 1.0)]));
    assert_eq!(plain, stamp(stage(hours(0, 9), [(1, 1.0), (0, -0.0), (1, 1.0)])));
    assert_ne!(plain, stamp(stage(hours(0, 8), [(0, 0.0), (1, 1.0)])));
    assert_ne!(plain, stamp(dropping(stage(hours(0, 9), [(0, 0.0), (1, 1.0)]), &[2])));
}
