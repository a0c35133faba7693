//! The live tap.

use serde_json::json;

use crate::{Browser, Site};

#[test]
#[ignore = "needs a browser"]
fn receivers_that_are_not_known_are_not_shown_as_none() {
    let site = Site::new();
    let browser = Browser::open(&site, "tap");
    browser.sees_live_tap();
    site.publish("gauges/weir", 1);
    browser.sees_rows("Messages", &["… | gauges/weir | nobody | … | none | 11 B | …"]);

    // A server leaves the list out only in a race, so such a row is made here.
    let add_row = "
        const { row } = await import(new URL('console/table.js', location));
        const { TAP_COLUMNS } = await import(new URL('console/tap-row.js', location));
        const message = {
            id: 'a:1', subject: 'gauges/weir', size: 9, outcome: 'delivered', t: 0, from: 'a',
            hops: [], ...args[0],
        };
        const cell = all('tbody')[0].appendChild(row(TAP_COLUMNS, message)).cells[4];
        const { fontStyle, borderTopStyle } = getComputedStyle(cell.firstChild);
        return [cell.textContent, fontStyle, borderTopStyle];";
    for (message, looks) in [
        (json!({}), ["not known", "italic", "none"]),
        (json!({ "to_stations": [] }), ["none", "normal", "none"]),
        (json!({ "to_stations": ["none"], "held": true }), ["none", "normal", "solid"]),
    ] {
        assert_eq!(browser.run(add_row, json!([message])), json!(looks));
    }
    browser.screenshot("tap");
}

#[test]
#[ignore = "needs a browser"]
fn the_tap_keeps_few_rows_outlasts_a_restart_and_closes_when_left() {
    let mut site = Site::new();
    let browser = Browser::open(&site, "tap");
    browser.sees_live_tap();
    site.publish("gauges/weir", 3000);
    browser.sees("3,000 seen");
    assert_eq!(browser.run("return rows('Messages').length", json!([])), 200);

    browser.expect_failure("v1/tap");
    site.stop();
    browser.sees("reconnecting");
    let spy = "const real = fetch;
        window.fetch = (url, options) => {
            if (url.startsWith('v1/tap')) window.tapSignal = options.signal;
            return real(url, options);
        };";
    browser.run(spy, json!([]));
    site.start();
    browser.sees("missed what was sent then");
    site.publish("gauges/sluice", 1);
    browser.until("rows('Messages')[0].includes('gauges/sluice')", json!([]));

    browser.click("Pause");
    site.publish("gauges/unseen", 1);
    browser.click("Resume");
    browser.sees_live_tap();
    site.publish("gauges/weir", 1);
    let parted =
        "rows('Messages')[1].includes('paused here') && rows('Messages')[2].includes('sluice')";
    browser.until(parted, json!([]));

    assert_eq!(browser.run("return tapSignal.aborted", json!([])), false);
    browser.click("Feeds");
    browser.until("tapSignal.aborted", json!([]));
}
