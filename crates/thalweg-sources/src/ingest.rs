use std::{
    collections::HashMap,
    io::{self, Read},
};

use thalweg_formats::{Draft, Finding, Parsed, Reader, Window};
use thalweg_ingest::{
    Pattern, Query, Reading, Report, SeriesInfo, Target, source_pattern, submit_changed,
};

use crate::{Error, File, FileOptions, naming::check_not_a_copy};

/// What came of a file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ingested {
    /// The report of its pass. The reader's warnings come first.
    pub report: Report,
    /// What was decided about the file, and why.
    pub findings: Vec<Finding>,
}

/// Makes a source agree with a file. Reading it blocks the thread.
pub async fn ingest_file(
    target: &(impl Target + ?Sized),
    mut file: File<'_>,
    options: &FileOptions,
) -> Result<Ingested, Error> {
    let label = file.label.clone();
    let bookmark = file.bookmark.take();
    let (mut parsed, mut known, file_digest) = read(target, file, options).await?;
    let warnings = std::mem::take(&mut parsed.warnings);
    let findings = std::mem::take(&mut parsed.findings);

    let window = Window::parse(options.window.as_deref().unwrap_or("file"), parsed.zone())?;
    let mut pass = parsed.into_pass(window)?;
    pass.label = label;
    pass.file_digest = Some(file_digest);
    pass.author = options.author.clone();
    let mut submit = options.submit.clone();
    if let Some(bookmark) = bookmark {
        submit.checkpoint = Some(bookmark.mark(&pass)?);
    }
    if submit.is_blind {
        known.clear();
    }
    let mut report = submit_changed(target, &mut pass, &submit, &known).await?;
    report.warnings.splice(..0, warnings);
    Ok(Ingested { report, findings })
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
    match target.sources(&Pattern::exact(&source)?).await?.pop() {
        Some(stored) => {
            // A series that has been renamed is still in the files under its old name.
            let names = known.iter().flat_map(|one| one.aliases.iter().chain([&one.name]));
            let names = names.cloned().collect();
            reader = reader.recall(names, stored.settings.as_ref(), options.forget_options)?;
        }
        None if options.source.is_none() => check_not_a_copy(&source)?,
        None => {}
    }
    let mut hasher = blake3::Hasher::new();
    let bytes = Hashed(file.bytes.open().map_err(Error::Open)?, &mut hasher);
    let draft = reader.draft(bytes, &file.progress)?;
    (file.progress)(1.0);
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
