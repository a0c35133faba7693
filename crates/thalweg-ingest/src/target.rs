use std::collections::BTreeMap;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use thalweg_wire::Pattern;

use crate::{
    Cause, Counts, Error, Pass, Query, Report, Setting, Span, Status, SubmitOptions, VersionPage,
};

/// Where readings are read back: a store, a server or a replica.
#[async_trait]
pub trait Readings: Send + Sync {
    /// The matching series that have ever had a reading, by name.
    async fn series(&self, pattern: &Pattern) -> Result<Vec<SeriesInfo>, Error>;

    /// One page of a series. [`Query::stream`] reads them all.
    async fn readings(&self, query: &Query) -> Result<VersionPage, Error>;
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

    /// What a source's [standing refusal](SourceInfo::refused) would do, as a dry run that lists up
    /// to `max_differences` of each series. Its content is kept until a later pass supersedes it,
    /// unless it is [too large](Error::RefusalNotKept).
    async fn review(&self, source: &str, max_differences: usize) -> Result<Report, Error>;

    /// Submits that kept pass again, with the token from its refusal or its review.
    async fn approve(&self, source: &str, token: &str) -> Result<Report, Error>;

    /// Brings a source back to its readings and its settings just after the pass numbered `to`, as a new
    /// pass that erases no history. Naming the state approves of what it lacks, so no guard refuses it.
    async fn revert(
        &self,
        source: &str,
        to: u64,
        author: Option<&str>,
        options: &SubmitOptions,
    ) -> Result<Report, Error>;
}

/// A series as the store has it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct SeriesInfo {
    /// Its name.
    pub name: String,
    /// How many readings it has now.
    pub readings: u64,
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
        Self { name, readings, digest: None, withheld: false }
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
    /// Its last pass, if that was refused and nothing has been accepted since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refused: Option<PassRecord>,
    /// The latest [`Pass::settings`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settings: Option<Value>,
    /// Whether its passes are left out, since the caller may not read its series.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withheld: bool,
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
    /// Its [`Pass::read_with`].
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub read_with: BTreeMap<String, Setting>,
    /// Its [`Pass::window`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<Span>,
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

/// A watched file that could not be ingested.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct UnreadableFile {
    /// The source that it is of.
    pub source: String,
    /// Its name.
    pub file: String,
    /// What is wrong with it.
    pub error: String,
}

impl UnreadableFile {
    /// The file of this source and name, and what is wrong with it.
    pub fn new(source: String, file: String, error: String) -> Self {
        Self { source, file, error }
    }
}
