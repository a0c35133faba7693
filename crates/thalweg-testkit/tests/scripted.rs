//! The rules of the scripted feed.
#![cfg(test)]

use thalweg_feed::{DepthOf, Feed, FeedErrorKind::*, Unit};
use thalweg_testkit::{Call, Method, scripted_feed};

fn unit(id: &str) -> Unit {
    Unit::new(id, Vec::new())
}

#[test]
fn deliveries_come_as_scripted_and_a_failure_only_lets_go() {
    let (feed, script) = scripted_feed();
    let [b, a] = ["b", "a"].map(|id| script.deliver(unit(id)));
    assert_eq!(feed.renew(b).unwrap_err().kind, Gone, "it has not been received");
    let receipts: Vec<_> =
        feed.receive(9).unwrap().iter().map(|delivery| delivery.receipt).collect();
    assert_eq!((receipts, feed.backend()), (vec![b, a], "scripted"));

    feed.fail(b, "no").unwrap();
    assert_eq!((feed.receive(9), script.failed()), (Ok(vec![]), vec![(b, "no".into())]));
    let again = script.redeliver(b);
    let delivery = feed.receive(9).unwrap().remove(0);
    assert_eq!((delivery.unit, delivery.receipt, delivery.deliveries), (unit("b"), again, 2));

    script.dead_letter(a);
    assert_eq!(feed.hand_back(a).unwrap_err().kind, Gone);
    assert_eq!((script.gone(), script.dead_letters()), (vec![b, a], vec![unit("a")]));
}

#[test]
fn a_refusal_wins_over_staleness_once_and_has_no_effect() {
    let (feed, script) = scripted_feed();
    let stale = script.deliver(unit("a"));
    let live = script.redeliver(stale);
    feed.receive(1).unwrap();
    script.refuse_next(Method::Acknowledge, Fatal);
    script.refuse_next(Method::Acknowledge, Gone);
    assert_eq!(feed.acknowledge(stale).unwrap_err().kind, Fatal);
    assert_eq!(feed.acknowledge(live).unwrap_err().kind, Gone);
    assert_eq!(
        (feed.acknowledge(live), script.gone(), script.acknowledged()),
        (Ok(()), vec![], vec![live])
    );
    assert_eq!(script.calls()[..2], [Call::Receive(1), Call::Acknowledge(stale)]);
}

#[test]
fn held_publishes_wait_for_the_script_and_are_retryable_without_it() {
    let (feed, script) = scripted_feed();
    assert_eq!(feed.publish(unit("free")).poll(), Some(Ok(())));
    script.hold_publishes(true);
    let mut held = ["a", "b", "c"].map(|id| feed.publish(unit(id)));
    assert_eq!(held[0].poll(), None);
    assert_eq!(
        (script.confirm_publish(), script.reject_publish(Refused)),
        (Some(unit("a")), Some(unit("b")))
    );
    assert_eq!(script.published(), [unit("free"), unit("a")]);
    drop((feed, script));
    for _asked_twice in 0..2 {
        let answers = held
            .each_mut()
            .map(|confirmation| confirmation.poll().unwrap().map_err(|error| error.kind));
        assert_eq!(answers, [Ok(()), Err(Refused), Err(Retryable)]);
    }
}

#[test]
fn depth_is_unknown_until_answered() {
    let (feed, script) = scripted_feed();
    script.answer_depth(DepthOf::DeadLetters, 3);
    assert!(feed.read_depth(DepthOf::Feed).is_none());
    assert_eq!(feed.read_depth(DepthOf::DeadLetters).unwrap().poll(), Some(Ok(3)));
}
