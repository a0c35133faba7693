//! A relay on loopback that can cut a connection at the worst moment.

use std::{net::SocketAddr, sync::Arc};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

/// What to cut after, and how many more times.
type Cuts = Arc<Mutex<(&'static [u8], usize)>>;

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
        *self.cuts.lock() = (text.as_bytes(), times);
    }

    pub(crate) fn cuts_left(&self) -> usize {
        self.cuts.lock().1
    }
}

async fn relay(mut client: TcpStream, server: SocketAddr, cuts: Cuts) -> std::io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let (mut asked, mut answered, mut is_doomed) = (vec![0; 1 << 16], vec![0; 1 << 16], false);
    loop {
        tokio::select! {
            read = client.read(&mut asked) => {
                let asked @ [_, ..] = &asked[..read?] else { return Ok(()) };
                if let (text, times @ 1..) = &mut *cuts.lock()
                    && asked.windows(text.len()).any(|part| part == *text)
                {
                    (*times, is_doomed) = (*times - 1, true);
                }
                server.write_all(asked).await?;
            }
            read = server.read(&mut answered) => match &answered[..read?] {
                answered @ [_, ..] if !is_doomed => client.write_all(answered).await?,
                _ => return Ok(()),
            },
        }
    }
}
