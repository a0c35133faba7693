//! How much of one thing, such as bytes or places, all callers together may hold, and each of them.
//!
//! A token may hold no more than it leaves free. So one that is alone gets about half, the next half of
//! the rest, and so on: there is no need to know how many will come, and a newcomer always finds room.
//! The last eighth does not count as free, and is for admins alone.

use std::{collections::HashMap, sync::Arc};

use bytes::Bytes;
use parking_lot::Mutex;

/// A body or a page of this size is always let through. The limit on connections bounds those.
pub(crate) const SMALL_BYTES: usize = 64 << 10;

/// Whose share something counts against.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Holder {
    /// Whoever has `admin:*`. They could revoke every other token, so no share binds them.
    Admin,
    /// The token with this id.
    Token(Arc<str>),
}

pub(crate) struct Budget(Arc<Mutex<Ledger>>);

struct Ledger {
    limit: usize,
    used: usize,
    /// Only those who hold something are listed.
    held: HashMap<Holder, usize>,
}

/// An amount that counts until it is dropped.
pub(crate) struct Charge {
    ledger: Arc<Mutex<Ledger>>,
    holder: Holder,
    pub(crate) amount: usize,
}

impl Ledger {
    /// How much more `holder` may take.
    fn room(&self, holder: &Holder) -> usize {
        let free = self.limit.saturating_sub(self.used);
        if *holder == Holder::Admin {
            return free;
        }
        let held = self.held.get(holder).copied().unwrap_or(0);
        // Each that it takes is one more held and one fewer free, so it closes the gap by two.
        free.saturating_sub(self.limit / 8).saturating_sub(held).div_ceil(2)
    }

    fn add(&mut self, holder: &Holder, amount: usize) {
        self.used += amount;
        *self.held.entry(holder.clone()).or_default() += amount;
    }
}

impl Budget {
    pub(crate) fn new(limit: usize) -> Self {
        Self(Arc::new(Mutex::new(Ledger { limit, used: 0, held: HashMap::new() })))
    }

    /// Counts what is already spent, whether or not there was room.
    pub(crate) fn charge(&self, holder: &Holder, amount: usize) -> Charge {
        self.0.lock().add(holder, amount);
        Charge { ledger: self.0.clone(), holder: holder.clone(), amount }
    }

    /// One place, if the holder's share has room for it.
    pub(crate) fn take_one(&self, holder: &Holder) -> Option<Charge> {
        let mut place = self.charge(holder, 0);
        place.grow(1, 0).then_some(place)
    }

    /// Room for a page of up to `wanted` bytes. Pages shrink as a share runs out, so that clients who
    /// never read cannot shut out those who do.
    pub(crate) fn page(&self, holder: &Holder, wanted: usize) -> Charge {
        let room = self.0.lock().room(holder);
        self.charge(holder, wanted.min((room / 4).max(SMALL_BYTES)))
    }
}

impl Charge {
    /// Adds `amount` if there is room for it, or if the charge stays within `exempt`. Returns whether
    /// it did.
    pub(crate) fn grow(&mut self, amount: usize, exempt: usize) -> bool {
        let mut ledger = self.ledger.lock();
        let fits = amount <= ledger.room(&self.holder) || self.amount + amount <= exempt;
        if fits {
            ledger.add(&self.holder, amount);
            self.amount += amount;
        }
        fits
    }

    /// `data`, with this charge lasting as long as it does.
    pub(crate) fn holding(self, data: Vec<u8>) -> Bytes {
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
        let mut ledger = self.ledger.lock();
        ledger.used -= self.amount;
        let held = ledger.held.remove(&self.holder).unwrap_or(0) - self.amount;
        if held > 0 {
            ledger.held.insert(self.holder.clone(), held);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;

    #[test]
    fn pages_shrink_while_others_are_held_and_grow_again() {
        let budget = Budget::new(64 << 20);
        let greedy = Holder::Token("a".into());
        let held: Vec<_> = (0..100).map(|_| budget.page(&greedy, 4 << 20)).collect();
        assert_eq!(held[99].amount, SMALL_BYTES);
        assert_eq!(budget.page(&Holder::Token("b".into()), 1 << 20).amount, 1 << 20);
        drop(held);
        assert_eq!(budget.page(&greedy, 4 << 20).amount, 4 << 20);
    }

    proptest! {
        #[test]
        fn no_token_gets_over_half_and_all_together_leave_the_admins_their_part(
            steps in vec((0..4u8, 0..400usize, any::<bool>()), 0..60),
        ) {
            let budget = Budget::new(800);
            let mut charges = Vec::new();
            for (token, amount, is_release) in steps {
                let holder = Holder::Token(token.to_string().into());
                let mut charge = budget.charge(&holder, 0);
                charge.grow(amount, 0);
                charges.push(charge);
                if is_release {
                    charges.swap_remove(amount % charges.len());
                }
                let own = charges.iter().filter(|charge| charge.holder == holder);
                prop_assert!(own.map(|charge| charge.amount).sum::<usize>() <= 400);
                prop_assert!(budget.charge(&Holder::Admin, 0).grow(100, 0));
            }
            drop(charges);
            prop_assert!(budget.0.lock().held.is_empty() && budget.0.lock().used == 0);
        }
    }
}
