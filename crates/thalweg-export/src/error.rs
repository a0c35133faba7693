/// Why an export failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The options make no sense, select nothing, or select more than the format holds.
    #[error("{0}")]
    Invalid(String),

    /// The readings could not be had.
    #[error(transparent)]
    Read(#[from] thalweg_ingest::Error),

    /// The output could not be written.
    #[error(transparent)]
    Write(#[from] std::io::Error),
}

pub(crate) fn invalid(why: impl ToString) -> Error {
    Error::Invalid(why.to_string())
}
