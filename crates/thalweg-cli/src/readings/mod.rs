//! The commands on stored readings and their past.

mod export;
mod history;
mod passes;
mod status;

use anyhow::Result;
use thalweg::{
    formats::{self, Zone},
    ingest::{Pattern, SourceInfo, Span, Target, source_named},
};

pub(crate) use self::{export::Export, history::History, passes::Passes, status::Status};

/// A time on the command line, which is UTC unless it says otherwise.
pub(crate) fn period(text: &str) -> Result<Span, formats::Error> {
    formats::parse_period(text, Zone::UTC)
}

/// The source of this name, or all of them.
pub(crate) async fn sources(target: &dyn Target, name: Option<&str>) -> Result<Vec<SourceInfo>> {
    let Some(name) = name else {
        let all = target.sources(&Pattern::all()).await?;
        if let Some(hidden) = all.iter().find(|source| source.withheld) {
            source_named(target, &hidden.name).await?;
        }
        return Ok(all);
    };
    Ok(vec![source_named(target, name).await?])
}
