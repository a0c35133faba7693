//! The layers' errors as the package's exceptions, in the command's words.

use pyo3::{PyErr, import_exception};
use thalweg::{OpenError, export, feed, ingest, log, routes, sources};

import_exception!(thalweg._errors, InputError);
import_exception!(thalweg._errors, StoreError);

pub(crate) fn raise(error: anyhow::Error) -> PyErr {
    let message = format!("{error:#}");
    match is_of_the_store(&error) {
        true => StoreError::new_err(message),
        false => InputError::new_err(message),
    }
}

/// Whether the store failed or refused, as opposed to the call making no sense.
fn is_of_the_store(error: &anyhow::Error) -> bool {
    let of_log = |error: &log::Error| matches!(error, log::Error::Storage(_));
    let of_ingest = |error: &ingest::Error| match error {
        ingest::Error::Store(error) => of_log(error),
        other => other.is_transient(),
    };
    let of_feed = |error: &feed::FeedError| error.kind != feed::FeedErrorKind::Refused;
    if let Some(error) = error.downcast_ref::<log::AppendError>() {
        return !matches!(error, log::AppendError::Refused(cause) if !of_log(cause));
    }
    error.downcast_ref().is_some_and(of_log)
        || error.downcast_ref().is_some_and(of_ingest)
        || error.downcast_ref().is_some_and(of_feed)
        || matches!(error.downcast_ref(), Some(OpenError::Engine(_) | OpenError::NotFound { .. }))
        || matches!(error.downcast_ref(), Some(sources::Error::Ingest(cause)) if of_ingest(cause))
        || matches!(error.downcast_ref(), Some(export::Error::Read(cause)) if of_ingest(cause))
        || error
            .downcast_ref::<routes::Error>()
            .is_some_and(|error| !matches!(error, routes::Error::Invalid(_)))
}
