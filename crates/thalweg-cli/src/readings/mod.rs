//! The commands on stored readings and their past.

mod approve;
mod export;
mod history;
mod passes;
mod revert;
mod status;

use anyhow::{Result, bail};
use thalweg::{
    formats::{self, Zone},
    ingest::{PassRecord, Pattern, SourceInfo, Span, Target},
};

pub(crate) use self::{
    approve::Approve, export::Export, history::History, passes::Passes, revert::Revert,
    status::Status,
};

/// A time on the command line, which is UTC unless it says otherwise.
fn period(text: &str) -> Result<Span, formats::Error> {
    formats::parse_period(text, Zone::UTC)
}

/// The source of this name, or all of them.
async fn sources(target: &dyn Target, name: Option<&str>) -> Result<Vec<SourceInfo>> {
    let found = target.sources(&name.map_or(Ok(Pattern::all()), Pattern::exact)?).await?;
    if let (Some(name), []) = (name, &found[..]) {
        bail!("there is no source named {name:?}; `thalweg status` lists them");
    }
    // Shown as it came, it would pass for a source with no pass and no refusal.
    if let Some(SourceInfo { name, .. }) = found.iter().find(|source| source.withheld) {
        bail!("this token only sends to source {name:?}; its passes need the grant read:{name}/*");
    }
    Ok(found)
}

/// Every pass of a source, oldest first.
async fn passes_of(target: &dyn Target, source: &str) -> Result<Vec<PassRecord>> {
    let mut passes: Vec<PassRecord> = Vec::new();
    loop {
        let page = target.passes(source, passes.last().map_or(0, |last| last.pass), 10_000).await?;
        if page.is_empty() {
            return Ok(passes);
        }
        passes.extend(page);
    }
}
