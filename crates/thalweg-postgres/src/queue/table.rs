use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
};

use thalweg_feed::{
    Unit,
    engine::{Burial, Stage, State, UnitTable},
};
use tokio_postgres::Row;

use crate::{
    error::{Fault, Result},
    session::{Session, sql},
    waking,
};

/// Reads a row that begins with a unit's number, stage, due time, attempts and fence.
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
}

impl Fetched {
    pub(super) fn of<'r>(rows: impl IntoIterator<Item = &'r Row>) -> Result<Self> {
        Ok(Self {
            states: rows.into_iter().map(state_in).collect::<Result<_>>()?,
            ..Self::default()
        })
    }

    pub(super) fn leave_as_stored(&mut self, number: i64) {
        self.changed.remove(&number);
    }

    /// Writes the changes and commits. Returns the number, id and body of each unit `wanted`.
    pub(super) async fn store(
        self,
        mut session: Session<'_>,
        wanted: Vec<i64>,
    ) -> Result<Vec<Row>> {
        if self.changed.is_empty() {
            return session.finish([]).await.map(|[]| Vec::new());
        }
        if !self.burials.is_empty() {
            let (numbers, reasons, times): (Vec<_>, Vec<_>, Vec<_>) = self
                .burials
                .iter()
                .map(|(number, burial)| (*number, &burial.reason, burial.at))
                .collect();
            let bury = sql!(
                "UPDATE thalweg.units SET reason = ($2::text[])[array_position($1, number)],
                    buried_at = ($3::bigint[])[array_position($1, number)] WHERE number = ANY($1::bigint[])",
                numbers, reasons, times,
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
            "UPDATE thalweg.units SET (stage, due_ms, attempts, fence) = (
                SELECT ($2::smallint[])[n], ($3::bigint[])[n], ($4::bigint[])[n], ($5::bigint[])[n]
                FROM (SELECT width_bucket(number, $1::bigint[]) AS n) AS place)
             WHERE number = ANY($1::bigint[])",
            saved.0,
            saved.1,
            saved.2,
            saved.3,
            saved.4,
        );
        let remove = sql!("DELETE FROM thalweg.units WHERE number = ANY($1)", removed);
        let fetch =
            sql!("SELECT number, id, body FROM thalweg.units WHERE number = ANY($1)", wanted);
        let notice = self.has_news.then(|| waking::feed_notice(session.db));
        session.finish_and([save, remove, fetch], notice).await.map(|[_, _, units]| units)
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
        due_ms: i64,
        limit: usize,
    ) -> Result<Vec<(i64, State)>, Infallible> {
        Ok(self.matching(limit, |_, state| state.stage == stage && state.due_ms <= due_ms))
    }

    fn dead_after(&mut self, after: i64, limit: usize) -> Result<Vec<(i64, State)>, Infallible> {
        Ok(self.matching(limit, |number, state| state.stage == Stage::Dead && number > after))
    }

    fn state(&mut self, number: i64) -> Result<Option<State>, Infallible> {
        Ok(self.states.get(&number).copied())
    }

    /// A blank. Bodies are fetched once it is known which are wanted.
    fn unit(&mut self, _: i64) -> Result<(Unit, Option<Burial>), Infallible> {
        Ok((Unit::new("", Vec::new()), None))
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
