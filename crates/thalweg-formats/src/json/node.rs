//! Looking into JSON one level at a time, without copying it.

use serde_json::value::RawValue;

use crate::{
    layout::words,
    table::{Key, Members},
    time,
};

/// The text of one value, within a document that is known to be sound.
#[derive(Clone, Copy)]
pub(super) struct Node<'a>(pub(super) &'a str);

impl<'a> Node<'a> {
    pub(super) fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    pub(super) fn is_array(self) -> bool {
        self.0.starts_with('[')
    }

    pub(super) fn is_scalar(self) -> bool {
        !self.is_object() && !self.is_array()
    }

    pub(super) fn is_string(self) -> bool {
        self.0.starts_with('"')
    }

    /// Whether `other` is this value or lies within it.
    pub(super) fn holds(self, other: Self) -> bool {
        self.0.as_bytes().as_ptr_range().contains(&other.0.as_ptr())
    }

    /// None, unless it is an object.
    pub(super) fn members(self) -> Vec<(String, Self)> {
        let members = serde_json::from_str::<Members<'a>>(self.0).map_or(Vec::new(), |all| all.0);
        members.into_iter().map(|(key, value)| (key.0.into_owned(), Self(value.get()))).collect()
    }

    /// None, unless it is an array.
    pub(super) fn elements(self) -> Vec<Self> {
        let elements = serde_json::from_str::<Vec<&'a RawValue>>(self.0).unwrap_or_default();
        elements.into_iter().map(|value| Self(value.get())).collect()
    }

    /// A string without its quotes, or anything else as it is written.
    pub(super) fn text(self) -> String {
        serde_json::from_str::<Key<'_>>(self.0).map_or(self.0.into(), |text| text.0.into_owned())
    }

    /// Whether it is a time, or under this `name` has one.
    pub(super) fn has_time(self, name: &str, levels: usize) -> bool {
        if self.is_object() {
            let has_time = |(key, value): &(String, Self)| value.has_time(key, levels - 1);
            return levels > 0 && self.members().iter().any(has_time);
        }
        let is_timely = || {
            let name = name.to_lowercase();
            words::is_time_word(&name) || name.contains("unix") || ["t", "x", ""].contains(&&*name)
        };
        self.is_scalar() && {
            let text = self.text();
            // A short number under no name is likelier a count or a place than a year.
            let is_long = text.split('.').next().is_some_and(|whole| whole.len() > 7);
            time::is_date(&text)
                || time::is_number_time(&text) && is_timely() && (is_long || name.len() > 1)
        }
    }
}
