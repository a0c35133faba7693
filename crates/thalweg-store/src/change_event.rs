use std::{borrow::Cow, fmt};

use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;
use thalweg_log::{Error, engine::EventRef};
use thalweg_wire::RESERVED_PREFIX;

use crate::Changes;

/// An event takes no more rows once it is this large, so that it about fills an engine's chunk.
const TARGET_BYTES: usize = 60 << 10;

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
    let mut rows = changes.iter();
    let mut json = String::new();
    while rows.len() > 0 {
        json.clear();
        json.push_str(r#"{"scope":"#);
        push_name(&mut json, changes.scope());
        json.push_str(r#","rows":["#);
        for (key, value) in rows.by_ref() {
            json.push('[');
            push_name(&mut json, key);
            if let Some(value) = value {
                json.push(',');
                json.push_str(value);
            }
            json.push_str("],");
            if json.len() >= TARGET_BYTES {
                break;
            }
        }
        json.pop();
        let is_end = ends_table && rows.len() == 0;
        json.push_str(if is_end { r#"],"end":true}"# } else { r#"],"end":false}"# });
        write(EventRef { stream: &stream, key: None, parent: None, payload: json.as_bytes() })?;
    }
    Ok(())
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
