//! Any text as a cursor into the log or a series gives an error, or a page that is in order.
#![no_main]

mod filled;

use std::sync::LazyLock;

use futures::executor::block_on;
use thalweg_api::body::{cursor_of, event_id};
use thalweg_ingest::{Query, Readings, StoreTarget, View};
use thalweg_log::{Log, Pattern, Read, Trim};
use thalweg_sqlite::SqliteStore;

static STORE: LazyLock<SqliteStore> = LazyLock::new(|| {
    let path = std::env::temp_dir().join(format!("thalweg-fuzz-{}.db", std::process::id()));
    let store = SqliteStore::open(path).unwrap();
    block_on(filled::fill(store.clone()));
    block_on(store.trim(Trim::through(Pattern::all(), 3))).unwrap();
    store
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let store = &*STORE;
    if let Some(cursor) = cursor_of(text) {
        assert_eq!(cursor_of(&event_id(cursor)), Some(cursor));
        _ = block_on(store.tag_at("events", cursor.offset));
        if let Ok(page) = block_on(store.read(Read::new(Pattern::all()).start(cursor))) {
            let offsets = page.events.iter().map(|event| event.offset);
            assert!([cursor.offset].into_iter().chain(offsets).is_sorted_by(|a, b| a < b));
        }
    }
    let view = [View::Current, View::History, View::AsOf(2)][text.len() % 3];
    let mut query = Query::new("a/x").view(view).limit(4);
    query.after = Some(text.to_owned());
    let Ok(page) = block_on(StoreTarget::new(store.clone()).readings(&query)) else { return };
    assert!(page.versions.is_sorted_by_key(|version| (version.reading.time, version.pass)));
    assert!(page.next.is_none_or(|next| *next > *text), "paging would never end");
});
