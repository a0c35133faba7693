//! Any bytes as a table of corrections give an error, or corrections.
#![no_main]

use thalweg_formats::Zone;
use thalweg_sources::{CorrectionTimes, File, read_corrections};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let times = CorrectionTimes::new(None, Some(Zone::UTC));
    _ = futures::executor::block_on(read_corrections(File::unnamed(bytes), times, Some("why")));
});
