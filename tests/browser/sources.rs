//! Files, passes and refusals.

use serde_json::json;

use crate::{Browser, Site, browser::ENTER, hourly};

const DROP: &str = "
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([args[1]], args[0]));
    const drop = new DragEvent('drop', { dataTransfer, bubbles: true, cancelable: true });
    all('.drop')[0].dispatchEvent(drop);";

#[test]
#[ignore = "needs Chromium"]
fn a_dropped_file_is_previewed_and_stored_only_when_applied() {
    let site = Site::new();
    let browser = Browser::open(&site, "sources");
    browser.sees("No sources yet");
    browser.run(DROP, json!(["weir.csv", hourly(["1.5", "2.5", "3.5"])]));
    browser.sees("Preview: 3 new, 0 changed, 0 withdrawn");
    assert_eq!(site.get("v1/sources", &[]), json!([]));
    browser.click("Apply");
    browser.sees_rows("Sources", &["weir | applied 1 | … | 3 | 0 | 0 | 0 | 0"]);
    browser.sees("pass 1 applied");

    browser.run(DROP, json!(["weir.csv", hourly(["1.25", "", "3.5", "4"])]));
    browser.sees_rows(
        "Differences",
        &[
            "weir/stage_m | 2026-04-01 00:00:00 | changed | 1.5 | 1.25",
            "weir/stage_m | 2026-04-01 01:00:00 | withdrawn | 2.5 | ",
            "weir/stage_m | 2026-04-01 03:00:00 | new |  | 4",
        ],
    );
    browser.screenshot("preview");
    browser.enter("[name=source]", "another");
    browser.until("!all('button').map(nameOf).includes('Apply')", json!([]));

    site.ingest("weir", &hourly(0..20));
    browser.run(DROP, json!(["weir.csv", hourly(0..2)]));
    browser.enter("[name=source]", "weir");
    browser.enter("[name=options]", &format!("--window=all{ENTER}"));
    browser.sees("This file would be refused");
    browser.click("Approve and apply");
    browser.sees("pass 3 applied, with 0 new, 0 changed, 18 withdrawn");
}

#[test]
#[ignore = "needs Chromium"]
fn an_option_settles_a_file_that_can_be_read_in_two_ways() {
    let site = Site::new();
    let browser = Browser::open(&site, "source?name=weir");
    browser.expect_failure("v1/files");
    browser.enter("[type=file]", &site.write("april.csv", "time,stage_m\n03/04/2026 10:00,1\n"));
    browser.until("all('[role=alert]')[0]?.textContent.includes('--time-format')", json!([]));
    browser
        .enter("[name=options]", &format!("--time-format \"%d/%m/%Y %H:%M\" --zone +02:00{ENTER}"));
    browser.sees_rows("Differences", &["weir/stage_m | 2026-04-03 08:00:00 | new |  | 1"]);

    // What is applied is what was previewed.
    site.write("april.csv", "time,stage_m\n");
    browser.click("Apply");
    browser.sees_rows("Passes", &["1 applied | … | april.csv | 1 | 0 | 0 | 0 | 0"]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_refusal_shows_its_reasons_and_diff_and_only_what_was_shown_is_approved() {
    let site = Site::new();
    site.ingest("weir", &hourly(0..20));
    site.ingest("weir", &hourly(0..15));
    let browser = Browser::open(&site, "sources");
    browser.sees_rows("Sources", &["weir | refused 2 | … | 0 | 0 | 5 | 15 | 0"]);
    browser.click("weir");
    browser.sees(site.get("v1/refusal", &[("source", "weir")])["reasons"][0].as_str().unwrap());
    browser
        .sees_rows("Differences", &["… 15:00:00 | withdrawn | 15 | ", "…", "…", "…", "… | 19 | "]);
    browser.screenshot("refusal");
    browser.prefer("dark");
    browser.screenshot("refusal-dark");

    // A second refusal comes meanwhile, and is covered by the first.
    site.ingest("weir", &hourly(0..12));
    browser.click("Approve");
    browser.sees("0 changed, 5 withdrawn.");
    browser.sees_rows("Series", &["weir/stage_m | 15"]);

    site.ingest("weir", &hourly(0..5));
    let browser = Browser::open(&site, "source?name=weir");
    browser.sees("would lose 10 of its 15");
    site.ingest("weir", &hourly(0..16));
    site.ingest("weir", &hourly(0..5));
    browser.click("Approve");
    browser.sees("nothing was approved");
    browser.click("Reject");
    browser.sees("Pass 7 is rejected.");
    browser.sees_rows("Series", &["weir/stage_m | 16"]);
    browser.until("!all('button').map(nameOf).includes('Approve')", json!([]));
}

#[test]
#[ignore = "needs Chromium"]
fn passes_are_paged_from_the_newest_and_a_watched_file_that_failed_is_named() {
    let site = Site::configured("[[source]]\nname = 'sluice'\npath = 'sluice.csv'");
    site.write("sluice.csv", "time,stage_m\n03/04/2026 10:00,1\n");
    (0..27).for_each(|value| assert_eq!(site.ingest("weir", &hourly([value])), "applied"));
    let browser = Browser::open(&site, "source?name=weir");
    browser.until("rows('Passes')[0]?.startsWith('27 applied')", json!([]));
    browser.click("Older");
    browser.sees_rows("Passes", &["2 applied…", "1 applied…"]);
    browser.click("Newer");
    browser.until("rows('Passes').at(-1).startsWith('3 applied')", json!([]));
    browser.click("Sources");
    browser.sees_rows("Failed or silent", &["sluice | …sluice.csv | …--time-format…"]);
    browser.screenshot("sources");
}

#[test]
#[ignore = "needs Chromium"]
fn a_second_download_is_asked_about_before_it_starts_a_source() {
    let site = Site::new();
    site.ingest("weir", &hourly([1]));
    let browser = Browser::open(&site, "sources");
    browser.sees("Drop a file here");
    browser.expect_failure("v1/files");
    browser.run(DROP, json!(["weir (1).csv", hourly([2])]));
    browser.sees("its name is that of a copy");
    browser.enter("[name=options]", &format!("--source weir{ENTER}"));
    browser.sees_rows("Differences", &["weir/stage_m | 2026-04-01 00:00:00 | changed | 1 | 2"]);
}
