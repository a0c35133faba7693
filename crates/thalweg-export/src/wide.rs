//! Series side by side, in runs of rows that each of them either has or lacks.

use futures::{TryStreamExt, future::try_join_all, stream::BoxStream};
use thalweg_ingest::ReadingVec;

use crate::{
    Error, Field, Options,
    sink::{Cells, Sink},
};

/// From a server, each takes a connection.
const FETCHED_AT_ONCE: usize = 10;

/// A series, a page at a time.
pub(crate) type Pages<'a> = BoxStream<'a, Result<ReadingVec, thalweg_ingest::Error>>;

struct Cursor<'a> {
    /// Until it has ended.
    pages: Option<Pages<'a>>,
    page: ReadingVec,
    at: usize,
}

impl Cursor<'_> {
    fn id(&self) -> Option<(i64, u32)> {
        (self.at < self.page.len()).then(|| self.page.id(self.at))
    }

    fn needs_page(&self) -> bool {
        self.id().is_none() && self.pages.is_some()
    }

    async fn fetch(&mut self) -> Result<(), Error> {
        while let Some(pages) = self.pages.as_mut().filter(|_| self.at == self.page.len()) {
            // Dropped first, so that the next can have its memory.
            (self.page, self.at) = (ReadingVec::default(), 0);
            match pages.try_next().await? {
                Some(page) => self.page = page,
                None => self.pages = None,
            }
        }
        Ok(())
    }

    /// For how many of these `times`, which begin at `id`, its column goes on as it begins.
    fn run_along(&self, id: (i64, u32), times: &[i64]) -> usize {
        match self.id() {
            None => times.len(),
            Some(own) if own != id => times.partition_point(|&time| (time, id.1) < own),
            Some(_) => {
                let own = &self.page.micros()[self.at..];
                let same = match own.starts_with(times) {
                    true => times.len(),
                    false => own.iter().zip(times).take_while(|(own, time)| own == time).count(),
                };
                self.page.like_run(self.at..self.at + same)
            }
        }
    }
}

/// Writes a row for each time and replicate, and gives their number.
pub(crate) async fn write(
    series: Vec<Pages<'_>>,
    options: &Options,
    sink: &mut dyn Sink,
) -> Result<u64, Error> {
    let cursor = |pages| Cursor { pages: Some(pages), page: ReadingVec::default(), at: 0 };
    let mut cursors: Vec<_> = series.into_iter().map(cursor).collect();
    let (mut count, mut run) = (0, 0);
    loop {
        if cursors.iter().any(Cursor::needs_page) {
            let mut wanting = Vec::from_iter(cursors.iter_mut().filter(|one| one.needs_page()));
            for some in wanting.chunks_mut(FETCHED_AT_ONCE) {
                try_join_all(some.iter_mut().map(|cursor| cursor.fetch())).await?;
            }
        }
        let ids = cursors.iter().filter_map(|cursor| Some((cursor.id()?, cursor)));
        let Some((id, first)) = ids.min_by_key(|(id, _)| *id) else { return Ok(count) };
        // Looking little further than the last run went keeps short runs cheap.
        let times = &first.page.micros()[first.at..first.page.len().min(first.at + 2 * run + 1)];
        let times =
            cursors.iter().fold(times, |times, cursor| &times[..cursor.run_along(id, times)]);
        run = times.len();

        let mut columns = vec![Cells::Times(times, options.zone)];
        for Cursor { page, at, .. } in &cursors {
            let is_present = *at < page.len() && page.id(*at) == id;
            let qualifier = is_present.then(|| page.qualifier(*at)).flatten();
            columns.push(match is_present {
                true => Cells::Values(&page.values()[*at..at + run]),
                false => Cells::Same(Field::Absent),
            });
            columns.extend(
                options.qualifiers.then(|| Cells::Same(qualifier.map(|text| &**text).into())),
            );
        }
        sink.rows(run, &columns)?;
        count += run as u64;
        cursors
            .iter_mut()
            .filter(|cursor| cursor.id() == Some(id))
            .for_each(|cursor| cursor.at += run);
    }
}
