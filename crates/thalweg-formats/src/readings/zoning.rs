//! Deciding the zone of times that do not state their own, or asking for it.

use chrono::{DateTime, Datelike, Utc};

use super::Context;
use crate::{
    Error, Zone,
    error::{Quoted, Result},
    memory::Memory,
    notes::Notes,
    time::{Scheme, Stated, TimeColumns},
    vendor::Vendor,
};

const ADVICE: &str = "give --zone, such as --zone UTC, --zone Europe/Berlin or --zone=-04:00, and \
                      the source will remember it";

/// Says what the user may not expect of the times, and stops if they would shift against those that
/// an earlier version stored.
pub(super) fn check_times(
    time: &TimeColumns,
    scheme: Scheme,
    context: &Context<'_>,
    memory: &mut Memory,
    notes: &mut Notes,
) -> Result<()> {
    if let Some(novelty) = time.novelty().filter(|_| memory.time_rules < Memory::TIME_RULES) {
        return Err(Error::File(format!(
            "this source was stored by an earlier version, and its times would shift now that \
             {novelty}; give another --source, or --forget-options with the options that it needs"
        )));
    }
    memory.time_rules = Memory::TIME_RULES;
    time.report(!context.is_stored, notes);
    let given = context.options.zone.filter(|&zone| context.is_zone_given && zone != Zone::UTC);
    if let (Scheme::Unix(_), Some(zone)) = (scheme, given) {
        notes.warn(format!(
            "Unix times count from a moment in UTC, so --zone {zone} is not used; if the logger \
             counted by local time, its readings are off by that zone's offset"
        ));
    }
    Ok(())
}

/// The zone and what gives it. `first_clock` is the first line whose time of day needs one.
///
/// A default that is used becomes the source's own, so that a later change of the default shifts
/// none of its readings.
pub(super) fn decide(
    time: &TimeColumns,
    first_clock: Option<u64>,
    vendor: &Vendor,
    context: &Context<'_>,
    memory: &mut Memory,
    notes: &mut Notes,
) -> Result<(Zone, &'static str)> {
    let option = context.options.zone;
    if let Some(stated) = time.captioned_zone() {
        if let Some(unused) = option.filter(|option| *option != stated) {
            notes.warn(format!(
                "the header gives the zone as {stated}, so --zone {unused} is not used"
            ));
        }
        return Ok((stated, "the header says so"));
    }
    let Some(line) = first_clock else {
        return Ok(match option {
            Some(zone) => (zone, "--zone"),
            None => (Zone::UTC, "dates alone need none"),
        });
    };

    // A zone that is named nearer the times is not settled by one above them.
    let is_alone = |stated: &&Stated| {
        time.unread_zones()
            .iter()
            .all(|name| name.parse().ok().is_some_and(|zone| stated.zone == Some(zone)))
    };
    if let Some(stated) = time.stated_above().filter(is_alone).filter(|_| !vendor.is_utc)
        && let Some(zone) = follow(stated, context, memory, notes)?
    {
        return Ok((zone, "a line above the header says so"));
    }

    let names = time.unread_zones();
    let unexplained = |zone: Zone, explained: &[String]| {
        let is_open = |name: &&String| !explained.contains(name) && name.parse().ok() != Some(zone);
        names.iter().find(is_open)
    };
    let ask = |name: Option<&String>| {
        if let (Some(name), [_]) = (name, names)
            && let Ok(zone) = name.parse::<Zone>()
        {
            let cause = format!("the file may give the zone as {}", Quoted(name));
            return Error::at(
                line,
                format!("{cause}; if it does, give --zone={zone}, or else another"),
            );
        }
        let cause = match name {
            Some(name) => format!("the file gives the zone as {}, which is not read", Quoted(name)),
            None => "the time of day has no zone".to_owned(),
        };
        Error::at(line, format!("{cause}; {ADVICE}"))
    };

    if let Some(zone) = option {
        if let Some(explained) = memory.zone_names.as_ref().filter(|_| !context.is_zone_given)
            && let Some(name) = unexplained(zone, explained)
        {
            return Err(ask(Some(name)));
        }
        let explained = memory.zone_names.get_or_insert_default();
        let new: Vec<_> = names.iter().filter(|name| !explained.contains(name)).cloned().collect();
        explained.extend(new);
        return Ok((zone, "--zone"));
    }
    if vendor.is_utc {
        return Ok((Zone::UTC, "the convention"));
    }
    let keeps_utc = memory.keeps_utc();
    let zone = if keeps_utc { Some(Zone::UTC) } else { context.default_zone };
    let unknown = names.iter().find(|name| name.parse::<Zone>().is_err());
    let Some(zone) = zone else { return Err(ask(unknown.or(names.first()))) };
    if let Some(name) = unexplained(zone, &[]) {
        return Err(ask(Some(name)));
    }
    if keeps_utc {
        notes.warn(
            "the file states no zone, so its times are taken as UTC, as the source's always \
             were; --zone gives another",
        );
        return Ok((zone, "the source's earlier files were read so"));
    }
    memory.options.zone = Some(zone);
    Ok((zone, "the default for all sources"))
}

/// Times that stay on standard time would be an hour off all summer in a zone that does not.
pub(super) fn check_standard_time(
    time: &TimeColumns,
    zone: Zone,
    line: u64,
    [first, last]: [DateTime<Utc>; 2],
    notes: &mut Notes,
) -> Result<()> {
    if !time.says_standard_time() && !time.may_say_standard_time() {
        return Ok(());
    }
    let Some(standard) = zone.without_summer_time(first.year()..=last.year()) else {
        return Ok(());
    };
    let doubt = format!("the file says standard time, and {zone} has summer time");
    if time.says_standard_time() {
        return Err(Error::at(
            line,
            format!("{doubt}; give its offset in winter, --zone={standard}"),
        ));
    }
    notes.warn(format!("{doubt}; if the times do not, give --zone={standard}"));
    Ok(())
}

/// The zone that is stated above the header, unless `--zone` overrules it. Such a line may be about
/// something else, so it can be overruled, but not by a zone that was given for other files.
fn follow(
    stated: &Stated,
    context: &Context<'_>,
    memory: &mut Memory,
    notes: &mut Notes,
) -> Result<Option<Zone>> {
    let text = Quoted(&stated.text);
    let Some(own) = context.options.zone.or(memory.keeps_utc().then_some(Zone::UTC)) else {
        let problem = format!("the file gives the zone as {text}, which is not read; {ADVICE}");
        return stated.zone.map(Some).ok_or_else(|| Error::at(stated.line, problem));
    };
    if stated.zone == Some(own) {
        return Ok(Some(own));
    }
    // Without its digits, an unread line stays the same when a date in it changes.
    let unread = || stated.text.replace(char::is_numeric, "");
    let pair = format!("{} as {own}", stated.zone.map_or_else(unread, |zone| zone.to_string()));
    let is_explained = memory.zone_names.as_ref().is_some_and(|names| names.contains(&pair));
    if !is_explained && !context.is_zone_given {
        let other = stated.zone.map_or("another".to_owned(), |zone| format!("--zone={zone}"));
        let problem = format!(
            "the file gives the zone as {text}, and the source's earlier files were read in {own}; \
             give --zone={own} to keep that, or {other} to follow the file"
        );
        return Err(Error::at(stated.line, problem));
    }
    if !is_explained {
        memory.zone_names.get_or_insert_default().push(pair);
    }
    if let Some(zone) = stated.zone {
        notes.warn(format!(
            "line {} gives the zone as {zone}, but --zone {own} is used",
            stated.line
        ));
    }
    Ok(None)
}
