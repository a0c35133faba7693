use std::path::Path;

use thalweg_wire::limits::MAX_NAME_BYTES;

/// A file's name without its folder, made fit to be a pass's label.
pub fn label_of(path: &Path) -> String {
    let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
    let mut label = name.replace(char::is_control, "\u{FFFD}");
    label.truncate(label.floor_char_boundary(MAX_NAME_BYTES));
    label
}

/// The source that a file is of unless another is named: `weir` for `weir.csv` and `weir.csv.gz`.
pub fn default_source(label: &str) -> String {
    let mut path = Path::new(label);
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz")) {
        path = Path::new(path.file_stem().unwrap_or_default());
    }
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
