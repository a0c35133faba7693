use std::{
    collections::VecDeque,
    future::poll_fn,
    sync::Arc,
    task::{Poll, Waker},
    vec,
};

use thalweg_log::{Cursor, Error, Read, Start, StreamEvent, engine};

use crate::Bus;

/// How much may wait for one subscriber.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
#[non_exhaustive]
pub struct Inbox {
    /// 1,024 by default.
    pub max_events: usize,
    /// Of payloads. 4 MiB by default.
    pub max_bytes: usize,
}

impl Default for Inbox {
    fn default() -> Self {
        Self { max_events: 1024, max_bytes: 4 << 20 }
    }
}

impl Inbox {
    /// Bounds it in events.
    pub fn max_events(self, max_events: usize) -> Self {
        Self { max_events, ..self }
    }

    /// Bounds it in bytes.
    pub fn max_bytes(self, max_bytes: usize) -> Self {
        Self { max_bytes, ..self }
    }
}

/// The bus's side of a subscriber.
pub(crate) struct Seat {
    /// What it wants, in pages no larger than its inbox.
    pub(crate) read: Read,
    pub(crate) station: Option<String>,
    waiting: VecDeque<Arc<StreamEvent>>,
    bytes: usize,
    /// The subscriber has everything up to here from the log, or wants none of it.
    has_through: Cursor,
    /// Where it must go on from in the log. Until it has, the inbox takes nothing, or there would
    /// be a gap.
    behind: Option<Start>,
    waker: Option<Waker>,
}

impl Seat {
    /// Returns whether the subscriber takes the event.
    pub(crate) fn offer(&mut self, event: &Arc<StreamEvent>) -> bool {
        if event.offset <= self.has_through.offset {
            return true;
        } else if self.waiting.len() >= self.read.max_events
            || self.bytes + event.payload.len() > self.read.max_bytes
        {
            self.fall_behind(event.offset - 1);
        } else if self.behind.is_none() {
            self.waiting.push_back(event.clone());
            self.bytes += event.payload.len();
            self.waker.take().into_iter().for_each(Waker::wake);
        }
        self.behind.is_none()
    }

    fn take(&mut self) -> Option<Arc<StreamEvent>> {
        self.waiting.pop_front().inspect(|event| self.bytes -= event.payload.len())
    }

    /// The inbox has had everything up to `offset`, and will get no more.
    pub(crate) fn fall_behind(&mut self, offset: i64) {
        let offset = offset.max(self.has_through.offset);
        self.behind.get_or_insert(self.has_through.at(offset).into());
        self.waker.take().into_iter().for_each(Waker::wake);
    }

    /// The subscriber has read the log up to `cursor`, and the bus has offered up to `offered`.
    fn has_read(&mut self, cursor: Cursor, offered: i64) {
        self.has_through = cursor;
        self.behind = (cursor.offset < offered).then_some(cursor.into());
    }
}

/// Every event that matches a pattern, once each and in order. Dropping it unsubscribes.
#[derive(Debug)]
pub struct Subscriber {
    bus: Bus,
    seat: u64,
    /// A page that it has read from the log itself, which is no larger than its inbox.
    page: vec::IntoIter<StreamEvent>,
}

impl Subscriber {
    pub(crate) fn new(bus: Bus, station: Option<String>, read: Read) -> Self {
        let start = read.start;
        let (waiting, behind) = (VecDeque::new(), Some(start));
        let mut seat = Seat {
            read,
            station,
            waiting,
            bytes: 0,
            has_through: Cursor::new(0, 0),
            behind,
            waker: None,
        };
        let mut audience = bus.shared.audience.lock();
        if start != Start::Oldest {
            seat.has_read(engine::resolve(start, 0), audience.offered);
        }
        audience.joined += 1;
        let number = audience.joined;
        audience.seats.insert(number, seat);
        drop(audience);
        Self { bus, seat: number, page: Vec::new().into_iter() }
    }

    /// Waits for the next event. Dropping the future loses none.
    ///
    /// It fails only if it must read the log and that fails it, as when what it missed was trimmed, or
    /// the log has lost events that it had.
    pub async fn next(&mut self) -> Result<Arc<StreamEvent>, Error> {
        loop {
            if let Some(event) = self.page.next() {
                return Ok(Arc::new(event));
            }
            let from_inbox = poll_fn(|cx| {
                self.with_seat(|seat, _| match (seat.take(), seat.behind) {
                    (Some(event), _) => Poll::Ready(Ok(event)),
                    (None, Some(start)) => Poll::Ready(Err(seat.read.clone().start(start))),
                    (None, None) => {
                        seat.waker = Some(cx.waker().clone());
                        Poll::Pending
                    }
                })
            });
            let page = match from_inbox.await {
                Ok(event) => return Ok(event),
                Err(read) => self.bus.shared.store.read(read).await?,
            };
            self.with_seat(|seat, offered| seat.has_read(page.next, offered));
            self.page = page.events.into_iter();
        }
    }

    /// The next event, if it is already at hand.
    pub fn next_ready(&mut self) -> Option<Arc<StreamEvent>> {
        self.page.next().map(Arc::new).or_else(|| self.with_seat(|seat, _| seat.take()))
    }

    fn with_seat<T>(&self, work: impl FnOnce(&mut Seat, i64) -> T) -> T {
        let audience = &mut *self.bus.shared.audience.lock();
        work(
            audience.seats.get_mut(&self.seat).expect("a seat lasts as long as its subscriber"),
            audience.offered,
        )
    }
}

impl Drop for Subscriber {
    fn drop(&mut self) {
        // Dropped once unlocked, since its waker may own another subscriber.
        let seat = self.bus.shared.audience.lock().seats.remove(&self.seat);
        drop(seat);
    }
}
