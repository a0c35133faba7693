//! Checking the server, and creating what the schema lacks.

use thalweg_log::{StorageErrorKind, Tag, engine};

use crate::{
    OpenError,
    error::{Fault, Result},
    session::{Db, Session, only, sql},
};

/// What brings a schema from each format to the next. The first makes format 1 of nothing.
const MIGRATIONS: [&str; 2] = [include_str!("migrations/1.sql"), include_str!("migrations/2.sql")];
const FORMAT: i64 = MIGRATIONS.len() as i64;

struct Contents {
    has_schema: bool,
    relations: Vec<String>,
    /// Zero if there is no store.
    format: i64,
}

/// A store that lacks nothing is opened without a lock, or the right to create.
pub(crate) async fn prepare(db: &Db, place: &str) -> Result<(), OpenError> {
    let failed =
        |fault: Fault| OpenError::Storage { place: place.into(), cause: fault.into_storage() };
    check_server(db).await.map_err(failed)?;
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
    session.finish([]).await.map(drop).map_err(failed)
}

async fn check_server(db: &Db) -> Result<()> {
    let settings =
        "SELECT current_setting('server_version_num')::int, current_setting('server_encoding')";
    let [settings] = db.read().await?.finish([sql!(settings)]).await?;
    let settings = only(&settings)?;
    let unfit = |message: String| Err(Fault::new(StorageErrorKind::Other, message));
    match (settings.get::<_, i32>(0) / 10_000, settings.get::<_, &str>(1)) {
        (version @ ..14, _) => {
            unfit(format!("it is PostgreSQL {version}, and Thalweg needs 14 or later"))
        }
        (_, "UTF8" | "SQL_ASCII") => Ok(()),
        (_, encoding) => {
            unfit(format!("the database's encoding is {encoding}, and Thalweg needs UTF8"))
        }
    }
}

async fn contents(session: &mut Session<'_>) -> Result<Contents> {
    let find = "SELECT ARRAY(SELECT relname::text FROM pg_class WHERE relnamespace = n.oid)
        FROM pg_namespace AS n WHERE nspname::text = $1";
    let [schemas] = session.run([sql!(find, &session.db.schema)]).await?;
    let relations: Vec<String> = schemas.first().map(|schema| schema.get(0)).unwrap_or_default();
    let mut format = 0;
    if ["meta", "partition_rows"].iter().all(|ours| relations.iter().any(|name| name == ours)) {
        let [meta] = session.run([sql!("SELECT format FROM thalweg.meta")]).await?;
        format = only(&meta)?.try_get(0)?;
        if format < 1 {
            return Err(crate::error::Fault::damaged(format_args!("it claims format {format}")));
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
    for (name, select) in
        db.options.views.iter().filter(|(name, _)| !found.relations.contains(name))
    {
        scripts.push(format!("CREATE VIEW thalweg.\"{}\" AS {select}", name.replace('"', "\"\"")));
    }
    Ok(scripts)
}
