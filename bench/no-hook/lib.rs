//! What `thalweg-bus` uses of `thalweg-tap`, with a hook and a trace that do nothing and have no size.

#![allow(missing_docs)]

pub use thalweg_tap::{Facts, Outcome};

#[derive(Debug)]
pub struct Hook;

#[derive(Clone, Debug, Default)]
pub struct Trace;

impl Hook {
    pub fn new(_device: &str) -> Self {
        Self
    }

    pub fn is_live(&self) -> bool {
        false
    }

    pub fn begin(&self) -> Trace {
        Trace
    }

    pub fn finish<'a>(&self, _: Trace, _: impl FnOnce() -> Facts<'a>) {}
}

impl Trace {
    pub fn hop(&mut self, _node: &'static str) {}

    pub fn reached(&mut self, _station: &str) {}
}
