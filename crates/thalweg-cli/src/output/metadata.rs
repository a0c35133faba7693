//! What a series is, as the fields of a listing.

use thalweg::ingest::Metadata;

use super::Field;

pub(crate) const COLUMNS: [&str; 5] = ["unit", "description", "latitude", "longitude", "tags"];

pub(crate) struct Described {
    metadata: Metadata,
    tags: Vec<String>,
}

impl Described {
    pub(crate) fn new(metadata: Metadata) -> Self {
        Self { tags: metadata.tags.iter().cloned().collect(), metadata }
    }

    pub(crate) fn fields(&self) -> [Field<'_>; 5] {
        let Metadata { unit, description, latitude, longitude, .. } = &self.metadata;
        [
            unit.as_ref().into(),
            description.as_ref().into(),
            (*latitude).into(),
            (*longitude).into(),
            self.tags[..].into(),
        ]
    }
}
