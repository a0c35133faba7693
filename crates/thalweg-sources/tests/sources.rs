//! Files and folders, on the memory store.
#![cfg(test)]

use std::{path::Path, sync::Arc, time::Duration};

use thalweg_ingest::{Pattern, Readings, Setting, Status, StoreTarget, SubmitOptions, Target};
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
    ingest(&target, "weir.csv", &[("zone", "-09:00"), ("missing", "7")]).await.unwrap();
    let passes = target.passes("weir", 0, 9).await.unwrap();
    assert_eq!(passes[0].read_with, [("zone".into(), Setting::Text("+01:00".into()))].into());
    assert_eq!(passes[1].read_with["missing"], Setting::List(vec!["7".into()]));

    for (to, zone) in [(1, "+01:00"), (2, "-09:00"), (3, "+01:00")] {
        target.revert("weir", to, None, &SubmitOptions::default()).await.unwrap();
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
    ingest(&target, "weir.csv", &[("zone", "+02:00")]).await.unwrap();

    target.revert("weir", 1, None, &SubmitOptions::default()).await.unwrap();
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
    let [unreadable] = &unreadable_files(&store).await.unwrap()[..] else { panic!() };
    assert!(
        unreadable.file == "share" && unreadable.error.starts_with("the folder cannot be read")
    );

    std::fs::create_dir(folder.path().join("share")).unwrap();
    watch_a_while(&store, &watch).await;
    assert_eq!(unreadable_files(&store).await.unwrap(), []);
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
