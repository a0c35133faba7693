use thalweg_formats::{Described, Options, Window, Zone};
use thalweg_ingest::{Guard, SubmitOptions, check_source};

use crate::{Error, naming::default_source};

/// All that can be said of how a file is to be ingested.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FileOptions {
    /// The source that the file is a version or a part of. By default, the stem of its name.
    pub source: Option<String>,
    /// How to read it. The source remembers these.
    pub read: Options,
    /// Whether to let go of the options that the source remembers.
    pub forget_options: bool,
    /// The zone for a source that has none yet, where reading would otherwise stop and ask.
    pub default_zone: Option<Zone>,
    /// As [`Window::parse`] reads it, in the source's zone. By default, `file`.
    pub window: Option<String>,
    /// Who sends it, for the pass's record.
    pub author: Option<String>,
    /// How its pass is submitted.
    pub submit: SubmitOptions,
}

const FORGET_OPTIONS: Described = Described::new(
    "forget_options",
    "",
    "Use only the options given now, and let go of those remembered",
);

impl FileOptions {
    /// The options that [`set`](Self::set) takes for one pass only.
    pub const OF_THE_PASS: &[Described] = &[
        Described::new(
            "window",
            "file|all|FROM..TO|none",
            "The period for which the file is all that the source has. TO is outside it; none only \
             adds [default: file]",
        ),
        Described::new(
            "max_loss",
            "PERCENT",
            "Refuse a pass in which a series loses more than this share of its readings in the window \
             [default: 15]",
        ),
        Described::new(
            "min_loss",
            "COUNT",
            "... but only if it loses at least this many [default: 5]",
        ),
    ];

    /// The options that [`set`](Self::set) takes for reading a file.
    pub fn of_reading() -> impl Iterator<Item = &'static Described> {
        Options::DESCRIBED.iter().chain([&FORGET_OPTIONS])
    }

    /// Every option that [`set`](Self::set) takes.
    pub fn described() -> impl Iterator<Item = &'static Described> {
        Self::of_reading().chain(Self::OF_THE_PASS)
    }

    /// Sets an option by its name, from the text that its flag would take.
    pub fn set(&mut self, name: &str, text: &str) -> Result<(), Error> {
        let guard = &mut self.submit.guard;
        match name {
            "window" => {
                // Only its spelling can be checked, since its zone may be a remembered one.
                Window::parse(text, Zone::UTC)?;
                self.window = Some(text.to_owned());
            }
            "max_loss" => {
                guard.max_loss = text.trim_end_matches('%').parse().map_err(Error::option)?
            }
            "min_loss" => guard.min_loss = text.parse().map_err(Error::option)?,
            "forget_options" => self.forget_options = text.parse().map_err(Error::option)?,
            _ => self.read.set(name, text)?,
        }
        Ok(guard.check()?)
    }

    /// The source that a file of this name is of.
    pub fn source_for(&self, label: Option<&str>) -> Result<String, Error> {
        let source = self.source.clone().or_else(|| label.map(default_source));
        let source = source.ok_or_else(|| Error::option("a file with no name needs a `source`"))?;
        check_source(&source).map_err(|error| {
            Error::option(format_args!("give the source another name: {error}"))
        })?;
        Ok(source)
    }

    /// What [`set`](Self::set) has set, in words that stay the same when a later version adds options.
    /// Bookmarks hold a digest of it.
    pub(crate) fn as_given(&self) -> String {
        let guard = self.submit.guard;
        let guard = (guard != Guard::default()).then_some((guard.max_loss, guard.min_loss));
        let given = serde_json::json!([self.read.flags(), self.window, guard]).to_string();
        if self.forget_options { given + " forget_options" } else { given }
    }
}
