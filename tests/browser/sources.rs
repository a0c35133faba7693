//! Files, passes and refusals.

use serde_json::json;

use crate::{Browser, Site, browser::ENTER, hourly};

const DROP: &str = "
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([args[1]], args[0]));
    const drop = new DragEvent('drop', { dataTransfer, bubbles: true, cancelable: true });
    all('.drop')[0].dispatchEvent(drop);";

#[test]
#[ignore = "needs a browser"]
fn a_dropped_file_is_previewed_and_stored_only_when_applied() {
    let site = Site::new();
    let browser = Browser::open(&site, "sources");
    browser.sees("No sources yet");
    browser.run(DROP, json!(["weir.csv", hourly(["1.5", "2.5", "3.5"])]));
    browser.sees("Preview: 3 new, 0 changed, 0 withdrawn");
    assert_eq!(site.get("v1/sources", &[]), json!([]));
    browser.click("Apply");
    browser.sees_rows("Sources", &["weir | … | applied 1 | … | 3 | 0 | 0 | 0 | 0"]);
    browser.sees("pass 1 applied");

    browser.run(DROP, json!(["weir.csv", hourly(["1.25", "", "3.5", "4"])]));
    browser.sees_rows(
        "Differences",
        &[
            "weir/stage_m | 2026-04-01 01:00:00 | withdrawn | 2.5 | ",
            "weir/stage_m | 2026-04-01 00:00:00 | changed | 1.5 | 1.25",
            "weir/stage_m | 2026-04-01 03:00:00 | new |  | 4",
        ],
    );
    browser.sees("This file would take away 1 reading");
    browser.screenshot("preview");
    browser.enter("[name=source]", "another");
    browser.until("!all('button').map(nameOf).includes('Apply')", json!([]));

    site.ingest("weir", &hourly(0..20));
    browser.run(DROP, json!(["weir.csv", hourly(0..2)]));
    browser.click("Options");
    browser.enter("[name=window]", &format!("all{ENTER}"));
    browser.sees("This file would be refused");
    browser.click("Approve and apply");
    browser.sees("pass 3 applied, with 0 new, 0 changed, 18 withdrawn");

    // Neither the window nor the name of the source carries over.
    site.ingest("sluice", &hourly(0..20));
    browser.run(DROP, json!(["sluice.csv", hourly(0..2)]));
    browser.sees("This file would change nothing");
    browser.sees_rows("Counts", &["sluice/stage_m | 0 | 0 | 0 | 2 | 0"]);
}

#[test]
#[ignore = "needs a browser"]
fn readings_that_arrive_after_a_preview_are_not_overwritten_unseen() {
    let site = Site::new();
    let browser = Browser::open(&site, "source?name=weir");
    browser.enter("[type=file]", &site.write("weir.csv", &hourly([1, 2, 3])));
    browser.sees("Preview: 3 new");
    site.ingest("weir", &hourly([1.5, 2.5]));
    browser.click("Apply");
    browser.sees("nothing was done");
    browser.sees("Preview: 1 new, 2 changed");
    assert_eq!(site.get("v1/sources", &[])[0]["applied"]["pass"], 1);
    browser.click("Apply");
    browser.sees("pass 2 applied, with 1 new, 2 changed");
}

#[test]
#[ignore = "needs a browser"]
fn a_file_that_fails_is_told_of_though_the_next_has_been_dropped() {
    let site = Site::new();
    let browser = Browser::open(&site, "sources");
    browser.sees("Drop a file here");
    browser.run(DROP, json!(["weir.csv", hourly([1])]));
    browser.sees("Preview: 1 new");
    let hold_the_write = "const send = fetch;
        window.fetch = (url, ...rest) => url.includes('previewed')
            ? new Promise((_, reject) => (window.fail = reject))
            : send(url, ...rest);";
    browser.run(hold_the_write, json!([]));
    browser.click("Apply");
    browser.until("all('[aria-disabled]').map(nameOf).includes('Discard')", json!([]));
    browser.run(DROP, json!(["sluice.csv", hourly([1, 2])]));
    browser.sees("Preview: 2 new");
    browser.run("fail()", json!([]));
    browser.sees("may or may not have been done");
}

#[test]
#[ignore = "needs a browser"]
fn a_loss_is_listed_before_any_number_of_new_readings() {
    let site = Site::new();
    let file = |minutes: std::ops::Range<u32>, without| {
        let minutes = minutes.filter(|minute| *minute != without);
        let rows = minutes.map(|minute| format!("{},7\n", 1_775_001_600 + 60 * minute));
        format!("time,v\n{}", rows.collect::<String>())
    };
    site.post("v1/files", &[("source", "weir"), ("time_format", "unix")], file(1500..1600, 0));
    let browser = Browser::open(&site, "source?name=weir");
    browser.enter("[type=file]", &site.write("weir.csv", &file(0..1600, 1550)));
    browser.sees("1,000 of 1,501, withdrawals first");
    browser.until("rows('Differences')[0].includes('withdrawn')", json!([]));
    browser.click("List more differences");
    browser.sees("50 of 1,501");
}

#[test]
#[ignore = "needs a browser"]
fn a_refusal_is_decided_series_by_series() {
    let site = Site::new();
    let file = |hours| hourly((0..hours).map(|n| format!("{n},{n}"))).replace("stage_m", "a*,ab");
    site.ingest("weir", &file(20));
    site.ingest("weir", &file(10));
    let browser = Browser::open(&site, "source?name=weir");
    browser.click("Approve weir/a*");
    browser.sees("0 changed, 10 withdrawn.");
    browser.click("Reject");
    browser.sees("Pass 2 is rejected.");
    browser.sees_rows("Series", &["weir/a* | 10 | …", "weir/ab | 20 | …"]);
    browser.enter("[name=find]", "AB");
    browser.reload();
    browser.sees_rows("Series", &["weir/ab | …"]);
}

