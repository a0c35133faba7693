//! Holding a series to the unit that its cells had in the source's earlier files.

use std::collections::BTreeMap;

use super::choose::Value;
use crate::{
    Error,
    error::{Quoted, Result},
    notes::Notes,
};

/// The unit in the cells of each value column that has had one, by the name that it goes by.
pub(crate) type Units = BTreeMap<String, String>;

/// The `earlier` units with those of `values`, unless one has changed.
pub(super) fn check(values: &[Value], earlier: &Units, notes: &mut Notes) -> Result<Units> {
    let mut units = earlier.clone();
    for Value { name, unit, .. } in values {
        let Some(unit) = unit.as_ref().filter(|unit| !unit.is_empty()) else { continue };
        if let Some(before) = units.insert(name.clone(), unit.clone()).filter(|old| old != unit) {
            return Err(Error::File(format!(
                "{} is in {unit}, and was in {before} in the source's earlier files; make another \
                 series of it with --value COL=NAME, or allow it with --forget-options",
                Quoted(name)
            )));
        }
        notes.found("unit", format!("{} in {unit}", Quoted(name)), "all its numbers have it");
    }
    Ok(units)
}
