use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use thalweg_wire::Pattern;

use crate::{
    Amendment, Cause, ColumnPage, CorrectionRecord, Counts, Derivation, Error, Guard, Metadata,
    Operation, Pass, Query, Report, Setting, Span, Status, SubmitOptions, VersionPage,
};

/// Where readings are read back: a store, a server or a replica.
#[async_trait]
pub trait Readings: Send + Sync {
    /// The matching series that have ever had a reading, by name.
    async fn series(&self, pattern: &Pattern) -> Result<Vec<SeriesInfo>, Error>;

    /// One page of a series. [`Query::stream`] reads them all.
    async fn readings(&self, query: &Query) -> Result<VersionPage, Error>;

    /// The same as columns, which may be up to twice as many as were asked for. [`Query::columns`] reads them all.
    async fn columns(&self, query: &Query) -> Result<ColumnPage, Error> {
        Ok(ColumnPage::of(self.readings(query).await?, query.view))
    }
}

/// Where passes go, and their records are kept. [`StoreTarget`](crate::StoreTarget) is one on a store in
/// this process. Every argument and answer can cross a network.
#[async_trait]
pub trait Target: Readings {
    /// Compares a pass with what is stored, and applies it whole unless a guard refuses it.
    async fn submit(&self, pass: &Pass) -> Result<Report, Error> {
        self.submit_with(pass, &SubmitOptions::default()).await
    }

    /// The same, with options.
    async fn submit_with(&self, pass: &Pass, options: &SubmitOptions) -> Result<Report, Error>;

    /// The sources whose names match, by name.
    async fn sources(&self, pattern: &Pattern) -> Result<Vec<SourceInfo>, Error>;

    /// The passes of a source after the one numbered `after`, oldest first. There are at most
    /// `limit`, and none only if there are no more.
    async fn passes(
        &self,
        source: &str,
        after: u64,
        limit: usize,
    ) -> Result<Vec<PassRecord>, Error>;

    /// Does what a person asks, whole or not at all. Of the options, the guard, the approval and the passes
    /// to replace are not used.
    async fn amend(&self, amendment: &Amendment, options: &SubmitOptions) -> Result<Report, Error>;

    /// A source's corrections, the dropped ones too, oldest first.
    async fn corrections(&self, source: &str) -> Result<Vec<CorrectionRecord>, Error>;

    /// What a source's [newest standing refusal](SourceInfo::refused) would do, as a dry run that lists up
    /// to `max_differences` of each series. Its content is kept while it stands, unless it is
    /// [too large](Error::RefusalNotKept).
    async fn review(&self, source: &str, max_differences: usize) -> Result<Report, Error> {
        let review = Operation::Approve { pass: None, token: None, series: Vec::new() };
        let options = SubmitOptions { dry_run: true, max_differences, ..SubmitOptions::default() };
        self.amend(&Amendment::new(source, review), &options).await
    }

    /// Lets through the refused pass that has this token.
    async fn approve(&self, source: &str, token: &str) -> Result<Report, Error> {
        let token = Some(token.to_owned());
        let approval = Operation::Approve { pass: None, token, series: Vec::new() };
        self.amend(&Amendment::new(source, approval), &SubmitOptions::default()).await
    }
}

/// A series as the store has it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct SeriesInfo {
    /// Its name.
    pub name: String,
    /// How many readings it has now.
    pub readings: u64,
    /// The time of the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first: Option<DateTime<Utc>>,
    /// The time of the last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last: Option<DateTime<Utc>>,
    /// The last pass that changed it, unless that was before such numbers were kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed_by: Option<u64>,
    /// What it is.
    #[serde(flatten)]
    pub metadata: Metadata,
    /// The names that it has had, or that were joined to it. Passes may still use them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<String>,
    /// The `content_digest` of the last window sent, if that pass was clean and nothing has been
    /// written to the series since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// Whether only its name is given, since the caller may send it and may not read it. Its count is
    /// then zero, whatever it holds.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withheld: bool,
}

impl SeriesInfo {
    /// A series with this many readings, and no digest.
    pub fn new(name: String, readings: u64) -> Self {
        Self { name, readings, ..Self::default() }
    }
}

/// A source as the store has it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct SourceInfo {
    /// Its name.
    pub name: String,
    /// The last pass that was applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub applied: Option<PassRecord>,
    /// When a pass last brought a new reading, unless that was before such times were kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_new_at: Option<DateTime<Utc>>,
    /// The newest refusal that stands.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refused: Option<PassRecord>,
    /// The numbers of all that stand. Each does until it is approved, rejected, or covered by accepted passes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refusals: Vec<u64>,
    /// How many of its corrections are contested.
    #[serde(default)]
    pub contested: u64,
    /// The guard settings that it remembers.
    #[serde(default, skip_serializing_if = "Guard::is_default")]
    pub guard: Guard,
    /// The numbers of its named passes.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub names: BTreeMap<String, u64>,
    /// What is left of its past, if that has been pruned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pruned: Option<Pruned>,
    /// How it is worked out, if it is derived.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub derivation: Option<Derivation>,
    /// The latest [`Pass::settings`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settings: Option<Value>,
    /// Whether its passes are left out, since the caller may not read its series.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withheld: bool,
}

/// The states of a source that can still be read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Pruned {
    /// Those from this pass on.
    pub before: u64,
    /// And those after these earlier passes, which had names.
    pub except: BTreeSet<u64>,
}

/// What is kept of a pass that was applied or refused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct PassRecord {
    /// Its number.
    pub pass: u64,
    /// How it ended.
    pub status: Status,
    /// When. A later pass never has an earlier time.
    pub at: DateTime<Utc>,
    /// Its [`Pass::label`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// Its [`Pass::cause`].
    #[serde(default)]
    pub cause: Cause,
    /// Its [`Pass::author`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
    /// Its [`Pass::published_at`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub published_at: Option<DateTime<Utc>>,
    /// When it took effect, if that is not when it was stored. See [`since`](Self::since).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effective_at: Option<DateTime<Utc>>,
    /// Its [`Pass::read_with`].
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub read_with: BTreeMap<String, Setting>,
    /// Its [`Pass::window`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<Span>,
    /// Its [`Pass::file_digest`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file_digest: Option<String>,
    /// The passes that it undid or replaced.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub takes_back: Vec<u64>,
    /// The shortest span that holds every reading that it wrote or withdrew, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub touched: Option<Span>,
    /// What it did, or would have done.
    #[serde(flatten)]
    pub counts: Counts,
    /// What the guards held against it. An applied pass has reasons only if it was approved.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<String>,
    /// If it was refused, the token that would have let it through.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approve: Option<String>,
}

impl PassRecord {
    /// The time from which its state stood: when its source published it, if that is known, or else when it
    /// was stored. A later pass never has an earlier one, and a refused pass has that of the pass before.
    pub fn since(&self) -> DateTime<Utc> {
        self.effective_at.unwrap_or(self.at)
    }
}
