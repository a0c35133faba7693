//! A web server that says exactly what a test wants, however wrong.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    task::JoinHandle,
    time::Instant,
};

/// A request that it has had.
#[derive(Clone, Debug)]
pub struct Asked {
    /// The path and the query.
    pub target: String,
    /// With their names in lower case.
    pub headers: Vec<(String, String)>,
    /// The body.
    pub body: String,
    /// When it came.
    pub at: Instant,
}

impl Asked {
    /// The value of a header.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(other, _)| other == name).map(|(_, value)| &**value)
    }

    /// The value of a parameter, as it was spelt.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.target.split(['?', '&']).find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }
}

type Answers = Box<dyn Fn(&Asked) -> String + Send>;

struct State {
    answers: Answers,
    asked: Vec<Asked>,
}

/// It runs on the test's own runtime, so that it works in paused time, and ends when it is dropped.
pub struct Web {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
    task: JoinHandle<()>,
}

impl Web {
    /// After an answer that ends in this, the connection stays open and nothing more comes.
    pub const HANG: &str = "<hang>";

    /// One that gives each request the bytes that `answers` makes, and then closes the connection.
    pub async fn start(answers: impl Fn(&Asked) -> String + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let state = Arc::new(Mutex::new(State { answers: Box::new(answers), asked: Vec::new() }));
        let (address, shared) = (listener.local_addr().unwrap(), state.clone());
        let task = tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(converse(stream, shared.clone()));
            }
        });
        Self { address, state, task }
    }

    /// A whole answer. `head` is the status, and any headers on lines of their own.
    pub fn reply(head: &str, body: &str) -> String {
        let head = head.replace('\n', "\r\n");
        format!(
            "HTTP/1.1 {head}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        )
    }

    /// Answers in another way from now on.
    pub fn answer(&self, answers: impl Fn(&Asked) -> String + Send + 'static) {
        self.state.lock().unwrap().answers = Box::new(answers);
    }

    /// Its address, with no slash at the end.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The requests since this was last called.
    pub fn take(&self) -> Vec<Asked> {
        std::mem::take(&mut self.state.lock().unwrap().asked)
    }
}

async fn converse(stream: TcpStream, state: Arc<Mutex<State>>) -> Option<()> {
    let mut stream = BufReader::new(stream);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        stream.read_line(&mut head).await.ok().filter(|bytes| *bytes > 0)?;
    }
    let headers = head.lines().filter_map(|line| line.split_once(": "));
    let mut asked = Asked {
        target: head.split(' ').nth(1)?.to_owned(),
        headers: headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect(),
        body: String::new(),
        at: Instant::now(),
    };
    let length = asked.header("content-length").map_or(0, |length| length.parse().unwrap());
    (&mut stream).take(length).read_to_string(&mut asked.body).await.ok()?;

    let answer = {
        let mut state = state.lock().unwrap();
        let answer = (state.answers)(&asked);
        state.asked.push(asked);
        answer
    };
    stream.write_all(answer.trim_end_matches(Web::HANG).as_bytes()).await.ok()?;
    if answer.ends_with(Web::HANG) {
        stream.read_to_end(&mut Vec::new()).await.ok()?;
    }
    Some(())
}

impl Drop for Web {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl std::fmt::Debug for Web {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Web").field("address", &self.address).finish_non_exhaustive()
    }
}
