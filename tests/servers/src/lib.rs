//! Throwaway servers on loopback, from the programs that are installed.
//!
//! Where one is missing its constructor panics. A test that needs one is marked `#[ignore]`, and
//! `cargo xtask ci` runs it.

#![allow(clippy::unwrap_used, reason = "a server that will not start fails the test")]

mod nats;
mod pgbouncer;
mod postgres;
mod process;
mod web;

pub use self::{
    nats::Nats,
    pgbouncer::PgBouncer,
    postgres::Postgres,
    process::{Folder, Process, find, free_port, require},
    web::{Asked, Web},
};
