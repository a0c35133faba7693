//! The zone that a file states above its header.

use super::{
    Zone,
    mentions::{self, is_zone_name, letters},
    zone::parse_offset,
};
use crate::{
    kept::start_of,
    layout::Layout,
    number,
    table::{Row, Separator},
};

/// A statement is looked for in this many characters of a line, and this many of its cells.
const MAX_CHARACTERS: usize = 400;
const MAX_CELLS: usize = 64;

/// What the lines above the header say of the zone.
pub(crate) struct Stated {
    pub(crate) line: u64,
    /// As the file has it.
    pub(crate) text: String,
    /// There is none if the text is not read, or if the file states several.
    pub(crate) zone: Option<Zone>,
}

/// How surely a statement is about the rows' times, the surest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    /// An offset in seconds is what a program added to the times, even if it names a zone beside it.
    Seconds,
    Setting,
    Remark,
}

type Statement = (Weight, Stated);

impl Stated {
    pub(super) fn above(layout: &Layout) -> Option<Self> {
        let is_spaced = !matches!(layout.separator, None | Some(Separator::Byte(_)));
        let mut all = Vec::new();
        for (index, row) in layout.titles.iter().enumerate() {
            let cells: Vec<_> = row.cells().take(MAX_CELLS).collect();
            let text = cells.join(if is_spaced { " " } else { ", " });
            let text: String = text.chars().take(MAX_CHARACTERS).collect();
            let mut settings = in_text(&text);
            if settings.is_empty() {
                settings = in_cells(row, layout.titles.get(index + 1));
            }
            // A legend explains a column of zones, and states none.
            settings.retain(|(name, _)| layout.columns.named(name).is_none());
            if settings.is_empty() {
                all.extend(remark(&text, row.line));
            }
            all.extend(settings.iter().filter_map(|(name, value)| setting(name, value, row.line)));
        }
        let surest = all.iter().map(|(weight, _)| *weight).min()?;
        let mut all = all.into_iter().filter(|(weight, _)| *weight == surest).map(|(_, one)| one);
        let first = all.next()?;
        match all.find(|other| other.zone != first.zone) {
            Some(other) => Some(Self {
                text: format!("{} and {}", first.text, other.text),
                zone: None,
                ..first
            }),
            None => Some(first),
        }
    }
}

/// The names and values of settings for the zone that are written `name: value`, `name = value` or
/// `name value`.
fn in_text(text: &str) -> Vec<(&str, &str)> {
    let pair = |(at, _): (usize, &str)| {
        let name = text[..at].rsplit([':', '=', ';', ',', '|']).next()?.trim_matches(['#', ' ']);
        let value = text[at + 1..].trim_start_matches([' ', ',']).split([';', '|']).next()?;
        // The colon of `Time zone +01:00` parts nothing.
        let is_name = is_zone_name(name) && !name.ends_with(|c: char| c.is_ascii_digit());
        is_name.then_some((name, value.split(", ").next()?))
    };
    let pairs: Vec<_> = text.match_indices([':', '=']).filter_map(pair).collect();
    let is_bare_pair = |(name, value): &(&str, &str)| {
        name.len() < 20
            && !name.contains(',')
            && is_zone_name(name)
            && value.parse::<Zone>().is_ok()
    };
    if pairs.is_empty() {
        text.rsplit_once(' ').filter(is_bare_pair).into_iter().collect()
    } else {
        pairs
    }
}

/// The same, where the value is in the cell beside the name or under it.
fn in_cells<'a>(row: &'a Row, below: Option<&'a Row>) -> Vec<(&'a str, &'a str)> {
    let is_value =
        |cell: &str| cell.contains(|c: char| c.is_ascii_digit()) || zone_in(cell).is_some();
    let pair = |column: usize| {
        let name = row.get(column).trim_matches(['#', ' ']);
        if name.len() > 40 || !is_zone_name(name) {
            return None;
        }
        let beside = row.get(column + 1);
        let under = below.filter(|below| below.line == row.line + 1).map_or("", |b| b.get(column));
        let is_over_value =
            !is_value(beside) && (is_value(under) || row.width() > 2 && !row.has_hash);
        let value = if is_over_value { under } else { beside };
        (is_value(value) || is_over_value || row.width() == 2).then_some((name, value))
    };
    (0..row.len().min(MAX_CELLS)).filter_map(pair).filter(|(_, value)| !value.is_empty()).collect()
}

fn setting(name: &str, value: &str, line: u64) -> Option<Statement> {
    let value = value.trim_matches([' ', '"', '\'']);
    if number::is_missing(value) {
        return None;
    }
    let name = letters(name);
    let mut weight = if name.contains("abbr") { Weight::Remark } else { Weight::Setting };
    let amount = value.trim_end_matches(|c: char| "hours ".contains(c)).parse::<f64>();
    let zone = match amount {
        Ok(seconds) if name.contains("sec") => {
            weight = Weight::Seconds;
            Zone::east(seconds as i32)
        }
        // Minutes are counted west in JavaScript, and east elsewhere.
        Ok(minutes) if name.contains("min") && minutes != 0.0 => None,
        Ok(hours) if hours.abs() <= 14.0 => Zone::east((hours * 3600.0) as i32),
        Ok(seconds) if seconds.abs() >= 3600.0 => Zone::east(seconds as i32),
        _ => zone_in(value),
    };
    Some((weight, Stated { line, text: start_of(value).to_owned(), zone }))
}

