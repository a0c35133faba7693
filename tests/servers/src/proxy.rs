//! A relay on loopback that can cut a connection at the worst moment, or let it go silent.

use std::{io, net::SocketAddr, sync::Arc};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
};

type Cuts = Arc<Mutex<Cut>>;

#[derive(Clone, Debug, Default)]
struct Cut {
    /// Only messages that hold this count.
    text: &'static str,
    /// How many have gone to the server.
    count: usize,
    /// How many are let through before the first cut.
    spared: usize,
    times_left: usize,
    /// Otherwise it is the answer that is lost.
    loses_message: bool,
    /// What the client is told in place of the answer.
    farewell: Option<Vec<u8>>,
}

/// What becomes of the connections that are open.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Hang,
    Close,
}

/// A relay to one server. A message is whatever a client has sent when the relay reads.
#[derive(Debug)]
pub struct Proxy {
    /// Where it listens.
    pub address: SocketAddr,
    cuts: Cuts,
    fate: watch::Sender<Fate>,
}

impl Proxy {
    /// A new one, which runs on the caller's runtime.
    pub async fn to(server: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, cuts, fate) =
            (listener.local_addr().unwrap(), Cuts::default(), watch::Sender::new(Fate::Close));
        let proxy = Self { address, cuts: cuts.clone(), fate: fate.clone() };
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(serve(client, server, cuts.clone(), fate.subscribe()));
            }
        });
        proxy
    }

    /// The next `times` messages that hold `text` reach the server, and their answers are lost.
    pub fn lose_answers_to(&self, text: &'static str, times: usize) {
        *self.cuts.lock() = Cut { text, times_left: times, ..Cut::default() };
    }

    /// The next message that holds `text` reaches the server. Once the server has said `text` back, the
    /// client gets `farewell` and nothing of the answer.
    pub fn replace_answer_to(&self, text: &'static str, farewell: Vec<u8>) {
        *self.cuts.lock() = Cut { text, times_left: 1, farewell: Some(farewell), ..Cut::default() };
    }

    /// After `spared` more messages, one is lost with its connection, or else its answer is.
    pub fn cut_after(&self, spared: usize, loses_message: bool) {
        *self.cuts.lock() = Cut { spared, times_left: 1, loses_message, ..Cut::default() };
    }

    /// How many of the cuts that were last asked for are yet to come.
    pub fn cuts_left(&self) -> usize {
        self.cuts.lock().times_left
    }

    /// The connections that are open pass nothing on from now, not even that one end has gone. New ones work.
    pub fn hang(&self) {
        self.fate.send_replace(Fate::Hang);
    }

    /// Closes the connections that are open, or hang.
    pub fn close(&self) {
        self.fate.send_replace(Fate::Close);
    }
}

async fn serve(
    mut client: TcpStream,
    server: SocketAddr,
    cuts: Cuts,
    mut fate: watch::Receiver<Fate>,
) -> io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    tokio::select! {
        biased;
        Ok(()) = fate.changed() => {}
        ended = relay(&mut client, &mut server, &cuts) => return ended,
    }
    _ = fate.wait_for(|fate| *fate == Fate::Close).await;
    Ok(())
}

async fn relay(client: &mut TcpStream, server: &mut TcpStream, cuts: &Cuts) -> io::Result<()> {
    let mut asked = vec![0; 1 << 16];
    let mut answered = vec![0; 1 << 16];
    let mut doom = None;
    loop {
        tokio::select! {
            read = client.read(&mut asked) => {
                let asked @ [_, ..] = &asked[..read?] else { return Ok(()) };
                doom = doom.or_else(|| cuts.lock().strike(asked));
                if doom.as_ref().is_some_and(|cut| cut.loses_message) {
                    return Ok(());
                }
                server.write_all(asked).await?;
            }
            read = server.read(&mut answered) => {
                let answered @ [_, ..] = &answered[..read?] else { return Ok(()) };
                match &doom {
                    None => client.write_all(answered).await?,
                    Some(Cut { farewell: None, .. }) => return Ok(()),
                    Some(Cut { farewell: Some(farewell), text, .. }) if holds(answered, text) => {
                        return client.write_all(farewell).await;
                    }
                    Some(_) => {}
                }
            }
        }
    }
}

impl Cut {
    /// Counts a message, and gives the cut if it falls on this one.
    fn strike(&mut self, message: &[u8]) -> Option<Self> {
        if self.times_left == 0 || !holds(message, self.text) {
            return None;
        }
        self.count += 1;
        (self.count > self.spared).then(|| {
            self.times_left -= 1;
            self.clone()
        })
    }
}

fn holds(bytes: &[u8], text: &str) -> bool {
    text.is_empty() || bytes.windows(text.len()).any(|part| part == text.as_bytes())
}
