use std::{borrow::Cow, fmt};

use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;
use thalweg_log::{Error, engine::EventRef};
use thalweg_wire::{RESERVED_PREFIX, rows::Packed};

use crate::{Changes, Part};

/// An event takes no more rows once it is this large, so that it about fills an engine's chunk.
const TARGET_BYTES: usize = 60 << 10;
/// No JSON begins so. There follow 1 if the event ends its commit, and otherwise 0; the numbers of its rows' shape,
/// in eight bytes each with the lowest first; the scope and the qualifiers, each ended by this byte; and the digits.
const PACKED: u8 = 0;

/// The name of the stream that carries a table's change events: `thalweg/rows/<table>`.
pub fn change_stream(table: &str) -> String {
    format!("{RESERVED_PREFIX}rows/{table}")
}

/// Some of one commit's changes to one partition, as read from the table's [`change_stream`].
///
/// The payload is `{"scope":"north","rows":[["put",{"any":"JSON"}],["deleted"]],"end":true}`.
#[derive(Clone, Debug, Deserialize)]
pub struct ChangeEvent<'a> {
    #[serde(borrow)]
    scope: Cow<'a, str>,
    #[serde(borrow)]
    rows: Vec<Row<'a>>,
    end: bool,
}

impl<'a> ChangeEvent<'a> {
    /// Reads the payload of an event from a change stream.
    pub fn parse(payload: &'a [u8]) -> Result<Self, Error> {
        Ok(serde_json::from_slice(payload).map_err(thalweg_wire::Error::from)?)
    }

    /// For engines: a payload as its readers are given it, which is in `spare` if it was
    /// [packed](crate::Commit::write_packed_events). There is none if it is damaged.
    #[inline]
    #[doc(hidden)]
    pub fn unpack(payload: &'a [u8], spare: &'a mut String) -> Option<&'a [u8]> {
        match payload {
            [PACKED, is_end, rest @ ..] => {
                spell(rest, *is_end == 1, spare).map(|()| spare.as_bytes())
            }
            json => Some(json),
        }
    }

    /// The scope of the rows.
    pub fn scope(&self) -> &str {
        &self.scope
    }

    /// Each key with its new value, or with `None` for a delete, in the order to apply them.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = (&str, Option<&str>)> {
        self.rows.iter().map(|row| (&*row.key.0, row.value.map(RawValue::get)))
    }

    /// Whether this is the commit's last event for the table. Only after such an event is a copy of
    /// the table in a state that the store has had.
    pub fn ends_commit(&self) -> bool {
        self.end
    }
}

/// `[key, value]` or `[key]`. A derived `Option` would take a `null` value for a delete.
#[derive(Clone, Debug)]
struct Row<'a> {
    key: Key<'a>,
    value: Option<&'a RawValue>,
}

#[derive(Clone, Debug, Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de: 'a, 'a> Deserialize<'de> for Row<'a> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Row<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("[key] or [key, value]")
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<Row<'de>, A::Error> {
                let key =
                    items.next_element()?.ok_or_else(|| de::Error::invalid_length(0, &self))?;
                Ok(Row { key, value: items.next_element()? })
            }
        }

        from.deserialize_seq(Visitor)
    }
}

/// Hands `write` the change events for one partition's changes.
pub(crate) fn derive<E>(
    changes: &Changes,
    ends_table: bool,
    write: &mut impl FnMut(EventRef<'_>) -> Result<(), E>,
) -> Result<(), E> {
    let stream = change_stream(changes.table());
    let mut write =
        |payload: &[u8]| write(EventRef { stream: &stream, key: None, parent: None, payload });
    let (mut json, mut bytes) = (String::new(), Vec::new());
    for (index, part) in changes.parts().iter().enumerate() {
        let is_last = ends_table && index + 1 == changes.parts().len();
        if let Part::Packed { rows, .. } = part {
            pack(changes.scope(), rows, is_last, &mut bytes);
            write(&bytes)?;
            continue;
        }
        let mut rows = part.iter();
        while rows.len() > 0 {
            begin(&mut json, changes.scope());
            while json.len() < TARGET_BYTES
                && let Some((key, value)) = rows.next()
            {
                push_row(&mut json, key, value);
            }
            end(&mut json, is_last && rows.len() == 0);
            write(json.as_bytes())?;
        }
    }
    Ok(())
}

fn pack(scope: &str, rows: &Packed, is_end: bool, bytes: &mut Vec<u8>) {
    bytes.clear();
    bytes.extend([PACKED, is_end.into()]);
    bytes.extend_from_slice(rows.shape.map(i64::to_le_bytes).as_flattened());
    for text in [scope, &rows.qualifiers] {
        bytes.extend_from_slice(text.as_bytes());
        bytes.push(PACKED);
    }
    bytes.extend_from_slice(&rows.digits);
}

fn spell(bytes: &[u8], is_end: bool, json: &mut String) -> Option<()> {
    let (shape, rest) = bytes.split_first_chunk::<{ 8 * Packed::SHAPE }>()?;
    let shape = std::array::from_fn(|at| i64::from_le_bytes(shape.as_chunks().0[at]));
    let mut fields = rest.splitn(3, |&byte| byte == PACKED);
    let scope = std::str::from_utf8(fields.next()?).ok()?;
    let qualifiers = std::str::from_utf8(fields.next()?).ok()?;
    let rows = Packed::from_parts(shape, qualifiers, fields.next()?)?.unpack()?;
    begin(json, scope);
    rows.spell(0..rows.len(), |key, value| {
        push_row(json, key, Some(value));
        true
    });
    end(json, is_end);
    Some(())
}

fn begin(json: &mut String, scope: &str) {
    json.clear();
    json.push_str(r#"{"scope":"#);
    push_name(json, scope);
    json.push_str(r#","rows":["#);
}

#[inline]
fn push_row(json: &mut String, key: &str, value: Option<&str>) {
    json.push('[');
    push_name(json, key);
    if let Some(value) = value {
        json.push(',');
        json.push_str(value);
    }
    json.push_str("],");
}

fn end(json: &mut String, ends_commit: bool) {
    json.pop();
    json.push_str(if ends_commit { r#"],"end":true}"# } else { r#"],"end":false}"# });
}

/// Writes a name as a JSON string. Names hold no control characters, so only two need escaping.
fn push_name(json: &mut String, name: &str) {
    json.push('"');
    if name.bytes().fold(false, |found, byte| found | matches!(byte, b'"' | b'\\')) {
        json.push_str(&name.replace('\\', r"\\").replace('"', r#"\""#));
    } else {
        json.push_str(name);
    }
    json.push('"');
}
