//! Keeping hold of a consumer while it is followed.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures_timer::Delay;
use futures_util::{FutureExt, Stream};

use crate::{Consumer, ConsumerChange, Error, Follow, Log};

/// What a follower is to do next.
pub(crate) enum Turn {
    Wait,
    GoOn,
    /// Another has moved the consumer meanwhile, so this takes the follower's place.
    StartOver(Follow),
}

/// One follower's hold, which it lets go of when it is dropped.
pub(crate) struct Holding<L: Log> {
    pub(crate) consumer: Consumer<L>,
    pub(crate) holder: Arc<str>,
    /// The last holder of the same handle, which need not be waited for.
    pub(crate) replaces: Option<Arc<str>>,
    /// When the last renewal that succeeded was asked for.
    pub(crate) renewed_at: Option<Instant>,
}

impl<L: Log + Clone + 'static> Holding<L> {
    /// For a follower that begins by waiting. It must look here before each event: time passes while its
    /// caller works, and no task of ours is running then.
    pub(crate) fn turns(self) -> impl Stream<Item = Result<Turn, Error>> + Send {
        futures_util::stream::try_unfold((self, false), async |(mut holding, is_going)| {
            let turn = match holding.renewed_at.filter(|_| is_going) {
                Some(at) => {
                    Delay::new((holding.consumer.lease / 3).saturating_sub(at.elapsed())).await;
                    Turn::Wait
                }
                None => holding.renew().await?,
            };
            Ok(Some((turn, (holding, !is_going))))
        })
    }

    async fn renew(&mut self) -> Result<Turn, Error> {
        let lease = self.consumer.lease;
        let mut asked_at = Instant::now();
        let mut may_have_lapsed = false;
        while !self.consumer.hold_as(&self.holder, self.replaces.as_deref()).await? {
            may_have_lapsed = true;
            Delay::new((lease / 3).min(Duration::from_secs(1))).await;
            asked_at = Instant::now();
        }
        may_have_lapsed |= self.renewed_at.replace(asked_at).is_none_or(|at| at.elapsed() >= lease);
        let moved = if may_have_lapsed { self.consumer.follow_if_moved().await? } else { None };
        Ok(moved.map_or(Turn::GoOn, Turn::StartOver))
    }
}

impl<L: Log> Drop for Holding<L> {
    fn drop(&mut self) {
        if self.renewed_at.is_some() {
            // One poll sets an engine to it. If that comes to nothing, the hold runs out.
            let release = ConsumerChange::Release { holder: self.holder.to_string() };
            _ = self.consumer.change(release).now_or_never();
        }
    }
}
