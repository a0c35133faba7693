//! Two PostgreSQL servers under Patroni: a primary, and a synchronous standby.

use std::{
    fs,
    io::{Read, Write},
    net::{SocketAddr, TcpStream},
    time::Duration,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::{Folder, Process, free_port, require};

/// The two, and the etcd in which they agree.
#[derive(Debug)]
pub struct Patroni {
    /// Dropped first, since each gives up its place in etcd as it stops.
    pub nodes: [PatroniNode; 2],
    _etcd: Process,
    _folder: Folder,
}

/// One machine's Patroni with its PostgreSQL, which trusts its user `thalweg`.
#[derive(Debug)]
pub struct PatroniNode {
    process: Option<Process>,
    /// Where it runs.
    pub folder: Folder,
    /// Where PostgreSQL listens.
    pub address: SocketAddr,
    api: SocketAddr,
}

impl Patroni {
    /// A new pair, which may not be whole yet.
    pub fn start() -> Self {
        let (folder, [clients, peers]) =
            (Folder::default(), [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port())));
        // With version 3 of the API, Patroni keeps a copy of its keys, which a pause can leave stale.
        let arguments = format!(
            "--enable-v2 --data-dir data --listen-client-urls {clients} --advertise-client-urls {clients} \
             --listen-peer-urls {peers} --initial-advertise-peer-urls {peers} --initial-cluster default={peers}"
        );
        let etcd =
            Process::start(&folder, &require("etcd"), &arguments, "ready to serve client", "KILL");
        Self { nodes: [(); 2].map(|()| PatroniNode::start(&clients)), _etcd: etcd, _folder: folder }
    }

    /// Which node is the primary, if the other is its synchronous standby.
    pub fn whole_with_primary(&self) -> Option<usize> {
        (0..2).find(|&index| self.nodes[index].is("primary") && self.nodes[1 - index].is("sync"))
    }
}

impl PatroniNode {
    fn start(etcd: &str) -> Self {
        let folder = Folder::default();
        let [address, api] = [(); 2].map(|()| SocketAddr::from(([127, 0, 0, 1], free_port())));
        let programs = require("initdb").canonicalize().unwrap();
        let configuration = format!(
            "
scope: test
name: node{port}
restapi: {{ listen: '{api}', connect_address: '{api}' }}
etcd: {{ url: '{etcd}' }}
watchdog: {{ mode: 'off' }}
bootstrap:
  dcs:
    ttl: 10
    loop_wait: 1
    retry_timeout: 4
    synchronous_mode: true
    postgresql: {{ use_pg_rewind: true, parameters: {{ wal_keep_size: 1GB, max_connections: 200 }} }}
  initdb: [data-checksums, no-sync, encoding: UTF8, locale: C]
postgresql:
  listen: '{address}'
  connect_address: '{address}'
  data_dir: {data:?}
  pgpass: {passwords:?}
  bin_dir: {programs:?}
  authentication: {{ superuser: {{ username: thalweg }}, replication: {{ username: replicator }} }}
  basebackup: [checkpoint: fast, no-sync]
  pg_hba: ['host all all 127.0.0.1/32 trust', 'host replication all 127.0.0.1/32 trust']
  parameters: {{ unix_socket_directories: '' }}
",
            port = address.port(),
            data = folder.join("data"),
            passwords = folder.join("pgpass"),
            programs = programs.parent().unwrap(),
        );
        folder.write("patroni.yml", &configuration);
        let mut node = Self { process: None, folder, address, api };
        node.revive();
        node
    }

    /// Whether Patroni says that it has this role now.
    fn is(&self, role: &str) -> bool {
        let ask = || {
            let (mut socket, mut answer) = (TcpStream::connect(self.api)?, String::new());
            socket.set_read_timeout(Some(Duration::from_secs(2)))?;
            write!(socket, "GET /{role} HTTP/1.0\r\n\r\n")?;
            socket.read_to_string(&mut answer).map(|_| answer.split(' ').nth(1) == Some("200"))
        };
        ask().unwrap_or(false)
    }

    /// Sends a signal to Patroni and to every process of PostgreSQL, as if to the whole machine.
    fn signal(&self, signal: Signal) {
        let Some(process) = &self.process else { return };
        process.signal(signal);
        let read = |path| fs::read_to_string(path).unwrap_or_default();
        let send = |id: &str| _ = kill(Pid::from_raw(id.parse().unwrap()), signal);
        let lock_file = read(self.folder.join("data/postmaster.pid"));
        let Some(postmaster) = lock_file.lines().next() else { return };
        // Stopped first, so that the list of its children stays true.
        _ = kill(Pid::from_raw(postmaster.parse().unwrap()), Signal::SIGSTOP);
        read(format!("/proc/{postmaster}/task/{postmaster}/children").into())
            .split_whitespace()
            .for_each(send);
        send(postmaster);
    }

    /// Kills it.
    pub fn kill(&mut self) {
        self.signal(Signal::SIGKILL);
        self.process = None;
        // Its id could be another process's by the time that it is next read.
        _ = fs::remove_file(self.folder.join("data/postmaster.pid"));
    }

    /// Has it start afresh from a copy of the primary, unless it is that. Returns the end of its log.
    pub fn rebuild_if_standby(&mut self) -> String {
        let log = fs::read_to_string(self.folder.join("log")).unwrap();
        if !self.is("primary") {
            self.kill();
            fs::remove_dir_all(self.folder.join("data")).unwrap();
            self.revive();
        }
        log[log.floor_char_boundary(log.len().saturating_sub(8000))..].to_owned()
    }

    /// Freezes it. The system still accepts connections for it.
    pub fn pause(&self) {
        self.signal(Signal::SIGSTOP);
    }

    /// Has it run again after either.
    pub fn revive(&mut self) {
        self.signal(Signal::SIGCONT);
        let start = || {
            Process::start(&self.folder, &require("patroni"), "patroni.yml", "Lock owner", "TERM")
        };
        self.process.get_or_insert_with(start);
    }
}

impl Drop for PatroniNode {
    fn drop(&mut self) {
        self.kill();
    }
}
