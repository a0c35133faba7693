use std::{
    fs::File,
    io::Write,
    time::{Duration, SystemTime},
};

use thalweg::feed::Queue;
use tokio::time::sleep;

use super::*;
use crate::Site;

const WATCH: &str = "[[source]]\nname = 'weir'\npath = 'drop[1]/*.csv'\nzone = '+01:00'\n";

impl Site {
    fn config(&self, text: &str) -> Config {
        std::fs::create_dir_all(self.path("drop1")).unwrap();
        Config::parse(text, self.path("thalweg.toml")).unwrap()
    }

    fn add(&self, name: &str, text: &str, second: u64) {
        let mut file = File::options()
            .create(true)
            .append(true)
            .open(self.path(&format!("drop1/{name}")))
            .unwrap();
        file.write_all(text.as_bytes()).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(second)).unwrap();
    }
}

async fn labels_after(seconds: u64, node: &Node) -> Value {
    sleep(Duration::from_secs(seconds)).await;
    each(&node.ok("", "GET /v1/passes?source=weir").await, "label")
}

#[tokio::test(start_paused = true)]
async fn a_watched_file_is_read_once_it_has_stopped_growing() {
    let site = Site::new();
    let node = Node::on(MemoryStore::new(), MemoryQueue::new(), site.config(WATCH)).await;
    site.add(".partial.csv", "time,v\n2020-01-01,1\n", 0);
    for (piece, second) in ["time,v\n", "2026-03-01 12:00,1", "2\n"].into_iter().zip(1..) {
        site.add("a.csv", piece, second);
        assert_eq!(labels_after(4, &node).await, json!([]));
    }
    assert_eq!(labels_after(3, &node).await, json!(["a.csv"]));
    let versions = &node.ok("", "GET /v1/readings?series=weir/v").await["versions"];
    assert_eq!(*versions, json!([{ "time": "2026-03-01T11:00:00Z", "value": 12.0, "pass": 1 }]));
}

#[tokio::test(start_paused = true)]
async fn neither_a_second_server_nor_a_restart_replays_an_old_file() {
    let (site, store) = (Site::new(), MemoryStore::new());
    let start = async || Node::on(store.clone(), MemoryQueue::new(), site.config(WATCH)).await;
    let [one, _other] = [start().await, start().await];
    for (name, second) in [("c.csv", 1), ("b.csv", 2), ("a.csv", 3)] {
        site.add(name, &format!("time,v\n2026-03-01,{second}\n"), second);
    }
    let oldest_first = json!(["c.csv", "b.csv", "a.csv"]);
    assert_eq!(labels_after(9, &one).await, oldest_first);
    site.add("c.csv", "", 4);
    assert_eq!(labels_after(9, &start().await).await, oldest_first);
}

#[tokio::test(start_paused = true)]
async fn a_newer_file_waits_for_an_older_one_that_is_still_settling() {
    let site = Site::new();
    let node = Node::on(MemoryStore::new(), MemoryQueue::new(), site.config(WATCH)).await;
    site.add("new.csv", "time,v\n2026-03-01,2\n", 2);
    assert_eq!(labels_after(3, &node).await, json!([]));
    site.add("old.csv", "time,v\n2026-03-01,1\n", 1);
    assert_eq!(labels_after(9, &node).await, json!(["old.csv", "new.csv"]));
}

#[tokio::test(start_paused = true)]
async fn a_file_that_comes_late_is_applied_only_where_it_undoes_no_newer_one() {
    let site = Site::new();
    let node = Node::on(MemoryStore::new(), MemoryQueue::new(), site.config(WATCH)).await;
    site.add("monday.csv", "time,v\n2026-03-01,1\n", 10);
    site.add("tuesday.csv", "time,v\n2026-03-01,2\n", 20);
    assert_eq!(labels_after(9, &node).await, json!(["monday.csv", "tuesday.csv"]));

    std::fs::rename(site.path("drop1/monday.csv"), site.path("drop1/renamed.csv")).unwrap();
    site.add("before.csv", "time,v\n2026-02-01,1\n", 1);
    site.add("beside.csv", "time,w\n2026-03-01,1\n", 2);
    site.add("stale.csv", "time,v\n2026-03-01,3\n", 3);
    let mut labels = vec!["monday.csv", "tuesday.csv", "before.csv", "beside.csv"];
    assert_eq!(labels_after(9, &node).await, json!(labels));
    assert_eq!(each(&node.ok("", "GET /v1/unreadable").await, "file"), json!(["stale.csv"]));

    site.add("stale.csv", "", 30);
    labels.push("stale.csv");
    assert_eq!(labels_after(9, &node).await, json!(labels));
}

