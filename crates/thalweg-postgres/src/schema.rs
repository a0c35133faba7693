//! Checking the server, and creating what the schema lacks.

use std::collections::HashMap;

use thalweg_log::{StorageErrorKind, Tag, engine};

use crate::{
    OpenError,
    db::Db,
    error::{Fault, Result},
    rows,
    session::Session,
    statement::{only, sql},
};

/// What brings a schema from each format to the next. The first makes format 1 of nothing.
const MIGRATIONS: [&str; 2] = [include_str!("migrations/1.sql"), include_str!("migrations/2.sql")];
const FORMAT: i64 = MIGRATIONS.len() as i64;

/// Begins the comment on a view of ours, which goes on with the `SELECT` that it was made from. The
/// server keeps a definition only in its own words, which cannot be compared with ours.
const OURS: &str = "Thalweg keeps this view as: ";

/// Only for a store in the usual schema, since rows must never go to another store than was meant.
const OUTBOX_BY_ITS_BARE_NAME: &str = "DO $$ BEGIN
    CREATE VIEW public.thalweg_outbox AS SELECT id, stream, payload, key, error FROM thalweg.thalweg_outbox;
    EXCEPTION WHEN insufficient_privilege OR duplicate_table OR invalid_schema_name THEN NULL; END $$";

struct Contents {
    has_schema: bool,
    /// By name, the comment on each view, which may be empty. Anything but a view has none.
    relations: HashMap<String, Option<String>>,
    /// Zero if there is no store.
    format: i64,
}

/// A store that lacks nothing is opened without a lock, or the right to create.
pub(crate) async fn prepare(db: &Db, place: &str) -> Result<(), OpenError> {
    let failed =
        |fault: Fault| OpenError::Storage { place: place.into(), cause: fault.into_storage() };
    let mut session = db.write().await.map_err(failed)?;
    let found = contents(&mut session).await.map_err(failed)?;
    if missing(db, &found, place)?.is_empty() {
        return session.finish([]).await.map(drop).map_err(failed);
    }
    // Asked again under the lock, since two first starts can race.
    session
        .run([sql!("SELECT pg_advisory_xact_lock(hashtext($1), 0)", &db.schema)])
        .await
        .map_err(failed)?;
    let found = contents(&mut session).await.map_err(failed)?;
    for script in missing(db, &found, place)? {
        session.script(&script).await.map_err(failed)?;
    }
    if found.format == 1 {
        rows::fill_in_checksums(&mut session).await.map_err(failed)?;
    }
    session.finish([]).await.map(drop).map_err(failed)
}

/// Returns whether it syncs what it confirms.
pub(crate) async fn check_server(db: &Db) -> Result<bool> {
    let settings =
        "SELECT current_setting('server_version_num')::int, current_setting('server_encoding'),
        current_setting('fsync')::boolean";
    let [settings] = db.read().await?.finish([sql!(settings)]).await?;
    let settings = only(&settings)?;
    let unfit = |message: String| Err(Fault::new(StorageErrorKind::Other, message));
    match (settings.get::<_, i32>(0) / 10_000, settings.get::<_, &str>(1)) {
        (version @ ..14, _) => {
            unfit(format!("it is PostgreSQL {version}, and Thalweg needs 14 or later"))
        }
        (_, "UTF8" | "SQL_ASCII") => Ok(settings.get(2)),
        (_, encoding) => {
            unfit(format!("the database's encoding is {encoding}, and Thalweg needs UTF8"))
        }
    }
}

async fn contents(session: &mut Session<'_>) -> Result<Contents> {
    let schema = sql!("SELECT FROM pg_namespace WHERE nspname::text = $1", &session.db.schema);
    let relations = sql!(
        "SELECT relname::text, CASE relkind WHEN 'v' THEN coalesce(obj_description(c.oid, 'pg_class'), '') END
         FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace WHERE nspname::text = $1",
        &session.db.schema,
    );
    let [schemas, relations] = session.run([schema, relations]).await?;
    let relations: HashMap<_, _> = relations.iter().map(|row| (row.get(0), row.get(1))).collect();
    let mut format = 0;
    if relations.contains_key("meta") && relations.contains_key("partition_rows") {
        let [meta] = session.run([sql!("SELECT format FROM thalweg.meta")]).await?;
        format = only(&meta)?.try_get(0)?;
        if format < 1 {
            return Err(Fault::damaged(format_args!("it claims format {format}")));
        }
    }
    Ok(Contents { has_schema: !schemas.is_empty(), relations, format })
}

fn missing(db: &Db, found: &Contents, place: &str) -> Result<Vec<String>, OpenError> {
    let place = place.to_owned();
    match found.format {
        found if found > FORMAT => {
            return Err(OpenError::NewerFormat { place, found, supported: FORMAT });
        }
        ..=0 if !found.relations.is_empty() => return Err(OpenError::Foreign { place }),
        0 if !db.options.create => return Err(OpenError::NotFound { place }),
        _ => {}
    }
    let mut scripts = Vec::new();
    scripts.extend((!found.has_schema).then(|| format!("CREATE SCHEMA \"{}\"", db.schema)));
    scripts.extend(MIGRATIONS[found.format as usize..].iter().map(|&script| script.to_owned()));
    if found.format == 0 {
        let Tag(tag) = engine::random_tag().map_err(|cause| OpenError::Storage { place, cause })?;
        scripts.push(format!("INSERT INTO thalweg.meta (format, tag) VALUES ({FORMAT}, {tag})"));
    } else if found.format < FORMAT {
        scripts.push(format!("UPDATE thalweg.meta SET format = {FORMAT}"));
    }
    if found.format < FORMAT && db.schema == "thalweg" {
        scripts.push(OUTBOX_BY_ITS_BARE_NAME.to_owned());
    }
    let views = db.options.views.iter();
    scripts.extend(views.filter_map(|(name, select)| view_change(found, name, select)));
    Ok(scripts)
}

/// The SQL that makes a missing view, or replaces one of ours that is out of date. Whatever someone
/// else has made under the name stays.
fn view_change(found: &Contents, name: &str, select: &str) -> Option<String> {
    let view = format!("thalweg.\"{}\"", name.replace('"', "\"\""));
    // Without the schema's name, so that the comment holds under any.
    let comment = format!("{OURS}{}", select.trim().replace("thalweg.", ""));
    let create = format!(
        "CREATE OR REPLACE VIEW {view} AS {select}\n; COMMENT ON VIEW {view} IS $text${comment}$text$"
    );
    match found.relations.get(name) {
        None => Some(create),
        // A role that may not replace it can still use the store, and leaves that to one that may.
        Some(Some(found)) if found.starts_with(OURS) && *found != comment => Some(format!(
            "DO $do$ BEGIN {create}; EXCEPTION WHEN insufficient_privilege THEN NULL; END $do$"
        )),
        Some(_) => None,
    }
}
