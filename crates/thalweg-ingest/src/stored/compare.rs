//! Feeding a plan what the source has said before.

use std::collections::BTreeMap;

use futures::future::{self, OptionFuture};
use thalweg_store::Scan;

use super::{
    RAW_TABLE, READINGS_TABLE, row, tracks::Rows, transaction::Transaction, undo::Restored,
};
use crate::{Error, Id, Payload, Reading, Span, Version, normalise::rounded_up, plan::Plan};

/// Completes a plan. Where `restored` has a reading, that counts and not the stored one.
pub(super) async fn with_stored(
    tx: &Transaction<'_>,
    plan: &mut Plan<'_>,
    restored: &[Restored],
) -> Result<(), Error> {
    let Payload { name, window, readings, .. } = plan.payload;
    let span = match (window, readings.first().zip(readings.last())) {
        (Some(window), _) => Some(rounded_up(window.into())),
        (None, ends) => ends.map(|(first, last)| Span::covering(first.time, last.time)),
    };
    if let Some(span) = span.filter(|_| tx.series.contains_key(name)) {
        let mut instead = BTreeMap::new();
        if tx.record(name).is_some_and(|record| record.has_raw) {
            let mut rows = Rows::new(tx.store, RAW_TABLE, name, span, row::parse_raw);
            while let Some((id, mut versions)) = rows.next().await? {
                instead.insert(id, versions.pop_if(|last| last.superseded_by.is_none()));
            }
        }
        let inside = restored.iter().filter(|one| span.contains(one.id.0));
        instead.extend(inside.map(|one| (one.id, one.then.clone())));
        within(tx, plan, span, instead).await?;
    }
    plan.finish();
    Ok(())
}

async fn within(
    tx: &Transaction<'_>,
    plan: &mut Plan<'_>,
    span: Span,
    instead: BTreeMap<Id, Option<Version>>,
) -> Result<(), Error> {
    let Payload { name, window, .. } = plan.payload;
    let mut instead = instead.into_iter().peekable();
    let mut next = Some(row::within(Scan::new(READINGS_TABLE, name), span));
    let mut ahead = None;
    while let Some(scan) = next {
        let page = match ahead.take() {
            Some(page) => page,
            None => tx.store.scan_readings(scan.clone()).await,
        }?;
        if page.revision != tx.series[name].revision {
            return Err(tx.contended());
        }
        next = page.last_key_of_more().map(|key| scan.after(key));
        let comparing = async {
            let mut index = 0;
            loop {
                if instead.peek().is_none() {
                    index += plan.pass_equal(page.rows.readings(), index);
                }
                if index == page.rows.len() {
                    break;
                }
                let shown = row::version_at(&page.rows, index);
                let (id, mut is_replaced) = (shown.reading.id(), false);
                while let Some((other, version)) = instead.next_if(|(other, _)| *other <= id) {
                    version.into_iter().for_each(|version| plan.compare(version));
                    is_replaced = other == id;
                }
                if !is_replaced {
                    plan.compare(shown);
                }
                index += 1;
            }
        };
        // The engine fetches the next page of a window while this one is compared.
        let fetching =
            next.clone().filter(|_| window.is_some()).map(|scan| tx.store.scan_readings(scan));
        (ahead, ()) = future::join(OptionFuture::from(fetching), comparing).await;
        if window.is_none() {
            let last = page.rows.readings().last().map(|reading| reading.id());
            // Nothing can be withdrawn, so leap over what lies before the next reading sent.
            let leap = |(scan, sent): (Scan, Reading)| match Some(sent.id()) > last {
                true => scan.from(row::key_of(sent.time, sent.replicate)),
                false => scan,
            };
            next = next.zip(plan.pending()).map(leap);
        }
    }
    instead.filter_map(|(_, version)| version).for_each(|version| plan.compare(version));
    Ok(())
}
