#![cfg(unix)]

use crate::*;

#[test]
fn a_pass_becomes_work_with_no_server() {
    let folder = Folder::new();
    folder.ok("ingest monday.csv --source weir");
    folder.ok("route add recompute ingest/* jobs --after 4");
    folder.ok("rule add recompute water --key weir/water --hold");
    folder.ok("ingest tuesday.csv --source weir");
    assert_eq!(fields(&folder.ok("route list --json"), &["name", "lag", "rules"]), "recompute 2 1");
    assert_eq!(
        fields(&folder.ok("rule list --json"), &["name", "action", "key"]),
        "water hold weir/water"
    );

    let work = || fields(&folder.ok("work jobs --until-empty -- cat"), &["series", "pass"]);
    assert_eq!(work(), "weir/stage 2");
    assert_eq!(
        fields(&folder.ok("held list --json"), &["offset", "id", "rule"]),
        "8 ingest/weir@8 water"
    );
    folder.fails("held drop recompute 7", 1, "there is no unit held");
    assert_eq!(folder.ok("held release recompute --all"), "released 1 unit\n");
    assert_eq!(work(), "weir/water 2");

    folder.ok("rule remove recompute water");
    folder.ok("route remove recompute");
    folder.fails("rule add recompute any --divert other", 1, "there is no route");
}

#[test]
fn a_routes_place_is_its_own_and_a_forced_trim_says_how_to_go_on() {
    let folder = Folder::new();
    folder.ok("route add r a jobs");
    folder.ok("publish a 1");
    folder.fails("read a --consumer thalweg/routes/r", 1, "Thalweg's own");
    folder.fails("consumer remove thalweg/routes/r", 1, "route remove");
    folder.ok("trim a --through 1 --force");
    folder.fails("route add late a jobs --after 0", 1, "trimmed through offset 1");

    folder.pipe("feed push jobs", "other");
    let outcome = folder.run("work jobs --until-empty -- cat");
    assert_eq!((outcome.code, &*outcome.out), (1, "other"));
    assert!(outcome.err.contains("`thalweg consumer reset thalweg/routes/r`"));
    folder.ok("consumer reset thalweg/routes/r");
    folder.ok("work jobs --until-empty -- cat");
}

#[test]
fn until_empty_also_works_off_what_its_commands_publish() {
    let folder = Folder::new();
    folder.ok("route add again steps jobs");
    folder.ok("publish steps 1");
    let mut worker = folder.command("work jobs --until-empty -- sh -c");
    worker
        .arg(r#"read n; [ $n = 4 ] || "$0" publish steps $((n + 1))"#)
        .arg(env!("CARGO_BIN_EXE_thalweg"));
    assert_eq!(worker.output().unwrap().stdout, b"2\n3\n4\n");
    assert_eq!(fields(&folder.ok("route list --json"), &["offset", "lag"]), "4 0");
}
