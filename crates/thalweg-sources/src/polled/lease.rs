//! The right to fetch a source, which lapses if its holder dies.
//!
//! It only spares the source a second request. What keeps an old reply from being put over a newer one is the
//! checkpoint, which the pass expects to be as it was before the fetch.

use std::{pin::pin, time::Duration};

use chrono::{DateTime, Utc};
use futures::future::{Either, select};
use tokio::time::sleep;

use crate::{
    Intake,
    schedule::after,
    state::{Lease, Polling},
};

pub(super) const LENGTH: Duration = Duration::from_secs(30);
const RENEW_EVERY: Duration = Duration::from_secs(10);
/// How soon one that is held is asked for again.
pub(super) const ASK_AGAIN: Duration = Duration::from_secs(1);

/// Takes it, unless another holds it.
pub(super) fn take(polling: &mut Polling, holder: &str, now: DateTime<Utc>) -> bool {
    // One that ends further off than any could was taken before the clock was set back.
    let is_live = |lease: &Lease| now < lease.until && lease.until <= after(now, LENGTH * 2);
    if polling.lease.as_ref().is_some_and(|lease| lease.holder != holder && is_live(lease)) {
        return false;
    }
    polling.lease = Some(Lease { holder: holder.to_owned(), until: after(now, LENGTH) });
    true
}

pub(super) async fn renewed_during<T>(
    work: impl Future<Output = T>,
    intake: &Intake,
    source: &str,
    holder: &str,
) -> T {
    let renewing = async {
        loop {
            sleep(RENEW_EVERY).await;
            // If this fails the lease may lapse, which costs no more than a second fetch.
            let renewal = intake.update(source, |state| {
                if let Some(lease) =
                    state.polling.lease.as_mut().filter(|lease| lease.holder == holder)
                {
                    lease.until = after(intake.now(), LENGTH);
                }
            });
            _ = renewal.await;
        }
    };
    match select(pin!(work), pin!(renewing)).await {
        Either::Left((done, _)) | Either::Right((done, _)) => done,
    }
}
