//! Dated versions, exports across them, and derived series.

use std::process::Command;

use crate::{Folder, MONDAY, TUESDAY, fields};

fn stage(folder: &Folder, more: &str) -> String {
    fields(&folder.ok(&format!("export --series */stage --json {more}")), &["value"])
}

#[test]
fn an_archive_loads_under_the_dates_in_its_names_and_is_read_across_them() {
    let folder = Folder::new();
    folder.write("b_2026-04-06.csv", MONDAY);
    folder.write("a_20260407.csv", TUESDAY);
    folder.ok("ingest a_20260407.csv b_2026-04-06.csv --source weir --at name");
    let again = folder.ok("ingest a_20260407.csv b_2026-04-06.csv --source weir --at name --json");
    assert_eq!(fields(&again, &["status"]), "unchanged; unchanged");
    folder.ok("ingest tuesday.csv --source weir --at 2026-04-20");
    folder.fails(
        "ingest monday.csv --source weir --at 2026-04-10",
        1,
        "Load versions oldest first",
    );
    folder.fails("ingest monday.csv --source weir --at name", 1, "its name has no date");

    assert_eq!(stage(&folder, "--as-of 2026-04-06"), "0.84; 2.91");
    assert_eq!(stage(&folder, "--first-release"), "0.84; 2.91; 1.0");
    assert_eq!(
        folder.ok("export --series weir/stage --versions --from 2026-04-06T09:00 --to 2026-04-07"),
        "series,time,value,replicate,qualifier,pass,valid_from,valid_until\n\
         weir/stage,2026-04-06T09:00:00Z,2.91,,,1,2026-04-06T00:00:00Z,2026-04-07T00:00:00Z\n\
         weir/stage,2026-04-06T09:00:00Z,0.9,,,2,2026-04-07T00:00:00Z,\n"
    );
    folder.ok("name weir 1 report-2026");
    let between = folder.ok("diff weir --between report-2026 2026-04-07 --json");
    assert_eq!(fields(&between, &["new", "changed", "withdrawn"]), "2 1 1");

    let prune = || fields(&folder.ok("prune --before 2026-05-01 --json"), &["dropped"]);
    assert_eq!((prune(), stage(&folder, "--as-of report-2026")), ("0".into(), "0.84; 2.91".into()));
    folder.ok("name weir --remove report-2026");
    assert_eq!(prune(), "2");
    folder.fails("export --as-of 2026-04-06", 1, "has been pruned");
}

#[test]
fn pruning_gives_the_space_back() {
    let folder = Folder::new();
    for version in 1..=3 {
        let rows = (0..5000).map(|n| format!("2026-03-01T00:00:00.{n:06}Z,{n}.{version}\n"));
        assert_eq!(
            folder
                .pipe("ingest - --source w", &format!("time,a\n{}", rows.collect::<String>()))
                .code,
            0
        );
    }
    let size = || std::fs::metadata(folder.0.path().join("thalweg.db")).unwrap().len();
    let before = size();
    folder.ok("prune w --before 2100-01-01");
    assert!(size() + 10_000 * 40 < before, "{} of {before}", size());
    folder.ok("check");
}

#[test]
fn a_table_of_vintages_loads_as_versions_of_one_series() {
    let folder = Folder::new();
    let two = "observation_date,GDP_20250128,GDP_20250428\n2024-07-01,10,11\n2024-10-01,,12\n";
    let three = "observation_date,GDP_20250128,GDP_20250428,GDP_20250728\n2024-07-01,10,11,11\n2024-10-01,,12,13\n";
    for (file, statuses) in [(two, "applied; applied"), (three, "unchanged; unchanged; applied")] {
        assert_eq!(
            fields(&folder.pipe("ingest - --source us --json", file).out, &["status"]),
            statuses
        );
    }
    assert_eq!(
        folder.ok("export --wide --as-of 2025-03"),
        "time,us/GDP\n2024-07-01T00:00:00Z,10\n"
    );

    // These columns are named after the days on which they began.
    folder.pipe(
        "ingest - --source probes",
        "date,t_20250101,t_20250301\n2025-01-02,1,\n2025-03-02,2,3\n",
    );
    assert_eq!(fields(&folder.ok("series list probes --json"), &["readings"]), "2; 1");
}

