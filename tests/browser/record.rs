//! Corrections, the ways back, and getting readings out.

use serde_json::{Value, json};

use crate::{Browser, MARKUP, Site, browser::ENTER, hourly};

/// Keeps the name and the bytes of what the page would have the browser save.
const CATCH_DOWNLOADS: &str = "
    URL.createObjectURL = (blob) => (window.blob = blob, 'about:blank');
    HTMLAnchorElement.prototype.click = function () {
        blob.text().then((text) => (window.saved = [this.download, text]));
    };";

fn values(site: &Site, series: &str) -> Value {
    let page = site.get("v1/readings", &[("series", series)]);
    page["versions"].as_array().unwrap().iter().map(|one| one["value"].clone()).collect()
}

#[test]
#[ignore = "needs a browser"]
fn a_pass_shows_what_it_changed_and_is_undone_or_reverted_to_after_a_preview() {
    let site = Site::new();
    site.ingest("weir", &hourly([1, 2, 3]));
    site.ingest("weir", &hourly([1, 4]));
    let browser = Browser::open(&site, "source?name=weir");
    browser.click("Pass 2");
    browser.sees_rows("Differences", &["… 02:00:00 | withdrawn | 3 | ", "… | changed | 2 | 4"]);
    browser.click("Undo this pass…");
    browser.sees("Preview: 1 new, 1 changed, 0 withdrawn");
    browser.screenshot("undo");
    assert_eq!(values(&site, "weir/stage_m"), json!([1.0, 4.0]));

    site.ingest("weir", &hourly([1, 5]));
    browser.click("Undo");
    browser.sees("nothing was done");
    browser.click("Undo");
    browser.sees("Undone as pass 4: 1 new, 0 changed");
    assert_eq!(values(&site, "weir/stage_m"), json!([1.0, 5.0, 3.0]));

    browser.click("weir");
    browser.click("Pass 1");
    browser.sees_rows("Differences", &["… | new |  | 1", "… | 2", "… | 3"]);
    browser.click("Revert to this pass…");
    browser.click("Revert");
    browser.sees("Reverted as pass 5");
    assert_eq!(values(&site, "weir/stage_m"), json!([1.0, 2.0, 3.0]));
}

#[test]
#[ignore = "needs a browser"]
fn readings_are_chosen_on_the_chart_or_in_the_table_and_corrected_after_a_preview() {
    let site = Site::new();
    site.ingest("weir", &hourly([1, 2, 3, 4, 5]));
    let browser = Browser::open(&site, "series?name=weir/stage_m");
    browser.sees("5 readings");
    let to =
        |x| json!({ "type": "pointerMove", "origin": browser.find(".u-over"), "x": x, "y": 0 });
    let button = |kind| json!({ "type": kind, "button": 0 });
    browser.mouse(json!([to(4), to(8), button("pointerDown"), button("pointerUp")]));
    browser.until("all('[name=first]')[0]?.value === '2026-04-01 02:00:00'", json!([]));
    browser.choose("[name=action]", "Set the value");
    browser.enter("[name=amount]", "3,5");
    browser.enter("[name=reason]", &format!("a log{ENTER}"));
    browser.sees("\"3,5\" is not a number");
    browser.enter("[name=amount]", &format!("3.5{ENTER}"));
    browser.sees_rows("Differences", &["weir/stage_m | 2026-04-01 02:00:00 | changed | 3 | 3.5"]);
    browser.screenshot("correction");
    assert_eq!(values(&site, "weir/stage_m")[2], 3.0);
    browser.click("Save the correction");
    browser.sees("Corrected as pass 2");
    browser.sees("5 readings, 1 revision");

    browser.holding_shift(json!([
        to(100),
        button("pointerDown"),
        to(300),
        to(520),
        button("pointerUp")
    ]));
    browser.choose("[name=action]", "Shift by");
    browser.enter("[name=last]", "2026-02-30 04:00");
    browser.enter("[name=amount]", "-0.5");
    browser.enter("[name=reason]", &format!("the datum{ENTER}"));
    browser.sees("is not a time");
    browser.enter("[name=last]", &format!("2026-04-01 04:00{ENTER}"));
    browser.click("Save the correction");
    browser.sees("Corrected as pass 3: 0 new, 2 changed");

    browser.click("Readings");
    browser.click("Correct 2026-04-01 00:00:00");
    browser.choose("[name=action]", "Flag as");
    browser.enter("[name=flag]", "ice");
    browser.enter("[name=reason]", &format!("frozen{ENTER}"));
    browser.click("Save the correction");
    browser.sees("Corrected as pass 4");
    browser.click("Revisions");
    browser.sees_rows("Revisions", &["… | changed | 1 | 1 (ice) | 4", "…", "…", "…"]);
    assert_eq!(values(&site, "weir/stage_m"), json!([1.0, 2.0, 3.5, 3.5, 4.5]));
}

