//! Two servers with a workload on each, two workers, a follower and a replica.

use std::{
    fs::{self, File},
    process::Child,
    sync::Arc,
    time::Duration,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use parking_lot::Mutex;
use thalweg::log::{Pattern, Start};
use thalweg_test_servers::free_port;
use tokio::{
    runtime::Handle,
    sync::watch,
    task::{JoinHandle, spawn_blocking},
    time::{Instant, sleep, timeout},
};

use super::{HOPELESS, Harm, until};
use crate::{
    Site,
    layers::Layers,
    workload::{self, FEEDS, STREAMS, Workload},
};

/// Between laps, which leaves the machine enough time for its servers' elections.
const REST: Duration = Duration::from_millis(300);

/// A command that must outlast every fault but its own.
struct Running {
    name: String,
    child: Child,
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// A server's workload, and when its last lap without an error began.
struct Client {
    address: String,
    layers: Arc<Layers>,
    last_clean_lap: Arc<Mutex<Option<Instant>>>,
    task: JoinHandle<()>,
}

pub(super) struct Load<'a> {
    site: &'a Site,
    url: &'a str,
    /// The two servers come first.
    commands: Vec<Running>,
    clients: Vec<Client>,
    /// The workloads end once it is dropped.
    stop: watch::Sender<()>,
}

impl<'a> Load<'a> {
    pub(super) async fn start(site: &'a Site, url: &'a str, seed: u64) -> Self {
        let mut load = Self {
            site,
            url,
            commands: Vec::new(),
            clients: Vec::new(),
            stop: watch::Sender::new(()),
        };
        for index in 0..2 {
            let address = format!("127.0.0.1:{}", free_port());
            load.commands.push(load.serve(index, &address).await);
            load.clients.push(load.client(address, seed << 1 | index as u64).await);
        }
        load.clients[0].layers.routes.add(workload::the_route(), Start::Oldest).await.unwrap();
        let through_server = format!("--db http://{}", load.clients[1].address);
        for feed in FEEDS {
            load.commands.push(load.run(feed, workload::worker(site, feed, "2s")));
        }
        let mut follow =
            site.command(&format!("read events/* --follow --consumer command {through_server}"));
        follow.env_remove("THALWEG_FEED_URL");
        load.commands.push(load.run("follower", follow));
        load.commands.push(load.run("replica", site.command("pull followed.db --follow")));
        load
    }

    fn run(&self, name: &str, mut command: std::process::Command) -> Running {
        let out = File::options().append(true).create(true).open(self.site.path(name)).unwrap();
        command.env("THALWEG_DB", self.url).stderr(out.try_clone().unwrap()).stdout(out);
        Running { name: name.to_owned(), child: command.spawn().unwrap() }
    }

    fn output(&self, name: &str) -> String {
        fs::read_to_string(self.site.path(name)).unwrap_or_default()
    }

    async fn serve(&self, index: usize, address: &str) -> Running {
        let server = self.run(
            &format!("server{index}"),
            self.site.command(&format!("serve --listen {address}")),
        );
        let listening =
            timeout(HOPELESS, until(async || std::net::TcpStream::connect(address).is_ok())).await;
        listening.unwrap_or_else(|_| panic!("{}", self.output(&server.name)));
        server
    }

    async fn client(&self, address: String, seed: u64) -> Client {
        let layers =
            Arc::new(Layers::from(thalweg::open(&format!("http://{address}")).await.unwrap()));
        let (journal, replica) = (self.site.journal(), self.site.path("replica.db"));
        let last_clean_lap = Arc::<Mutex<_>>::default();
        let (own_layers, own_lap, stop) =
            (layers.clone(), last_clean_lap.clone(), self.stop.subscribe());
        let working = async move || {
            let mut workload = Workload::new(&own_layers, journal, &replica, seed);
            while stop.has_changed().is_ok() {
                let began = Instant::now();
                if workload.run(1).await {
                    *own_lap.lock() = Some(began);
                }
                sleep(REST).await;
            }
        };
        // On a thread of its own, since its replica and its journal block.
        let task = spawn_blocking(move || Handle::current().block_on(working()));
        Client { address, layers, last_clean_lap, task }
    }

    pub(super) fn harm_first_server(&mut self, harm: Harm) {
        let server = &mut self.commands[0].child;
        match harm {
            Harm::Kill => _ = server.kill().and_then(|()| server.wait()).unwrap(),
            Harm::Pause => kill(Pid::from_raw(server.id() as i32), Signal::SIGSTOP).unwrap(),
        }
    }

    pub(super) async fn mend(&mut self) {
        let server = &mut self.commands[0].child;
        match server.try_wait().unwrap() {
            None => kill(Pid::from_raw(server.id() as i32), Signal::SIGCONT).unwrap(),
            Some(_) => self.commands[0] = self.serve(0, &self.clients[0].address).await,
        }
    }

    /// Waits until each of these servers has served a whole lap from now on, and the route, the follower, the
    /// workers and the replica have all gone on.
    pub(super) async fn until_served(&mut self, servers: &[usize]) {
        let (now, mut step) = (Instant::now(), "a lap");
        let sizes = || [FEEDS[0], FEEDS[1], "replica"].map(|name| self.work_done(name));
        let waiting = async {
            let before = sizes();
            for &index in servers {
                until(async || *self.clients[index].last_clean_lap.lock() > Some(now)).await;
            }
            step = "the route and the follower";
            let mut goal = None;
            until(async || self.has_been_read(&mut goal).await.unwrap_or(false)).await;
            step = "the workers and the replica";
            until(async || sizes().iter().zip(before).all(|(&now, before)| now > before)).await;
        };
        let is_served = timeout(HOPELESS, waiting).await.is_ok();
        let have_ended =
            self.commands[1..].iter_mut().any(|one| one.child.try_wait().unwrap().is_some());
        if have_ended || !is_served {
            for Running { name, .. } in &self.commands {
                eprintln!("{name}: {:#?}", Vec::from_iter(self.output(name).lines().rev().take(6)));
            }
            eprintln!(
                "workloads: {:#?}",
                Vec::from_iter(self.site.journal().errors().iter().rev().take(6))
            );
            panic!("{}", if have_ended { "a command has ended" } else { step });
        }
    }

    /// How many units a worker has handled, or how many pulls the replica has made.
    fn work_done(&self, name: &str) -> usize {
        let is_work =
            |line: &&str| ["[", "events/", "pulled"].iter().any(|start| line.starts_with(start));
        self.output(name).lines().filter(is_work).count()
    }

    /// Whether the route and the follower have passed `goal`, which is set to the newest event the first time.
    async fn has_been_read(&self, goal: &mut Option<i64>) -> anyhow::Result<bool> {
        let log = &self.clients[1].layers.log;
        if goal.is_none() {
            *goal = log.streams(&STREAMS.parse()?).await?.iter().map(|stream| stream.last).max();
        }
        for name in [&workload::the_route().consumer(), "command"] {
            let consumers = log.consumers(&Pattern::exact(name)?).await?;
            if consumers.first().map(|consumer| consumer.cursor.offset) < *goal {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Ends it all, and adds what the commands were given to the journal.
    pub(super) async fn stop(mut self) {
        self.stop = watch::Sender::new(());
        for client in self.clients.drain(..) {
            client.task.await.unwrap();
        }
        self.commands.clear();
        workload::note_followed(&self.site.journal(), &self.output("follower"));
        workload::note_handled(self.site);
    }
}
