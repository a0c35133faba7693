//! The shop is killed while orders come in.
#![cfg(test)]

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    path::Path,
    process::{Child, Command, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use thalweg_sqlite::rusqlite::Connection;

struct Shop(Child, String);

impl Shop {
    fn open(folder: &Path) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_shop"));
        let mut child =
            command.arg(folder).arg("127.0.0.1:0").stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self(child, line.replace("listening on ", ""))
    }
}

impl Drop for Shop {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn order(address: &str) -> Option<i64> {
    let body = r#"{"email":"buyer@example.org","item":"rope"}"#;
    let mut stream = TcpStream::connect(address).ok()?;
    let head = format!("content-type: application/json\r\ncontent-length: {}", body.len());
    write!(stream, "POST /orders HTTP/1.0\r\n{head}\r\n\r\n{body}").ok()?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer).ok()?;
    answer.split_once("\r\n\r\n")?.1.parse().ok()
}

#[test]
fn each_stored_order_gets_its_email_and_no_other_does() {
    let folder = tempfile::tempdir().unwrap();
    let mut confirmed = Vec::new();
    for orders_before_the_kill in [5, 150, 40] {
        let shop = Shop::open(folder.path());
        let (sender, numbers) = mpsc::channel();
        for (sender, address) in vec![(sender, shop.1.clone()); 4] {
            thread::spawn(move || {
                while order(&address).is_some_and(|number| sender.send(number).is_ok()) {}
            });
        }
        confirmed.extend(numbers.iter().take(orders_before_the_kill));
        drop(shop);
        confirmed.extend(numbers);
    }

    let _shop = Shop::open(folder.path());
    let db = Connection::open(folder.path().join("shop.db")).unwrap();
    let mut select = db.prepare("SELECT id FROM orders").unwrap();
    let stored: Vec<i64> =
        select.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
    assert!(confirmed.len() >= 195 && confirmed.iter().all(|number| stored.contains(number)));
    let is_sent = |number: &i64| {
        let email = std::fs::read_to_string(folder.path().join(format!("order-{number}.eml")));
        email.is_ok_and(|text| text.ends_with("Your rope is on its way.\n"))
    };
    // The shop is another process, whose time cannot be paused.
    for _ in (0..1200).take_while(|_| !stored.iter().all(is_sent)) {
        thread::sleep(Duration::from_millis(50));
    }
    let files = folder.path().read_dir().unwrap().map(|file| file.unwrap().path());
    let emails = files.filter(|path| path.extension().is_some_and(|end| end == "eml"));
    assert!(stored.iter().all(is_sent) && emails.count() == stored.len());
    let store = thalweg_sqlite::SqliteStore::open(folder.path().join("shop.db")).unwrap();
    let head = tokio::runtime::Runtime::new().unwrap().block_on(thalweg_log::Log::head(&store));
    assert_eq!(head, Ok(stored.len() as i64), "each order is in the log exactly once");
}
