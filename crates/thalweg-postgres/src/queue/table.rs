use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    convert::Infallible,
    ops::RangeInclusive,
};

use thalweg_feed::{
    Push, Unit,
    engine::{Burial, Content, Stage, State, UnitTable},
};
use tokio_postgres::Row;

use super::keys;
use crate::{
    error::{Fault, Result},
    session::Session,
    statement::sql,
    waking,
};

macro_rules! state_columns {
    () => {
        "number, stage, due_ms, attempts, fence, priority, key IS NOT NULL"
    };
}
macro_rules! content_columns {
    () => {
        "id, body, key, unique_key, parent, reason, buried_at"
    };
}

/// The units with the numbers `$1`, which must be locked. The order keeps the planner on the primary key. After a
/// vacuum has found no live unit, it would as soon go through the whole of another index.
macro_rules! locked_units {
    () => {
        "ctid = ANY(ARRAY(SELECT ctid FROM thalweg.units WHERE number = ANY($1::bigint[]) ORDER BY number))"
    };
}
pub(crate) use {content_columns, locked_units, state_columns};

/// Reads the `content_columns` of a row, from the `first`.
pub(crate) fn content_in(row: &Row, first: usize) -> Content {
    let burial = row.get::<_, Option<String>>(first + 5).zip(row.get(first + 6));
    Content {
        unit: Unit { id: row.get(first), body: row.get(first + 1) },
        key: row.get(first + 2),
        unique_key: row.get(first + 3),
        parent: row.get(first + 4),
        burial: burial.map(|(reason, at)| Burial { reason, at }),
    }
}

/// Reads a row that begins with the `state_columns`.
pub(crate) fn state_in(row: &Row) -> Result<(i64, State)> {
    let stage = Stage::ALL.get(row.get::<_, i16>(1) as usize);
    let stage = *stage.ok_or_else(|| Fault::damaged("a unit is in no known stage"))?;
    Ok((
        row.get(0),
        State {
            stage,
            due_ms: row.get(2),
            attempts: row.get::<_, i64>(3) as u32,
            fence: row.get(4),
            priority: row.get(5),
            has_key: row.get(6),
        },
    ))
}

/// The states of the units that one call can touch, and what it has made of them.
#[derive(Default)]
pub(super) struct Fetched {
    states: BTreeMap<i64, State>,
    changed: BTreeSet<i64>,
    burials: Vec<(i64, Burial)>,
    has_news: bool,
    pub(super) is_paused: bool,
    pub(super) contents: HashMap<i64, Content>,
}

