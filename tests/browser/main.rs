//! The console in a headless browser, against a real server. Run by `cargo xtask browser`.
//!
//! | Variable | By default | Or |
//! |---|---|---|
//! | `CONSOLE_BROWSER` | `chromium` | `firefox` |
//! | `CONSOLE_SITE` | `file`: SQLite, at the root | `servers`: PostgreSQL and JetStream, behind a prefix |
//!
//! Every test also fails if the browser logs an error, such as a breach of the content security
//! policy.
#![cfg(test)]

mod access;
mod browser;
mod chart;
mod chromium;
mod driver;
mod firefox;
mod pages;
mod record;
mod site;
mod sources;
mod tap;
mod work;
mod zone;

use browser::Browser;
use site::Site;

/// A name that would break a page, a path or a query that took it for anything but text.
const MARKUP: &str = "<img src=x onerror=alert(1)> #50% &amp; ?a=b+c";

/// A file with a reading for each value, an hour apart from the start of April 2026.
fn hourly(values: impl IntoIterator<Item = impl ToString>) -> String {
    let row = |(hour, value): (usize, _)| {
        let value = ToString::to_string(&value);
        format!("2026-04-{:02}T{:02}:00Z,{value}\n", 1 + hour / 24, hour % 24)
    };
    format!("time,stage_m\n{}", values.into_iter().enumerate().map(row).collect::<String>())
}
