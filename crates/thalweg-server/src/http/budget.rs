use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use bytes::Bytes;

/// A body of this size is always let through. The limit on connections bounds those.
const SMALL_BYTES: usize = 64 << 10;

/// How many bytes all clients together may tie up.
pub(crate) struct Budget {
    used: Arc<AtomicUsize>,
    limit: usize,
}

/// Bytes that count until it is dropped.
pub(crate) struct Charge {
    used: Arc<AtomicUsize>,
    pub(crate) bytes: usize,
}

impl Budget {
    pub(crate) fn new(limit: usize) -> Self {
        Self { used: Arc::default(), limit }
    }

    pub(crate) fn charge(&self, bytes: usize) -> Charge {
        self.used.fetch_add(bytes, Relaxed);
        Charge { used: self.used.clone(), bytes }
    }

    /// Room for a page of up to `wanted` bytes. Pages shrink as the budget runs out, so that clients
    /// who never read cannot shut out those who do.
    pub(crate) fn page(&self, wanted: usize) -> Charge {
        let left = self.limit.saturating_sub(self.used.load(Relaxed));
        self.charge(wanted.min((left / 4).max(SMALL_BYTES)))
    }

    /// Adds to a charge, and returns whether that is within the budget.
    pub(super) fn grow(&self, charge: &mut Charge, bytes: usize) -> bool {
        charge.bytes += bytes;
        self.used.fetch_add(bytes, Relaxed) + bytes <= self.limit || charge.bytes <= SMALL_BYTES
    }
}

impl Charge {
    /// `data`, with this charge lasting as long as it does.
    pub(super) fn holding(self, data: Vec<u8>) -> Bytes {
        struct Charged {
            data: Vec<u8>,
            _charge: Charge,
        }

        impl AsRef<[u8]> for Charged {
            fn as_ref(&self) -> &[u8] {
                &self.data
            }
        }

        Bytes::from_owner(Charged { data, _charge: self })
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.used.fetch_sub(self.bytes, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_shrink_while_others_are_held_and_grow_again() {
        let budget = Budget::new(64 << 20);
        let held: Vec<_> = (0..500).map(|_| budget.page(4 << 20)).collect();
        let total: usize = held.iter().map(|page| page.bytes).sum();
        assert!(held[499].bytes == SMALL_BYTES && total <= (64 << 20) + 500 * SMALL_BYTES);

        let mut body = budget.charge(0);
        assert!(budget.grow(&mut body, SMALL_BYTES) && !budget.grow(&mut body, 1));
        drop(held);
        assert_eq!(budget.page(4 << 20).bytes, 4 << 20);
    }
}
