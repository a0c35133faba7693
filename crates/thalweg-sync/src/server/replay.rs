//! The pages of changes that follow a cursor.

use thalweg_log::{Error, Pattern, Read};
use thalweg_store::{ChangeEvent, Changes};

use super::{
    View,
    bootstrap::Token,
    view::{events_of, raw},
};
use crate::{Body, Cursor, Position, scopes};

impl View<'_> {
    /// The changes after `from`, up to the offset `until`. The page ends with a commit if it can.
    pub(super) async fn changes(
        &self,
        from: Cursor,
        token: Option<Token>,
        until: i64,
    ) -> Result<Body, Error> {
        let until = token.iter().map(|token| token.seen.offset).fold(until, i64::max);
        let read =
            Read::new(Pattern::exact(&self.stream)?).after(from.offset).max_bytes(self.max_bytes);
        let page = self.store.read(read.max_events(usize::MAX)).await?;

        // Other scopes' changes count towards the page too, so that its cost is bounded.
        let (mut changes, mut last_end, mut is_inside_commit) = (Vec::new(), None, false);
        for event in page.events.into_iter().filter(|event| event.offset <= until) {
            let parsed = ChangeEvent::parse(&event.payload)?;
            is_inside_commit = !parsed.ends_commit();
            if scopes::contains(&self.scopes, parsed.scope()) {
                match self.first_key(parsed.scope()) {
                    "" => changes.push(raw(event.payload)?),
                    first_key => {
                        changes.extend(events_of(&self.rows_from(first_key, &parsed)?.into())?)
                    }
                }
            }
            if !is_inside_commit {
                last_end = Some((event.offset, changes.len()));
            }
        }
        let mut offset = page.next.offset.min(until);
        if let Some((end, count)) = last_end.filter(|_| is_inside_commit) {
            (offset, is_inside_commit) = (end, false);
            changes.truncate(count);
        }

        let token = token.filter(|token| is_inside_commit || offset < token.seen.offset);
        let next = Position {
            cursor: self.cursor_at(offset).await?,
            resume: token.as_ref().map(Token::text),
        };
        Ok(Body::Page { changes, next, is_whole: !is_inside_commit })
    }

    fn rows_from(&self, first_key: &str, event: &ChangeEvent<'_>) -> Result<Changes, Error> {
        let mut changes = Changes::new(self.table, event.scope())?;
        for (key, value) in event.rows().filter(|(key, _)| *key >= first_key) {
            changes.set_json(key, value)?;
        }
        Ok(changes)
    }
}
