use std::{
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use futures_util::{
    FutureExt, Stream, StreamExt, TryFutureExt, TryStreamExt, future::maybe_done, stream::BoxStream,
};
use thalweg_wire::{Pattern, StreamEvent};

use crate::{
    Cursor, Error, Log, Page, Read, Start, StorageError, StorageErrorKind, engine::PageBuilder,
    holding::Turn,
};

/// Larger than a plain read's, so that fewer of an engine's blocks are cut and decoded twice.
const PAGE_EVENTS: usize = 4000;

type Events = Box<dyn ExactSizeIterator<Item = StreamEvent> + Send>;

/// A page, however it is held.
struct Fetched {
    next: Cursor,
    is_last: bool,
    events: Events,
}

impl From<Page> for Fetched {
    fn from(page: Page) -> Self {
        Self { next: page.next, is_last: page.is_last(), events: Box::new(page.events.into_iter()) }
    }
}

impl From<PageBuilder> for Fetched {
    fn from(packed: PageBuilder) -> Self {
        let (bounds, events) = packed.into_parts();
        Self { events: Box::new(events), ..bounds.into() }
    }
}

/// A [`Stream`] of events with no gap and no repeat, from
/// [`LogExt::follow`](crate::LogExt::follow).
///
/// Replaying and following live are the same loop: read a page, and wait if it was the last. It
/// holds at most two pages, so a slow follower costs publishers nothing.
///
/// It ends only after yielding an error. Dropping a pending `next()` loses no event.
pub struct Follow {
    pages: BoxStream<'static, Result<Fetched, Error>>,
    events: Events,
    /// Where the page in `events` ends, once there has been one.
    page_end: Option<Cursor>,
    /// The offset of the last event yielded.
    offset: i64,
    /// For a consumer: when it has hold of that, and so may go on.
    turns: Option<BoxStream<'static, Result<Turn, Error>>>,
    is_waiting: bool,
}

impl Follow {
    pub(crate) fn new(log: impl Log + 'static, pattern: Pattern, start: Start) -> Self {
        log.follower(&pattern, start).unwrap_or_else(|| {
            Self::reading(log, pattern, start, |log, read| async move {
                Ok(log.read(read).await?.into())
            })
        })
    }

    /// For [`Log::follower`]: reads `log` through `read`, and unpacks each event only as it is taken.
    pub fn of_packed_pages<L, F>(
        log: L,
        pattern: Pattern,
        start: Start,
        read: fn(Arc<L>, Read) -> F,
    ) -> Self
    where
        L: Log + 'static,
        F: Future<Output = Result<PageBuilder, Error>> + Send + 'static,
    {
        Self::reading(log, pattern, start, move |log, page| read(log, page).map_ok(Fetched::from))
    }

    /// For [`Log::follower`]: the events of `pages`, each page with the cursor at its end. They must
    /// end only after an error.
    pub fn of_pages(
        pages: impl Stream<Item = Result<(Vec<StreamEvent>, Cursor), Error>> + Send + 'static,
    ) -> Self {
        Self::of(pages.map_ok(|(events, next)| Fetched {
            next,
            is_last: false,
            events: Box::new(events.into_iter()),
        }))
    }

    fn of(pages: impl Stream<Item = Result<Fetched, Error>> + Send + 'static) -> Self {
        let events = Box::new(std::iter::empty());
        Self {
            pages: pages.fuse().boxed(),
            events,
            page_end: None,
            offset: 0,
            turns: None,
            is_waiting: false,
        }
    }

    pub(crate) fn in_turns(
        self,
        turns: impl Stream<Item = Result<Turn, Error>> + Send + 'static,
    ) -> Self {
        Self { turns: Some(turns.boxed()), is_waiting: true, ..self }
    }

    fn poll_turn(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        while let Some(Poll::Ready(Some(turn))) =
            self.turns.as_mut().map(|turns| turns.poll_next_unpin(cx))
        {
            match turn.inspect_err(|_| *self = Self::of(futures_util::stream::empty()))? {
                Turn::Wait => self.is_waiting = true,
                Turn::GoOn => self.is_waiting = false,
                Turn::StartOver(follow) => *self = Self { turns: self.turns.take(), ..follow },
            }
        }
        if self.is_waiting { Poll::Pending } else { Poll::Ready(Ok(())) }
    }

    /// Shows `inspect` the end of each page, before its first event is yielded.
    pub(crate) fn inspect_pages(self, inspect: impl Fn(Cursor) + Send + 'static) -> Self {
        Self { pages: self.pages.inspect_ok(move |page| inspect(page.next)).boxed(), ..self }
    }

    fn reading<L, F>(
        log: L,
        pattern: Pattern,
        start: Start,
        fetch: impl Fn(Arc<L>, Read) -> F + Copy + Send + 'static,
    ) -> Self
    where
        L: Log + 'static,
        F: Future<Output = Result<Fetched, Error>> + Send + 'static,
    {
        let (log, read) = (Arc::new(log), Read::new(pattern).max_events(PAGE_EVENTS));
        let page_from = move |start: Start, caught_up_at: Option<i64>| {
            let (log, read) = (log.clone(), read.clone().start(start));
            maybe_done(Box::pin(async move {
                if let Some(offset) = caught_up_at {
                    log.wait_past(offset).await?;
                }
                fetch(log, read).await
            }))
        };
        let first = (page_from(start, None), page_from);
        Self::of(futures_util::stream::try_unfold(first, |(mut coming, page_from)| async move {
            (&mut coming).await;
            let Some(page) = Pin::new(&mut coming).take_output().transpose()? else {
                return Ok(None);
            };
            let mut next = page_from(page.next.into(), page.is_last.then_some(page.next.offset));
            if !page.is_last {
                // Sets the engine to work on the next page while this one is used.
                _ = (&mut next).now_or_never();
            }
            Ok(Some((page, (next, page_from))))
        }))
    }

    /// Waits for the next event, and takes with it those that are already at hand.
    pub async fn next_page(&mut self) -> Result<Vec<StreamEvent>, Error> {
        let ended =
            || StorageError::new(StorageErrorKind::Other, "the follower ended at an earlier error");
        let first = self.try_next().await?.ok_or_else(ended)?;
        Ok([first].into_iter().chain(&mut self.events).collect())
    }

    /// The place after all that it has yielded, from which another follower can take over after an
    /// error. It has none until the log has answered once.
    pub fn cursor(&self) -> Option<Cursor> {
        let end = self.page_end?;
        Some(if self.events.len() == 0 { end } else { end.at(self.offset) })
    }
}

impl Stream for Follow {
    type Item = Result<StreamEvent, Error>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.turns.is_some() {
            ready!(self.poll_turn(cx))?;
        }
        loop {
            if let Some(event) = self.events.next() {
                self.offset = event.offset;
                return Poll::Ready(Some(Ok(event)));
            }
            match ready!(self.pages.poll_next_unpin(cx)) {
                Some(page) => {
                    let page = page.inspect_err(|_| self.turns = None)?;
                    self.events = page.events;
                    self.page_end = Some(page.next);
                }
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