#[tokio::test(start_paused = true)]
async fn a_refused_file_is_read_again_under_a_changed_guard() {
    let (site, store) = (Site::new(), MemoryStore::new());
    let start = async |text| Node::on(store.clone(), MemoryQueue::new(), site.config(text)).await;
    let strict = start(WATCH).await;
    let days: String = (1..=9).map(|day| format!("2026-03-0{day},1\n")).collect();
    site.add("a.csv", &format!("time,v\n{days}"), 1);
    site.add("b.csv", "time,v\n2026-03-01,1\n2026-03-09,1\n", 2);
    let kept = async |node: &Node| {
        sleep(Duration::from_secs(9)).await;
        node.ok("", "GET /v1/readings?series=weir/v").await["versions"].as_array().unwrap().len()
    };
    assert_eq!(kept(&strict).await, 9);
    std::fs::remove_file(site.path("drop1/a.csv")).unwrap();
    let loose = format!("{WATCH}max_loss = 100\n");
    assert_eq!(kept(&start(&loose).await).await, 2);
}

#[tokio::test(start_paused = true)]
async fn an_error_that_quotes_a_watched_file_is_not_shown_to_a_token_that_only_sends() {
    let site = Site::new();
    let node = Node::on(MemoryStore::new(), MemoryQueue::new(), site.config(WATCH)).await;
    site.add("a.csv", "time,v\n01/02/2026,1\n", 1);
    site.add("b.csv", "time,v\n2026-03-01,1\n", 2);
    assert_eq!(labels_after(9, &node).await, json!(["b.csv"]));
    for (grants, shown) in [("read", json!(["a.csv"])), ("ingest", json!([]))] {
        let listed = node.ok(&node.token(grants).await, "GET /v1/unreadable").await;
        assert_eq!(each(&listed, "file"), shown);
    }
}

#[tokio::test(start_paused = true)]
async fn an_unreadable_file_is_listed_until_it_is_mended_and_stops_no_other() {
    let site = Site::new();
    let node = Node::on(MemoryStore::new(), MemoryQueue::new(), site.config(WATCH)).await;
    site.add("a.csv", "time,v\n01/02/2026,1\n", 1);
    site.add("b.csv", "time,v\n2026-03-01,1\n", 2);
    assert_eq!(labels_after(9, &node).await, json!(["b.csv"]));
    assert_eq!(each(&node.ok("", "GET /v1/unreadable").await, "file"), json!(["a.csv"]));

    site.add("a.csv", "13/02/2026,1\n", 3);
    assert_eq!(labels_after(9, &node).await, json!(["b.csv", "a.csv"]));
    assert_eq!(node.ok("", "GET /v1/unreadable").await, json!([]));
}

async fn unreadable_after(seconds: u64, node: &Node) -> Value {
    sleep(Duration::from_secs(seconds)).await;
    each(&node.ok("", "GET /v1/unreadable").await, "file")
}

#[tokio::test(start_paused = true)]
async fn an_unreadable_file_outlasts_another_servers_start_but_not_its_own_table() {
    let (site, store) = (Site::new(), MemoryStore::new());
    let start = async |text| Node::on(store.clone(), MemoryQueue::new(), site.config(text)).await;
    let watching = start(WATCH).await;
    site.add("a.csv", "time,v\n01/02/2026,1\n", 1);
    assert_eq!(unreadable_after(9, &watching).await, json!(["a.csv"]));
    let other = start("device = 'other'").await;
    assert_eq!(unreadable_after(3, &other).await, json!(["a.csv"]));

    watching.server.stop().await;
    assert_eq!(unreadable_after(3, &other).await, json!(["a.csv"]));
    assert_eq!(unreadable_after(3, &start("").await).await, json!([]));
}

