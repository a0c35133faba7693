//! Each kind of error, on each call.

use FeedErrorKind::{Fatal, Gone, Refused, Retryable};

use crate::*;

/// Runs one unit with the first call of `method` refused, and stops after a minute.
async fn outcome(
    method: Method,
    kind: FeedErrorKind,
    unit: Unit,
) -> Result<[u64; 4], FeedErrorKind> {
    let (worker, script) = Worker::obeying(section());
    script.refuse_next(method, kind);
    script.deliver(unit);
    sleep(seconds(60)).await;
    let outcome = worker.stop().await;
    assert_eq!(script.calls().iter().filter(|call| matches!(call, Call::Close(_))).count(), 1);
    outcome.map_err(|error| match error {
        PipelineError::Feed(error) => error.kind,
        other => panic!("{other}"),
    })
}

#[tokio::test(start_paused = true)]
async fn a_call_on_a_receipt_is_retried_loses_the_unit_or_ends_the_run() {
    for (method, unit, settled) in [
        (Method::Renew, unit("ok", 15), [1, 0, 0, 0]),
        (Method::Acknowledge, unit("ok", 1), [1, 0, 0, 0]),
        (Method::Fail, unit("fail", 1), [0, 1, 0, 0]),
        (Method::HandBack, unit("ok", 200), [0, 0, 1, 0]),
    ] {
        for (kind, expected) in [
            (Retryable, Ok(settled)),
            (Gone, Ok([0, 0, 0, 1])),
            (Refused, Ok([0, 0, 0, 1])),
            (Fatal, Err(Fatal)),
        ] {
            assert_eq!(outcome(method, kind, unit.clone()).await, expected, "{method:?} {kind:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_receive_is_retried_unless_it_can_never_succeed() {
    for (kind, expected) in [
        (Retryable, Ok([1, 0, 0, 0])),
        (Gone, Ok([1, 0, 0, 0])),
        (Refused, Err(Refused)),
        (Fatal, Err(Fatal)),
    ] {
        assert_eq!(outcome(Method::Receive, kind, unit("ok", 1)).await, expected, "{kind:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn any_failure_to_close_is_reported() {
    for kind in [Retryable, Gone, Refused, Fatal] {
        assert_eq!(outcome(Method::Close, kind, unit("ok", 1)).await, Err(kind));
    }
}

#[tokio::test(start_paused = true)]
async fn a_depth_that_cannot_be_read_is_not_taken_for_empty() {
    for kind in [Retryable, Gone, Refused, Fatal] {
        let (worker, script) =
            Worker::scripted(Pipeline::new("test", section(), obey).until_empty());
        script.refuse_next(Method::ReadDepth, kind);
        script.answer_depth(DepthOf::Feed, 0);
        assert_eq!(worker.run.await.unwrap().is_ok(), kind == Retryable);
        let readings = script.calls().into_iter().filter(|call| matches!(call, Call::ReadDepth(_)));
        assert_eq!(readings.count(), if kind == Retryable { 2 } else { 1 });
    }
}
