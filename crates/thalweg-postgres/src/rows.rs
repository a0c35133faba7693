//! The store's rows in SQL.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    convert::Infallible,
    ops::Bound,
};

use thalweg_log::{StreamEvent, engine::EventRef};
use thalweg_store::{
    Changes, Checksum, Commit, CommitError, Committed, Partition, Partitions, Revision, RowPage,
    Scan,
};

use crate::{
    db::Db,
    error::Result,
    log::{Tail, keys, plan_consumer},
    session::Session,
    statement::{only, sql},
    text,
};

/// How much goes in one statement.
const WRITE_BYTES: usize = 2 << 20;

/// Changes that are yet to be written.
#[derive(Default)]
struct Pending<'c> {
    /// Each row's last change, by partition and key. One statement may not touch a row twice.
    rows: BTreeMap<(i64, &'c str), Option<&'c str>>,
    /// Of the commit's partitions, as written so far.
    checksums: BTreeMap<i64, Checksum>,
    /// The partitions in which no change can replace a row, so that none need be looked for.
    fresh: HashSet<i64>,
}

pub(crate) async fn commit(db: &Db, commit: &Commit) -> Result<Result<Committed, CommitError>> {
    // Made first, since a large commit would otherwise idle in its transaction for too long.
    let mut events = Vec::new();
    let Ok(()) = commit.write_events(|event| {
        events.push(event.at(0, 0));
        Ok::<_, Infallible>(())
    });
    let committed = apply(db, commit, &events).await?;
    if committed.as_ref().is_ok_and(|committed| committed.repeated) {
        // What the first one wrote can show before any standby has it. A commit that takes a lock waits for them.
        db.write().await?.finish([sql!(Tail::LOCK)]).await?;
    }
    Ok(committed)
}

/// Locks the consumer first, then partitions in the order of their names, and the head last, so that no
/// two commits deadlock. Returning early rolls back.
async fn apply(
    db: &Db,
    commit: &Commit,
    events: &[StreamEvent],
) -> Result<Result<Committed, CommitError>> {
    let mut session = db.write().await?;
    let mut consumer_write = Ok(None);
    if let Some((consumer, change)) = commit.consumer_change() {
        consumer_write = plan_consumer(&mut session, consumer, change).await?;
    }
    let partitions = lock_partitions(&mut session, commit).await?;

    // Asked before any check, since a commit that is sent again finds what it changed the first time.
    // If that first one was still under way, the locks above have waited for it.
    if let Some(repeated) = recall(&mut session, commit).await? {
        return Ok(Ok(repeated));
    }
    if let Err(conflict) = partitions.iter().try_for_each(|one| one.changes.check(one.revision)) {
        return Ok(Err(conflict));
    }
    if let Some(write) = consumer_write? {
        session.run([write]).await?;
    }
    write_rows(&mut session, &partitions).await?;
    append_and_finish(session, commit, events).await.map(Ok)
}

struct Locked<'c> {
    changes: &'c Changes,
    id: i64,
    /// From before this commit.
    revision: Revision,
    checksum: Checksum,
}

/// Also raises the revisions of those that change.
async fn lock_partitions<'c>(
    session: &mut Session<'_>,
    commit: &'c Commit,
) -> Result<Vec<Locked<'c>>> {
    let rise = |changes: &Changes| i64::from(!changes.is_empty());
    let lock = sql!(
        "INSERT INTO thalweg.partitions (table_name, scope, revision)
         SELECT * FROM unnest($1::text[], $2::text[], $3::bigint[])
         ON CONFLICT (table_name, scope) DO UPDATE SET revision = partitions.revision + excluded.revision
         RETURNING table_name, scope, id, revision, checksum",
        commit.partitions().map(Changes::table).collect::<Vec<_>>(),
        commit.partitions().map(Changes::scope).collect::<Vec<_>>(),
        commit.partitions().map(rise).collect::<Vec<_>>(),
    );
    let [rows] = session.run([lock]).await?;
    let found: HashMap<(&str, &str), _> =
        rows.iter().map(|row| ((row.get(0), row.get(1)), row)).collect();
    let locked = |changes: &'c Changes| {
        let row = found[&(changes.table(), changes.scope())];
        let revision = Revision(row.get::<_, i64>(3) - rise(changes));
        Locked { changes, id: row.get(2), revision, checksum: Checksum(row.get(4)) }
    };
    Ok(commit.partitions().map(locked).collect())
}

