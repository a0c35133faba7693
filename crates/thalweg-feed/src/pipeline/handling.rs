//! The task of one handler or commit.

use std::{future::poll_fn, panic::AssertUnwindSafe, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use tokio::{
    runtime::{Handle, RuntimeFlavor},
    sync::watch,
    task::block_in_place,
    time::timeout,
};

use super::Failure;

pub(super) type Work<T> = BoxFuture<'static, Result<T, Failure>>;

/// Work that may have to wait until a service is ready for it.
pub(super) enum Start<T> {
    Now(Work<T>),
    Later(BoxFuture<'static, Work<T>>),
}

/// What a pipeline wants of a handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    Working,
    Stopping,
    Cancelled,
}

/// Gives `None` if it is cancelled first. Either way, nothing of an attempt that did not succeed is still
/// running when this ends.
pub(super) async fn attempt<T>(
    start: Start<T>,
    limit: Option<Duration>,
    phase: watch::Sender<Phase>,
) -> Option<Result<T, Failure>> {
    let mut own = phase.subscribe();
    let work = match start {
        Start::Now(work) => work,
        // The wait is no part of its time, and a stop does not sit it out.
        Start::Later(waiting) => tokio::select! {
            biased;
            () = own.wait_for(|phase| *phase != Phase::Working).map(drop) => return None,
            work = waiting => work,
        },
    };
    let outcome = tokio::select! {
        biased;
        () = own.wait_for(|phase| *phase == Phase::Cancelled).map(drop) => None,
        outcome = contained(work, limit) => Some(outcome),
    };
    drop(own);
    if !matches!(outcome, Some(Ok(_))) {
        // Each clone of the job holds a receiver, and a thread that has one cannot be cancelled.
        phase.send_replace(Phase::Cancelled);
        phase.closed().await;
    }
    outcome
}

/// Runs a user's code so that it harms nothing else by panicking, hanging or blocking.
pub(super) async fn contained<T>(mut work: Work<T>, limit: Option<Duration>) -> Result<T, Failure> {
    // Code that blocks the runtime's own threads would hold up the renewals. Its lease would lapse, and another
    // worker would run the unit beside it.
    let has_threads = Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread;
    let apart = poll_fn(|cx| match has_threads {
        true => block_in_place(|| work.poll_unpin(cx)),
        false => work.poll_unpin(cx),
    });
    let caught = AssertUnwindSafe(apart).catch_unwind();
    let caught =
        caught.map(|outcome| outcome.unwrap_or_else(|panic| Err(Failure::of_panic(panic))));
    let Some(limit) = limit else { return caught.await };
    let late = |_| Err(Failure::new(format_args!("timed out after {limit:?}")));
    timeout(limit, caught).await.unwrap_or_else(late)
}
