use std::str::FromStr;

use thalweg_formats::{Described, Options, Window, Zone, parse_period, parse_span};
use thalweg_ingest::{Guard, Span, SubmitOptions, check_source};

use crate::{At, Error, naming::default_source};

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
    /// Rows before this time, in the source's zone, are left out.
    pub from: Option<String>,
    /// And so are those from this time on.
    pub to: Option<String>,
    /// When its source published it. By default, it takes effect when it is stored.
    pub at: Option<At>,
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
    #[doc(hidden)]
    pub const OF_THE_PASS: &[Described] = &[
        Described::new(
            "window",
            "file|all|FROM..TO|none",
            "The period for which the file is all that the source has. TO is outside it; none only \
             adds [default: file]",
        ),
        Described::new(
            "at",
            "DATE|name|mtime",
            "When the source published it, for reading as of a date: this time, the date in the file's \
             name, or when the file was last written [default: now]",
        ),
        Described::new("from", "TIME", "Leave out the rows before this time"),
        Described::new("to", "TIME", "Leave out the rows from this time on"),
    ];

    /// The options that [`set`](Self::set) takes for the pass's [`Guard`].
    #[doc(hidden)]
    pub const OF_THE_GUARD: &[Described] = &[
        Described::new(
            "max_loss",
            "PERCENT",
            "Refuse a pass in which a series, or the source, loses more than this share of its readings \
             in the window [default: 15]",
        ),
        Described::new(
            "min_loss",
            "COUNT",
            "... but only if it loses at least this many [default: 5]",
        ),
        Described::new(
            "max_gap",
            "HOURS",
            "Refuse a pass in which a series loses that many in a row, over longer than this [default: \
             24, or any if --max-loss is above 15]",
        ),
        Described::new(
            "guard_values",
            "true|false",
            "Refuse a pass that moves most of a series far beyond its scale, or only brings back old \
             values [default: true]",
        ),
        Described::new(
            "never_withdraw",
            "",
            "Only add and change readings, from now on, as when each file is one batch of results",
        ),
    ];

    /// The options that [`set`](Self::set) takes for reading a file.
    #[doc(hidden)]
    pub fn of_reading() -> impl Iterator<Item = &'static Described> {
        Options::DESCRIBED.iter().chain([&FORGET_OPTIONS])
    }

    /// Every option that [`set`](Self::set) takes.
    #[doc(hidden)]
    pub fn described() -> impl Iterator<Item = &'static Described> {
        Self::of_reading().chain(Self::OF_THE_PASS).chain(Self::OF_THE_GUARD)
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
            "at" => self.at = Some(text.parse()?),
            "from" | "to" => {
                parse_period(text, Zone::UTC)?;
                *(if name == "from" { &mut self.from } else { &mut self.to }) =
                    Some(text.to_owned());
            }
            "max_loss" => guard.max_loss = parsed(text.trim_end_matches('%'))?,
            "min_loss" => guard.min_loss = parsed(text)?,
            "max_gap" => {
                let advice = |_| Error::option("it is a number of hours, such as 48");
                guard.max_gap = parsed(text.trim_end_matches('h')).map_err(advice)?;
            }
            "guard_values" => guard.guard_values = parsed(text)?,
            "never_withdraw" => guard.never_withdraw = parsed(text)?,
            "forget_options" => self.forget_options = text.parse().map_err(Error::option)?,
            _ => self.read.set(name, text)?,
        }
        Ok(guard.check()?)
    }

    /// The source that a file of this name is of.
    pub fn source_for(&self, label: Option<&str>) -> Result<String, Error> {
        let source = self.source.clone().or_else(|| label.map(default_source));
        let source = source
            .ok_or_else(|| Error::option("a frame, or a file with no name, needs a `source`"))?;
        check_source(&source).map_err(|error| {
            Error::option(format_args!("give the source another name: {error}"))
        })?;
        Ok(source)
    }

    /// What [`set`](Self::set) has set, in words that stay the same when a later version adds options.
    /// Bookmarks hold a digest of it.
    pub(crate) fn as_given(&self) -> String {
        let Guard { max_loss, min_loss, .. } = self.submit.guard;
        let loss = Some((max_loss.unwrap_or(15.0), min_loss.unwrap_or(5)))
            .filter(|loss| *loss != (15.0, 5));
        let mut given = serde_json::json!([self.read.flags(), self.window, loss]).to_string();
        if self.forget_options {
            given += " forget_options";
        }
        // The other guards are left out, since they change nothing of a file that was accepted.
        if self.from.is_some() || self.to.is_some() {
            given += &serde_json::json!([self.from, self.to]).to_string();
        }
        given
    }

    /// The span outside which rows are left out, if there is one.
    pub(crate) fn kept(&self, zone: Zone) -> Result<Option<Span>, Error> {
        let [from, to] = [&self.from, &self.to].map(|time| time.as_deref().unwrap_or_default());
        match parse_span(&format!("{from}..{to}"), zone)? {
            span if span.from >= span.to => {
                Err(Error::option("--from must come before --to, which is the first time left out"))
            }
            span => Ok(Some(span).filter(|span| *span != Span::ALL)),
        }
    }
}

fn parsed<T: FromStr<Err: ToString>>(text: &str) -> Result<Option<T>, Error> {
    text.parse().map(Some).map_err(Error::option)
}