async fn recall(session: &mut Session<'_>, commit: &Commit) -> Result<Option<Committed>> {
    let Some(key) = commit.get_idempotency_key() else { return Ok(None) };
    let [rows] = session.run([keys::recall(session.db, vec![key])]).await?;
    Ok(keys::known(&rows).remove(key).map(Committed::repeated))
}

async fn write_rows(session: &mut Session<'_>, partitions: &[Locked<'_>]) -> Result<()> {
    let mut pending = Pending::default();
    let mut bytes = 0;
    for partition in partitions.iter().filter(|one| !one.changes.is_empty()) {
        pending.checksums.insert(partition.id, partition.checksum);
        if partition.revision == Revision(0) && partition.changes.is_in_order() {
            pending.fresh.insert(partition.id);
        }
        for (key, value) in partition.changes.iter() {
            pending.rows.insert((partition.id, key), value);
            bytes += key.len() + value.map_or(0, str::len) + 16;
            if bytes >= WRITE_BYTES {
                write(session, &mut pending).await?;
                bytes = 0;
            }
        }
    }
    write(session, &mut pending).await?;
    set_checksums(session, pending.checksums).await
}

async fn set_checksums(
    session: &mut Session<'_>,
    checksums: BTreeMap<i64, Checksum>,
) -> Result<()> {
    let (ids, sums): (Vec<_>, Vec<_>) = checksums.into_iter().map(|(id, sum)| (id, sum.0)).unzip();
    // Without the second condition, the join could be planned to read the whole table.
    let update = sql!(
        "UPDATE thalweg.partitions SET checksum = new.sum FROM unnest($1::bigint[], $2::bigint[]) AS new (of, sum)
         WHERE id = new.of AND id = ANY($1)",
        ids, sums,
    );
    session.run([update]).await.map(drop)
}

/// For the migration that adds checksums.
pub(crate) async fn fill_in_checksums(session: &mut Session<'_>) -> Result<()> {
    let mut checksums = BTreeMap::<i64, Checksum>::new();
    let all = "SELECT partition_id, key, value FROM thalweg.partition_rows";
    let mut rows = session.stream(all).await?;
    while let Some(row) = session.next_row(&mut rows).await? {
        *checksums.entry(row.get(0)).or_default() += Checksum::of_row(row.get(1), row.get(2));
    }
    set_checksums(session, checksums).await
}

async fn append_and_finish(
    mut session: Session<'_>,
    commit: &Commit,
    events: &[StreamEvent],
) -> Result<Committed> {
    if events.is_empty() && commit.get_idempotency_key().is_none() {
        let [head] = session.finish([sql!("SELECT head + 1 FROM thalweg.head()")]).await?;
        let next = only(&head)?.get(0);
        return Ok(Committed::new(next..next));
    }
    let lock = Tail::lock(session.db, events.iter().map(|event| &*event.stream));
    let held = session.run(lock).await?;
    // Asked again, since a commit with the same key need not have shared any lock but the head.
    if let Some(repeated) = recall(&mut session, commit).await? {
        return Ok(repeated);
    }
    let mut tail = Tail::new(&held)?;
    let first = tail.head + 1;
    events.iter().for_each(|event| tail.push(EventRef::from(event)));
    let offsets = first..tail.head + 1;
    if let Some(key) = commit.get_idempotency_key() {
        keys::remember(&mut session, &[(key, offsets.clone())], tail.now).await?;
    }
    tail.finish(session).await.map(|()| Committed::new(offsets))
}

