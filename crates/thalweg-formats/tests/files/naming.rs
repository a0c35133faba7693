//! The source that a file is of, where none is named.

use std::path::Path;

use futures::executor::block_on;
use thalweg_formats::{check_sources_differ, default_source};

use crate::*;

const FILE: &[u8] = b"time,v\n2026-03-13,1\n";

#[test]
fn different_files_do_not_share_a_source_by_their_stem() {
    let check = |paths: [&str; 2]| check_sources_differ(paths.map(Path::new));
    for paths in [["a/data.csv", "b/data.csv"], ["data.csv", "data.xlsx"], ["x.csv", "x.csv.gz"]] {
        assert!(check(paths).unwrap_err().to_string().contains("--source"));
    }
    assert!(check(["a/data.csv", "a/data.csv"]).is_ok() && check(["a.csv", "b.csv"]).is_ok());
}

#[test]
fn a_second_download_starts_no_source_unasked() {
    let reader = |name| Reader::new(default_source(name), Options::default());
    for name in [
        "river (1).csv",
        "river(2).csv.gz",
        "river (1) (1).csv",
        "river - Copy.csv",
        "river copy 2.csv",
        "Copy of river.csv",
        "river.csv.1",
    ] {
        let asked = outcome(reader(name).named_by_file(true).read(FILE));
        assert_error(asked, &["--source \"river\" if it is a version"]);
    }
    for name in ["river (2026).csv", "river (north).csv", "photocopy.csv"] {
        assert!(reader(name).named_by_file(true).read(FILE).is_ok(), "{name}");
    }

    let source = Source::new();
    source.store(&reader("tank (1).csv").read(FILE).unwrap());
    let recalled = block_on(reader("tank (1).csv").named_by_file(true).recall(&source.0)).unwrap();
    assert!(recalled.read(FILE).is_ok());
}
