//! The receipts that a pipeline holds, and what each answer from the feed means for them.

use std::{collections::BTreeMap, sync::Arc};

use tokio::task::AbortHandle;

use super::{Failure, PipelineError, Summary};
use crate::{Feed, FeedError, FeedErrorKind, Receipt};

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
    Running(AbortHandle),
    /// Its handler has succeeded, and it awaits the commit.
    Produced,
    /// The feed has asked for this to be sent again.
    Settling(Settlement),
}

#[derive(Clone)]
pub(super) enum Settlement {
    Acknowledge,
    Fail(String),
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

    pub(super) fn started(&mut self, receipt: Receipt, handler: AbortHandle) {
        self.held.insert(receipt, Progress::Running(handler));
    }

    pub(super) fn produced(&mut self, receipt: Receipt) {
        self.held.insert(receipt, Progress::Produced);
    }

    pub(super) fn running(&self) -> Vec<Receipt> {
        self.held
            .iter()
            .filter(|(_, progress)| matches!(progress, Progress::Running(_)))
            .map(|(receipt, _)| *receipt)
            .collect()
    }

    /// Settles a unit by how its last step ended.
    pub(super) fn conclude(&mut self, receipt: Receipt, outcome: Result<(), Failure>) {
        let settlement = match outcome {
            Ok(()) => Settlement::Acknowledge,
            Err(Failure { reason, halts: false }) => Settlement::Fail(reason),
            Err(Failure { reason, halts: true }) => {
                self.error.get_or_insert(PipelineError::Halted(reason));
                Settlement::HandBack
            }
        };
        self.settle(receipt, settlement);
    }

    /// Does nothing if the unit has been lost meanwhile.
    pub(super) fn settle(&mut self, receipt: Receipt, settlement: Settlement) {
        if self.release(receipt).is_none() {
            return;
        }
        let (answer, count) = match &settlement {
            Settlement::Acknowledge => (self.feed.acknowledge(receipt), &mut self.summary.done),
            Settlement::Fail(reason) => (self.feed.fail(receipt, reason), &mut self.summary.failed),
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
                        handler.abort();
                    }
                    self.lost(error);
                }
                _ => {}
            }
        }
    }

    /// Leaves a unit to come again.
    pub(super) fn abandon(&mut self, receipt: Receipt) {
        self.summary.lost += u64::from(self.release(receipt).is_some());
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
