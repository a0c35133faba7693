use serde::{Deserialize, Serialize};
use thalweg_log::{Pattern, Start};
use thalweg_routes::{Rule, Schedule};
use thalweg_wire::limits;

use crate::Grant;

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct NewRoute {
    pub name: String,
    /// The streams to copy. With a schedule, it is `cron/<name>`.
    pub pattern: Pattern,
    pub feed: String,
    #[serde(default, deserialize_with = "limits::at_most::<{ limits::MAX_ROUTE_RULES }, _, _>")]
    pub rules: Vec<Rule>,
    /// By default the beginning, which must not have been trimmed.
    #[serde(default = "beginning")]
    pub start: Start,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schedule: Option<Schedule>,
}

fn beginning() -> Start {
    Start::BEGINNING
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct RouteQuery {
    pub route: String,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct RuleQuery {
    pub route: String,
    pub name: String,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct HeldQuery {
    pub route: String,
    /// Begin after this offset.
    pub after: Option<i64>,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct HeldUnitQuery {
    pub route: String,
    pub offset: i64,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct TokenRequest {
    pub station: String,
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<String>, example = json!(["read:weir/*"])))]
    #[serde(deserialize_with = "limits::at_most::<{ limits::MAX_GRANTS }, _, _>")]
    pub grants: Vec<Grant>,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct TokenQuery {
    pub id: String,
}
