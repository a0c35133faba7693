//! `kill -9` at random moments, of each kind of process while all the others run.

use std::{
    collections::HashSet,
    fs::{self, File},
    os::unix::process::ExitStatusExt,
    process::Child,
    time::Duration,
};

use thalweg_test_servers::{Nats, Postgres, free_port};

use crate::{
    Site, Tally,
    child::{self, Orders},
    expect_sound,
    history::{Entry, Operation, Outcome},
    seeds, workload,
};

const KILLS_A_ROUND: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Role {
    Server,
    /// A workload on the store itself, or through the server.
    Client {
        is_remote: bool,
    },
    Ingest,
    Worker(&'static str),
    Follower,
    Replica,
}

const ROLES: [Role; 8] = [
    Role::Server,
    Role::Client { is_remote: false },
    Role::Client { is_remote: true },
    Role::Ingest,
    Role::Worker(workload::FEEDS[0]),
    Role::Worker(workload::FEEDS[1]),
    Role::Follower,
    Role::Replica,
];

struct Process {
    role: Role,
    id: u64,
    child: Child,
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

struct Round<'a> {
    site: &'a Site,
    url: &'a str,
    address: String,
    random: fastrand::Rng,
    /// The roles that are known to have got something done.
    proven: HashSet<Role>,
}

impl Round<'_> {
    fn start(&mut self, role: Role) -> Process {
        let (site, id) = (self.site, self.random.u64(1..1 << 50));
        let mut command = match role {
            Role::Server => site.command(&format!("serve --listen {}", self.address)),
            Role::Client { is_remote } => {
                let mut orders = Orders::new(site, id, 100);
                orders.url = self.url.into();
                if is_remote {
                    (orders.url, orders.feed_url) = (format!("http://{}", self.address), None);
                }
                orders.command()
            }
            Role::Ingest => {
                let (name, text) = workload::file(id);
                fs::write(site.path(&name), text).unwrap();
                site.journal().add(Entry::Began { id, write: Operation::Pass });
                site.command(&format!(
                    "ingest {name} --source weir --window all --max-loss 100 --guard-values false"
                ))
            }
            Role::Worker(feed) => workload::worker(site, feed, "200ms"),
            Role::Follower => site.command("read events/* --follow --consumer command"),
            Role::Replica => site.command("pull replica.db --follow"),
        };
        let out = File::create(site.path(&format!("{id}.out"))).unwrap();
        let child = command
            .env("THALWEG_DB", self.url)
            .stderr(out.try_clone().unwrap())
            .stdout(out)
            .spawn();
        Process { role, id, child: child.unwrap() }
    }

    /// Notes what a process has told us, and returns whether the kill found it alive.
    fn end(&mut self, process: &mut Process) -> bool {
        let journal = self.site.journal();
        let status = process.child.kill().and_then(|()| process.child.wait()).unwrap();
        let out = fs::read_to_string(self.site.path(&format!("{}.out", process.id))).unwrap();
        // Some begin before there is a store, and exit with 1. None may crash.
        assert!(
            status.signal() == Some(9) || matches!(status.code(), Some(0 | 1)),
            "{status}: {out}"
        );
        let sign_of_work = match process.role {
            Role::Server => "listening",
            Role::Client { .. } => child::SIGN_OF_WORK,
            Role::Ingest => " applied",
            Role::Worker(feed) if feed == workload::FEEDS[0] => "]\n",
            Role::Worker(_) => "events/",
            Role::Follower => "payload",
            Role::Replica => "pulled",
        };
        self.proven.extend(out.contains(sign_of_work).then_some(process.role));
        match process.role {
            Role::Ingest if out.contains(sign_of_work) => {
                journal.add(Entry::Ended { id: process.id, outcome: Outcome::Stored(None) });
            }
            Role::Follower => workload::note_followed(&journal, &out),
            _ => {}
        }
        status.code().is_none()
    }

    /// Returns how many kills found a process alive.
    fn run(mut self) -> usize {
        let mut processes = ROLES.map(|role| self.start(role));
        let mut kills = 0;
        while kills < KILLS_A_ROUND || self.proven.len() < ROLES.len() {
            // On a slow machine, lives grow until each role has been killed at work.
            assert!(kills < 10 * KILLS_A_ROUND, "only these did any work: {:?}", self.proven);
            let longest = 80_000 * (1 + kills / KILLS_A_ROUND) as u64;
            std::thread::sleep(Duration::from_micros(self.random.u64(..longest)));
            let victim = self.random.usize(..processes.len());
            for (index, process) in processes.iter_mut().enumerate() {
                // The others begin again if they have ended, as an ingest soon does.
                if index == victim || process.child.try_wait().unwrap().is_some() {
                    kills += usize::from(self.end(process));
                    *process = self.start(process.role);
                }
            }
        }
        processes.iter_mut().for_each(|process| _ = self.end(process));
        kills
    }
}

async fn kill_at_random(url_for: impl Fn(&Site) -> String, nats: Option<&Nats>) {
    let (mut kills, mut total) = (0, Tally::default());
    for seed in seeds() {
        let site = Site { feed_url: nats.map(Nats::new_queue), ..Site::new() };
        let (url, address) = (url_for(&site), format!("127.0.0.1:{}", free_port()));
        let (random, proven) = (fastrand::Rng::with_seed(seed), HashSet::new());
        kills += Round { site: &site, url: &url, address, random, proven }.run();

        // It must work again afterwards.
        let mut orders = Orders::new(&site, !seed, 1);
        orders.url.clone_from(&url);
        assert!(orders.command().status().unwrap().success());
        workload::note_handled(&site);
        let Tally { stored, refused, unknown } = expect_sound(seed, site.verdict(&url).await);

        total.stored += stored;
        total.refused += refused;
        total.unknown += unknown;
    }
    eprintln!("{kills} kills: {total:?}");
}

#[tokio::test]
async fn killing_processes_on_a_file_loses_nothing() {
    kill_at_random(Site::store, None).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn killing_processes_on_postgres_loses_nothing() {
    let server = Postgres::shared();
    kill_at_random(|_| server.new_store(), None).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and NATS"]
async fn killing_processes_on_postgres_and_jetstream_loses_nothing() {
    let server = Postgres::shared();
    kill_at_random(|_| server.new_store(), Some(Nats::shared())).await;
}
