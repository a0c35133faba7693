//! JSON that is too long for one row, kept in the rows `<key>/<part>` of a private table.

use thalweg_log::Error;

use crate::{Changes, Scan, Store};

/// As a JSON string a part can double, and must still fit in a row.
const PART_BYTES: usize = 200 << 10;

fn part_key(key: &str, part: usize) -> String {
    format!("{key}/{part:06}")
}

/// Stores `json` under `key`. Whatever was there must be [deleted](delete) first.
pub fn put(changes: &mut Changes, key: &str, json: &str) -> Result<(), Error> {
    let boundary = |part: usize| json.floor_char_boundary(part * PART_BYTES);
    (0..json.len().div_ceil(PART_BYTES)).try_for_each(|part| {
        changes.put(&part_key(key, part), &json[boundary(part)..boundary(part + 1)]).map(drop)
    })
}

/// Removes the JSON under `key`, which is `bytes` long.
pub fn delete(changes: &mut Changes, key: &str, bytes: usize) -> Result<(), Error> {
    (0..bytes.div_ceil(PART_BYTES))
        .try_for_each(|part| changes.delete(&part_key(key, part)).map(drop))
}

/// The JSON under `key`, from one snapshot. It is empty if there is none.
pub async fn get(
    store: &(impl Store + ?Sized),
    table: &str,
    scope: &str,
    key: &str,
) -> Result<String, Error> {
    let scan = Scan::new(table, scope).from(format!("{key}/")).before(format!("{key}0"));
    let page = store.scan(scan.whole()).await?;
    let parts = page.rows.iter().map(|(_, part)| serde_json::from_str::<String>(part));
    Ok(parts.collect::<Result<_, _>>().map_err(thalweg_wire::Error::from)?)
}
