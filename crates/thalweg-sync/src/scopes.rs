//! Sets of scopes, as lists of patterns.

use thalweg_wire::Pattern;

/// Whether every scope in `inner` is in `outer`.
pub(crate) fn includes(outer: &[Pattern], inner: &[Pattern]) -> bool {
    // No number of narrower patterns adds up to a prefix, so one at a time is enough.
    inner.iter().all(|inner| outer.iter().any(|outer| outer.covers(inner)))
}

pub(crate) fn contains(scopes: &[Pattern], scope: &str) -> bool {
    scopes.iter().any(|pattern| pattern.matches(scope))
}

/// The same scopes as patterns that do not overlap, in the order of the names that they match.
pub(crate) fn union(patterns: impl IntoIterator<Item = Pattern>) -> Vec<Pattern> {
    let mut patterns: Vec<_> = patterns.into_iter().collect();
    patterns.sort_by(|a, b| (a.stem(), a.is_exact()).cmp(&(b.stem(), b.is_exact())));
    patterns.dedup_by(|later, kept| kept.covers(later));
    patterns
}

/// The scopes that are in both. Two patterns are either apart, or one lies within the other.
pub(crate) fn overlap(a: &[Pattern], b: &[Pattern]) -> Vec<Pattern> {
    let within = |inner: &[Pattern], outer: &[Pattern]| -> Vec<Pattern> {
        inner
            .iter()
            .filter(|inner| outer.iter().any(|outer| outer.covers(inner)))
            .cloned()
            .collect()
    };
    union([within(a, b), within(b, a)].concat())
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;

    proptest! {
        #[test]
        fn an_overlap_matches_once_what_both_sides_match(
            sides in [vec("[ab*]{1,3}", 0..4), vec("[ab*]{1,3}", 0..4)],
            scope in "[ab*]{1,4}",
        ) {
            let [a, b] = sides.map(|side| side.into_iter().map(|text| Pattern::new(text).unwrap()).collect::<Vec<_>>());
            let both = overlap(&a, &b);
            let matching = both.iter().filter(|pattern| pattern.matches(&scope)).count();
            prop_assert_eq!(matching, usize::from(contains(&a, &scope) && contains(&b, &scope)));
            prop_assert!(includes(&a, &both) && includes(&b, &both));
            prop_assert!(both.is_sorted_by(|first, second| first.end() <= second.stem().as_bytes().to_vec()));
        }
    }
}
