use std::{
    fmt,
    pin::Pin,
    task::{Context, Poll, ready},
    vec,
};

use futures::{Stream, StreamExt, TryStreamExt, stream::BoxStream};
use thalweg_wire::{Pattern, StreamEvent};

use crate::{Error, Log, Read, Start};

/// A [`Stream`] of events with no gap and no repeat, from
/// [`LogExt::follow`](crate::LogExt::follow).
///
/// Replaying and following live are the same loop: read a page, and wait if it was the last. It
/// holds one page at a time, so a slow follower costs publishers nothing.
///
/// It ends only after yielding an error. Dropping a pending `next()` loses no event.
pub struct Follow {
    pages: BoxStream<'static, Result<Vec<StreamEvent>, Error>>,
    events: vec::IntoIter<StreamEvent>,
}

impl Follow {
    pub(crate) fn new(log: impl Log + 'static, pattern: Pattern, start: Start) -> Self {
        if let Some(pushed) = log.pushed(&pattern, start) {
            return pushed;
        }
        let first = (log, Read::new(pattern).start(start), None);
        let pages = futures::stream::try_unfold(first, |(log, read, caught_up_at)| async move {
            if let Some(offset) = caught_up_at {
                log.wait_past(offset).await?;
            }
            let page = log.read(read.clone()).await?;
            let next = (log, read.start(page.next), page.is_last().then_some(page.next.offset));
            Ok(Some((page.events, next)))
        });
        Self::of_pages(pages)
    }

    /// For [`Log::pushed`]: the events of `pages`, which must end only after an error.
    pub fn of_pages(
        pages: impl Stream<Item = Result<Vec<StreamEvent>, Error>> + Send + 'static,
    ) -> Self {
        Self { pages: pages.fuse().boxed(), events: Vec::new().into_iter() }
    }

    /// Waits for the next event, and takes with it those that are already at hand.
    pub async fn next_page(&mut self) -> Result<Vec<StreamEvent>, Error> {
        let first = self.try_next().await?;
        Ok(first.into_iter().chain(&mut self.events).collect())
    }
}

impl Stream for Follow {
    type Item = Result<StreamEvent, Error>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        loop {
            if let Some(event) = self.events.next() {
                return Poll::Ready(Some(Ok(event)));
            }
            match ready!(self.pages.poll_next_unpin(cx)) {
                Some(page) => self.events = page?.into_iter(),
                None => return Poll::Ready(None),
            }
        }
    }
}

impl fmt::Debug for Follow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Follow").field("buffered", &self.events.len()).finish_non_exhaustive()
    }
}
