//! JSON as APIs give it: one document, with the records somewhere inside.
//!
//! The names of the columns may follow their rows, and a column's values may lie far from their
//! times, so the document is held in memory. Its records are written out as an array's would be.

mod find;
mod node;
mod outline;
mod records;

use std::{cell::Cell, collections::HashSet};

use serde_json::value::RawValue;
use thalweg_wire::limits::MAX_FILE_BYTES;

pub use self::outline::Outline;
use self::{
    find::{Form, Found},
    node::Node,
};
use crate::{
    Error,
    bytes::too_large,
    error::{Quoted, Result, listed},
    kept::start_of,
    notes::Notes,
    table::without_nan,
    text::check_length,
};

/// No more of an envelope's scalars than this are kept.
const MAX_ENVELOPE_LINES: usize = 200;

/// What a document says besides its records.
#[derive(Default)]
pub(crate) struct Envelope {
    /// Where the records are, unless the document is itself one.
    pub(crate) path: Option<String>,
    /// Its scalars, each as `key: value` with its line.
    pub(crate) lines: Vec<(u64, String)>,
    /// The names of columns, with their units.
    pub(crate) units: Vec<(String, String)>,
}

/// Whether a text that starts with `head` is a document, and not JSON Lines or an array of records.
pub(crate) fn is_document(head: &[u8]) -> bool {
    let head = head.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(head).trim_ascii();
    if let Some(inside) = head.strip_prefix(b"{") {
        let end = memchr::memchr2(b'\n', b'\r', head).unwrap_or(head.len());
        let (line, rest) = head.split_at(end);
        let is_whole = line.trim_ascii_end().ends_with(b"}")
            && rest.trim_ascii_start().first().is_some_and(|next| !b",}]".contains(next));
        return inside.trim_ascii_start().starts_with(b"\"") && !is_whole;
    }
    let Some(inside) = head.strip_prefix(b"[").map(<[u8]>::trim_ascii_start) else { return false };
    if !inside.starts_with(b"{") {
        return inside.starts_with(b"[");
    }
    let mut elements = serde_json::Deserializer::from_slice(inside).into_iter::<&RawValue>();
    let first = match elements.next() {
        Some(Ok(first)) => Node(first.get()),
        // A record would be over the limit for a line by now.
        Some(Err(error)) => return error.is_eof() && check_length(1, inside.len()).is_err(),
        None => return false,
    };
    let wraps_records = || find::find(first, None).iter().any(|found| !found.form.is_last_resort());
    match inside[elements.byte_offset()..].trim_ascii_start().strip_prefix(b",") {
        Some(rest) if rest.trim_ascii_start().starts_with(b"[") => true,
        Some(_) => !first.has_time("", 3) && wraps_records(),
        None => wraps_records(),
    }
}

/// Gives `write` each record of a `document` on a line, after the number of the line that it starts
/// on and a space. `wanted` chooses among several sets of records.
pub(crate) fn unwrap(
    document: &str,
    wanted: Option<&str>,
    known_series: &[String],
    notes: &mut Notes,
    write: &mut dyn FnMut(&[u8]) -> Result<()>,
) -> Result<Envelope> {
    let document = without_nan(document.trim_start_matches('\u{FEFF}'));
    let root = serde_json::from_str::<&RawValue>(&document).map_err(|error| {
        let message = error.to_string();
        let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        Error::at(error.line() as u64, format!("the JSON is damaged or cut short: {cause}"))
    })?;
    let root = Node(root.get());

    // Records come in order, so each count of lines goes on from the last.
    let counted = Cell::new((0, 1));
    let line_of = |node: Node<'_>| {
        let at = node.0.as_ptr().addr() - document.as_ptr().addr();
        let (from, line) = Some(counted.get()).filter(|(from, _)| *from <= at).unwrap_or((0, 1));
        let line = line + memchr::memchr_iter(b'\n', &document.as_bytes()[from..at]).count() as u64;
        counted.set((at, line));
        line
    };
    let mut left = MAX_FILE_BYTES;
    let mut write_record = |place: Node<'_>, record: &str| {
        let line = line_of(place);
        check_length(line, record.len())?;
        // Names that the document has once are written with every record.
        left = left.checked_sub(record.len() as u64).ok_or_else(too_large)?;
        write(format!("{line} {}\n", record.replace(['\n', '\r'], " ")).as_bytes())
    };

    let mut all = find::find(root, wanted);
    if wanted.is_none() && feeds_series(root, &all, known_series) {
        all.clear();
    }
    let Some((found, reason)) = choose(all, wanted)? else {
        // On one line it is JSON Lines, however deep its time lies.
        if !root.is_object() || root.0.contains('\n') && !root.has_time("", 2) {
            return Err(Error::File("the JSON has no records with times".into()));
        }
        notes.found("records", "the whole object", "it is one record");
        write_record(root, root.0)?;
        return Ok(Envelope::default());
    };
    notes.found("records", Quoted(&found.path).to_string(), reason);
    if wanted.is_some() && found.path.split('.').any(|step| step.parse::<u8>().is_ok_and(|n| n > 1))
    {
        notes.warn("--sheet counts places in an array, whose order may differ in a later file");
    }
    let units = records::each(&found, &line_of, &mut write_record)?;
    let mut scalars = scalars(&found);
    scalars.sort_by_key(|(_, value)| value.0.as_ptr());
    let line = |(key, value): (String, Node<'_>)| {
        // Some number their keys, as in "6. Time Zone".
        let key = key.trim_start_matches(|c: char| c.is_ascii_digit() || ".: ".contains(c));
        (line_of(value), format!("{}: {}", start_of(key), start_of(&value.text())))
    };
    let lines = scalars.into_iter().map(line).collect();
    Ok(Envelope { path: Some(found.path), lines, units })
}

