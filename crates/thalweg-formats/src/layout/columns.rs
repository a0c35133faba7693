use std::collections::HashMap;

use thalweg_wire::limits;

use super::words::{folded, tidied};
use crate::{
    Error,
    error::{Quoted, Result, listed},
    kept::KeptBytes,
    table::{Row, trim},
};

/// Each series may have a column of qualifiers.
const MAX_COLUMNS: usize = 2 * limits::MAX_PASS_SERIES;

/// The names of a file's columns, each different from the others.
#[derive(Clone, Default)]
pub(crate) struct Columns {
    names: Vec<String>,
    index_by_name: HashMap<String, usize>,
    kept_bytes: KeptBytes,
    /// The cells of the header, if the names are not simply those.
    as_written: Vec<String>,
    /// Whether the first has no name, as the index that pandas and R write has none.
    pub(crate) starts_unnamed: bool,
}

impl Columns {
    /// `count` columns that are known by their positions.
    pub(super) fn numbered(count: usize) -> Result<Self> {
        limits::check("a row", count, MAX_COLUMNS, "columns")?;
        let mut columns = Self::default();
        columns.place((1..=count).map(|position| format!("column {position}")));
        Ok(columns)
    }

    pub(crate) fn of(header: &Row) -> Result<Self> {
        let mut columns = Self { starts_unnamed: header.get(0).is_empty(), ..Self::default() };
        columns.add(header)?;
        Ok(columns)
    }

    /// Notes that these names stand for `header`, wherever it comes again.
    pub(super) fn stand_for(&mut self, header: &Row) {
        self.as_written = header_cells(header).map(String::from).collect();
        self.as_written.truncate(self.names.len());
    }

    /// Takes in a header's names, and returns the column of each of its cells.
    pub(super) fn add(&mut self, header: &Row) -> Result<Vec<usize>> {
        if !self.as_written.is_empty() && header_cells(header).eq(&self.as_written) {
            return Ok((0..self.as_written.len()).collect());
        }
        let before = self.names.len();
        let mut uses: HashMap<String, usize> = HashMap::new();
        let places = self.place(header_cells(header).enumerate().map(|(index, cell)| {
            let name = Some(tidied(cell)).filter(|name| !name.is_empty());
            let name = name.unwrap_or_else(|| format!("column {}", index + 1));
            let mut unique = name.clone();
            while uses.contains_key(&unique) {
                let count = uses.entry(name.clone()).and_modify(|count| *count += 1).or_default();
                unique = format!("{name} ({count})");
            }
            uses.insert(unique.clone(), 1);
            unique
        }));
        limits::check("the header", self.names.len(), MAX_COLUMNS, "columns")?;
        self.kept_bytes.add("the header", self.names[before..].iter().map(String::len).sum())?;
        Ok(places)
    }

    fn place(&mut self, names: impl Iterator<Item = String>) -> Vec<usize> {
        let place = |name| {
            *self.index_by_name.entry(name).or_insert_with_key(|name| {
                self.names.push(name.clone());
                self.names.len() - 1
            })
        };
        names.map(place).collect()
    }

    pub(crate) fn names(&self) -> &[String] {
        &self.names
    }

    pub(crate) fn name(&self, column: usize) -> &str {
        self.names.get(column).map_or("", String::as_str)
    }

    /// The column with this name exactly, or else the only one that differs in case or spacing.
    pub(crate) fn named(&self, name: &str) -> Option<usize> {
        self.index_by_name.get(&tidied(name)).copied().or_else(|| {
            let wanted = folded(name);
            let mut alike =
                (0..self.names.len()).filter(|&column| folded(&self.names[column]) == wanted);
            alike.next().filter(|_| alike.next().is_none())
        })
    }

    /// Parts a list of columns at its commas, except those within a header.
    pub(crate) fn split_list<'a>(&self, mut list: &'a str) -> Vec<&'a str> {
        let mut items = Vec::new();
        loop {
            let commas = || list.match_indices(',').map(|(at, _)| at);
            let longest =
                commas().chain([list.len()]).rfind(|&end| self.named(&list[..end]).is_some());
            let end = longest.or(commas().next()).unwrap_or(list.len());
            items.push(&list[..end]);
            match list.get(end + 1..) {
                Some(rest) => list = rest,
                None => return items,
            }
        }
    }

    /// The position from 1 that `text` spells, if there is a column at it.
    pub(crate) fn position(&self, text: &str) -> Option<usize> {
        text.trim().parse().ok().filter(|n| (1..=self.names.len()).contains(n))
    }

    /// The column that the option `flag` means by `wanted`: a name, or else a position from 1.
    pub(crate) fn find(&self, flag: &str, wanted: &str) -> Result<usize> {
        self.named(wanted).or(self.position(wanted).map(|n| n - 1)).ok_or_else(|| {
            let names = listed(&self.names);
            Error::Option(format!(
                "{flag}: no single column is {}; the file has {names}",
                Quoted(wanted)
            ))
        })
    }
}

/// A header's cells up to its last name, without the `#` that makes a comment of some.
pub(super) fn header_cells(header: &Row) -> impl Iterator<Item = &str> {
    let first = header.get(0);
    let first =
        if header.has_hash && first != "#" { trim(first.trim_start_matches('#')) } else { first };
    [first].into_iter().chain(header.cells().skip(1)).take(header.width())
}
