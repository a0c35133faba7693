use std::{
    path::PathBuf,
    sync::{
        OnceLock,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

use nix::sys::signal::Signal;

use crate::{Folder, Process, free_port, require};

/// A NATS server with JetStream.
#[derive(Debug)]
pub struct Nats {
    process: Option<Process>,
    /// Where it runs.
    pub folder: Folder,
    program: PathBuf,
    /// Its port, which is also its name.
    pub port: u16,
}

impl Nats {
    /// One for all the tests of this process, each of which takes a prefix of its own.
    pub fn shared() -> &'static Self {
        static SHARED: OnceLock<Nats> = OnceLock::new();
        SHARED.get_or_init(|| Self::start(""))
    }

    /// A new one, with these lines added to its configuration.
    pub fn start(configuration: &str) -> Self {
        let program = require("nats-server");
        let mut server =
            Self { process: None, folder: Folder::default(), program, port: free_port() };
        server.restart(configuration);
        server
    }

    /// Three that form a cluster. They may have no leader yet.
    pub fn cluster() -> Vec<Self> {
        let ports = [(); 3].map(|()| free_port());
        let routes = ports.map(|port| format!("\"nats://127.0.0.1:{port}\"")).join(", ");
        let member = |port| {
            Self::start(&format!(
                "cluster {{ name: test, listen: \"127.0.0.1:{port}\", routes: [{routes}] }}"
            ))
        };
        ports.into_iter().map(member).collect()
    }

    /// Stops it if it is running, and starts it with these lines.
    pub fn restart(&mut self, configuration: &str) {
        let port = self.port;
        self.process = None;
        let own = format!(
            "listen: \"127.0.0.1:{port}\"\nserver_name: \"{port}\"\njetstream {{ store_dir: data }}\n"
        );
        self.folder.write("nats.conf", &(own + configuration));
        self.process = Some(Process::start(
            &self.folder,
            &self.program,
            "-c nats.conf",
            "Server is ready",
            "KILL",
        ));
    }

    /// Kills it.
    pub fn kill(&mut self) {
        self.process.take().into_iter().for_each(|process| process.end(Signal::SIGKILL));
    }

    /// Its URL.
    pub fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }

    /// Its URL with a prefix that was not given before.
    pub fn new_queue(&self) -> String {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        format!("{}?prefix=queue{}", self.url(), COUNT.fetch_add(1, Relaxed))
    }
}
