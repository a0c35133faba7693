use std::{collections::HashMap, fmt, io::Write, sync::Arc};

use chrono::{DateTime, Utc};
use futures::{StreamExt, TryStreamExt};
use thalweg_ingest::{
    Query, Readings, SeriesInfo, Stat, Target, Version, passes_after, source_of, summarise,
};

use crate::{
    Error, Field, Format, Options,
    error::invalid,
    select::select,
    sink::{Cells, Column, Kind, Sink, Table, time_in},
    wide::{self, Pages},
};

/// About how many readings are held at once, however many series there are.
const HELD_READINGS: usize = 500_000;
const PAGE_READINGS: usize = 50_000;

const OF_A_READING: [(&str, Kind); 5] = [
    ("series", Kind::Text),
    ("time", Kind::Time),
    ("value", Kind::Value),
    ("replicate", Kind::Whole),
    ("qualifier", Kind::Text),
];
const OF_A_VERSION: [(&str, Kind); 3] =
    [("pass", Kind::Whole), ("valid_from", Kind::Time), ("valid_until", Kind::Time)];
const OF_A_SERIES: [(&str, Kind); 5] = [
    ("unit", Kind::Text),
    ("description", Kind::Text),
    ("latitude", Kind::Value),
    ("longitude", Kind::Value),
    ("tags", Kind::Text),
];

/// The series that some options select, each in one state of its source, ready to be written.
pub struct Export<'a> {
    readings: &'a dyn Readings,
    target: Option<&'a dyn Target>,
    options: Options,
    series: Vec<SeriesInfo>,
    queries: Vec<Query>,
}

impl<'a> Export<'a> {
    /// Selects from `readings`. `target` has their passes, which a replica lacks.
    pub async fn new(
        readings: &'a dyn Readings,
        target: Option<&'a dyn Target>,
        options: Options,
    ) -> Result<Self, Error> {
        options.check()?;
        let (mut series, queries): (Vec<_>, _) =
            select(readings, target, &options).await?.into_iter().unzip();
        if options.stat == Some(Stat::Count) {
            series.iter_mut().for_each(|one| one.metadata.unit = None);
        }
        Ok(Self { readings, target, options, series, queries })
    }

    /// Writes it all, and gives the number of rows. Writing blocks the thread.
    pub async fn write(self, format: Format, out: impl Write + Send) -> Result<u64, Error> {
        // Programs read text by position, so it has no more columns than were asked for.
        let (table, described) = self.table(!format.is_text());
        let mut sink = format.open(out, &table)?;
        let rows = self.fill(&mut *sink, described).await?;
        sink.finish().map(|()| rows)
    }

    /// All of it in memory. Text is in dictionaries, and times are microseconds in the export's zone.
    #[cfg(feature = "arrow")]
    pub async fn into_batch(self) -> Result<arrow_array::RecordBatch, Error> {
        let (table, described) = self.table(true);
        let mut columns = crate::arrow::Columns::new(&table, self.likely_rows());
        self.fill(&mut columns, described).await?;
        columns.into_batch()
    }

    /// About how many rows there will be, or 0 if that is not known.
    #[cfg(feature = "arrow")]
    fn likely_rows(&self) -> usize {
        let is_whole = self.options.every.is_none()
            && self.queries.iter().all(|query| query.span == thalweg_ingest::Span::ALL);
        let counts = self.series.iter().filter(|_| is_whole).map(|series| series.readings as usize);
        if self.options.wide { counts.max().unwrap_or(0) } else { counts.sum() }
    }

    /// Also gives how many of a series' own columns a long export has.
    fn table(&self, has_units: bool) -> (Table, usize) {
        let unit_of =
            |series: &SeriesInfo| Some((series.name.clone(), series.metadata.unit.clone()?));
        let units = self.series.iter().filter_map(unit_of).collect();
        let described = if self.options.metadata { OF_A_SERIES.len() } else { has_units.into() };
        (Table { columns: self.columns(described), units, zone: self.options.zone() }, described)
    }

    async fn fill(&self, sink: &mut dyn Sink, described: usize) -> Result<u64, Error> {
        match self.options.wide {
            true => {
                wide::write(
                    self.queries.iter().map(|query| self.read(query)).collect(),
                    &self.options,
                    sink,
                )
                .await
            }
            false => self.write_long(sink, described).await,
        }
    }

