//! Stopping rows of different things from feeding one series, in a file and from one to the next.

use chrono::{DateTime, Utc};

use super::{Site, SiteColumns, Sites, Subjects};
use crate::{
    Error,
    error::{Quoted, Result},
    kept::start_of,
    layout::words,
    number,
    readings::{names, units},
    table::Row,
};

#[derive(Clone, Default)]
pub(super) struct SeenIds {
    first_few: Vec<(String, DateTime<Utc>)>,
    /// Whether one of them has come again at another instant.
    has_repeat: bool,
}

impl Sites<'_> {
    pub(super) fn check_subjects(&mut self, site: usize, row: &Row) -> Result<()> {
        for (&column, first) in self.keys.subjects.iter().zip(&mut self.sites[site].subjects) {
            let cell = start_of(row.get(column));
            let is_cut = row.open_cell == Some(column) && first.starts_with(cell);
            if cell == first || is_cut || number::is_missing(cell) {
                continue;
            } else if first.is_empty() {
                self.kept_bytes.add("the list of sites", cell.len())?;
                cell.clone_into(first);
            } else if words::folded(cell) != words::folded(first) {
                let change = format!("has both {} and {}", Quoted(first), Quoted(cell));
                return Err(Error::at(row.line, self.mixture(column, &change, "")));
            }
        }
        Ok(())
    }

    /// Refuses an identifier that has several values, of which one comes again. That of a row or a
    /// sample is new each time, and that of the only site never is.
    pub(in crate::readings) fn check_ids(
        &mut self,
        site: usize,
        row: &Row,
        time: DateTime<Utc>,
    ) -> Result<()> {
        /// After this many, only the first is watched for.
        const MAX_COMPARED: usize = 32;
        for (&column, seen) in self.keys.ids.iter().zip(&mut self.sites[site].ids) {
            let cell = start_of(row.get(column));
            if number::is_missing(cell) || row.open_cell == Some(column) {
                continue;
            }
            let is_full = seen.first_few.len() == MAX_COMPARED;
            let compared = if is_full { &seen.first_few[..1] } else { &seen.first_few[..] };
            match compared.iter().find(|(id, _)| id == cell) {
                Some((_, first_time)) => seen.has_repeat |= *first_time != time,
                None if is_full => {}
                None => {
                    self.kept_bytes.add("the list of sites", cell.len() + size_of::<SeenIds>())?;
                    seen.first_few.push((cell.to_owned(), time));
                }
            }
            if let ([(first, _), (second, _), ..], true) = (&seen.first_few[..], seen.has_repeat) {
                let change = format!("has both {} and {}", Quoted(first), Quoted(second));
                return Err(Error::at(row.line, self.mixture(column, &change, "")));
            }
        }
        Ok(())
    }

    /// Refuses blocks of rows that a column of any name shows to be of different things.
    pub(in crate::readings) fn check_blocks(&self) -> Result<()> {
        let Some((column, [one, other])) =
            self.labels.iter().find_map(|labels| Some((labels.column, labels.blocks()?)))
        else {
            return Ok(());
        };
        let change = format!("has both {} and {} for the same period", Quoted(one), Quoted(other));
        Err(Error::File(self.mixture(column, &change, "")))
    }

    /// The columns of unknown names that have one text throughout, with that.
    pub(in crate::readings) fn constants(&self) -> impl Iterator<Item = (&str, &str)> {
        self.labels
            .iter()
            .filter_map(|labels| Some((self.columns.name(labels.column), labels.constant()?)))
    }

    fn mixture(&self, column: usize, change: &str, other_way: &str) -> String {
        let mut more = self.keys.varying.clone();
        // A unit that varies with the parameter needs no flag of its own.
        if more.is_empty() || !more.contains(&column) && !self.is_unit(column) {
            more.push(column);
        }
        let further =
            self.keys.likely.iter().filter(|key| self.keys.shares_instants && !more.contains(key));
        let further: Vec<_> = further.copied().collect();
        let further = match further.is_empty() {
            true => String::new(),
            false => format!(
                "; if rows of one instant are of different things too, add {}",
                SiteColumns::default().flags_with(&further, self.columns)
            ),
        };
        format!(
            "column {} {change}, whose rows would feed the same series; {other_way}give {} to part \
             them, or {} --site none if they are of one thing{}{further}",
            Quoted(self.columns.name(column)),
            self.own.flags_with(&more, self.columns),
            if self.own.columns.is_empty() { "give" } else { "add" },
            if more.len() > 1 { " in every such column" } else { "" },
        )
    }

    fn is_unit(&self, column: usize) -> bool {
        units::is_unit_column(self.columns.name(column))
    }

    /// Adds this file's subjects to those of the `earlier` ones, unless one has changed.
    pub(in crate::readings) fn remember(&self, earlier: &mut Subjects) -> Result<()> {
        let has_sites = !self.own.columns.is_empty();
        let mut room = units::room_beside(earlier);
        for site in &self.sites {
            let subjects = self.keys.subjects.iter().zip(&site.subjects);
            // An `id` that stays the same from one instant to the next is that of the site.
            let ids = self.keys.ids.iter().zip(&site.ids).filter(|(column, seen)| {
                seen.has_repeat && self.columns.name(**column).eq_ignore_ascii_case("id")
            });
            for (&column, text) in subjects.chain(ids.map(|(c, seen)| (c, &seen.first_few[0].0))) {
                // A site keeps its series when its name or region is reworded.
                let is_measure =
                    self.is_unit(column) || names::is_parameter(self.columns.name(column));
                if text.is_empty() || has_sites && !is_measure {
                    continue;
                }
                let name = words::folded(self.columns.name(column));
                let key =
                    if has_sites { format!("{}\n{name}", site.parts.join("\n")) } else { name };
                let Some(before) = earlier.get(&key) else {
                    if let Some(left) = room.checked_sub(units::stored_size(&key, text)) {
                        room = left;
                        earlier.insert(key, text.clone());
                    }
                    continue;
                };
                let is_same = match self.is_unit(column) {
                    true => units::are_same(before, text),
                    false => words::folded(before) == words::folded(text),
                };
                if !is_same {
                    return Err(self.changed(site, column, before, text));
                }
            }
        }
        Ok(())
    }

    fn changed(&self, site: &Site, column: usize, before: &str, now: &str) -> Error {
        let of_site = match site.parts.is_empty() {
            true => String::new(),
            false => format!(" for {}", Quoted(&site.parts.join("/"))),
        };
        let change = format!(
            "has {}{of_site} and had {} in the source's earlier files",
            Quoted(now),
            Quoted(before)
        );
        Error::File(self.mixture(column, &change, "give another --source, or "))
    }
}