#[test]
fn every_commit_of_a_file_loads_once_through_a_rename() {
    let folder = Folder::new();
    let git = |date: &str, words: &str| {
        let mut git = Command::new("git");
        git.args("-c user.name=test -c user.email=test@example.org".split(' '))
            .args(words.split(' '));
        git.env("GIT_COMMITTER_DATE", format!("{date}T12:00:00Z"))
            .env("GIT_CONFIG_GLOBAL", "/dev/null");
        assert!(git.current_dir(folder.0.path()).output().unwrap().status.success(), "{words}");
    };
    for words in ["init", "add monday.csv", "commit -m first"] {
        git("2026-04-06", words);
    }
    git("2026-04-07", "mv monday.csv weir.csv");
    git("2026-04-07", "commit -m renamed");
    assert_eq!(
        fields(&folder.ok("ingest weir.csv --git --json"), &["status"]),
        "applied; unchanged"
    );
    folder.write("weir.csv", TUESDAY);
    git("2026-04-08", "commit -am revised");
    for _ in 0..2 {
        folder.ok("ingest weir.csv --git");
    }
    let passes = fields(&folder.ok("passes --json"), &["published_at"]);
    assert_eq!(passes, "2026-04-06T12:00:00Z; 2026-04-08T12:00:00Z");
    folder.fails("ingest tuesday.csv --git", 1, "no commit of this branch has the file");

    // To git this is a copy of the other, whose history is not its own.
    git("2026-04-09", "add tuesday.csv");
    git("2026-04-09", "commit -m another");
    assert_eq!(fields(&folder.ok("ingest tuesday.csv --git --json"), &["new"]), "5");

    git("2026-04-10", "mv weir.csv mill.csv");
    git("2026-04-10", "commit -m moved");
    folder.write("mill.csv", "time,stage,water\n");
    git("2026-04-11", "commit -am emptied");
    assert_eq!(folder.run("ingest mill.csv --git --source weir").code, 3);
    let approved = folder.run("ingest mill.csv --git --source weir --approve all --json").out;
    assert!(fields(&approved, &["withdrawn"]).ends_with("5"), "{approved}");
}

#[test]
fn periods_times_and_bounds_follow_the_zone() {
    let folder = Folder::with_two_passes();
    assert_eq!(
        folder.ok("export --series weir/stage --series weir/water --wide --every 1d --stat count --zone -08:00 --from 2026-04-06"),
        "time,weir/stage,weir/water\n2026-04-06T00:00:00-08:00,2,2\n"
    );
    folder.fails("export --series weir/stage --series weir/flow", 1, "no series matches");
    folder.fails("export --every 1d", 2, "needs both --every and --stat");
}

#[test]
fn every_format_is_read_back_as_it_was_written() {
    let folder = Folder::with_two_passes();
    folder.ok("correct weir/stage 2026-04-07 --qualifier =E --reason estimate");
    folder.ok("series set weir/stage --unit m");
    for (index, how) in
        ["all.parquet", "wide.parquet --wide --to 2026-04-07", "all.jsonl"].into_iter().enumerate()
    {
        folder.ok(&format!("export -o {how}"));
        let (file, bounds) = how.split_once(" --wide").unwrap_or((how, ""));
        folder.ok(&format!("--db {index}.db ingest {file} --source weir"));
        assert_eq!(
            folder.ok(&format!("--db {index}.db export")),
            folder.ok(&format!("export{bounds}"))
        );
    }
    folder.ok("export --wide --zone Europe/Berlin --series weir/stage -o local.xlsx");
    folder.ok("--db sheet.db ingest local.xlsx --value 2=stage");
    assert_eq!(
        stage(&folder, "--db sheet.db --from 2026-04-06T09:00 --to 2026-04-06T10:00"),
        "0.9"
    );
    assert!(folder.ok("export --wide --qualifiers").ends_with("Z,1,'=E,8,\n"));

    folder.fails("export --json -o thalweg.db", 1, "the store's own files");
    let whole = std::fs::read(folder.0.path().join("all.parquet")).unwrap();
    std::fs::write(folder.0.path().join("cut.parquet"), &whole[..whole.len() / 2]).unwrap();
    folder.fails("ingest cut.parquet", 1, "damaged, cut short");
}

#[test]
fn a_derived_series_follows_dated_revisions_and_names_their_passes() {
    let folder = Folder::new();
    folder.ok("derive add daily --from weir/stage --every 1d --stat max");
    folder.ok("ingest monday.csv --source weir --at 2026-04-06");
    folder.ok("ingest tuesday.csv --source weir --at 2026-04-07");
    assert_eq!(
        fields(&folder.ok("history daily/stage 2026-04-06 --json"), &["value", "label"]),
        "2.91 weir pass 1; 0.9 weir pass 2"
    );
    assert_eq!(stage(&folder, "--as-of 2026-04-06"), "2.91; 0.84; 2.91");
    assert_eq!(fields(&folder.ok("derive list --json"), &["name", "stat"]), "daily max");
    folder.fails("undo daily 2", 1, "is derived");
    folder.ok("derive remove daily");
    assert_eq!(folder.ok("derive list --json"), "");
}

#[test]
fn a_correction_of_a_derived_series_asks_which_zone_is_meant() {
    let folder = Folder::with_two_passes();
    folder.ok("derive add daily --from weir/stage --every 1d --stat max --zone Asia/Tokyo");
    let correct = "correct daily/stage 2026-04-06 --value 9 --reason spike";
    folder.fails(correct, 1, "may be in Asia/Tokyo");
    folder.ok(&format!("{correct} --zone Asia/Tokyo"));
    let history = folder.ok("history daily/stage 2026-04-06 --zone Asia/Tokyo --json");
    assert_eq!(fields(&history, &["value"]), "0.9; 9.0");

    folder.ok("derive add twice --formula 2*{weir/stage}");
    folder.fails(
        "correct twice/twice 2026-04-06T06:00 --value 9 --reason spike",
        1,
        "states no zone",
    );
}
