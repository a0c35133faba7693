//! Connections: how many, how slow, and how they end.

use std::{io, net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use axum::{Router, extract::ConnectInfo};
use hyper::{Request, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream, lookup_host},
    sync::{OwnedSemaphorePermit, Semaphore},
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_io_timeout::TimeoutStream;
use tokio_util::sync::CancellationToken;
use tower_service::Service;

use crate::{Error, Server, http::PATIENCE};

/// The most that is buffered for a connection, both here and in the kernel.
const BUFFER_BYTES: usize = 64 << 10;
/// How long a stop waits for the requests under way.
const DRAIN: Duration = Duration::from_secs(25);
/// How long a client has to take its last answer.
const LINGER: Duration = Duration::from_secs(2);

/// A server with an address, from [`Server::bind`].
#[derive(Debug)]
pub struct Listener {
    server: Server,
    socket: TcpListener,
    address: SocketAddr,
}

/// Checks only its form, since a name may not resolve until the server runs.
pub(crate) fn check_address(given: &str) -> io::Result<()> {
    match given.rsplit_once(':') {
        Some((host, port)) if !host.contains('/') && port.parse::<u16>().is_ok() => Ok(()),
        _ => Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            "an address is HOST:PORT, such as 127.0.0.1:7878",
        )),
    }
}

impl Listener {
    pub(crate) async fn bind(server: Server, given: &str) -> Result<Self, Error> {
        let failed = |cause| Error::Listen { address: given.to_owned(), cause };
        check_address(given).map_err(failed)?;
        let found = lookup_host(given).await.map_err(failed)?.min_by_key(SocketAddr::is_ipv6);
        let address = found.ok_or_else(|| failed(io::ErrorKind::AddrNotAvailable.into()))?;
        if !address.ip().is_loopback() && server.app.token_cache.current().await?.is_open() {
            return Err(Error::Unprotected(address));
        }
        let socket = listen(address).map_err(failed)?;
        Ok(Self { address: socket.local_addr().map_err(failed)?, server, socket })
    }

    /// Its address, with the port that was chosen if 0 was given.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `stop` resolves. It then takes no more connections, ends open streams, and gives
    /// the requests under way 25 seconds.
    pub async fn serve(self, stop: impl Future<Output = ()>) {
        let Self { server, socket, .. } = self;
        let (router, stopping) = (server.router(), &server.app.stopping);
        let places = Arc::new(Semaphore::new(server.app.config().max_connections.get() as usize));
        let (mut connections, mut stop) = (JoinSet::new(), pin!(stop));
        loop {
            tokio::select! {
                biased;
                () = &mut stop => break,
                () = stopping.cancelled() => break,
                Some(_) = connections.join_next() => {}
                accepted = accept(&socket, &places) => match accepted {
                    Ok((stream, peer, place)) => {
                        let talk = converse(stream, peer, router.clone(), stopping.clone());
                        connections.spawn(async move { (talk.await, drop(place)) });
                    }
                    Err(error) => {
                        tracing::warn!("cannot accept a connection: {error}");
                        sleep(Duration::from_millis(200)).await;
                    }
                },
            }
        }
        drop(socket);
        if timeout(DRAIN, server.stop()).await.is_err() {
            tracing::warn!("stopping with requests still under way after {DRAIN:?}");
        }
        _ = timeout(LINGER, async { while connections.join_next().await.is_some() {} }).await;
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // So that a restart need not wait out its old connections. On Windows it would share the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(1024)
}

/// Beyond the limit, clients wait in the kernel's queue.
async fn accept(
    socket: &TcpListener,
    places: &Arc<Semaphore>,
) -> io::Result<(TcpStream, SocketAddr, OwnedSemaphorePermit)> {
    let place = places.clone().acquire_owned().await.map_err(io::Error::other)?;
    let (stream, peer) = socket.accept().await?;
    Ok((stream, peer, place))
}

async fn converse(
    mut stream: TcpStream,
    peer: SocketAddr,
    router: Router,
    stopping: CancellationToken,
) {
    _ = stream.set_nodelay(true);
    // Otherwise the kernel takes megabytes for a client that never reads.
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(&stream).set_tcp_notsent_lowat(BUFFER_BYTES as u32);

    let service = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(ConnectInfo(peer));
        router.clone().call(request)
    });
    {
        let mut io = TimeoutStream::new(&mut stream);
        io.set_write_timeout(Some(PATIENCE));
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(BUFFER_BYTES);
        let mut connection = pin!(http.serve_connection(TokioIo::new(Box::pin(io)), service));
        if stopping.run_until_cancelled(connection.as_mut()).await.is_none() {
            connection.as_mut().graceful_shutdown();
            _ = connection.await;
        }
    }
    // Closing on a body that was refused unread would reset the connection, and lose the refusal.
    let mut nowhere = tokio::io::sink();
    let discard = tokio::io::copy(&mut stream, &mut nowhere);
    _ = timeout(LINGER, stopping.run_until_cancelled(discard)).await;
}
