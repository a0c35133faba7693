//! The shape of the TOML, and what is checked of it.

use std::{num::NonZero, path::Path, time::Duration};

use serde::Deserialize;
use thalweg_formats::Zone;
use thalweg_log::Start;
use thalweg_routes::{Action, Route, Rule};
use thalweg_wire::{Pattern, check_name};
use toml::Spanned;

use super::{
    Config, handlers, sources,
    table::{Mistake, RawTable, mistake, unknown_key},
};

pub(super) fn line_at(text: &[u8], offset: usize) -> usize {
    1 + text.iter().take(offset).filter(|&&byte| byte == b'\n').count()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    db: Option<String>,
    feed_url: Option<String>,
    listen: Option<String>,
    device: Option<Spanned<String>>,
    #[serde(default)]
    hosts: Vec<Spanned<String>>,
    max_connections: Option<NonZero<u32>>,
    zone: Option<Zone>,
    #[serde(default)]
    source: Vec<RawTable>,
    #[serde(default)]
    webhook: Vec<RawTable>,
    #[serde(default)]
    worker: Vec<RawTable>,
    #[serde(default)]
    route: Vec<RouteTable>,
    #[serde(default)]
    retention: Vec<RetentionTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RouteTable {
    name: Spanned<String>,
    pattern: Pattern,
    feed: Spanned<String>,
    #[serde(default)]
    oldest: bool,
    #[serde(default)]
    rule: Vec<RuleTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleTable {
    name: Spanned<String>,
    #[serde(default)]
    hold: bool,
    divert: Option<Spanned<String>>,
    #[serde(default = "Pattern::all")]
    subject: Pattern,
    key: Option<Pattern>,
    min_size: Option<u64>,
    max_size: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RetentionTable {
    pattern: Pattern,
    keep: Spanned<String>,
}

pub(super) fn parse(text: &str, folder: &Path) -> Result<Config, Mistake> {
    let file: File = toml::from_str(text).map_err(|error| Mistake {
        at: error.span().map_or(0, |span| span.start),
        problem: match error.message() {
            "invalid type: map, expected a sequence" => {
                "there may be several of these tables, so its name takes double brackets".to_owned()
            }
            // The library lists every key that there is, each between backticks.
            message if message.starts_with("unknown field") => {
                let mut keys = message.split('`').skip(1).step_by(2);
                unknown_key(keys.next().unwrap_or_default(), &keys.collect::<Vec<_>>())
            }
            message => message.to_owned(),
        },
    })?;
    let usual = Config::default();
    let beside = |db: String| {
        if db.split('/').next().is_some_and(|first| first.contains(':')) {
            db
        } else {
            folder.join(db).display().to_string()
        }
    };
    Ok(Config {
        db: file.db.map(beside),
        feed_url: file.feed_url,
        listen: file.listen.unwrap_or(usual.listen),
        device: file.device.map_or(Ok(usual.device), |device| name("device id", device))?,
        hosts: each(file.hosts, host)?,
        max_connections: file.max_connections.unwrap_or(usual.max_connections),
        zone: file.zone,
        path: None,
        sources: sources::parse(&file.source, folder, file.zone)?,
        handlers: handlers::parse(&file.webhook, &file.worker, folder)?,
        routes: each(file.route, route)?,
        retention: retention(&file.retention)?,
    })
}

/// Each rule trims by itself, so where two overlap the shorter time wins. That is what is meant only if
/// the shorter is an exception within the longer.
fn retention(tables: &[RetentionTable]) -> Result<Vec<(Pattern, Duration)>, Mistake> {
    let mut rules = Vec::new();
    for RetentionTable { pattern, keep } in tables {
        let age = humantime::parse_duration(keep.get_ref())
            .map_err(|error| mistake(keep, format_args!("keep: {error}")))?;
        rules.push((pattern.clone(), age));
    }
    for ((pattern, age), table) in rules.iter().zip(tables) {
        let mut shorter = rules.iter().filter(|(_, other)| other < age).map(|(other, _)| other);
        let is_exception = |other: &Pattern| pattern.covers(other) && !other.covers(pattern);
        if let Some(other) = shorter.find(|other| overlap(pattern, other) && !is_exception(other)) {
            let problem = format!(
                "keep: the retention of {other} would trim {pattern} sooner than this, in whole or in \
                 part; give that one a pattern that lies outside this one, or strictly inside it"
            );
            return Err(mistake(&table.keep, problem));
        }
    }
    Ok(rules)
}

/// Whether any name matches both.
fn overlap(a: &Pattern, b: &Pattern) -> bool {
    if a.is_exact() || b.is_exact() {
        return a.covers(b) || b.covers(a);
    }
    // Between its ends, a name has room for the middle pieces of both.
    let [end_a, end_b] = [a, b].map(|pattern| pattern.pieces().last().unwrap_or_default());
    (a.stem().starts_with(b.stem()) || b.stem().starts_with(a.stem()))
        && (end_a.ends_with(end_b) || end_b.ends_with(end_a))
}

fn each<T, U>(tables: Vec<T>, check: impl Fn(T) -> Result<U, Mistake>) -> Result<Vec<U>, Mistake> {
    tables.into_iter().map(check).collect()
}

fn name(what: &'static str, name: Spanned<String>) -> Result<String, Mistake> {
    check_name(what, name.get_ref()).map_err(|error| mistake(&name, error))?;
    Ok(name.into_inner())
}

fn host(host: Spanned<String>) -> Result<String, Mistake> {
    if host.get_ref().contains([':', '/', '*', ' ']) {
        return Err(mistake(&host, "a host is one name, with no scheme, port or wildcard"));
    }
    name("host", host)
}

fn route(table: RouteTable) -> Result<(Route, Start), Mistake> {
    let mut route =
        Route::new(name("route name", table.name)?, table.pattern, name("feed name", table.feed)?);
    route.rules = each(table.rule, |table| {
        let action = match (table.hold, table.divert) {
            (true, None) => Action::Hold,
            (false, Some(feed)) => Action::Divert(name("feed name", feed)?),
            _ => return Err(mistake(&table.name, "a rule has either `hold = true` or `divert`")),
        };
        let mut rule = Rule::new(table.name.get_ref(), action);
        rule.subject = table.subject;
        rule.key = table.key;
        rule.min_size = table.min_size;
        rule.max_size = table.max_size;
        rule.check().map_err(|error| mistake(&table.name, error))?;
        Ok(rule)
    })?;
    Ok((route, if table.oldest { Start::Oldest } else { Start::BEGINNING }))
}
