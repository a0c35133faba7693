//! Files and folders, on the memory store.
#![cfg(test)]

use std::{path::Path, sync::Arc, time::Duration};

use thalweg_ingest::{
    Amendment, Operation, Pattern, Readings, Setting, Status, StoreTarget, SubmitOptions, Target,
};
use thalweg_sources::*;
use thalweg_store::MemoryStore;
use tokio_util::sync::CancellationToken;

const NOON: &str = "time,v\n2026-03-13 12:00,1\n";

async fn ingest(
    target: &impl Target,
    label: &str,
    with: &[(&str, &str)],
) -> Result<thalweg_ingest::Report, Error> {
    let mut options = FileOptions::default();
    with.iter().for_each(|(name, text)| options.set(name, text).unwrap());
    Ok(ingest_file(target, File::new(label, NOON.as_bytes()), &options).await?.report)
}

async fn amend(target: &impl Target, operation: Operation) -> thalweg_ingest::Report {
    target.amend(&Amendment::new("weir", operation), &SubmitOptions::default()).await.unwrap()
}

/// Ingests that file again, and approves of what its refusal holds against it.
async fn ingest_anyway(target: &impl Target, with: &[(&str, &str)]) {
    let token = ingest(target, "weir.csv", with).await.unwrap().approve.unwrap();
    target.approve("weir", &token).await.unwrap();
}

async fn send(target: &impl Target, text: &str, with: &[(&str, &str)]) -> thalweg_ingest::Report {
    let mut options = FileOptions::default();
    with.iter().for_each(|(name, text)| options.set(name, text).unwrap());
    ingest_file(target, File::new("weir.csv", text.as_bytes()), &options).await.unwrap().report
}

/// Each reading of `weir/v`, as its day, its hour and its value.
async fn stored(target: &impl Target) -> Vec<String> {
    let page = target.readings(&thalweg_ingest::Query::new("weir/v")).await.unwrap();
    let all = page.versions.into_iter().map(|version| version.reading);
    all.map(|one| format!("{} {}", &one.time.to_string()[8..13], one.value)).collect()
}

async fn unreadable_files(store: &MemoryStore) -> Vec<thalweg_ingest::UnreadableFile> {
    let all = health(store.clone(), &Pattern::all(), chrono::Utc::now()).await.unwrap();
    all.into_iter().flat_map(|source| source.unreadable).collect()
}

/// Runs a scheduler for ten seconds.
async fn watch_a_while(store: &MemoryStore, watch: &Watch) {
    let stop = CancellationToken::new();
    let scheduler = Scheduler::new(store.clone(), Arc::new(tokio::sync::Semaphore::new(1)));
    let running = tokio::spawn(scheduler.run(Folder::of_each(vec![watch.clone()]), stop.clone()));
    tokio::time::sleep(Duration::from_secs(10)).await;
    stop.cancel();
    running.await.unwrap();
}

#[test]
fn different_files_do_not_share_a_source_by_their_stem() {
    let check = |paths: [&str; 2]| check_sources_differ(paths.map(Path::new));
    for paths in [["a/data.csv", "b/data.csv"], ["data.csv", "data.xlsx"], ["x.csv", "x.csv.gz"]] {
        assert!(check(paths).unwrap_err().to_string().contains("--source"));
    }
    assert!(check(["a/data.csv", "a/data.csv"]).is_ok() && check(["a.csv", "b.csv"]).is_ok());
}

#[tokio::test]
async fn a_file_of_one_row_is_judged_by_what_is_stored() {
    let target = StoreTarget::new(MemoryStore::new());
    let ingest = async |rows: &str| {
        let text = format!("time,stage,pressure\n{rows}");
        let file = File::new("weir.csv", text.as_bytes());
        ingest_file(&target, file, &FileOptions::default()).await.unwrap().report
    };
    ingest("2026-03-01,1.3,1002.5\n2026-03-02,1.4,1004.1\n").await;
    for (day, marker) in [(3, "9999"), (4, "-99"), (5, "999.9")] {
        let report = ingest(&format!("2026-03-0{day},{marker},999.9\n")).await;
        let warning = format!("line 2, column \"stage\": {marker} is taken as no reading");
        assert!(report.warnings[0].starts_with(&warning), "{:?}", report.warnings);
    }
    let series = target.series(&Pattern::all()).await.unwrap();
    let counts: Vec<_> = series.iter().map(|one| (&*one.name, one.readings)).collect();
    assert_eq!(counts, [("weir/pressure", 5), ("weir/stage", 2)]);
}

