use std::{
    io::{BufRead, BufReader, Lines, Read},
    net::TcpStream,
    process::{Child, ChildStderr},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use thalweg_test_servers::{Nats, Postgres};

use crate::*;

/// A process that ends with the test.
pub(crate) struct Running {
    child: Child,
    log: Lines<BufReader<ChildStderr>>,
}

impl Running {
    pub(crate) fn start(mut command: Command) -> Self {
        let mut child = command.spawn().unwrap();
        Self { log: BufReader::new(child.stderr.take().unwrap()).lines(), child }
    }

    /// A server, and its address.
    pub(crate) fn server(folder: &Folder, address: &str) -> (Self, String) {
        let mut server = Self::start(folder.command(&format!("serve --listen {address}")));
        let address = server.says("listening on http://");
        (server, address)
    }

    /// What follows `words` in the next line of its log that has them.
    pub(crate) fn says(&mut self, words: &str) -> String {
        self.log.find_map(|line| Some(line.unwrap().split_once(words)?.1.to_owned())).unwrap()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
    }

    pub(crate) fn end(&mut self, signal: Signal) -> Option<i32> {
        self.signal(signal);
        self.child.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
fn commands_print_the_same_on_a_server_as_on_a_file() {
    let remote = Folder::new();
    let (_server, address) = Running::server(&remote, "127.0.0.1:0");
    compare_with_a_file(&remote, &format!("--db http://{address}"));
}

#[test]
#[ignore = "needs PostgreSQL and NATS"]
fn commands_print_the_same_on_postgres_and_nats_as_on_a_file() {
    let postgres = Postgres::shared();
    compare_with_a_file(&Folder::new(), &format!("--db {}", postgres.new_store()));
    let nats = Nats::shared();
    compare_with_a_file(
        &Folder::new(),
        &format!("--db {} --feed-url {}", postgres.new_store(), nats.new_queue()),
    );
}

fn compare_with_a_file(remote: &Folder, flags: &str) {
    let local = Folder::new();
    for words in [
        "route add r ingest/* jobs",
        "rule add r water --hold --key weir/water",
        "ingest monday.csv --source weir",
        "diff tuesday.csv --source weir",
        "ingest tuesday.csv tuesday.csv --source weir",
        "ingest - --source weir --window all",
        "approve weir",
        "revert weir --to 1",
        "approve weir",
        "export --wide --as-of 2",
        "publish ../a%2F?b#c [1] --key k&=",
        "streams",
        "work jobs --until-empty -- cat",
        "held list",
        "held release r --all",
        "held drop r 1",
        "work jobs --until-empty -- cat",
        "feed list",
        "consumer list",
        "route list",
        "trim * --through 3",
        "read * --after 0",
        "pull replica.db --scope weir/stage",
        "export --db replica.db",
    ] {
        let on_server =
            if words.contains("--db") { words.to_owned() } else { format!("{flags} {words}") };
        let [here, there] =
            [local.pipe(words, "time,stage\n"), remote.pipe(&on_server, "time,stage\n")];
        let (warnings, said): (String, String) =
            there.err.split_inclusive('\n').partition(|line| line.contains("sync=always"));
        assert_eq!((here.code, here.out, here.err), (there.code, there.out, said), "{words}");
        let works_on_nats = words.starts_with("work") && flags.contains("nats://");
        assert!(!works_on_nats || warnings.starts_with("warning: a power failure"), "{words}");
    }
}

#[test]
fn a_following_replica_survives_a_stop_and_a_kill_of_its_server_until_it_is_revoked() {
    let folder = Folder::new();
    let token = folder.ok("token create laptop --grant sync:weir/*");
    let (mut server, address) = Running::server(&folder, "127.0.0.1:0");
    let mut pull = folder.command(&format!("pull replica.db --follow --db http://{address}"));
    pull.env("THALWEG_TOKEN", &token);
    let mut replica = Running::start(pull);
    let mut progress =
        BufReader::new(replica.child.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(progress.next().unwrap().starts_with("caught up"));

    for (signal, code, file) in
        [(Signal::SIGTERM, Some(0), "monday.csv"), (Signal::SIGKILL, None, "tuesday.csv")]
    {
        assert_eq!(server.end(signal), code);
        folder.ok(&format!("ingest {file} --source weir"));
        server = Running::server(&folder, &address).0;
        assert!(progress.next().unwrap().starts_with("pulled"));
        assert_eq!(folder.ok("export --db replica.db"), folder.ok("export"));
    }
    assert_eq!(folder.ok("token revoke laptop"), "revoked 1 token\n");
    replica.says("has stopped, as revoked");
    assert_eq!(folder.ok("export --db replica.db").lines().count(), 1);
}

#[test]
fn the_tap_prints_who_took_each_message_and_a_token_is_asked_for_by_name() {
    let folder = Folder::new();
    folder.fails("serve --listen 0.0.0.0:0", 1, "the store has no token");
    let token = folder.ok("token create ops --grant admin");
    let (_server, address) = Running::server(&folder, "127.0.0.1:0");
    folder.fails(&format!("streams --db http://{address}"), 1, "THALWEG_TOKEN");
    folder.fails(&format!("streams --db {address}"), 1, "needs a scheme");
    folder.fails("publish a 0 --db password=secret", 1, "not as keywords");
    folder.fails("tap", 1, "give its URL");
    let start = |words: &str| {
        let mut command = folder.command(&format!("{words} --db http://{address}"));
        command.env("THALWEG_TOKEN", &token);
        Running::start(command)
    };
    folder.ok("publish a 0");
    let mut follower = start("read a --follow");
    follower.child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let mut tap = start("tap --json --limit 1");
    tap.says("the tap is live");
    assert!(start("publish a 1").child.wait().unwrap().success());

    let printed = std::io::read_to_string(tap.child.stdout.take().unwrap()).unwrap();
    assert_eq!(
        fields(&printed, &["id", "outcome", "from_station", "to_stations"]),
        "local:2 delivered ops [ops]"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn five_hundred_clients_that_never_read_hold_no_more_as_the_log_grows() {
    let folder = Folder::new();
    let (server, address) = Running::server(&folder, "127.0.0.1:0");
    let resident_mib = || -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap();
        status
            .split_once("VmRSS:")
            .unwrap()
            .1
            .split_whitespace()
            .next()
            .unwrap()
            .parse::<u64>()
            .unwrap()
            >> 10
    };
    let stall = |_| {
        let mut client = TcpStream::connect(&address).unwrap();
        client.write_all(b"GET /v1/follow HTTP/1.1\r\nhost: localhost\r\n\r\n").unwrap();
        client.peek(&mut [0]).unwrap();
        client
    };
    let _stalled: Vec<_> = (0..500).map(stall).collect();
    let mebibyte = format!("\"{}\"\n", "x".repeat(16 << 10)).repeat(64);
    let after_publishing = |mebibytes| {
        assert_eq!(
            folder
                .pipe(&format!("publish a --db http://{address}"), &mebibyte.repeat(mebibytes))
                .code,
            0
        );
        resident_mib()
    };
    let (full, later) = (after_publishing(16), after_publishing(48));
    assert!(later < 300 && later < full + 24, "{full} MiB, and then {later}");
}

#[test]
fn the_documented_configuration_and_calls_work_and_so_do_the_released() {
    ["docs", "examples/released/manual"].into_iter().for_each(configure_and_call);
}

fn configure_and_call(manual: &str) {
    let (folder, root) = (Folder::new(), crate::manual::root());
    let blocks = |page: &str, language: &str| -> String {
        let text = fs::read_to_string(root.join(manual).join(page)).unwrap();
        text.split("```").filter_map(|block| block.strip_prefix(language)).collect()
    };
    folder.write("thalweg.toml", &blocks("server.md", "toml\n"));
    let (_server, address) = Running::server(&folder, "127.0.0.1:0");
    assert_eq!(fields(&folder.ok("rule list --json"), &["route", "feed"]), "recompute slow-jobs");

    // Exit code 28 is that of a stream which --max-time has ended.
    let strictly = "set -e; curl() { command curl -sS --noproxy '*' --fail-with-body \"$@\" || [ $? = 28 ]; }\n";
    let script =
        strictly.to_owned() + &blocks("http.md", "sh\n").replace("127.0.0.1:7878", &address);
    let output = Command::new("sh").args(["-c", &script]).current_dir(root).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && printed.contains("data: {\"offset\":2,"), "{printed}");
}

#[test]
fn every_command_means_the_store_that_serve_would_and_only_those_on_feeds_need_their_server() {
    let folder = Folder::new();
    folder.write("thalweg.toml", "db = 'river.db'\nfeed_url = 'nats://localhost?unknown=1'");
    folder.ok("token create ops --grant admin");
    assert!(folder.has("river.db") && !folder.has("thalweg.db"));
    folder.fails("work jobs -- true", 1, "the NATS URL");
    folder.pipe("feed push jobs --db other.db", "a\n");
    assert_eq!(fields(&folder.ok("feed list --json --db other.db"), &["ready"]), "1");
}

#[test]
fn revoking_a_station_takes_all_of_its_tokens_though_the_caller_holds_one() {
    let folder = Folder::new();
    let mut secrets = [(); 3].map(|()| folder.ok("token create ops --grant admin"));
    secrets.sort();
    let (_server, address) = Running::server(&folder, "127.0.0.1:0");
    let mut revoke = folder.command(&format!("token revoke ops --db http://{address}"));
    assert!(revoke.env("THALWEG_TOKEN", &secrets[0]).output().unwrap().status.success());
    assert_eq!(fields(&folder.ok("token list --json"), &["revoked"]), "true; true; true");
}

#[test]
#[ignore = "needs NATS"]
fn metrics_are_served_while_the_feeds_server_is_away() {
    let folder = Folder::new();
    let mut nats = Nats::start("");
    folder.write("thalweg.toml", &format!("feed_url = '{}'", nats.url()));
    let (_server, address) = Running::server(&folder, "127.0.0.1:0");
    nats.kill();
    let (mut connection, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
    connection.write_all(b"GET /metrics HTTP/1.0\r\nHost: localhost\r\n\r\n").unwrap();
    connection.read_to_string(&mut answer).unwrap();
    assert!(
        answer.contains("thalweg_feeds_up 0") && answer.contains("thalweg_log_head 0"),
        "{answer}"
    );
}

#[test]
fn followers_wait_for_their_server_and_stop_if_it_comes_back_with_another_past() {
    let folder = Folder::new();
    folder.ok("publish a 1");
    folder.ok("read a --consumer c");
    folder.ok("backup backup.db");
    folder.ok("publish a 2");
    let (mut server, address) = Running::server(&folder, "127.0.0.1:0");
    let start = |words| Running::start(folder.command(&format!("{words} --db http://{address}")));
    let mut tap = start("tap --json --limit 1");
    tap.says("the tap is live");
    let mut followers = ["read a --follow", "read a --follow --consumer c"].map(start);
    for follower in &mut followers {
        let mut lines = BufReader::new(follower.child.stdout.as_mut().unwrap()).lines();
        assert!(lines.any(|line| fields(&line.unwrap(), &["offset"]) == "2"));
    }

    server.end(Signal::SIGTERM);
    for waiting in followers.iter_mut().chain([&mut tap]) {
        waiting.says("trying again until it is back");
    }
    let path = |name| folder.0.path().join(name);
    fs::rename(path("backup.db"), path("thalweg.db")).unwrap();
    folder.pipe("publish a", "20\n30\n");
    let _server = Running::server(&folder, &address);
    for follower in &mut followers {
        follower.says("restored from a backup");
        assert_eq!(follower.child.wait().unwrap().code(), Some(1));
    }
    assert_eq!(fields(&folder.ok("read a --consumer c"), &["payload"]), "20; 30");

    tap.says("it is back");
    folder.ok("publish a 40");
    assert!(tap.child.wait().unwrap().success());
}

#[test]
fn a_quiet_status_names_a_watched_file_that_could_not_be_read() {
    let folder = Folder::with_two_passes();
    folder.write("thalweg.toml", "[[source]]\npath = 'lock.csv'\nsettle = '0s'\n");
    folder.write("lock.csv", "time,v\n01/02/2026,1\n");
    let (_server, address) = Running::server(&folder, "127.0.0.1:0");
    let until_status = |is_silent: bool| {
        for _ in 0..600 {
            let said = folder.run("status --quiet --json").out;
            if said.is_empty() == is_silent {
                return said;
            }
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        panic!("the status never changed");
    };
    let said = until_status(false);
    assert!(
        fields(&said, &["source", "unreadable"]).starts_with("lock [lock.csv: line 2:"),
        "{said}"
    );
    assert_eq!(
        fields(
            &folder.troubled(&format!("--db http://{address} status lock --json")),
            &["unreadable"]
        ),
        fields(&said, &["unreadable"])
    );
    assert_eq!(folder.ok("status weir --quiet"), "");

    folder.write("lock.csv", "time,v\n2026-02-01,1\n");
    until_status(true);
}
