use std::{
    net::SocketAddr,
    path::PathBuf,
    process::Command,
    sync::{
        OnceLock,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

use nix::sys::signal::Signal;

use crate::{Folder, Process, free_port, require};

/// A PostgreSQL server that trusts its user `thalweg`.
#[derive(Debug)]
pub struct Postgres {
    process: Option<Process>,
    /// Its data is in `data`.
    pub folder: Folder,
    program: PathBuf,
    port: u16,
}

impl Postgres {
    /// One for all the tests of this process, each of which takes a schema of its own.
    pub fn shared() -> &'static Self {
        static SHARED: OnceLock<Postgres> = OnceLock::new();
        SHARED.get_or_init(Self::start)
    }

    /// A new one.
    pub fn start() -> Self {
        let initdb = require("initdb");
        let folder = Folder::default();
        // A collation other than C, as most servers have.
        let arguments = "data --username=thalweg --auth=trust --encoding=UTF8 --locale=C --locale-provider=icu --icu-locale=en --no-sync";
        let init = |arguments: &str| {
            folder.confine(&mut Command::new(&initdb)).args(arguments.split(' ')).output().unwrap()
        };
        if !init(arguments).status.success() {
            let plain = init(&arguments.replace(" --locale-provider=icu --icu-locale=en", ""));
            assert!(plain.status.success(), "{}", String::from_utf8_lossy(&plain.stderr));
        }
        Self::in_folder(folder, initdb.with_file_name("postgres"))
    }

    fn in_folder(folder: Folder, program: PathBuf) -> Self {
        let mut server = Self { process: None, folder, program, port: free_port() };
        server.restart("");
        server
    }

    /// A new asynchronous standby of it.
    pub fn standby(&self) -> Self {
        let (folder, mut copy) = (Folder::default(), Command::new(require("pg_basebackup")));
        copy.args("-D data --write-recovery-conf --checkpoint=fast --no-sync -d".split(' '))
            .arg(self.url());
        let copied = folder.confine(&mut copy).env("HOME", folder.join("")).output().unwrap();
        assert!(copied.status.success(), "{}", String::from_utf8_lossy(&copied.stderr));
        Self::in_folder(folder, self.program.clone())
    }

    /// Stops it cleanly if it is running, and starts it with more arguments, such as `-c ssl=on`.
    pub fn restart(&mut self, arguments: &str) {
        self.process.take().into_iter().for_each(|process| process.end(Signal::SIGINT));
        let arguments = format!(
            "-D data -h 127.0.0.1 -p {} -c unix_socket_directories= -N 200 {arguments}",
            self.port
        );
        self.process = Some(Process::start(
            &self.folder,
            &self.program,
            &arguments,
            "ready to accept",
            "QUIT",
        ));
    }

    /// Stops it with no checkpoint and no word to its clients, as a crash would.
    pub fn crash(&mut self) {
        self.process = None;
    }

    /// Its address.
    pub fn address(&self) -> SocketAddr {
        ([127, 0, 0, 1], self.port).into()
    }

    /// Its URL.
    pub fn url(&self) -> String {
        format!("postgres://thalweg@{}/postgres", self.address())
    }

    /// Its URL with a schema that was not given before.
    pub fn new_store(&self) -> String {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        format!("{}?schema=store_{}", self.url(), COUNT.fetch_add(1, Relaxed))
    }
}
