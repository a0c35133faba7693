use std::{
    fmt,
    pin::Pin,
    task::{Context, Poll, ready},
};

use futures_channel::oneshot;
use futures_util::FutureExt;

use crate::{FeedError, FeedErrorKind};

/// Settles once a unit is stored or refused, or once a feed has closed.
pub type Confirmation = Pending<()>;

/// Settles with a count of units.
pub type DepthReading = Pending<u64>;

type Observer<T> = Box<dyn FnOnce(&Result<T, FeedError>) + Send + Sync>;

/// An answer that a feed will give later. Await it, or [`poll`](Self::poll) it.
///
/// If the feed drops its half without answering, the answer is [`FeedErrorKind::Retryable`].
#[must_use = "only this says whether the call succeeded"]
pub struct Pending<T> {
    receiver: oneshot::Receiver<Result<T, FeedError>>,
    answer: Option<Result<T, FeedError>>,
    observers: Vec<Observer<T>>,
}

/// A feed's half of a [`Pending`].
#[derive(Debug)]
pub struct Settler<T>(oneshot::Sender<Result<T, FeedError>>);

impl<T> Settler<T> {
    /// Gives the answer.
    pub fn settle(self, answer: Result<T, FeedError>) {
        _ = self.0.send(answer);
    }
}

impl<T: Clone> Pending<T> {
    /// An answer to come, and the half that gives it.
    pub fn channel() -> (Settler<T>, Self) {
        let (sender, receiver) = oneshot::channel();
        (Settler(sender), Self { receiver, answer: None, observers: Vec::new() })
    }

    /// An answer that is known already.
    pub fn settled(answer: Result<T, FeedError>) -> Self {
        let (settler, pending) = Self::channel();
        settler.settle(answer);
        pending
    }

    /// The answer, if it has come. Asking again gives the same.
    pub fn poll(&mut self) -> Option<Result<T, FeedError>> {
        match self.receiver.try_recv().transpose() {
            Some(received) => Some(self.keep(received)),
            None => self.answer.clone(),
        }
    }

    /// Has `observer` see the answer when the caller first does.
    #[cfg(feature = "metrics")]
    pub(crate) fn observed(
        mut self,
        observer: impl FnOnce(&Result<T, FeedError>) + Send + Sync + 'static,
    ) -> Self {
        self.observers.push(Box::new(observer));
        self
    }

    fn keep(
        &mut self,
        received: Result<Result<T, FeedError>, oneshot::Canceled>,
    ) -> Result<T, FeedError> {
        let unanswered =
            |_| Err(FeedError::new(FeedErrorKind::Retryable, "the feed ended before it answered"));
        let answer = self.answer.get_or_insert_with(|| received.unwrap_or_else(unanswered));
        self.observers.drain(..).for_each(|observer| observer(answer));
        answer.clone()
    }
}

impl<T: Clone + Unpin> Future for Pending<T> {
    type Output = Result<T, FeedError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let received = ready!(self.receiver.poll_unpin(cx));
        Poll::Ready(self.keep(received))
    }
}

impl<T: fmt::Debug> fmt::Debug for Pending<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").field("answer", &self.answer).finish_non_exhaustive()
    }
}
