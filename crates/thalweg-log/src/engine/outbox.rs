//! What the rows of the table `thalweg_outbox` become.

use serde::Serialize;
use thalweg_wire::limits::MAX_PAYLOAD_BYTES;

use crate::{Batch, Error, Event};

/// Where each row that was set aside is told of.
const REJECTED: &str = "outbox/rejected";

/// A row as an application has inserted it.
#[derive(Clone, Debug)]
pub struct OutboxRow {
    /// Its id.
    pub id: i64,
    /// Its stream, of which an engine need fetch only [`MAX_NAME`](Self::MAX_NAME) bytes.
    pub stream: Option<Vec<u8>>,
    /// Its key, likewise. An empty one is none.
    pub key: Option<Vec<u8>>,
    /// Its payload, unless that is over [`MAX_PAYLOAD`](Self::MAX_PAYLOAD) bytes.
    pub payload: Option<Vec<u8>>,
    /// The bytes of its payload, or 0 if it has none.
    pub size: i64,
}

impl OutboxRow {
    /// More than any name has.
    pub const MAX_NAME: i32 = 1024;
    /// It leaves room for whitespace, which an event loses.
    pub const MAX_PAYLOAD: i64 = 4 * MAX_PAYLOAD_BYTES as i64;
    /// One transaction takes no more rows than this.
    pub const PAGE_ROWS: i64 = 1000;
    /// Nor any more once their payloads come to this.
    pub const PAGE_BYTES: i64 = 16 << 20;

    fn add_to(&self, batch: &mut Batch) -> Result<(), Box<dyn std::error::Error>> {
        let stream = str::from_utf8(self.stream.as_ref().ok_or("it has no stream")?)?;
        let payload = self.payload.as_ref().ok_or_else(|| match self.size {
            0 => "it has no payload".to_owned(),
            _ => format!("the payload is over the limit of {MAX_PAYLOAD_BYTES} bytes"),
        })?;
        let key = self.key.as_deref().filter(|key| !key.is_empty());
        let key = key.map(str::from_utf8).transpose()?;
        batch.push(key.into_iter().fold(Event::from_json(stream, payload)?, Event::with_key))?;
        Ok(())
    }
}

/// What to write for some rows, in one transaction.
#[derive(Debug, Default)]
pub struct Drained {
    /// The events to append.
    pub batch: Batch,
    /// The rows to delete.
    pub published: Vec<i64>,
    /// The rows to set aside, each with its reason.
    pub rejected: Vec<(i64, String)>,
}

impl Drained {
    /// Plans for `rows`, which are in the order of their commits.
    pub fn of(rows: &[OutboxRow]) -> Result<Self, Error> {
        #[derive(Serialize)]
        struct Rejection<'a> {
            id: i64,
            error: &'a str,
        }
        let mut drained = Self::default();
        for row in rows {
            match row.add_to(&mut drained.batch) {
                Ok(()) => drained.published.push(row.id),
                Err(error) => {
                    let error = thalweg_wire::printable(&error.to_string());
                    drained
                        .batch
                        .push(Event::new(REJECTED, &Rejection { id: row.id, error: &error })?)?;
                    drained.rejected.push((row.id, error));
                }
            }
        }
        Ok(drained)
    }
}
