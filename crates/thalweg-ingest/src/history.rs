//! A series' history, with what its source said and what people made of that.

use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};

use crate::{
    Change, CorrectionRecord, Error, Id, Query, Reading, Target, overlay::Overlay, source_of,
};

/// One step in the history of a reading.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Entry {
    /// What the source said.
    Source(Change),
    /// What was shown in its place, from a pass on.
    Corrected {
        /// The pass.
        pass: u64,
        /// The reading's time and replicate.
        id: Id,
        /// The reading, unless it was taken out.
        shown: Option<Reading>,
        /// The corrections that were over it. With none, it lay outside the valid range.
        by: Vec<CorrectionRecord>,
    },
    /// That the source's own reading was shown again.
    Restored(Change),
}

/// Every entry for the readings in a query's span, in the order of time, replicate and pass. The last for
/// each reading is what stands.
pub(crate) async fn history<T: Target + ?Sized>(
    target: &T,
    query: Query,
) -> Result<BoxStream<'_, Result<Entry, Error>>, Error> {
    // The two sides are read apart, and a pass that comes meanwhile must show on neither.
    let last = target.readings(&query.clone().limit(1)).await?.as_of.unwrap_or(u64::MAX);
    let side = |query: Query| Side {
        changes: (query.changes(target))
            .try_filter(move |change| std::future::ready(change.pass <= last))
            .fuse()
            .boxed(),
        next: None,
        standing: None,
    };
    let mut corrections = target.corrections(source_of(&query.series)).await?;
    corrections.retain(|record| record.correction.series == query.series);
    let overlay = Overlay::new(corrections, (f64::NEG_INFINITY, f64::INFINITY));
    let state = (side(query.clone().raw()), side(Query { raw: false, ..query }), overlay);

    let steps = stream::try_unfold(state, |(mut raw, mut shown, mut overlay)| async move {
        let next = [raw.peek().await?, shown.peek().await?];
        let Some(place @ (id, pass)) = next.into_iter().flatten().min() else {
            return Ok::<_, Error>(None);
        };
        let (said, seen) = (raw.take(place), shown.take(place));
        let result = if raw.standing != shown.standing {
            overlay.advance(id.0);
            let stood = |record: &&CorrectionRecord| {
                record.pass <= pass && record.dropped_by.is_none_or(|by| by > pass)
            };
            let by = overlay.over(id).filter(stood).cloned().collect();
            Some(Entry::Corrected { pass, id, shown: shown.standing.clone(), by })
        } else {
            seen.filter(|_| said.is_none()).map(Entry::Restored)
        };
        let entries = stream::iter(said.map(Entry::Source).into_iter().chain(result).map(Ok));
        Ok(Some((entries, (raw, shown, overlay))))
    });
    Ok(steps.try_flatten().boxed())
}

/// The changes to what the source said, or to what was shown.
struct Side<'a> {
    changes: BoxStream<'a, Result<Change, Error>>,
    next: Option<Change>,
    standing: Option<Reading>,
}

impl Side<'_> {
    async fn peek(&mut self) -> Result<Option<(Id, u64)>, Error> {
        if self.next.is_none() {
            self.next = self.changes.try_next().await?;
        }
        Ok(self.next.as_ref().map(place_of))
    }

    /// Moves on to a reading and a pass, and gives the change there, if this side has one.
    fn take(&mut self, place: (Id, u64)) -> Option<Change> {
        self.standing.take_if(|reading| reading.id() != place.0);
        let change = self.next.take_if(|change| place_of(change) == place)?;
        self.standing = change.difference.sides().1.cloned();
        Some(change)
    }
}

fn place_of(change: &Change) -> (Id, u64) {
    (change.difference.reading().id(), change.pass)
}
