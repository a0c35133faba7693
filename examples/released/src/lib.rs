//! Runs the Rust of the released manual on today's crates.
//!
//! `manual/` has the examples of the last release, as `cargo xtask freeze` took them. Change a line that users see
//! only for a break that the changelog lists, and say so in a comment beside it.

#[cfg(doctest)]
#[doc = include_str!("../manual/crates.md")]
struct FrontPages;
