use crate::*;

fn values(folder: &Folder, words: &str) -> String {
    fields(&folder.ok(&format!("export --format jsonl {words}")), &["value"])
}

#[test]
fn export_selects_by_series_time_and_pass() {
    let folder = Folder::with_two_passes();
    assert_eq!(values(&folder, "--series weir/stage"), "0.84; 0.9; 1.0");
    assert_eq!(values(&folder, "--source weir --series w* --as-of 1"), "7.2; 7.9");
    assert_eq!(values(&folder, "--source weir --series weir/s*"), "0.84; 0.9; 1.0");
    assert_eq!(
        values(&folder, "--source weir --series stage --from 2026-04-06T09:00 --to 2026-04-07"),
        "0.9"
    );
    assert_eq!(values(&folder, "--as-of 2000-01-01"), "");
    assert_eq!(values(&folder, "--as-of 2999-01-01"), values(&folder, "--as-of 2"));
    let second =
        objects(&folder.ok("passes weir --json"))[1]["at"].as_str().unwrap()[..19].to_owned();
    assert_eq!(values(&folder, &format!("--as-of {second}")), values(&folder, "--as-of 2"));
    folder.fails("export --as-of 3", 1, "no applied pass 3");
    folder.ok("ingest monday.csv");
    folder.fails("export --as-of 1", 1, "needs --source");
}

#[test]
fn wide_has_a_row_for_each_instant() {
    assert_eq!(
        Folder::with_two_passes().ok("export --wide"),
        "time,weir/stage,weir/water\n2026-04-06T06:00:00Z,0.84,\n2026-04-06T09:00:00Z,0.9,7.9\n2026-04-07T06:00:00Z,1,8\n"
    );
}

#[test]
fn text_that_a_spreadsheet_would_run_stays_text() {
    let folder = Folder::new();
    folder
        .pipe("ingest - --source =cmd --qualifier 3", "time,v,q\n2026-04-06,-1e-9,\"@SUM(1,2)\"\n");
    let long = folder.ok("export");
    assert_eq!(long.lines().nth(1).unwrap(), "'=cmd/v,2026-04-06T00:00:00Z,-1e-9,,\"'@SUM(1,2)\"");
    assert!(folder.ok("export --wide").starts_with("time,'=cmd/v\n"));
    assert_eq!(
        folder.ok("export --format jsonl"),
        "{\"series\":\"=cmd/v\",\"time\":\"2026-04-06T00:00:00Z\",\"value\":-1e-9,\"qualifier\":\"@SUM(1,2)\"}\n"
    );
}

#[test]
fn history_tells_what_it_said_before_and_revert_adds_to_it() {
    let folder = Folder::with_two_passes();
    assert_eq!(
        fields(&folder.ok("revert weir --to 1 --json"), &["pass", "new", "changed", "withdrawn"]),
        "3 1 1 2"
    );
    assert_eq!(values(&folder, "--source weir"), values(&folder, "--as-of 1"));
    let history = folder.ok("history weir/water 2026-04-06T06:00Z --json");
    assert_eq!(
        fields(&history, &["change", "value", "pass", "label"]),
        "new 7.2 1 monday.csv; withdrawn null 2 tuesday.csv; new 7.2 3 revert to pass 1"
    );
    assert_eq!(
        fields(&folder.ok("history weir/stage 2026-04-06 --json"), &["change", "value"]),
        "new 0.84; new 2.91; changed 0.9; changed 2.91"
    );
    folder.fails("history weir/depth", 1, "weir/stage");
    folder.fails("revert weir --to 9", 1, "no applied pass 9");
}

#[test]
fn revert_passes_the_guards_that_the_same_file_would_not() {
    let folder = Folder::with_two_passes();
    folder.pipe("ingest - --source weir", "time,depth\n2026-05-01,3\n");
    assert_eq!(
        fields(&folder.ok("revert weir --to 2 --json"), &["status", "withdrawn"]),
        "applied 1"
    );
}

#[test]
fn passes_lists_refusals_and_an_old_copy_is_warned_of() {
    let folder = Folder::with_two_passes();
    folder.pipe("ingest - --source weir", "");
    assert!(folder.run("ingest monday.csv --source weir").err.contains("the content of pass 1"));
    assert_eq!(
        fields(&folder.ok("passes weir --json"), &["pass", "status", "label"]),
        "1 applied monday.csv; 2 applied tuesday.csv; 3 refused standard input; 4 applied monday.csv"
    );
}

#[test]
fn a_copy_and_a_backup_export_the_same_and_neither_overwrites() {
    let folder = Folder::with_two_passes();
    assert!(folder.ok("copy thalweg.db copy.db").starts_with("copied and verified 8 events"));
    assert_eq!(folder.ok("backup backup.db"), "backed up to backup.db\n");
    for file in ["copy.db", "backup.db"] {
        assert_eq!(
            folder.ok(&format!("export --as-of 1 --db {file}")),
            folder.ok("export --as-of 1")
        );
    }
    folder.fails("copy thalweg.db backup.db", 1, "not empty");
    folder.fails("copy thalweg.db thalweg.db", 1, "not empty");
    folder.fails("backup copy.db", 1, "exists");
    folder.fails("copy none.db new.db", 1, "no store at none.db");
    assert!(!folder.has("new.db"));
}

#[test]
fn a_misspelt_source_or_series_is_an_error_and_prints_nothing() {
    let folder = Folder::with_two_passes();
    for words in [
        "export --source wier",
        "export --source wier --as-of 1",
        "export --series wier/*",
        "export --source weir --series wier",
        "history wier/stage",
        "passes wier",
        "status wier",
        "revert wier --to 1",
        "approve wier",
    ] {
        let Outcome { code, out, err } = folder.run(words);
        assert!(code == 1 && out.is_empty() && err.contains("wier"), "{words}: {code} {out}{err}");
    }
}

#[test]
fn a_replica_that_is_not_whole_is_not_exported() {
    let folder = Folder::new();
    let replica = thalweg::open_replica(folder.0.path().join("laptop.db")).unwrap();
    folder.fails("--db laptop.db export", 1, "no subscription to readings");
    replica.subscribe("all", "readings", vec![thalweg::wire::Pattern::all()]).unwrap();
    folder.fails("--db laptop.db export", 1, "not caught up");
}

#[test]
fn the_name_by_which_sqlite_means_memory_makes_no_file() {
    let folder = Folder::new();
    for db in [":memory:", "sqlite://:memory:", "sqlite://file::memory:"] {
        folder.fails(&format!("ingest monday.csv --db {db}"), 1, "memory://");
    }
    assert!(thalweg::open_replica(":memory:").is_err());
    assert!(!folder.has(":memory:") && !folder.has("file::memory:"));
    folder.ok("ingest monday.csv --db ./:memory:");
}
