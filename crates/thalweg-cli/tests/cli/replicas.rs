use std::io::{BufRead, BufReader};

use crate::*;

#[test]
fn a_replica_exports_what_the_store_does_within_its_scopes() {
    let folder = Folder::new();
    folder.ok("ingest monday.csv --source weir");
    assert_eq!(folder.ok("pull laptop.db --scope weir/w*"), "caught up: pulled 2 rows\n");
    folder.ok("ingest tuesday.csv --source weir");
    assert_eq!(folder.ok("pull laptop.db"), "caught up: pulled 2 rows\n");
    assert_eq!(folder.ok("--db laptop.db export"), folder.ok("export --series weir/water"));

    folder.ok("pull laptop.db --id all");
    assert_eq!(
        folder.ok("--db laptop.db export --wide --from 2026-04-06T07:00"),
        folder.ok("export --wide --from 2026-04-06T07:00")
    );
    let keys = ["id", "status", "bootstrap_complete", "effective_scopes"];
    assert_eq!(
        fields(&folder.ok("catchup laptop.db --json"), &keys),
        "all active true [*]; readings active true [weir/w*]"
    );
    folder.ok("forget laptop.db all");
    assert_eq!(folder.ok("--db laptop.db export"), folder.ok("export --series weir/water"));
    assert_eq!(
        folder.ok("catchup laptop.db all --json"),
        "{\"state\":\"unknown\",\"id\":\"all\"}\n"
    );
}

#[test]
fn stores_and_replicas_are_not_taken_for_each_other() {
    let folder = Folder::new();
    folder.fails("pull laptop.db", 1, "there is no store");
    folder.fails("catchup laptop.db", 1, "there is no replica");
    assert!(!folder.has("laptop.db"));
    folder.ok("ingest monday.csv");
    folder.fails("pull thalweg.db", 1, "not a Thalweg replica");
    folder.fails("pull monday.csv", 1, "not a Thalweg replica");
    folder.fails("pull laptop.db --table thalweg/history", 1, "as failed: private_table");
    folder.fails("--db laptop.db ingest monday.csv", 1, "is a replica");
    folder.fails("forget laptop.db nobody", 1, "no subscription");
    folder.ok("pull tablet.db");
    folder.fails("--db tablet.db export --as-of 1", 1, "keeps no history");
}

#[test]
fn a_trimmed_log_resets_the_replica_aloud() {
    let folder = Folder::new();
    folder.ok("ingest monday.csv --source weir");
    folder.ok("pull laptop.db");
    folder.ok("ingest tuesday.csv --source weir");
    folder.ok("trim * --older-than 0s");
    folder.fails("pull laptop.db", 0, "cursor_expired");
    assert_eq!(folder.ok("--db laptop.db export"), folder.ok("export"));
}

#[test]
fn a_follower_pulls_what_another_process_ingests() {
    let folder = Folder::new();
    folder.ok("ingest monday.csv --source weir");
    let mut follower = folder.command("pull laptop.db --follow").spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines().map(Result::unwrap);
    let first = lines.next();
    folder.ok("ingest tuesday.csv --source weir");
    let second = lines.next();
    follower.kill().unwrap();
    follower.wait().unwrap();
    assert_eq!([first.unwrap(), second.unwrap()], ["caught up: pulled 4 rows", "pulled 4 rows"]);
    assert_eq!(folder.ok("--db laptop.db export"), folder.ok("export"));
}

#[test]
fn pull_says_what_it_would_delete_and_stops() {
    let folder = Folder::new();
    folder.ok("ingest monday.csv --source weir");
    folder.ok("--db other.db ingest tuesday.csv --source well");
    folder.ok("pull laptop.db");
    let replica = || folder.ok("--db laptop.db export");

    folder.fails("--db other.db pull laptop.db", 1, r#"4 rows of "weir/stage", "weir/water""#);
    folder.fails("pull laptop.db --scope */stage", 1, r#"would lose 2 rows of "weir/water""#);
    folder.ok("pull laptop.db");
    assert_eq!(replica(), folder.ok("export"));

    folder.ok("pull laptop.db --scope */stage --force");
    assert_eq!(replica(), folder.ok("export --source weir --series */stage"));
    folder.ok("--db other.db pull laptop.db --force");
    assert_eq!(replica(), folder.ok("--db other.db export --series */stage"));
}
