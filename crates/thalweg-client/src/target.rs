use std::time::Duration;

use async_trait::async_trait;
use thalweg_api::{
    UnreadableFile,
    body::{Approval, Matching, PassesQuery, ReadingsQuery, RefusalQuery},
};
use thalweg_ingest::{
    Error, Pass, PassRecord, Pattern, Query, Report, SeriesInfo, SourceInfo, Target, VersionPage,
    View,
};
use thalweg_wire::limits;

use crate::Client;

/// Enough to upload a pass, wait for its turn and store it.
const PASS_TIMEOUT: Duration = Duration::from_mins(30);

impl Client {
    /// The watched files that could not be ingested, of the sources that the token may see.
    pub async fn unreadable_files(&self) -> Result<Vec<UnreadableFile>, Error> {
        Ok(self.get("unreadable", &()).json().await?)
    }
}

/// If the answer to a pass is lost, the retry finds its work done and reports it unchanged.
#[async_trait]
impl Target for Client {
    async fn submit(&self, pass: &Pass) -> Result<Report, Error> {
        let call = self.post("passes", &()).body_within(limits::MAX_INGEST_BODY_BYTES, pass);
        Ok(call.repeatable().timeout(PASS_TIMEOUT).json().await?)
    }

    async fn series(&self, pattern: &Pattern) -> Result<Vec<SeriesInfo>, Error> {
        Ok(self.get("series", &Matching { pattern: pattern.clone() }).json().await?)
    }

    async fn readings(&self, query: &Query) -> Result<VersionPage, Error> {
        let path = if query.view == View::History { "history" } else { "readings" };
        Ok(self.get(path, &ReadingsQuery::from(query)).json().await?)
    }

    async fn sources(&self, pattern: &Pattern) -> Result<Vec<SourceInfo>, Error> {
        Ok(self.get("sources", &Matching { pattern: pattern.clone() }).json().await?)
    }

    async fn passes(
        &self,
        source: &str,
        after: u64,
        limit: usize,
    ) -> Result<Vec<PassRecord>, Error> {
        let query =
            PassesQuery { source: source.to_owned(), after: Some(after), limit: Some(limit) };
        Ok(self.get("passes", &query).json().await?)
    }

    async fn review(&self, source: &str, max_differences: usize) -> Result<Report, Error> {
        let query =
            RefusalQuery { source: source.to_owned(), max_differences: Some(max_differences) };
        Ok(self.get("refusal", &query).timeout(PASS_TIMEOUT).json().await?)
    }

    async fn approve(&self, source: &str, token: &str) -> Result<Report, Error> {
        let approval = Approval { source: source.to_owned(), approve: token.to_owned() };
        Ok(self.post("approve", &()).body(&approval).timeout(PASS_TIMEOUT).json().await?)
    }
}