#[tokio::test(start_paused = true)]
async fn watched_files_neither_share_a_source_by_their_stem_nor_start_a_twin() {
    let site = Site::new();
    let tables = "[[source]]\npath = 'drop1/*.csv'\n[[source]]\npath = 'drop1/*.txt'\n";
    let node = Node::on(MemoryStore::new(), MemoryQueue::new(), site.config(tables)).await;
    for (name, second) in [("weir.csv", 1), ("weir.txt", 2), ("weir (1).csv", 3)] {
        site.add(name, &format!("time,v\n2026-03-01,{second}\n"), second);
    }
    assert_eq!(unreadable_after(9, &node).await, json!(["weir.csv", "weir.txt", "weir (1).csv"]));
    assert_eq!(node.ok("", "GET /v1/sources").await, json!([]));

    std::fs::remove_file(site.path("drop1/weir.txt")).unwrap();
    assert_eq!(labels_after(3, &node).await, json!(["weir.csv"]));
    assert_eq!(unreadable_after(1, &node).await, json!(["weir (1).csv"]));
}

#[tokio::test(start_paused = true)]
async fn the_configured_zone_answers_for_watched_and_uploaded_files() {
    let site = Site::new();
    let text = "zone = '+02:00'\n[[source]]\npath = 'drop1/*'\nsite = ['at', 'of']\n";
    let node = Node::on(MemoryStore::new(), MemoryQueue::new(), site.config(text)).await;
    site.add("weir.csv", "time,at,of,v\n2026-03-01 12:00,a,b,1\n", 1);
    assert_eq!(labels_after(9, &node).await, json!(["weir.csv"]));
    let upload = "POST /v1/files?label=lock.csv time,v\n2026-03-01T12:00,1\n";
    node.ok("", upload).await;
    for series in ["weir/a/b/v", "lock/v"] {
        let page = node.ok("", &format!("GET /v1/readings?series={series}")).await;
        assert_eq!(page["versions"][0]["time"], "2026-03-01T10:00:00Z");
    }
    assert_eq!(Node::new().await.fails("", upload).await, "422 unreadable_file");
    assert_eq!(node.fails("", &upload.replace(".csv", "(1).csv")).await, "422 unreadable_file");
}

#[tokio::test(start_paused = true)]
async fn declared_routes_run_and_retention_trims_only_its_streams() {
    let text = "[[route]]\nname = 'r'\npattern = 'a'\nfeed = 'jobs'\n[[route.rule]]\nname = 'big'\ndivert = 'slow'\nmin_size = 2\n\
                [[retention]]\npattern = 'a'\nkeep = '1h'\n";
    let began = tokio::time::Instant::now();
    let store = MemoryStore::with_clock(move || SystemTime::UNIX_EPOCH + began.elapsed());
    let node = Node::on(store, MemoryQueue::new(), Site::new().config(text)).await;
    for (stream, payload) in [("a", 1), ("a", 22), ("b", 3)] {
        node.store.publish(stream, &payload).await.unwrap();
    }
    for (minutes, kept) in [(59, [2, 1]), (3, [0, 1])] {
        sleep(Duration::from_mins(minutes)).await;
        assert_eq!(each(&node.ok("", "GET /v1/streams").await, "events"), json!(kept));
    }
    assert_eq!(node.queue.feeds().await.unwrap(), ["jobs", "slow"]);
}

