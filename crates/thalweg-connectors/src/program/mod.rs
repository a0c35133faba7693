//! Running other programs.

mod fetch;
mod process_group;
mod relay;
mod withheld;
mod work;

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::process::Command;

pub use self::withheld::Withheld;
use crate::Error;

/// How long to go on reading a command's output after it ends. What it left running may hold that open.
const LINGER: Duration = Duration::from_millis(100);

/// A command, which is run without a shell. It ends with this process, and so does all that it starts.
///
/// As a [`Fetch`](thalweg_sources::Fetch), what it prints is the file, and `{from}` and `{to}` in its arguments
/// stand for the window.
#[derive(Clone, Debug, PartialEq)]
pub struct Program {
    name: OsString,
    arguments: Vec<OsString>,
    folder: Option<PathBuf>,
    withheld: Withheld,
}

impl Program {
    /// The first of `words` names it. Its environment is this process's, less what is `withheld`.
    pub fn new(
        words: impl IntoIterator<Item = impl Into<OsString>>,
        withheld: Withheld,
    ) -> Result<Self, Error> {
        let mut words = words.into_iter().map(Into::into);
        let name = words
            .next()
            .filter(|name| !name.is_empty())
            .ok_or_else(|| Error::new("it names no program"))?;
        Ok(Self { name, arguments: words.collect(), folder: None, withheld })
    }

    /// Runs it in `folder`, from which a relative path to it starts too.
    #[must_use]
    pub fn in_folder(self, folder: &Path) -> Self {
        Self { folder: std::path::absolute(folder.join(".")).ok(), ..self }
    }

    fn command(&self) -> Command {
        let is_path = Path::new(&self.name).components().count() > 1;
        let mut command = match &self.folder {
            // Systems differ on which folder a relative path would start from.
            Some(folder) if is_path => Command::new(folder.join(&self.name)),
            _ => Command::new(&self.name),
        };
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        self.withheld.remove_from(command.as_std_mut(), &self.arguments);
        command
    }
}
