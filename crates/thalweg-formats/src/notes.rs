use serde::Serialize;

/// One thing that was decided about a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What it is about, such as "delimiter".
    pub topic: &'static str,
    /// What was decided.
    pub choice: String,
    /// Why.
    pub reason: String,
}

/// What each stage has to say for itself.
#[derive(Default)]
pub(crate) struct Notes {
    pub(crate) findings: Vec<Finding>,
    pub(crate) warnings: Vec<String>,
}

impl Notes {
    pub(crate) fn found(
        &mut self,
        topic: &'static str,
        choice: impl Into<String>,
        reason: impl Into<String>,
    ) {
        self.findings.push(Finding { topic, choice: choice.into(), reason: reason.into() });
    }

    pub(crate) fn warn(&mut self, warning: impl Into<String>) {
        self.warnings.push(warning.into());
    }
}
