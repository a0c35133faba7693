//! Corrections, undo, and what a series is.

use crate::{Folder, fields};

const SPIKE: &str = "weir/stage 2026-04-06T09:00Z";

fn stage(folder: &Folder, more: &str) -> String {
    fields(&folder.ok(&format!("export --series weir/stage --json{more}")), &["value"])
}

#[test]
fn a_correction_outlasts_downloads_reaches_a_replica_and_is_settled() {
    let folder = Folder::new();
    folder.ok("ingest monday.csv --source weir");
    folder.fails(&format!("correct {SPIKE} --value 0.9"), 2, "--reason");
    folder.ok(&format!("correct {SPIKE} --value -1 --reason spike --dry-run"));
    let mut correct = folder.command(&format!("correct {SPIKE} --value 0.88 --reason spike"));
    assert!(correct.env("USER", "ana").output().unwrap().status.success());
    assert_eq!(
        fields(&folder.ok("ingest monday.csv --source weir --json"), &["status"]),
        "unchanged"
    );
    assert_eq!(
        [" --as-of 1", " --raw", ""].map(|more| stage(&folder, more)),
        ["0.84; 2.91", "0.84; 2.91", "0.84; 0.88"]
    );
    folder.ok("pull replica.db");
    assert_eq!(folder.ok("--db replica.db export"), folder.ok("export"));
    folder.fails("--db replica.db export --raw", 1, "only corrected values");

    assert!(folder.run("ingest tuesday.csv --source weir").err.contains("contested: \"weir:1\""));
    assert_eq!(fields(&folder.troubled("status --quiet --json"), &["contested"]), "1");
    let listed = || fields(&folder.ok("correction list --json"), &["id", "contested"]);
    assert_eq!(listed(), "weir:1 true");
    folder.ok("correction keep weir:1");
    assert_eq!((listed(), folder.ok("status --quiet")), ("weir:1 false".into(), String::new()));
    folder.ok("correction drop weir:1");
    assert_eq!((listed(), stage(&folder, "")), (String::new(), "0.84; 0.9; 1.0".into()));
    assert_eq!(
        fields(
            &folder.ok(&format!("history {SPIKE} --json")),
            &["change", "value", "author", "reason"]
        ),
        "new 2.91 null null; corrected 0.88 ana spike; changed 0.9 null null; corrected 0.88 ana spike; \
         restored 0.9 null null"
    );
}

#[test]
fn a_file_of_corrections_to_several_sources_applies_only_if_all_fit() {
    let folder = Folder::with_two_passes();
    folder.ok("ingest monday.csv --source mill");
    let file = |day: u32| {
        format!("series,time,offset\nmill/stage,2026,1\nweir/stage,2026-04-0{day},-0.1\n")
    };
    assert!(
        folder.pipe("correct --file - --reason datum", &file(9)).err.contains("has no reading")
    );
    assert_eq!(folder.ok("correction list --json"), "");
    assert_eq!(folder.pipe("correct --file - --reason datum", &file(6)).code, 0);
    assert_eq!(stage(&folder, ""), "0.74; 0.8; 1.0");
}

#[test]
fn a_series_is_described_limited_and_renamed_and_its_files_still_reach_it() {
    let folder = Folder::new();
    folder.ok("ingest monday.csv --source weir");
    folder.ok("series set weir/stage --unit m --latitude 47.1 --longitude -8.4 --tag river --tag old --max 2");
    folder.ok("series set weir/stage --untag old");
    folder.ok("series rename weir/stage level");
    assert_eq!(
        fields(
            &folder.ok("export --series weir/level --metadata --json"),
            &["qualifier", "unit", "longitude", "tags"]
        ),
        "null m -8.4 [river]; out-of-range m -8.4 [river]"
    );
    folder.ok("ingest tuesday.csv --source weir");
    assert_eq!(
        fields(
            &folder.ok("series list --tag river --json"),
            &["series", "readings", "last", "aliases"]
        ),
        "weir/level 3 2026-04-07T06:00:00Z [weir/stage]"
    );
    folder.fails("history weir/stage", 1, "renamed to \"weir/level\"");

    // Such an export is read back as any other.
    folder.write("all.csv", &folder.ok("export --metadata"));
    folder.ok("--db other.db ingest all.csv --source weir");
    assert_eq!(folder.ok("--db other.db export"), folder.ok("export"));
}

#[test]
fn a_source_keeps_its_guard_is_renamed_and_is_deleted_only_when_confirmed() {
    let folder = Folder::new();
    folder.ok("source set weir --never-withdraw");
    folder.ok("ingest monday.csv --source weir");
    folder.ok("source rename weir mill");
    assert_eq!(
        fields(&folder.ok("ingest tuesday.csv --source mill --json"), &["withdrawn", "retained"]),
        "0 1"
    );
    assert_eq!(
        fields(&folder.ok("undo mill 3 --json"), &["pass", "changed", "withdrawn"]),
        "4 1 2"
    );

    folder.fails("source delete mill", 1, "with 4 readings and all its history; give --yes");
    folder.ok("source delete mill --yes");
    assert_eq!(folder.ok("status --json") + &folder.ok("export --json"), "");
}

#[test]
fn sources_are_listed_with_how_much_they_hold() {
    let folder = Folder::new();
    folder.pipe("ingest - --source weir", "time,stage,flow\n2026-03-01,1,2\n2026-03-02,3,\n");
    folder.pipe("ingest - --source mill", "time,stage\n2026-03-01,1\n");
    let listed = folder.ok("source list --format csv");
    assert_eq!(listed, "source,series,readings,pass\nmill,1,1,1\nweir,2,3,1\n");
}
