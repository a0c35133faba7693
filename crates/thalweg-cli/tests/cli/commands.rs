//! What `work` gives a command, and what becomes of the command.
#![cfg(unix)]

use std::io::{BufRead, BufReader, Read};

use crate::*;

fn with_one_unit(body: &str) -> Folder {
    let folder = Folder::new();
    folder.pipe("feed push jobs", body);
    folder
}

/// Starts a worker, kills it once its command has said a line, and returns all that is said after that.
/// The output ends only when every process that holds it has.
fn output_after_a_kill(mut worker: Command, after_kill: impl FnOnce()) -> String {
    let mut worker = worker.spawn().unwrap();
    let mut output = BufReader::new(worker.stdout.take().unwrap());
    assert_ne!(output.read_line(&mut String::new()).unwrap(), 0);
    worker.kill().unwrap();
    worker.wait().unwrap();
    after_kill();
    let mut rest = String::new();
    output.read_to_string(&mut rest).unwrap();
    rest
}

#[test]
fn a_command_and_its_children_end_with_a_worker_that_is_killed() {
    // `timeout` moves to a process group of its own.
    for wrapper in ["env", "timeout 600"] {
        let folder = with_one_unit("a");
        let mut worker = folder.command(&format!("work jobs -- {wrapper} sh -c"));
        // Nothing reads this much error output until the worker has done with starting the command.
        worker.arg(
            "yes | head -c 70000 >&2; (sleep 20; echo child) & echo started; wait; echo command",
        );
        worker.stderr(Stdio::null());
        assert_eq!(output_after_a_kill(worker, || {}), "", "under {wrapper}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_step_of_a_script_that_makes_a_group_of_its_own_is_killed_too() {
    let script = "yes | head -c 70000 >&2; \
                  timeout 600 sh -c 'echo started; sleep 20; echo step'; echo next";
    let folder = with_one_unit("a");
    let mut worker = folder.command("work jobs -- sh -c");
    worker.arg(script).stderr(Stdio::null());
    assert_eq!(output_after_a_kill(worker, || {}), "");

    let folder = with_one_unit("a");
    let mut worker =
        folder.command("work jobs --until-empty --attempt-cap 1 --handler-timeout 1s -- sh -c");
    let said = String::from_utf8(worker.arg(script).output().unwrap().stdout).unwrap();
    assert_eq!(said.replace("started\n", ""), "");
}

#[test]
#[cfg(target_os = "linux")]
fn even_a_process_that_outlives_the_worker_reads_the_whole_body() {
    let folder = with_one_unit(&"x".repeat(1 << 20));
    let mut fifos = Command::new("mkfifo");
    assert!(fifos.args(["gone", "go"]).current_dir(folder.0.path()).status().unwrap().success());
    let mut worker = folder.command("work jobs -- sh -c");
    worker.arg("setsid --fork sh -c 'echo > gone; cat go; wc -c'; cat gone; sleep 20");
    assert_eq!(output_after_a_kill(worker, || folder.write("go", "")), "1048576\n");
}

#[test]
fn what_a_failed_command_left_running_is_killed_and_what_a_good_one_left_is_not() {
    for (script, output) in
        [("(sleep 20; echo late) & false", ""), ("(sleep 0.5; echo late) &", "late\n")]
    {
        let folder = with_one_unit("a");
        let mut worker = folder.command("work jobs --until-empty --attempt-cap 1 -- sh -c");
        assert_eq!(worker.arg(script).output().unwrap().stdout, output.as_bytes());
    }
}

#[test]
fn a_commands_error_output_cannot_command_the_terminal() {
    let folder = with_one_unit("\x1b]0;é\x07\tb\u{9b}2J\rc");
    let mut worker = folder.command("work jobs --until-empty --attempt-cap 1 -- sh -c");
    let said = worker.arg("cat >&2; false").output().unwrap().stderr;
    let said = String::from_utf8(said).unwrap();
    assert!(said.contains("]0;é") && said.contains("\tb"), "{said:?}");
    for text in [said, folder.ok("feed dead jobs")] {
        assert!(!text.contains(['\x1b', '\x07', '\u{9b}', '\r']), "{text:?}");
    }
}

#[test]
fn a_commands_output_is_escaped_for_a_terminal_and_untouched_for_a_pipe() {
    let body = "a\x1b]0;title\x07b";
    let folder = with_one_unit(body);
    assert_eq!(folder.ok("work jobs --until-empty -- cat"), body);

    folder.pipe("feed push jobs", body);
    let terminal = nix::pty::openpty(None, None).unwrap();
    let mut worker = folder.command("work jobs --until-empty -- sh -c");
    assert!(worker.arg("cat; echo").stdout(terminal.slave).output().unwrap().status.success());
    let mut shown = String::new();
    BufReader::new(fs::File::from(terminal.master)).read_line(&mut shown).unwrap();
    assert!(shown.contains("]0;title") && !shown.contains(['\x1b', '\x07']), "{shown:?}");
}

#[test]
fn the_stores_credentials_are_handed_on_only_when_asked() {
    let folder = Folder::new();
    for (flags, seen) in [
        ("--until-empty", "//own\n"),
        ("--until-empty --pass-env THALWEG_TOKEN", "/secret/own\n"),
        ("--until-empty --pass-env THALWEG_DB,THALWEG_TOKEN", "thalweg.db/secret/own\n"),
    ] {
        folder.pipe("feed push jobs", "a");
        let mut worker = folder.command(&format!("work jobs {flags} -- sh -c"));
        worker.arg("echo $THALWEG_DB/$THALWEG_TOKEN/$PGPASSWORD");
        // A store in a file has no use for PGPASSWORD, so that is the command's own.
        worker
            .env("THALWEG_DB", "thalweg.db")
            .env("THALWEG_TOKEN", "secret")
            .env("PGPASSWORD", "own");
        assert_eq!(String::from_utf8(worker.output().unwrap().stdout).unwrap(), seen);
    }
}

#[test]
fn the_secrets_of_sources_are_handed_on_only_to_a_command_that_asks() {
    let folder = Folder::new();
    let source = "[[source]]\nname = 'a'\nurl = 'http://127.0.0.1:1/${PLACE}?key=${API_KEY}'";
    folder.write("thalweg.toml", source);
    folder.write("handler.sh", "echo $API_KEY,$PLACE");
    for (flags, line, seen) in [
        ("", "sh handler.sh", ",weir\n"),
        (" --db thalweg.db", "sh handler.sh $API_KEY_2", ",weir\n"),
        (" --pass-env API_KEY", "sh handler.sh", "k3y,weir\n"),
        ("", "echo ${API_KEY}", "k3y\n"),
    ] {
        folder.pipe("feed push jobs", "a");
        let mut worker = folder.command(&format!("work jobs --until-empty{flags} -- sh -c"));
        worker.arg(line).env("API_KEY", "k3y").env("PLACE", "weir");
        assert_eq!(String::from_utf8(worker.output().unwrap().stdout).unwrap(), seen);
    }
}

#[test]
#[ignore = "needs PostgreSQL and NATS"]
fn the_passwords_of_postgresql_and_nats_are_withheld_too() {
    let postgres = thalweg_test_servers::Postgres::shared();
    let nats = thalweg_test_servers::Nats::shared();
    let folder = Folder::new();
    let feeds = nats.new_queue();
    folder.pipe(&format!("feed push jobs --feed-url {feeds}"), "a");
    let mut worker = folder.command("work jobs --until-empty -- sh -c");
    worker.arg("echo $THALWEG_DB/$THALWEG_FEED_URL/$PGPASSWORD");
    worker.env("THALWEG_DB", postgres.new_store()).env("PGPASSWORD", "secret");
    assert_eq!(worker.env("THALWEG_FEED_URL", feeds).output().unwrap().stdout, b"//\n");
}

#[test]
fn a_command_that_was_not_handed_the_store_stops_and_makes_no_other() {
    let folder = Folder::new();
    folder.pipe("feed push jobs --db river.db", "1");
    let mut worker = folder.command("work jobs --until-empty --attempt-cap 1 --");
    worker
        .args([env!("CARGO_BIN_EXE_thalweg"), "publish", "results"])
        .env("THALWEG_DB", "river.db");
    let said = String::from_utf8(worker.output().unwrap().stderr).unwrap();
    assert!(said.contains("--pass-env THALWEG_DB") && !folder.has("thalweg.db"), "{said}");
}