#[test]
#[ignore = "needs a browser"]
fn a_contested_correction_shows_both_values_and_is_kept_or_dropped() {
    let site = Site::new();
    site.ingest("weir", &hourly([1, 2, 3]));
    let set = |hour: u32, value: f64| {
        let [from, to] = [hour, hour + 1].map(|hour| format!("2026-04-01T0{hour}:00:00Z"));
        let span = json!({ "from": from, "to": to });
        json!({ "series": "weir/stage_m", "span": span, "value": value, "reason": MARKUP })
    };
    let operation = json!({ "correct": [set(0, 1.5), set(1, 2.5)] });
    site.post("v1/amendments", &[], json!({ "source": "weir", "operation": operation }));
    site.ingest("weir", &hourly([1.25, 2.25, 3.0]));

    let browser = Browser::open(&site, "sources");
    browser.click("Keep or drop: weir");
    let first = "weir:1 contested | …00:00:00 | sets 1.5…now says 1.25Readers see 1.5 | <img …";
    browser.sees_rows("Corrections", &[first, "weir:2 contested | …"]);
    browser.screenshot("contested");
    site.ingest("weir", &hourly([1.75, 2.25, 3.0]));
    browser.click("Keep weir:1");
    browser.sees("nothing was done");
    browser.sees("now says 1.75");
    browser.resize(390, 800);
    browser.until("all('.scroll')[0].scrollWidth <= all('.scroll')[0].clientWidth", json!([]));
    browser.screenshot("contested-narrow");
    browser.click("Keep weir:1");
    browser.sees("weir:1 is kept");
    browser.click("Drop weir:2");
    browser.click("Drop");
    browser.sees_rows("Corrections", &["weir:1 | …"]);
    assert_eq!(values(&site, "weir/stage_m"), json!([1.5, 2.25, 3.0]));
}

