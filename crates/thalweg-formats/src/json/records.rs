//! Each form that records take, as one object for each.

use std::collections::HashSet;

use super::{
    find::{Form, Found, NESTED_LISTS, is_list, lists_in, name_of},
    node::Node,
};
use crate::{
    Error,
    error::{Quoted, Result},
};

/// Takes a record's place in the document, and its text.
type Visit<'v, 'a> = &'v mut dyn FnMut(Node<'a>, &str) -> Result<()>;

/// Shows `visit` each record. Returns the units that the document gives, by column.
pub(super) fn each<'a>(
    found: &Found<'a>,
    line_of: &dyn Fn(Node<'a>) -> u64,
    visit: Visit<'_, 'a>,
) -> Result<Vec<(String, String)>> {
    match found.form {
        Form::Empty | Form::Cube => {}
        Form::Objects | Form::Untimed => {
            found.node.elements().into_iter().try_for_each(|one| visit(one, one.0))?
        }
        Form::ByTime => {
            for (time, value) in found.node.members() {
                let mut members = vec![("time".to_owned(), quoted(&time))];
                match value.is_object() {
                    true => {
                        members.extend(value.members().into_iter().map(|(k, v)| (k, v.0.into())))
                    }
                    false => members.push(("value".into(), value.0.into())),
                }
                visit(value, &object(members.iter().map(|(key, json)| (&**key, &**json))))?;
            }
        }
        Form::Columns => columns(found.node, line_of, visit)?,
        Form::Rows => return rows(found, line_of, visit),
    }
    // As `hourly_units` is beside `hourly`.
    let own = format!("{}_units", found.path.rsplit('.').next().unwrap_or_default());
    let beside = found.envelope.iter().flat_map(|object| object.iter());
    let units = beside.filter(|(key, _)| *key == own || key == "units");
    Ok(units.flat_map(|(_, units)| units.members()).map(|(key, unit)| (key, unit.text())).collect())
}

fn columns<'a>(
    node: Node<'a>,
    line_of: &dyn Fn(Node<'a>) -> u64,
    visit: Visit<'_, 'a>,
) -> Result<()> {
    let lists = node.members().into_iter().filter(|(_, list)| is_list(*list));
    let mut lists: Vec<_> = lists.map(|(key, list)| (key, list.elements())).collect();
    let Some(at) = lists.iter().position(|(key, list)| list[0].has_time(key, 0)) else {
        return Ok(());
    };
    let (name, times) = lists[at].clone();
    // A list of words of another length is no column, but one of numbers may have lost its place.
    lists.retain(|(_, list)| list.len() == times.len() || !list[0].is_string());
    let direct: HashSet<_> = node.members().into_iter().map(|(key, _)| key).collect();
    let nested = lists_in(node, NESTED_LISTS).into_iter().filter(|(key, _)| !direct.contains(key));
    let nested = nested.map(|(key, list)| (key, list.elements()));
    lists.extend(nested.filter(|(_, list)| list.len() == times.len() && !list[0].is_string()));
    if let Some((key, list)) = lists.iter().find(|(_, list)| list.len() != times.len()) {
        let problem = format!(
            "{} has {} values and {} has {}, so it is not known which value is of which time",
            Quoted(key),
            list.len(),
            Quoted(&name),
            times.len()
        );
        return Err(Error::at(line_of(list[0]), problem));
    }
    for (index, time) in times.into_iter().enumerate() {
        visit(time, &object(lists.iter().map(|(key, list)| (&**key, list[index].0))))?;
    }
    Ok(())
}

fn rows<'a>(
    found: &Found<'a>,
    line_of: &dyn Fn(Node<'a>) -> u64,
    visit: Visit<'_, 'a>,
) -> Result<Vec<(String, String)>> {
    let mut rows = found.node.elements();
    let first = rows[0].elements();
    let names = match list_beside(found, first.len(), is_for_names) {
        Some(names) => names,
        None if first.iter().all(|cell| cell.is_string() && !cell.has_time("", 0)) => {
            rows.remove(0);
            first.iter().map(|name| name.text()).collect()
        }
        None => {
            // A large value may pass for a time in the 1970s, but has fewer digits than one of ours.
            let is_time = |cell: &Node<'_>| cell.has_time("", 0);
            let is_long = |cell: &Node<'_>| cell.0.find('.').unwrap_or(cell.0.len()) >= 10;
            let time = first.iter().position(|cell| is_time(cell) && is_long(cell));
            let time = time.or_else(|| first.iter().position(is_time));
            let name =
                |at| if Some(at) == time { "time".into() } else { format!("column {}", at + 1) };
            (0..first.len()).map(name).collect()
        }
    };
    for row in rows {
        let cells = row.elements();
        if cells.len() != names.len() {
            let problem = format!("a row has {} values for {} names", cells.len(), names.len());
            return Err(Error::at(line_of(row), problem));
        }
        visit(row, &object(names.iter().zip(cells).map(|(name, cell)| (&**name, cell.0))))?;
    }
    let units = list_beside(found, names.len(), |key| key.contains("unit"));
    Ok(names.into_iter().zip(units.unwrap_or_default()).collect())
}

fn is_for_names(key: &str) -> bool {
    const STEMS: [&str; 7] = ["col", "name", "field", "header", "label", "keys", "variables"];
    STEMS.iter().any(|stem| key.contains(stem))
        && !["type", "unit", "desc"].iter().any(|other| key.contains(other))
}

/// The nearest list of `length` names, or of objects with names, under a key that passes `test`.
fn list_beside(found: &Found<'_>, length: usize, test: fn(&str) -> bool) -> Option<Vec<String>> {
    let beside = found.envelope.iter().rev().flat_map(|object| object.iter());
    beside.filter(|(key, _)| test(&key.to_lowercase())).find_map(|(_, list)| {
        let name = |one: Node<'_>| match one.0 {
            "null" => Some(String::new()),
            _ if one.is_string() => Some(one.text()),
            _ => name_of(one),
        };
        let names: Option<Vec<_>> = list.elements().into_iter().map(name).collect();
        names.filter(|names| names.len() == length)
    })
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn object<'a>(members: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let members: Vec<_> = members.map(|(key, json)| format!("{}:{json}", quoted(key))).collect();
    format!("{{{}}}", members.join(","))
}
