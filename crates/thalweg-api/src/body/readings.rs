use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use thalweg_ingest::{Operation, Query, Span, View};

use crate::{Code, Problem};

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct ReadingsQuery {
    pub series: String,
    /// The first instant wanted.
    pub from: Option<DateTime<Utc>>,
    /// The first instant that is not wanted.
    pub to: Option<DateTime<Utc>>,
    /// The readings as they stood just after this pass.
    pub as_of: Option<u64>,
    /// The readings as they stood after the last pass that took effect before this time.
    pub before: Option<DateTime<Utc>>,
    /// Each reading as its source first published it.
    pub first_release: Option<bool>,
    /// What the source said, without corrections and valid ranges.
    pub raw: Option<bool>,
    /// The `next` of the page before.
    pub after: Option<String>,
    /// The most versions in the page. 10,000 by default.
    pub limit: Option<usize>,
}

/// The span between two bounds of a query, either of which may be open.
pub fn span_of(from: Option<DateTime<Utc>>, to: Option<DateTime<Utc>>) -> Span {
    Span::new(from.unwrap_or(Span::ALL.from), to.unwrap_or(Span::ALL.to))
}

/// The state that a query asks for.
pub fn view_of(as_of: Option<u64>, before: Option<DateTime<Utc>>) -> Result<View, Problem> {
    match (as_of, before) {
        (None, None) => Ok(View::Current),
        (Some(pass), None) => Ok(View::AsOf(pass)),
        (None, Some(time)) => Ok(View::Before(time)),
        _ => Err(Problem::new(Code::Invalid, "give as_of or before, and not both")),
    }
}

impl ReadingsQuery {
    /// `view` is that of the route.
    pub fn into_query(self, view: View) -> Result<Query, Problem> {
        let view = if self.first_release == Some(true) { View::FirstRelease } else { view };
        let view = match (view, view_of(self.as_of, self.before)?) {
            (view, View::Current) | (View::Current, view) => view,
            _ => {
                return Err(Problem::new(
                    Code::Invalid,
                    "as_of and before are not for history or first_release",
                ));
            }
        };
        let mut query = Query::new(self.series).within(span_of(self.from, self.to)).view(view);
        query.raw = self.raw.unwrap_or(false);
        query.after = self.after;
        query.limit = self.limit.unwrap_or(query.limit);
        Ok(query)
    }
}

impl From<&Query> for ReadingsQuery {
    fn from(query: &Query) -> Self {
        Self {
            series: query.series.clone(),
            from: Some(query.span.from),
            to: Some(query.span.to),
            as_of: if let View::AsOf(pass) = query.view { Some(pass) } else { None },
            before: if let View::Before(time) = query.view { Some(time) } else { None },
            first_release: (query.view == View::FirstRelease).then_some(true),
            raw: query.raw.then_some(true),
            after: query.after.clone(),
            limit: Some(query.limit),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct PassesQuery {
    pub source: String,
    /// Begin after the pass with this number.
    pub after: Option<u64>,
    /// 1,000 by default.
    pub limit: Option<usize>,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct RefusalQuery {
    pub source: String,
    /// How many differences to list for each series. 100 by default.
    pub max_differences: Option<usize>,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Approval {
    pub source: String,
    /// The token that the refusal has under this name.
    pub approve: String,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct OfSource {
    pub source: String,
}

/// An amendment, with its options.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Amend {
    /// The source.
    pub source: String,
    /// What is done.
    pub operation: Operation,
    /// Who asks for it, unless a token says.
    pub author: Option<String>,
    /// Whether only to report what would happen.
    #[serde(default)]
    pub dry_run: bool,
    /// The `preview` of a dry run. If the source has had a pass since, the answer is a new dry run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previewed: Option<String>,
    /// How many differences the report is to list for each series.
    #[serde(default)]
    pub max_differences: usize,
}
