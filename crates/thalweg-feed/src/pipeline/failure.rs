use std::{error::Error, fmt, time::Duration};

use crate::Retry;

type BoxError = Box<dyn Error + Send + Sync>;

/// Why a handler or a commit did not succeed, and what is to become of its unit. `?` makes one of any error.
///
/// That is also why it cannot be an [`Error`] itself. It prints as one, and [`into_error`](Self::into_error)
/// makes one.
#[derive(Clone, PartialEq, Eq)]
pub struct Failure {
    pub(super) reason: String,
    pub(super) sequel: Sequel,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sequel {
    Retry(Retry),
    Halt,
}

impl Failure {
    /// The unit is tried again after the backoff, or at the cap becomes a dead letter.
    pub fn new(reason: impl fmt::Display) -> Self {
        Self::then(Sequel::Retry(Retry::Backoff), reason)
    }

    /// The same, with this delay in place of the backoff.
    pub fn retry_after(delay: Duration, reason: impl fmt::Display) -> Self {
        Self::then(Sequel::Retry(Retry::After(delay)), reason)
    }

    /// The unit is tried again after this delay, and this attempt is not counted.
    pub fn postpone(delay: Duration, reason: impl fmt::Display) -> Self {
        Self::then(Sequel::Retry(Retry::Uncounted(delay)), reason)
    }

    /// The unit becomes a dead letter at once.
    pub fn give_up(reason: impl fmt::Display) -> Self {
        Self::then(Sequel::Retry(Retry::Never), reason)
    }

    /// A failure of the worker and not of the unit, such as a tool that is missing. The unit is
    /// handed back, and the pipeline stops with [`PipelineError::Halted`](crate::PipelineError::Halted).
    pub fn halt(reason: impl fmt::Display) -> Self {
        Self::then(Sequel::Halt, reason)
    }

    /// An error that tower's layers can carry, and from which `?` makes this failure again.
    pub fn into_error(self) -> BoxError {
        Box::new(Carried(self))
    }

    fn then(sequel: Sequel, reason: impl fmt::Display) -> Self {
        Self { reason: reason.to_string(), sequel }
    }

    pub(super) fn of_panic(panic: Box<dyn std::any::Any + Send>) -> Self {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied());
        Self::new(format_args!("panicked: {}", text.unwrap_or("no message")))
    }
}

impl<E: Into<BoxError>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        let mut failure = Self::new("");
        let first: &(dyn Error + 'static) = &*error;
        for cause in std::iter::successors(Some(first), |&cause| cause.source()) {
            if let Some(Carried(original)) = cause.downcast_ref() {
                failure.sequel = original.sequel;
            }
            let joint = if failure.reason.is_empty() { "" } else { ": " };
            failure.reason += &format!("{joint}{cause}");
        }
        failure
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)
    }
}

/// As `main` and `unwrap` print it.
impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)
    }
}

#[derive(thiserror::Error)]
#[error("{0}")]
struct Carried(Failure);

impl fmt::Debug for Carried {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}
