//! A chromedriver of our own, and one session with it. WebDriver is JSON over HTTP, and the little
//! that is needed here costs less than building a client crate.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use reqwest::{Client, Method};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

use crate::{
    driver::{Driver, Entry, ZONE},
    site::http_client,
};

const FLAGS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
    "--no-first-run",
    "--no-proxy-server",
];

pub(crate) struct Chromium {
    runtime: Runtime,
    http: Client,
    url: String,
    driver: Child,
    _profile: TempDir,
}

impl Chromium {
    pub(crate) fn start() -> Self {
        let profile = TempDir::new().unwrap();
        let mut flags = FLAGS.map(str::to_owned).to_vec();
        flags.push(format!("--user-data-dir={}", profile.path().display()));
        // Chromium will not start as root with its sandbox.
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::uid(&profile.path().metadata().unwrap()) == 0 {
            flags.push("--no-sandbox".to_owned());
        }

        let mut command = Command::new("chromedriver");
        command.arg("--port=0").env("TZ", ZONE).stdout(Stdio::piped());
        let mut session = Self {
            runtime: Builder::new_current_thread().enable_all().build().unwrap(),
            http: http_client(),
            url: String::new(),
            driver: command.spawn().expect("chromedriver must be on PATH"),
            _profile: profile,
        };
        let port =
            BufReader::new(session.driver.stdout.as_mut().unwrap()).lines().find_map(|line| {
                Some(
                    line.ok()?
                        .split_once("successfully on port ")?
                        .1
                        .trim_end_matches('.')
                        .to_owned(),
                )
            });
        session.url = format!("http://127.0.0.1:{}/session", port.expect("chromedriver ended"));

        let wanted = json!({
            "goog:chromeOptions": { "args": flags },
            "goog:loggingPrefs": { "browser": "WARNING" },
            "timeouts": { "script": 30_000 },
        });
        let created =
            session.post("", json!({ "capabilities": { "alwaysMatch": wanted } })).unwrap();
        session.url += &format!("/{}", created["sessionId"].as_str().unwrap());
        session
    }

    fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.post("/goog/cdp/execute", json!({ "cmd": command, "params": parameters })).unwrap()
    }

    fn call(&self, method: Method, path: &str, body: String) -> Result<Value, String> {
        let request = self.http.request(method, format!("{}{path}", self.url)).body(body);
        let answer = self.runtime.block_on(async {
            let response = request.send().await?;
            Ok::<_, reqwest::Error>((response.status(), response.bytes().await?))
        });
        let (status, body) = answer.map_err(|error| error.to_string())?;
        let value = serde_json::from_slice::<Value>(&body).unwrap_or_default()["value"].take();
        if status.is_success() { Ok(value) } else { Err(value["message"].to_string()) }
    }
}

impl Driver for Chromium {
    fn post(&self, path: &str, body: Value) -> Result<Value, String> {
        self.call(Method::POST, path, body.to_string())
    }

    fn resize(&self, width: u32, height: u32) {
        let size =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.devtools("Emulation.setDeviceMetricsOverride", size);
    }

    fn prefer(&self, scheme: &str) {
        let features = json!([{ "name": "prefers-color-scheme", "value": scheme }]);
        self.devtools("Emulation.setEmulatedMedia", json!({ "features": features }));
    }

    fn picture(&self) -> String {
        self.devtools("Page.captureScreenshot", json!({}))["data"].as_str().unwrap().to_owned()
    }

    fn take_log(&self) -> Vec<Entry> {
        let log = self.post("/se/log", json!({ "type": "browser" }));
        let log = log.unwrap_or_else(|error| json!([{ "message": error }]));
        let entry = |entry: &Value| Entry {
            message: entry["message"].to_string(),
            is_of_network: entry["source"] == "network",
        };
        log.as_array().unwrap().iter().map(entry).collect()
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        // This closes the browser, which would outlive a driver that was only killed.
        _ = self.call(Method::DELETE, "", String::new());
        _ = self.driver.kill();
        _ = self.driver.wait();
    }
}