#[test]
#[ignore = "needs a browser"]
fn the_first_page_has_the_worst_first_and_finds_a_source() {
    let site = Site::new();
    site.bury("jobs", &[("a", "")], "it failed");
    site.ingest("sluice", &hourly(0..2));
    site.ingest("weir", &hourly(0..20));
    site.ingest("weir", &hourly(0..2));
    let browser = Browser::open(&site, "sources");
    browser.sees_rows("Needs attention", &["refused | weir | …", "dead | jobs | 1 dead letter"]);
    browser.screenshot("attention");
    browser.enter("[name=find]", "Slu");
    browser.sees_rows("Sources", &["sluice | … | applied 1 | … | 2 | …"]);
    browser.click("Redrive or purge: jobs");
    browser.sees("it failed");
}

#[test]
#[ignore = "needs a browser"]
fn an_option_settles_a_file_that_can_be_read_in_two_ways() {
    let site = Site::new();
    let browser = Browser::open(&site, "source?name=weir");
    browser.expect_failure("v1/files");
    browser.enter("[type=file]", &site.write("april.csv", "time,stage_m\n03/04/2026 10:00,1\n"));
    browser.until("all('[role=alert]')[0]?.textContent.includes('--time-format')", json!([]));
    browser.until("document.activeElement.name === 'time_format'", json!([]));
    browser.screenshot("options");
    browser.enter("[name=zone]", "+02:00");
    browser.enter("[name=time_format]", &format!("%d/%m/%Y %H:%M{ENTER}"));
    browser.sees_rows("Differences", &["weir/stage_m | 2026-04-03 08:00:00 | new |  | 1"]);

    // What is applied is what was previewed.
    site.write("april.csv", "time,stage_m\n");
    browser.click("Apply");
    browser.sees_rows("Passes", &["1 applied | … | april.csv | 1 | 0 | 0 | 0 | 0"]);
}

#[test]
#[ignore = "needs a browser"]
fn a_refusal_shows_its_reasons_and_diff_and_only_what_was_shown_is_approved() {
    let site = Site::new();
    site.ingest("weir", &hourly(0..20));
    site.ingest("weir", &hourly(0..15));
    let browser = Browser::open(&site, "sources");
    browser.sees_rows("Sources", &["weir | … | refused 2 | … | 0 | 0 | 5 | 15 | 0"]);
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
    browser.sees_rows("Series", &["weir/stage_m | 15 | …"]);

    site.ingest("weir", &hourly(0..5));
    let browser = Browser::open(&site, "source?name=weir");
    browser.sees("would lose 10 of its 15");
    site.ingest("weir", &hourly(0..16));
    site.ingest("weir", &hourly(0..5));
    browser.click("Approve");
    browser.sees("nothing was approved");
    browser.click("Reject");
    browser.sees("Pass 7 is rejected.");
    browser.sees_rows("Series", &["weir/stage_m | 16 | …"]);
    browser.until("!all('button').map(nameOf).includes('Approve')", json!([]));
}

#[test]
#[ignore = "needs a browser"]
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
    browser.sees_rows("Needs attention", &["failed | sluice | …sluice.csv: …--time-format…"]);
    browser.screenshot("sources");
}

#[test]
#[ignore = "needs a browser"]
fn a_second_download_is_asked_about_before_it_starts_a_source() {
    let site = Site::new();
    site.ingest("weir", &hourly([1]));
    let browser = Browser::open(&site, "sources");
    browser.sees("Drop a file here");
    browser.expect_failure("v1/files");
    browser.run(DROP, json!(["weir (1).csv", hourly([2])]));
    browser.sees("its name is that of a copy");
    browser.click("Preview");
    browser.sees_rows("Counts", &["weir (1)/stage_m | 1 | …"]);
    browser.enter("[name=source]", &format!("weir{ENTER}"));
    browser.sees_rows("Differences", &["weir/stage_m | 2026-04-01 00:00:00 | changed | 1 | 2"]);
}

#[test]
#[ignore = "needs a browser"]
fn a_source_is_polled_out_of_its_turn_and_its_row_has_a_small_chart() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let command = json!(["cat", file.path()]);
    std::fs::write(&file, hourly(0..3)).unwrap();
    let site =
        Site::configured(&format!("[[source]]\nname = 'weir'\ncommand = {command}\nevery = '1d'"));
    let browser = Browser::open(&site, "source?name=weir");
    browser.sees("Next at");
    browser.click("Poll now");
    browser.sees("The source has nothing new");
    std::fs::write(&file, hourly([0, 1, 2, 9, 4])).unwrap();
    browser.click("Poll now");
    browser.sees("Pass 2 applied, with 2 new");
    browser.sees_rows("Series", &["weir/stage_m | 5 | …"]);
    drop(file);
    browser.click("Poll now");
    browser.sees("The poll failed");
    browser.sees_rows("Needs attention", &["failed | weir | …"]);
    browser.screenshot("polling");

    browser.click("Sources");
    let heights = "all('.sparkline path')[0]?.getAttribute('d').split(',').slice(1).map((y) => Math.round(parseFloat(y)))";
    assert_eq!(browser.until(heights, json!([])), json!([22, 20, 17, 0, 12]));
    browser.click("Chart of weir/stage_m");
    browser.sees("5 readings");
}
