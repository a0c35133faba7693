//! Tokens and grants.

use serde_json::json;

use crate::{Browser, Site, browser::ENTER, hourly};

#[test]
#[ignore = "needs a browser"]
fn a_token_is_asked_for_kept_for_the_tab_and_held_to_its_grants() {
    let site = Site::new();
    site.ingest("weir", &hourly(0..20));
    site.ingest("weir", &hourly(0..2));
    site.bury("jobs", &[("a", "")], "it failed");
    let made = site.token("field-laptop", &["read:weir/*", "work:jobs", "tap:gauges/*"]);
    let browser = Browser::open(&site, "feeds");
    browser.expect_failure("status of 401");
    browser.expect_failure("status of 403");
    let sign_in = |secret: &str| browser.enter("[type=password]", &format!("{secret}{ENTER}"));
    let is_signed_out =
        || browser.until("all('.sign-in').length && !sessionStorage.length", json!([]));

    sign_in("wrong");
    browser.find("[role=alert]");
    browser.screenshot("sign-in");
    sign_in(&made.secret);
    browser.sees("field-laptop");
    browser.reload();
    browser.sees_rows("Feeds", &["jobs | 0 | 0 | 0 | 1 | 0…"]);
    let offers_none_of = |names: &[&str]| {
        let offered =
            "return all('a, button, section').map(nameOf).filter((one) => [...args].includes(one))";
        assert_eq!(browser.run(offered, json!(names)), json!([]));
    };
    offers_none_of(&["Routes", "Held"]);
    let elsewhere = "return [location.hash, location.search, localStorage.length, document.cookie]";
    assert_eq!(browser.run(elsewhere, json!([])), json!(["#/feeds", "", 0, ""]));

    browser.click("jobs");
    browser.sees("it failed");
    offers_none_of(&["Pause", "Redrive all", "Purge 1"]);
    browser.click("Sources");
    browser.click("weir");
    browser.sees("approving applies");
    offers_none_of(&["Approve", "Reject", "Add a file"]);
    browser.click("Pass 1");
    browser.sees("20 new");
    offers_none_of(&["Undo this pass…", "Revert to this pass…"]);
    browser.run("location.hash = '#/held'", json!([]));
    browser.sees("Not allowed");

    browser.click("Sign out");
    is_signed_out();
    sign_in(&made.secret);
    browser.click("Tap");
    browser.sees_live_tap();
    assert_eq!(browser.run("return all('[name=pattern]')[0].value", json!([])), "gauges/*");
    site.revoke(&made.token.id);
    is_signed_out();
    browser.sees("revoked");
}

#[test]
#[ignore = "needs a browser"]
fn a_token_that_may_only_ingest_sends_a_file_without_a_preview() {
    let site = Site::new();
    site.ingest("weir", &hourly(0..2));
    let made = site.token("logger", &["ingest:weir"]);
    let browser = Browser::open(&site, "sources");
    browser.expect_failure("status of 401");
    browser.expect_failure("status of 403");
    browser.enter("[type=password]", &format!("{}{ENTER}", made.secret));
    browser.sees("not shown to this token");

    browser.enter("[type=file]", &site.write("weir.csv", &hourly(0..3)));
    browser.click("Send without a preview");
    browser.sees("the file was accepted");
    browser.click("weir");
    browser.sees_rows("Series", &["weir/stage_m | not shown | …"]);
}

#[test]
#[ignore = "needs a browser"]
fn a_token_for_one_series_finds_it_from_the_first_page() {
    let site = Site::new();
    site.ingest("weir", &hourly(0..2));
    let made = site.token("neighbour", &["read:weir/stage_m"]);
    let browser = Browser::open(&site, "sources");
    browser.expect_failure("status of 401");
    browser.expect_failure("status of 403");
    browser.enter("[type=password]", &format!("{}{ENTER}", made.secret));
    browser.click("weir");
    browser.click("weir/stage_m");
    browser.sees("2 readings");
}
