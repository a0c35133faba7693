//! The console as a user meets it. Each step waits until it can be taken.

use std::{cell::RefCell, fs, path::Path, thread};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use crate::{
    Site,
    driver::{self, Driver, Entry},
};

pub(crate) const TAB: &str = "\u{e004}";
pub(crate) const ENTER: &str = "\u{e007}";
pub(crate) const ESCAPE: &str = "\u{e00c}";
pub(crate) const RIGHT: &str = "\u{e014}";

const SHIFT: &str = "\u{e008}";

const ELEMENT_KEY: &str = "element-6066-11e4-a52e-4f735466cecf";

/// What every script can use.
const PRELUDE: &str = r#"
    const args = arguments;
    const all = (selector) => [...document.querySelectorAll(selector)]
        .filter((one) => one.checkVisibility());
    const nameOf = (control) => control.getAttribute("aria-label") ?? control.textContent;
    const cells = (row) => [...row.cells].filter((cell) => !cell.matches(".actions"))
        .map((cell) => cell.textContent);
    const rows = (label) => all("table").filter((table) => nameOf(table) === label)
        .flatMap((table) => [...table.tBodies[0].rows].map((row) => cells(row).join(" | ")));
"#;

pub(crate) struct Browser {
    driver: Box<dyn Driver>,
    /// Chromium logs each request that fails. These are parts of the entries that are meant.
    expected: RefCell<Vec<&'static str>>,
}

impl Browser {
    pub(crate) fn open(site: &Site, page: &str) -> Self {
        let browser = Self { driver: driver::start(), expected: RefCell::default() };
        browser.resize(1200, 860);
        browser.prefer("light");
        browser.post("/url", json!({ "url": site.url(&format!("#/{page}")) }));
        browser
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        match self.driver.post(path, body) {
            Ok(value) => value,
            Err(error) => panic!("{path}: {error}"),
        }
    }

    pub(crate) fn resize(&self, width: u32, height: u32) {
        self.driver.resize(width, height);
    }

    pub(crate) fn prefer(&self, scheme: &str) {
        self.driver.prefer(scheme);
    }

    pub(crate) fn expect_failure(&self, entry: &'static str) {
        self.expected.borrow_mut().push(entry);
    }

    pub(crate) fn reload(&self) {
        self.post("/refresh", json!({}));
    }

    /// Runs the body of an async function in the page, with `arguments` as `args`.
    #[track_caller]
    pub(crate) fn run(&self, body: &str, arguments: Value) -> Value {
        let script = format!("{PRELUDE} return (async () => {{ {body} }})();");
        self.post("/execute/sync", json!({ "script": script, "args": arguments }))
    }

