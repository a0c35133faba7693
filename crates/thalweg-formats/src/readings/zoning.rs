//! Deciding the zone of times that do not state their own, or asking for it.

use super::Context;
use crate::{
    Error, Zone,
    error::{Quoted, Result},
    memory::Memory,
    notes::Notes,
    time::TimeColumns,
    vendor::Vendor,
};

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

    let names = time.unread_zones();
    let unexplained = |zone: Zone, explained: &[String]| {
        let is_open = |name: &&String| !explained.contains(name) && name.parse().ok() != Some(zone);
        names.iter().find(is_open)
    };
    let ask = |name: Option<&String>| {
        let cause = match name {
            Some(name) => format!("the file gives the zone as {}, which is not read", Quoted(name)),
            None => "the time of day has no zone".to_owned(),
        };
        let advice = "give --zone, such as --zone UTC, --zone Europe/Berlin or --zone=-04:00, \
                      and the source will remember it";
        Error::at(line, format!("{cause}; {advice}"))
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
    let Some(zone) = zone else { return Err(ask(names.first())) };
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
