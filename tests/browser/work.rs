//! Streams, feeds and held units.

use serde_json::json;
use thalweg::log::{LogExt, Trim};

use crate::{Browser, Site};

#[test]
#[ignore = "needs a browser"]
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
#[ignore = "needs a browser"]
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
#[ignore = "needs a browser"]
fn a_purge_spares_a_letter_that_was_not_shown() {
    let site = Site::new();
    site.bury("jobs", &[("a", "1"), ("b", "2")], "it failed");
    let browser = Browser::open(&site, "feed?name=jobs");
    browser.click("Purge all shown");
    site.bury("jobs", &[("c", "3")], "it failed");
    browser.click("Delete");
    browser.sees_rows("Dead letters", &["3 | c | …"]);
}

#[test]
#[ignore = "needs a browser"]
fn a_feed_is_paused_and_its_units_are_shown_where_its_engine_can() {
    let site = Site::new();
    site.bury("jobs", &[("a", "1")], "it failed");
    let browser = Browser::open(&site, "feed?name=jobs");
    browser.sees("In flight");
    if site.get("v1/feeds/guarantees", &[])["manages_units"] == false {
        let is_offered = "/Pause\\b|Next units/.test(document.body.innerText)";
        browser.until(&format!("!{is_offered}"), json!([]));
        return;
    }
    browser.click("Pause");
    browser.sees("Paused.");
    assert_eq!(site.get("v1/feeds/depth", &[("feed", "jobs")])["is_paused"], true);
    browser.click("Redrive all");
    browser.sees_rows("Next units", &["1 | a |  | 0"]);
}

#[test]
#[ignore = "needs a browser"]
fn a_streams_events_are_paged_without_a_gap() {
    let site = Site::new();
    site.publish("gauges/*", 100);
    site.post("v1/publish", &[("stream", "gauges/*")], "[12345678901234567890,1.10]");
    site.publish("gauges/weir", 1);
    let browser = Browser::open(&site, "streams");
    browser.click("gauges/*");
    browser.until("rows('Events').at(-1)?.startsWith('50 |')", json!([]));
    browser.click("Later page");
    let sees_first =
        |offset| browser.until("rows('Events')[0]?.startsWith(args[0])", json!([offset]));
    sees_first("51 |");
    browser.click("Later page");
    browser.sees_rows("Events", &["101 | … |  | [12345678901234567890,1.10]"]);
    browser.reload();
    browser.click("Earlier page");
    sees_first("51 |");
}

#[test]
#[ignore = "needs a browser"]
fn a_held_unit_reaches_its_feed_only_if_released() {
    let site = Site::new();
    site.publish("gauges/weir", 2);
    site.hold("review", "gauges/*");
    let held = site.get("v1/held", &[("route", "review")]);
    let id = |index: usize| held[index]["id"].as_str().unwrap();
    let browser = Browser::open(&site, "held");
    browser.sees_rows("Held by review", &["… | 1 | 11 B | rule review | review", "… | 2 | …"]);
    browser.click(id(0));
    browser.sees("\"a payload\"");
    browser.screenshot("held");
    browser.resize(375, 700);
    browser.screenshot("held-narrow");
    browser.click(&format!("Release {} from review", id(0)));
    browser.sees("Released");
    browser.click(&format!("Drop {} from review", id(1)));
    browser.click("Drop");
    browser.sees("Nothing is held");
    let claimed = site.post("v1/feeds/claim", &[("feed", "review")], json!({ "max": 9 }));
    assert_eq!(claimed["leases"].as_array().unwrap().len(), 1);
    assert_eq!(claimed["leases"][0]["unit"]["id"], id(0));
    browser.click("Sources");
    browser.sees("No sources yet");
    browser.until("!document.body.innerText.includes('Needs attention')", json!([]));
}

#[test]
#[ignore = "needs a browser"]
fn a_route_that_a_trim_overtook_is_on_the_first_page_and_can_go_on() {
    let mut site = Site::new();
    site.post("v1/routes", &[], json!({ "name": "copy", "pattern": "gauges", "feed": "jobs" }));
    site.stop();
    site.runtime.block_on(async {
        let log = site.database.log();
        for _ in 0..3 {
            log.publish("gauges", &1).await.unwrap();
        }
        log.trim(Trim::through("gauges".parse().unwrap(), 2).force(true)).await.unwrap();
    });
    site.start();
    let browser = Browser::open(&site, "sources");
    browser.sees_rows("Needs attention", &["stopped | jobs | A trim took 2 events …"]);
    browser.click("Open: jobs");
    browser.click("Let copy go on");
    browser.click("Go on");
    browser.sees("copy goes on");
    site.post("v1/routes/catch-up", &[], "");
    assert_eq!(site.get("v1/feeds/depth", &[("feed", "jobs")])["ready"], 1);
}

#[test]
#[ignore = "needs a browser"]
fn a_feed_shows_its_schedules() {
    let site = Site::new();
    let schedule = json!({ "cron": "0 6 29 2 *", "zone": "Asia/Tokyo" });
    for (name, feed) in [("leap", "jobs"), ("other", "elsewhere")] {
        let pattern = format!("cron/{name}");
        let route = json!({ "name": name, "pattern": pattern, "feed": feed, "schedule": schedule });
        site.post("v1/routes", &[], route);
    }
    let browser = Browser::open(&site, "feed?name=jobs");
    let row = "leap | 0 6 29 2 * in Asia/Tokyonext at …-02-28 21:00:00 UTC | jobs | none | 0";
    browser.sees_rows("Routes", &[row]);
    browser.screenshot("schedules");
}
