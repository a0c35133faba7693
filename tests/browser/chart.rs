//! A series and its revisions.

use serde_json::json;

use crate::{
    Browser, Site,
    browser::{ENTER, RIGHT},
    hourly,
};

/// Whether the canvas has a pixel in the colour of each of these properties of the style sheet. A
/// copy is read, since Chromium warns of a canvas that is read again and again.
const IS_PAINTED: &str = "all('canvas').some((canvas) => {
    if (!canvas.width) return false;
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext('2d');
    copy.drawImage(canvas, 0, 0);
    const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
    return [...args].every((name) => {
        const wanted = getComputedStyle(canvas).getPropertyValue(name)
            .match(/\\w\\w/g).map((hex) => parseInt(hex, 16));
        return data.some((_, at) => at % 4 === 0
            && wanted.every((level, channel) => Math.abs(data[at + channel] - level) < 4));
    });
})";

/// Three weeks of a river with two floods. Its second version lowers a peak, mends a spike, and
/// withdraws half a day of a snagged float.
fn river(is_revised: bool) -> String {
    hourly((0..504).map(|hour| {
        let flood = |start: i32, height: f64| {
            let age = f64::from((hour - start).max(0)) / 14.0;
            height * age * age * (-age).exp()
        };
        let stage = 0.8 + flood(60, 1.7) + flood(290, 2.9) + 0.025 * (f64::from(hour) / 3.82).sin();
        match (hour, is_revised) {
            (200..=211, true) => String::new(),
            (200..=211, false) => format!("{:.2}", 0.62 - 0.09 * f64::from((hour - 200) * 3 % 7)),
            (304..=340, false) if hour % 3 == 0 => format!("{:.2}", stage * 1.14),
            (440, false) => "2.21".to_owned(),
            _ => format!("{stage:.2}"),
        }
    }))
}

#[test]
#[ignore = "needs a browser"]
fn a_chart_marks_earlier_values_in_light_and_dark_and_zooms() {
    let site = Site::new();
    site.ingest("weir", &river(false));
    site.ingest("weir", &river(true));
    let browser = Browser::open(&site, "series?name=weir/stage_m");
    browser.sees("492 readings, 25 revisions");
    browser.until(
        "rows('Revisions')[0] === args[0]",
        json!(["2026-04-09 08:00:00 | withdrawn | 0.62 |  | 2"]),
    );
    for (scheme, page) in [("dark", "rgb(14, 21, 27)"), ("light", "rgb(244, 246, 248)")] {
        browser.prefer(scheme);
        browser.until("getComputedStyle(document.body).backgroundColor === args[0]", json!([page]));
        browser.until(IS_PAINTED, json!(["--accent", "--changed", "--bad"]));
        browser.screenshot(&format!("series-{scheme}"));
    }

    let plot = browser.find(".u-over");
    let to = |x| json!({ "type": "pointerMove", "origin": plot, "x": x, "y": 0 });
    let button = |kind| json!({ "type": kind, "button": 0 });
    browser.mouse(json!([to(300), button("pointerDown"), to(400), to(480), button("pointerUp")]));
    let spike = ["2026-04-19 08:00:00 | changed | 2.21 | … | 2"];
    browser.sees_rows("Revisions", &spike);
    browser.reload();
    browser.sees_rows("Revisions", &spike);

    // The spike is then in the middle, and is the highest thing in view.
    browser.click("Zoom to 2026-04-19 08:00:00");
    browser.sees("11 readings, 1 revision");
    let top = browser.run("return Math.round(all('.u-over')[0].clientHeight * -0.44)", json!([]));
    browser.mouse(
        json!([{ "type": "pointerMove", "origin": browser.find(".u-over"), "x": 0, "y": top }]),
    );
    browser.sees("Was 2.21. Pass 2 changed it to");
    browser.screenshot("series-zoomed");

    browser.press(&RIGHT.repeat(3));
    browser.sees("No revisions");
    browser.press("--");
    browser.sees_rows("Revisions", &spike);
    browser.click("Show all");
    browser.sees("492 readings");
    browser.resize(390, 800);
    browser.until("all('canvas')[0].width < 390", json!([]));
    browser.screenshot("series-narrow");
}

