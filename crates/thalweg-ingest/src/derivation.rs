use serde::{Deserialize, Serialize};

use crate::Pattern;

/// How a source is worked out from others. It has `from` or a `formula`. It is plain data here, and
/// `thalweg-derive` checks it and carries it out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Derivation {
    /// The series of each of which one is derived.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Pattern>,
    /// Arithmetic on series at the same instants, such as `{weir/upper} - {weir/lower}`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub formula: Option<String>,
    /// The length of the periods that are summed up, such as `1d`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub every: Option<String>,
    /// What is taken of each period.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stat: Option<crate::Stat>,
    /// The zone in which periods begin. UTC by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zone: Option<String>,
    /// A period with fewer readings than this is left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_count: Option<u64>,
}
