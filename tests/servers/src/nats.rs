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
    configuration: String,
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
        let mut server = Self {
            process: None,
            folder: Folder::default(),
            program,
            configuration: String::new(),
            port: free_port(),
        };
        server.restart(configuration);
        server
    }

    /// A cluster with a member for each of these configurations. It may have no leader yet. Its clients are not
    /// told of other members than those that they name.
    pub fn cluster(configurations: &[&str]) -> Vec<Self> {
        let ports: Vec<_> = configurations.iter().map(|_| free_port()).collect();
        let routes =
            Vec::from_iter(ports.iter().map(|port| format!("\"nats://127.0.0.1:{port}\"")))
                .join(", ");
        let member = |(port, own)| {
            Self::start(&format!(
                "cluster {{ name: test, listen: \"127.0.0.1:{port}\", routes: [{routes}], no_advertise: true }}\n{own}"
            ))
        };
        ports.iter().zip(configurations).map(member).collect()
    }

    /// Stops it if it is running, and starts it with these lines.
    pub fn restart(&mut self, configuration: &str) {
        let port = self.port;
        (self.process, self.configuration) = (None, configuration.to_owned());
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

    /// Freezes it. The system still accepts connections for it.
    pub fn pause(&self) {
        self.process.iter().for_each(|process| process.signal(Signal::SIGSTOP));
    }

    /// Has it run again after either.
    pub fn revive(&mut self) {
        match &self.process {
            Some(process) => process.signal(Signal::SIGCONT),
            None => self.restart(&self.configuration.clone()),
        }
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
