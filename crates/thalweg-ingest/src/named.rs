//! Finding what a person has named, with an error that helps if it is not there.

use crate::{
    Error, Metadata, Pattern, Readings, SeriesInfo, SourceInfo, Target, error::rejected, source_of,
    source_pattern,
};

/// The series of this name. If there is none, the error says what may have been meant.
#[doc(hidden)]
pub async fn series_named(
    readings: &(impl Readings + ?Sized),
    name: &str,
) -> Result<SeriesInfo, Error> {
    if let Some(found) = readings.series(&Pattern::exact(name)?).await?.pop() {
        return Ok(found);
    }
    let siblings = readings.series(&source_pattern(source_of(name))?).await?;
    let renamed = siblings.iter().find(|other| other.aliases.iter().any(|alias| alias == name));
    Err(rejected(match (renamed, siblings.first()) {
        (Some(renamed), _) => format!("{name:?} has been renamed to {:?}", renamed.name),
        (_, Some(other)) => {
            format!("there is no series {name:?}; its source has {:?}, for one", other.name)
        }
        _ => format!(
            "there is no series {name:?}; they are named SOURCE/NAME, as `thalweg series list` shows"
        ),
    }))
}

/// All that is known of a series, to be changed and [stored again](crate::Operation::Describe).
#[doc(hidden)]
pub async fn metadata_of(
    readings: &(impl Readings + ?Sized),
    name: &str,
) -> Result<Metadata, Error> {
    match series_named(readings, name).await? {
        // What the caller cannot read, they would clear.
        found if found.withheld => Err(rejected(format!("this needs the grant read:{name}"))),
        found => Ok(found.metadata),
    }
}

/// The source of this name, if the caller may see its passes.
#[doc(hidden)]
pub async fn source_named(
    target: &(impl Target + ?Sized),
    name: &str,
) -> Result<SourceInfo, Error> {
    match target.sources(&Pattern::exact(name)?).await?.pop() {
        None => Err(Error::UnknownSource { of: name.to_owned() }),
        // As it came, it would pass for a source with no pass and no refusal.
        Some(found) if found.withheld => Err(rejected(format!(
            "this token only sends to source {name:?}; its passes need the grant read:{name}/*"
        ))),
        Some(found) => Ok(found),
    }
}
