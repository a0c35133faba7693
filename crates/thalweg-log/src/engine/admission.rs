use crate::{Batch, Error, IDEMPOTENCY_WINDOW};

/// What must be looked up before a batch is stored.
///
/// The idempotency key comes first: a batch that is sent again finds its own events where it
/// expected none, and must still be confirmed.
#[derive(Clone, Copy, Debug)]
pub struct Admission<'a> {
    /// If this key was used since [`remembered_since`], the batch is a repeat.
    pub idempotency_key: Option<&'a str>,
    expected: &'a [(String, i64)],
}

impl<'a> Admission<'a> {
    /// The conditions of `batch`, or an error if it is too large to append.
    pub fn of(batch: &'a Batch) -> Result<Self, Error> {
        batch.check_size()?;
        Ok(Self { idempotency_key: batch.idempotency_key.as_deref(), expected: &batch.expected })
    }

    /// The streams whose last offsets [`check`](Self::check) needs.
    pub fn streams(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.expected.iter().map(|(stream, _)| stream.as_str())
    }

    /// Compares the expected offsets with those that [`streams`](Self::streams) have, in order.
    pub fn check(&self, last_offsets: impl IntoIterator<Item = i64>) -> Result<(), Error> {
        for (&(ref stream, expected), actual) in self.expected.iter().zip(last_offsets) {
            if actual != expected {
                return Err(Error::UnexpectedOffset { stream: stream.clone(), expected, actual });
            }
        }
        Ok(())
    }
}

/// The earliest second at which an idempotency key may have been used and still count at `now`.
pub fn remembered_since(now: i64) -> i64 {
    now - IDEMPOTENCY_WINDOW.as_secs() as i64
}