#[tokio::test]
async fn a_second_download_starts_no_source_unasked() {
    let target = StoreTarget::new(MemoryStore::new());
    let utc = [("zone", "UTC")];
    for name in [
        "river (1).csv",
        "river(2).csv.gz",
        "river (1) (1).csv",
        "river - Copy.csv",
        "river copy 2.csv",
        "Copy of river.csv",
        "river.csv.1",
    ] {
        let asked = ingest(&target, name, &utc).await.unwrap_err().to_string();
        assert!(asked.contains("--source \"river\" if it is a version"), "{asked}");
    }
    for name in ["river (2026).csv", "river (north).csv", "photocopy.csv"] {
        ingest(&target, name, &utc).await.unwrap();
    }

    let mut named = FileOptions::default();
    named.source = Some("tank (1)".into());
    named.set("zone", "UTC").unwrap();
    ingest_file(&target, File::unnamed(NOON.as_bytes()), &named).await.unwrap();
    assert_eq!(ingest(&target, "tank (1).csv", &[]).await.unwrap().status, Status::Unchanged);
}

#[tokio::test]
async fn a_revert_brings_back_the_options_of_the_state_that_it_names() {
    let target = StoreTarget::new(MemoryStore::new());
    ingest(&target, "weir.csv", &[("zone", "+01:00")]).await.unwrap();
    ingest_anyway(&target, &[("zone", "-09:00"), ("missing", "7")]).await;
    let passes = target.passes("weir", 0, 9).await.unwrap();
    assert_eq!(passes[0].read_with, [("zone".into(), Setting::Text("+01:00".into()))].into());
    assert_eq!(passes[2].read_with["missing"], Setting::List(vec!["7".into()]));

    for (to, zone) in [(1, "+01:00"), (3, "-09:00"), (4, "+01:00")] {
        amend(&target, Operation::Revert(to)).await;
        let settings = target.sources(&Pattern::all()).await.unwrap().remove(0).settings.unwrap();
        assert_eq!(settings["options"]["zone"], zone);
        assert_eq!(ingest(&target, "weir.csv", &[]).await.unwrap().status, Status::Unchanged);
    }
}

#[tokio::test]
async fn a_revert_undoes_options_that_came_with_no_change_of_readings() {
    let target = StoreTarget::new(MemoryStore::new());
    ingest(&target, "weir.csv", &[("zone", "UTC")]).await.unwrap();
    let same = ingest(&target, "weir.csv", &[("zone", "Europe/London")]).await.unwrap();
    assert_eq!(same.status, Status::Unchanged);
    ingest_anyway(&target, &[("zone", "+02:00")]).await;

    amend(&target, Operation::Revert(1)).await;
    let settings = target.sources(&Pattern::all()).await.unwrap().remove(0).settings.unwrap();
    assert_eq!(settings["options"]["zone"], "UTC");
}

#[tokio::test]
async fn a_repeated_key_gets_the_first_answer_whatever_that_was() {
    let target = StoreTarget::new(MemoryStore::new());
    let send = async |key: &str, header: &str, value: u32| {
        let mut options = FileOptions::default();
        options.submit.idempotency_key = Some(key.to_owned());
        let text = format!("time,{header}\n2026-03-13,{value}\n");
        let ingested = ingest_file(&target, File::new("weir.csv", text.as_bytes()), &options).await;
        ingested.map(|ingested| (ingested.report.status, ingested.report.pass))
    };
    let passes = [
        ("first", "v", 1, (Status::Applied, Some(1))),
        ("same", "v", 1, (Status::Unchanged, None)),
        ("other series", "w", 1, (Status::Refused, Some(2))),
        ("again", "w", 1, (Status::Refused, Some(2))),
        ("newer", "v", 2, (Status::Applied, Some(3))),
    ];
    for (key, header, value, answer) in passes.into_iter().chain(passes) {
        assert_eq!(send(key, header, value).await.unwrap(), answer, "{key}");
    }
    assert_eq!(target.passes("weir", 0, 9).await.unwrap().len(), 3);
    let reused = send("first", "v", 7).await.unwrap_err().to_string();
    assert!(reused.contains("used for other content"), "{reused}");
}

