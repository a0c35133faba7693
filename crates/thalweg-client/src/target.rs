use std::time::Duration;

use async_trait::async_trait;
use thalweg_api::body::{Amend, Matching, OfSource, PassesQuery, ReadingsQuery};
use thalweg_ingest::{
    Amendment, CorrectionRecord, Error, Health, Pass, PassRecord, Pattern, Query, Readings, Report,
    SeriesInfo, SourceInfo, Submission, SubmitOptions, Target, VersionPage, View,
};
use thalweg_log::engine::random_key;
use thalweg_wire::limits;

use crate::{Client, call::Call};

/// Enough to upload a pass, wait for its turn and store it.
const PASS_TIMEOUT: Duration = Duration::from_mins(30);

impl Client {
    /// How the matching sources are doing, of those that the token may see.
    pub async fn health(&self, pattern: &Pattern) -> Result<Vec<Health>, Error> {
        Ok(self.get("status", &Matching { pattern: pattern.clone() }).json().await?)
    }

    /// A write that makes a pass. It carries a key, so however often it is sent, it applies once.
    fn pass(&self, path: &str, options: &SubmitOptions) -> Result<Call<'_>, Error> {
        if options.checkpoint.is_some() {
            return Err(thalweg_wire::Error::Rejected("a server takes no checkpoint".into()).into());
        }
        let key = options.idempotency_key.clone().map_or_else(random_key, Ok)?;
        Ok(self.post(path, &()).header("idempotency-key", &key).repeatable().timeout(PASS_TIMEOUT))
    }
}

#[async_trait]
impl Readings for Client {
    async fn series(&self, pattern: &Pattern) -> Result<Vec<SeriesInfo>, Error> {
        Ok(self.get("series", &Matching { pattern: pattern.clone() }).json().await?)
    }

    async fn readings(&self, query: &Query) -> Result<VersionPage, Error> {
        let path = if query.view == View::History { "history" } else { "readings" };
        Ok(self.get(path, &ReadingsQuery::from(query)).json().await?)
    }
}

#[async_trait]
impl Target for Client {
    async fn submit_with(&self, pass: &Pass, options: &SubmitOptions) -> Result<Report, Error> {
        let call = self.pass("passes", options)?;
        Ok(call
            .body_within(limits::MAX_INGEST_BODY_BYTES, &Submission { pass, options })
            .json()
            .await?)
    }

    async fn amend(&self, amendment: &Amendment, options: &SubmitOptions) -> Result<Report, Error> {
        let body = Amend {
            source: amendment.source.clone(),
            operation: amendment.operation.clone(),
            author: amendment.author.clone(),
            dry_run: options.dry_run,
            previewed: options.previewed.clone(),
            max_differences: options.max_differences,
        };
        Ok(self.pass("amendments", options)?.body(&body).json().await?)
    }

    async fn corrections(&self, source: &str) -> Result<Vec<CorrectionRecord>, Error> {
        Ok(self.get("corrections", &OfSource { source: source.to_owned() }).json().await?)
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
}
