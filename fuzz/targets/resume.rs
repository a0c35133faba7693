//! No request, whatever its position and resume token, is shown a scope that its caller may not see.
#![no_main]

mod filled;

use std::sync::LazyLock;

use futures::executor::block_on;
use thalweg_log::{Log, Pattern};
use thalweg_store::MemoryStore;
use thalweg_sync::{Request, Server};

static STORE: LazyLock<MemoryStore> = LazyLock::new(|| {
    let store = MemoryStore::new();
    block_on(filled::fill(store.clone()));
    store
});

libfuzzer_sys::fuzz_target!(|json: &str| {
    // Tags are random, so `@` and a digit stand for the true cursor at that offset.
    let mut json = json.to_owned();
    for offset in 0..10 {
        let tag = String::from(block_on(STORE.tag_at("thalweg/rows/readings", offset)).unwrap());
        json = json.replace(&format!("@{offset}"), &tag);
    }
    let Ok(mut request) = serde_json::from_str::<Request>(&json) else { return };
    request.wait_ms = 0;
    let server = Server::new(STORE.clone(), |_: &str, _: &str| vec![Pattern::new("a/x").unwrap()]);
    let reply = block_on(server.pull("caller", &request)).unwrap();
    let thalweg_sync::Body::Page { changes, .. } = reply.body else { return };
    for change in changes {
        let change: serde_json::Value = serde_json::from_str(change.get()).unwrap();
        assert_eq!(change["scope"], "a/x");
    }
});
