//! What each released format held must open whole, and go on working, in every later version.
//!
//! The files in `tests/fixtures` are never made again. A new format adds a folder beside them.

use std::{
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use thalweg_test_servers::{Postgres, require};

use crate::{serving::Running, *};

fn fixture(format: u32, name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/format-{format}/{name}"))
}

fn copy_of_the_fixtures(format: u32) -> Folder {
    let folder = Folder::new();
    for name in ["store.db", "replica.db"] {
        fs::copy(fixture(format, name), folder.0.path().join(name)).unwrap();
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

fn assert_contents(format: u32, ok: impl Fn(&str) -> String) {
    let contents = fs::read_to_string(fixture(format, "contents.txt")).unwrap();
    for example in contents.split("$ ").skip(1) {
        let (words, expected) = example.split_once('\n').unwrap();
        assert_holds(&ok(words), expected, words);
    }
}

fn assert_takes_its_token(format: u32, folder: &Folder, address: &str) {
    let secret = fs::read_to_string(fixture(format, "token.txt")).unwrap();
    let mut status = folder.command(&format!("--db http://{address} status"));
    assert!(status.env("THALWEG_TOKEN", secret.trim()).output().unwrap().status.success());
}

/// Returns the URL of the store.
fn restore(format: u32, server: &Postgres) -> String {
    let mut psql = Command::new(require("psql"));
    psql.args(["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", &server.url(), "--file"]);
    let output = psql.arg(fixture(format, "postgres.sql")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    format!("{}?schema=format_{format}", server.url())
}

fn format_1_opens_whole_and_goes_on(folder: &Folder, url: &str) {
    let ok = |words: &str| folder.ok(&format!("--db {url} {words}"));
    assert_contents(1, ok);

    // The replica is caught up, so its cursor and tag are still good.
    assert_eq!(ok("pull replica.db"), "caught up: pulled 0 rows\n");
    assert_eq!(folder.ok("--db replica.db export --json"), ok("export --json"));
    // The refused pass was kept, and the options of its source remembered.
    let token = fields(&folder.troubled(&format!("--db {url} status weir --json")), &["approve"]);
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
    assert_takes_its_token(1, folder, &server.says("listening on http://"));
    // It still knows what a watched file held, and when that was written.
    let mut older = tempfile::NamedTempFile::new_in(folder.0.path()).unwrap();
    older.write_all(b"time\tdepth\n2026-03-01\t4\n").unwrap();
    older.as_file().set_modified(UNIX_EPOCH).unwrap();
    older.persist(folder.0.path().join("older.tsv")).unwrap();
    let outcome = server.says("older.tsv");
    assert!(outcome.contains("it is older than newer.tsv"), "{outcome}");
    ok("check");
}

#[test]
fn format_1_on_sqlite() {
    format_1_opens_whole_and_goes_on(&copy_of_the_fixtures(1), "store.db");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn format_1_on_postgres() {
    format_1_opens_whole_and_goes_on(&copy_of_the_fixtures(1), &restore(1, Postgres::shared()));
}

fn format_2_opens_whole_and_goes_on(folder: &Folder, url: &str) {
    let ok = |words: &str| folder.ok(&format!("--db {url} {words}"));
    assert_contents(2, ok);
    assert_eq!(fields(&ok("cron list --json"), &["name", "zone"]), "leap Europe/Berlin");

    // The replica's correction is still pending, and is applied once.
    ok("sync replica.db");
    assert_eq!(fields(&ok("correction list --json"), &["reason"]), "staff gauge; in the field");
    assert_eq!(folder.ok("--db replica.db export --json"), ok("export --json"));
    // The refusal stands, the file's options are remembered, and the derived source follows.
    ok("reject weir");
    folder.write("weir.csv", "time,stage\n1780272000,1\n");
    assert_eq!(fields(&ok("ingest weir.csv --json"), &["new"]), "1");
    assert_eq!(fields(&ok("export --source monthly --from 2026-06 --json"), &["value"]), "1.0");
    // What the replacement only restored goes with the pass that said it, and another area's file is known.
    ok("undo well 2");
    assert_eq!(fields(&ok("export --source well --json"), &["value"]), "10.0; 20.0");
    folder.write("well.csv", "area,date,v\nsouth,2026-03-02,21\n");
    assert_eq!(folder.run(&format!("--db {url} ingest well.csv --dry-run")).code, 3);

    assert_eq!(ok("held release all --all"), "released 2 units\n");
    folder.pipe(&format!("--db {url} feed push jobs --unique-key once"), "again");
    ok("feed resume jobs");
    assert_eq!(ok("work jobs --until-empty -- cat"), "urgentonetwo");

    let mut server =
        Running::start(folder.command(&format!("--db {url} serve --listen 127.0.0.1:0")));
    assert_takes_its_token(2, folder, &server.says("listening on http://"));
    ok("check");
}

#[test]
fn format_2_on_sqlite() {
    format_2_opens_whole_and_goes_on(&copy_of_the_fixtures(2), "store.db");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn format_2_on_postgres() {
    format_2_opens_whole_and_goes_on(&copy_of_the_fixtures(2), &restore(2, Postgres::shared()));
}

/// The format that a file claims, and whether it is sound, without migrating it.
fn format_of(folder: &Folder, file: &str, table: &str) -> i64 {
    let db = thalweg::sqlite::rusqlite::Connection::open(folder.0.path().join(file)).unwrap();
    let check: String = db.query_one("PRAGMA integrity_check", [], |row| row.get(0)).unwrap();
    assert_eq!(check, "ok");
    db.query_one(&format!("SELECT format FROM {table}"), [], |row| row.get(0)).unwrap()
}

#[test]
#[ignore = "needs strace"]
#[cfg(target_os = "linux")]
fn a_kill_at_any_write_of_a_migration_leaves_a_file_that_opens_whole() {
    let strace = require("strace");
    for (file, table, words) in [
        ("store.db", "thalweg_meta", "--db store.db consumer list --json"),
        ("replica.db", "thalweg_replica", "catchup replica.db --json"),
    ] {
        let expected = copy_of_the_fixtures(1).ok(words);
        let mut formats = Vec::new();
        // Each thread's calls are counted apart. Only the sync of the commit is sure to follow it.
        for call in ["pwrite64", "fsync,fdatasync"] {
            for number in 1.. {
                let folder = copy_of_the_fixtures(1);
                let mut killed = Command::new(&strace);
                killed.args(["-f", "-o", "/dev/null", "-e", &format!("trace={call}"), "-e"]);
                killed.arg(format!("inject={call}:signal=KILL:when={number}"));
                killed.arg(env!("CARGO_BIN_EXE_thalweg")).args(words.split(' '));
                if killed.current_dir(folder.0.path()).output().unwrap().status.success() {
                    break;
                }
                formats.push(format_of(&folder, file, table));
                assert_eq!(folder.ok(words), expected, "{file}, killed at {call} {number}");
            }
        }
        formats.sort_unstable();
        formats.dedup();
        assert_eq!(formats, [1, 2], "{file}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_kill_in_the_midst_of_a_migration_on_postgres_undoes_it() {
    let server = Postgres::start();
    let psql = require("psql");
    let psql = |arguments: &[&str]| {
        let mut command = Command::new(&psql);
        command
            .args(["--no-psqlrc", "-qAt", "--set=ON_ERROR_STOP=1", &server.url()])
            .args(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command
    };
    let ask = |sql: &str| String::from_utf8(psql(&["-c", sql]).output().unwrap().stdout).unwrap();
    let url = restore(1, &server);

    // The format is written last, so this lock stops the migration once it has altered the tables.
    let mut holder = psql(&[]).spawn().unwrap();
    let lock = b"BEGIN; LOCK format_1.meta IN SHARE MODE; SELECT 1;\n";
    holder.stdin.as_mut().unwrap().write_all(lock).unwrap();
    std::io::Read::read_exact(holder.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    let folder = copy_of_the_fixtures(1);
    let migrating = Running::start(folder.command(&format!("--db {url} streams")));
    while ask("SELECT count(*) FROM pg_locks WHERE NOT granted") == "0\n" {}
    drop(migrating);
    holder.wait().unwrap();

    let columns = "SELECT format, count(*) FROM format_1.meta, information_schema.columns
                   WHERE table_schema = 'format_1' AND table_name = 'consumers' GROUP BY format";
    assert_eq!(ask(columns), "1|5\n");
    format_1_opens_whole_and_goes_on(&folder, &url);
    // The view of format 1 was known for ours, and has been replaced.
    assert!(ask("SELECT obj_description('format_1.readings'::regclass)").contains("SELECT scope"));
}
