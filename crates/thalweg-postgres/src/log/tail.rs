use std::collections::{BTreeSet, HashMap};

use thalweg_log::{
    Error, Tag,
    engine::{self, EventRef},
};
use tokio_postgres::Row;

use crate::{
    db::Db,
    error::Result,
    session::Session,
    statement::{Statement, only, sql},
    waking,
};

/// How much goes in one statement.
const INSERT_BYTES: usize = 4 << 20;

/// The end of the log, for a transaction that holds the head: numbers its events, and writes them.
pub(crate) struct Tail<'e> {
    pub(crate) head: i64,
    /// Unix seconds, read once the head was held.
    pub(crate) now: i64,
    created_at: i64,
    /// Each stream's last offset and ordinal.
    ends: HashMap<String, (i64, i64)>,
    new_streams: Vec<&'e str>,
    /// Each with its ordinal.
    events: Vec<(EventRef<'e>, i64)>,
}

impl<'e> Tail<'e> {
    /// The lock that every writer of the log takes last, and holds until it commits.
    pub(crate) const LOCK: &'static str = "SELECT FROM thalweg.head_lock FOR UPDATE";

    /// Takes the lock, and then looks up the head and the streams that may be written or asked about. The lock
    /// has a statement to itself, which would not see what committed while it waited.
    pub(crate) fn lock<'s>(db: &Db, streams: impl Iterator<Item = &'s str>) -> [Statement<'s>; 3] {
        let mut names = BTreeSet::new();
        streams.for_each(|name| _ = names.insert(name));
        [
            sql!(Self::LOCK),
            sql!(
                "SELECT head, created_at, thalweg.now_ms($1) / 1000 FROM thalweg.head()",
                db.clock()
            ),
            sql!(
                "SELECT name, last, ordinal FROM thalweg.streams AS s, thalweg.standing(s, $2)
                 WHERE name = ANY($1)",
                Vec::from_iter(names),
                i64::MAX,
            ),
        ]
    }

    /// From the answers to [`lock`](Self::lock).
    pub(crate) fn new([lock, head, ends]: &[Vec<Row>; 3]) -> Result<Self> {
        only(lock)?;
        let (held, ends) =
            (only(head)?, ends.iter().map(|end| (end.get(0), (end.get(1), end.get(2)))).collect());
        let (head, created_at, now): (_, i64, _) = (held.get(0), held.get(1), held.get(2));
        Ok(Self {
            head,
            now,
            created_at: created_at.max(now),
            ends,
            new_streams: Vec::new(),
            events: Vec::new(),
        })
    }

    pub(super) fn last_offset(&self, stream: &str) -> i64 {
        self.ends.get(stream).map_or(0, |end| end.0)
    }

    pub(crate) fn push(&mut self, event: EventRef<'e>) {
        let end = match self.ends.get_mut(event.stream) {
            Some(end) => end,
            None => {
                self.new_streams.push(event.stream);
                self.ends.entry(event.stream.to_owned()).or_default()
            }
        };
        self.head += 1;
        *end = (self.head, end.1 + 1);
        self.events.push((event, end.1));
    }

    /// Writes the events, and commits.
    pub(crate) async fn finish(self, mut session: Session<'_>) -> Result<()> {
        if self.events.is_empty() {
            return session.finish([]).await.map(drop);
        }
        if !self.new_streams.is_empty() {
            session
                .run([sql!(
                    "INSERT INTO thalweg.streams (name) SELECT unnest($1::text[])",
                    &self.new_streams
                )])
                .await?;
        }
        let (tag, mut rest) = (engine::random_tag().map_err(Error::from)?, &self.events[..]);
        loop {
            let (before, mut bytes) = (self.head - rest.len() as i64, 0);
            let fits = |(event, _): &&(EventRef<'_>, i64)| {
                let fits = bytes < INSERT_BYTES;
                bytes += event.payload.len() + event.stream.len() + 64;
                fits
            };
            let events;
            (events, rest) = rest.split_at(rest.iter().take_while(fits).count());
            let insert = self.insert(before, tag, events);
            if rest.is_empty() {
                let notice = waking::log_notice(session.db);
                return session.finish_and([insert], Some(notice)).await.map(drop);
            }
            session.run([insert]).await?;
        }
    }

    fn insert(&self, before: i64, tag: Tag, events: &[(EventRef<'e>, i64)]) -> Statement<'e> {
        let columns = events.iter().map(|(event, ordinal)| {
            (*ordinal, event.parent, event.stream, event.key, event.payload)
        });
        let (ordinals, parents, streams, keys, payloads): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
            columns.collect();
        sql!(
            "INSERT INTO thalweg.events
             SELECT $1 + n, ordinal, $2, $3, parent, stream, key, payload
             FROM unnest($4::bigint[], $5::bigint[], $6::text[], $7::text[], $8::bytea[])
             WITH ORDINALITY AS new (ordinal, parent, stream, key, payload, n)",
            before,
            self.created_at,
            tag.0,
            ordinals,
            parents,
            streams,
            keys,
            payloads,
        )
    }
}
