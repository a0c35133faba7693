//! The tables named `source`.

use std::{collections::HashSet, path::Path, sync::Arc};

use thalweg_connectors::{Download, Query};
use thalweg_formats::{Zone, parse_period};
use thalweg_ingest::check_source;
use thalweg_sources::{Fetch, FileOptions, PollOptions, Watch, parse_interval};

use super::{
    outside,
    table::{Mistake, RawTable, Table, mistake, text_of, texts_of},
};

/// Beside the options of `ingest`.
const KEYS: [&str; 16] = [
    "name",
    "path",
    "url",
    "sql",
    "command",
    "every",
    "expect_every",
    "settle",
    "headers",
    "next",
    "lookback",
    "sweep",
    "since",
    "timeout",
    "max_size",
    "pass_env",
];

#[derive(Clone)]
pub(crate) enum Entry {
    Watched(Watch),
    Polled { name: String, fetch: Arc<dyn Fetch>, options: PollOptions },
}

/// Each table takes its files in order by itself, so no two may feed one source.
pub(super) fn parse(
    tables: &[RawTable],
    folder: &Path,
    zone: Option<Zone>,
) -> Result<Vec<Entry>, Mistake> {
    let known: Vec<_> =
        KEYS.into_iter().chain(FileOptions::described().map(|one| one.name)).collect();
    let mut seen = HashSet::new();
    let one = |raw| {
        let entry = source(Table::new(raw, &known)?, folder, zone)?;
        let name = match &entry {
            Entry::Watched(watch) => watch.only_source(),
            Entry::Polled { name, .. } => Some(name.clone()),
        };
        if let Some(name) = name.filter(|name| !seen.insert(name.clone())) {
            let advice = "give this one another `name`, or let one `path` match all of its files";
            return Err(mistake(
                raw,
                format_args!("an earlier table is of {name:?} too; {advice}"),
            ));
        }
        Ok(entry)
    };
    tables.iter().map(one).collect()
}

fn source(mut table: Table<'_>, folder: &Path, zone: Option<Zone>) -> Result<Entry, Mistake> {
    let kinds: Vec<_> =
        ["path", "url", "sql", "command"].into_iter().filter(|key| table.has(key)).collect();
    let fetch: Arc<dyn Fetch> = match kinds[..] {
        ["path"] => return watched(table, folder),
        ["url"] => {
            let mut download = Download::new(outside::endpoint(&mut table, folder)?);
            table.set("next", &mut download.next, str::parse)?;
            Arc::new(download)
        }
        ["sql"] => {
            // With `sql`, this key is the database, and not the option of `ingest`.
            let database = table.value("from", text_of)?.ok_or_else(|| table.missing("from"))?;
            let query = table.text("sql", |sql| Query::new(&database, sql, folder))?;
            Arc::new(query.ok_or_else(|| table.missing("sql"))?)
        }
        ["command"] => Arc::new(outside::program(&mut table, folder)?),
        [one, other, ..] => {
            return Err(table.mistake(format_args!("it has both `{one}` and `{other}`")));
        }
        _ => return Err(table.mistake("missing field `path`, `url`, `sql` or `command`")),
    };
    polled(table, fetch, kinds[0], zone)
}

fn watched(mut table: Table<'_>, folder: &Path) -> Result<Entry, Mistake> {
    let mut watch = table
        .text("path", |glob| Watch::new(folder, glob))?
        .ok_or_else(|| table.missing("path"))?;
    table.set("settle", &mut watch.settle, thalweg_sources::parse_duration)?;
    watch.every = table.text("every", |text| match text.contains('*') {
        true => Err("a `path` takes only an interval, and no cron expression".to_owned()),
        false => parse_interval(text).map_err(|error| error.to_string()),
    })?;
    watch.expect_every = table.text("expect_every", parse_interval)?;
    watch.options = file_options(&mut table)?;
    watch.check().map_err(|error| table.mistake(error))?;
    table.finish("`path`").map(|()| Entry::Watched(watch))
}

fn polled(
    mut table: Table<'_>,
    fetch: Arc<dyn Fetch>,
    kind: &str,
    zone: Option<Zone>,
) -> Result<Entry, Mistake> {
    let mut options = PollOptions::default();
    options.file = file_options(&mut table)?;
    let name = options.file.source.clone().ok_or_else(|| table.missing("name"))?;
    table.set("every", &mut options.every, str::parse)?;
    table.set("timeout", &mut options.timeout, parse_interval)?;
    table.set("max_size", &mut options.max_size, |size| {
        size.parse().map(|bytesize::ByteSize(bytes)| bytes)
    })?;
    options.expect_every = table.text("expect_every", parse_interval)?;

    let mut kind = format!("`{kind}`");
    if fetch.takes_window() {
        let zone = options.file.read.zone.or(zone).unwrap_or(Zone::UTC);
        table.set("lookback", &mut options.lookback, parse_interval)?;
        table.set("sweep", &mut options.sweep, |text| {
            (text != "never").then(|| parse_interval(text)).transpose()
        })?;
        options.since =
            table.text("since", |time| parse_period(time, zone))?.map(|period| period.from);
    } else if ["lookback", "sweep", "since"].iter().any(|key| table.has(key)) {
        kind += if kind == "`sql`" {
            " that has no :from or :to"
        } else {
            " that has no {from} or {to}"
        };
    }
    table.finish(&kind).map(|()| Entry::Polled { name, fetch, options })
}

fn file_options(table: &mut Table<'_>) -> Result<FileOptions, Mistake> {
    let mut options = FileOptions::default();
    options.source = table.text("name", |name| check_source(name).map(|()| name.to_owned()))?;
    for option in FileOptions::described() {
        table.value(option.name, |value| {
            let texts = if option.repeats { texts_of(value)? } else { vec![text_of(value)?] };
            Ok(texts.iter().try_for_each(|text| options.set(option.name, text))?)
        })?;
    }
    Ok(options)
}
