//! What is worth a warning among the cells: those that will not decode, and undeclared markers.

use crate::{error::Quoted, notes::Notes, number};

/// Warnings about single lines beyond this many are counted, not listed.
const MAX_LISTED: usize = 10;

pub(super) struct Oddities {
    columns: Vec<Column>,
    listed: Vec<String>,
    unlisted: u64,
}

struct Column {
    name: String,
    /// The least and greatest values that do not look like markers.
    range: (f64, f64),
    /// Each value that does, with its count and its first line.
    markers: Vec<(f64, u64, u64)>,
}

impl Oddities {
    pub(super) fn new<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let range = (f64::INFINITY, f64::NEG_INFINITY);
        let columns =
            names.map(|name| Column { name: name.to_owned(), range, markers: Vec::new() });
        Self { columns: columns.collect(), listed: Vec::new(), unlisted: 0 }
    }

    #[inline]
    pub(super) fn note_value(&mut self, index: usize, value: f64, line: u64) {
        let Column { range, markers, .. } = &mut self.columns[index];
        if !number::looks_like_a_marker(value) {
            *range = (range.0.min(value), range.1.max(value));
        } else if let Some((_, count, _)) = markers.iter_mut().find(|(marker, ..)| *marker == value)
        {
            *count += 1;
        } else {
            markers.push((value, 1, line));
        }
    }

    pub(super) fn note_dropped(&mut self, index: usize, line: u64, cell: &str, is_cut_short: bool) {
        let name = std::mem::take(&mut self.columns[index].name);
        self.note(|| {
            let problem = match is_cut_short {
                true => "the row is cut short".to_owned(),
                false => format!("{} is not a number", Quoted(cell)),
            };
            format!("line {line}, column {}: {problem}; any stored reading is kept", Quoted(&name))
        });
        self.columns[index].name = name;
    }

    pub(super) fn note(&mut self, warning: impl FnOnce() -> String) {
        if self.listed.len() < MAX_LISTED {
            self.listed.push(warning());
        } else {
            self.unlisted += 1;
        }
    }

    pub(super) fn warn(self, notes: &mut Notes) {
        notes.warnings.extend(self.listed);
        if self.unlisted > 0 {
            notes.warn(format!("and {} more such warnings", self.unlisted));
        }
        for Column { name, range: (least, greatest), markers } in self.columns {
            // Among or just beside other values, -9.99 is only a cold day.
            let margin = ((greatest - least) / 10.0).max(0.0);
            let (least, greatest) = (least - margin, greatest + margin);
            for (marker, count, line) in
                markers.into_iter().filter(|(m, ..)| !(least..=greatest).contains(m))
            {
                notes.warn(format!(
                    "line {line}, column {}: {marker} is stored as a value{}; if it means no \
                     reading, give --missing={marker}",
                    Quoted(&name),
                    if count > 1 { format!(", {count} times in all") } else { String::new() },
                ));
            }
        }
    }
}
