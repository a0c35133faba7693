//! A table as a plain map.

use std::collections::BTreeMap;

use proptest::{collection::vec, option, prelude::*, sample::select};
use thalweg_store::{Changes, Checksum, Commit, Partition, Partitions, Revision, Scan, Store};

use super::{Table, replay, scan_all};
use crate::{
    Engine,
    log::pattern,
    run::{self, Rig},
};

const SCOPES: [&str; 4] = ["a", "a/\"x", "a/y", "b"];
const VALUES: [&str; 3] = ["null", "1", r#"{"a":[]}"#];

type Name = &'static str;

#[derive(Clone, Debug)]
enum Operation {
    Commit { rows: Vec<(Name, String, Option<Name>)>, expect: Option<(Name, i64)> },
    Scan { scope: Name, from: String, before: String, max_rows: usize },
    List { scopes: Name, after: Name, limit: usize },
    Reopen,
}

fn operations() -> impl Strategy<Value = Vec<Operation>> {
    let (scope, key) = (select(&SCOPES[..]), r"[ab\\]{1,2}");
    let row = (scope.clone(), key, option::weighted(0.7, select(&VALUES[..])));
    let operation = prop_oneof![
        5 => (vec(row, 0..8), option::of((scope.clone(), 0..2_i64)))
            .prop_map(|(rows, expect)| Operation::Commit { rows, expect }),
        3 => (scope, key, key, 1..4_usize).prop_map(|(scope, from, before, max_rows)| {
            Operation::Scan { scope, from, before, max_rows }
        }),
        2 => (select(&["*", "a", "a/*"][..]), select(&["", "a", "a/m", "b"][..]), 1..4_usize)
            .prop_map(|(scopes, after, limit)| Operation::List { scopes, after, limit }),
        1 => Just(Operation::Reopen),
    ];
    vec(operation, 1..25)
}

#[derive(Default)]
struct Model {
    rows: Table,
    revisions: BTreeMap<Name, i64>,
    /// The rows after each commit that changed any.
    states: Vec<Table>,
}

impl Model {
    fn checksum(&self, scope: &str) -> Checksum {
        let rows = self.rows.iter().filter(|((of, _), _)| of == scope);
        Checksum::of_rows(rows.map(|((_, key), value)| (&**key, &**value)))
    }

    async fn commit(
        &mut self,
        store: &impl Store,
        rows: Vec<(Name, String, Option<Name>)>,
        expect: Option<(Name, i64)>,
    ) {
        let (mut commit, mut after) = (Commit::new(), self.rows.clone());
        for (scope, key, value) in &rows {
            let mut changes = Changes::new("t", *scope).unwrap();
            let place = (scope.to_string(), key.clone());
            if let Some(value) = value {
                changes.put_json(key, value).unwrap();
                after.insert(place, value.to_string());
            } else {
                changes.delete(key).unwrap();
                after.remove(&place);
            }
            commit.add(changes);
        }
        if let Some((scope, error)) = expect {
            let mut changes = Changes::new("t", scope).unwrap();
            changes.expect(Revision(self.revisions.get(scope).unwrap_or(&0) + error));
            commit.add(changes);
        }
        let applies = expect.is_none_or(|(_, error)| error == 0);
        assert_eq!(store.commit(commit).await.is_ok(), applies);
        if applies && !rows.is_empty() {
            for scope in SCOPES.into_iter().filter(|scope| rows.iter().any(|row| row.0 == *scope)) {
                *self.revisions.entry(scope).or_default() += 1;
            }
            self.states.push(after.clone());
            self.rows = after;
        }
    }
}

/// Runs random operations on the engine and on the model, and compares their answers.
pub fn check<E: Engine<Handle: Store>>() {
    run::property(operations(), async |mut rig: Rig<E>, operations: Vec<Operation>| {
        let mut model = Model::default();
        for operation in operations {
            let store = &rig.handle;
            match operation {
                Operation::Commit { rows, expect } => model.commit(store, rows, expect).await,
                Operation::Scan { scope, from, before, max_rows } => {
                    let expected: Vec<_> = (model.rows.iter())
                        .filter(|((of, key), _)| of == scope && (&from..&before).contains(&key))
                        .map(|((_, key), value)| (key.clone(), value.clone()))
                        .collect();
                    let scan = Scan::new("t", scope).from(from).before(before).max_rows(max_rows);
                    assert_eq!(scan_all(store, scan).await, expected);
                }
                Operation::List { scopes, after, limit } => {
                    let expected = (model.revisions.iter())
                        .filter(|(scope, _)| pattern(scopes).matches(scope) && **scope > after)
                        .map(|(scope, n)| {
                            Partition::new(scope.to_string(), Revision(*n), model.checksum(scope))
                        });
                    let request =
                        Partitions::new("t", pattern(scopes)).after(after).max_partitions(limit);
                    assert_eq!(store.partitions(request).await, Ok(expected.take(limit).collect()));
                }
                Operation::Reopen => {
                    drop(rig.handle);
                    rig.handle = rig.engine.open().await;
                }
            }
        }
        assert_eq!(replay(&rig.handle, "t").await, model.states);
    });
}
