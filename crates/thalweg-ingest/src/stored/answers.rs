//! What passes with an idempotency key were answered, so that a repeat is answered the same.
//!
//! A row's key begins with its day. So the rows of today and yesterday cover the 24 hours for which a
//! key counts, and older ones are cleared from the front.

use serde::{Deserialize, Serialize};
use thalweg_log::engine::Clock;
use thalweg_store::{Changes, Commit, Scan, Store};

use super::records;
use crate::{Error, Report, digest::Digest, error::rejected};

const TABLE: &str = "thalweg/answers";
/// As many as are sure to fit in a row.
const MAX_KEPT_IDS: usize = 400;

#[derive(Serialize, Deserialize)]
struct Answer {
    content_digest: Option<String>,
    report: Report,
}

/// A request that has an idempotency key.
pub(super) struct Keyed<'a> {
    source: &'a str,
    /// Its key, apart from those of other sources and of appends.
    key: String,
    content_digest: Option<String>,
}

fn day(clock: &Clock, days_ago: i64) -> String {
    format!("{:07}", clock.seconds() / 86_400 - days_ago)
}

impl<'a> Keyed<'a> {
    pub(super) fn new(source: &'a str, key: &str, content_digest: Option<String>) -> Self {
        let mut digest = Digest::new("thalweg pass key 1");
        digest.text(source).text(key);
        Self { source, key: digest.finish(32), content_digest }
    }

    /// The report of an earlier request with its key, without the list of series.
    pub(super) async fn find(
        &self,
        store: &dyn Store,
        clock: &Clock,
    ) -> Result<Option<Report>, Error> {
        for days_ago in [0, 1] {
            let scan = Scan::new(TABLE, self.source).only(&(day(clock, days_ago) + &self.key));
            if let (Some(Answer { content_digest, report }), _) = records::get(store, scan).await? {
                if content_digest != self.content_digest {
                    let why =
                        "this idempotency key has been used for other content; give a new one";
                    return Err(rejected(why));
                }
                return Ok(Some(report));
            }
        }
        Ok(None)
    }

    /// Adds its key and its answer to `commit`. That holds for a pass that changes nothing too, since its
    /// repeat may come after another pass, and would then undo that.
    pub(super) async fn keep(
        &self,
        store: &dyn Store,
        clock: &Clock,
        report: &Report,
        commit: &mut Commit,
    ) -> Result<(), Error> {
        let mut changes = Changes::new(TABLE, self.source)?;
        let expired = store.scan(Scan::new(TABLE, self.source).before(day(clock, 1))).await?;
        for (key, _) in expired.rows.iter() {
            changes.delete(key)?;
        }
        let mut report = Report { series: Vec::new(), ..report.clone() };
        report.corrections.truncate(MAX_KEPT_IDS);
        let answer = Answer { content_digest: self.content_digest.clone(), report };
        changes.put(&(day(clock, 0) + &self.key), &answer)?;
        commit.add(changes).idempotency_key(&self.key)?;
        Ok(())
    }
}
