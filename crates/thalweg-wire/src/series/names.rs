use crate::{Error, Pattern, check_name};

/// The name of a series: `<source>/<column>`, or `<source>/<site>/<column>`.
///
/// In a site, `/` becomes `%2F` and `%` becomes `%25`, so that a pattern for one site cannot reach
/// into another. A column is kept as it is, as in `flow m3/s`, so a name is not for taking apart.
///
/// ```
/// # use thalweg_wire::series::series_name;
/// assert_eq!(series_name("rivers", Some("Aare/Bern"), "stage"), "rivers/Aare%2FBern/stage");
/// ```
pub fn series_name(source: &str, site: Option<&str>, column: &str) -> String {
    match site {
        Some(site) => format!("{source}/{}/{column}", site.replace('%', "%25").replace('/', "%2F")),
        None => format!("{source}/{column}"),
    }
}

/// The source that a series belongs to.
pub fn source_of(series: &str) -> &str {
    series.split_once('/').map_or(series, |(source, _)| source)
}

/// The pattern that matches every series of a source.
pub fn source_pattern(source: &str) -> Result<Pattern, Error> {
    check_source(source)?;
    Pattern::prefix(&format!("{source}/"))
}

/// Checks a source's name: the rule for all names, and no `/`.
pub fn check_source(source: &str) -> Result<(), Error> {
    let what = "source name";
    check_name(what, source)?;
    check_name("name of the source's stream", &ingest_stream(source))?;
    if source.contains('/') {
        let problem = "it holds a \"/\"".to_owned();
        return Err(Error::InvalidName { what, name: source.to_owned(), problem });
    }
    Ok(())
}

/// The stream on which a source's passes tell of what they changed.
pub fn ingest_stream(source: &str) -> String {
    format!("ingest/{source}")
}

/// The stream that tells when something goes wrong with a source, and when that ends.
pub fn notice_stream(source: &str) -> String {
    format!("notice/{source}")
}
