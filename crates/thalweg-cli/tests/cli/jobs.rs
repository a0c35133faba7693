//! Keys, priorities, steering a feed, schedules and shared consumers, on a file and through a server.

use std::io::{BufRead, BufReader};

use crate::{serving::Running, *};

fn steer(folder: &Folder, db: &str) {
    let ok = |words: &str| folder.ok(&format!("--db {db} {words}"));
    let push =
        |flags: &str, lines| folder.pipe(&format!("--db {db} feed push jobs {flags}"), lines).out;
    let work =
        |flags: &str| ok(&format!("work jobs --until-empty --attempt-cap 1 {flags}-- grep -v bad"));
    push("--key k", "bad\nk2\nk3\n");
    push("--priority -1", "low\n");
    assert_eq!(
        fields(&push("--unique-key u --json", "once\ntwice\n"), &["number", "is_duplicate"]),
        "5 false; 5 true"
    );
    assert_eq!(push("--unique-key u", "thrice\n"), "pushed 0 units, and dropped 1 duplicate\n");
    assert_eq!(
        fields(&ok("feed units jobs --json"), &["status", "body"]),
        "ready bad; ready once; ready low; blocked k2; blocked k3"
    );
    ok("feed pause jobs");
    assert_eq!(fields(&ok("feed depth jobs --json"), &["ready", "blocked", "paused"]), "3 2 true");
    ok("feed resume jobs");
    assert_eq!(ok("feed cancel jobs 3"), "cancelled 1 unit\n");
    folder.fails(&format!("--db {db} feed cancel jobs 3"), 1, "cancelled 0 of 1");
    folder.fails(&format!("--db {db} feed pause jbos"), 1, "jbos");

    assert_eq!(work(""), "once\nlow\n");
    assert_eq!(
        fields(&ok("feed units jobs 1 2 5 --json"), &["status", "key"]),
        "dead k; blocked k; gone null"
    );
    ok("feed redrive jobs --all");
    assert_eq!(work("--skip-dead-letters "), "k2\n");

    ok("cron add nightly @daily reports --zone Asia/Tokyo --payload {\"a\":1}");
    assert!(fields(&ok("cron list --json"), &["name", "next"]).ends_with("T15:00:00Z"));
    folder.fails(&format!("--db {db} cron add x @daily jobs --zone Mars"), 1, "no known zone");
    ok("cron remove nightly");
    assert_eq!(ok("cron list --json"), "");

    folder.pipe(&format!("--db {db} publish big"), "1000\n2000\n3000\n");
    assert_eq!(ok("trim big --max-size 9B"), "trimmed 1 event\n");
}

#[test]
fn a_feed_is_steered_alike_on_a_file_and_through_a_server() {
    steer(&Folder::new(), "store.db");
    let folder = Folder::new();
    let (_server, address) = Running::server(&folder, "127.0.0.1:0");
    steer(&folder, &format!("http://{address}"));
}

#[test]
fn a_declared_schedule_reaches_a_declared_worker() {
    let folder = Folder::new();
    folder.write(
        "thalweg.toml",
        "[[cron]]\nname = 'often'\nevery = '* * * * * *'\nfeed = 'ticks'\npayload = { hello = 1 }\n\
         [[worker]]\nfeed = 'ticks'\ncommand = ['sh', '-c', 'echo \"got $(cat)\" >&2']\n",
    );
    assert_eq!(Running::server(&folder, "127.0.0.1:0").0.says("got "), r#"{"hello":1}"#);
}

#[test]
fn a_second_reader_of_a_consumer_takes_over_when_the_first_is_killed() {
    let folder = Folder::new();
    folder.pipe("publish a", "1\n");
    let follow = || folder.command("read a --consumer c --follow").spawn().unwrap();
    let payload =
        |from: &mut dyn BufRead| fields(&from.lines().next().unwrap().unwrap(), &["payload"]);
    let mut first = follow();
    let mut first_says = BufReader::new(first.stdout.take().unwrap());
    assert_eq!(payload(&mut first_says), "1");
    let mut second = follow();
    let told = BufReader::new(second.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
    assert!(told.contains("waiting to take over"), "{told}");

    folder.pipe("publish a", "2\n");
    assert_eq!(payload(&mut first_says), "2");
    while fields(&folder.ok("consumer list --json"), &["lag"]) != "0" {}
    first.kill().and_then(|()| first.wait()).unwrap();
    folder.pipe("publish a", "3\n");
    let taken_over = payload(&mut BufReader::new(second.stdout.as_mut().unwrap()));
    second.kill().and_then(|()| second.wait()).unwrap();
    assert_eq!(taken_over, "3");
}

#[cfg(unix)]
#[test]
fn a_reader_that_is_told_to_end_lets_go_of_its_consumer() {
    let folder = Folder::new();
    folder.pipe("publish a", "1\n");
    let mut first = folder.command("read a --consumer c --follow").spawn().unwrap();
    BufReader::new(first.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    crate::work::signal(&first, nix::sys::signal::Signal::SIGTERM);
    assert_eq!(first.wait().unwrap().code(), Some(130));
    let next = folder.command("read a --consumer c").output().unwrap();
    assert_eq!(String::from_utf8_lossy(&next.stderr), "");
}
