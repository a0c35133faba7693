//! The source that a file is of, where none is named.

use std::{collections::HashMap, path::Path};

use thalweg_wire::limits::MAX_NAME_BYTES;

use crate::Error;

/// A file's name without its folder, made fit to be a pass's label.
pub(crate) fn label_of(path: &Path) -> String {
    let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
    let mut label = name.replace(char::is_control, "\u{FFFD}");
    label.truncate(label.floor_char_boundary(MAX_NAME_BYTES));
    label
}

/// The source that a file is of unless another is named: `weir` for `weir.csv` and `weir.csv.gz`.
pub(crate) fn default_source(label: &str) -> String {
    let mut path = Path::new(label);
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz")) {
        path = Path::new(path.file_stem().unwrap_or_default());
    }
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// Refuses different files whose stem is the same, as that of `a/data.csv` and
/// `b/data.csv` is, since one would overwrite the other.
pub fn check_sources_differ<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Result<(), Error> {
    let mut by_source = HashMap::new();
    for path in paths {
        let source = default_source(&label_of(path));
        let first = *by_source.entry(source.clone()).or_insert(path);
        if first != path {
            return Err(Error::option(format_args!(
                "{first:?} and {path:?} would both be of the source {source:?}; if they are versions \
                 of one, name it with --source, and otherwise take each with a --source of its own"
            )));
        }
    }
    Ok(())
}

/// Refuses a [`default_source`] such as `river (1)`, which is how a second download or a copy of
/// `river.csv` is named. It is for a source that is not there yet.
pub(crate) fn check_not_a_copy(source: &str) -> Result<(), Error> {
    let Some(mut original) = original_of(source) else { return Ok(()) };
    while let Some(earlier) = original_of(original) {
        original = earlier;
    }
    Err(Error::option(format_args!(
        "its name is that of a copy; give --source {original:?} if it is a version of that, or \
         --source {source:?} if it is a source of its own"
    )))
}

fn original_of(source: &str) -> Option<&str> {
    // An extension is left in the stem of `river.csv.1`, which is wget's second download.
    const ENDS: [&str; 7] = [" - Copy", " copy", " (copy)", ".csv", ".tsv", ".txt", ".xlsx"];
    let is_count = |text: &str| text.len() <= 3 && text.parse::<u16>().is_ok();
    let bracketed = source.strip_suffix(')').and_then(|rest| rest.rsplit_once('('));
    let original = match bracketed.or(source.rsplit_once(" copy ")) {
        Some((original, count)) if is_count(count) => original,
        _ => {
            let without_end = ENDS.iter().find_map(|end| source.strip_suffix(end));
            without_end.or(source.strip_prefix("Copy of "))?
        }
    };
    Some(original.trim_end()).filter(|original| !original.is_empty())
}
