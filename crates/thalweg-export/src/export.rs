use std::{collections::HashMap, fmt, io::Write};

use chrono::{DateTime, Utc};
use futures::TryStreamExt;
use thalweg_ingest::{
    Query, Reading, ReadingStream, Readings, SeriesInfo, Stat, Target, passes_after, read_together,
    side_by_side, source_of, summarise,
};

use crate::{
    Error, Field, Format, Options,
    error::invalid,
    select::select,
    sink::{Column, Kind, Sink, Table},
};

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
        let mut columns = crate::arrow::Columns::new(&table);
        self.fill(&mut columns, described).await?;
        columns.into_batch()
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
            true => self.write_wide(sink).await,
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

    fn time(&self, time: DateTime<Utc>) -> Field<'static> {
        self.options.zone.map_or(Field::Time(time), |zone| Field::Local(zone.local(time)))
    }

    /// The readings of each query, summed up if that is wanted.
    fn read(&self, queries: &[Query]) -> Vec<ReadingStream<'a>> {
        let Options { every, stat, min_count, .. } = self.options;
        let zone = self.options.zone();
        let summed = |readings| match every.zip(stat) {
            Some((every, stat)) => summarise(
                readings,
                move |time| every.period(time, zone),
                stat,
                min_count.unwrap_or(1),
            ),
            None => readings,
        };
        read_together(self.readings, queries).into_iter().map(summed).collect()
    }

    async fn write_wide(&self, sink: &mut dyn Sink) -> Result<u64, Error> {
        let mut rows = side_by_side(self.read(&self.queries));
        let mut count = 0;
        while let Some(((time, _), readings)) = rows.try_next().await? {
            let mut row = vec![self.time(time)];
            for reading in readings.iter().map(Option::as_ref) {
                row.push(reading.map(|reading| reading.value).into());
                let qualifier =
                    || Field::from(reading.and_then(|reading| reading.qualifier.as_deref()));
                row.extend(self.options.qualifiers.then(qualifier));
            }
            sink.row(&row)?;
            count += 1;
        }
        Ok(count)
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
            let mut put = |reading: &Reading, version: &[Field<'_>]| {
                let replicate =
                    Some(u64::from(reading.replicate)).filter(|&replicate| replicate != 0);
                let first = [
                    (&series.name).into(),
                    self.time(reading.time),
                    reading.value.into(),
                    replicate.into(),
                    reading.qualifier.as_deref().into(),
                ];
                count += 1;
                // On the stack, since this is done for every reading.
                let mut row =
                    [Field::Absent; OF_A_READING.len() + OF_A_VERSION.len() + OF_A_SERIES.len()];
                let mut width = 0;
                for part in [&first, version, &own[..described]] {
                    row[width..width + part.len()].copy_from_slice(part);
                    width += part.len();
                }
                sink.row(&row[..width])
            };
            if !self.options.versions {
                let mut readings = self.read(std::slice::from_ref(query)).remove(0);
                while let Some(reading) = readings.try_next().await? {
                    put(&reading, &[])?;
                }
                continue;
            }
            let source = source_of(&series.name);
            if dates.0 != source {
                dates = (source, self.dates_of(source).await?);
            }
            let since = |pass: Option<u64>| {
                pass.and_then(|pass| dates.1.get(&pass))
                    .map_or(Field::Absent, |time| self.time(*time))
            };
            let mut versions = query.clone().stream(self.readings);
            while let Some(version) = versions.try_next().await? {
                put(
                    &version.reading,
                    &[version.pass.into(), since(Some(version.pass)), since(version.superseded_by)],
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
