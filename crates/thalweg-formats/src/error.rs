use std::{fmt, io};

/// Why a file could not be read. The message names the place and the cause, and where an option
/// would help, names it as the `thalweg` command spells it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The bytes could not be had.
    #[error(transparent)]
    Io(#[from] io::Error),

    /// The file is past a limit.
    #[error(transparent)]
    Limit(#[from] thalweg_wire::Error),

    /// One line cannot be read.
    #[error("line {line}: {problem}")]
    #[non_exhaustive]
    Line {
        /// The line, or the row of a sheet, counted from 1.
        line: u64,
        /// What is wrong with it.
        problem: String,
    },

    /// The file as a whole cannot be read, or can be read in more than one way.
    #[error("{0}")]
    File(String),

    /// An option makes no sense, or none for this file.
    #[error("{0}")]
    Option(String),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn at(line: u64, problem: impl Into<String>) -> Self {
        Self::Line { line, problem: problem.into() }
    }
}

/// Text from a file as a message shows it: in quotes, escaped, and cut short if long.
pub(crate) struct Quoted<'a>(pub(crate) &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.char_indices().nth(80) {
            Some((end, _)) => write!(f, "{:?}…", &self.0[..end]),
            None => write!(f, "{:?}", self.0),
        }
    }
}

/// A list of names for a message, cut short if long.
pub(crate) fn listed<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(12).map(|n| Quoted(n.as_ref()).to_string()).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
