//! Commands on a server, with a token that covers little.

use std::io::Read;

use crate::{serving::Running, *};

struct Remote {
    _server: Running,
    address: String,
    secret: String,
}

impl Remote {
    fn new(folder: &Folder, grant: &str) -> Self {
        let secret = folder.ok(&format!("token create narrow --grant {grant}")).trim().to_owned();
        let (server, address) = Running::server(folder, "127.0.0.1:0");
        Self { _server: server, address, secret }
    }

    fn command(&self, folder: &Folder, words: &str) -> Command {
        let mut command = folder.command(&format!("{words} --db http://{}", self.address));
        command.env("THALWEG_TOKEN", &self.secret);
        command
    }
}

#[test]
fn an_export_of_one_series_is_of_one_pass_though_another_lands_meanwhile() {
    let folder = Folder::new();
    let file = |value: u8| {
        let rows = (0..12_000).map(|n| format!("2026-03-01T00:00:00.{n:06}Z,{value},0\n"));
        format!("time,a,b\n{}", rows.collect::<String>())
    };
    assert_eq!(folder.pipe("ingest - --source w", &file(1)).code, 0);
    let remote = Remote::new(&folder, "read:w/a");

    // The first page is more than a pipe holds, so the export waits here before it asks for the next.
    let mut export = remote.command(&folder, "export --json").spawn().unwrap();
    let mut out = export.stdout.take().unwrap();
    out.read_exact(&mut [0]).unwrap();
    assert_eq!(folder.pipe("ingest - --source w --guard-values false", &file(2)).code, 0);

    let mut lines = "{".to_owned();
    out.read_to_string(&mut lines).unwrap();
    assert!(export.wait().unwrap().success());
    assert_eq!(objects(&lines).iter().filter(|row| row["value"] == 1.0).count(), 12_000);
}

#[test]
fn a_logger_is_told_how_its_files_fared_and_is_shown_no_false_count() {
    let folder = Folder::new();
    folder.write("empty.csv", "time,stage\n");
    let remote = Remote::new(&folder, "ingest:weir");
    for (words, code, said) in [
        ("ingest monday.csv --source weir", 0, "weir: accepted (monday.csv)"),
        ("ingest monday.csv --source weir --json", 0, r#""status":"accepted""#),
        ("ingest empty.csv --source weir", 3, "refused: "),
        ("diff monday.csv --source weir", 1, "read:weir/*"),
        ("status --quiet", 1, "read:weir/*"),
        ("passes weir", 1, "read:weir/*"),
    ] {
        let output = remote.command(&folder, words).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(code), "{words}: {text}");
        assert!(text.contains(said) && !text.contains("unchanged"), "{words}: {text}");
    }
}