#[tokio::test(start_paused = true)]
async fn a_folder_that_cannot_be_read_is_reported_until_it_can() {
    let folder = tempfile::tempdir().unwrap();
    let store = MemoryStore::new();
    let watch = Watch::new(folder.path(), "share/*.csv").unwrap();
    watch_a_while(&store, &watch).await;
    let [unreadable] = &unreadable_files(&store).await[..] else { panic!() };
    assert!(
        unreadable.file == "share" && unreadable.error.starts_with("the folder cannot be read")
    );

    std::fs::create_dir(folder.path().join("share")).unwrap();
    watch_a_while(&store, &watch).await;
    assert_eq!(unreadable_files(&store).await, []);
}

#[tokio::test(start_paused = true)]
async fn forgetting_the_options_of_a_watch_has_its_files_read_again() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("weir.csv"), "time,v\n2026-03-13,1\n2026-03-14,7\n").unwrap();
    let store = MemoryStore::new();
    let target = StoreTarget::new(store.clone());
    let mut added = Vec::new();
    for option in [Some(("missing", "7")), None, Some(("forget_options", "true"))] {
        let mut watch = Watch::new(folder.path(), "*.csv").unwrap();
        option.iter().for_each(|(name, text)| watch.options.set(name, text).unwrap());
        watch_a_while(&store, &watch).await;
        added.push(target.passes("weir", 0, 9).await.unwrap().len());
    }
    assert_eq!(added, [1, 1, 2]);
}

#[tokio::test]
async fn a_file_in_another_zone_is_refused_until_it_replaces_its_pass() {
    let target = StoreTarget::new(MemoryStore::new());
    ingest(&target, "weir.csv", &[("zone", "UTC")]).await.unwrap();
    let again = ingest(&target, "weir.csv", &[("zone", "+02:00")]).await.unwrap();
    assert!(again.reasons[0].ends_with("repeat with --replace 1"), "{again:?}");

    let mut options = FileOptions::default();
    options.set("zone", "+02:00").unwrap();
    options.submit.replace = vec![1];
    ingest_file(&target, File::new("weir.csv", NOON.as_bytes()), &options).await.unwrap();
    assert_eq!(stored(&target).await, ["13 10 1"]);
    assert_eq!(target.sources(&Pattern::all()).await.unwrap()[0].refused, None);

    amend(&target, Operation::Undo(3)).await;
    assert_eq!(stored(&target).await, ["13 12 1"]);
    assert_eq!(ingest(&target, "weir.csv", &[]).await.unwrap().status, Status::Unchanged);
}

/// A folder with these files of the source `weir`, the oldest first.
fn watched(files: &[&str]) -> (tempfile::TempDir, impl Fn(&str) -> Watch + use<>) {
    let folder = tempfile::tempdir().unwrap();
    for (index, rows) in files.iter().enumerate() {
        let path = folder.path().join(format!("{index}.csv"));
        std::fs::write(&path, format!("time,v\n{rows}")).unwrap();
        let written = std::time::UNIX_EPOCH + Duration::from_secs(index as u64);
        std::fs::File::open(path).unwrap().set_modified(written).unwrap();
    }
    let path = folder.path().to_owned();
    (folder, move |zone| {
        let mut watch = Watch::new(&path, "*.csv").unwrap();
        watch.options.source = Some("weir".into());
        watch.options.set("zone", zone).unwrap();
        watch
    })
}

#[tokio::test(start_paused = true)]
async fn a_watch_with_another_zone_replaces_every_file_after_a_preview() {
    let (folder, watch_in) = watched(&[
        "2026-03-13 10:00,1\n2026-03-13 11:00,2\n",
        "2026-03-13 11:00,2.5\n2026-03-13 12:00,3\n",
        "2026-03-13 13:00,4\n",
    ]);
    let store = MemoryStore::new();
    let target = StoreTarget::new(store.clone());
    watch_a_while(&store, &watch_in("UTC")).await;
    watch_a_while(&store, &watch_in("+01:00")).await;
    assert_eq!(stored(&target).await, ["13 10 1", "13 11 2.5", "13 12 3", "13 13 4"]);
    assert!(unreadable_files(&store).await[0].error.contains("waits until pass 4"));

    // The logger's current file grows meanwhile.
    std::fs::write(folder.path().join("2.csv"), "time,v\n2026-03-13 13:00,4\n2026-03-13 14:00,5\n")
        .unwrap();
    let preview = target.review("weir", 0).await.unwrap();
    target.approve("weir", &preview.approve.unwrap()).await.unwrap();
    watch_a_while(&store, &watch_in("+01:00")).await;
    assert_eq!(stored(&target).await, ["13 09 1", "13 10 2.5", "13 11 3", "13 12 4", "13 13 5"]);
    assert_eq!(unreadable_files(&store).await, []);
}

