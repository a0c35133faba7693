//! A file's options as flags. They are described where they are declared, so none is named here.

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use thalweg::{formats::Described, ingest::Guard, sources::FileOptions};

use crate::flags;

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
    flags::flag(option, |name, text| {
        Some(FileOptions::default().set(name, text).err()?.to_string())
    })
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
        let described = FileOptions::of_reading().chain(Self::of_the_pass());
        flags::apply(described, matches, |name, text| self.0.set(name, text))
    }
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
        flags::apply(FileOptions::OF_THE_GUARD.iter(), matches, |name, text| {
            options.set(name, text)
        })?;
        Ok(Self(options.submit.guard))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|given| self.0 = given.0.over(self.0))
    }
}
