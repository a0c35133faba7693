//! Reading a table key by key, for those whose keys are not all known beforehand. Every mistake knows where
//! it is, and quotes no value, which may be a secret.

use std::{collections::BTreeMap, error::Error, fmt::Display};

use toml::{Spanned, Value};

pub(super) struct Mistake {
    /// An offset in the text.
    pub(super) at: usize,
    pub(super) problem: String,
}

pub(super) fn mistake<T>(place: &Spanned<T>, problem: impl Display) -> Mistake {
    Mistake { at: place.span().start, problem: problem.to_string() }
}

/// What to say of a key that is none of those `known`.
pub(super) fn unknown_key(key: &str, known: &[&str]) -> String {
    const OF_THE_FILE: [&str; 7] =
        ["db", "feed_url", "listen", "device", "hosts", "max_connections", "zone"];
    if OF_THE_FILE.contains(&key) {
        return format!("`{key}` belongs at the top of the file, above the first [[table]]");
    }
    let likeness = |other: &&&str| strsim::jaro_winkler(&key.to_lowercase(), other);
    match known
        .iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
        .filter(|best| likeness(best) > 0.75)
    {
        Some(nearest) => format!("unknown field `{key}`; did you mean `{nearest}`?"),
        None => format!("unknown field `{key}`, expected one of `{}`", known.join("`, `")),
    }
}

pub(super) type RawTable = Spanned<BTreeMap<Spanned<String>, Value>>;
pub(super) type Parsed<T> = Result<T, Box<dyn Error>>;

pub(super) struct Table<'a> {
    raw: &'a RawTable,
    /// Those that have yet to be taken.
    left: BTreeMap<String, (&'a Spanned<String>, &'a Value)>,
}

impl<'a> Table<'a> {
    /// A key may be spelt as its flag is, with hyphens.
    pub(super) fn new(raw: &'a RawTable, known: &[&str]) -> Result<Self, Mistake> {
        let mut left = BTreeMap::new();
        for (key, value) in raw.get_ref() {
            let name = key.get_ref().replace('-', "_");
            if !known.contains(&&*name) {
                return Err(mistake(key, unknown_key(key.get_ref(), known)));
            } else if left.insert(name, (key, value)).is_some() {
                return Err(mistake(key, format_args!("`{key}` is given twice")));
            }
        }
        Ok(Self { raw, left })
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.left.contains_key(name)
    }

    pub(super) fn mistake(&self, problem: impl Display) -> Mistake {
        mistake(self.raw, problem)
    }

    pub(super) fn missing(&self, name: &str) -> Mistake {
        self.mistake(format_args!("missing field `{name}`"))
    }

    pub(super) fn value<T>(
        &mut self,
        name: &str,
        parse: impl FnOnce(&Value) -> Parsed<T>,
    ) -> Result<Option<T>, Mistake> {
        let Some((key, value)) = self.left.remove(name) else { return Ok(None) };
        parse(value).map(Some).map_err(|error| mistake(key, format_args!("{key}: {error}")))
    }

    pub(super) fn text<T, E: Into<Box<dyn Error>>>(
        &mut self,
        name: &str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>, Mistake> {
        self.value(name, |value| parse(&text_of(value)?).map_err(Into::into))
    }

    /// Like [`text`](Self::text), for a key that has a default in `setting`.
    pub(super) fn set<T, E: Into<Box<dyn Error>>>(
        &mut self,
        name: &str,
        setting: &mut T,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<(), Mistake> {
        if let Some(value) = self.text(name, parse)? {
            *setting = value;
        }
        Ok(())
    }

    /// Fails if a key is left, which then has no use with this `kind` of table.
    pub(super) fn finish(self, kind: &str) -> Result<(), Mistake> {
        match self.left.into_values().next() {
            Some((key, _)) => Err(mistake(key, format_args!("`{key}` has no use with {kind}"))),
            None => Ok(()),
        }
    }
}

pub(super) fn text_of(value: &Value) -> Parsed<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Integer(number) => Ok(number.to_string()),
        Value::Float(number) => Ok(number.to_string()),
        Value::Boolean(flag) => Ok(flag.to_string()),
        Value::Datetime(time) => Ok(time.to_string()),
        other => Err(format!("expected text or a number, not {}", other.type_str()).into()),
    }
}

/// One value, or each of a list.
pub(super) fn texts_of(value: &Value) -> Parsed<Vec<String>> {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
        .iter()
        .map(text_of)
        .collect()
}
