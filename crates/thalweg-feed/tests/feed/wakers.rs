use std::sync::atomic::{AtomicUsize, Ordering};

use crate::*;

/// Installs a waker. The function that it returns says whether that was signalled since it last said.
pub(crate) fn watch(feed: &dyn Feed) -> impl Fn() -> bool + use<> {
    let count = Arc::new(AtomicUsize::new(0));
    let signals = count.clone();
    feed.set_waker(FeedWaker::new(move || _ = signals.fetch_add(1, Ordering::SeqCst)));
    move || count.swap(0, Ordering::SeqCst) > 0
}
