//! Each trap that real files hold, as a small file of our own.
#![cfg(test)]

mod across;
mod archives;
mod arrays;
mod bad_rows;
mod blocks;
mod clocks;
mod dialects;
mod documents;
mod encodings;
mod endings;
mod exports;
mod flags;
mod guesses;
mod headers;
mod markers;
mod memory;
mod numbers;
mod origins;
mod sheets;
mod sites;
mod sizes;
mod source;
mod tables;
mod times;
mod vendors;
mod zones;

use serde_json::{Value, json};
use thalweg_formats::{Error, Options, Parsed, Reader, Zone};

use crate::source::Source;

/// What most of the files here say, in one way or another.
const PLAIN: &str = "stage: 03-13T00:00=1.5 03-14T00:00=2.5";

fn options(json: Value) -> Options {
    serde_json::from_value(json).unwrap()
}

/// Times that state no zone are taken as UTC. What happens without a default is in `zones`.
fn parse(file: impl AsRef<[u8]>, with: Value) -> Result<Parsed, Error> {
    Reader::new("s", options(with)).default_zone(Some(Zone::UTC)).read(file.as_ref())
}

/// Each series as `name: time=value`, with `#replicate`, `(qualifier)` and `time=?` where dropped.
/// The year 2026 and seconds of zero are left out.
fn summary(parsed: &Parsed) -> String {
    let time = |time: chrono::DateTime<chrono::Utc>| {
        format!("{time:?}").trim_start_matches("2026-").replace(":00Z", "").replace('Z', "")
    };
    let series = parsed.series.iter().map(|series| {
        let mut text = format!("{}:", &series.name[2..]);
        for reading in &series.readings {
            let replicate = Some(reading.replicate).filter(|&n| n > 0).map(|n| format!("#{n}"));
            let qualifier = reading.qualifier.as_ref().map(|text| format!("({text})"));
            let [replicate, qualifier] = [replicate, qualifier].map(Option::unwrap_or_default);
            text += &format!(" {}{replicate}={}{qualifier}", time(reading.time), reading.value);
        }
        series
            .dropped_times
            .iter()
            .fold(text, |text, &dropped| format!("{text} {}=?", time(dropped)))
    });
    series.collect::<Vec<_>>().join("; ")
}

/// The summary of a file, or its error.
fn read_with(file: impl AsRef<[u8]>, with: Value) -> String {
    outcome(parse(file, with))
}

fn outcome(parsed: Result<Parsed, Error>) -> String {
    parsed.map_or_else(|error| format!("error: {error}"), |parsed| summary(&parsed))
}

fn read(file: impl AsRef<[u8]>) -> String {
    read_with(file, json!({}))
}

fn warnings(file: &str) -> Vec<String> {
    parse(file, json!({})).unwrap().warnings
}

/// Checks many files at once, so that one run shows every failure.
#[track_caller]
fn assert_all_read<'a>(cases: impl IntoIterator<Item = (&'a str, &'a str)>) {
    let wrong = cases.into_iter().filter(|(file, expected)| read(file) != *expected);
    let wrong: Vec<_> = wrong.map(|(file, _)| format!("{file:?}\n  gave {}", read(file))).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[track_caller]
fn assert_error(outcome: String, parts: &[&str]) {
    assert!(
        outcome.starts_with("error: ") && parts.iter().all(|part| outcome.contains(part)),
        "{outcome}"
    );
}
