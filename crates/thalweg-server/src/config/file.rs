//! The shape of the TOML, and what is checked of it. Every mistake knows where it is.

use std::{
    collections::{BTreeMap, HashSet},
    fmt::Display,
    num::NonZero,
    path::Path,
    time::Duration,
};

use serde::Deserialize;
use thalweg_formats::Zone;
use thalweg_log::Start;
use thalweg_routes::{Action, Route, Rule};
use thalweg_sources::{FileOptions, Watch};
use thalweg_wire::{Pattern, check_name};
use toml::{Spanned, Value};

use super::Config;

pub(super) struct Mistake {
    /// An offset in the text.
    pub(super) at: usize,
    pub(super) problem: String,
}

pub(super) fn line_at(text: &[u8], offset: usize) -> usize {
    1 + text.iter().take(offset).filter(|&&byte| byte == b'\n').count()
}

fn mistake<T>(place: &Spanned<T>, problem: impl Display) -> Mistake {
    Mistake { at: place.span().start, problem: problem.to_string() }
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
    source: Vec<Spanned<SourceTable>>,
    #[serde(default)]
    route: Vec<RouteTable>,
    #[serde(default)]
    retention: Vec<RetentionTable>,
}

type SourceTable = BTreeMap<Spanned<String>, Value>;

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
        sources: sources(&file.source, folder)?,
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

/// Each table takes its files in order by itself, so no two may feed one source.
fn sources(tables: &[Spanned<SourceTable>], folder: &Path) -> Result<Vec<Watch>, Mistake> {
    let mut seen = HashSet::new();
    let one = |table| {
        let watch = source(table, folder)?;
        if let Some(name) = watch.only_source().filter(|name| !seen.insert(name.clone())) {
            let advice = "give this one another `name`, or let one `path` match all of its files";
            return Err(mistake(
                table,
                format_args!("an earlier table is of {name:?} too; {advice}"),
            ));
        }
        Ok(watch)
    };
    tables.iter().map(one).collect()
}

fn source(table: &Spanned<SourceTable>, folder: &Path) -> Result<Watch, Mistake> {
    let known: Vec<_> = ["name", "path", "settle"]
        .into_iter()
        .chain(FileOptions::described().map(|one| one.name))
        .collect();
    let mut path = None;
    let mut settle = None;
    let mut options = FileOptions::default();
    for (key, value) in table.get_ref() {
        // As the flags are spelt, or as the other keys are.
        let name = key.get_ref().replace('-', "_");
        if !known.contains(&&*name) {
            let known = known.join("`, `");
            return Err(mistake(
                key,
                format_args!("unknown field `{key}`, expected one of `{known}`"),
            ));
        }
        let repeats = FileOptions::described().any(|option| option.name == name && option.repeats);
        let values = match value {
            Value::Array(values) if repeats => &values[..],
            one => std::slice::from_ref(one),
        };
        let mut set = |value| -> Result<(), Box<dyn std::error::Error>> {
            let text = text_of(value)?;
            match &*name {
                "name" => {
                    options.source = thalweg_ingest::check_source(&text).map(|()| Some(text))?
                }
                "path" => path = Some(Watch::new(folder, &text)?),
                "settle" => settle = Some(humantime::parse_duration(&text)?),
                _ => options.set(&name, &text)?,
            }
            Ok(())
        };
        values
            .iter()
            .try_for_each(&mut set)
            .map_err(|error| mistake(key, format_args!("{key}: {error}")))?;
    }
    let mut watch = path.ok_or_else(|| mistake(table, "missing field `path`"))?;
    watch.settle = settle.unwrap_or(watch.settle);
    watch.options = options;
    Ok(watch)
}

fn text_of(value: &Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Integer(number) => Ok(number.to_string()),
        Value::Float(number) => Ok(number.to_string()),
        Value::Boolean(flag) => Ok(flag.to_string()),
        other => Err(format!("expected text or a number, not {}", other.type_str())),
    }
}
