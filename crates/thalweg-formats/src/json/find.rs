//! Finding what in a JSON document could be its records.

use std::rc::Rc;

use super::node::Node;
use crate::{kept::start_of, layout::words, time};

/// Records lie no deeper than this. Each level reads its text again, so that bounds the work too.
const MAX_DEPTH: usize = 10;
/// Nor is the search carried on past this many sets of them.
pub(super) const MAX_FOUND: usize = 10_000;
/// The first of this many elements that has a time shows that they are records.
const ELEMENTS_SEEN: usize = 5;

/// Parallel arrays may lie this many levels below their times.
pub(super) const NESTED_LISTS: usize = 3;

/// Under these names, an empty array is an answer without records.
const USUAL_NAMES: &str = "data items results records rows value values features observations \
                           readings measurements series entries";

pub(super) type Object<'a> = Rc<Vec<(String, Node<'a>)>>;

pub(super) struct Found<'a> {
    /// The keys that lead to it, joined by points.
    pub(super) path: String,
    pub(super) form: Form,
    pub(super) node: Node<'a>,
    /// The objects that it lies in, from the outermost.
    pub(super) envelope: Vec<Object<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    /// An array of objects.
    Objects,
    /// An array of arrays.
    Rows,
    /// An object with an array for each column.
    Columns,
    /// An object whose keys are times.
    ByTime,
    /// An array of objects whose names suggest records, though no time in it reads unaided.
    Untimed,
    Empty,
    /// JSON-stat or SDMX-JSON, whose values are known only by their place among its dimensions.
    Cube,
}

impl Form {
    /// Whether it counts only where nothing has times.
    pub(super) fn is_last_resort(self) -> bool {
        matches!(self, Self::Untimed | Self::Empty)
    }
}

/// An empty array at the path that is `wanted` is found whatever its name.
pub(super) fn find<'a>(root: Node<'a>, wanted: Option<&str>) -> Vec<Found<'a>> {
    let wanted = wanted.map(str::to_owned);
    let mut search = Search { wanted, found: Vec::new(), path: Vec::new(), envelope: Vec::new() };
    search.visit(root);
    search.found
}

struct Search<'a> {
    wanted: Option<String>,
    found: Vec<Found<'a>>,
    path: Vec<String>,
    envelope: Vec<Object<'a>>,
}

impl<'a> Search<'a> {
    fn add(&mut self, form: Form, node: Node<'a>) {
        let path = if self.path.is_empty() { ".".to_owned() } else { self.path.join(".") };
        self.found.push(Found { path, form, node, envelope: self.envelope.clone() });
    }

    fn visit(&mut self, node: Node<'a>) {
        if self.path.len() > MAX_DEPTH || self.found.len() >= MAX_FOUND {
            return;
        }
        if node.is_object() {
            self.visit_object(node);
        } else if node.is_array() {
            self.visit_array(node);
        }
    }

    fn visit_under(&mut self, key: &str, node: Node<'a>) {
        self.path.push(start_of(key).to_owned());
        self.visit(node);
        self.path.pop();
    }

    fn visit_object(&mut self, node: Node<'a>) {
        let members = Rc::new(node.members());
        let has = |name: &str| members.iter().any(|(key, own)| key == name && !own.is_scalar());
        if has("dataSets") || has("dimension") && has("value") {
            return self.add(Form::Cube, node);
        }
        let is_time = |key: &str| time::is_date(key) || key.len() > 3 && time::is_number_time(key);
        if !members.is_empty() && members.iter().all(|(key, own)| is_time(key) && !own.is_array()) {
            return self.add(Form::ByTime, node);
        }
        self.envelope.push(members.clone());
        let lists = members.iter().filter(|(_, value)| is_list(*value));
        let has_times = |(key, list): &(String, Node<'_>)| {
            list.elements().first().is_some_and(|first| first.has_time(key, 0))
        };
        if lists.clone().any(has_times) && lists_in(node, NESTED_LISTS).len() > 1 {
            self.add(Form::Columns, node);
        }
        for (key, value) in members.iter().filter(|(_, value)| !value.is_scalar()) {
            self.visit_under(key, *value);
        }
        self.envelope.pop();
    }

