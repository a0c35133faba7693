//! Passes from a sender who may write a source's readings, and may not read them.
//!
//! Nearly all of a report comes of comparing what was sent with what is stored. A count, the
//! difference between applied and unchanged, a pass's number and a warning each confirm a guess at a
//! value, and a digest or an approval's token lets guesses be tried at leisure. So what such a sender
//! is told is built here from a list of what is safe, and a field that a report gains stays out.

use serde::Serialize;

use crate::{Error, Pass, Report, SeriesInfo, SourceInfo, Span, Status, Target};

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
    #[doc(hidden)]
    #[must_use]
    pub fn withhold(self) -> Self {
        Self { name: self.name, settings: self.settings, withheld: true, ..Self::default() }
    }
}

impl SeriesInfo {
    /// Its name, which a sender needs so as to spell it as before.
    #[doc(hidden)]
    #[must_use]
    pub fn withhold(self) -> Self {
        Self { withheld: true, ..Self::new(self.name, 0) }
    }
}

/// Submits a pass for a sender who may read only the series for which `may_read` holds. Returns the
/// report, for the server's own use, and the receipt to answer with.
///
/// Whether a pass is refused depends on the instants that have readings, and never on their values.
#[doc(hidden)]
pub async fn submit_blind(
    target: &impl Target,
    mut pass: Pass,
    may_read: impl Fn(&str) -> bool,
) -> Result<(Report, Receipt), Error> {
    // Accepting a digest would confirm a guess at the content, so each is stale, right or wrong.
    let skipped = pass.skipped.iter().map(|skipped| &skipped.name);
    let unreadable: Vec<_> = skipped.filter(|name| !may_read(name)).cloned().collect();
    if !unreadable.is_empty() {
        return Err(Error::StaleDigests { series: unreadable });
    }

    // Whether anything was written shows in the time taken and in the log's offsets. Under a tolerance a
    // near guess writes nothing, so guesses could close in on a value. Without one, the first wrong
    // guess replaces it.
    let mut warnings = Vec::new();
    if pass.tolerance > 0.0 {
        pass.tolerance = 0.0;
        warnings.push(
            "every value is stored as sent: a tolerance is only for a token that may read the source"
                .to_owned(),
        );
    }
    pass.max_differences = 0;

    let report = target.submit(&pass).await?;
    let mut receipt = Receipt {
        status: Status::Accepted,
        source: pass.source,
        window: pass.window,
        warnings,
        reasons: Vec::new(),
        withheld: true,
    };
    if report.status == Status::Refused {
        receipt.status = Status::Refused;
        receipt.reasons.push(
            "it lacks too much of what is stored; whoever may read or approve the source is shown what"
                .to_owned(),
        );
    }
    Ok((report, receipt))
}
