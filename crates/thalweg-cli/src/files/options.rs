//! A file's options as flags. They are described where they are declared, so none is named here.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, error::ErrorKind};
use thalweg::{formats::Described, sources::FileOptions};

const READING: &str =
    "Reading the file (a source remembers these; COL is a header, or a position from 1)";

/// The flags for reading a file, and with `OF_A_PASS` those for its pass as well.
pub(super) struct FileArgs<const OF_A_PASS: bool>(pub(super) FileOptions);

impl<const OF_A_PASS: bool> FileArgs<OF_A_PASS> {
    fn of_the_pass() -> &'static [Described] {
        if OF_A_PASS { FileOptions::OF_THE_PASS } else { &[] }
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
        let command = command.args(Self::of_the_pass().iter().map(flag));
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
        for Described { name, .. } in FileOptions::of_reading().chain(Self::of_the_pass()) {
            for text in matches.get_raw(name).into_iter().flatten() {
                let set = self.0.set(name, &text.to_string_lossy());
                set.map_err(|error| clap::Error::raw(ErrorKind::ValueValidation, error))?;
            }
        }
        Ok(())
    }
}
