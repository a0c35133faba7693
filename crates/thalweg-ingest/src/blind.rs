//! Passes from a sender who may write a source's readings, and may not read them.
//!
//! Nearly all of a report comes of comparing what was sent with what is stored. A count, the
//! difference between applied and unchanged, a pass's number and a warning each confirm a guess at a
//! value, and a digest or an approval's token lets guesses be tried at leisure. So what such a sender
//! is told is built here from a list of what is safe, and a field that a report gains stays out.

use serde::Serialize;

use crate::{Counts, Pass, Report, SeriesInfo, SourceInfo, Span, Status};

/// All that a sender who may not read a source is told of its pass.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Receipt {
    /// Accepted or refused.
    pub status: Status,
    /// The source's name.
    pub source: String,
    /// The span for which it spoke for the whole source.
    pub window: Option<Span>,
    /// What a person should know of what was sent.
    pub warnings: Vec<String>,
    /// If it was refused, that a guard did so.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<String>,
    /// The ids of the corrections that it made.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub corrections: Vec<String>,
    /// Always true, which tells it from a report.
    withheld: bool,
}

impl Report {
    /// The receipt that this was read from, if it is [withheld](Self::withheld).
    #[doc(hidden)]
    pub fn as_receipt(&self) -> Option<Receipt> {
        self.withheld.then(|| Receipt {
            status: self.status,
            source: self.source.clone(),
            window: self.window,
            warnings: self.warnings.clone(),
            reasons: self.reasons.clone(),
            corrections: self.corrections.clone(),
            withheld: true,
        })
    }
}

impl SourceInfo {
    /// What a sender needs to read its next file, and nothing of how earlier ones fared.
    #[must_use]
    #[doc(hidden)]
    pub fn withhold(self) -> Self {
        Self { name: self.name, settings: self.settings, withheld: true, ..Self::default() }
    }
}

impl SeriesInfo {
    /// Its names, which a sender needs so as to spell its columns as before.
    #[must_use]
    #[doc(hidden)]
    pub fn withhold(self) -> Self {
        Self { withheld: true, aliases: self.aliases, ..Self::new(self.name, 0) }
    }
}

/// The report to give such a sender of a pass. `lacks_too_much` is whether it was refused for that. Whether
/// its values were refused is not told, since that would confirm a guess at the stored ones.
pub(crate) fn withheld(pass: &Pass, lacks_too_much: bool) -> Report {
    let mut report = accepted(&pass.source);
    report.window = pass.window;
    if pass.tolerance > 0.0 {
        let warning = "every value is stored as sent: a tolerance is only for a token that may read the source";
        report.warnings.push(warning.to_owned());
    }
    report.reasons.clone_from(&pass.objections);
    if lacks_too_much {
        let reason = "it lacks too much of what is stored; whoever may read or approve the source is shown what";
        report.reasons.push(reason.to_owned());
    }
    if !report.reasons.is_empty() {
        report.status = Status::Refused;
    }
    report
}

/// The report that tells nothing.
pub(crate) fn accepted(source: &str) -> Report {
    Report { withheld: true, ..Report::new(Status::Accepted, source, None, Counts::default()) }
}
