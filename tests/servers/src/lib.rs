//! Throwaway servers on loopback, from the programs that are installed.
//!
//! Where one is missing its constructor panics. A test that needs one is marked `#[ignore]`, and
//! `cargo xtask ci` runs it.

#![allow(clippy::unwrap_used, reason = "a server that will not start fails the test")]

mod nats;
mod patroni;
mod pgbouncer;
mod postgres;
mod process;
mod proxy;
mod web;

pub use self::{
    nats::Nats,
    patroni::{Patroni, PatroniNode},
    pgbouncer::PgBouncer,
    postgres::Postgres,
    process::{Folder, Process, find, free_port, require},
    proxy::Proxy,
    web::{Asked, Web},
};
