//! Control characters in what the commands print.

use crate::*;

const HOSTILE: &str = "a\u{1b}[2J\u{7}\r\u{7f}\u{9b}31m\u{a0}é";

#[track_caller]
fn assert_printable(text: &str) {
    assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
}

#[test]
fn json_is_printed_without_control_characters_and_means_the_same() {
    let folder = Folder::new();
    assert_eq!(folder.pipe("publish a", &Value::from(HOSTILE).to_string()).code, 0);
    let printed = folder.ok("read a");
    assert_printable(&printed);
    assert_eq!(objects(&printed)[0]["payload"], HOSTILE);
}

#[test]
fn a_body_is_escaped_in_a_table_and_in_json_and_is_whole_in_csv_that_is_piped() {
    let folder = Folder::new();
    folder.pipe("feed push jobs", HOSTILE);
    folder.run("work jobs --attempt-cap 1 --until-empty -- false");
    assert_printable(&folder.ok("feed dead jobs"));
    let json = folder.ok("feed dead jobs --json");
    assert_printable(&json);
    assert_eq!(objects(&json)[0]["body"], HOSTILE);
    assert!(folder.ok("feed dead jobs --format csv").contains(HOSTILE));
}

#[test]
fn results_errors_and_mistakes_in_arguments_are_printed_without_control_characters() {
    let folder = Folder::with_two_passes();
    for words in ["backup ", "ingest no-", "export --from ", "export --"] {
        let outcome = folder.run(&format!("{words}{HOSTILE}"));
        let printed = outcome.out + &outcome.err;
        assert!(printed.contains("31m"), "{words}: {printed:?}");
        assert_printable(&printed);
    }
}

#[test]
fn work_that_goes_on_shows_its_progress_on_a_terminal() {
    use std::{
        io::{Read, Write},
        process::Stdio,
    };

    let folder = Folder::new();
    let terminal = nix::pty::openpty(None, None).unwrap();
    let mut ingest = folder.command("ingest - --source weir");
    ingest.env("TERM", "xterm").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(terminal.slave);
    let mut running = ingest.spawn().unwrap();
    drop(ingest);

    // Its input has not come, so it is at work until the line has been seen.
    let (mut screen, mut shown) = (fs::File::from(terminal.master), Vec::new());
    while !String::from_utf8_lossy(&shown).contains("reading standard input, ") {
        let mut byte = [0];
        screen.read_exact(&mut byte).unwrap();
        shown.extend(byte);
    }
    running.stdin.take().unwrap().write_all(b"time,stage\n2026-03-01,1\n").unwrap();
    assert!(running.wait().unwrap().success());
}
