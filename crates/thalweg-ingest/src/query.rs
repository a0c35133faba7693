use chrono::{DateTime, Utc};
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use serde::{Deserialize, Serialize};

use crate::{Error, Reading, ReadingVec, Readings, Span};

/// A request for one page of a series, in the order of time, replicate and pass.
///
/// All its pages are of one state, whatever commits between them. For several series of one state, see
/// [`snapshot`](crate::snapshot).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Query {
    /// The series.
    pub series: String,
    /// The instants wanted.
    pub span: Span,
    /// Which versions of each reading are wanted.
    pub view: View,
    /// Whether to give what the source said, without corrections and valid ranges.
    pub raw: bool,
    /// The `next` of the page before.
    pub after: Option<String>,
    /// The most versions to return.
    pub limit: usize,
}

/// Which versions of its readings a series shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum View {
    /// Those that stand when the first page is read.
    #[default]
    Current,
    /// Those that stood just after this pass. It is an error if the source has not come that far.
    AsOf(u64),
    /// Those that stood after the last pass [in effect](crate::PassRecord::since) before this time.
    Before(DateTime<Utc>),
    /// All that there have been when the first page is read.
    History,
    /// The first that the source sent of each reading, in a pass that has not been taken back.
    FirstRelease,
}

impl Query {
    /// The current readings of a series, 10,000 to a page.
    pub fn new(series: impl Into<String>) -> Self {
        Self {
            series: series.into(),
            span: Span::ALL,
            view: View::Current,
            raw: false,
            after: None,
            limit: 10_000,
        }
    }

    /// Keeps to `span`.
    #[must_use]
    pub fn within(mut self, span: Span) -> Self {
        self.span = span;
        self
    }

    /// Chooses the versions.
    #[must_use]
    pub fn view(mut self, view: View) -> Self {
        self.view = view;
        self
    }

    /// Asks for what the source said, without corrections and valid ranges.
    #[must_use]
    pub fn raw(mut self) -> Self {
        self.raw = true;
        self
    }

    /// Bounds the page.
    #[must_use]
    pub fn limit(mut self, limit: usize) -> Self {
        self.limit = limit;
        self
    }

    /// Every version that the query selects, fetched from `target` a page at a time.
    pub fn stream<T: Readings + ?Sized>(self, target: &T) -> BoxStream<'_, Result<Version, Error>> {
        let pages = futures::stream::try_unfold(Some(self), move |query| async move {
            let Some(query) = query else { return Ok::<_, Error>(None) };
            let VersionPage { versions, next, .. } = target.readings(&query).await?;
            let next = next.map(|after| Self { after: Some(after), ..query });
            Ok(Some((futures::stream::iter(versions).map(Ok), next)))
        });
        pages.try_flatten().boxed()
    }

    /// Every page of the query, as [columns](Readings::columns).
    pub fn columns<T: Readings + ?Sized>(
        self,
        target: &T,
    ) -> BoxStream<'_, Result<ColumnPage, Error>> {
        let pages = futures::stream::try_unfold(Some(self), move |query| async move {
            let Some(query) = query else { return Ok(None) };
            let page = target.columns(&query).await?;
            let next = page.next.clone().map(|after| Self { after: Some(after), ..query });
            Ok(Some((page, next)))
        });
        pages.boxed()
    }
}

/// A reading as one pass wrote it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Version {
    /// The reading.
    #[serde(flatten)]
    pub reading: Reading,
    /// The pass that wrote it.
    pub pass: u64,
    /// The pass that changed or withdrew it, unless it still stands.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub superseded_by: Option<u64>,
}

impl Version {
    /// Whether it was ever the reading, and does not only bear a withdrawal.
    pub(crate) fn has_stood(&self) -> bool {
        self.superseded_by != Some(self.pass)
    }
}

/// The answer to a [`Query`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct VersionPage {
    /// The versions. There may be none even though pages follow.
    pub versions: Vec<Version>,
    /// What to put in [`Query::after`] for the next page, unless this is the last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    /// The pass just after which the series stood like this. Read the source's other series as of it,
    /// and they agree with this one. A replica has no passes, and gives none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub as_of: Option<u64>,
}

/// The answer to a [`Query`] as columns, which for many readings is far quicker than a [`VersionPage`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ColumnPage {
    /// The readings. Of a history, those that stand. There may be none even though pages follow.
    pub readings: ReadingVec,
    /// Of a history, the versions that were superseded and at least those that superseded them.
    pub revised: Vec<Version>,
    /// What to put in [`Query::after`] for the next page, unless this is the last.
    pub next: Option<String>,
}

impl ColumnPage {
    pub(crate) fn of(page: VersionPage, view: View) -> Self {
        let stands = |version: &&Version| view != View::History || version.superseded_by.is_none();
        let readings = page.versions.iter().filter(stands).map(|one| one.reading.clone()).collect();
        let revised = if view == View::History { page.versions } else { Vec::new() };
        Self { readings, revised, next: page.next }
    }
}
