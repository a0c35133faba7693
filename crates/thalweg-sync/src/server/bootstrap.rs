//! The pages of rows with which a subscription begins.
//!
//! Each page is read at a later moment than the one before, so together they may be of no state
//! that the table ever had. Replaying the changes from the pin mends that, but only once the replay
//! has passed the last of those moments. The token carries that moment, and lives until then.

use serde::{Deserialize, Serialize};
use thalweg_log::Error;
use thalweg_store::{Changes, Commit, Scan};

use super::{View, listing::Listing, view::events_of};
use crate::{Body, Cursor, Position, scopes};

/// What a partition costs of a page, so that a run of empty ones ends a page too.
const PARTITION_BYTES: usize = 64;

/// It only says where to go on. A forged one skips its sender's own rows, and shows no others.
#[derive(Serialize, Deserialize)]
pub(super) struct Token {
    /// The head just after the latest page was read.
    pub(super) seen: Cursor,
    pub(super) is_scanned: bool,
    /// The last scope read from, and the last key unless that was all of it.
    scope: String,
    key: Option<String>,
}

impl Token {
    pub(super) fn start(seen: Cursor) -> Self {
        Self { seen, is_scanned: false, scope: String::new(), key: None }
    }

    pub(super) fn text(&self) -> String {
        serde_json::json!(self).to_string()
    }
}

impl View<'_> {
    pub(super) async fn rows(&self, pin: Cursor, mut token: Token) -> Result<Body, Error> {
        let mut page = Filling { rows: Commit::new(), bytes_left: self.max_bytes.max(1) };
        token.is_scanned = self.fill(&mut page, &mut token).await?;
        token.seen = self.cursor_at(self.store.head().await?).await?;

        Ok(Body::Page {
            changes: events_of(&page.rows)?,
            next: Position { cursor: pin, resume: Some(token.text()) },
            is_whole: false,
        })
    }

    /// Moves the token on until the page is full. Returns whether it reached the end first.
    async fn fill(&self, page: &mut Filling, token: &mut Token) -> Result<bool, Error> {
        token.key.take_if(|_| !scopes::contains(&self.scopes, &token.scope));
        let mut listing = Listing::new(self, &token.scope);
        while page.bytes_left > 0 {
            if token.key.is_none() {
                let Some(partition) = listing.next().await? else { return Ok(true) };
                token.scope = partition.scope;
            }
            let (scan, first_key) =
                (Scan::new(self.table, &token.scope), self.first_key(&token.scope));
            let scan = match token.key.take() {
                Some(key) if *key >= *first_key => scan.after(key),
                _ => scan.from(first_key),
            };
            let scanned =
                self.store.scan(scan.max_rows(usize::MAX).max_bytes(page.bytes_left)).await?;
            page.bytes_left = page
                .bytes_left
                .saturating_sub(scanned.rows.bytes() + token.scope.len() + PARTITION_BYTES);
            token.key =
                scanned.rows.last().filter(|_| scanned.has_more).map(|(key, _)| key.to_owned());
            page.rows.add(Changes::of_stored(self.table, &token.scope, scanned.rows)?);
            if scanned.has_more {
                break;
            }
        }
        Ok(false)
    }
}

struct Filling {
    rows: Commit,
    bytes_left: usize,
}