/// Whether `root` is itself a record of the source's series, which those inside it must not replace.
fn feeds_series(root: Node<'_>, inside: &[Found<'_>], known_series: &[String]) -> bool {
    let members = root.members();
    let columns = known_series.iter().filter_map(|series| series.rsplit('/').next());
    let keys: HashSet<_> = columns.filter_map(|column| column.split('.').next()).collect();
    let own = members.iter().find(|(key, value)| {
        keys.contains(&**key)
            && !value.is_array()
            && !inside.iter().any(|found| value.holds(found.node))
    });
    own.is_some_and(|(key, _)| {
        members.iter().any(|(key, value)| value.has_time(key, 0))
            && !inside.iter().any(|found| found.node.0.contains(&format!("\"{key}\"")))
    })
}

fn choose<'a>(
    mut all: Vec<Found<'a>>,
    wanted: Option<&str>,
) -> Result<Option<(Found<'a>, &'static str)>> {
    let paths = |all: &[Found<'_>]| listed(all.iter().map(|found| &found.path));
    if all.iter().any(|found| found.form == Form::Cube) {
        return Err(Error::File("the file is JSON-stat or SDMX-JSON; download it as CSV".into()));
    }
    if let Some(wanted) = wanted.filter(|_| !all.is_empty()) {
        let known = paths(&all);
        all.retain(|found| found.path == wanted);
        if all.len() != 1 {
            return Err(Error::Option(format!(
                "--sheet: no single array is {}; the JSON has {known}",
                Quoted(wanted)
            )));
        }
        return Ok(all.pop().map(|found| (found, "--sheet")));
    }
    if all.iter().any(|found| !found.form.is_last_resort()) {
        all.retain(|found| !found.form.is_last_resort());
    } else {
        // A record of its own may have an empty list too.
        let is_reading = |(key, value): &(String, Node<'_>)| {
            crate::layout::words::is_plain_time_word(key) && value.has_time(key, 0)
        };
        all.retain(|found| found.envelope.first().is_none_or(|root| !root.iter().any(is_reading)));
        all.sort_by_key(|found| found.form == Form::Empty);
        all.truncate(all.iter().filter(|found| found.form == Form::Untimed).count().max(1));
    }
    match all.iter().max_by_key(|found| found.node.0.len()) {
        Some(largest) if all.len() > 1 => Err(Error::File(format!(
            "several parts of the JSON could be the records: {}; choose one, as with --sheet {}",
            paths(&all),
            Quoted(&largest.path)
        ))),
        _ => Ok(all.pop().map(|found| (found, "nothing else in the JSON has times"))),
    }
}

/// The scalars of the objects around the records, and of those objects' own, such as `meta`.
fn scalars<'a>(found: &Found<'a>) -> Vec<(String, Node<'a>)> {
    let members = || found.envelope.iter().flat_map(|object| object.iter());
    let is_beside = |(key, value): &&(String, Node<'a>)| {
        value.is_object() && !value.holds(found.node) && !key.ends_with("units")
    };
    let nested = members().filter(is_beside).flat_map(|(_, object)| object.members());
    let all = members().cloned().chain(nested);
    all.filter(|(_, value)| value.is_scalar() && value.0 != "null")
        .take(MAX_ENVELOPE_LINES)
        .collect()
}
