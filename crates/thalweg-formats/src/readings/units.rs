//! Holding a series to the unit that it had in the source's earlier files.

use std::collections::BTreeMap;

use super::choose::Value;
use crate::{
    Error,
    error::{Quoted, Result},
    layout::Layout,
    notes::Notes,
};

/// The unit of each value column that has had one, by the name that it goes by.
pub(crate) type Units = BTreeMap<String, String>;

/// The `earlier` units with those of `values`, unless one has changed.
pub(super) fn check(
    values: &[Value],
    layout: &Layout,
    earlier: &Units,
    notes: &mut Notes,
) -> Result<Units> {
    let mut units = earlier.clone();
    for Value { name, unit, column, .. } in values {
        let in_cells = unit.as_deref().filter(|unit| !unit.is_empty());
        let (unit, reason) = match (in_cells, layout.unit_under(*column)) {
            (Some(unit), _) => (unit, "all its numbers have it"),
            (None, Some(unit)) => (unit, "it stands under the header"),
            (None, None) => continue,
        };
        if let Some(before) = units.insert(name.clone(), unit.to_owned()).filter(|old| old != unit)
        {
            return Err(Error::File(format!(
                "{} is in {unit}, and was in {before} in the source's earlier files; make another \
                 series of it with --value COL=NAME, or allow it with --forget-options",
                Quoted(name)
            )));
        }
        notes.found("unit", format!("{} in {unit}", Quoted(name)), reason);
    }
    Ok(units)
}
