use serde::{Deserialize, Serialize};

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
    /// A file of `source` that could not be ingested, and why.
    pub fn new(source: String, file: String, error: String) -> Self {
        Self { source, file, error }
    }
}
