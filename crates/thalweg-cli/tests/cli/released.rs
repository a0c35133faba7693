//! The shell examples of the released manual that show no output. Each must still succeed.

use thalweg_test_servers::{Postgres, require};

use crate::{manual::root, serving::Running, *};

/// The files that the examples take for granted. A command that never ends is stopped after a second.
const SCENE: &str = r#"
set -e
endless() { timeout 1 "$@" >/dev/null || [ $? = 124 ]; }
cp "$EXAMPLES/weir-monday.csv" weir.csv
printf '#!/bin/sh\ncat\n' | tee recompute resize >/dev/null
chmod +x recompute resize
touch a.jpg
seq 1100 > orders.jsonl
"#;

/// Runs the commands of `page` after `before`. Each of `edits` puts what is here in place of what the page names.
fn run(page: &str, before: &str, edits: &[(&str, &str)]) -> String {
    let text = fs::read_to_string(root().join("examples/released/manual").join(page)).unwrap();
    let mut script = String::new();
    for line in text.lines().filter_map(|line| line.strip_prefix("$ ")) {
        script += &match line {
            "thalweg serve" => format!("endless {line} --listen 127.0.0.1:0\n"),
            _ if line.ends_with("--follow") => format!("endless {line}\n"),
            _ => format!("{line}\n"),
        };
    }
    for (shown, here) in edits {
        assert!(script.contains(shown), "{page}: {shown}");
        script = script.replace(shown, here);
    }
    let folder = Folder::new();
    let mut shell = folder.shell(&format!("{SCENE}{before}\n{script}"));
    let output = shell.env("EXAMPLES", root().join("docs/examples")).output().unwrap();
    assert!(output.status.success(), "{page}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn tokens() {
    assert_eq!(run("access.md", "", &[]).matches("thw_").count(), 3);
}

#[test]
fn routes_and_rules() {
    let hold_a_revision = "thalweg ingest \"$EXAMPLES/weir-tuesday.csv\" --source weir
        thalweg work jobs --until-empty -- ./recompute
        offset=$(thalweg held list --format csv | tail -1 | cut -d, -f2)
        thalweg held list";
    let edits = [("thalweg held list", hold_a_revision), ("recompute 8", "recompute $offset")];
    assert!(run("bus.md", "", &edits).ends_with("released 1 unit\n"));
}

#[test]
fn feeds() {
    assert!(run("feeds.md", "", &[]).contains("a.jpg"));
}

#[test]
fn the_log() {
    assert!(run("log.md", "", &[]).ends_with("trimmed 1,000 events\n"));
}

#[test]
fn a_server() {
    let remote = Folder::new();
    let (_server, address) = Running::server(&remote, "127.0.0.1:0");
    assert!(run("server.md", "", &[("127.0.0.1:7878", &address)]).contains("pass 1 applied"));
}

#[test]
#[ignore = "needs sqlite3"]
fn replicas() {
    require("sqlite3");
    assert!(run("replicas.md", "thalweg ingest weir.csv", &[]).contains("weir/stage_m|"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn moving_to_postgres() {
    let url = format!("'{}'", Postgres::shared().new_store());
    let edits = [("postgres://thalweg@db.example.org/river", &*url)];
    assert!(run("engines.md", "thalweg ingest weir.csv", &edits).contains("copied and verified"));
}
