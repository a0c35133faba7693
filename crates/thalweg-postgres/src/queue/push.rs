use std::{
    collections::{BTreeSet, HashMap, HashSet},
    convert::Infallible,
};

use thalweg_feed::{
    Push, Pushed,
    engine::{Admission, Stage},
};
use thalweg_log::StorageErrorKind;

use super::keys;
use crate::{
    db::Db,
    error::{Fault, Result},
    session::Session,
    statement::{only, sql},
    waking,
};

/// What the feed has of the keys that a push names.
#[derive(Default)]
struct Found {
    keys: HashSet<String>,
    waiting: HashMap<String, i64>,
    /// Those that no unit has, in either way.
    unused: Vec<String>,
}

pub(super) async fn push(
    mut session: Session<'_>,
    feed: &str,
    units: &[Push],
) -> Result<Vec<Pushed>> {
    if units.is_empty() {
        return session.finish([]).await.map(|[]| Vec::new());
    }
    let name = || sql!("INSERT INTO thalweg.feeds VALUES ($1) ON CONFLICT DO NOTHING", feed);
    let keys = units.iter().flat_map(|push| [&push.key, &push.unique_key]).flatten();
    let keys = Vec::from_iter(keys.map(String::as_str).collect::<BTreeSet<_>>());
    let mut found = Found::default();
    if !keys.is_empty() {
        let isolation = sql!("SELECT current_setting('transaction_isolation')");
        let [isolation, ..] = session.run([isolation, name(), keys::lock(feed, &keys)]).await?;
        if !only(&isolation)?.get::<_, &str>(0).starts_with("read") {
            let cause =
                "a push with a key needs a READ COMMITTED transaction, to see the units before it";
            return Err(Fault::new(StorageErrorKind::Other, cause));
        }
        found = find(&mut session, feed, &keys).await?;
    }
    // As pushed at the time 0. The database adds its own.
    let Ok(admission) = Admission::of::<Infallible>(
        units,
        0,
        |key| Ok(found.keys.contains(key)),
        |unique_key| Ok(found.waiting.get(unique_key).copied()),
    );
    let columns = admission.new.iter().map(|(push, state)| {
        let Push { unit, key, unique_key, parent, .. } = push;
        let due_ms = state.due_ms.min(i64::MAX / 2);
        (due_ms, state.stage as i16, state.priority, &unit.id, &unit.body, key, unique_key, parent)
    });
    let (dues, stages, priorities, ids, bodies, own_keys, unique_keys, parents): (
        Vec<_>,
        Vec<_>,
        Vec<_>,
        Vec<_>,
        Vec<_>,
        Vec<_>,
        Vec<_>,
        Vec<&Option<i64>>,
    ) = columns.collect();
    let insert = sql!(
        "INSERT INTO thalweg.units (number, due_ms, attempts, fence, feed, stage, priority, id, body, key, unique_key, parent)
         SELECT nextval('thalweg.unit_numbers'),
            CASE WHEN stage > 0 AND due > 0 THEN due + (SELECT thalweg.now_ms($1)) ELSE due END, 0, 0, $2,
            stage, priority, id, body, key, unique_key, parent
         FROM unnest($3::bigint[], $4::smallint[], $5::smallint[], $6::text[], $7::bytea[], $8::text[], $9::text[], $10::bigint[])
            AS new (due, stage, priority, id, body, key, unique_key, parent)
         RETURNING number",
        session.db.clock(), feed, dues, stages, priorities, ids, bodies, own_keys, unique_keys, parents,
    );
    let db = session.db;
    let [_, numbers] = session.finish_and([name(), insert], Some(waking::feed_notice(db))).await?;
    if let Some(first) = numbers.first() {
        db.key_floors.raise(feed, found.unused, first.get(0));
    }
    Ok(admission.answer(|place| numbers[place].get(0)))
}

pub(super) async fn push_once(
    db: &Db,
    feed: &str,
    sender: &str,
    sequence: i64,
    units: &[Push],
) -> Result<bool> {
    // It locks the row even if it changes nothing, so one sender's pushes go one at a time.
    let raise = sql!(
        "INSERT INTO thalweg.senders AS had VALUES ($1, $2, $3)
         ON CONFLICT (feed, sender) DO UPDATE SET sequence = $3 WHERE had.sequence < $3 RETURNING 1",
        feed,
        sender,
        sequence,
    );
    let highest =
        sql!("SELECT sequence FROM thalweg.senders WHERE feed = $1 AND sender = $2", feed, sender);
    let mut session = db.write().await?;
    let [raised, highest] = session.run([raise, highest]).await?;
    push(session, feed, if raised.is_empty() { &[] } else { units }).await?;
    Ok(only(&highest)?.get::<_, i64>(0) == sequence)
}

async fn find(session: &mut Session<'_>, feed: &str, keys: &[&str]) -> Result<Found> {
    // With a plain `=`, the planner could look for a key's last unit by going through all the feed's.
    macro_rules! last_with {
        ($column:literal) => {
            concat!(
                "(SELECT number FROM thalweg.units WHERE feed = $1 AND ",
                $column,
                " = ANY(ARRAY[wanted]) AND number >= floor
                  ORDER BY ",
                $column,
                " DESC, number DESC LIMIT 1)"
            )
        };
    }
    let lasts = sql!(
        concat!(
            "SELECT wanted, ",
            last_with!("key"),
            ", ",
            last_with!("unique_key"),
            " FROM unnest($2::text[], $3::bigint[]) AS keys (wanted, floor)"
        ),
        feed,
        keys,
        session.db.key_floors.of(feed, keys),
    );
    let [lasts] = session.run([lasts]).await?;
    let (mut found, mut uniques) = (Found::default(), Vec::new());
    for row in &lasts {
        let (last, last_unique): (Option<i64>, Option<i64>) = (row.get(1), row.get(2));
        uniques.extend(last_unique);
        if last.is_some() {
            found.keys.insert(row.get(0));
        } else if last_unique.is_none() {
            found.unused.push(row.get(0));
        }
    }
    if uniques.is_empty() {
        return Ok(found);
    }
    // The lock keeps claims off the unit that stands for a duplicate. Otherwise it could run before the
    // application's transaction, which it is now meant to see, has committed.
    let stages: Vec<_> = Stage::ALL
        .into_iter()
        .filter(|stage| stage.is_waiting())
        .map(|stage| stage as i16)
        .collect();
    let waiting = sql!(
        "SELECT unique_key, number FROM thalweg.units WHERE stage + 0 = ANY($2::smallint[]) AND number = ANY($1)
         ORDER BY number FOR SHARE",
        uniques,
        stages,
    );
    let [waiting] = session.run([waiting]).await?;
    found.waiting = waiting.iter().map(|row| (row.get(0), row.get(1))).collect();
    Ok(found)
}
