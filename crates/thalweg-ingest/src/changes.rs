//! A series' history, as what each pass did to each reading.

use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use serde::{Deserialize, Serialize};

use crate::{Difference, Error, Query, Readings, Version, View};

/// What one pass did to one reading.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Change {
    /// The pass.
    pub pass: u64,
    /// The reading before and after.
    #[serde(flatten)]
    pub difference: Difference,
    /// Whether it left a value that still stands.
    pub stands: bool,
}

impl Query {
    /// Every change to the readings in the query's span, in the order of time, replicate and pass.
    pub fn changes<T: Readings + ?Sized>(self, target: &T) -> BoxStream<'_, Result<Change, Error>> {
        let versions = self.view(View::History).stream(target).map_ok(Some);
        let mut seen = ChangeReader::default();
        let changes = versions.chain(stream::iter([Ok(None)]));
        let changes = changes.map_ok(move |version| stream::iter(seen.next(version).map(Ok)));
        changes.try_flatten().boxed()
    }
}

/// Turns the versions of a history, given in order, into changes.
#[derive(Debug, Default)]
#[doc(hidden)]
pub struct ChangeReader(Option<Version>);

impl ChangeReader {
    /// What the next version shows. Only that tells a withdrawal from a change, so `None` must follow the last.
    pub fn next(&mut self, version: Option<Version>) -> impl Iterator<Item = Change> + use<> {
        between(std::mem::replace(&mut self.0, version.clone()), version).into_iter().flatten()
    }
}

/// What happened from one version in the history to the next.
fn between(earlier: Option<Version>, later: Option<Version>) -> [Option<Change>; 2] {
    let mut superseded = earlier.and_then(|old| Some((old.superseded_by?, old.reading)));
    let written = later.map(|Version { reading: new, pass, superseded_by }| {
        let difference = match superseded.take_if(|(by, old)| *by == pass && old.id() == new.id()) {
            Some((_, old)) => Difference::Changed { old, new },
            None => Difference::New { new },
        };
        Change { pass, difference, stands: superseded_by.is_none() }
    });
    let withdrawn = superseded.map(|(pass, old)| Change {
        pass,
        difference: Difference::Withdrawn { old },
        stands: false,
    });
    [withdrawn, written]
}