impl Fetched {
    pub(super) fn of<'r>(rows: impl IntoIterator<Item = &'r Row>) -> Result<Self> {
        Ok(Self {
            states: rows.into_iter().map(state_in).collect::<Result<_>>()?,
            ..Self::default()
        })
    }

    /// Whether this unit is the first of its key's line, if it has one.
    pub(super) fn is_first(&self, number: i64) -> bool {
        self.states.get(&number).is_some_and(|state| state.has_key && state.stage != Stage::Blocked)
    }

    pub(super) fn leave_as_stored(&mut self, number: i64) {
        self.changed.remove(&number);
    }

    /// Writes the changes, lets on the units that follow any of `firsts` that has gone, and commits.
    /// Returns the content of each unit `wanted`.
    pub(super) async fn store(
        self,
        mut session: Session<'_>,
        feed: &str,
        firsts: &[(&str, i64)],
        wanted: Vec<i64>,
    ) -> Result<HashMap<i64, Content>> {
        if self.changed.is_empty() {
            return session.finish([]).await.map(|[]| HashMap::new());
        }
        if !self.burials.is_empty() {
            let keeps_key = |number| self.states.get(number).is_some_and(|state| state.has_key);
            let (numbers, reasons, times, keep): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = self
                .burials
                .iter()
                .map(|(number, burial)| (*number, &burial.reason, burial.at, keeps_key(number)))
                .collect();
            let bury = sql!(
                concat!("UPDATE thalweg.units SET (reason, buried_at, key) = (
                    SELECT ($2::text[])[n], ($3::bigint[])[n], CASE WHEN ($4::boolean[])[n] THEN key END
                    FROM (SELECT array_position($1, number) AS n) AS place)
                 WHERE ", locked_units!()),
                numbers, reasons, times, keep,
            );
            session.run([bury]).await?;
        }
        let (mut saved, mut removed) =
            <((Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>), Vec<_>)>::default();
        for &number in &self.changed {
            match self.states.get(&number) {
                Some(state) => saved.extend([(
                    number,
                    state.stage as i16,
                    state.due_ms,
                    i64::from(state.attempts),
                    state.fence,
                )]),
                None => removed.push(number),
            }
        }
        // The numbers are sorted, so `width_bucket` finds each one's place without a join to plan.
        let save = sql!(
            concat!("UPDATE thalweg.units SET written_by = DEFAULT, (stage, due_ms, attempts, fence) = (
                SELECT ($2::smallint[])[n], ($3::bigint[])[n], ($4::bigint[])[n], ($5::bigint[])[n]
                FROM (SELECT width_bucket(number, $1::bigint[]) AS n) AS place)
             WHERE ", locked_units!()),
            saved.0,
            saved.1,
            saved.2,
            saved.3,
            saved.4,
        );
        let remove = sql!(concat!("DELETE FROM thalweg.units WHERE ", locked_units!()), removed);
        let fetch = sql!(
            concat!(
                "SELECT number, ",
                content_columns!(),
                " FROM thalweg.units WHERE number = ANY($1) ORDER BY number"
            ),
            wanted,
        );
        let notice = (self.has_news || !firsts.is_empty()).then(|| waking::feed_notice(session.db));
        let [.., contents] = session
            .finish_and([save, remove, keys::unblock_after(feed, firsts), fetch], notice)
            .await?;
        Ok(contents.iter().map(|row| (row.get(0), content_in(row, 1))).collect())
    }

    fn matching(&self, limit: usize, test: impl Fn(i64, &State) -> bool) -> Vec<(i64, State)> {
        let mut found: Vec<_> =
            self.states.iter().map(|(&number, &state)| (number, state)).collect();
        found.retain(|(number, state)| test(*number, state));
        found.sort_by_key(|(_, state)| state.due_ms);
        found.truncate(limit);
        found
    }
}

impl UnitTable for Fetched {
    type Error = Infallible;

    fn first(
        &mut self,
        stage: Stage,
        due_ms: RangeInclusive<i64>,
        limit: usize,
    ) -> Result<Vec<(i64, State)>, Infallible> {
        Ok(self.matching(limit, |_, state| state.stage == stage && due_ms.contains(&state.due_ms)))
    }

    fn dead_after(&mut self, after: i64, limit: usize) -> Result<Vec<(i64, State)>, Infallible> {
        Ok(self.matching(limit, |number, state| state.stage == Stage::Dead && number > after))
    }

    fn state(&mut self, number: i64) -> Result<Option<State>, Infallible> {
        Ok(self.states.get(&number).copied())
    }

    /// For a claim it is a blank. Bodies are fetched once it is known which are wanted.
    fn content(&mut self, number: i64) -> Result<Content, Infallible> {
        let blank = || Push::from(Unit::new("", Vec::new())).into();
        Ok(self.contents.remove(&number).unwrap_or_else(blank))
    }

    /// [`keys::unblock_after`] sees to the next unit, which saves fetching it.
    fn next_of_key(&mut self, _: i64) -> Result<Option<(i64, State)>, Infallible> {
        Ok(None)
    }

    fn is_paused(&self) -> bool {
        self.is_paused
    }

    fn save(
        &mut self,
        number: i64,
        state: State,
        burial: Option<Burial>,
    ) -> Result<(), Infallible> {
        self.states.insert(number, state);
        self.changed.insert(number);
        self.burials.extend(burial.map(|burial| (number, burial)));
        Ok(())
    }

    fn remove(&mut self, number: i64) -> Result<(), Infallible> {
        self.states.remove(&number);
        self.changed.insert(number);
        Ok(())
    }

    fn wake_claimants(&mut self) -> Result<(), Infallible> {
        self.has_news = true;
        Ok(())
    }
}
