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
    /// The readings as they stood after the last pass that was stored before this time.
    pub stored_before: Option<DateTime<Utc>>,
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
pub fn view_of(as_of: Option<u64>, stored_before: Option<DateTime<Utc>>) -> Result<View, Problem> {
    match (as_of, stored_before) {
        (None, None) => Ok(View::Current),
        (Some(pass), None) => Ok(View::AsOf(pass)),
        (None, Some(time)) => Ok(View::StoredBefore(time)),
        _ => Err(Problem::new(Code::Invalid, "give as_of or stored_before, and not both")),
    }
}

impl ReadingsQuery {
    /// `view` is that of the route.
    pub fn into_query(self, view: View) -> Result<Query, Problem> {
        let view = match (view, view_of(self.as_of, self.stored_before)?) {
            (view, View::Current) | (View::Current, view) => view,
            _ => {
                return Err(Problem::new(
                    Code::Invalid,
                    "as_of and stored_before are for /v1/readings, not for history",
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
            stored_before: if let View::StoredBefore(time) = query.view {
                Some(time)
            } else {
                None
            },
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
    /// How many differences the report is to list for each series.
    #[serde(default)]
    pub max_differences: usize,
}
