//! Sets of scopes, as lists of patterns.

use thalweg_wire::Pattern;

/// Whether every scope in `inner` is in `outer`.
pub(crate) fn includes(outer: &[Pattern], inner: &[Pattern]) -> bool {
    // No number of narrower patterns adds up to a wildcard, so one at a time is enough.
    inner.iter().all(|inner| outer.iter().any(|outer| outer.covers(inner)))
}

pub(crate) fn contains(scopes: &[Pattern], scope: &str) -> bool {
    scopes.iter().any(|pattern| pattern.matches(scope))
}

/// The same scopes in the order of their stems, without the patterns that lie within a prefix.
pub(crate) fn union(patterns: impl IntoIterator<Item = Pattern>) -> Vec<Pattern> {
    let mut patterns: Vec<_> = patterns.into_iter().collect();
    // A prefix comes before all that it covers, since no pattern with its stem has less after it.
    let order = |pattern: &Pattern| {
        (pattern.stem().to_owned(), pattern.is_exact(), pattern.as_str().len(), pattern.clone())
    };
    patterns.sort_by_cached_key(order);
    patterns.dedup_by(|later, kept| kept.covers(later));
    patterns
}

/// Names and prefixes that hold all of `scopes`, in order and without overlap.
pub(crate) fn ranges(scopes: &[Pattern]) -> Vec<Pattern> {
    let range = |pattern: &Pattern| match pattern.is_exact() {
        true => pattern.clone(),
        false => Pattern::prefix(pattern.stem()).unwrap_or_else(|_| Pattern::all()),
    };
    union(scopes.iter().map(range))
}

/// The scopes that are in both, or `None` if working them out takes more than `steps`.
///
/// Patterns with several wildcards each can overlap in exponentially many ways, and a replica chooses
/// its own, so the work is bounded.
pub(crate) fn overlap(a: &[Pattern], b: &[Pattern], steps: &mut usize) -> Option<Vec<Pattern>> {
    let mut both = Vec::new();
    for a in a {
        for b in b {
            let stems_agree = a.stem().starts_with(b.stem()) || b.stem().starts_with(a.stem());
            if !stems_agree {
                continue;
            } else if b.covers(a) {
                both.push(a.clone());
                break;
            } else if a.covers(b) {
                both.push(b.clone());
            } else if !a.is_exact() && !b.is_exact() {
                intersect(&symbols(a), &symbols(b), &mut both, steps)?;
            }
        }
    }
    Some(union(both))
}

#[derive(Clone, Copy, PartialEq)]
enum Symbol {
    Literal(char),
    Wildcard,
}

fn symbols(pattern: &Pattern) -> Vec<Symbol> {
    let pieces: Vec<Vec<_>> =
        pattern.pieces().map(|piece| piece.chars().map(Symbol::Literal).collect()).collect();
    pieces.join(&Symbol::Wildcard)
}

/// Adds to `both` a pattern for each way in which one name can match `a` and `b`.
fn intersect(a: &[Symbol], b: &[Symbol], both: &mut Vec<Pattern>, steps: &mut usize) -> Option<()> {
    use Symbol::{Literal, Wildcard};

    // Each way so far: what is left of the two patterns, how much of `path` leads to it, and the
    // symbol that it adds.
    let mut ways = vec![(a, b, 0, None)];
    let mut path = Vec::new();
    while let Some((a, b, depth, added)) = ways.pop() {
        *steps = steps.checked_sub(1)?;
        path.truncate(depth);
        path.extend(added);
        let mut go = |a, b, added| ways.push((a, b, path.len(), added));
        match (a, b) {
            ([], []) => {
                *steps = steps.checked_sub(path.len())?;
                // One that is longer than any name matches nothing.
                both.extend(pattern_of(&path));
            }
            ([Wildcard, after_a @ ..], [Wildcard, after_b @ ..]) => {
                go(after_a, b, Some(Wildcard));
                go(a, after_b, Some(Wildcard));
            }
            // A wildcard either ends here, or takes the other pattern's next character.
            (wild @ [Wildcard, after @ ..], other) | (other, wild @ [Wildcard, after @ ..]) => {
                go(after, other, None);
                if let [next, rest @ ..] = other {
                    go(wild, rest, Some(*next));
                }
            }
            ([Literal(x), after_a @ ..], [Literal(y), after_b @ ..]) if x == y => {
                go(after_a, after_b, Some(Literal(*x)));
            }
            _ => {}
        }
    }
    Some(())
}

fn pattern_of(symbols: &[Symbol]) -> Option<Pattern> {
    let text = |piece: &[Symbol]| -> String {
        let literal = |symbol: &Symbol| match symbol {
            Symbol::Literal(character) => Some(*character),
            Symbol::Wildcard => None,
        };
        piece.iter().filter_map(literal).collect()
    };
    let pieces: Vec<_> = symbols.split(|symbol| *symbol == Symbol::Wildcard).map(text).collect();
    Pattern::from_pieces(&pieces).ok()
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;

    fn patterns(texts: &[impl AsRef<str>]) -> Vec<Pattern> {
        texts.iter().map(|text| Pattern::new(text.as_ref()).unwrap()).collect()
    }

    #[test]
    fn a_suffix_within_a_prefix_is_spelt_out() {
        let both = overlap(&patterns(&["*/Stage"]), &patterns(&["weir/*"]), &mut 1000);
        assert_eq!(both, Some(patterns(&["weir/*/Stage", "weir/Stage"])));
    }

    #[test]
    fn an_overlap_of_too_many_kinds_is_given_up() {
        let [a, b] = ["*a", "*b"].map(|part| patterns(&[part.repeat(40) + "*"]));
        assert_eq!(overlap(&a, &b, &mut 10_000), None);
    }

    proptest! {
        #[test]
        fn an_overlap_matches_what_both_sides_match_and_its_ranges_hold_that_once(
            sides in [vec("[ab*]{1,4}", 0..4), vec("[ab*]{1,4}", 0..4)],
            scopes in vec("[ab*]{1,5}", 20),
        ) {
            let [a, b] = sides.map(|side| patterns(&side));
            let both = overlap(&a, &b, &mut 100_000).unwrap();
            let ranges = ranges(&both);
            for scope in scopes {
                prop_assert_eq!(contains(&both, &scope), contains(&a, &scope) && contains(&b, &scope));
                prop_assert!(contains(&ranges, &scope) || !contains(&both, &scope));
            }
            prop_assert!(includes(&a, &both) && includes(&b, &both));
            prop_assert!(ranges.is_sorted_by(|first, second| first.end() <= second.stem().as_bytes().to_vec()));
        }
    }
}