#[test]
fn a_mistake_in_the_configuration_points_at_its_line_and_shows_no_password() {
    for (text, line, cause) in [
        ("\nlisen = 'x'", 2, "unknown field `lisen`; did you mean `listen`?"),
        ("[[source]]\npath = 'a'\n\nzoen = 'UTC'", 4, "unknown field `zoen`"),
        ("[[source]]\npath = 'a'\n[[source]]\npath = 'b'\nzone = 'Mars'", 5, "Mars"),
        ("[[source]]\npath = 'a'\nmax-loss = 101", 3, "from 0 to 100"),
        ("[[source]]\npath = 'a'\nsettle = 5", 3, "such as 30s"),
        ("\n[[source]]\nname = 'a'", 2, "missing field `path`"),
        ("[[source]]\npath = 'a/x.csv'\n[[source]]\npath = 'b/x.csv'", 3, "another `name`"),
        ("[[source]]\npath = 'x.csv'\n[[source]]\npath = 'b/*'\nname = 'x'", 3, "of \"x\" too"),
        ("[[route]]\nname = 'r'\npattern = 'a'\nfed = 'f'", 4, "unknown field `fed`"),
        (
            "[[route]]\nname = 'r'\npattern = 'a'\nfeed = 'f'\n[[route.rule]]\nname = 'n'",
            6,
            "either",
        ),
        ("\n[source]\npath = 'a'", 2, "double brackets"),
        ("[[source]]\npath = '.'", 2, "it is a folder"),
        ("[[retention]]\npattern = '*'\nkeep = 'long'", 3, "keep:"),
        (
            "[[retention]]\npattern = 'audit/*'\nkeep = '7y'\n[[retention]]\npattern = '*'\nkeep = '1d'",
            3,
            "the retention of * would trim audit/* sooner",
        ),
        ("hosts = [\n'https://a.example']", 2, "no scheme"),
        ("db = postgres://me:hunter2@host", 1, ""),
        ("db = 'postgres://me:hunter2@host'\ndb = 'again'", 2, "duplicate"),
    ] {
        let error = Config::parse(text, "t.toml").unwrap_err().to_string();
        assert!(
            error.starts_with(&format!("t.toml, line {line}: ")) && error.contains(cause),
            "{error}"
        );
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn a_new_route_on_a_trimmed_log_must_be_told_to_begin_at_the_oldest() {
    use thalweg::log::{Pattern, Trim};

    let site = Site::new();
    let store = MemoryStore::new();
    store.publish("a", &1).await.unwrap();
    store.trim(Trim::through(Pattern::all(), 1)).await.unwrap();
    let route = "[[route]]\nname = 'r'\npattern = 'a'\nfeed = 'jobs'\n";
    let start = |text: &str| Server::start(store.clone(), MemoryQueue::new(), site.config(text));
    let refusal = start(route).await.unwrap_err().to_string();
    assert!(refusal.contains("`oldest = true`"), "{refusal}");
    start(&format!("{route}oldest = true")).await.unwrap();
}

#[tokio::test]
async fn metrics_show_what_a_forced_trim_took_from_a_consumer() {
    let node = Node::new().await;
    node.ok("", r#"POST /v1/consumers?name=c {"create":{"pattern":"a"}}"#).await;
    node.ok("", "POST /v1/publish?stream=a 1").await;
    node.ok("", r#"POST /v1/trim {"pattern":"a","through":1,"force":true}"#).await;
    let metrics = text(node.open("", "GET /metrics").await).await;
    for name in ["lag", "missed"] {
        assert!(metrics.contains(&format!("thalweg_consumer_{name}{{consumer=\"c\"}} 1")));
    }
}

#[test]
fn a_shorter_retention_must_lie_outside_a_longer_one_or_strictly_inside_it() {
    for (longer, shorter, is_allowed) in [
        ("*", "debug/*", true),
        ("audit/*", "debug/*", true),
        ("*/audit", "*/debug", true),
        ("audit", "*/debug", true),
        ("audit/*", "audit/*", false),
        ("audit/*", "*/debug", false),
        ("audit", "a*", false),
    ] {
        let text = format!(
            "[[retention]]\npattern = '{longer}'\nkeep = '7y'\n\
             [[retention]]\npattern = '{shorter}'\nkeep = '1d'"
        );
        assert_eq!(Config::parse(&text, "t.toml").is_ok(), is_allowed, "{longer}, {shorter}");
    }
}
