//! A change that is made on a replica, and what the store makes of it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Error, RESERVED_PREFIX, check_name, limits};

/// Changes to rows of one partition, which the store applies together and once, or not at all.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = SyncWrite))]
#[non_exhaustive]
pub struct Write {
    /// 32 random hexadecimal digits. The store applies no two writes with the same.
    pub id: String,
    /// The partition's table.
    pub table: String,
    /// The partition's scope.
    pub scope: String,
    /// In the order of their keys, with none twice.
    #[serde(deserialize_with = "limits::at_most::<{ limits::MAX_WRITE_ROWS }, _, _>")]
    pub rows: Vec<RowWrite>,
    /// What is meant, for a table whose rows only its own code may write. For readings it is a
    /// correction, as JSON.
    /// The rows' values are then only what the replica expects of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub intent: Option<String>,
    /// Who made it. A server that knows who sends it puts their name here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
    /// When, in Unix milliseconds by the replica's clock.
    pub made_at_ms: i64,
}

/// One row's part in a [`Write`]. Its values are JSON as text, so that they compare exactly, and `null`
/// differs from no row.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = SyncRowWrite))]
pub struct RowWrite {
    /// Its key.
    pub key: String,
    /// The value that the writer saw, unless there was no row.
    pub base: Option<String>,
    /// Its new value, unless it is deleted.
    pub value: Option<String>,
}

impl Write {
    /// A write with no intent and no author.
    pub fn new(
        id: String,
        table: String,
        scope: String,
        rows: Vec<RowWrite>,
        made_at_ms: i64,
    ) -> Self {
        Self { id, table, scope, rows, intent: None, author: None, made_at_ms }
    }

    /// About how many bytes it holds.
    pub fn bytes(&self) -> usize {
        let bytes = |json: &Option<String>| json.as_ref().map_or(0, String::len);
        let rows = self.rows.iter().map(|row| row.key.len() + bytes(&row.base) + bytes(&row.value));
        rows.sum::<usize>() + bytes(&self.intent)
    }

    /// Refuses one that no store would take.
    pub fn check(&self) -> Result<(), Error> {
        check_name("table name", &self.table)?;
        check_name("scope", &self.scope)?;
        self.author.iter().try_for_each(|author| check_name("author", author))?;
        self.rows.iter().try_for_each(|row| check_name("row key", &row.key))?;
        limits::check("the write", self.rows.len(), limits::MAX_WRITE_ROWS, "rows")?;
        limits::check("the write", self.bytes(), limits::MAX_WRITE_BYTES, "bytes")?;
        let problem =
            if self.id.len() != 32 || !self.id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
                "the id of a write must be 32 hexadecimal digits"
            } else if self.table.starts_with(RESERVED_PREFIX) {
                "a private table cannot be written to"
            } else if self.rows.is_empty() {
                "the write changes no row"
            } else if !self.rows.is_sorted_by(|earlier, later| earlier.key < later.key) {
                "the rows of a write must be in the order of their keys, with none twice"
            } else {
                return Ok(());
            };
        Err(Error::Rejected(problem.into()))
    }
}

/// What the store made of a [`Write`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = SyncVerdict))]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// It has been applied, just now or before.
    Applied,
    /// Nothing of it has. It may be sent again.
    Rejected(Rejection),
}

/// Why a [`Write`] was not applied.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = SyncRejection))]
#[non_exhaustive]
pub struct Rejection {
    /// `conflict`, `forbidden` or `invalid`.
    pub code: String,
    /// The same, for a person.
    pub reason: String,
    /// In a conflict, what the store has for each key that is not at its base: a value, or no row.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub found: BTreeMap<String, Option<String>>,
}

impl Verdict {
    /// The store has these in place of the write's bases.
    pub fn conflict(found: BTreeMap<String, Option<String>>) -> Self {
        let reason = "the store's value is not the one that the replica had".into();
        Self::Rejected(Rejection { code: "conflict".into(), reason, found })
    }

    /// The sender may not make the write.
    pub fn forbidden(reason: impl ToString) -> Self {
        Self::rejected("forbidden", reason)
    }

    /// The write makes no sense to the store as it is.
    pub fn invalid(reason: impl ToString) -> Self {
        Self::rejected("invalid", reason)
    }

    fn rejected(code: &str, reason: impl ToString) -> Self {
        let (code, reason) = (code.into(), reason.to_string());
        Self::Rejected(Rejection { code, reason, found: BTreeMap::new() })
    }
}
