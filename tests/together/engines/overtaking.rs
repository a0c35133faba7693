//! From 2.11.2, a NATS cluster holds each delivery back until its replicas have recorded it, and the
//! status that ends a pull does not wait. A relay puts any server's answers in that order.

use std::{io, time::Duration};

use thalweg::{
    feed::{Claim, Queue, Unit},
    nats::NatsQueue,
};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

use super::*;

/// Relays one connection, whose pulls are for `batch` messages.
async fn relay(listener: TcpListener, port: u16, batch: usize) -> io::Result<()> {
    let (mut asked, mut client) = listener.accept().await?.0.into_split();
    let (answers, mut server) = TcpStream::connect(("127.0.0.1", port)).await?.into_split();
    tokio::spawn(async move { tokio::io::copy(&mut asked, &mut server).await });
    let mut answers = BufReader::new(answers);
    let mut held_back = Vec::new();
    loop {
        let mut line = String::new();
        if answers.read_line(&mut line).await? == 0 {
            return Ok(());
        }
        let words: Vec<_> = line.split_whitespace().collect();
        let mut content = Vec::new();
        if let ["MSG" | "HMSG", .., length] = words[..] {
            content.resize(length.parse::<usize>().unwrap() + 2, 0);
            answers.read_exact(&mut content).await?;
        }
        let frame = [line.as_bytes(), &content].concat();
        if line.contains(" $JS.ACK.") {
            held_back.push(frame);
            if held_back.len() < batch {
                continue;
            }
            // An older server says nothing of a batch that is complete.
            let status = "NATS/1.0 409 Batch Completed\r\nNats-Pending-Messages: 0\r\n\r\n";
            let frame = format!("HMSG inbox {0} {1} {1}\r\n{status}\r\n", words[2], status.len());
            client.write_all(frame.as_bytes()).await?;
        } else {
            client.write_all(&frame).await?;
        }
        client.write_all(&std::mem::take(&mut held_back).concat()).await?;
    }
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn units_that_arrive_after_the_end_of_their_batch_are_leased() {
    let server = Nats::shared();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(relay(listener, server.port, 3));
    let url = server.new_queue().replace(&server.url(), &format!("nats://{address}"));
    let queue = NatsQueue::connect(&url).await.unwrap();
    queue.push("jobs", vec![Unit::new("a", vec![]).into(); 6]).await.unwrap();
    for _ in 0..2 {
        let claimed = queue.claim("jobs", Claim::new(3, Duration::from_hours(1), 1)).await.unwrap();
        assert_eq!(claimed.leases.len(), 3);
    }
}
