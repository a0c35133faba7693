//! The binary, run as a person or a script would.
#![cfg(test)]

mod commands;
#[cfg(unix)]
mod copying;
mod events;
#[cfg(unix)]
mod formats;
mod ingest;
#[cfg(unix)]
mod jobs;
#[cfg(unix)]
mod manual;
#[cfg(unix)]
mod own_files;
mod past;
mod postgres;
mod record;
#[cfg(unix)]
mod released;
mod replicas;
mod routes;
#[cfg(unix)]
mod serving;
#[cfg(unix)]
mod skins;
mod slips;
#[cfg(unix)]
mod terminal;
#[cfg(unix)]
mod tokens;
#[cfg(unix)]
mod unattended;
mod versions;
mod work;

use std::{
    fs,
    io::Write,
    process::{Command, Stdio},
};

use serde_json::Value;
use tempfile::TempDir;

const MONDAY: &str = "time,stage,water\n2026-04-06T06:00Z,0.84,7.2\n2026-04-06T09:00Z,2.91,7.9\n";
const TUESDAY: &str =
    "time,stage,water\n2026-04-06T06:00Z,0.84,\n2026-04-06T09:00Z,0.9,7.9\n2026-04-07T06:00Z,1,8\n";

/// A working folder of the test's own.
struct Folder(TempDir);

struct Outcome {
    code: i32,
    out: String,
    err: String,
}

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("monday.csv", MONDAY);
        folder.write("tuesday.csv", TUESDAY);
        folder
    }

    /// A folder whose source `weir` has had both files.
    fn with_two_passes() -> Self {
        let folder = Self::new();
        folder.ok("ingest monday.csv tuesday.csv --source weir");
        folder
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn has(&self, name: &str) -> bool {
        self.0.path().join(name).exists()
    }

    /// `words` are parted by spaces.
    fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_thalweg"));
        command.args(words.split(' ')).current_dir(self.0.path());
        command.env_remove("THALWEG_DB").env_remove("THALWEG_TOKEN").env_remove("COLUMNS");
        command.env_remove("THALWEG_ZONE");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// A shell that finds this build as `thalweg`.
    fn shell(&self, script: &str) -> Command {
        let programs = std::path::Path::new(env!("CARGO_BIN_EXE_thalweg")).parent().unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-c", script]).current_dir(self.0.path()).env("no_proxy", "*");
        shell.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
        shell.env_remove("THALWEG_DB").env_remove("THALWEG_TOKEN");
        shell
    }

    fn pipe(&self, words: &str, input: &str) -> Outcome {
        let mut child = self.command(words).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            // A command may rightly stop before it has read everything.
            scope.spawn(move || stdin.write_all(input.as_bytes()));
            child.wait_with_output().unwrap()
        });
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Outcome { code: output.status.code().unwrap(), out, err }
    }

    fn run(&self, words: &str) -> Outcome {
        self.pipe(words, "")
    }

    #[track_caller]
    fn ok(&self, words: &str) -> String {
        let outcome = self.run(words);
        assert_eq!(outcome.code, 0, "{words}: {}", outcome.err);
        outcome.out
    }

    /// What a `status` prints that finds something wrong.
    #[track_caller]
    fn troubled(&self, words: &str) -> String {
        let outcome = self.run(words);
        assert_eq!(outcome.code, 3, "{words}: {}", outcome.err);
        outcome.out
    }

    #[track_caller]
    fn fails(&self, words: &str, code: i32, cause: &str) {
        let outcome = self.run(words);
        assert!(
            outcome.code == code && outcome.err.contains(cause),
            "{}: {}",
            outcome.code,
            outcome.err
        );
    }
}

fn objects(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Some keys of each line of JSON, as text: `1 applied; 2 refused`.
fn fields(lines: &str, keys: &[&str]) -> String {
    let of = |object: &Value| {
        keys.iter()
            .map(|key| object[key].to_string().replace('"', ""))
            .collect::<Vec<_>>()
            .join(" ")
    };
    objects(lines).iter().map(of).collect::<Vec<_>>().join("; ")
}