#[tokio::test(start_paused = true)]
async fn a_watched_file_that_was_undone_stays_so_until_it_changes() {
    let (folder, watch_in) = watched(&["2026-03-13 10:00,1\n"]);
    let store = MemoryStore::new();
    let target = StoreTarget::new(store.clone());
    watch_a_while(&store, &watch_in("UTC")).await;
    amend(&target, Operation::Undo(1)).await;
    for zone in ["UTC", "+01:00"] {
        watch_a_while(&store, &watch_in(zone)).await;
        assert_eq!(stored(&target).await, [""; 0]);
    }
    std::fs::write(folder.path().join("0.csv"), "time,v\n2026-03-13 10:00,2\n").unwrap();
    watch_a_while(&store, &watch_in("+01:00")).await;
    assert_eq!(stored(&target).await, ["13 09 2"]);
}

#[tokio::test]
async fn a_file_that_says_it_is_from_elsewhere_is_refused() {
    let titles = [
        "TOA5,Weir#,CR300,77,v1,CPU:a.CR300,9,Hourly",
        "TOA5,Weir,CR300,7#,v1,CPU:a.CR300,9,Hourly",
        "Serial_number:\n10#\nProject ID:\nRiver",
        "Plot Title: Pool #",
        "Station Name,MILL #\nElevation,12",
        "# Site ID = w#",
        "Device S/N: 100#",
    ];
    for title in titles {
        let target = StoreTarget::new(MemoryStore::new());
        let mut statuses = Vec::new();
        for (digit, value) in [("1", 1), ("1", 2), ("2", 3)] {
            let (start, end) = title.rsplit_once('#').unwrap();
            let file = format!("{start}{digit}{end}\ntime,v\n2026-03-01,{value}\n2026-03-02,1\n");
            statuses.push(send(&target, &file, &[]).await.status);
        }
        assert_eq!(statuses, [Status::Applied, Status::Applied, Status::Refused], "{title}");
    }
}

#[tokio::test]
async fn a_new_column_that_the_remembered_options_leave_out_is_named_once() {
    let target = StoreTarget::new(MemoryStore::new());
    send(&target, "time,v,battery\n2026-03-01,1,12\n", &[("value", "v")]).await;
    let wider = "time,v,battery,water (°C)\n2026-03-02,1,12,4\n";
    assert!(send(&target, wider, &[]).await.warnings[0].contains("leaves out: \"water (°C)\";"));
    assert_eq!(send(&target, wider, &[]).await.warnings, [""; 0]);

    send(&target, wider, &[("value", "v"), ("value", "4=water")]).await;
    let water = target.series(&"weir/water".parse().unwrap()).await.unwrap().remove(0);
    assert_eq!(water.metadata.unit.as_deref(), Some("°C"));
}

#[tokio::test]
async fn rows_outside_from_and_to_are_left_out_and_touch_nothing() {
    let target = StoreTarget::new(MemoryStore::new());
    send(&target, "time,v\n2026-03-01,1\n2026-03-09,9\n", &[]).await;
    let file = "time,v\n1970-01-01,7\n2026-03-02,2\n2026-03-03,3\n2026-03-04,4\n";
    for window in ["file", "all"] {
        send(&target, file, &[("from", "2026-03-02"), ("to", "2026-03-04"), ("window", window)])
            .await;
        assert_eq!(stored(&target).await, ["01 00 1", "02 00 2", "03 00 3", "09 00 9"]);
    }
}