#[test]
#[ignore = "needs a browser"]
fn a_selection_is_downloaded_and_spelt_for_the_shell_and_for_python() {
    let site = Site::new();
    site.ingest("-it's", &hourly([1, 2]));
    site.ingest("-it's", &hourly([1, 3]));
    let browser = Browser::open(&site, "series?name=-it's/stage_m&tab=Download");
    browser.run(CATCH_DOWNLOADS, json!([]));
    browser.enter("[name=from]", "2026-04-01 01:00");
    browser.enter("[name=as_of]", "1");
    browser.sees(
        r"export --source='-it'\''s' --series='-it'\''s/stage_m' --from='2026-04-01 01:00' --as-of=1 --output=it-s-stage_m.csv",
    );
    browser.sees(r#".read("-it's/stage_m", source="-it's", start="2026-04-01 01:00", as_of="1")"#);
    browser.screenshot("download");
    browser.click("Save the file");
    let saved = browser.until("window.saved", json!([]));
    assert_eq!(saved[0], "it-s-stage_m.csv");
    let rows: Vec<_> = saved[1].as_str().unwrap().lines().skip(1).collect();
    assert!(matches!(rows[..], [row] if row.contains("T01:00:00Z,2,")), "{rows:?}");

    browser.choose("[name=format]", "Parquet");
    browser.click("Save the file");
    browser.until("saved[0].endsWith('.parquet') && saved[1].startsWith('PAR1')", json!([]));
}

#[test]
#[ignore = "needs a browser"]
fn a_series_is_described_renamed_and_derived_from() {
    let site = Site::new();
    site.ingest("weir", &hourly([1, 2]));
    let browser = Browser::open(&site, "series?name=weir/stage_m&tab=Details");
    browser.find("[name=unit]");
    let metadata = json!({ "unit": "m", "max": 9.0 });
    let describe = json!({ "describe": { "series": "weir/stage_m", "metadata": metadata } });
    site.post("v1/amendments", &[], json!({ "source": "weir", "operation": describe }));
    browser.enter("[name=description]", MARKUP);
    browser.enter("[name=latitude]", &format!("-33.5{ENTER}"));
    browser.sees(&format!("{MARKUP}, in m"));
    browser.enter("[name=rename]", &format!("level{ENTER}"));
    browser.until("all('h1')[0].textContent === 'weir/level'", json!([]));
    let series = &site.get("v1/series", &[])[0];
    assert_eq!([&series["latitude"], &series["max"]], [-33.5, 9.0]);

    browser.click("Sources");
    browser.click("Add a derived source");
    browser.enter("[name=derived]", "weir");
    browser.enter("[name=from]", "weir/*");
    browser.enter("[name=every]", &format!("1d{ENTER}"));
    browser.sees("Choose another name, or remove it first");
    browser.enter("[name=derived]", &format!("daily{ENTER}"));
    browser.sees("The mean for every 1d in UTC, of weir/*");
    assert_eq!(values(&site, "daily/level"), json!([1.5]));
    browser.click("Remove");
    browser.click("Delete");
    browser.sees_rows("Sources", &["weir | …"]);
}

#[test]
#[ignore = "needs a browser"]
fn a_replicas_conflict_is_on_the_first_page_with_all_three_values() {
    let site = Site::new();
    site.ingest("weir", &hourly([1, 2]));
    let (from, to) = ("2026-04-01T01:00:00.000000Z", "2026-04-01T01:00:00.000001Z");
    let correction = json!({
        "series": "weir/stage_m", "span": { "from": from, "to": to }, "value": 7, "reason": "ice",
    });
    let write = json!({
        "id": "0".repeat(32), "table": "readings", "scope": "weir/stage_m", "made_at_ms": 0,
        "author": MARKUP, "intent": correction.to_string(),
        "rows": [{ "key": from, "base": "[1.5,1,\"P\"]", "value": "[7.0,null]" }],
    });
    site.post("v1/writes", &[], json!({ "nonce": 1, "writes": [write] }));

    let browser = Browser::open(&site, "sources");
    browser.click("Compare: weir/stage_m");
    let row = format!("1970-01-01 00:00:00 | {MARKUP} | 2026-04-01 01:00:00 | 1.5 (P) | 7 | 2");
    browser.sees_rows("Conflicts", &[&row]);
    browser.screenshot("conflicts");
    browser.click(&format!("Dismiss the conflict at {from}"));
    browser.sees("No conflicts");
    assert_eq!(site.get("v1/conflicts", &[]), json!([]));
}

#[test]
#[ignore = "needs a browser"]
fn a_conflict_over_more_rows_than_are_shown_says_how_far_it_goes() {
    let site = Site::new();
    site.ingest("weir", &hourly(1..=13));
    let key = |hour: u8| format!("2026-04-01T{hour:02}:00:00.000000Z");
    let span = json!({ "from": key(0), "to": key(13) });
    let correction = json!({ "series": "weir/stage_m", "span": span, "value": 7, "reason": "ice" });
    let row = |hour| json!({ "key": key(hour), "base": "[0.5,1]", "value": "[7.0,null]" });
    let write = json!({
        "id": "0".repeat(32), "table": "readings", "scope": "weir/stage_m", "made_at_ms": 0,
        "intent": correction.to_string(), "rows": Vec::from_iter((0..13).map(row)),
    });
    site.post("v1/writes", &[], json!({ "nonce": 1, "writes": [write] }));
    let browser = Browser::open(&site, "conflicts?name=weir/stage_m");
    browser.sees("and 3 more, through 2026-04-01 12:00:00");
    browser.resize(375, 700);
    browser.screenshot("conflicts-narrow");
}
