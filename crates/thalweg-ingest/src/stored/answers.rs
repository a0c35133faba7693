//! What passes with an idempotency key were answered, so that a repeat is answered the same.
//!
//! A row's key begins with its day. So the rows of today and yesterday cover the 24 hours for which a
//! key counts, and older ones are cleared from the front.

use serde::{Deserialize, Serialize};
use thalweg_log::engine::Clock;
use thalweg_store::{Changes, Commit, Scan, Store};

use super::{records, submit::Request};
use crate::{Error, Report, digest::Digest};

const TABLE: &str = "thalweg/answers";

#[derive(Serialize, Deserialize)]
struct Answer {
    content_digest: Option<String>,
    report: Report,
}

/// The request's key, apart from those of other sources and of appends.
fn key_of(Request { pass, options, .. }: Request<'_>) -> Option<String> {
    let mut digest = Digest::new("thalweg pass key 1");
    digest.text(&pass.source).text(options.idempotency_key.as_ref()?);
    Some(digest.finish(32))
}

fn day(clock: &Clock, days_ago: i64) -> String {
    format!("{:07}", clock.seconds() / 86_400 - days_ago)
}

/// The report of an earlier pass with the request's key, without its list of series.
pub(super) async fn find(
    store: &impl Store,
    clock: &Clock,
    request: Request<'_>,
) -> Result<Option<Report>, Error> {
    let Some(key) = key_of(request) else { return Ok(None) };
    for days_ago in [0, 1] {
        let scan = Scan::new(TABLE, &request.pass.source).only(&(day(clock, days_ago) + &key));
        if let (Some(Answer { content_digest, report }), _) = records::get(store, scan).await? {
            if content_digest != request.pass.content_digest {
                let why = "this idempotency key has been used for other content; give a new one";
                return Err(thalweg_wire::Error::Rejected(why.into()).into());
            }
            return Ok(Some(report));
        }
    }
    Ok(None)
}

/// Adds the request's key and its answer to `commit`. That holds for a pass that changes nothing too,
/// since its repeat may come after another pass, and would then undo that.
pub(super) async fn keep(
    store: &impl Store,
    clock: &Clock,
    request: Request<'_>,
    report: &Report,
    commit: &mut Commit,
) -> Result<(), Error> {
    let Some(key) = key_of(request) else { return Ok(()) };
    let source = &request.pass.source;
    let mut changes = Changes::new(TABLE, source)?;
    let expired = store.scan(Scan::new(TABLE, source).before(day(clock, 1))).await?;
    for (key, _) in expired.rows.iter() {
        changes.delete(key)?;
    }
    let content_digest = request.pass.content_digest.clone();
    let report = Report { series: Vec::new(), ..report.clone() };
    changes.put(&(day(clock, 0) + &key), &Answer { content_digest, report })?;
    commit.add(changes).idempotency_key(key)?;
    Ok(())
}
