use serde::{Deserialize, Serialize};
use thalweg_wire::{Pattern, check_name};

use crate::Error;

/// What to do with the messages that meet some conditions. It sees a message's subject, key and
/// size, so its verdict is the same wherever it is asked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Rule {
    /// Its name.
    pub name: String,
    /// What becomes of a message that it matches.
    pub action: Action,
    /// The subjects that it is about.
    #[serde(default = "Pattern::all")]
    pub subject: Pattern,
    /// If set, it is only about messages that have a key, and one that matches.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<Pattern>,
    /// The fewest bytes of payload that it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min_size: Option<u64>,
    /// The most bytes of payload that it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_size: Option<u64>,
}

/// What a [`Rule`] does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = RuleAction))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Action {
    /// Parks the message until someone releases or drops it.
    Hold,
    /// Sends it to this feed instead.
    Divert(String),
}

impl Rule {
    /// A rule that matches every message, until its conditions are set.
    pub fn new(name: impl Into<String>, action: Action) -> Self {
        Self {
            name: name.into(),
            action,
            subject: Pattern::all(),
            key: None,
            min_size: None,
            max_size: None,
        }
    }

    /// Fails if it has a bad name, or could never match.
    pub fn check(&self) -> Result<(), Error> {
        check_name("rule name", &self.name)?;
        if let Action::Divert(feed) = &self.action {
            check_name("feed name", feed)?;
        }
        if let (Some(least), Some(most)) = (self.min_size, self.max_size)
            && least > most
        {
            let why =
                format!("rule {:?} matches nothing: no size is from {least} to {most}", self.name);
            return Err(thalweg_wire::Error::Rejected(why).into());
        }
        Ok(())
    }

    /// Whether a message meets all its conditions.
    pub fn matches(&self, subject: &str, key: Option<&str>, size: u64) -> bool {
        self.subject.matches(subject)
            && self.key.as_ref().is_none_or(|pattern| key.is_some_and(|key| pattern.matches(key)))
            && (self.min_size.unwrap_or(0)..=self.max_size.unwrap_or(u64::MAX)).contains(&size)
    }
}
