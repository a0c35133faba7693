//! A file's options as flags. They are described where they are declared, so none is named here.

use clap::{
    Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, error::ErrorKind,
    parser::ValueSource,
};
use thalweg::{formats::Described, ingest::Guard, sources::FileOptions};

const READING: &str =
    "Reading the file (a source remembers these; COL is a header, or a position from 1)";

/// The flags for reading a file, and with `OF_A_PASS` those for its pass as well.
pub(super) struct FileArgs<const OF_A_PASS: bool>(pub(super) FileOptions);

impl<const OF_A_PASS: bool> FileArgs<OF_A_PASS> {
    fn of_the_pass() -> impl Iterator<Item = &'static Described> {
        FileOptions::OF_THE_PASS.iter().chain(FileOptions::OF_THE_GUARD).filter(|_| OF_A_PASS)
    }
}

fn flag(option: &'static Described) -> Arg {
    let flag = Arg::new(option.name).long(option.name.replace('_', "-")).help(option.help);
    if option.value.is_empty() {
        return flag.action(ArgAction::SetTrue);
    }
    let check =
        |text: &str| FileOptions::default().set(option.name, text).map(|()| text.to_owned());
    flag.value_name(option.value)
        .value_parser(check)
        .action(if option.repeats { ArgAction::Append } else { ArgAction::Set })
        // As in -04:00 and -999.
        .allow_hyphen_values(matches!(option.name, "zone" | "missing"))
}

impl<const OF_A_PASS: bool> Args for FileArgs<OF_A_PASS> {
    fn augment_args(command: Command) -> Command {
        let command = command.args(Self::of_the_pass().map(flag));
        command.args(FileOptions::of_reading().map(|option| flag(option).help_heading(READING)))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const OF_A_PASS: bool> FromArgMatches for FileArgs<OF_A_PASS> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut arguments = Self(FileOptions::default());
        arguments.update_from_arg_matches(matches).map(|()| arguments)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        set(&mut self.0, FileOptions::of_reading().chain(Self::of_the_pass()), matches)
    }
}

/// Sets those of `described` that are given.
fn set(
    options: &mut FileOptions,
    described: impl Iterator<Item = &'static Described>,
    matches: &ArgMatches,
) -> Result<(), clap::Error> {
    // A switch that is left off must not turn off what the source remembers.
    for Described { name, .. } in
        described.filter(|one| matches.value_source(one.name) == Some(ValueSource::CommandLine))
    {
        for text in matches.get_raw(name).into_iter().flatten() {
            let set = options.set(name, &text.to_string_lossy());
            set.map_err(|error| clap::Error::raw(ErrorKind::ValueValidation, error))?;
        }
    }
    Ok(())
}

/// The flags of a guard alone.
pub(crate) struct GuardArgs(pub(crate) Guard);

impl Args for GuardArgs {
    fn augment_args(command: Command) -> Command {
        command.args(FileOptions::OF_THE_GUARD.iter().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for GuardArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut options = FileOptions::default();
        set(&mut options, FileOptions::OF_THE_GUARD.iter(), matches)?;
        Ok(Self(options.submit.guard))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|given| self.0 = given.0.over(self.0))
    }
}
