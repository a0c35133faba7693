use std::io::{BufRead, BufReader};

use crate::*;

#[test]
fn events_are_published_and_read_back_as_lines() {
    let folder = Folder::new();
    assert_eq!(folder.ok("publish a -5 --key k"), "1\n");
    assert_eq!(folder.pipe("publish b --parent 1", "\u{FEFF}{ \"z\": 1.10 }\r\n\n2").out, "2\n3\n");
    let read = folder.ok("read *");
    assert_eq!(
        fields(&read, &["offset", "stream", "key", "parent"]),
        "1 a k null; 2 b null 1; 3 b null 1"
    );
    assert!(read.contains(r#""payload":{"z":1.10}"#));
    assert_eq!(fields(&folder.ok("read b --after 2"), &["offset"]), "3");
    assert_eq!(
        fields(&folder.ok("streams --json"), &["name", "events", "first", "last"]),
        "a 1 1 1; b 2 2 3"
    );
}

#[test]
fn publishing_stops_at_a_bad_line_and_says_what_was_stored() {
    let folder = Folder::new();
    let outcome = folder.pipe("publish a", "1\n2\n{oops\n4\n");
    assert_eq!((outcome.code, &*outcome.out), (1, "1\n2\n"));
    assert!(outcome.err.starts_with("error: line 3 (those before it are stored): invalid JSON"));
    assert!(folder.pipe("publish a", &"1".repeat(5 << 20)).err.contains("limit of 1048576 bytes"));
    folder.fails("publish thalweg/rows/a 1", 1, "reserved");
    folder.fails("publish a 1 --expect-last 1", 1, "ends at offset 2");
    assert_eq!(
        folder.ok("publish a 1 --idempotency-key k"),
        folder.ok("publish a 1 --idempotency-key k")
    );
}

#[test]
fn a_consumer_resumes_and_holds_back_trimming_while_pinned() {
    let folder = Folder::new();
    folder.pipe("publish a", "1\n2\n3\n");
    assert_eq!(fields(&folder.ok("read a --consumer c --limit 1"), &["offset"]), "1");
    folder.ok("consumer pin c");
    assert_eq!(
        fields(&folder.ok("consumer list --json"), &["offset", "lag", "pinned"]),
        "1 2 true"
    );
    assert_eq!(folder.ok("trim * --older-than 0s --json"), "{\"events\":1,\"held_by\":[\"c\"]}\n");
    assert_eq!(folder.ok("trim * --through 2 --force"), "trimmed 1 event\n");

    folder.fails("read a --consumer c", 1, "floor, offset 2");
    folder.fails("read a --after 0", 1, "floor, offset 2");
    folder.ok("consumer reset c");
    assert_eq!(fields(&folder.ok("read a --consumer c"), &["offset"]), "3");
    assert_eq!(folder.ok("read a --consumer c"), "");
}

#[test]
fn a_follower_sees_what_other_processes_publish_in_order() {
    let folder = Folder::new();
    folder.ok("publish a 0");
    let mut follower = folder.command("read * --follow --limit 21").spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut seen = lines.next().unwrap();
    let publishers: Vec<_> =
        (0..20).map(|n| folder.command(&format!("publish s{n} 0")).spawn().unwrap()).collect();
    lines.for_each(|line| seen += &format!("\n{line}"));

    assert!(
        publishers.into_iter().chain([follower]).all(|mut child| child.wait().unwrap().success())
    );
    assert!(objects(&seen).iter().map(|event| event["offset"].as_i64().unwrap()).eq(1..=21));
}

#[test]
fn a_reader_that_leaves_early_is_no_error() {
    let folder = Folder::new();
    folder.pipe("publish a", &"1\n".repeat(20_000));
    let mut reader = folder.command("read a").spawn().unwrap();
    drop(reader.stdout.take());
    let output = reader.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
fn a_trim_fails_at_an_unread_event_and_a_forced_one_leaves_its_trace() {
    let folder = Folder::new();
    folder.pipe("publish a", "1\n2\n3\n");
    folder.ok("read a --consumer mailer --limit 1");
    folder.fails("trim a --through 3", 1, r#"refused to trim what consumer "mailer" has yet"#);
    assert_eq!(fields(&folder.ok("read a"), &["offset"]), "2; 3");
    folder.fails("trim a --through 3 --force", 0, r#""mailer" has missed 2 events"#);
    assert_eq!(fields(&folder.ok("consumer list --json"), &["lag", "missed"]), "2 2");

    folder.ok("publish a 4");
    folder.fails("read a --consumer late", 1, "--oldest");
    folder.fails("route add late a jobs", 1, "--oldest");
    folder.ok("route add late a jobs --oldest");
    assert_eq!(fields(&folder.ok("read a --consumer late --oldest"), &["offset"]), "4");
}

#[test]
fn a_following_consumer_goes_back_when_it_is_reset() {
    let folder = Folder::new();
    folder.pipe("publish a", "1\n2\n");
    folder.ok("read a --consumer c --limit 1");
    let mut follower = folder.command("read a --consumer c --follow").spawn().unwrap();
    let lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    let mut offsets = lines.map(|line| fields(&line.unwrap(), &["offset"]));
    assert_eq!(offsets.next().unwrap(), "2");
    folder.ok("consumer reset c");
    folder.ok("publish a 3");
    let went_back = offsets.take(2).any(|offset| offset == "1");
    follower.kill().unwrap();
    follower.wait().unwrap();
    assert!(went_back);
}
