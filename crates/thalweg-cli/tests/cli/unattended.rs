//! `poll`, and `serve` with sources and webhooks.

use std::{path::Path, time::Duration};

use nix::sys::signal::Signal;
use thalweg_test_servers::{Postgres, Web};
use tokio::runtime::Runtime;

use crate::{serving::Running, *};

fn table(column: &str, values: [f64; 2]) -> String {
    let [first, second] = values;
    let day = (chrono::Utc::now() - chrono::TimeDelta::days(2)).date_naive();
    format!("time,{column}\n{day} 06:00,{first}\n{day} 09:00,{second}\n")
}

fn serving(text: String) -> impl Fn(&thalweg_test_servers::Asked) -> String {
    move |_| Web::reply("200 OK", &text)
}

fn kinds_of_notice(folder: &Folder) -> String {
    let payloads = objects(&folder.ok("read notice/*"))
        .into_iter()
        .map(|event| format!("{}\n", event["payload"]));
    fields(&payloads.collect::<String>(), &["kind"])
}

/// The server is another process, whose time cannot be paused.
#[track_caller]
fn eventually(mut is_so: impl FnMut() -> bool) {
    for _ in 0..1200 {
        if is_so() {
            return;
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    panic!("it never came to that");
}

#[test]
fn the_manuals_configuration_converges_through_a_restart_and_tells_of_a_failure_once() {
    let (folder, runtime) = (Folder::new(), Runtime::new().unwrap());
    let agency = runtime.block_on(Web::start(serving(table("level", [1.0, 1.1]))));
    let chat = runtime.block_on(Web::start(serving(String::new())));
    let manual = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/unattended.md");
    let manual = fs::read_to_string(manual).unwrap();
    let config = manual.split_once("```toml\n").unwrap().1.split_once("```").unwrap().0;
    let config = config
        .replace("https://api.example.org", &agency.url())
        .replace("https://chat.example.org", &chat.url())
        .replace("\"15m\"", "\"1s\"")
        .replace("0 6 * * *", "1s")
        .replace("*.csv\"", "*.csv\"\nsettle = '0s'");
    folder.write("thalweg.toml", &config);
    folder.write("hook.txt", "T0KEN\n");
    let lims = rusqlite::Connection::open(folder.0.path().join("lims.db")).unwrap();
    lims.execute_batch(
        "CREATE TABLE results (sampled_at, nitrate);
         INSERT INTO results VALUES ('2026-03-01 10:00', 4.1), ('2026-03-02 10:00', 4.2)",
    )
    .unwrap();
    let station = |name: &str, values| {
        fs::create_dir_all(folder.0.path().join("stations").join(name)).unwrap();
        folder.write(&format!("stations/{name}/LOG.CSV"), &table("t", values));
    };
    station("mill", [7.0, 7.1]);

    let start = || {
        let mut serve = folder.command("serve --listen 127.0.0.1:0");
        serve.env("AGENCY_KEY", "s3cret-key");
        let mut server = Running::start(serve);
        server.says("listening");
        server
    };
    let holds =
        |values: &str| eventually(|| fields(&folder.ok("export --json"), &["value"]) == values);
    let notices = || kinds_of_notice(&folder);
    let mut server = start();
    holds("1.0; 1.1; 4.1; 4.2; 7.0; 7.1");
    assert_eq!(agency.take()[0].header("x-api-key"), Some("s3cret-key"));

    server.end(Signal::SIGKILL);
    agency.answer(serving(table("level", [1.0, 1.2])));
    lims.execute_batch("UPDATE results SET nitrate = 4.3 WHERE nitrate = 4.2").unwrap();
    station("mill", [7.0, 7.2]);
    station("weir", [9.0, 9.1]);
    let converged = "1.0; 1.2; 4.1; 4.3; 7.0; 7.2; 9.0; 9.1";
    server = start();
    holds(converged);
    assert_eq!(folder.ok("status --quiet") + &notices(), "");

    agency.answer(|_| Web::reply("200 OK", "<html><body>Please log in</body></html>"));
    let settled = |kinds: &str| {
        eventually(|| notices() == kinds);
        let depth = || folder.ok("feed depth webhook/default --json");
        let is_copied = || fields(&folder.ok("route list --json"), &["lag"]) == "0";
        eventually(|| is_copied() && fields(&depth(), &["ready", "in_flight"]) == "0 0");
    };
    settled("failed");
    assert_eq!(server.end(Signal::SIGTERM), Some(0));
    // It fails again after the restart, and that is no news.
    server = start();
    server.says("web page");
    assert!(
        folder.troubled("status --quiet").contains("agency: failed: the server sent a web page")
    );
    holds(converged);

    agency.answer(serving(table("level", [1.0, 1.2])));
    settled("failed; recovered");
    let posts = chat.take();
    assert!(posts.iter().all(|post| post.target == "/hooks/T0KEN"));
    let texts: Vec<_> = posts.iter().map(|post| fields(&post.body, &["text"])).collect();
    assert!(texts[0].starts_with("agency failed: the server sent a web page"), "{texts:?}");
    assert_eq!(texts[1..], ["agency recovered: no longer failed"]);
}

#[test]
fn poll_exits_as_ingest_does_and_a_dry_run_writes_nothing() {
    let folder = Folder::new();
    folder.write(
        "thalweg.toml",
        "[[source]]\nname = 'weir'\ncommand = ['cat', 'monday.csv']\nwindow = 'all'\n\
         [[source]]\nname = 'lock'\ncommand = ['cat', 'missing.csv']\n",
    );
    let statuses = |words: &str| {
        let outcome = folder.run(words);
        let mut lines: Vec<_> =
            outcome.out.lines().map(|line| fields(line, &["source", "status"])).collect();
        lines.sort();
        (outcome.code, lines.join("; "))
    };
    assert_eq!(statuses("poll weir --dry-run --json"), (0, "weir applied".into()));
    assert!(!folder.has("thalweg.db"));
    assert_eq!(statuses("poll --json"), (1, "lock failed; weir applied".into()));
    assert_eq!(statuses("poll weir --json"), (0, "weir unchanged".into()));
    assert_eq!(folder.ok("poll weir --quiet"), "");
    folder.fails("poll lock", 1, "missing.csv");
    folder.fails("poll wier", 1, "wier");

    folder.write("monday.csv", "time,stage,water\n");
    for _ in 0..2 {
        assert_eq!(statuses("poll weir --json"), (3, "weir refused".into()));
    }
    assert_eq!(kinds_of_notice(&folder), "failed; refused");
}

#[test]
fn a_configuration_is_checked_and_reloaded_and_a_bad_one_changes_nothing() {
    let folder = Folder::new();
    let source =
        |name: &str| format!("[[source]]\nname = '{name}'\ncommand = ['cat', 'monday.csv']\n");
    folder.write("thalweg.toml", &(source("weir") + "evry = '1h'\n"));
    folder.fails("serve --check", 1, "line 4");
    folder.fails("serve --check", 1, "`every`");
    folder.write(
        "thalweg.toml",
        "[[source]]\nname = 'a'\nurl = 'http://localhost/${THALWEG_UNSET}'\n",
    );
    folder.fails("serve --check", 1, "THALWEG_UNSET");
    folder.write("thalweg.toml", &source("weir"));
    folder.ok("serve --check");
    assert!(!folder.has("thalweg.db"));

    let (mut server, _) = Running::server(&folder, "127.0.0.1:0");
    let sources = || fields(&folder.ok("status --json"), &["source", "readings"]);
    eventually(|| sources() == "weir 4");
    folder.write("thalweg.toml", "[[source]\n");
    server.signal(Signal::SIGHUP);
    server.says("going on with the old configuration");
    folder.write("thalweg.toml", &(source("weir") + &source("lock")));
    server.signal(Signal::SIGHUP);
    eventually(|| sources() == "lock 4; weir 4");
    assert_eq!(server.end(Signal::SIGTERM), Some(0));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn servers_on_one_postgres_fetch_each_source_once() {
    let (folder, runtime, postgres) = (Folder::new(), Runtime::new().unwrap(), Postgres::start());
    let web = runtime.block_on(Web::start(serving(MONDAY.to_owned())));
    let source =
        |n| format!("[[source]]\nname = 's{n}'\nurl = '{}/{n}'\nevery = '1d'\n", web.url());
    let sources: String = (0..20).map(source).collect();
    folder.write("thalweg.toml", &format!("db = '{}'\n{sources}", postgres.url()));
    let mut servers =
        [(); 3].map(|()| Running::start(folder.command("serve --listen 127.0.0.1:0")));
    servers.iter_mut().for_each(|server| drop(server.says("listening")));
    eventually(|| folder.ok("export --json").lines().count() == 80);
    servers.iter_mut().for_each(|server| assert_eq!(server.end(Signal::SIGTERM), Some(0)));
    assert_eq!(web.take().len(), 20);
}
