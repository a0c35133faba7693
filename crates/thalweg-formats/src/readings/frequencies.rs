//! Deciding whether years, quarters and months are series of their own.

use crate::{
    Error,
    error::Result,
    memory::Memory,
    notes::Notes,
    time::{Scheme, SchemeSurvey, TimeColumns},
};

/// What a source remembers in place of its one frequency.
const SEVERAL: &str = "several";

/// Whether the source's series have their frequency in their names.
pub(super) fn are_parted(memory: &Memory) -> bool {
    memory.frequency.as_deref() == Some(SEVERAL)
}

/// Whether this file's do. A source keeps to one way, since a change would rename its series, or put
/// a year's value in the place of January's.
pub(super) fn decide(
    time: &TimeColumns,
    survey: &SchemeSurvey,
    scheme: Scheme,
    memory: &mut Memory,
    notes: &mut Notes,
) -> Result<bool> {
    let found = survey.frequencies.found(scheme, time.may_be_vague())?;
    let Some(&(first, _)) = found.first() else { return Ok(false) };
    let is_old = memory.time_rules < Memory::TIME_RULES;
    let own = memory.frequency.as_deref().or(is_old.then_some(first.name()));
    if let Some(own) = own.filter(|own| *own != SEVERAL)
        && let Some((other, line)) = found.iter().find(|(one, _)| one.name() != own)
    {
        let problem = format!(
            "this row is {}, and would feed series that are {own}; if its date is not cut short, \
             give another --source, or --forget-options to make a series of each frequency",
            other.name()
        );
        return Err(Error::at(*line, problem));
    }
    if found.len() == 1 && !are_parted(memory) {
        memory.frequency = Some(first.name().to_owned());
        return Ok(false);
    }
    let names = found.iter().map(|(one, _)| one.name()).collect::<Vec<_>>().join(", ");
    if !are_parted(memory) {
        notes.warn(format!("the rows are of several frequencies, each with its series: {names}"));
    }
    notes.found("frequencies", names, "the source has several, so each has its own series");
    memory.frequency = Some(SEVERAL.to_owned());
    Ok(true)
}
