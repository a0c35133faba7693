use std::{
    collections::{HashMap, HashSet},
    io::{self, Read},
};

use chrono::{DateTime, Utc};
use thalweg_formats::{Draft, Finding, Parsed, Reader, Window};
use thalweg_ingest::{
    Pattern, Query, Reading, Report, SeriesInfo, Span, Target, source_pattern, submit_changed,
};

use crate::{Error, File, FileOptions, naming::check_not_a_copy, vintages};

/// What came of a file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ingested {
    /// The report of its pass. The reader's warnings come first.
    pub report: Report,
    /// What was decided about the file, and why.
    pub findings: Vec<Finding>,
    /// If it is a table of vintages, the reports of the passes before that last one.
    pub earlier: Vec<Report>,
}

/// Makes a source agree with a file. Reading it blocks the thread.
pub async fn ingest_file(
    target: &(impl Target + ?Sized),
    mut file: File<'_>,
    options: &FileOptions,
) -> Result<Ingested, Error> {
    let label = file.label.clone();
    let bookmark = file.bookmark.take();
    let asked = file.reply.as_ref().map(|reply| (reply.asked, reply.is_whole));
    let at = options.at.map(|at| at.of(file.label(), file.modified.map(Into::into))).transpose()?;
    let (mut parsed, mut known, file_digest) = read(target, file, options).await?;
    let warnings = std::mem::take(&mut parsed.warnings);
    let findings = std::mem::take(&mut parsed.findings);

    let mut window = Window::parse(options.window.as_deref().unwrap_or("file"), parsed.zone())?;
    if let Some((asked, is_whole)) = asked {
        leave_out_a_cut_period(&mut parsed, asked.from);
        window = window_of_reply(window, asked, is_whole, parsed.span());
    }
    let mut pass = parsed.into_pass(window)?;
    pass.label = label;
    pass.published_at = at;
    pass.file_digest = Some(file_digest);
    pass.author = options.author.clone();
    let mut submit = options.submit.clone();
    if let Some(bookmark) = bookmark {
        submit.checkpoint = Some(bookmark.mark(&pass)?);
    }
    let names: HashSet<_> =
        known.iter().flat_map(|one| one.aliases.iter().chain([&one.name])).collect();
    let is_unaided = !pass.read_with.contains_key("value") && at.is_none();
    let mut earlier = Vec::new();
    let mut report =
        if is_unaided && vintages::are_in(&pass, |name| names.contains(&name.to_owned())) {
            earlier = vintages::submit(target, pass, submit, known.is_empty()).await?;
            earlier.pop().expect("such a table has a column")
        } else {
            if submit.is_blind {
                known.clear();
            }
            submit_changed(target, &mut pass, &submit, &known).await?
        };
    report.warnings.splice(..0, warnings);
    Ok(Ingested { report, findings, earlier })
}

/// A reply speaks for no more than was asked. Nor, unless it is told to, does it speak for the time before its
/// first row: a source that keeps only its last weeks has not withdrawn what it has let go.
fn window_of_reply(given: Window, asked: Span, is_whole: bool, rows: Option<Span>) -> Window {
    match given {
        Window::All => Window::Span(rows.map_or(asked, |rows| rows.union(asked))),
        Window::File if is_whole || rows.is_none() => Window::UpTo(asked),
        other => other,
    }
}

/// A daily or monthly sum is stamped with its start. If that lies before what was asked for, it was made of only a
/// part of its period. More instants back there show a source that has simply sent more.
fn leave_out_a_cut_period(parsed: &mut Parsed, asked_from: DateTime<Utc>) {
    let times = parsed.series.iter().flat_map(|series| series.readings.micros());
    let mut early = times.filter(|&&time| DateTime::from_timestamp_micros(time) < Some(asked_from));
    if early.next().is_some_and(|first| early.all(|time| time == first)) {
        parsed.keep_within(Span::new(asked_from, Span::ALL.to));
    }
}

/// Reads a file as [`ingest_file`] would, and stores nothing.
pub async fn read_file(
    target: &(impl Target + ?Sized),
    file: File<'_>,
    options: &FileOptions,
) -> Result<Parsed, Error> {
    Ok(read(target, file, options).await?.0)
}

/// The file, the series that its source had, and a digest of its bytes.
async fn read(
    target: &(impl Target + ?Sized),
    file: File<'_>,
    options: &FileOptions,
) -> Result<(Parsed, Vec<SeriesInfo>, String), Error> {
    let source = options.source_for(file.label())?;
    let known = target.series(&source_pattern(&source)?).await?;
    let mut reader = Reader::new(&source, options.read.clone()).default_zone(options.default_zone);
    let mut guard = options.submit.guard;
    match target.sources(&Pattern::exact(&source)?).await?.pop() {
        Some(stored) => {
            guard = guard.over(stored.guard);
            // A series that has been renamed is still in the files under its old name.
            let names = known.iter().flat_map(|one| one.aliases.iter().chain([&one.name]));
            let names = names.cloned().collect();
            reader = reader.recall(names, stored.settings.as_ref(), options.forget_options)?;
        }
        None if options.source.is_none() => check_not_a_copy(&source)?,
        None => {}
    }
    if let Some(reply) = file.reply {
        reader = reader.pages(reply.pages);
    }
    let mut hasher = blake3::Hasher::new();
    let mut draft = match file.bytes {
        #[cfg(feature = "arrow")]
        crate::file::Bytes::Frame(frame) => {
            frame.write_contents(&mut hasher).map_err(Error::Open)?;
            reader.draft_frame(frame, &file.progress)?
        }
        bytes => {
            reader.draft(Hashed(bytes.open().map_err(Error::Open)?, &mut hasher), &file.progress)?
        }
    };
    (file.progress)(1.0);
    if guard.guard_values == Some(false) {
        draft.trust_values();
    }
    // For a blind sender nothing may depend on a stored value, or a warning would confirm a guess at it.
    let stored =
        if options.submit.is_blind { None } else { stored_for(target, &draft, &known).await };
    let mut parsed = draft.finish(stored.as_deref());
    if let Some(span) = options.kept(parsed.zone())? {
        parsed.keep_within(span);
    }
    Ok((parsed, known, hasher.finalize().to_hex()[..32].to_owned()))
}

struct Hashed<'a, R>(R, &'a mut blake3::Hasher);

impl<R: Read> Read for Hashed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.0.read(buffer)?;
        self.1.update(&buffer[..bytes]);
        Ok(bytes)
    }
}

/// The stored readings for each doubt, unless they are not to be had, as with a token that only sends.
async fn stored_for(
    target: &(impl Target + ?Sized),
    draft: &Draft,
    known: &[SeriesInfo],
) -> Option<Vec<Vec<Reading>>> {
    let aliases =
        known.iter().flat_map(|one| one.aliases.iter().map(|alias| (&**alias, &*one.name)));
    let renamed: HashMap<_, _> = aliases.collect();
    let mut stored = Vec::new();
    for (series, span) in draft.doubts() {
        let query = Query::new(*renamed.get(series).unwrap_or(&series))
            .raw()
            .within(span)
            .limit(Draft::READINGS_PER_DOUBT);
        let page = target.readings(&query).await.ok()?;
        stored.push(page.versions.into_iter().map(|version| version.reading).collect());
    }
    Some(stored)
}
