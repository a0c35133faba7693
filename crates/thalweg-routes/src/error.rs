use thalweg_feed::FeedError;
use thalweg_store::CommitError;

/// Why a call on routes, rules or held units failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A name breaks the rule for names.
    #[error(transparent)]
    Invalid(#[from] thalweg_wire::Error),

    /// There is no such route, rule or held unit.
    #[error("there is no {0}")]
    NotFound(String),

    /// A route or a rule has this name already, and differs.
    #[error("there is already another {0}; remove it first")]
    Exists(String),

    /// Someone else is releasing this held unit, or was cut short in doing so.
    #[error("{0} is being released already; if that was cut short, try again in ten minutes")]
    Releasing(String),

    /// The store failed to read.
    #[error(transparent)]
    Log(#[from] thalweg_log::Error),

    /// The store failed to write.
    #[error(transparent)]
    Commit(#[from] CommitError),

    /// The queue failed.
    #[error(transparent)]
    Feed(#[from] FeedError),

    /// A worker's pipeline did not start, or ended other than as asked.
    #[cfg(feature = "tokio")]
    #[error(transparent)]
    Pipeline(#[from] thalweg_feed::PipelineError),

    /// One route could not go on. The others did.
    #[error("route {route:?}: {cause}")]
    Route {
        /// The route.
        route: String,
        /// What stopped it.
        cause: Box<Error>,
    },
}
