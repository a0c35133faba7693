//! What a store would have of a source, for the tests that need an earlier file.

use std::{cell::RefCell, collections::BTreeMap};

use thalweg_formats::Window;
use thalweg_wire::series::Reading;

use crate::*;

#[derive(Default)]
pub(crate) struct Source {
    pub(crate) settings: RefCell<Option<Value>>,
    /// By series, oldest first.
    readings: RefCell<BTreeMap<String, Vec<Reading>>>,
}

impl Source {
    pub(crate) fn new() -> Self {
        Self::default()
    }

    pub(crate) fn after(file: &str, with: Value) -> Self {
        let source = Self::new();
        source.ingest(file, with);
        source
    }

    pub(crate) fn reader(&self, with: Value) -> Reader {
        self.recall(with, false).unwrap()
    }

    pub(crate) fn forgetful_reader(&self) -> Reader {
        self.recall(json!({}), true).unwrap()
    }

    pub(crate) fn recall(&self, with: Value, forget_options: bool) -> Result<Reader, Error> {
        let reader = Reader::new("s", options(with));
        let Some(settings) = &*self.settings.borrow() else { return Ok(reader) };
        reader.recall(
            self.readings.borrow().keys().cloned().collect(),
            Some(settings),
            forget_options,
        )
    }

    pub(crate) fn parse(&self, file: impl AsRef<[u8]>, with: Value) -> Result<Parsed, Error> {
        let draft = self.reader(with).draft(file.as_ref(), |_| {})?;
        let readings = self.readings.borrow();
        let stored = |(series, span): (&str, thalweg_wire::series::Span)| {
            let all = readings.get(series).into_iter().flatten();
            all.filter(|one| span.contains(one.time)).cloned().collect()
        };
        let stored: Vec<_> = draft.doubts().into_iter().map(stored).collect();
        Ok(draft.finish(Some(&stored)))
    }

    /// The summary of a file, or its error. Nothing is stored.
    pub(crate) fn read(&self, file: impl AsRef<[u8]>) -> String {
        outcome(self.parse(file, json!({})))
    }

    pub(crate) fn store(&self, parsed: &Parsed) {
        let pass = parsed.clone().into_pass(Window::File).unwrap();
        self.settings.replace(pass.settings);
        for series in pass.series.into_iter().filter(|series| !series.readings.is_empty()) {
            self.readings.borrow_mut().entry(series.name).or_default().extend(series.readings);
        }
    }

    pub(crate) fn ingest(&self, file: impl AsRef<[u8]>, with: Value) -> Parsed {
        let parsed = self.parse(file, with).unwrap();
        self.store(&parsed);
        parsed
    }
}
