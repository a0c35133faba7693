//! Sending a pass's series to the names that they have now.

use std::{borrow::Cow, collections::HashMap};

use super::transaction::Transaction;
use crate::{
    Error, Pass, Payload, Span,
    error::rejected,
    normalise::{normalise, normalised},
};

/// The pass's payloads in normal form. Those of one series under several names, as when a file has both an
/// old logger's column and a new one's, become one.
pub(super) fn resolved<'a>(
    tx: &Transaction<'_>,
    pass: &'a Pass,
) -> Result<Vec<Cow<'a, Payload>>, Error> {
    if !tx.source.has_aliases {
        return pass.series.iter().map(normalised).collect();
    }
    let mut payloads: Vec<Cow<'a, Payload>> = Vec::new();
    let mut places = HashMap::new();
    for payload in &pass.series {
        let mut payload = normalised(payload)?;
        if let Some(name) = tx.record(&payload.name).and_then(|record| record.moved_to.clone()) {
            if pass.skipped.iter().any(|skipped| skipped.name == name) {
                return Err(Error::StaleDigests { series: vec![name] });
            }
            payload.to_mut().name = name;
        }
        match *places.entry(payload.name.clone()).or_insert(payloads.len()) {
            place if place == payloads.len() => payloads.push(payload),
            place => merge(payloads[place].to_mut(), payload.into_owned())?,
        }
    }
    Ok(payloads)
}

fn merge(payload: &mut Payload, other: Payload) -> Result<(), Error> {
    if payload.window.as_ref().map(Span::from) != other.window.as_ref().map(Span::from) {
        let series = &payload.name;
        return Err(rejected(format!("series {series:?} is sent by two names, in two windows")));
    }
    if let Some((own, theirs)) = payload.window.as_mut().zip(other.window) {
        own.source_rows_read = own.source_rows_read.saturating_add(theirs.source_rows_read);
        own.dropped_times.extend(theirs.dropped_times);
        own.content_digest = None;
    }
    payload.readings.extend(other.readings.iter());
    normalise(payload)
}
