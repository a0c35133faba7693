//! Which page a position calls for.

use serde_json::value::RawValue;
use thalweg_log::Error;
use thalweg_store::{Commit, Store};
use thalweg_wire::Pattern;

use super::bootstrap::Token;
use crate::{Body, Cursor, Position, Proof, Request, scopes};

/// The part of a table that one page may draw on.
pub(super) struct View<'a> {
    pub(super) store: &'a dyn Store,
    pub(super) table: &'a str,
    pub(super) stream: String,
    pub(super) scopes: Vec<Pattern>,
    /// The first key and the scopes of each subscription that it is for.
    pub(super) served: Vec<(&'a str, Vec<Pattern>)>,
    pub(super) max_bytes: usize,
}

impl View<'_> {
    /// The first key that is wanted of one of its scopes.
    pub(super) fn first_key(&self, scope: &str) -> &str {
        let wanting = self.served.iter().filter(|(_, scopes)| scopes::contains(scopes, scope));
        wanting.map(|(first_key, _)| *first_key).min().unwrap_or_default()
    }

    /// The page, or `None` if `from` is not of this store's history. `writes` is for its proof.
    pub(super) async fn page(
        &self,
        request: &Request,
        from: Option<&Position>,
        head: i64,
        writes: Vec<bool>,
    ) -> Result<Option<(Body, Option<Proof>)>, Error> {
        let now = self.cursor_at(head).await?;
        let token = match from.map(|from| from.resume.as_deref()) {
            None => Some(Token::start(now)),
            Some(None) => None,
            Some(Some(text)) => match serde_json::from_str::<Token>(text) {
                Ok(token) => Some(token),
                Err(_) => return Ok(None),
            },
        };
        let cursor = from.map_or(now, |from| from.cursor);
        for claimed in [Some(cursor), token.as_ref().map(|token| token.seen)].into_iter().flatten()
        {
            if !(0..=head).contains(&claimed.offset)
                || self.cursor_at(claimed.offset).await? != claimed
            {
                return Ok(None);
            }
        }
        let page = match token {
            Some(token) if !token.is_scanned => self.rows(cursor, token).await?,
            // A cursor that is past `until` may be inside a commit, and must go on to its end.
            token => {
                let until = request.until.filter(|&until| until > cursor.offset);
                self.changes(cursor, token, until.map_or(head, |until| until.min(head))).await?
            }
        };
        let end = Position { cursor: now, resume: None };
        let mut proof = None;
        if request.wants_proof()
            && matches!(&page, Body::Page { next, is_whole: true, .. } if *next == end)
        {
            let checksums = match &request.verify_after {
                Some(after) => Some(self.checksums(after, head).await?),
                None => None,
            };
            proof = Some(Proof { writes, checksums });
        }
        // Had the store been restored meanwhile, the page could mix two histories.
        Ok((self.cursor_at(head).await? == now).then_some((page, proof)))
    }

    pub(super) async fn cursor_at(&self, offset: i64) -> Result<Cursor, Error> {
        Ok(Cursor { offset, tag: self.store.tag_at(&self.stream, offset).await? })
    }
}

pub(super) fn raw(json: Vec<u8>) -> Result<Box<RawValue>, Error> {
    Ok(serde_json::from_slice(&json).map_err(thalweg_wire::Error::from)?)
}

/// Rows are sent in the form of the commit that would have put them.
pub(super) fn events_of(rows: &Commit) -> Result<Vec<Box<RawValue>>, Error> {
    let mut events = Vec::new();
    rows.write_events(|event| raw(event.payload.to_vec()).map(|json| events.push(json)))?;
    Ok(events)
}
