use std::{io, net::SocketAddr, path::PathBuf};

use thalweg_api::Problem;

/// Why a server could not start, reload or poll.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The configuration's file could not be read.
    #[error("cannot read {path}: {cause}")]
    #[non_exhaustive]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
    /// The configuration has a mistake. The line is not quoted, since it may hold a password.
    #[error("{path}, line {line}: {problem}")]
    #[non_exhaustive]
    Config {
        /// The file.
        path: PathBuf,
        /// The line, counted from 1.
        line: usize,
        /// What is wrong with it.
        problem: String,
    },
    /// A source or a webhook lacks a secret, or has one that does not fit.
    #[error("{0}")]
    Unusable(String),
    /// The sources could not be polled at all.
    #[error(transparent)]
    Sources(#[from] thalweg_sources::Error),
    /// A webhook's feed failed.
    #[error(transparent)]
    Webhook(#[from] thalweg_feed::PipelineError),
    /// The address is open to other machines, and the store has no token.
    #[error(
        "will not listen on {0}: the store has no token, so anyone who reached it could do anything; \
         make one with `thalweg token create`, or listen on loopback"
    )]
    Unprotected(SocketAddr),
    /// The address is taken, or is not one.
    #[error("cannot listen on {address}: {cause}")]
    #[non_exhaustive]
    Listen {
        /// The address as it was given.
        address: String,
        /// What went wrong.
        cause: io::Error,
    },
    /// The store failed, or disagrees with the configuration.
    #[error(transparent)]
    Store(#[from] Problem),
}
