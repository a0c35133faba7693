use insta::assert_snapshot;

use crate::*;

#[test]
fn json_has_one_object_for_each_pass() {
    let out = Folder::new().ok("ingest monday.csv monday.csv tuesday.csv --source weir --json");
    let keys = ["status", "pass", "new", "changed", "withdrawn", "unchanged", "retained"];
    assert_eq!(
        fields(&out, &keys),
        "applied 1 4 0 0 0 0; unchanged null 0 0 0 4 0; applied 2 2 1 1 2 0"
    );
    assert_snapshot!(out.lines().nth(1).unwrap(), @r#"{"status":"unchanged","source":"weir","pass":null,"window":{"from":"2026-04-06T06:00:00Z","to":"2026-04-06T09:00:00.000001Z"},"new":0,"changed":0,"withdrawn":0,"unchanged":4,"retained":0,"series":[{"name":"weir/stage","new":0,"changed":0,"withdrawn":0,"unchanged":2,"retained":0},{"name":"weir/water","new":0,"changed":0,"withdrawn":0,"unchanged":2,"retained":0}],"warnings":[]}"#);
}

#[test]
fn only_a_command_that_writes_creates_a_store() {
    let folder = Folder::new();
    for words in
        ["export", "streams", "read *", "status", "passes", "history a/b", "trim * --through 1"]
    {
        folder.fails(words, 1, "there is no store at thalweg.db");
    }
    for words in
        ["ingest monday.csv --dry-run", "diff monday.csv", "inspect monday.csv", "completions bash"]
    {
        assert!(folder.ok(words).contains(if words.contains("bash") {
            "ingest"
        } else {
            "monday/stage"
        }));
    }
    folder.fails("ingest typo.csv", 1, "typo.csv");
    folder.fails("publish a {", 1, "invalid JSON");
    assert!(!folder.has("thalweg.db"));
    folder.ok("ingest monday.csv --db other.db");
    assert!(folder.has("other.db") && !folder.has("thalweg.db"));
}

#[test]
fn a_file_with_no_rows_is_refused_until_approved() {
    let folder = Folder::with_two_passes();
    let refused = folder.pipe("ingest - --source weir --json", "time,stage\n");
    assert_eq!(
        (refused.code, fields(&refused.out, &["status", "withdrawn"])),
        (3, "refused 5".into())
    );
    assert_eq!(objects(&refused.out)[0]["reasons"][0], "2 of 2 series are absent: 5 readings");
    assert_eq!(folder.ok("export").lines().count(), 6);

    let token = fields(&refused.out, &["approve"]);
    assert!(folder.troubled("status --quiet").contains(&token));
    assert_eq!(folder.pipe("ingest - --source weir --approve 0000", "time,stage\n").code, 3);
    assert_eq!(
        folder.pipe(&format!("ingest - --source weir --approve {token}"), "time,stage\n").code,
        0
    );
    assert_eq!(folder.ok("export").lines().count(), 1);
    assert_eq!(folder.ok("status --quiet"), "");
}

#[test]
fn a_bad_file_names_its_line_and_does_not_stop_the_next() {
    let folder = Folder::new();
    folder.write("bad.csv", &MONDAY.replace("T09", "T9?"));
    folder.fails("ingest bad.csv monday.csv", 1, "error: bad.csv: line 3: cannot read");
    assert_eq!(fields(&folder.ok("status --json"), &["source", "readings"]), "monday 4");
}

#[test]
fn mistakes_in_arguments_exit_with_2() {
    let folder = Folder::new();
    folder.fails("ingest -", 2, "--source");
    folder.fails("ingest monday.csv --window week", 2, "FROM..TO");
    folder.fails("ingest monday.csv --zone Mars/Olympus", 2, "Europe/Berlin");
    folder.fails("ingest monday.csv --duplicates sum", 2, "first, last, replicate");
    folder.fails("trim *", 2, "--older-than");
}

#[test]
fn windows_and_guards_hold_for_one_pass_and_are_not_remembered() {
    let folder = Folder::with_two_passes();
    let pass = |words| {
        fields(
            &folder.run(&format!("ingest monday.csv --source weir --json {words}")).out,
            &["status", "new", "changed", "withdrawn"],
        )
    };
    assert_eq!(pass("--window all --min-loss 1"), "refused 1 1 2");
    assert_eq!(pass("--window all --dry-run"), "applied 1 1 2");
    assert_eq!(pass("--window none"), "applied 1 0 0");
    assert_eq!(pass("--missing -1"), "applied 0 1 0");
    folder.fails("ingest monday.csv --window 2026-05..2026-04", 1, "is empty");
}

#[test]
fn quiet_speaks_only_of_change() {
    let folder = Folder::new();
    let file = "time,stage\n2026-04-06 06:00Z,1\n";
    assert!(folder.pipe("ingest - --source weir --quiet", file).out.contains("applied"));
    let again = folder.pipe("ingest - --source weir --quiet", file);
    assert_eq!((again.code, again.out + &again.err), (0, String::new()));
}

#[test]
fn inspect_says_what_was_found_and_why() {
    let file = "Weir\nDatum;Pegel;Notiz\n13.04.2026 06:00;0,84;Eis\n";
    assert_snapshot!(
        "inspect",
        Folder::new().pipe("inspect - --source weir --zone +02:00", file).out
    );
}

#[test]
fn diff_shows_old_and_new_in_each_format() {
    let folder = Folder::new();
    folder.ok("ingest monday.csv --source weir");
    assert_snapshot!("diff_table", folder.ok("diff tuesday.csv --source weir --limit 3"));
    assert_snapshot!("diff_csv", folder.ok("diff tuesday.csv --source weir --format csv"));
    let json = &objects(&folder.ok("diff tuesday.csv --source weir --json"))[0];
    assert_eq!(
        (&json["largest_change"]["old"], &json["oldest_touched"]),
        (&2.91.into(), &"2026-04-06T06:00:00Z".into())
    );
    assert_eq!(folder.ok("diff monday.csv --source weir"), "weir: no differences\n");
}

#[test]
fn the_zone_is_asked_for_once_unless_the_environment_or_the_configuration_answers() {
    let folder = Folder::new();
    folder.write("noon.csv", "time,stage\n2026-04-06 12:00,1\n");
    let hour = |source| fields(&folder.ok(&format!("export --source {source} --json")), &["time"]);
    let with_variable = |source, zone| {
        let mut command = folder.command(&format!("ingest noon.csv --source {source}"));
        command.env("THALWEG_ZONE", zone).output().unwrap()
    };
    folder.fails("ingest noon.csv --source asked", 1, "line 2: the time of day has no zone");
    folder.ok("ingest noon.csv --source asked --zone +01:00");
    folder.ok("ingest noon.csv --source asked");

    folder.write("thalweg.toml", "zone = '+02:00'");
    folder.ok("ingest noon.csv --source configured --db thalweg.db");
    for source in ["asked", "configured", "variable"] {
        assert!(with_variable(source, "+03:00").status.success());
    }
    assert_eq!(
        ["asked", "configured", "variable"].map(hour),
        ["2026-04-06T11:00:00Z", "2026-04-06T10:00:00Z", "2026-04-06T09:00:00Z"]
    );
    let mistaken = String::from_utf8(with_variable("other", "Mars").stderr).unwrap();
    assert!(mistaken.contains("THALWEG_ZONE: \"Mars\" is not a zone"), "{mistaken}");
}

#[test]
fn a_download_that_was_cut_in_its_last_number_replaces_nothing() {
    let folder = Folder::new();
    let whole = "time,flow\n2026-04-06,7\n2026-04-07,250.75\n";
    folder.pipe("ingest - --source weir", whole);
    let cut = folder.pipe("ingest - --source weir --json", whole.trim_end_matches("0.75\n"));
    assert_eq!(fields(&cut.out, &["changed", "retained"]), "0 1");
    assert_eq!(fields(&folder.ok("export --json"), &["value"]), "7.0; 250.75");
}

#[test]
fn site_may_be_repeated() {
    let folder = Folder::new();
    folder.write("lab.csv", "time,site,parameter,v\n2026-04-06,a,pH,7\n2026-04-07,a,O2,9\n");
    folder.fails("ingest lab.csv --site site", 1, r#"--site "site" --site "parameter""#);
    folder.ok("ingest lab.csv --site site --site parameter");
    assert_eq!(fields(&folder.ok("export --json"), &["series"]), "lab/a/O2/v; lab/a/pH/v");
}

#[test]
fn a_stem_neither_joins_two_files_nor_starts_a_twin() {
    let folder = Folder::new();
    for (name, text) in [("a", MONDAY), ("b", TUESDAY)] {
        fs::create_dir(folder.0.path().join(name)).unwrap();
        folder.write(&format!("{name}/data.csv"), text);
    }
    folder.fails("ingest a/data.csv b/data.csv", 1, "would both be of the source \"data\"");
    assert!(!folder.has("thalweg.db"));
    folder.ok("ingest a/data.csv b/data.csv --source data");

    folder.write("data(1).csv", MONDAY);
    folder.fails("ingest data(1).csv", 1, "give --source \"data\" if it is a version");
    assert_eq!(fields(&folder.ok("status --json"), &["source"]), "data");
}

#[test]
fn another_places_file_is_refused_unless_the_sources_values_may_jump() {
    let folder = Folder::new();
    folder.write("north.csv", "area,date,load\nnorth,2026-03-13,141\n");
    folder.write("south.csv", "area,date,load\nsouth,2026-03-13,152\n");
    let outcome = folder.run("ingest north.csv south.csv --source grid");
    assert!(outcome.code == 3 && outcome.out.contains("was \"north\""), "{}", outcome.out);
    folder.ok("source set grid --guard-values false");
    folder.ok("ingest south.csv --source grid");
}