#[test]
#[ignore = "needs a browser"]
fn a_series_is_drawn_beside_what_was_sent_an_earlier_version_and_another_series() {
    let site = Site::new();
    site.ingest("weir", &river(false));
    site.ingest("weir", &river(true));
    site.ingest("sluice", &hourly(0..504).replace("stage_m", "gate (cm)"));
    let span = json!({ "from": "2026-04-03T00:00:00Z", "to": "2026-04-06T00:00:00Z" });
    let shift = json!({ "series": "weir/stage_m", "span": span, "offset": 0.4, "reason": "datum" });
    site.post(
        "v1/amendments",
        &[],
        json!({ "source": "weir", "operation": { "correct": [shift] } }),
    );
    let gap = json!([{ "from": "2026-04-09T07:00:00Z", "to": "2026-04-09T20:00:00Z" }]);
    assert_eq!(site.get("v1/chart", &[("series", "weir/stage_m")])["gaps"], gap);
    let first = site.get("v1/chart", &[("series", "weir/stage_m"), ("as_of", "1")]);
    assert_eq!([&first["readings"], &first["gaps"]], [&json!(504), &json!([])]);
    let sent = site.get("v1/chart", &[("series", "weir/stage_m"), ("raw", "true")]);
    assert_eq!(sent["revisions"], 25);

    let other = site.get("v1/series", &[("pattern", "sluice/*")])[0]["name"].take();
    let browser = Browser::open(&site, "series?name=weir/stage_m&tab=Compare");
    browser.enter("[name=with]", other.as_str().unwrap());
    browser.until("all('[name=raw]')[0].click() ?? true", json!([]));
    browser.enter("[name=as_of]", &format!("1{ENTER}"));
    browser.sees("in cm");
    browser.until(IS_PAINTED, json!(["--accent", "--earlier"]));
    browser.sees("As sent");
    browser.screenshot("compared");
}

#[test]
#[ignore = "needs a browser"]
fn a_long_series_comes_thinned_and_zooming_fetches_its_detail() {
    let site = Site::new();
    let rows: String = (0..20_000).map(|n| format!("{},{}\n", 1_775_001_600 + n, n % 97)).collect();
    site.post(
        "v1/files",
        &[("source", "weir"), ("time", "1"), ("time_format", "unix")],
        format!("time,v\n{rows}"),
    );
    let browser = Browser::open(&site, "series?name=weir/v");
    browser.sees("20,000 readings");
    browser.sees("thinned");
    browser.tab_to("Chart of weir/v");
    browser.press("++++++");
    browser.until("/^31. readings(?!.*thinned)/.test(all('.caption')[0].textContent)", json!([]));
}

#[test]
#[ignore = "needs a browser"]
fn any_time_and_any_value_can_be_charted() {
    let site = Site::new();
    let browser = Browser::open(&site, "sources");
    let (first, last) = ("0001-01-01T00:00:00Z", "9999-12-31T23:59:59.999999Z");
    for (name, readings) in [
        ("w/wide", vec![(first, f64::MIN), (last, f64::MAX)]),
        ("w/first", vec![(first, 0.0)]),
        ("w/last", vec![(last, f64::MAX)]),
        ("w/tiny", vec![(first, 5e-324), (last, 1e-323)]),
        (
            "w/close",
            vec![
                ("0050-01-01T00:00:00.000001Z", 1.0),
                ("0050-01-01T00:00:00.000002Z", 1.0 + f64::EPSILON),
            ],
        ),
    ] {
        let readings: Vec<_> =
            readings.iter().map(|(time, value)| json!({ "time": time, "value": value })).collect();
        site.post(
            "v1/passes",
            &[],
            json!({ "source": "w", "series": [{ "name": name, "readings": readings }] }),
        );
        browser.run("location.hash = `#/series?name=${args[0]}`", json!([name]));
        browser.sees(name);
        browser.until(IS_PAINTED, json!(["--accent"]));
        browser.screenshot(&name.replace("w/", "extreme-"));
        ["Zoom in", "Later", "Later"].iter().for_each(|name| browser.click(name));
        browser.until("all('[aria-busy], [role=alert]').length === 0", json!([]));
    }

    let axis = "const { labels, ticks } = await import(new URL('console/time-axis.js', location));
        return labels(ticks({ from: Date.parse(args[0]), to: Date.parse(args[1]) }, 4));";
    assert_eq!(
        browser.run(axis, json!([first, "0070-01-01T00:00Z"])),
        json!(["0020", "0040", "0060"])
    );
    let night = json!(["2026-04-01T22:30Z", "2026-04-02T01:30Z"]);
    assert_eq!(
        browser.run(axis, night),
        json!(["23:00\n2026-04-01", "00:00\n2026-04-02", "01:00"])
    );
}
