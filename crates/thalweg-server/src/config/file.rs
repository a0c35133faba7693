//! The shape of the TOML, and what is checked of it. Every mistake knows where it is.

use std::{
    collections::{BTreeMap, HashSet},
    fmt::Display,
    num::NonZero,
    path::Path,
    time::Duration,
};

use serde::Deserialize;
use thalweg_formats::{Zone, default_source, label_of};
use thalweg_log::Start;
use thalweg_routes::{Action, Route, Rule};
use thalweg_wire::{Pattern, check_name};
use toml::{Spanned, Value};

use super::{Config, Watched, has_wildcard, past_fixed_folders};
use crate::recipe::Recipe;

const SETTLE: Duration = Duration::from_secs(5);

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
        let mut rule = Rule::new(name("rule name", table.name)?, action);
        (rule.subject, rule.key, rule.min_size, rule.max_size) =
            (table.subject, table.key, table.min_size, table.max_size);
        Ok(rule)
    })?;
    Ok((route, if table.oldest { Start::Oldest } else { Start::BEGINNING }))
}

/// Each table takes its files in order by itself, so no two may feed one source.
fn sources(tables: &[Spanned<SourceTable>], folder: &Path) -> Result<Vec<Watched>, Mistake> {
    let mut seen = HashSet::new();
    let one = |table| {
        let watched = source(table, folder)?;
        let tail = past_fixed_folders(&watched.glob, Path::new(&watched.glob));
        let of_one_file = || default_source(&label_of(&tail));
        let name = watched.name.clone().or((!has_wildcard(tail.as_os_str())).then(of_one_file));
        if let Some(name) = name.filter(|name| !seen.insert(name.clone())) {
            let advice = "give this one another `name`, or let one `path` match all of its files";
            return Err(mistake(
                table,
                format_args!("an earlier table is of {name:?} too; {advice}"),
            ));
        }
        Ok(watched)
    };
    tables.iter().map(one).collect()
}

fn source(table: &Spanned<SourceTable>, folder: &Path) -> Result<Watched, Mistake> {
    let known = [["name", "path", "settle"].map(str::to_owned).to_vec(), Recipe::names()].concat();
    let mut watched =
        Watched { name: None, glob: String::new(), settle: SETTLE, recipe: Recipe::default() };
    for (key, value) in table.get_ref() {
        // As the flags are spelt, or as the other keys are.
        let name = key.get_ref().replace('-', "_");
        if !known.contains(&name) {
            let known = known.join("`, `");
            return Err(mistake(
                key,
                format_args!("unknown field `{key}`, expected one of `{known}`"),
            ));
        }
        let values = match value {
            Value::Array(values) if ["site", "value", "missing"].contains(&&*name) => &values[..],
            one => std::slice::from_ref(one),
        };
        for value in values {
            set(&mut watched, &name, value, folder)
                .map_err(|error| mistake(key, format_args!("{key}: {error}")))?;
        }
    }
    if watched.glob.is_empty() {
        return Err(mistake(table, "missing field `path`"));
    }
    Ok(watched)
}

fn set(
    watched: &mut Watched,
    name: &str,
    value: &Value,
    folder: &Path,
) -> Result<(), Box<dyn std::error::Error>> {
    let text = match value {
        Value::String(text) => text.clone(),
        Value::Integer(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        Value::Boolean(flag) => flag.to_string(),
        other => return Err(format!("expected text or a number, not {}", other.type_str()).into()),
    };
    match name {
        "name" => watched.name = thalweg_ingest::check_source(&text).map(|()| Some(text))?,
        "settle" => watched.settle = humantime::parse_duration(&text)?,
        "path" => {
            glob::Pattern::new(&text)?;
            if folder.join(&text).is_dir() {
                return Err(format!(
                    "it is a folder; name the files in it, as in {:?}",
                    Path::new(&text).join("*.csv")
                )
                .into());
            }
            let folder = glob::Pattern::escape(&folder.to_string_lossy());
            watched.glob = Path::new(&folder).join(text).display().to_string();
        }
        _ => watched.recipe.set(name, &text)?,
    }
    Ok(())
}
