//! Compiles the Rust in the manual.

#[cfg(doctest)]
#[doc = include_str!("../../../docs/jobs.md")]
struct Jobs;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
struct OneLayer;
