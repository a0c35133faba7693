//! How a file becomes a pass: the options of `thalweg ingest`, from a query or the configuration.

use std::{
    error::Error,
    io::{
        ErrorKind::{FileTooLarge, InvalidData, InvalidInput, UnexpectedEof},
        Read,
    },
};

use thalweg_api::{Code, Problem};
use thalweg_formats::{Finding, Options, Reader, Window, Zone};
use thalweg_ingest::{Guard, Pass};

use crate::app::App;

#[derive(Clone, Debug, Default)]
pub(crate) struct Recipe {
    options: Options,
    /// As text, since its zone may be one that the source remembers.
    window: Option<String>,
    guard: Guard,
    forget_options: bool,
}

/// Whose file it is.
pub(crate) struct Origin<'a> {
    pub(crate) source: &'a str,
    /// Whether the source's name is only the file's stem.
    pub(crate) is_named_by_file: bool,
    /// Whether its sender may read the source. If not, nothing may depend on a stored value, since a
    /// warning would then confirm a guess at it.
    pub(crate) sees_readings: bool,
}

pub(crate) struct ReadFile {
    pub(crate) pass: Pass,
    pub(crate) warnings: Vec<String>,
    pub(crate) findings: Vec<Finding>,
}

impl Recipe {
    pub(crate) fn names() -> Vec<String> {
        let own = ["window", "max_loss", "min_loss", "forget_options"].map(str::to_owned);
        Options::names().into_iter().chain(own).collect()
    }

    pub(crate) fn set(&mut self, name: &str, text: &str) -> Result<(), Box<dyn Error>> {
        match name {
            "window" => {
                self.window = Window::parse(text, Zone::UTC).map(|_| Some(text.to_owned()))?
            }
            "max_loss" => self.guard.max_loss = text.trim_end_matches('%').parse()?,
            "min_loss" => self.guard.min_loss = text.parse()?,
            "forget_options" => self.forget_options = text.parse()?,
            _ => self.options.set(name, text)?,
        }
        Ok(self.guard.check()?)
    }

    /// The options that are set, in words that do not change when a later version adds others.
    pub(crate) fn as_given(&self) -> String {
        let guard =
            (self.guard != Guard::default()).then_some((self.guard.max_loss, self.guard.min_loss));
        serde_json::json!([self.options.flags(), self.window, guard]).to_string()
    }

    /// This blocks.
    pub(crate) async fn read(
        &self,
        app: &App,
        origin: Origin<'_>,
        file: impl Read,
    ) -> Result<ReadFile, Problem> {
        let mut reader = Reader::new(origin.source, self.options.clone())
            .default_zone(app.config.zone)
            .named_by_file(origin.is_named_by_file)
            .recall(&app.target)
            .await?;
        if self.forget_options {
            reader = reader.forget_options();
        }
        let parsed = match origin.sees_readings {
            true => reader.read_for(&app.target, file, |_| {}).await,
            false => reader.read(file),
        };
        let mut parsed = parsed.map_err(unreadable)?;
        let warnings = std::mem::take(&mut parsed.warnings);
        let findings = std::mem::take(&mut parsed.findings);
        let window = Window::parse(self.window.as_deref().unwrap_or("file"), parsed.zone());
        let mut pass = window.and_then(|window| parsed.into_pass(window)).map_err(unreadable)?;
        pass.guard = self.guard;
        pass.stamp()?;
        Ok(ReadFile { pass, warnings, findings })
    }
}

fn unreadable(error: thalweg_formats::Error) -> Problem {
    match error {
        thalweg_formats::Error::Limit(error) => error.into(),
        // These come of the bytes, as from a broken archive. Any other failure of the disk may pass.
        thalweg_formats::Error::Io(cause)
            if !matches!(
                cause.kind(),
                InvalidData | InvalidInput | UnexpectedEof | FileTooLarge
            ) =>
        {
            Problem::new(Code::Unavailable, format!("cannot read the file: {cause}"))
        }
        _ => Problem::new(Code::UnreadableFile, error),
    }
}
