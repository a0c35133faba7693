//! How each source is doing, for a person or a monitor.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use thalweg_ingest::{Error, Health, NoticeKind, Pattern, StoreTarget, Target, Trouble};
use thalweg_store::Store;

use crate::state;

/// The health of the sources whose names match, by name. Silence is judged at `now`, so it shows even if
/// no scheduler is running.
pub async fn health(
    store: impl Store + Clone,
    names: &Pattern,
    now: DateTime<Utc>,
) -> Result<Vec<Health>, Error> {
    let stored = StoreTarget::new(store.clone()).sources(names).await?;
    let mut all: BTreeMap<_, _> =
        stored.iter().map(|source| (source.name.clone(), Health::of(source))).collect();
    for (name, state) in state::all(&store, names).await? {
        let last_new = all.get(&name).and_then(|health| health.last_new);
        let failed = state.failure().map(|cause| Trouble::new(NoticeKind::Failed, cause));
        let silent =
            state.silence(last_new, now).map(|cause| Trouble::new(NoticeKind::Silent, cause));
        let is_awaited = state.polling.next_poll.is_some() || state.expect_every.is_some();
        if !all.contains_key(&name) && failed.is_none() && !is_awaited {
            continue;
        }
        let health = all.entry(name.clone()).or_default();
        health.source = name;
        health.last_attempt = state.last_attempt;
        health.next_poll = state.polling.next_poll;
        health.troubles.splice(..0, failed.into_iter().chain(silent));
        health.unreadable = state.unreadable.into_values().collect();
        health.unreadable.sort_by(|a, b| a.file.cmp(&b.file));
    }
    Ok(all.into_values().collect())
}
