use std::sync::atomic::{AtomicUsize, Ordering};

use crate::*;

/// Installs a waker. The function that it returns says whether that was signalled since it last said.
pub(crate) fn watch(feed: &dyn Feed) -> impl Fn() -> bool + use<> {
    let count = Arc::new(AtomicUsize::new(0));
    let signals = count.clone();
    feed.set_waker(FeedWaker::new(move || _ = signals.fetch_add(1, Ordering::SeqCst)));
    move || count.swap(0, Ordering::SeqCst) > 0
}

fn assert_waker_rules(feed: &dyn Feed, make_ready: impl Fn()) {
    let old = watch(feed);
    assert!(!old(), "nothing is ready");
    make_ready();
    assert!(old(), "a unit became ready");
    let new = watch(feed);
    assert!(new(), "one is ready already");
    make_ready();
    assert!(new() && !old(), "the newest waker wins");
    for (max, taken, signals) in [(0, 0, false), (1, 1, true), (9, 1, false), (9, 0, false)] {
        assert_eq!((feed.receive(max).unwrap().len(), new()), (taken, signals), "receive({max})");
    }
}

#[test]
fn the_scripted_feed_keeps_the_rules() {
    let (feed, script) = scripted_feed();
    assert_waker_rules(&feed, || _ = script.deliver(unit("a", 0)));
}

#[test]
fn the_pump_keeps_the_rules() {
    let feed = MemoryFeed::new();
    assert_waker_rules(&feed, || assert_eq!(feed.publish(unit("a", 0)).poll(), Some(Ok(()))));
}
