//! The notices that a change of a source's record calls for.

use chrono::{DateTime, Utc};

use super::warnings::some_of;
use crate::{Notice, NoticeKind, SourceInfo, Trouble};

/// `contested` are the corrections that were not so `before`.
pub(super) fn between(
    before: &SourceInfo,
    after: &SourceInfo,
    contested: &[String],
    at: DateTime<Utc>,
) -> Vec<Notice> {
    let mut notices = Vec::new();
    let mut ended = Vec::new();
    let last_applied = after.applied.as_ref().map_or(0, |record| record.pass);
    match (&before.refused, &after.refused) {
        (Some(_), None) => ended.push(NoticeKind::Refused),
        // A source that stays broken has another refusal at each poll, and only the first is news. But one
        // that was never settled must not hide those that come after good passes.
        (Some(old), Some(new)) if new.pass <= old.pass || last_applied < old.pass => {}
        (_, Some(new)) => {
            let Trouble { kind, message } = Trouble::refused(new);
            notices.push(Notice::new(kind, &after.name, at, message));
        }
        (None, None) => {}
    }
    if !contested.is_empty() {
        let message = format!("the source has changed corrected readings: {}", some_of(contested));
        notices.push(Notice::new(NoticeKind::Contested, &after.name, at, message));
    } else if before.contested > 0 && after.contested == 0 {
        ended.push(NoticeKind::Contested);
    }
    if !ended.is_empty() {
        notices.push(Notice::recovered(&after.name, at, ended));
    }
    notices
}
