use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use thalweg_ingest::{Query, Span, View};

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
    /// The `next` of the page before.
    pub after: Option<String>,
    /// The most versions in the page. 10,000 by default.
    pub limit: Option<usize>,
}

impl ReadingsQuery {
    /// `view` is that of the route.
    pub fn into_query(self, view: View) -> Result<Query, Problem> {
        if view == View::History && self.as_of.is_some() {
            return Err(Problem::new(Code::Invalid, "as_of is for /v1/readings, not for history"));
        }
        let span = Span::new(self.from.unwrap_or(Span::ALL.from), self.to.unwrap_or(Span::ALL.to));
        let mut query =
            Query::new(self.series).within(span).view(self.as_of.map_or(view, View::AsOf));
        (query.after, query.limit) = (self.after, self.limit.unwrap_or(query.limit));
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
