//! How a pass is sent, as opposed to what it holds.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use thalweg_store::Changes;
use thalweg_wire::{limits, write::Write};

use crate::{Error, Guard, Pass, Payload, Report, SeriesInfo, Skipped, Target, stamp};

/// What holds for one submission of a pass.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct SubmitOptions {
    /// How much the pass may change.
    pub guard: Guard,
    /// The token from this very pass's refusal, by which an operator lets it through. With
    /// [`APPROVE_ALL`](Self::APPROVE_ALL), any pass goes through.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approve: Option<String>,
    /// Earlier passes to take back in the same step, as when their file was read in the wrong zone.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[serde(deserialize_with = "limits::at_most::<{ limits::MAX_REPLACED }, _, _>")]
    pub replace: Vec<u64>,
    /// Whether only to report what would happen.
    pub dry_run: bool,
    /// The [`Report::preview`] of what a person has seen. If this would now do anything else, nothing is
    /// written, and the answer is that of a new dry run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previewed: Option<String>,
    /// How many differences the report is to list for each series.
    pub max_differences: usize,
    /// For 24 hours, a pass of the same source with the same key is answered as the first was, and
    /// applies nothing. One with another `content_digest` is an error. So a retry cannot put old data
    /// over a pass that came between.
    #[serde(skip)]
    pub idempotency_key: Option<String>,
    /// Rows to commit with whatever comes of the pass, in which a sender notes how far it has come. If
    /// they [expect](Changes::expect) another revision, it fails with [`Error::Overtaken`]. Only a
    /// store in this process takes them. Such a sender is taken to be no person, so it does not bring back
    /// a file that was undone.
    #[serde(skip)]
    pub checkpoint: Option<Changes>,
    /// For a server: whether the sender may not read the source, and is to get only a
    /// [`Receipt`](crate::Receipt).
    #[serde(skip)]
    #[doc(hidden)]
    pub is_blind: bool,
    /// For a server: whether the sender may not approve, so that the guards can refuse its revert.
    #[serde(skip)]
    #[doc(hidden)]
    pub guards_revert: bool,
    /// The replica's write that a correction comes of.
    #[serde(skip)]
    pub(crate) write: Option<Write>,
}

impl SubmitOptions {
    /// The approval that overrules every guard, as for an archive whose versions are to be kept as they were.
    pub const APPROVE_ALL: &str = "all";

    /// Whether the answer may be that of a dry run, which only tells of what is stored.
    #[doc(hidden)]
    pub fn may_preview(&self) -> bool {
        self.dry_run || self.previewed.is_some()
    }
}

/// A pass with its options, as one JSON object. Each of the two is read back from that by itself.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[doc(hidden)]
pub struct Submission<'a> {
    /// What is sent.
    #[serde(flatten)]
    pub pass: &'a Pass,
    /// How it is sent.
    #[serde(flatten)]
    pub options: &'a SubmitOptions,
}

/// Submits a pass without the series that are `known` to be stored already. If one turns out not to be,
/// it is sent after all. The pass is left whole, so it can be submitted again.
pub async fn submit_changed(
    target: &(impl Target + ?Sized),
    pass: &mut Pass,
    options: &SubmitOptions,
    known: &[SeriesInfo],
) -> Result<Report, Error> {
    stamp(pass)?;
    let mut held_back = hold_back(pass, known);
    let outcome = loop {
        let outcome = target.submit_with(pass, options).await;
        let Err(Error::StaleDigests { series }) = &outcome else { break outcome };
        let stale: HashSet<_> = series.iter().collect();
        let wanted: Vec<_> = held_back.extract_if(.., |held| stale.contains(&held.name)).collect();
        if wanted.is_empty() {
            // The caller skipped these itself, so their readings are not here to send.
            break outcome;
        }
        put_back(pass, wanted);
    };
    put_back(pass, held_back);
    outcome
}

fn hold_back(pass: &mut Pass, known: &[SeriesInfo]) -> Vec<Payload> {
    let digests: HashMap<_, _> =
        known.iter().filter_map(|series| Some((&series.name, series.digest.as_ref()?))).collect();
    let held_back = pass.series.extract_if(.., |payload| match digests.get(&payload.name) {
        Some(&digest) if payload.digest() == Some(digest) => {
            pass.skipped.push(Skipped::new(&payload.name, digest));
            true
        }
        _ => false,
    });
    held_back.collect()
}

fn put_back(pass: &mut Pass, payloads: Vec<Payload>) {
    let names: HashSet<_> = payloads.iter().map(|payload| &payload.name).collect();
    pass.skipped.retain(|skipped| !names.contains(&skipped.name));
    pass.series.extend(payloads);
}
