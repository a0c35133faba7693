//! `kill -9` at random moments, of each kind of process while all the others run.

use std::{
    fs::{self, File},
    process::{Child, Stdio},
    time::Duration,
};

use thalweg::wire::StreamEvent;
use thalweg_test_servers::{Postgres, free_port};

use crate::{
    Site, Tally,
    child::Orders,
    expect_sound,
    history::{Entry, Operation, Outcome},
    seeds, workload,
};

const KILLS_A_ROUND: usize = 50;

#[derive(Clone, Copy, Debug)]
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
}

impl Round<'_> {
    fn start(&mut self, role: Role) -> Process {
        let (site, id) = (self.site, self.random.u64(1..1 << 50));
        let mut command = match role {
            Role::Server => site.command(&format!("serve --listen {}", self.address)),
            Role::Client { is_remote } => {
                let mut orders = Orders::new(site, id, 100);
                orders.url =
                    if is_remote { format!("http://{}", self.address) } else { self.url.into() };
                orders.command()
            }
            Role::Ingest => {
                let (name, text) = workload::file(id);
                fs::write(site.path(&name), text).unwrap();
                site.journal().add(Entry::Began { id, write: Operation::Pass });
                site.command(&format!("ingest {name} --source weir --window all --max-loss 100"))
            }
            Role::Worker(feed) => {
                let mut work = site.command(&format!("work {feed} --lease 200ms -- sh -c"));
                work.arg(r#"echo "$THALWEG_UNIT" >> handled"#);
                work
            }
            Role::Follower => site.command("read events/* --follow --consumer command"),
            Role::Replica => site.command("pull replica.db --follow"),
        };
        let out = File::create(site.path(&format!("{id}.out"))).unwrap();
        let child = command.env("THALWEG_DB", self.url).stdout(out).stderr(Stdio::null()).spawn();
        Process { role, id, child: child.unwrap() }
    }

    /// Notes what a process has told us, and returns whether the kill found it alive.
    fn end(&self, process: &mut Process) -> bool {
        let journal = self.site.journal();
        let status = process.child.kill().and_then(|()| process.child.wait()).unwrap();
        let out = fs::read_to_string(self.site.path(&format!("{}.out", process.id))).unwrap();
        match process.role {
            Role::Ingest if out.contains(" applied") => {
                journal.add(Entry::Ended { id: process.id, outcome: Outcome::Stored(None) });
            }
            Role::Follower => {
                for event in out.lines().filter_map(|line| serde_json::from_str(line).ok()) {
                    let StreamEvent { offset, payload, .. } = event;
                    let payload = String::from_utf8(payload).unwrap();
                    journal.add(Entry::Saw { follower: "command".into(), offset, payload });
                }
            }
            _ => {}
        }
        status.code().is_none()
    }

    fn run(mut self) {
        let mut processes = ROLES.map(|role| self.start(role));
        let mut kills = 0;
        while kills < KILLS_A_ROUND {
            std::thread::sleep(Duration::from_micros(self.random.u64(..80_000)));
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
    }
}

async fn kill_at_random(url_for: impl Fn(&Site) -> String) {
    let mut total = Tally::default();
    for seed in seeds() {
        let site = Site::new();
        let (url, address) = (url_for(&site), format!("127.0.0.1:{}", free_port()));
        Round { site: &site, url: &url, address, random: fastrand::Rng::with_seed(seed) }.run();

        // It must work again, and so the history has something of each kind however slow the machine.
        let mut orders = Orders::new(&site, seed, 2);
        orders.url.clone_from(&url);
        assert!(orders.command().status().unwrap().success());
        for unit in fs::read_to_string(site.path("handled")).unwrap_or_default().lines() {
            site.journal().add(Entry::Handled { unit: unit.into() });
        }
        let Tally { stored, refused, unknown } = expect_sound(seed, site.verdict(&url).await);
        assert!(stored >= 8, "only {stored} writes were confirmed");
        total.stored += stored;
        total.refused += refused;
        total.unknown += unknown;
    }
    eprintln!("{} kills: {total:?}", seeds().count() * KILLS_A_ROUND);
}

#[tokio::test]
async fn killing_processes_on_a_file_loses_nothing() {
    kill_at_random(Site::store).await;
}

#[tokio::test]
async fn killing_processes_on_postgres_loses_nothing() {
    let Some(server) = Postgres::shared() else { return };
    kill_at_random(|_| server.new_store()).await;
}
