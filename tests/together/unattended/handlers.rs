use base64::{Engine, prelude::BASE64_STANDARD};
use thalweg::{feed::Queue, log::LogExt, server::Server};

use super::*;

impl Station {
    async fn serve(&self, text: &str) -> Server {
        Server::start(self.store.clone(), self.queue.clone(), self.config(text)).await.unwrap()
    }
}

#[tokio::test(start_paused = true)]
async fn a_post_is_signed_and_keeps_its_id_until_it_is_taken() {
    let station = Station::new();
    station.store.publish("orders/old", &0).await.unwrap();
    let answers = Mutex::new(vec![
        "204 Fine",
        "429 Slow\nretry-after: 120",
        "302 Found\nlocation: /other",
        "500 Oops",
    ]);
    let hook = Web::start(move |_| Web::reply(answers.lock().pop().unwrap(), "")).await;
    let secret = BASE64_STANDARD.encode(KEY);
    let text = format!(
        "[[webhook]]\npattern = 'orders/*'\nurl = '{}/in'\nsecret = 'whsec_{secret}'",
        hook.url()
    );
    let _servers = [station.serve(&text).await, station.serve(&text).await];
    let offset = station.store.publish("orders/new", "rope").await.unwrap();
    sleep(Duration::from_mins(20)).await;

    let posts = hook.take();
    assert_eq!(posts.len(), 4);
    assert!(posts[3].at - posts[2].at >= Duration::from_secs(120));
    for post in &posts {
        assert_eq!((&*post.target, post.header("content-type")), ("/in", Some("application/json")));
        assert_eq!(
            post.body,
            format!(r#"{{"type":"orders/new","offset":{offset},"data":"rope"}}"#)
        );
        assert_eq!(post.header("webhook-id"), posts[0].header("webhook-id"));
        let headers = post
            .headers
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let verifier = standardwebhooks::Webhook::new(&secret).unwrap();
        verifier.verify(post.body.as_bytes(), &headers.collect()).unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_post_that_is_never_taken_is_a_dead_letter_whose_reason_has_no_secret() {
    let station = Station::new();
    let hook =
        Web::start(|asked| Web::reply("404 Not Found", &format!("no {}", asked.target))).await;
    let text = format!(
        "[[webhook]]\nname = 'chat'\nurl = '{}/${{file:key}}'\nattempt_cap = 3",
        hook.url()
    );
    let _server = station.serve(&text).await;
    station.store.publish("notice/weir", &1).await.unwrap();
    sleep(Duration::from_mins(5)).await;
    let dead = station.queue.dead_letters("webhook/chat", 0, 9).await.unwrap();
    assert_eq!(
        (hook.take().len(), &*dead[0].reason),
        (3, "the server answered 404 Not Found: \"no /[secret]\"")
    );
}

#[tokio::test(start_paused = true)]
async fn a_single_poll_posts_its_notices_and_leaves_a_failed_post_for_the_next() {
    let station = Station::new();
    let hook = Web::start(|_| Web::reply("503 Away", "")).await;
    let web = Web::start(|_| Web::reply("403 Forbidden", "\"no\"")).await;
    let template = r#"{"text": "{source} {kind}: {message}"}"#;
    let keys = format!(
        "url = '{}'\n[[webhook]]\nurl = '{}'\ntemplate = '{template}'",
        web.url(),
        hook.url()
    );
    station.fails(&keys, "403").await;
    assert_eq!(hook.take().len(), 1);

    hook.answer(|_| ok(""));
    for posts in [1, 0] {
        sleep(Duration::from_mins(1)).await;
        station.fails(&keys, "403").await;
        let bodies: Vec<serde_json::Value> =
            hook.take().iter().map(|post| post.body.parse().unwrap()).collect();
        let text = r#"weir failed: the server answered 403 Forbidden: "\"no\"""#;
        assert_eq!(bodies, vec![serde_json::json!({ "text": text }); posts]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_reload_changes_what_runs_and_one_that_fails_changes_nothing() {
    let station = Station::new();
    let web = Web::start(
        |asked| if asked.target == "/good" { ok(FILE) } else { Web::reply("404 No", "") },
    )
    .await;
    let hook = Web::start(|_| ok("")).await;
    let source =
        |name: &str| format!("[[source]]\nname = '{name}'\nurl = '{}/{name}'\n", web.url());
    let webhook =
        |pattern: &str| format!("[[webhook]]\nurl = '{}'\npattern = '{pattern}'\n", hook.url());
    let server = station.serve(&(source("bad") + &webhook("notice/*"))).await;
    let since_last = async || {
        sleep(Duration::from_secs(20)).await;
        let health = thalweg::sources::health(
            station.store.clone(),
            &"*".parse().unwrap(),
            SystemTime::now().into(),
        )
        .await;
        let streams =
            hook.take().into_iter().map(|post| post.body.split('"').nth(3).unwrap().to_owned());
        health.unwrap().into_iter().map(|health| health.source).chain(streams).collect::<Vec<_>>()
    };
    assert_eq!(since_last().await, ["bad", "notice/bad"]);

    let text = source("good") + &webhook("ingest/*");
    let lacking = station.config(&format!("{text}secret = '${{file:absent}}'"));
    assert!(server.reload(lacking).await.unwrap_err().to_string().contains("absent"));
    assert_eq!(since_last().await, ["bad"]);
    assert_eq!(
        server.reload(station.config(&format!("device = 'b'\n{text}"))).await.unwrap(),
        ["device"]
    );
    assert_eq!(since_last().await, ["good", "ingest/good"]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_worker_runs_its_command_in_the_folder_of_the_configuration() {
    let station = Station::new();
    let text = "[[route]]\nname = 'r'\npattern = 'a'\nfeed = 'jobs'\n\
                [[worker]]\nfeed = 'jobs'\ncommand = ['sh', '-c', '[ $THALWEG_ATTEMPT = 2 ] && cat > out']\nbackoff = '1ms'";
    let server = station.serve(text).await;
    station.store.publish("a", "rope").await.unwrap();
    while std::fs::read_to_string(station.site.path("out")).unwrap_or_default() != "\"rope\"" {
        sleep(Duration::from_millis(10)).await;
    }
    server.stop().await;
    assert_eq!(station.queue.depth("jobs").await.unwrap().unfinished(), 0);
}
