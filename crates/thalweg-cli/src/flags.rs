//! Flags for options that a layer describes, so that none is named twice.

use clap::{Arg, ArgAction, ArgMatches, error::ErrorKind, parser::ValueSource};
use thalweg::formats::Described;

/// `check` tries a value as the option would take it, and gives what is wrong with it.
pub(crate) fn flag(option: &'static Described, check: fn(&str, &str) -> Option<String>) -> Arg {
    let flag = Arg::new(option.name).long(option.name.replace('_', "-")).help(option.help);
    if option.value.is_empty() {
        return flag.action(ArgAction::SetTrue);
    }
    flag.value_name(option.value)
        .value_parser(move |text: &str| check(option.name, text).map_or(Ok(text.to_owned()), Err))
        .action(if option.repeats { ArgAction::Append } else { ArgAction::Set })
        // As in -04:00 and -999.
        .allow_hyphen_values(matches!(option.name, "zone" | "missing"))
}

/// Hands `set` the name and the text of each of `described` that is given.
pub(crate) fn apply<E: std::fmt::Display>(
    described: impl Iterator<Item = &'static Described>,
    matches: &ArgMatches,
    mut set: impl FnMut(&str, &str) -> Result<(), E>,
) -> Result<(), clap::Error> {
    // A switch that is left off must not turn off what a source remembers.
    let is_given =
        |one: &&Described| matches.value_source(one.name) == Some(ValueSource::CommandLine);
    for Described { name, .. } in described.filter(is_given) {
        for text in matches.get_raw(name).into_iter().flatten() {
            set(name, &text.to_string_lossy())
                .map_err(|error| clap::Error::raw(ErrorKind::ValueValidation, error))?;
        }
    }
    Ok(())
}
