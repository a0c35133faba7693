//! Readings, and the passes that carry them from a source, as plain data.

mod names;
mod pass;
mod reading;
mod reading_vec;

pub use names::{
    check_source, ingest_stream, notice_stream, series_name, source_of, source_pattern,
};
pub use pass::{Cause, Pass, Payload, Setting, Skipped};
pub use reading::{Reading, Span};
