//! Going through the partitions in some scopes.

use thalweg_log::Error;
use thalweg_store::{Partition, Partitions};
use thalweg_wire::Pattern;

use super::View;
use crate::scopes;

/// A view's partitions, in the order of their scopes.
pub(super) struct Listing<'a> {
    view: &'a View<'a>,
    after: String,
    /// These two have the next last.
    ranges: Vec<Pattern>,
    listed: Vec<Partition>,
}

impl<'a> Listing<'a> {
    pub(super) fn new(view: &'a View<'a>, after: &str) -> Self {
        let mut ranges = scopes::ranges(&view.scopes);
        ranges.reverse();
        Self { view, after: after.to_owned(), ranges, listed: Vec::new() }
    }

    pub(super) async fn next(&mut self) -> Result<Option<Partition>, Error> {
        while self.listed.is_empty()
            && let Some(range) = self.ranges.last()
        {
            let request = Partitions::new(self.view.table, range.clone()).after(&self.after);
            self.listed = self.view.store.partitions(request.max_partitions(256)).await?;
            match self.listed.last() {
                Some(last) => self.after.clone_from(&last.scope),
                None => _ = self.ranges.pop(),
            }
            self.listed.retain(|partition| scopes::contains(&self.view.scopes, &partition.scope));
            self.listed.reverse();
        }
        Ok(self.listed.pop())
    }
}
