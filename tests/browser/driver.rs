//! What the tests need of a browser.

use serde_json::Value;

use crate::{chromium::Chromium, firefox::Firefox};

/// A zone far from UTC, so that a time that is shown in the browser's own fails a test.
pub(crate) const ZONE: &str = "Pacific/Chatham";

pub(crate) trait Driver {
    /// Sends the WebDriver command that has this path below its session.
    fn post(&self, path: &str, body: Value) -> Result<Value, String>;

    fn resize(&self, width: u32, height: u32);

    /// Has the page see `light` or `dark` as the system's setting.
    fn prefer(&self, scheme: &str);

    /// A PNG of what is in view, in Base64.
    fn picture(&self) -> String;

    /// Takes the page's errors and warnings.
    fn take_log(&self) -> Vec<Entry>;
}

pub(crate) struct Entry {
    pub(crate) message: String,
    /// Whether it tells of a request that failed.
    pub(crate) is_of_network: bool,
}

pub(crate) fn name() -> String {
    std::env::var("CONSOLE_BROWSER").unwrap_or("chromium".into())
}

pub(crate) fn start() -> Box<dyn Driver> {
    match &*name() {
        "chromium" => Box::new(Chromium::start()),
        "firefox" => Box::new(Firefox::start()),
        other => panic!("CONSOLE_BROWSER is {other:?}, and not chromium or firefox"),
    }
}
