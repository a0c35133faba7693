//! A relay on loopback that can cut a connection at the worst moment.

use std::{net::SocketAddr, sync::Arc};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

type Cuts = Arc<Mutex<Cut>>;

#[derive(Clone, Default)]
struct Cut {
    /// What to cut after.
    text: &'static str,
    times_left: usize,
    /// What the client is told in place of the answer.
    farewell: Option<Vec<u8>>,
}

pub(crate) struct Proxy {
    pub(crate) address: SocketAddr,
    cuts: Cuts,
}

impl Proxy {
    pub(crate) async fn to(server: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = Self { address: listener.local_addr().unwrap(), cuts: Cuts::default() };
        let cuts = proxy.cuts.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, server, cuts.clone()));
            }
        });
        proxy
    }

    /// The next `times` messages that hold `text` reach the server, and their answers are lost.
    pub(crate) fn lose_answers_to(&self, text: &'static str, times: usize) {
        *self.cuts.lock() = Cut { text, times_left: times, farewell: None };
    }

    /// The next message that holds `text` reaches the server. Once the server has said `text` back, the
    /// client gets `farewell` and nothing of the answer.
    pub(crate) fn replace_answer_to(&self, text: &'static str, farewell: Vec<u8>) {
        *self.cuts.lock() = Cut { text, times_left: 1, farewell: Some(farewell) };
    }

    pub(crate) fn cuts_left(&self) -> usize {
        self.cuts.lock().times_left
    }
}

async fn relay(mut client: TcpStream, server: SocketAddr, cuts: Cuts) -> std::io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let mut asked = vec![0; 1 << 16];
    let mut answered = vec![0; 1 << 16];
    let mut doom = None;
    loop {
        tokio::select! {
            read = client.read(&mut asked) => {
                let asked @ [_, ..] = &asked[..read?] else { return Ok(()) };
                if let cut @ Cut { times_left: 1.., .. } = &mut *cuts.lock()
                    && holds(asked, cut.text)
                {
                    cut.times_left -= 1;
                    doom = Some(cut.clone());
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

fn holds(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|part| part == text.as_bytes())
}
