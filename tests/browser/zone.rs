//! Times in a station's own zone.

use serde_json::json;

use crate::{Browser, Site, browser::ENTER};

#[test]
#[ignore = "needs a browser"]
fn times_are_shown_and_typed_in_the_stations_zone_and_an_hour_that_comes_twice_is_asked_about() {
    let site = Site::new();
    let file = "time,stage_m\n2026-10-25 01:30,1\n2026-10-25 02:00,2\n2026-10-25 02:30,3\n\
                2026-10-25 02:00,4\n2026-10-25 02:30,5\n2026-10-25 03:00,6\n";
    site.post("v1/files", &[("source", "weir"), ("zone", "Europe/Berlin")], file);
    let browser = Browser::open(&site, "source?name=weir");
    browser.sees_rows("Series", &["weir/stage_m | 6 |  | 2026-10-24 23:30:00 | …"]);
    browser.choose("[name=shown_zone]", "Europe/Berlin (station)");
    browser.sees_rows("Series", &["… | 2026-10-25 01:30:00+02:00 | 2026-10-25 03:00:00+01:00"]);

    browser.click("weir/stage_m");
    browser.click("Correct");
    browser.enter("[name=reason]", "a spike");
    browser.enter("[name=first]", &format!("2026-03-29 02:30{ENTER}"));
    browser.sees("The clocks of Europe/Berlin skip");
    browser.enter("[name=first]", &format!("2026-10-25 02:30{ENTER}"));
    browser.sees("Write 2026-10-25 02:30:00+02:00 or 2026-10-25 02:30:00+01:00");
    browser.enter("[name=first]", "2026-10-25 02:30:00+01:00");
    browser.enter("[name=last]", &format!("2026-10-25 03:00{ENTER}"));
    browser.click("Save the correction");
    browser.sees("Corrected as pass 2");
    browser.screenshot("zone");
    let left = site.get("v1/readings", &[("series", "weir/stage_m")])["versions"].take();
    let values: Vec<_> = left.as_array().unwrap().iter().map(|one| &one["value"]).collect();
    assert_eq!(values, [1.0, 2.0, 3.0, 4.0]);

    // In Firefox, a script has modules of its own, which must be told the zone too.
    let axis = "(await import(new URL('console/zone.js', location))).useZoneOf('weir');
        const { ticks, labels } = await import(new URL('console/time-axis.js', location));
        return labels(ticks({ from: Date.parse(args[0]), to: Date.parse(args[1]) }, 4));";
    let hours = browser.run(axis, json!(["2026-10-24T22:45Z", "2026-10-25T02:15Z"]));
    assert_eq!(hours, json!(["01:00\n2026-10-25", "02:00", "02:00", "03:00"]));
    let days = browser.run(axis, json!(["2026-10-23T21:00Z", "2026-10-26T12:00Z"]));
    assert_eq!(days, json!(["2026-10-24", "2026-10-25", "2026-10-26"]));

    browser.click("Streams");
    browser.click("ingest/weir");
    browser.until(
        "rows('Events').length && !rows('Events')[0].split(' | ')[1].includes('+')",
        json!([]),
    );
}
