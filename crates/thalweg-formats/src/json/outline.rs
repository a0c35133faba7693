//! What a JSON document says around its records.

use serde_json::{Value, value::RawValue};

use super::{
    find::{self, Form},
    node::Node,
};
use crate::table::without_nan;

const MAX_DEPTH: usize = 4;
const MAX_SCALARS: usize = 10_000;

/// What a JSON document says around its records, such as a link to its next page, or an error.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Outline {
    /// Each scalar outside its lists of records, by a path such as `meta.next`. One of a list of links goes by
    /// its `rel`.
    pub scalars: Vec<(String, Value)>,
    /// Whether it has any records.
    pub has_records: bool,
    /// How many, if they are one list.
    pub records: Option<u64>,
}

impl Outline {
    /// Absent if `document` is not one JSON value.
    pub fn of(document: &str) -> Option<Self> {
        let document = without_nan(document.trim_start_matches('\u{FEFF}'));
        let root = Node(serde_json::from_str::<&RawValue>(&document).ok()?.get());
        let found = find::find(root, None);
        let mut scalars = Vec::new();
        let mut walk = Walk {
            records: found
                .iter()
                .filter(|found| found.form == Form::ByTime)
                .map(|found| found.node)
                .collect(),
            scalars: &mut scalars,
        };
        match root.elements()[..] {
            // What precedes the records in an array of unlike things describes them.
            [first, second] if first.is_object() && !second.is_object() => walk.visit(first, "", 0),
            _ => walk.visit(root, "", 0),
        }
        let has_records = found.iter().any(|found| found.form != Form::Empty);
        let mut timed = found.iter().filter(|found| !found.form.is_last_resort());
        let records = match (timed.next(), timed.next()) {
            _ if !has_records => Some(0),
            (Some(list), None) if matches!(list.form, Form::Objects | Form::Rows) => {
                Some(list.node.elements().len() as u64)
            }
            _ => None,
        };
        Some(Self { scalars, has_records, records })
    }
}

struct Walk<'a, 'b> {
    /// The objects that hold a record under each key.
    records: Vec<Node<'a>>,
    scalars: &'b mut Vec<(String, Value)>,
}

impl Walk<'_, '_> {
    fn visit(&mut self, node: Node<'_>, path: &str, depth: usize) {
        let is_records = self.records.iter().any(|records| std::ptr::eq(records.0, node.0));
        if depth > MAX_DEPTH || self.scalars.len() >= MAX_SCALARS || is_records {
            return;
        }
        let below =
            |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
        if node.is_scalar() {
            self.scalars
                .extend(serde_json::from_str(node.0).ok().map(|value| (path.to_owned(), value)));
        } else if node.is_object() {
            for (key, value) in node.members() {
                self.visit(value, &below(&key), depth + 1);
            }
        } else if ["link", "links", "errors"].iter().any(|end| path.to_lowercase().ends_with(end)) {
            for (index, element) in node.elements().into_iter().enumerate() {
                let kind = element
                    .members()
                    .into_iter()
                    .find(|(key, _)| key == "rel" || key == "relation");
                self.visit(
                    element,
                    &below(&kind.map_or((index + 1).to_string(), |(_, kind)| kind.text())),
                    depth + 1,
                );
            }
        }
    }
}
