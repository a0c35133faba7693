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
    /// Always true, which tells it from a report.
    withheld: bool,
}

impl Report {
    /// The receipt that this was read from, if it is [withheld](Self::withheld).
    pub fn as_receipt(&self) -> Option<Receipt> {
        self.withheld.then(|| Receipt {
            status: self.status,
            source: self.source.clone(),
            window: self.window,
            warnings: self.warnings.clone(),
            reasons: self.reasons.clone(),
            withheld: true,
        })
    }
}

impl SourceInfo {
    /// What a sender needs to read its next file, and nothing of how earlier ones fared.
    #[must_use]
    pub fn withhold(self) -> Self {
        Self { name: self.name, settings: self.settings, withheld: true, ..Self::default() }
    }
}

impl SeriesInfo {
    /// Its name, which a sender needs so as to spell it as before.
    #[must_use]
    pub fn withhold(self) -> Self {
        Self { withheld: true, ..Self::new(self.name, 0) }
    }
}

/// The report to give such a sender of a pass that ended as `status`.
pub(crate) fn withheld(pass: &Pass, status: Status) -> Report {
    let mut report = Report::new(Status::Accepted, &pass.source, pass.window, Counts::default());
    report.withheld = true;
    if pass.tolerance > 0.0 {
        let warning = "every value is stored as sent: a tolerance is only for a token that may read the source";
        report.warnings.push(warning.to_owned());
    }
    if status == Status::Refused {
        let reason = "it lacks too much of what is stored; whoever may read or approve the source is shown what";
        report.status = Status::Refused;
        report.reasons.push(reason.to_owned());
    }
    report
}
