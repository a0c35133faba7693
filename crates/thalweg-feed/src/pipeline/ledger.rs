//! The receipts that a pipeline holds, and what each answer from the feed means for them.

use std::{collections::BTreeMap, sync::Arc};

use tokio::sync::watch;

use super::{Failure, PipelineError, Summary, failure::Sequel, handling::Phase};
use crate::{Feed, FeedError, FeedErrorKind, Receipt, Retry};

pub(super) struct Ledger {
    pub(super) feed: Arc<dyn Feed>,
    held: BTreeMap<Receipt, Progress>,
    /// How many of those are `Settling`.
    unsettled: usize,
    pub(super) summary: Summary,
    /// The first reason to stop unasked.
    pub(super) error: Option<PipelineError>,
    /// Whether the feed has failed for good, so that more work would be in vain.
    pub(super) is_broken: bool,
}

enum Progress {
    Running(watch::Sender<Phase>),
    /// Its handler has succeeded, and it awaits the commit.
    Produced,
    /// The feed has asked for this to be sent again.
    Settling(Settlement),
}

#[derive(Clone)]
enum Settlement {
    Acknowledge,
    Fail(String, Retry),
    HandBack,
}

impl Ledger {
    pub(super) fn new(feed: Arc<dyn Feed>) -> Self {
        Self {
            feed,
            held: BTreeMap::new(),
            unsettled: 0,
            summary: Summary::default(),
            error: None,
            is_broken: false,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.held.len()
    }

    pub(super) fn holds(&self, receipt: Receipt) -> bool {
        self.held.contains_key(&receipt)
    }

    pub(super) fn has_unsettled(&self) -> bool {
        self.unsettled > 0
    }

    pub(super) fn started(&mut self, receipt: Receipt, handler: watch::Sender<Phase>) {
        self.held.insert(receipt, Progress::Running(handler));
    }

    pub(super) fn produced(&mut self, receipt: Receipt) {
        self.held.insert(receipt, Progress::Produced);
    }

    pub(super) fn running(&self) -> impl Iterator<Item = &watch::Sender<Phase>> {
        self.held.values().filter_map(|progress| match progress {
            Progress::Running(handler) => Some(handler),
            _ => None,
        })
    }

    /// Tells the handlers that are running. None is told to go back to an earlier phase.
    pub(super) fn signal(&self, phase: Phase) {
        self.running().for_each(|handler| handler.send_modify(|now| *now = phase.max(*now)));
    }

    /// Settles a unit by how its last step ended.
    pub(super) fn conclude(&mut self, receipt: Receipt, outcome: Result<(), Failure>) {
        let settlement = match outcome {
            Ok(()) => Settlement::Acknowledge,
            Err(Failure { reason, sequel: Sequel::Retry(retry) }) => {
                Settlement::Fail(reason, retry)
            }
            Err(Failure { reason, sequel: Sequel::Halt }) => {
                self.error.get_or_insert(PipelineError::Halted(reason));
                Settlement::HandBack
            }
        };
        self.settle(receipt, settlement);
    }

    /// Does nothing if the unit has been lost meanwhile.
    fn settle(&mut self, receipt: Receipt, settlement: Settlement) {
        if self.release(receipt).is_none() {
            return;
        }
        let (answer, count) = match &settlement {
            Settlement::Acknowledge => (self.feed.acknowledge(receipt), &mut self.summary.done),
            Settlement::Fail(reason, Retry::Backoff) => {
                (self.feed.fail(receipt, reason), &mut self.summary.failed)
            }
            Settlement::Fail(reason, retry @ Retry::Uncounted(_)) => {
                (self.feed.fail_with(receipt, reason, *retry), &mut self.summary.handed_back)
            }
            Settlement::Fail(reason, retry) => {
                (self.feed.fail_with(receipt, reason, *retry), &mut self.summary.failed)
            }
            Settlement::HandBack => (self.feed.hand_back(receipt), &mut self.summary.handed_back),
        };
        match answer {
            Ok(()) => *count += 1,
            Err(error) if error.kind == FeedErrorKind::Retryable => {
                self.held.insert(receipt, Progress::Settling(settlement));
                self.unsettled += 1;
            }
            Err(error) => self.lost(error),
        }
    }

    pub(super) fn settle_again(&mut self) {
        let waiting = self.held.iter().filter_map(|(receipt, held)| match held {
            Progress::Settling(settlement) => Some((*receipt, settlement.clone())),
            _ => None,
        });
        for (receipt, settlement) in waiting.collect::<Vec<_>>() {
            self.settle(receipt, settlement);
        }
    }

    pub(super) fn renew_all(&mut self) {
        for receipt in self.held.keys().copied().collect::<Vec<_>>() {
            match self.feed.renew(receipt) {
                Err(error) if error.kind != FeedErrorKind::Retryable => {
                    if let Some(Progress::Running(handler)) = self.release(receipt) {
                        handler.send_replace(Phase::Cancelled);
                    }
                    self.lost(error);
                }
                _ => {}
            }
        }
    }

    /// Lets go of a unit whose handler was cancelled.
    pub(super) fn give_back(&mut self, receipt: Receipt) {
        if self.feed.hands_back() {
            self.settle(receipt, Settlement::HandBack);
        } else {
            self.summary.lost += u64::from(self.release(receipt).is_some());
        }
    }

    pub(super) fn break_off(&mut self, error: FeedError) {
        self.is_broken = true;
        self.error.get_or_insert(PipelineError::Feed(error));
    }

    fn release(&mut self, receipt: Receipt) -> Option<Progress> {
        self.held.remove(&receipt).inspect(|progress| {
            self.unsettled -= usize::from(matches!(progress, Progress::Settling(_)))
        })
    }

    fn lost(&mut self, error: FeedError) {
        tracing::warn!(%error, "a unit was lost, and will be delivered again");
        self.summary.lost += 1;
        if error.kind == FeedErrorKind::Fatal {
            self.break_off(error);
        }
    }
}
