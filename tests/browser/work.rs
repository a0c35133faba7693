//! Streams, feeds and held units.

use serde_json::json;

use crate::{Browser, Site};

#[test]
#[ignore = "needs Chromium"]
fn a_consumers_lag_is_shown_and_kept_fresh() {
    let site = Site::new();
    site.publish("gauges/weir", 1200);
    site.post(
        "v1/consumers",
        &[("name", "mirror")],
        json!({ "create": { "pattern": "gauges/*" } }),
    );
    let browser = Browser::open(&site, "streams");
    browser.sees_rows("Streams", &["gauges/weir | 1,200 | 1 | 1200 | never"]);
    browser.sees_rows("Consumers", &["mirror | gauges/* | 0 | 1,200"]);
    browser.screenshot("streams");
    site.post("v1/consumers", &[("name", "mirror")], json!({ "commit": 1200 }));
    browser.sees_rows("Consumers", &["mirror | gauges/* | 1200 | caught up"]);
}

#[test]
#[ignore = "needs Chromium"]
fn dead_letters_are_redriven_and_purged() {
    let site = Site::new();
    site.bury("jobs", &[("a", "1"), ("b", "2"), ("c", "3"), ("d", "4")], "exit status 1");
    let browser = Browser::open(&site, "feeds");
    browser.sees_rows("Feeds", &["jobs | 0 | 0 | 0 | 4 | 0…"]);
    browser.click("jobs");
    browser.click("Redrive 2");
    browser.sees("1 dead letter made ready again");
    browser.screenshot("feed");
    browser.click("Purge 3");
    browser.click("Delete");
    browser.sees_rows("Dead letters", &["1 | a | exit status 1 | 1 | …", "4 | d | …"]);
    browser.click("Redrive all");
    browser.sees("No dead letters");
    browser.click("Feeds");
    browser.sees_rows("Feeds", &["jobs | 3 | 0 | 0 | 0 | 0…"]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_purge_spares_a_letter_that_was_not_shown_and_a_feed_is_paused() {
    let site = Site::new();
    site.bury("jobs", &[("a", "1"), ("b", "2")], "it failed");
    let browser = Browser::open(&site, "feed?name=jobs");
    browser.click("Purge all shown");
    site.bury("jobs", &[("c", "3")], "it failed");
    browser.click("Delete");
    browser.sees_rows("Dead letters", &["3 | c | …"]);

    browser.click("Pause");
    browser.sees("Paused.");
    assert_eq!(site.get("v1/feeds/depth", &[("feed", "jobs")])["is_paused"], true);
    browser.click("Redrive all");
    browser.sees_rows("Next units", &["3 | c |  | 0"]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_streams_events_are_paged_without_a_gap() {
    let site = Site::new();
    site.publish("gauges/*", 51);
    site.publish("gauges/weir", 1);
    let browser = Browser::open(&site, "streams");
    browser.click("gauges/*");
    browser.until("rows('Events').at(-1)?.startsWith('50 |')", json!([]));
    browser.click("Later page");
    browser.sees_rows("Events", &["51 | … |  | \"a payload\""]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_held_unit_reaches_its_feed_only_if_released() {
    let site = Site::new();
    site.publish("gauges/weir", 2);
    site.hold("review", "gauges/*");
    let held = site.get("v1/held", &[("route", "review")]);
    let id = |index: usize| held[index]["id"].as_str().unwrap();
    let browser = Browser::open(&site, "held");
    browser.sees_rows("Held by review", &["… | 1 | 11 B | review | review", "… | 2 | …"]);
    browser.screenshot("held");
    browser.click(&format!("Release {} from review", id(0)));
    browser.sees("Released");
    browser.click(&format!("Drop {} from review", id(1)));
    browser.click("Drop");
    browser.sees("Nothing is held");
    let claimed = site.post("v1/feeds/claim", &[("feed", "review")], json!({ "max": 9 }));
    assert_eq!(claimed["leases"].as_array().unwrap().len(), 1);
    assert_eq!(claimed["leases"][0]["unit"]["id"], id(0));
}
