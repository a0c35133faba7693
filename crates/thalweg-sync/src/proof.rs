//! Comparing a replica's rows with the server's checksums, and fetching again those that differ.
//!
//! They are fetched by a subscription of their own, the *repair*. It bootstraps and meets the others as any
//! newcomer does, which replaces the rows, and is then dropped.

use std::collections::{BTreeMap, BTreeSet};

use thalweg_store::Checksum;
use thalweg_wire::{Pattern, limits};

use crate::{Checksums, Subscription, subscription::Phase};

/// Begins the id of a repair. No other id can hold a control character.
const REPAIR: &str = "\trepair ";

/// What the server had of a range of scopes, at the cursor that the replica has just reached.
#[derive(Debug)]
#[doc(hidden)]
pub struct Verification {
    pub(crate) after: String,
    pub(crate) checksums: Checksums,
}

impl Verification {
    /// The scopes that it is of lie after the first of these, up to and with any second.
    pub fn range(&self) -> (&str, Option<&str>) {
        let last = self.checksums.scopes.keys().next_back().filter(|_| self.checksums.has_more);
        (&self.after, last.map(String::as_str))
    }

    /// The first key from which the rows of `scope` count, unless no complete subscription holds it.
    pub fn first_key<'a>(subscriptions: &'a [Subscription], scope: &str) -> Option<&'a str> {
        Subscription::first_key_of(subscriptions.iter().filter(|one| one.is_live()), scope)
    }

    /// Whether the server is known to have had this checksum for `scope`.
    pub fn confirms(&self, scope: &str, checksum: Checksum) -> bool {
        self.checksums.scopes.get(scope) == Some(&Some(checksum))
    }

    /// Takes the replica's own checksums of the scopes in the range, and returns those that differ.
    /// It adds what will fetch them again to the table's subscriptions.
    pub fn conclude(
        self,
        mut own: BTreeMap<String, Checksum>,
        subscriptions: &mut Vec<Subscription>,
    ) -> BTreeSet<String> {
        let mut wrong = BTreeSet::new();
        for (scope, theirs) in self.checksums.scopes {
            let own = own.remove(&scope).unwrap_or_default();
            if theirs.is_some_and(|theirs| theirs != own) {
                wrong.insert(scope);
            }
        }
        // The server has never had a row in these.
        wrong.extend(
            own.into_iter().filter(|(_, own)| *own != Checksum::default()).map(|(scope, _)| scope),
        );
        if !wrong.is_empty() {
            match repair(&wrong, subscriptions) {
                Some(repair) => subscriptions.push(repair),
                None => {
                    let live = subscriptions.iter_mut().filter(|one| one.is_live());
                    live.for_each(|one| one.reset("checksum_mismatch"));
                }
            }
        }
        wrong
    }
}

/// There is none if it would be past a limit, or if damage has left a scope that is no name.
fn repair(scopes: &BTreeSet<String>, others: &[Subscription]) -> Option<Subscription> {
    if scopes.len() > limits::MAX_SUBSCRIPTION_SCOPES || others.len() >= limits::MAX_SUBSCRIPTIONS {
        return None;
    }
    let table = others.first()?.table();
    let patterns = scopes.iter().map(|scope| Pattern::exact(scope).ok()).collect::<Option<_>>()?;
    let mut repair = Subscription::new(format!("{REPAIR}{table}"), table, patterns);
    repair
        .start_at(scopes.iter().filter_map(|scope| Verification::first_key(others, scope)).min()?);
    Some(repair)
}

impl Subscription {
    /// Whether it was made by a [`Verification`], and not by the replica's user.
    #[doc(hidden)]
    pub fn is_repair(&self) -> bool {
        self.id().starts_with(REPAIR)
    }

    /// Whether it is a repair that has ended, and is to be dropped.
    #[doc(hidden)]
    pub fn is_spent(&self) -> bool {
        self.is_repair() && self.phase != Phase::Fresh && !self.is_staged()
    }
}
