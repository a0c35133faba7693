//! What holds for every page.

use serde_json::json;

use crate::{
    Browser, MARKUP, Site,
    browser::{ENTER, ESCAPE},
    hourly,
};

#[test]
#[ignore = "needs a browser"]
fn every_page_says_when_it_is_empty_and_fits_a_phone() {
    let site = Site::new();
    let browser = Browser::open(&site, "");
    browser.sees("No sources yet");
    browser.screenshot("empty");
    browser.resize(360, 740);
    for (page, texts) in [
        ("streams", &["No consumers", "No streams yet"][..]),
        ("feeds", &["No feeds yet", "No routes"]),
        ("feed?name=jobs", &["No dead letters"]),
        ("stream?name=gauges", &["No events"]),
        ("pass?name=weir&pass=1", &["No such pass"]),
        ("conflicts?name=weir/stage_m", &["No conflicts"]),
        ("held", &["Nothing is held"]),
        ("tap", &["No messages yet"]),
        ("source?name=weir", &["No series", "No passes"]),
        ("series?name=weir/stage_m", &["No readings"]),
        ("constructor?%", &["No such page"]),
    ] {
        browser.run("location.hash = `#/${args[0]}`", json!([page]));
        texts.iter().for_each(|text| browser.sees(text));
        browser.until("document.documentElement.scrollWidth <= innerWidth", json!([]));
    }
}

#[test]
#[ignore = "needs a browser"]
fn stored_markup_is_shown_as_text() {
    let site = Site::new();
    let file = |count| hourly(0..count).replace("stage_m", "<b>");
    site.ingest(MARKUP, &file(20));
    assert_eq!(site.ingest(MARKUP, &file(2)), "refused");
    site.bury(MARKUP, &[("<i>id</i>", "<script>alert(2)</script>")], "<b>why</b>");
    site.publish(MARKUP, 1);
    site.hold(MARKUP, MARKUP);

    let browser = Browser::open(&site, "sources");
    let sees_as_text = |text: &str| {
        browser.sees(text);
        assert_eq!(
            browser.run("return document.querySelector('main :is(img, b, i, script)')", json!([])),
            json!(null)
        );
    };
    browser.click(MARKUP);
    sees_as_text(&format!("({MARKUP}.csv) was refused"));
    browser.click(&format!("{MARKUP}/<b>"));
    sees_as_text("20 readings");
    browser.click("Streams");
    sees_as_text(&format!("ingest/{MARKUP}"));
    browser.click("Held");
    sees_as_text(&format!("Route {MARKUP}"));
    browser.click("Feeds");
    sees_as_text(&format!("{MARKUP}: hold"));
    browser.click(MARKUP);
    sees_as_text("<b>why</b>");
    browser.click("<i>id</i>");
    sees_as_text("<script>alert(2)</script>");
    browser.click("Tap");
    browser.sees_live_tap();
    site.publish(MARKUP, 1);
    sees_as_text(MARKUP);
}

#[test]
#[ignore = "needs a browser"]
fn a_server_that_hangs_is_told_from_one_with_nothing_new() {
    let site = Site::new();
    let browser = Browser::open(&site, "sources");
    browser.sees("No sources yet");
    let hang_and_hurry = "window.fetch = () => new Promise(() => {});
        const wait = setTimeout;
        window.setTimeout = (then) => wait(then);";
    browser.run(hang_and_hurry, json!([]));
    browser.click("Streams");
    browser.sees("slow to answer");
}

#[test]
#[ignore = "needs a browser"]
fn a_file_goes_in_and_the_command_that_gets_it_out_names_the_servers_address() {
    let site = Site::new();
    let browser = Browser::open(&site, "source?name=weir");
    browser.enter("[type=file]", &site.write("weir.csv", &hourly(0..3)));
    browser.click("Options");
    browser.enter("[name=to]", &format!("2026-04-01T02:00Z{ENTER}"));
    browser.sees("Preview: 2 new");
    browser.click("Apply");
    browser.click("weir/stage_m");
    browser.sees("2 readings");
    browser.click("Download");
    browser.sees(&format!("thalweg --db {} export", site.url("").trim_end_matches('/')));
}

#[test]
#[ignore = "needs a browser"]
fn the_policy_is_in_force_and_a_breach_would_fail_a_test() {
    let site = Site::new();
    let browser = Browser::open(&site, "sources");
    let parse =
        "try { document.createElement('p').innerHTML = '<b>' } catch (error) { return error.name }";
    assert_eq!(browser.run(parse, json!([])), "TypeError");
    assert!(browser.complaints().concat().to_lowercase().contains("trusted"));
}

#[test]
#[ignore = "needs a browser"]
fn the_keyboard_is_enough() {
    let site = Site::new();
    site.ingest("weir", &hourly(0..20));
    site.ingest("weir", &hourly(0..10));
    site.bury("jobs", &[("a", "")], "it failed");
    let browser = Browser::open(&site, "sources");
    let choose = |name| {
        browser.tab_to(name);
        browser.press(ENTER);
    };
    let has_focus =
        |selector| browser.until("document.activeElement.matches(args[0])", json!([selector]));

    browser.sees("weir");
    choose("Skip to the content");
    has_focus("h1");
    choose("weir");
    choose("Approve");
    browser.sees("Approved as pass 3");
    has_focus("section");
    choose("weir/stage_m");
    choose("History of 2026-04-01 10:00:00");
    browser.sees_rows("History", &["10 | 1 | 3"]);
    choose("Zoom to 2026-04-01 10:00:00");
    browser.sees("1 reading, 2 revisions");
    browser.press("0");
    browser.sees("10 readings, 10 revisions");

    choose("Feeds");
    choose("jobs");
    choose("Purge 1");
    has_focus("dialog button:not(.danger)");
    browser.press(ESCAPE);
    has_focus("[aria-label='Purge 1']");
    assert_eq!(site.get("v1/feeds/depth", &[("feed", "jobs")])["dead"], 1);
}