async fn write(session: &mut Session<'_>, pending: &mut Pending<'_>) -> Result<()> {
    let (mut puts, mut deletes) = <((Vec<_>, Vec<_>, Vec<_>), (Vec<_>, Vec<_>))>::default();
    let mut replaced = <(Vec<_>, Vec<_>)>::default();
    for ((partition, key), value) in std::mem::take(&mut pending.rows) {
        match value {
            Some(value) => {
                *pending.checksums.entry(partition).or_default() += Checksum::of_row(key, value);
                puts.extend([(partition, key, value)]);
            }
            None => deletes.extend([(partition, key)]),
        }
        if !pending.fresh.contains(&partition) {
            replaced.extend([(partition, key)]);
        }
    }
    // The limit keeps this from being planned as a join, which could read the whole table.
    let find = sql!(
        "SELECT id, name, value FROM unnest($1::bigint[], $2::text[]) AS wanted (id, name),
         LATERAL (SELECT value FROM thalweg.partition_rows WHERE partition_id = id AND key = name LIMIT 1) AS old",
        replaced.0, replaced.1,
    );
    let put = sql!(
        "INSERT INTO thalweg.partition_rows SELECT * FROM unnest($1::bigint[], $2::text[], $3::text[])
         ON CONFLICT (partition_id, key) DO UPDATE SET value = excluded.value",
        puts.0, puts.1, puts.2,
    );
    // As a join, it could be planned to read the whole table.
    let delete = sql!(
        "DELETE FROM thalweg.partition_rows WHERE ctid = ANY(ARRAY(
            SELECT (SELECT ctid FROM thalweg.partition_rows WHERE partition_id = gone.id AND key = gone.name)
            FROM unnest($1::bigint[], $2::text[]) AS gone (id, name)))",
        deletes.0, deletes.1,
    );
    let [old, ..] = session.run([find, put, delete]).await?;
    for row in old {
        *pending.checksums.entry(row.get(0)).or_default() -=
            Checksum::of_row(row.get(1), row.get(2));
    }
    Ok(())
}

pub(crate) async fn scan(db: &Db, scan: &Scan) -> Result<RowPage> {
    let from = match &scan.start {
        Bound::Included(key) => text::bound(key),
        Bound::Excluded(key) => text::above(key),
        Bound::Unbounded => String::new(),
    };
    let end = scan.before.as_deref().map_or_else(|| text::beyond(""), text::bound);
    let (table, scope) = (text::bound(&scan.table), text::bound(&scan.scope));
    let about = sql!(
        "SELECT head, (SELECT revision FROM thalweg.partitions WHERE table_name = $1 AND scope = $2)
         FROM thalweg.head()",
        &table, &scope,
    );
    // The page, and the row after by which it knows that there is more. Finding that row stops there.
    let rows = sql!(
        "WITH part AS (SELECT id FROM thalweg.partitions WHERE table_name = $1 AND scope = $2),
         stop AS (
            SELECT key FROM (
                SELECT key, row_number() OVER so_far AS n,
                    sum(octet_length(key) + octet_length(value)) OVER so_far AS bytes
                FROM thalweg.partition_rows
                WHERE partition_id = (SELECT id FROM part) AND key >= $3 AND key < $4
                WINDOW so_far AS (ORDER BY key ROWS UNBOUNDED PRECEDING)
            ) AS sized WHERE n > 1 AND (n > $5 OR bytes > $6) LIMIT 1)
         SELECT key, value FROM thalweg.partition_rows
         WHERE partition_id = (SELECT id FROM part) AND key >= $3
            AND key < coalesce((SELECT key || chr(1) FROM stop), $4) ORDER BY key",
        &table,
        &scope,
        from,
        end,
        text::signed(scan.max_rows),
        text::signed(scan.max_bytes),
    );
    let [about, rows] = db.read().await?.finish([about, rows]).await?;
    let about = only(&about)?;
    let mut page =
        RowPage::new(Revision(about.get::<_, Option<i64>>(1).unwrap_or(0)), about.get(0));
    _ = rows.iter().all(|row| page.offer(scan, row.get(0), row.get(1)));
    Ok(page)
}

pub(crate) async fn partitions(db: &Db, request: &Partitions) -> Result<Vec<Partition>> {
    let (from, end) = text::range(&request.scopes);
    let select = sql!(
        "SELECT scope, revision, checksum FROM thalweg.partitions
         WHERE table_name = $1 AND scope >= $2 AND scope < $3 AND scope LIKE $5 AND revision > 0
         ORDER BY scope LIMIT $4",
        text::bound(&request.table),
        from.max(text::above(&request.after)),
        end,
        text::signed(request.max_partitions),
        text::like(&request.scopes),
    );
    let [rows] = db.read().await?.finish([select]).await?;
    Ok(rows
        .iter()
        .map(|row| Partition::new(row.get(0), Revision(row.get(1)), Checksum(row.get(2))))
        .collect())
}
