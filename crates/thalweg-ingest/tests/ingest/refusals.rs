//! What refused passes leave in the store.

use thalweg_store::{Scan, Store};
use thalweg_wire::limits::{MAX_KEPT_REFUSAL_BYTES, MAX_REFUSAL_RECORDS};

use crate::*;

#[test]
fn a_refused_pass_that_is_too_large_to_keep_is_approved_by_sending_it_again() {
    futures::executor::block_on(async {
        let (target, store) = target();
        target.submit(&stage(Span::ALL, (0..9).map(|n| (n, 1.0)))).await.unwrap();
        let remark = "x".repeat(500);
        let mut large =
            stage(Span::ALL, (9..9 + MAX_KEPT_REFUSAL_BYTES as i64 / 500).map(|n| (n, 1.0)));
        large.series[0].readings.edit(|all| {
            for reading in all {
                reading.qualifier = Some(remark.as_str().into());
            }
        });

        let token = target.submit(&large).await.unwrap().approve.unwrap();
        let kept = store.scan(Scan::new("thalweg/refused", "weir")).await.unwrap();
        assert_eq!(kept.rows.iter().count(), 0);
        let error = target.approve("weir", &token).await.unwrap_err().to_string();
        assert!(error.contains("too large to keep") && error.contains(&token), "{error}");

        let mut options = approving(&Some(token));
        options.dry_run = true;
        assert_eq!(target.submit_with(&large, &options).await.unwrap().status, Status::Applied);
    });
}

#[tokio::test]
async fn a_long_run_of_refusals_keeps_its_first_records_and_its_last() {
    let (target, _) = target();
    target.submit(&stage(Span::ALL, (0..9).map(|n| (n, 1.0)))).await.unwrap();
    let mut token = None;
    for n in 0..MAX_REFUSAL_RECORDS + 5 {
        token = target.submit(&stage(Span::ALL, [(0, n as f64)])).await.unwrap().approve;
    }
    let passes = target.passes("weir", 0, 1000).await.unwrap();
    assert_eq!(passes.len(), 1 + MAX_REFUSAL_RECORDS);
    assert_eq!(passes.last().unwrap().approve, token);

    let approved = target.approve("weir", &token.unwrap()).await.unwrap();
    assert_eq!(approved.pass, Some(passes.len() as u64 + 1));
}
