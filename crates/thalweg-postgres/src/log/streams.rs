use thalweg_log::{
    Pattern, Start, StreamInfo, Tag,
    engine::{self, Floor},
};
use tokio_postgres::Row;

use crate::{
    db::Db,
    error::Result,
    statement::{only, sql},
    text,
};

pub(crate) async fn streams(db: &Db, pattern: &Pattern) -> Result<Vec<StreamInfo>> {
    let (from, end) = text::range(pattern);
    let select = sql!(
        "SELECT name, ordinal - trimmed, last, floor, (
            SELECT position FROM thalweg.events WHERE (stream, position) > (name, floor) AND stream <= name
            ORDER BY stream, position LIMIT 1)
         FROM thalweg.streams AS s, thalweg.standing(s, $3)
         WHERE name >= $1 AND name < $2 AND name LIKE $4 ORDER BY name",
        from,
        end,
        i64::MAX,
        text::like(pattern),
    );
    let [rows] = db.read().await?.finish([select]).await?;
    let info = |row: &Row| {
        let kept = row.get::<_, Option<i64>>(4).map(|first| (first, row.get(2)));
        StreamInfo::new(row.get(0), row.get::<_, i64>(1) as u64, kept, row.get(3))
    };
    Ok(rows.iter().map(info).collect())
}

pub(crate) async fn tag_at(db: &Db, name: &str, offset: i64) -> Result<Tag> {
    let standing = sql!(
        "SELECT tag, floor, floor_trim FROM thalweg.streams AS s, thalweg.standing(s, $2) WHERE name = $1",
        text::bound(name),
        offset,
    );
    let [meta, standing] =
        db.read().await?.finish([sql!("SELECT tag FROM thalweg.meta"), standing]).await?;
    let floors = standing.iter().map(|row| (name, Floor { offset: row.get(1), trim: row.get(2) }));
    engine::check_floors(engine::resolve(Start::After(offset), 0), floors)?;
    Ok(Tag(standing.first().and_then(|row| row.get(0)).unwrap_or(only(&meta)?.get(0))))
}