    /// A long export has the first `described` of a series' own columns.
    fn columns(&self, described: usize) -> Vec<Column> {
        let column = |&(name, kind): &(&str, Kind)| Column { name: name.to_owned(), kind };
        if !self.options.wide {
            let versions = if self.options.versions { &OF_A_VERSION[..] } else { &[] };
            return [&OF_A_READING, versions, &OF_A_SERIES[..described]]
                .concat()
                .iter()
                .map(column)
                .collect();
        }
        let mut columns = vec![column(&("time", Kind::Time))];
        for SeriesInfo { name, .. } in &self.series {
            columns.push(column(&(name, Kind::Value)));
            columns.extend(
                self.options
                    .qualifiers
                    .then(|| column(&(&format!("{name} qualifier"), Kind::Text))),
            );
        }
        columns
    }

    /// The readings of a query, summed up if that is wanted.
    fn read(&self, query: &Query) -> Pages<'a> {
        let Options { every, stat, min_count, wide, .. } = self.options;
        let read_at_once = if wide { self.queries.len() } else { 1 };
        let limit = (HELD_READINGS / read_at_once).clamp(16, PAGE_READINGS);
        let Some((every, stat)) = every.zip(stat) else {
            return query
                .clone()
                .limit(limit)
                .columns(self.readings)
                .map_ok(|page| page.readings)
                .boxed();
        };
        let zone = self.options.zone();
        let versions = query.clone().limit(limit.min(query.limit)).stream(self.readings);
        let readings = versions.map_ok(|version| version.reading).boxed();
        let periods =
            summarise(readings, move |time| every.period(time, zone), stat, min_count.unwrap_or(1));
        periods.try_chunks(limit).map_ok(Into::into).map_err(|error| error.1).boxed()
    }

    async fn write_long(&self, sink: &mut dyn Sink, described: usize) -> Result<u64, Error> {
        let mut count = 0;
        let mut dates = ("", HashMap::new());
        for (series, query) in self.series.iter().zip(&self.queries) {
            let about = &series.metadata;
            let tags: Vec<_> = about.tags.iter().cloned().collect();
            let own: [Field<'_>; 5] = [
                about.unit.as_ref().into(),
                about.description.as_ref().into(),
                about.latitude.into(),
                about.longitude.into(),
                tags[..].into(),
            ];
            // Writes readings that have one replicate and qualifier.
            let mut put = |times: &[i64],
                           values: &[f64],
                           replicate: u32,
                           qualifier: Option<&Arc<str>>,
                           version: &[Field<'_>]| {
                let mut columns = vec![
                    Cells::Same((&series.name).into()),
                    Cells::Times(times, self.options.zone),
                    Cells::Values(values),
                    Cells::Same(
                        Some(u64::from(replicate)).filter(|&replicate| replicate != 0).into(),
                    ),
                    Cells::Same(qualifier.map(|text| &**text).into()),
                ];
                columns.extend(version.iter().chain(&own[..described]).copied().map(Cells::Same));
                count += times.len() as u64;
                sink.rows(times.len(), &columns)
            };
            if !self.options.versions {
                let mut pages = self.read(query);
                while let Some(page) = pages.try_next().await? {
                    let mut at = 0;
                    while at < page.len() {
                        let end = at + page.like_run(at..page.len());
                        put(
                            &page.micros()[at..end],
                            &page.values()[at..end],
                            page.id(at).1,
                            page.qualifier(at),
                            &[],
                        )?;
                        at = end;
                    }
                }
                continue;
            }
            let source = source_of(&series.name);
            if dates.0 != source {
                dates = (source, self.dates_of(source).await?);
            }
            let since = |pass: Option<u64>| {
                pass.and_then(|pass| dates.1.get(&pass))
                    .map_or(Field::Absent, |time| time_in(*time, self.options.zone))
            };
            let mut versions = query.clone().stream(self.readings);
            while let Some(Version { reading, pass, superseded_by, .. }) =
                versions.try_next().await?
            {
                let version = [pass.into(), since(Some(pass)), since(superseded_by)];
                let time = reading.time.timestamp_micros();
                put(
                    &[time],
                    &[reading.value],
                    reading.replicate,
                    reading.qualifier.as_ref(),
                    &version,
                )?;
            }
        }
        Ok(count)
    }

    /// When each of a source's passes took effect.
    async fn dates_of(&self, source: &str) -> Result<HashMap<u64, DateTime<Utc>>, Error> {
        let target = self.target.ok_or_else(|| invalid("a replica keeps no history"))?;
        let passes = passes_after(target, source, 0).await?;
        Ok(passes.iter().map(|record| (record.pass, record.since())).collect())
    }
}

impl fmt::Debug for Export<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Export").field("options", &self.options).finish_non_exhaustive()
    }
}