    /// The value of an expression, once it is truthy.
    #[track_caller]
    pub(crate) fn until(&self, condition: &str, arguments: Value) -> Value {
        let script = format!(
            "{PRELUDE} return new Promise((resolve) => (function look() {{
                const found = {condition};
                found ? resolve(found) : requestAnimationFrame(look);
            }})());"
        );
        match self.driver.post("/execute/sync", json!({ "script": script, "args": arguments })) {
            Ok(found) => found,
            Err(error) => {
                let text = self.run("return document.body.innerText", json!([]));
                let text = text.as_str().unwrap();
                panic!("waiting for {condition} with {arguments}: {error}\nThe page says:\n{text}")
            }
        }
    }

    #[track_caller]
    pub(crate) fn sees(&self, text: &str) {
        self.until("document.body.innerText.includes(args[0])", json!([text]));
    }

    #[track_caller]
    pub(crate) fn sees_live_tap(&self) {
        self.until("all('[role=status]').some((one) => one.textContent === 'live')", json!([]));
    }

    /// Waits until the table has just these rows. Cells are parted by ` | `, and `…` is any text.
    #[track_caller]
    pub(crate) fn sees_rows(&self, table: &str, rows: &[&str]) {
        let fit = r#"rows(args[0]).length === args[1].length
        && rows(args[0]).every((row, index) => {
            const literal = args[1][index].replace(/[$()*+.?[\\\]^{|}]/g, "\\$&");
            return RegExp(`^${literal.replaceAll("…", ".*")}$`, "s").test(row);
        })"#;
        self.until(fit, json!([table, rows]));
    }

    #[track_caller]
    pub(crate) fn find(&self, selector: &str) -> Value {
        self.until("all(args[0])[0]", json!([selector]))
    }

    #[track_caller]
    fn act_on(&self, element: &Value, action: &str, body: Value) {
        self.post(&format!("/element/{}/{action}", element[ELEMENT_KEY].as_str().unwrap()), body);
    }

    /// Clicks the link, button or summary with this name.
    #[track_caller]
    pub(crate) fn click(&self, name: &str) {
        let named =
            "all('a, summary, button:not([aria-disabled])').find((one) => nameOf(one) === args[0])";
        self.act_on(&self.until(named, json!([name])), "click", json!({}));
    }

    /// Replaces the text of an input. For a file input, the text is a path.
    #[track_caller]
    pub(crate) fn enter(&self, selector: &str, text: &str) {
        let input = self.find(selector);
        self.act_on(&input, "clear", json!({}));
        self.act_on(&input, "value", json!({ "text": text }));
    }

    /// Picks the option with this text from a list.
    #[track_caller]
    pub(crate) fn choose(&self, selector: &str, text: &str) {
        let named = "[...all(args[0])[0]?.options ?? []].find((one) => one.text === args[1])";
        self.act_on(&self.until(named, json!([selector, text])), "click", json!({}));
    }

    pub(crate) fn press(&self, keys: &str) {
        let stroke = |key| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key }));
        self.keys(keys.chars().flat_map(stroke).collect());
    }

    fn keys(&self, actions: Value) {
        self.post(
            "/actions",
            json!({ "actions": [{ "type": "key", "id": "keys", "actions": actions }] }),
        );
    }

    /// Does this with the mouse.
    pub(crate) fn holding_shift(&self, actions: Value) {
        self.keys(json!([{ "type": "keyDown", "value": SHIFT }]));
        self.mouse(actions);
        self.keys(json!([{ "type": "keyUp", "value": SHIFT }]));
    }

    /// Presses Tab, or Shift and Tab, until the control with this name has the focus. Going round
    /// instead would leave the page for the browser's own controls.
    #[track_caller]
    pub(crate) fn tab_to(&self, name: &str) {
        let named = "all('a, button, [tabindex]').find((one) => nameOf(one) === args[0])";
        self.until(named, json!([name]));
        let is_behind = format!(
            "const place = document.activeElement.compareDocumentPosition({named});
            return Boolean(place & Node.DOCUMENT_POSITION_PRECEDING)"
        );
        let shift = if self.run(&is_behind, json!([name])) == true { "keyDown" } else { "keyUp" };
        self.keys(json!([{ "type": shift, "value": SHIFT }]));
        let is_reached = (0..50).any(|_| {
            self.press(TAB);
            self.run("return nameOf(document.activeElement)", json!([])) == name
        });
        self.keys(json!([{ "type": "keyUp", "value": SHIFT }]));
        assert!(is_reached, "Tab does not reach {name:?}");
    }

    pub(crate) fn mouse(&self, actions: Value) {
        self.post(
            "/actions",
            json!({ "actions": [{ "type": "pointer", "id": "mouse", "actions": actions }] }),
        );
    }

    /// Saves a picture of the page, once it has loaded, in `target/tmp/screenshots`.
    pub(crate) fn screenshot(&self, name: &str) {
        self.until("all('.loading, [aria-busy]').length === 0", json!([]));
        let folder =
            Path::new(env!("CARGO_TARGET_TMPDIR")).join("screenshots").join(driver::name());
        fs::create_dir_all(&folder).unwrap();
        let png = STANDARD.decode(self.driver.picture()).unwrap();
        fs::write(folder.join(format!("{name}.png")), png).unwrap();
    }

    /// Takes the errors and warnings that were logged and not expected.
    pub(crate) fn complaints(&self) -> Vec<String> {
        let is_expected = |Entry { message, is_of_network }: &Entry| {
            *is_of_network && self.expected.borrow().iter().any(|part| message.contains(part))
        };
        let unexpected = self.driver.take_log().into_iter().filter(|entry| !is_expected(entry));
        unexpected.map(|entry| entry.message).collect()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let complaints = self.complaints();
        if thread::panicking() {
            eprintln!("the browser logged {complaints:#?}");
        } else {
            assert!(complaints.is_empty(), "the browser logged {complaints:#?}");
        }
    }
}