#[tokio::test]
async fn a_file_of_several_sites_that_is_cut_at_any_line_withdraws_nothing() {
    let by_site: Vec<_> =
        ["a", "b"].into_iter().flat_map(|site| (1..5).map(move |day| (site, day))).collect();
    let mut by_time = by_site.clone();
    by_time.sort_by_key(|&(_, day)| day);
    let newest_first = |rows: &[_]| rows.iter().rev().copied().collect();
    for rows in [newest_first(&by_site), newest_first(&by_time), by_site, by_time] {
        let file = |count: usize| {
            let lines =
                rows[..count].iter().map(|(site, day)| format!("{site},2026-03-0{day},1\n"));
            format!("site,time,v\n{}", lines.collect::<String>())
        };
        let target = StoreTarget::new(MemoryStore::new());
        for count in (1..=rows.len()).rev() {
            let report = send(&target, &file(count), &[("site", "site")]).await;
            assert!(
                report.counts.withdrawn == 0 || report.status == Status::Refused,
                "{}",
                file(count)
            );
        }
    }
}

#[tokio::test]
async fn corrections_are_read_as_people_save_them_and_a_doubtful_one_stops() {
    let target = StoreTarget::new(MemoryStore::new());
    ingest(&target, "weir.csv", &[("zone", "+01:00")]).await.unwrap();
    let read = async |text: &str| {
        let file = File::unnamed(text.as_bytes());
        read_corrections(file, CorrectionTimes::new(Some(&target), None), Some("checked")).await
    };
    let clean = "series,time,value,offset,withdraw\nweir/v,2026-03-13T11:00Z,1.5,,\n\
                 weir/v,2026-03-13T00:00Z..2026-03-14T00:00Z,,0..-0.25,\nweir/v,2026-03-13T11:00Z,,,true\n";
    let saved = "\u{feff}Fixes for March;;\r\n\r\nTime;SERIES;From;To;Offset;Value;Withdraw\r\n\
                 13.03.2026 12:00+01:00;weir/v;;;;1,5;\r\n;;;;;;\r\n\
                 ;weir/v;2026-03-13T00:00Z;2026-03-14T00:00Z;0..-0,25;;\r\n2026-03-13T11:00Z;weir/v;;;;;Yes";
    assert_eq!(read(saved).await.unwrap(), read(clean).await.unwrap());

    for (text, cause) in [
        ("series,time,vaule\n", "column \"vaule\" is not one of"),
        (
            "series,time,value\nweir/v,2026-03-13 12:00,1\n",
            "line 2: \"2026-03-13 12:00\" may be in +01:00",
        ),
        ("series,time,value\nweir/v,03/04/2026,1\n", "may have its day or its month first"),
        (
            "series;time;value\nweir/v;2026-03-13T11:00Z;1,250\n",
            "may have a decimal mark or group thousands",
        ),
        ("series,time,value\nweir/v,2026-03-13T11:00Z,1,5\n", "in a column with no name"),
        ("series,time,value\nweir/v,2026-03-13T11:00Z,\n", "line 2: a correction needs a value"),
    ] {
        let error = read(text).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_file_that_has_grown_names_the_passes_whose_rows_it_still_has() {
    let rows = |days: std::ops::RangeInclusive<u32>| {
        format!(
            "time,v\n{}",
            days.map(|day| format!("{day:02}/10/2026 12:00,{day}\n")).collect::<String>()
        )
    };
    let advice = async |earlier: &[String], order: &str, now: String, options: &[(&str, &str)]| {
        let target = StoreTarget::new(MemoryStore::new());
        for file in earlier {
            send(&target, file, &[("zone", "UTC"), ("time_format", order)]).await;
        }
        let reason = send(&target, &now, options).await.reasons.into_iter().next();
        reason.map(|reason| reason.rsplit(' ').next().unwrap().to_owned())
    };
    let grown = [rows(1..=2), rows(1..=3), rows(1..=4)];
    assert_eq!(
        advice(&grown, "mdy", rows(1..=13), &[("time_format", "dmy")]).await.unwrap(),
        "1-3"
    );
    assert_eq!(advice(&grown, "dmy", rows(1..=5), &[("zone", "+00:30")]).await.unwrap(), "1-3");
    assert_eq!(advice(&grown, "dmy", rows(1..=5), &[("time", "1")]).await, None);
    let rolling = [rows(1..=6), rows(5..=9)];
    assert_eq!(advice(&rolling, "dmy", rows(5..=9), &[("zone", "+00:30")]).await.unwrap(), "2");
}

#[tokio::test]
async fn a_unit_above_the_header_is_the_series_own_and_is_held_to() {
    let target = StoreTarget::new(MemoryStore::new());
    let file = |unit: &str| {
        format!("#ts_name;Day\n#ts_unitsymbol;{unit}\ntime;v\n2026-03-01;1\n2026-03-02;2\n")
    };
    send(&target, &file("m"), &[]).await;
    let series = target.series(&Pattern::all()).await.unwrap();
    assert_eq!(series[0].metadata.unit.as_deref(), Some("m"));
    let other = file("cm");
    let stopped =
        ingest_file(&target, File::new("weir.csv", other.as_bytes()), &FileOptions::default())
            .await;
    assert!(stopped.unwrap_err().to_string().contains("is in cm, and was in m"));
}

#[tokio::test]
async fn hours_that_are_counted_over_a_clock_change_stop_the_file_and_are_not_skipped() {
    for (day, hours, cause) in
        [("2025-11-02", 25, "has an hour 25"), ("2025-03-09", 23, "ends at hour 23")]
    {
        let rows: String =
            (1..=hours).map(|hour| format!("{day},{hour},{}\n", 100 + hour)).collect();
        let text = format!("Date,Hour Ending,load\n{rows}");
        let mut options = FileOptions::default();
        options.set("zone", "America/New_York").unwrap();
        options.set("skip_bad_rows", "true").unwrap();
        let target = StoreTarget::new(MemoryStore::new());
        let error =
            read_file(&target, File::new("grid.csv", text.as_bytes()), &options).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

const VINTAGES: &str = "date,v_20250128,v_20250428\n2024-07-01,10,11\n2024-10-01,,12\n";

async fn send_vintages(target: &impl Target, text: &str, submit: SubmitOptions) -> Ingested {
    let mut options = FileOptions::default();
    options.submit = submit;
    ingest_file(target, File::new("weir.csv", text.as_bytes()), &options).await.unwrap()
}

#[tokio::test]
async fn a_table_of_vintages_that_was_previewed_is_stored_whole_or_not_at_all() {
    let (target, mut submit) = (StoreTarget::new(MemoryStore::new()), SubmitOptions::default());
    submit.dry_run = true;
    let seen = send_vintages(&target, VINTAGES, submit.clone()).await.report;
    assert_eq!(seen.warnings, ["this is only the last of its 2 vintages"]);

    (submit.dry_run, submit.previewed) = (false, Some("of something else".into()));
    assert!(send_vintages(&target, VINTAGES, submit.clone()).await.report.dry_run);
    assert!(stored(&target).await.is_empty());

    submit.previewed = seen.preview;
    let sent = send_vintages(&target, VINTAGES, submit).await;
    assert_eq!([sent.earlier[0].pass, sent.report.pass], [Some(1), Some(2)]);
}

#[tokio::test]
async fn a_table_of_vintages_replaces_a_pass_once() {
    let (target, mut submit) = (StoreTarget::new(MemoryStore::new()), SubmitOptions::default());
    send(&target, "date,v\n2024-01-01,9\n", &[("at", "2025-01-01")]).await;
    submit.replace = vec![1];
    assert_eq!(send_vintages(&target, VINTAGES, submit).await.report.status, Status::Applied);
    assert_eq!(stored(&target).await, ["01 00 11", "01 00 12"]);
}

#[tokio::test]
async fn the_last_report_of_a_table_tells_of_a_vintage_that_was_refused() {
    let target = StoreTarget::new(MemoryStore::new());
    let days = |cells: &str| -> String {
        (10..30)
            .map(|day| format!("2024-07-{day},{}\n", cells.replace('n', &day.to_string())))
            .collect()
    };
    send(&target, &format!("date,v\n{}", days("n")), &[("at", "2025-01-01")]).await;
    let table = format!("date,v_20250128,v_20250428\n2024-07-09,9,9\n{}", days(",n"));
    let sent = send_vintages(&target, &table, SubmitOptions::default()).await;
    assert_eq!([sent.earlier[0].status, sent.report.status], [Status::Refused, Status::Applied]);
    let told = "its vintage of 2025-01-28 is refused, and left out".to_owned();
    assert!(sent.report.warnings.contains(&told), "{:?}", sent.report.warnings);
}