/// A line such as `All times are UTC`, or any that has `UTC+1` and is not about some one time.
fn remark(text: &str, line: u64) -> Option<Statement> {
    const TIMES: &str = "time times timestamp timestamps timezone zeit zeiten zeitangaben uhrzeit \
                         uhrzeiten zeitstempel zeitzone heure heures hora horas tijd tijden";
    const EVENTS: &str = "export exported download downloaded created retrieved generated updated \
                          saved erstellt exportiert";
    // Each is the name of several zones, or of one that may or may not keep summer time.
    const PHRASES: [&str; 8] = [
        "pacific time",
        "mountain time",
        "central time",
        "eastern time",
        "atlantic time",
        "european time",
        "standard time",
        "prevailing time",
    ];
    let words = || text.split(|c: char| !c.is_alphanumeric());
    let signed = ["UTC+", "UTC-", "GMT+", "GMT-", "UTC +", "UTC -", "GMT +", "GMT -"];
    let offset_at = signed.iter().filter_map(|start| {
        text.find(start).filter(|at| text[at + start.len()..].starts_with(char::is_numeric))
    });
    let offset_at = offset_at.min();
    // The time of the download says nothing of the rows'.
    let before = &text.as_bytes()[..offset_at.unwrap_or(text.len())];
    let has_clock =
        before.windows(3).any(|w| w[0].is_ascii_digit() && w[1] == b':' && w[2].is_ascii_digit());
    let lower = text.to_lowercase();
    let has = |list: &str| {
        let mut words = lower.split(|c: char| !c.is_alphanumeric());
        words.any(|word| list.split(' ').any(|one| one == word))
    };
    let has_year = words().any(|word| word.len() == 4 && word.starts_with("20"));
    let is_of_one_time = has_clock || has_year && has(EVENTS);
    let (text, zone) = if let Some(phrase) = PHRASES.iter().find(|phrase| lower.contains(*phrase)) {
        // The line may go on to say what the phrase means.
        (*phrase, zone_in(text).filter(|_| !is_of_one_time))
    } else if is_of_one_time || offset_at.is_none() && !has(TIMES) {
        return None;
    } else {
        // Logan, UT is in Utah.
        let is_named = |word| is_code(word) && !text.contains(", UT") || word == "UTC";
        let is_named = words().any(|word| is_named(word) || mentions::is_unclear(word));
        let zone = zone_in(text).filter(|zone| is_named || *zone != Zone::UTC);
        let zone = zone.or(lower.trim_end_matches('.').ends_with(" in utc").then_some(Zone::UTC));
        if zone.is_none() && !is_named && offset_at.is_none() {
            return None;
        }
        (text.trim_matches(['#', ' ', ',']), zone)
    };
    Some((Weight::Remark, Stated { line, text: start_of(text).to_owned(), zone }))
}

/// `WET` and `WEST` are likelier to be words.
fn is_code(word: &str) -> bool {
    word.len() > 1
        && word.bytes().all(|byte| byte.is_ascii_uppercase())
        && !["WET", "WEST"].contains(&word)
        && parse_offset(word, &[]).is_some()
}

/// The one zone that `text` names beyond doubt.
fn zone_in(text: &str) -> Option<Zone> {
    if let Ok(zone) = text.parse() {
        return Some(zone);
    }
    let mut names = text.split(|c: char| !c.is_alphanumeric() && !"/_-+".contains(c));
    if let Some(zone) = names.find_map(Zone::with_rules) {
        return Some(zone);
    }
    // An offset may be only that of winter, as in Windows' `(UTC+01:00) Amsterdam`, or only that of
    // the place, as in `local time is UTC+1`.
    const DOUBTS: &str = "dst daylight summer sommerzeit été local lokal ortszeit not or";
    let words = || text.split(|c: char| !c.is_alphabetic());
    let is_doubted = |word: &str| {
        let lower = word.to_lowercase();
        DOUBTS.split(' ').any(|doubt| doubt == lower) || mentions::is_unclear(word)
    };
    if words().any(is_doubted) || text.contains("(UTC") && text.contains("0) ") {
        return None;
    }
    let zone = Zone::in_header(text)?;
    // `UTC` itself is part of an offset such as `UTC+1`.
    let mut codes = words().filter(|word| is_code(word));
    let has_sign = text.contains(['+', '-']);
    let agrees =
        |code: &str| code.parse().ok() == Some(zone) || has_sign && ["UTC", "GMT"].contains(&code);
    (words().any(is_code) && codes.all(agrees)).then_some(zone)
}
