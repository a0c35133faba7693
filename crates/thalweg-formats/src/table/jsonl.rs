use std::{borrow::Cow, collections::HashMap, fmt};

use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;
use thalweg_wire::limits;

use super::{CellKind, Row, Table, trim};
use crate::{
    Error,
    error::{Quoted, Result},
    text::Text,
};

/// One JSON object a line, or an array of them. Each key is a column, and a nested one is named by its path:
/// `wind.speed`.
pub(crate) struct JsonLines {
    text: Text,
    columns: HashMap<String, usize>,
    /// Every key, in the order of first appearance.
    pub(crate) header: Row,
}

impl JsonLines {
    pub(crate) fn open(mut text: Text) -> Result<Self> {
        let (mut columns, mut header) = (HashMap::new(), Row::default());
        each_object(&mut text, 1, |line, object| {
            each_value(line, object, &mut String::new(), 1, &mut |key, _| {
                if !columns.contains_key(key) {
                    columns.insert(key.to_owned(), header.len());
                    header.push(key, CellKind::Text);
                    let bytes = header.text.len();
                    limits::check("the list of keys", bytes, limits::MAX_LINE_BYTES, "bytes")?;
                }
                Ok(())
            })?;
            Ok(true)
        })?;
        Ok(Self { text, columns, header })
    }
}

impl Table for JsonLines {
    fn scan(&mut self, first_line: u64, visit: &mut dyn FnMut(&Row) -> Result<bool>) -> Result<()> {
        let (mut row, mut path) = (Row::default(), String::new());
        each_object(&mut self.text, first_line, |line, object| {
            row.start_sparse(line);
            each_value(line, object, &mut path, 1, &mut |key, json| {
                let column = self.columns[key];
                if !row.get(column).is_empty() {
                    return Err(Error::at(line, format!("the key {} comes twice", Quoted(key))));
                }
                match json.as_bytes()[0] {
                    b'"' => row.set(column, &parse::<Key<'_>>(line, json)?.0, CellKind::Text),
                    b'-' | b'0'..=b'9' => row.set(column, json, CellKind::Number),
                    b'n' => {}
                    _ => row.set(column, json, CellKind::Text),
                }
                Ok(())
            })?;
            visit(&row)
        })
    }

    fn lines(&self) -> u64 {
        self.text.lines
    }
}

fn each_object(
    text: &mut Text,
    first_line: u64,
    mut visit: impl FnMut(u64, &str) -> Result<bool>,
) -> Result<()> {
    let is_array = text.is_array;
    let mut lines = text.read()?;
    let mut line = String::new();
    while lines.append_to(&mut line)? {
        let numbered = is_array.then(|| line.split_once(' ')).flatten();
        let numbered = numbered.and_then(|(number, object)| Some((number.parse().ok()?, object)));
        let (number, object) = numbered.unwrap_or((lines.number, trim(&line)));
        if number >= first_line
            && !super::is_remark(object)
            && !visit(number, &without_nan(object))?
        {
            break;
        }
        line.clear();
    }
    Ok(())
}

/// Python writes `NaN` and `Infinity` bare, which JSON does not allow. This puts them in quotes.
pub(crate) fn without_nan(object: &str) -> Cow<'_, str> {
    if !object.contains("NaN") && !object.contains("Infinity") {
        return Cow::Borrowed(object);
    }
    let (mut mended, mut rest, mut in_string) = (String::new(), object, false);
    while let Some(next) = rest.chars().next() {
        let word = ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| rest.starts_with(word));
        if let Some(word) = word.filter(|_| !in_string) {
            mended.extend(["\"", word, "\""]);
            rest = &rest[word.len()..];
            continue;
        }
        in_string ^= next == '"';
        let length = rest.chars().take(if next == '\\' { 2 } else { 1 }).map(char::len_utf8).sum();
        mended.push_str(&rest[..length]);
        rest = &rest[length..];
    }
    Cow::Owned(mended)
}

/// Shows `visit` the path and JSON of each value in `object` that is not itself an object.
fn each_value(
    line: u64,
    object: &str,
    path: &mut String,
    depth: usize,
    visit: &mut dyn FnMut(&str, &str) -> Result<()>,
) -> Result<()> {
    limits::check("the JSON's nesting", depth, limits::MAX_JSON_DEPTH, "levels")
        .map_err(|error| Error::at(line, error.to_string()))?;
    let prefix = path.len();
    for (key, value) in parse::<Members<'_>>(line, object)?.0 {
        path.push_str(&key.0);
        if value.get().starts_with('{') {
            path.push('.');
            each_value(line, value.get(), path, depth + 1, visit)?;
        } else {
            visit(path, value.get())?;
        }
        path.truncate(prefix);
    }
    Ok(())
}

fn parse<'a, T: Deserialize<'a>>(line: u64, json: &'a str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| {
        let message = error.to_string();
        let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        Error::at(
            line,
            format!("not one whole JSON object, as each line or element must be: {cause}"),
        )
    })
}

#[derive(Deserialize)]
pub(crate) struct Key<'a>(#[serde(borrow)] pub(crate) Cow<'a, str>);

/// An object's members in order, repeated keys included.
pub(crate) struct Members<'a>(pub(crate) Vec<(Key<'a>, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Members<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let members = std::iter::from_fn(|| map.next_entry().transpose());
                members.collect::<Result<_, _>>().map(Members)
            }
        }

        from.deserialize_map(Visitor)
    }
}
