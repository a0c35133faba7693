#![cfg(unix)]

use std::{
    collections::BTreeSet,
    io::{BufRead, BufReader},
    process::Child,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::*;

impl Folder {
    /// A worker on the feed `jobs` that runs `script` with the unit's body in `$n`.
    fn worker(&self, flags: &str, script: &str) -> Command {
        let mut command = self.command(&format!("work jobs {flags} -- sh -c"));
        command.arg(format!("read n; {script}"));
        command
    }

    fn depth(&self) -> String {
        fields(&self.ok("feed depth jobs --json"), &["ready", "delayed", "in_flight", "dead"])
    }
}

/// Waits until a line that starts so has been written to the worker's standard error.
fn await_line(lines: &mut impl BufRead, start: &str) {
    assert!(
        lines.lines().any(|line| line.unwrap().starts_with(start)),
        "no line starts with {start}"
    );
}

pub(crate) fn signal(child: &Child, signal: Signal) {
    kill(Pid::from_raw(child.id() as i32), signal).unwrap();
}

#[test]
fn failures_are_retried_then_buried_with_the_end_of_their_output() {
    let folder = Folder::new();
    assert_eq!(folder.pipe("feed push jobs", "$(good)\n\nbad\n").out, "pushed 2 units\n");
    folder.pipe("feed push jobs --delay 200ms", "late\n");
    let script = r#"echo "$n $THALWEG_ATTEMPT"; [ "$n" != bad ] || { seq 9999 >&2; printf 'no\0 good' >&2; exit 7; }"#;
    let output =
        folder.worker("--until-empty --attempt-cap 2 --backoff 10ms", script).output().unwrap();
    let ran: BTreeSet<_> = std::str::from_utf8(&output.stdout).unwrap().lines().collect();
    assert_eq!(
        (output.status.code(), ran),
        (Some(0), ["$(good) 1", "bad 1", "bad 2", "late 1"].into())
    );

    let dead = &objects(&folder.ok("feed dead jobs --json"))[0];
    assert_eq!(
        (&dead["id"], &dead["body"], &dead["attempts"]),
        (&"line 3".into(), &"bad".into(), &2.into())
    );
    assert!(dead["reason"].as_str().unwrap().ends_with("9999\nno? good (exit status: 7)"));
    folder.fails("feed purge jobs 99", 1, "purged 0 of 1");
    assert_eq!(folder.ok("feed redrive jobs --all"), "redrove 1 dead letter\n");
    assert_eq!(fields(&folder.ok("feed list --json"), &["name", "ready", "dead"]), "jobs 1 0");
    folder.ok("work jobs --until-empty --attempt-cap 1 --handler-timeout 50ms -- sleep 600");
    assert_eq!(
        (folder.ok("feed purge jobs --all"), folder.depth()),
        ("purged 1 dead letter\n".into(), "0 0 0 0".into())
    );
}

#[test]
fn a_command_that_cannot_start_stops_the_worker_and_costs_no_attempt() {
    let folder = Folder::new();
    folder.pipe("feed push jobs", "a\nb\n");
    folder.fails(
        "work jobs --attempt-cap 1 --concurrency 2 -- ./no-such-tool",
        1,
        "cannot start ./no-such-tool",
    );
    folder.fails("work idle --until-empty --drain-timeout 5s -- true", 2, "--drain-timeout is 5s");
    assert_eq!(
        folder.worker("--until-empty", "echo $THALWEG_ATTEMPT").output().unwrap().stdout,
        b"1\n1\n"
    );
}

#[test]
fn error_output_that_nobody_reads_holds_up_only_its_command() {
    let folder = Folder::new();
    folder.pipe("feed push jobs", "chatty\nquiet\n");
    let script = "[ $n = quiet ] || yes >&2; echo $n";
    let mut worker = folder.worker("--attempt-cap 1 --handler-timeout 1s", script).spawn().unwrap();
    let first = BufReader::new(worker.stdout.take().unwrap()).lines().next();
    worker.kill().unwrap();
    worker.wait().unwrap();
    assert_eq!(first.unwrap().unwrap(), "quiet");
}

#[test]
fn one_signal_lets_the_command_finish_and_a_second_does_not() {
    let folder = Folder::new();
    folder.pipe("feed push jobs", "a\nb\nc\n");
    assert!(Command::new("mkfifo").arg(folder.0.path().join("go")).status().unwrap().success());
    for (first, second, code, depth) in [
        (Signal::SIGTERM, None, 0, "2 0 0 0"),
        (Signal::SIGINT, Some(Signal::SIGINT), 1, "1 0 1 0"),
    ] {
        let mut worker =
            folder.worker("--lease 1h", "echo started >&2; cat go; true").spawn().unwrap();
        let mut said = BufReader::new(worker.stderr.take().unwrap());
        await_line(&mut said, "started");
        signal(&worker, first);
        await_line(&mut said, "stopping");
        match second {
            Some(second) => signal(&worker, second),
            None => folder.write("go", ""),
        }
        // This ends only when all that holds the output has, so it also shows that `cat` was killed.
        assert_eq!(worker.wait_with_output().unwrap().status.code(), Some(code));
        assert_eq!(folder.depth(), depth);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_hangup_is_a_request_to_stop_except_under_nohup() {
    let folder = Folder::new();
    folder.pipe("feed push jobs", "a\nb\n");
    assert!(Command::new("mkfifo").arg(folder.0.path().join("go")).status().unwrap().success());
    for (setting, signals) in [
        ("--default-signal=HUP", &[Signal::SIGHUP][..]),
        ("--ignore-signal=HUP", &[Signal::SIGHUP, Signal::SIGTERM]),
    ] {
        let worker = folder.worker("--db thalweg.db", "echo started >&2; cat go; true");
        let mut env = Command::new("env");
        env.arg(setting).arg(worker.get_program()).args(worker.get_args());
        let mut worker = env.current_dir(folder.0.path()).stderr(Stdio::piped()).spawn().unwrap();
        let mut said = BufReader::new(worker.stderr.take().unwrap());
        await_line(&mut said, "started");
        signals.iter().for_each(|&kind| signal(&worker, kind));
        await_line(&mut said, "stopping");
        folder.write("go", "");
        assert_eq!(worker.wait().unwrap().code(), Some(0));
    }
    assert_eq!(folder.depth(), "0 0 0 0");
}

#[test]
fn a_unit_that_kills_its_worker_has_exactly_the_cap_and_harms_no_other() {
    let folder = Folder::new();
    folder.pipe("feed push jobs", "a\npoison\nb\nc\n");
    let (flags, script) = (
        "--until-empty --concurrency 4 --attempt-cap 3 --lease 1s",
        "echo $n; [ $n != poison ] || kill -9 $PPID",
    );
    let mut ran = String::new();
    loop {
        let output = folder.worker(flags, script).output().unwrap();
        ran += std::str::from_utf8(&output.stdout).unwrap();
        if output.status.success() {
            break;
        }
    }
    assert_eq!(ran.matches("poison").count(), 3);
    assert_eq!(
        (fields(&folder.ok("feed dead jobs --json"), &["body"]), folder.depth()),
        ("poison".into(), "0 0 0 1".into())
    );
}

#[test]
fn four_workers_killed_at_random_lose_none_of_3000_units() {
    let folder = Folder::new();
    folder.pipe("feed push jobs", &(0..3000).map(|n| format!("{n}\n")).collect::<String>());
    let (done_lines, output) = std::io::pipe().unwrap();
    let start = || {
        let script = "case $n in *777) exit 1;; esac; echo $n";
        let mut command =
            folder.worker("--until-empty --concurrency 2 --lease 500ms --backoff 1ms", script);
        command.stdout(output.try_clone().unwrap()).stderr(Stdio::null()).spawn().unwrap()
    };
    let mut workers = [(); 4].map(|()| start());
    let mut done_lines =
        BufReader::new(done_lines).lines().map(|line| line.unwrap().parse::<u32>().unwrap());
    let (mut done, mut random) = (BTreeSet::new(), fastrand::Rng::with_seed(1));
    for _ in 0..30 {
        done.extend(done_lines.by_ref().take(random.usize(1..90)));
        let victim = &mut workers[random.usize(..4)];
        victim.kill().unwrap();
        victim.wait().unwrap();
        *victim = start();
    }
    drop(output);
    done.extend(done_lines);
    assert!(workers.iter_mut().all(|worker| worker.wait().unwrap().success()));

    let dead = objects(&folder.ok("feed dead jobs --json"));
    let dead: Vec<u32> =
        dead.iter().map(|letter| letter["body"].as_str().unwrap().parse().unwrap()).collect();
    assert_eq!(dead, (777..3000).step_by(1000).collect::<Vec<_>>());
    assert!(done.into_iter().eq((0..3000).filter(|n| !dead.contains(n))));
    assert_eq!(folder.depth(), "0 0 0 3");
}

#[test]
fn an_empty_variable_is_not_set_and_a_purge_must_say_which() {
    let folder = Folder::new();
    folder.write("lines", "one\n");
    let mut push = folder.command("feed push jobs");
    push.env("THALWEG_FEED_URL", "").env("THALWEG_DB", "");
    push.stdin(fs::File::open(folder.0.path().join("lines")).unwrap()).output().unwrap();
    assert_eq!(folder.depth(), "1 0 0 0");
    folder.fails("feed purge jobs", 2, "<NUMBER>");
}

#[test]
fn a_feed_that_nothing_was_pushed_to_and_no_route_leads_to_is_an_error() {
    let folder = Folder::new();
    folder.ok("route add r gauges/* jobs");
    assert_eq!(folder.depth(), "0 0 0 0");
    for words in ["depth jbos", "dead jbos", "redrive jbos --all", "purge jbos 1"] {
        folder.fails(&format!("feed {words}"), 1, "nothing has ever been pushed");
    }
}

#[test]
#[ignore = "needs NATS"]
fn no_unit_is_left_where_the_workers_do_not_look() {
    let nats = thalweg_test_servers::Nats::shared();
    let folder = Folder::new();
    let work = |flags: &str| format!("work jobs --until-empty{flags} -- cat");
    let on_nats = work(&format!(" --feed-url {}", nats.new_queue()));
    folder.ok("route add r gauges/* jobs");
    folder.pipe("feed push jobs", "1");
    folder.fails(&on_nats, 1, "the store's own feed \"jobs\" still has units (1)");
    assert_eq!(folder.ok(&work("")), "1");

    // One that was running when the feeds moved stops too.
    folder.pipe("feed push jobs", "1");
    let worker = folder.worker("--lease 1s", "true").spawn().unwrap();
    while folder.depth() != "0 0 0 0" {}
    assert_eq!(folder.ok(&on_nats), "");
    let said = String::from_utf8(worker.wait_with_output().unwrap().stderr).unwrap();
    assert!(said.contains("this store's feeds are on NATS"), "{said}");

    assert_eq!(folder.pipe("publish gauges/weir", "2").code, 0);
    for words in [&*work(""), "serve --listen 127.0.0.1:0", "feed push jobs", "feed list"] {
        folder.fails(words, 1, "this store's feeds are on NATS");
    }
    assert_eq!(folder.ok(&on_nats), "2");

    assert_eq!(folder.ok(&work(" --feed-url store")), "");
    folder.pipe("feed push jobs", "3");
    assert_eq!(folder.ok(&work("")), "3");
}
