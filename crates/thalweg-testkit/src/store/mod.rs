//! The suite for `Store`.

pub mod model;
pub mod rules;

use std::collections::BTreeMap;

use thalweg_log::Start;
use thalweg_store::{ChangeEvent, Scan, Store, change_stream};

use crate::log::read_all;

/// Makes a module `store` of tests for an [`Engine`](crate::Engine) whose handle is a
/// [`Store`](thalweg_store::Store). A store is a log too, so run [`log_suite!`](crate::log_suite)
/// beside it.
#[macro_export]
macro_rules! store_suite {
    ($engine:ty $(, #[$attribute:meta])?) => {
        $crate::suite!(
            store,
            $engine,
            cfg_attr(true, test $(, $attribute)?),
            [
                a_conflict_applies_nothing,
                a_commit_with_a_key_applies_once_whatever_came_between,
                a_consumer_moves_with_its_commit_or_neither_does,
                values_return_exactly_and_keys_sort_bytewise,
                private_tables_write_no_change_events,
                a_large_commit_marks_only_its_end,
                a_scan_is_one_snapshot_with_the_head,
                racing_increments_lose_no_update,
                a_read_can_pass_over_change_events_and_their_trims,
            ]
        );
    };
}

/// A table's rows by scope and key.
type Table = BTreeMap<(String, String), String>;

/// Every row of a scan, read page by page.
async fn scan_all(store: &impl Store, scan: Scan) -> Vec<(String, String)> {
    let (mut rows, mut next) = (Vec::new(), Some(scan));
    while let Some(scan) = next {
        let page = store.scan(scan.clone()).await.unwrap();
        assert!(page.rows.len() <= scan.max_rows);
        rows.extend(page.rows.iter().map(|(key, value)| (key.to_owned(), value.to_owned())));
        next = scan.next(&page);
    }
    rows
}

/// The table as its change events have it after each commit.
async fn replay(store: &impl Store, table: &str) -> Vec<Table> {
    let (mut rows, mut states) = (Table::new(), Vec::new());
    for event in read_all(store, &change_stream(table), Start::After(0)).await {
        assert!(event.payload.len() <= 1 << 20);
        let changes = ChangeEvent::parse(&event.payload).unwrap();
        for (key, value) in changes.rows() {
            let place = (changes.scope().to_owned(), key.to_owned());
            match value {
                Some(value) => rows.insert(place, value.to_owned()),
                None => rows.remove(&place),
            };
        }
        if changes.ends_commit() {
            states.push(rows.clone());
        }
    }
    states
}
