use std::net::SocketAddr;

use crate::{Folder, Process, free_port, require};

/// A PgBouncer that trusts its user `thalweg`.
#[derive(Debug)]
pub struct PgBouncer {
    _process: Process,
    _folder: Folder,
    /// Its address.
    pub address: SocketAddr,
}

impl PgBouncer {
    /// A new one, in front of the PostgreSQL at `server`. It pools by session unless `settings` say otherwise.
    pub fn start(server: SocketAddr, settings: &str) -> Self {
        let program = require("pgbouncer");
        let folder = Folder::default();
        let port = free_port();
        let configuration = format!(
            "[databases]\n* = host={} port={} user=thalweg\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {port}\nunix_socket_dir =\nauth_type = any\n{settings}\n",
            server.ip(),
            server.port()
        );
        folder.write("pgbouncer.ini", &configuration);
        let process = Process::start(&folder, &program, "pgbouncer.ini", "process up", "KILL");
        Self { _process: process, _folder: folder, address: ([127, 0, 0, 1], port).into() }
    }
}
