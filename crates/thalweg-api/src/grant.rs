use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use thalweg_wire::Pattern;

use crate::{Code, Problem};

/// What a [`Grant`] lets its holder do, to the names that its pattern matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Action {
    /// Read the events of streams, keep consumers on them, and read the readings of series.
    Read,
    /// Publish to streams, and push to feeds.
    Publish,
    /// Send passes for sources, under guards no looser than their own.
    Ingest,
    /// Decide on the refused passes of sources, take their passes back, and set their guards.
    Approve,
    /// Correct and describe series. A source's name stands for all its series.
    Correct,
    /// Push, claim and settle the units of feeds, and list their dead letters.
    Work,
    /// Pull the rows of scopes, in any table, into a replica.
    Sync,
    /// Send a replica's writes to the rows of scopes, in any table but the readings.
    Write,
    /// Watch streams without their payloads.
    Tap,
    /// All of the above, and trim, pin, redrive, purge, rename and delete. On `*`, also routes and tokens.
    Admin,
}

const WORDS: [(Action, &str); 10] = [
    (Action::Read, "read"),
    (Action::Publish, "publish"),
    (Action::Ingest, "ingest"),
    (Action::Approve, "approve"),
    (Action::Correct, "correct"),
    (Action::Work, "work"),
    (Action::Sync, "sync"),
    (Action::Write, "write"),
    (Action::Tap, "tap"),
    (Action::Admin, "admin"),
];

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(WORDS[*self as usize].1)
    }
}

/// An action and a pattern, written `read:weir/*`. An action alone is for every name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Grant {
    action: Action,
    pattern: Pattern,
}

impl Grant {
    /// A grant of `action` on the names that `pattern` matches.
    pub fn new(action: Action, pattern: Pattern) -> Self {
        Self { action, pattern }
    }

    /// Whether it is for `action`, as one for [`Action::Admin`] always is.
    pub fn allows(&self, action: Action) -> bool {
        self.action == action || self.action == Action::Admin
    }

    /// What it lets its holder do.
    pub fn action(&self) -> Action {
        self.action
    }

    /// The names that it is for.
    pub fn pattern(&self) -> &Pattern {
        &self.pattern
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.action, self.pattern)
    }
}

impl FromStr for Grant {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let (word, pattern) = text.split_once(':').unwrap_or((text, "*"));
        let Some(&(action, _)) = WORDS.iter().find(|(_, known)| *known == word) else {
            let words = WORDS.map(|(_, word)| word).join(", ");
            let detail = format!("a grant is ACTION:PATTERN, and its action is one of {words}");
            return Err(Problem::new(Code::Invalid, detail));
        };
        if let (Action::Ingest | Action::Approve, Some((source, _))) =
            (action, pattern.split_once('/'))
        {
            let detail =
                format!("{word} is granted by source, which holds no \"/\": try {word}:{source}");
            return Err(Problem::new(Code::Invalid, detail));
        }
        Ok(Self::new(action, pattern.parse()?))
    }
}

impl TryFrom<String> for Grant {
    type Error = Problem;

    fn try_from(text: String) -> Result<Self, Problem> {
        text.parse()
    }
}

impl From<Grant> for String {
    fn from(grant: Grant) -> Self {
        grant.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grant_reads_back_and_one_that_could_match_nothing_is_refused() {
        for (action, word) in WORDS {
            assert_eq!(word.parse(), Ok(Grant::new(action, Pattern::all())));
            let text = format!("{word}:a:b*");
            assert_eq!(text.parse::<Grant>().unwrap().to_string(), text);
        }
        for (text, cause) in
            [("raed:*", "one of"), ("read:", "empty"), ("ingest:weir/*", "ingest:weir")]
        {
            assert!(text.parse::<Grant>().unwrap_err().detail.contains(cause));
        }
    }
}
