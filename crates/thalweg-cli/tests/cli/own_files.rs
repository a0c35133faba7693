//! Nothing reads the store's own files: closing one would drop SQLite's locks, and lose writes.

use std::os::unix::fs::symlink;

use crate::{serving::Running, *};

#[test]
fn a_command_refuses_them_by_any_path_and_goes_on_with_other_files() {
    let folder = Folder::with_two_passes();
    let path = |name| folder.0.path().join(name);
    let _keeps_the_side_files = Running::server(&folder, "127.0.0.1:0");
    symlink(path("thalweg.db-shm"), path("soft.csv")).unwrap();
    fs::hard_link(path("thalweg.db"), path("hard.csv")).unwrap();
    for name in ["thalweg.db", "./thalweg.db-wal", "thalweg.db-shm", "soft.csv", "hard.csv"] {
        for command in ["ingest", "inspect", "diff"] {
            folder.fails(&format!("{command} {name}"), 1, "one of the store's own files");
        }
    }
    folder.fails("pull thalweg.db-shm --scope weir/*", 1, "one of the store's own files");
    folder.fails("copy thalweg.db thalweg.db-wal", 1, "one of the store's own files");
    for words in ["publish a", "feed push jobs", "ingest - --source a"] {
        let mut command = folder.command(words);
        let output = command.stdin(fs::File::open(path("hard.csv")).unwrap()).output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(error.contains("standard input is one of the store's own files"), "{error}");
    }

    folder.fails("ingest hard.csv monday.csv", 1, "hard.csv: it is one of");
    assert_eq!(fields(&folder.ok("status --json"), &["source"]), "monday; weir");
    folder.ok("check");
}

#[test]
fn a_watched_glob_that_matches_them_loses_no_publish() {
    let folder = Folder::new();
    let path = |name| folder.0.path().join(name);
    folder.ok("publish a 0");
    symlink(path("thalweg.db-shm"), path("soft.csv")).unwrap();
    fs::hard_link(path("thalweg.db"), path("hard.csv")).unwrap();
    folder.write("thalweg.toml", "[[source]]\npath = '*'\nsettle = '0s'\n");
    let (mut server, address) = Running::server(&folder, "127.0.0.1:0");
    // The newest file is read last.
    folder.write("zenith.csv", MONDAY);
    server.says("zenith: applied");

    for number in 1..=3 {
        // If the server had no lock, this would remove the write-ahead log as it ended.
        folder.ok("streams");
        folder.ok(&format!("--db http://{address} publish a {number}"));
    }
    drop(server);
    assert_eq!(fields(&folder.ok("read a"), &["payload"]), "0; 1; 2; 3");
}
