//! A Firefox of our own. It takes WebDriver's commands directly, as JSON on a socket, which it calls Marionette.
//! That spares us geckodriver, which Debian does not have.

use std::{
    cell::RefCell,
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, Command, Stdio},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::driver::{Driver, Entry, ZONE};

const PREFERENCES: &str = r#"
    user_pref("marionette.port", 0);
    user_pref("network.proxy.type", 0);
    user_pref("network.dns.disabled", true);
    user_pref("browser.startup.page", 0);
    user_pref("browser.newtabpage.enabled", false);
    user_pref("browser.download.folderList", 2);
    user_pref("dom.ipc.processPrelaunch.enabled", false);
    user_pref("extensions.webextensions.remote", false);
    user_pref("fission.autostart", false);
"#;

const TAKE_LOG: &str = "
    const all = Services.console.getMessageArray();
    Services.console.reset();
    const isOurs = (one) => one instanceof Ci.nsIScriptError && !(one.flags & one.infoFlag)
        && one.sourceName.startsWith('http://127.0.0.1');
    return all.filter(isOurs).map((one) => one.message);";

pub(crate) struct Firefox {
    socket: RefCell<BufReader<TcpStream>>,
    process: Child,
    _profile: TempDir,
}

impl Firefox {
    pub(crate) fn start() -> Self {
        let profile = TempDir::new().unwrap();
        let downloads = format!("user_pref(\"browser.download.dir\", {:?});", profile.path());
        fs::write(profile.path().join("user.js"), PREFERENCES.to_owned() + &downloads).unwrap();
        let mut process = Command::new("firefox")
            .args(["--headless", "--marionette", "--remote-allow-system-access", "--profile"])
            .arg(profile.path())
            .env("TZ", ZONE)
            .env("HOME", profile.path())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .expect("firefox must be on PATH");
        let port = BufReader::new(process.stdout.as_mut().unwrap())
            .lines()
            .find_map(|line| line.ok()?.split_once("Listening on port ")?.1.parse::<u16>().ok());
        let socket = TcpStream::connect(("127.0.0.1", port.expect("Firefox ended"))).unwrap();
        let firefox = Self { socket: BufReader::new(socket).into(), process, _profile: profile };
        let _greeting = firefox.receive();
        firefox.call("WebDriver:NewSession", json!({})).unwrap();
        firefox
    }

    /// Each message follows its length and a colon.
    fn receive(&self) -> Value {
        let (mut socket, mut length) = (self.socket.borrow_mut(), Vec::new());
        socket.read_until(b':', &mut length).unwrap();
        let length = String::from_utf8(length).unwrap().trim_end_matches(':').parse().unwrap();
        serde_json::from_reader(socket.by_ref().take(length)).unwrap()
    }

    fn call(&self, command: &str, parameters: Value) -> Result<Value, String> {
        let request = json!([0, 1, command, parameters]).to_string();
        let framed = format!("{}:{request}", request.len());
        self.socket.borrow_mut().get_mut().write_all(framed.as_bytes()).unwrap();
        let mut reply = self.receive();
        match &reply[2] {
            Value::Null => Ok(reply[3]["value"].take()),
            error => Err(error["message"].to_string()),
        }
    }

    /// Runs a script in Firefox's own window, around the page.
    fn run_outside(&self, script: &str, arguments: Value) -> Value {
        self.call("Marionette:SetContext", json!({ "value": "chrome" })).unwrap();
        let result = self.post("/execute/sync", json!({ "script": script, "args": arguments }));
        self.call("Marionette:SetContext", json!({ "value": "content" })).unwrap();
        result.unwrap()
    }
}

impl Driver for Firefox {
    fn post(&self, path: &str, mut body: Value) -> Result<Value, String> {
        let steps: Vec<_> = path.split('/').skip(1).collect();
        if let ["element", id, _] = steps[..] {
            body["id"] = id.into();
        }
        let command = match steps[..] {
            ["url"] => "Navigate",
            ["refresh"] => "Refresh",
            ["execute", "sync"] => "ExecuteScript",
            ["actions"] => "PerformActions",
            ["element", _, "click"] => "ElementClick",
            ["element", _, "clear"] => "ElementClear",
            ["element", _, "value"] => "ElementSendKeys",
            _ => panic!("no command is known for {path}"),
        };
        self.call(&format!("WebDriver:{command}"), body)
    }

    fn resize(&self, width: u32, height: u32) {
        // A window cannot be as narrow as a phone, but the page's frame in it can.
        let script = "const { style } = window.gBrowser.selectedBrowser;
            style.minWidth = style.maxWidth = `${arguments[0]}px`;
            style.minHeight = style.maxHeight = `${arguments[1]}px`;";
        self.run_outside(script, json!([width, height]));
        let wait = "return new Promise((resolve) => (function look(width) {
            innerWidth === width ? resolve() : setTimeout(look, 10, width);
        })(arguments[0]));";
        self.post("/execute/sync", json!({ "script": wait, "args": [width] })).unwrap();
    }

    fn prefer(&self, scheme: &str) {
        let script = "window.gBrowser.selectedBrowser.browsingContext
            .prefersColorSchemeOverride = arguments[0];";
        self.run_outside(script, json!([scheme]));
    }

    fn picture(&self) -> String {
        let picture = self.call("WebDriver:TakeScreenshot", json!({ "full": false })).unwrap();
        picture.as_str().unwrap().to_owned()
    }

    fn take_log(&self) -> Vec<Entry> {
        // The log is kept by the page's process, and only a script with the system's rights may read it.
        let script = json!({ "script": TAKE_LOG, "args": [], "sandbox": "system" });
        let messages = self.post("/execute/sync", script).unwrap_or_else(|error| json!([error]));
        let messages: Vec<String> = serde_json::from_value(messages).unwrap();
        messages.into_iter().map(|message| Entry { message, is_of_network: false }).collect()
    }
}

impl Drop for Firefox {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
