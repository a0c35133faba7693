//! The checksums by which a replica verifies its rows.

use std::collections::BTreeMap;

use thalweg_log::{Error, Pattern, Read};
use thalweg_store::{ChangeEvent, Checksum, Scan};
use thalweg_wire::limits;

use super::{View, listing::Listing};
use crate::Checksums;

/// As many as one subscription can fetch again.
const MAX_PARTITIONS: usize = limits::MAX_SUBSCRIPTION_SCOPES;
/// A page ends once this much has been read for partitions of which the replica holds only a part.
const MAX_SCANNED_BYTES: usize = 64 << 20;

impl View<'_> {
    /// Those of the next partitions, as they were at `offset`, which was the head just now.
    pub(super) async fn checksums(&self, after: &str, offset: i64) -> Result<Checksums, Error> {
        let mut page = Checksums { scopes: BTreeMap::new(), has_more: false };
        let (mut listing, mut scanned) = (Listing::new(self, after), 0);
        while let Some(partition) = listing.next().await? {
            if page.scopes.len() == MAX_PARTITIONS || scanned > MAX_SCANNED_BYTES {
                page.has_more = true;
                break;
            }
            let checksum = match self.first_key(&partition.scope) {
                "" => partition.checksum,
                key => {
                    self.count(Scan::new(self.table, &partition.scope).from(key), &mut scanned)
                        .await?
                }
            };
            page.scopes.insert(partition.scope, Some(checksum));
        }

        // Read last, so that it has every commit that the checksums may reflect.
        let head = self.store.head().await?;
        let since = self.store.read(Read::new(Pattern::exact(&self.stream)?).after(offset)).await?;
        if since.next.offset < head {
            page.scopes.values_mut().for_each(|checksum| *checksum = None);
        }
        for event in &since.events {
            if let Some(checksum) = page.scopes.get_mut(ChangeEvent::parse(&event.payload)?.scope())
            {
                *checksum = None;
            }
        }
        Ok(page)
    }

    async fn count(&self, scan: Scan, scanned: &mut usize) -> Result<Checksum, Error> {
        let (mut next, mut checksum) = (Some(scan), Checksum::default());
        while let Some(scan) = next {
            let page = self.store.scan(scan.clone()).await?;
            checksum += Checksum::of_rows(page.rows.iter());
            *scanned += page.rows.bytes();
            next = scan.next(&page);
        }
        Ok(checksum)
    }
}