    fn visit_array(&mut self, node: Node<'a>) {
        if is_list(node) {
            return;
        }
        let elements = node.elements();
        let Some(first) = elements.first() else {
            if self.has_usual_name()
                || self.wanted.as_ref().is_some_and(|p| *p == self.path.join("."))
            {
                self.add(Form::Empty, node);
            }
            return;
        };
        let seen = || elements.iter().take(ELEMENTS_SEEN);
        let is_row = |row: &Node<'_>| {
            row.elements().iter().any(|cell| cell.is_scalar() && cell.has_time("", 0))
        };
        if first.is_array() && (seen().any(is_row) || self.has_usual_name() && self.names_a_time())
        {
            return self.add(Form::Rows, node);
        }
        let are_records =
            seen().all(|one| one.is_object()) && seen().any(|one| one.has_time("", 3));
        // What precedes the records in an array of unlike things describes them.
        let is_described = first.is_object() && elements.get(1).is_some_and(|next| next.is_array());
        if is_described {
            self.envelope.push(Rc::new(first.members()));
        }
        let before = self.found.len();
        for (index, element) in elements.iter().enumerate() {
            self.visit_under(&name_of(*element).unwrap_or((index + 1).to_string()), *element);
            if are_records && self.found[before..].iter().all(|found| found.form.is_last_resort()) {
                self.found.truncate(before);
                break;
            }
        }
        if is_described {
            self.envelope.pop();
        }
        // One object with a date and records of its own is only another envelope.
        if are_records && (elements.len() > 1 || self.found.len() == before) {
            self.add(Form::Objects, node);
        } else if self.found.len() == before && first.is_object() {
            let names_time = first.members().iter().any(|(key, _)| words::is_time_word(key));
            if names_time || self.has_usual_name() {
                self.add(Form::Untimed, node);
            }
        }
    }

    fn has_usual_name(&self) -> bool {
        let name = self.path.last().map(|key| key.to_lowercase()).unwrap_or_default();
        USUAL_NAMES.split(' ').any(|usual| name.ends_with(usual))
    }

    /// Whether a list beside the rows has a name such as `year`, whose numbers are then times.
    fn names_a_time(&self) -> bool {
        let beside = self.envelope.last().into_iter().flat_map(|object| object.iter().take(50));
        let lists = beside.filter(|(_, list)| is_list(*list) && list.0.len() < 4096);
        let mut names = lists.flat_map(|(_, list)| list.elements());
        names.any(|name| words::is_time_word(&name.text()))
    }
}

/// Whether it is an array that starts with a scalar.
pub(super) fn is_list(node: Node<'_>) -> bool {
    node.is_array() && !node.0[1..].trim_start().starts_with(['{', '[', ']'])
}

/// The lists in an object, and by their paths those up to `levels` below it.
pub(super) fn lists_in(node: Node<'_>, levels: usize) -> Vec<(String, Node<'_>)> {
    let mut lists = Vec::new();
    for (key, value) in node.members() {
        if is_list(value) {
            lists.push((key, value));
        } else if levels > 0 {
            let inner = if let [only] = value.elements()[..] { only } else { value };
            let below = lists_in(inner, levels - 1).into_iter();
            lists.extend(below.map(|(rest, list)| (format!("{}.{rest}", start_of(&key)), list)));
        }
    }
    lists
}

/// What an object calls itself, which outlasts its place in an array.
pub(super) fn name_of(element: Node<'_>) -> Option<String> {
    let members = element.members();
    ["name", "id", "code", "target", "key", "label", "field"].iter().find_map(|end| {
        let is_name = |key: &str| key.to_lowercase().ends_with(end);
        members.iter().find(|(key, own)| is_name(key) && own.is_string()).map(|own| own.1.text())
    })
}
