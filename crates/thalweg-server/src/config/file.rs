//! The shape of the TOML, and what is checked of it.

use std::{num::NonZero, path::Path};

use serde::Deserialize;
use thalweg_formats::Zone;
use thalweg_log::{Retention, Start};
use thalweg_routes::{Action, Route, Rule, Schedule};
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
    listen: Option<Spanned<String>>,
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
    cron: Vec<CronTable>,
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
struct CronTable {
    name: Spanned<String>,
    every: Spanned<String>,
    feed: Spanned<String>,
    zone: Option<Zone>,
    payload: Option<serde_json::Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RetentionTable {
    pattern: Spanned<Pattern>,
    keep: Option<Spanned<String>>,
    max_size: Option<Spanned<String>>,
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
        listen: file.listen.map_or(Ok(usual.listen), address)?,
        device: file.device.map_or(Ok(usual.device), |device| name("device id", device))?,
        hosts: each(file.hosts, host)?,
        max_connections: file.max_connections.unwrap_or(usual.max_connections),
        zone: file.zone,
        path: None,
        sources: sources::parse(&file.source, folder, file.zone)?,
        handlers: handlers::parse(&file.webhook, &file.worker, folder)?,
        routes: [each(file.route, route)?, each(file.cron, |table| cron(table, file.zone))?]
            .concat(),
        retention: retention(&file.retention)?,
    })
}

/// Each rule trims by itself, so where two overlap the shorter time wins. That is what is meant only if
/// the shorter is an exception within the longer.
fn retention(tables: &[RetentionTable]) -> Result<Vec<Retention>, Mistake> {
    let rules: Vec<_> = tables.iter().map(bounds).collect::<Result<_, _>>()?;
    for (rule, table) in rules.iter().zip(tables) {
        let (Some(age), Some(keep)) = (rule.max_age, &table.keep) else { continue };
        let pattern = rule.pattern();
        let shorter = rules.iter().filter(|other| other.max_age.is_some_and(|other| other < age));
        let is_exception = |other: &Pattern| pattern.covers(other) && !other.covers(pattern);
        if let Some(other) = shorter
            .map(Retention::pattern)
            .find(|other| overlap(pattern, other) && !is_exception(other))
        {
            let problem = format!(
                "keep: the retention of {other} would trim {pattern} sooner than this, in whole or in \
                 part; give that one a pattern that lies outside this one, or strictly inside it"
            );
            return Err(mistake(keep, problem));
        }
    }
    Ok(rules)
}

fn bounds(
    RetentionTable { pattern, keep, max_size }: &RetentionTable,
) -> Result<Retention, Mistake> {
    let mut rule = Retention::new(pattern.get_ref().clone());
    if let Some(keep) = keep {
        let age = thalweg_sources::parse_duration(keep.get_ref());
        rule.max_age = Some(age.map_err(|error| mistake(keep, format_args!("keep: {error}")))?);
    }
    if let Some(max_size) = max_size {
        let size = max_size.get_ref().parse::<bytesize::ByteSize>();
        rule.max_size =
            Some(size.map_err(|error| mistake(max_size, format_args!("max_size: {error}")))?.0);
    } else if keep.is_none() {
        return Err(mistake(pattern, "missing field `keep` or `max_size`"));
    }
    Ok(rule)
}

fn cron(table: CronTable, zone: Option<Zone>) -> Result<(Route, Start), Mistake> {
    let zone = table.zone.or(zone).unwrap_or(Zone::UTC);
    let mut schedule = Schedule::new(table.every.get_ref(), zone.to_string());
    schedule.payload = table.payload;
    schedule
        .next_after(chrono::Utc::now().timestamp())
        .map_err(|error| mistake(&table.every, error))?;
    let route = Route::scheduled(table.name.get_ref(), schedule, name("feed name", table.feed)?);
    Ok((route.map_err(|error| mistake(&table.name, error))?, Start::BEGINNING))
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

fn address(listen: Spanned<String>) -> Result<String, Mistake> {
    crate::listener::check_address(listen.get_ref()).map_err(|error| mistake(&listen, error))?;
    Ok(listen.into_inner())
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
