//! The commands on stored readings and their past.

mod export;
mod history;
mod passes;
mod status;

use anyhow::{Result, bail};
use thalweg::{
    formats::{self, Zone},
    ingest::{Pattern, SeriesInfo, SourceInfo, Span, Target, source_of, source_pattern},
};

pub(crate) use self::{export::Export, history::History, passes::Passes, status::Status};

/// A time on the command line, which is UTC unless it says otherwise.
pub(crate) fn period(text: &str) -> Result<Span, formats::Error> {
    formats::parse_period(text, Zone::UTC)
}

/// The source of this name, or all of them.
pub(crate) async fn sources(target: &dyn Target, name: Option<&str>) -> Result<Vec<SourceInfo>> {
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

/// The series of this name.
pub(crate) async fn one_series(target: &dyn Target, name: &str) -> Result<SeriesInfo> {
    if let Some(found) = target.series(&Pattern::exact(name)?).await?.pop() {
        return Ok(found);
    }
    let siblings = target.series(&source_pattern(source_of(name))?).await?;
    match siblings.iter().find(|other| other.aliases.iter().any(|alias| alias == name)) {
        Some(renamed) => bail!("{name:?} has been renamed to {:?}", renamed.name),
        None => match siblings.first() {
            Some(other) => {
                bail!("there is no series {name:?}; its source has {:?}, for one", other.name)
            }
            None => {
                bail!("there is no series {name:?}; names begin with the source, as in weir/stage")
            }
        },
    }
}
