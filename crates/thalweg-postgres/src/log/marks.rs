//! The tags by which a reader can tell that the log is still the one that it has read.

use thalweg_log::{Mark, Tag, engine::Snapshot};
use tokio_postgres::Row;

use crate::{
    error::Result,
    statement::{Statement, only, sql},
};

/// The tag of the commit that wrote an offset, if its event is kept or is some stream's floor.
macro_rules! tag_of {
    ($offset:literal) => {
        concat!(
            "coalesce(
                (SELECT tag FROM thalweg.events WHERE position = ",
            $offset,
            "),
                (SELECT floor_tag FROM thalweg.streams WHERE floor > 0 AND floor = ",
            $offset,
            "),
                CASE WHEN ",
            $offset,
            " = 0 THEN meta.tag END)"
        )
    };
}

/// Asks for the log as it is, for a caller who has `mark`.
pub(super) fn ask(mark: Option<Mark>) -> Statement<'static> {
    const SELECT: &str = concat!(
        "SELECT head, trims, coalesce(",
        tag_of!("head"),
        ", meta.tag), ",
        tag_of!("$1::bigint"),
        ", head.created_at,
            (SELECT created_at FROM thalweg.events WHERE position <= $1 ORDER BY position DESC LIMIT 1)
         FROM thalweg.head(), thalweg.meta"
    );
    sql!(SELECT, mark.map(|mark| mark.offset))
}

/// Reads the answer to [`ask`].
pub(super) fn snapshot(rows: &[Row]) -> Result<Snapshot> {
    let row = only(rows)?;
    Ok(Snapshot {
        head: Mark { offset: row.get(0), created_at: row.get(4), tag: Tag(row.get(2)) },
        trims: row.get(1),
        marked: row.get::<_, Option<i64>>(3).map(Tag),
        marked_at: row.get(5),
    })
}
