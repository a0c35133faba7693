//! What each released format held must open whole, and go on working, in every later version.
//!
//! The files in `tests/fixtures` are never made again. A new format adds a folder beside them.

use std::{
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use thalweg_test_servers::{Postgres, find};

use crate::{serving::Running, *};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1").join(name)
}

fn copy_of_the_fixtures() -> Folder {
    let folder = Folder::new();
    for name in ["store.db", "replica.db"] {
        fs::copy(fixture(name), folder.0.path().join(name)).unwrap();
    }
    folder
}

/// Each line of `found` has all that its line of `expected` has. A later version may add keys.
#[track_caller]
fn assert_holds(found: &str, expected: &str, words: &str) {
    let (found, expected) = (objects(found), objects(expected));
    assert_eq!(found.len(), expected.len(), "{words}");
    for (found, expected) in found.iter().zip(&expected) {
        let has_all = expected.as_object().unwrap().iter().all(|(key, value)| found[key] == *value);
        assert!(has_all, "{words}: {found} is not {expected}");
    }
}

fn opens_whole_and_goes_on(folder: &Folder, url: &str) {
    let ok = |words: &str| folder.ok(&format!("--db {url} {words}"));
    let contents = fs::read_to_string(fixture("contents.txt")).unwrap();
    for example in contents.split("$ ").skip(1) {
        let (words, expected) = example.split_once('\n').unwrap();
        assert_holds(&ok(words), expected, words);
    }

    // The replica is caught up, so its cursor and tag are still good.
    assert_eq!(ok("pull replica.db"), "caught up: pulled 0 rows\n");
    assert_eq!(folder.ok("--db replica.db export --json"), ok("export --json"));
    // The refused pass was kept, and the options of its source remembered.
    let token = fields(&ok("status weir --json"), &["approve"]);
    assert_eq!(
        fields(&ok(&format!("approve weir {token} --json")), &["status", "withdrawn"]),
        "applied 8"
    );
    folder.write("again.csv", "time,stage\n2026-03-01 12:00,1.5\n");
    assert_eq!(fields(&ok("ingest again.csv --source weir --json"), &["status"]), "unchanged");
    assert_eq!(ok("pull replica.db"), "caught up: pulled 8 rows\n");

    assert_eq!(ok("held release all --all"), "released 1 unit\n");
    ok("feed redrive jobs --all");
    assert_eq!(ok("work jobs --until-empty -- cat"), "onetwo1{\"big\":\"aaaaaaaaaaaaaaaaaaaa\"}2");

    folder.write("thalweg.toml", "[[source]]\npath = '*.tsv'\nname = 'snow'\nsettle = '0s'\n");
    let mut server =
        Running::start(folder.command(&format!("--db {url} serve --listen 127.0.0.1:0")));
    let mut status =
        folder.command(&format!("--db http://{} status", server.says("listening on http://")));
    let secret = fs::read_to_string(fixture("token.txt")).unwrap();
    assert!(status.env("THALWEG_TOKEN", secret.trim()).output().unwrap().status.success());
    // It still knows what a watched file held, and when that was written.
    let mut older = tempfile::NamedTempFile::new_in(folder.0.path()).unwrap();
    older.write_all(b"time\tdepth\n2026-03-01\t4\n").unwrap();
    older.as_file().set_modified(UNIX_EPOCH).unwrap();
    older.persist(folder.0.path().join("older.tsv")).unwrap();
    let outcome = server.says("older.tsv\"");
    assert!(outcome.contains("it is older than newer.tsv"), "{outcome}");
    ok("check");
}

#[test]
fn format_1_on_sqlite() {
    opens_whole_and_goes_on(&copy_of_the_fixtures(), "store.db");
}

#[test]
fn format_1_on_postgres() {
    let Some((server, psql)) = Postgres::shared().zip(find("psql", &[])) else { return };
    let mut restore = Command::new(psql);
    restore.args(["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", &server.url(), "--file"]);
    assert!(restore.arg(fixture("postgres.sql")).output().unwrap().status.success());
    opens_whole_and_goes_on(&copy_of_the_fixtures(), &format!("{}?schema=format_1", server.url()));
}
