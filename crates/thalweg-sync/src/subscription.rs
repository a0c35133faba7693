use serde::{Deserialize, Serialize};
use thalweg_log::Tag;
use thalweg_wire::{Pattern, SubscriptionCatchup};

use crate::{Cursor, Position, scopes};

/// What a replica stores of one subscription. Its JSON is part of the replica's format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Subscription {
    id: String,
    table: String,
    pub(crate) scopes: Vec<Pattern>,
    /// `None` until a server has answered.
    pub(crate) effective: Option<Vec<Pattern>>,
    pub(crate) reason_code: Option<String>,
    pub(crate) phase: Phase,
    /// The store that its rows are from, once one has sent it a page and said so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) store: Option<Tag>,
    /// How many days back it reaches, if it is limited to recent rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    recent_days: Option<u32>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    first_key: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    /// Its bootstrap has yet to begin.
    Fresh,
    /// Its rows are being gathered out of sight.
    Staged {
        position: Position,
        is_whole: bool,
    },
    /// Its rows are those at `cursor`. What lies between that and `fetched` is part of a commit,
    /// and is held out of sight. All live subscriptions of a table have the same two.
    Live {
        cursor: Cursor,
        fetched: Cursor,
    },
    Revoked {
        offset: i64,
    },
    Failed {
        offset: i64,
    },
}

impl Subscription {
    /// A subscription that has pulled nothing yet.
    pub fn new(id: impl Into<String>, table: impl Into<String>, scopes: Vec<Pattern>) -> Self {
        Self {
            id: id.into(),
            table: table.into(),
            scopes,
            effective: None,
            reason_code: None,
            phase: Phase::Fresh,
            store: None,
            recent_days: None,
            first_key: String::new(),
        }
    }

    /// Its id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Its table.
    pub fn table(&self) -> &str {
        &self.table
    }

    /// The scopes that it asks for.
    pub fn scopes(&self) -> &[Pattern] {
        &self.scopes
    }

    /// The scopes that it was last granted, whose rows the replica keeps for it.
    pub fn effective_scopes(&self) -> &[Pattern] {
        self.effective.as_deref().unwrap_or_default()
    }

    /// Whether the replica keeps the rows of `scope` for it.
    pub fn holds(&self, scope: &str) -> bool {
        scopes::contains(self.effective_scopes(), scope)
    }

    /// The [store](crate::Server::store_id) that its rows are from, once that is known.
    pub fn store(&self) -> Option<Tag> {
        self.store
    }

    /// How many days back it reaches, if it is limited to recent rows.
    pub fn recent_days(&self) -> Option<u32> {
        self.recent_days
    }

    /// Records that limit. Whoever has a clock turns it into the key to [start at](Self::start_at).
    #[doc(hidden)]
    pub fn set_recent_days(&mut self, days: Option<u32>) {
        self.recent_days = days;
    }

    /// It holds no row whose key is before this. Unless it is limited, that is the empty text.
    pub fn first_key(&self) -> &str {
        &self.first_key
    }

    /// Moves its first key. If that is back, it wants more, and starts anew.
    #[doc(hidden)]
    pub fn start_at(&mut self, key: &str) {
        if key < self.first_key() && (self.is_live() || self.is_staged()) {
            self.reset("scopes_changed");
        }
        key.clone_into(&mut self.first_key);
    }

    /// The first key of `scope` that any of these holds, unless none holds the scope.
    #[doc(hidden)]
    pub fn first_key_of<'a>(
        all: impl IntoIterator<Item = &'a Self>,
        scope: &str,
    ) -> Option<&'a str> {
        all.into_iter().filter(|one| one.holds(scope)).map(Self::first_key).min()
    }

    /// Whether rows that were staged for it are still of use.
    pub fn is_staged(&self) -> bool {
        matches!(self.phase, Phase::Staged { .. })
    }

    /// Whether part of a commit is being held for it.
    pub fn is_inside_commit(&self) -> bool {
        matches!(self.phase, Phase::Live { cursor, fetched } if cursor != fetched)
    }

    /// Subscribes again. One that was revoked or failed starts anew, as does one that now wants
    /// more.
    pub fn resubscribe(&mut self, scopes: Vec<Pattern>) {
        if !self.is_active() {
            (self.phase, self.reason_code) = (Phase::Fresh, None);
        } else if self.phase != Phase::Fresh && !scopes::includes(&self.scopes, &scopes) {
            self.reset("scopes_changed");
        }
        self.scopes = scopes;
    }

    /// Starts anew from whichever store answers next. Its rows stay until they are replaced.
    pub fn start_over(&mut self, reason_code: &str) {
        self.reset(reason_code);
        self.store = None;
    }

    /// How far it has caught up.
    pub fn catchup(&self) -> SubscriptionCatchup {
        let is_live = self.is_live();
        let status = match self.phase {
            Phase::Revoked { .. } => "revoked",
            Phase::Failed { .. } => "failed",
            _ => "active",
        };
        SubscriptionCatchup::Known {
            id: self.id.clone(),
            table: self.table.clone(),
            status: status.to_owned(),
            cursor: self.offset(),
            // It also counts as held while the rows wait to meet those of the other subscriptions.
            has_resume_token: self.is_staged(),
            bootstrap_complete: is_live,
            known_pending_pages: self.is_active() && !is_live,
            effective_scopes: self.effective.as_ref().map(|scopes| serde_json::json!(scopes)),
            reason_code: self.reason_code.clone(),
        }
    }

    pub(crate) fn is_live(&self) -> bool {
        matches!(self.phase, Phase::Live { .. })
    }

    /// Whether it has been neither revoked nor failed.
    pub fn is_active(&self) -> bool {
        !matches!(self.phase, Phase::Revoked { .. } | Phase::Failed { .. })
    }

    pub(crate) fn offset(&self) -> i64 {
        match self.phase {
            Phase::Fresh => -1,
            Phase::Staged { position: Position { cursor, .. }, .. }
            | Phase::Live { cursor, .. } => cursor.offset,
            Phase::Revoked { offset } | Phase::Failed { offset } => offset,
        }
    }

    pub(crate) fn reset(&mut self, reason_code: &str) {
        (self.phase, self.reason_code) = (Phase::Fresh, Some(reason_code.to_owned()));
    }
}
