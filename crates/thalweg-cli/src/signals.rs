use std::io;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};

/// Requests to stop: Ctrl-C, and where there are such, SIGTERM and SIGHUP.
pub(crate) struct Signals {
    #[cfg(unix)]
    kinds: Vec<Signal>,
}

#[cfg(unix)]
impl Signals {
    /// From here on, a signal no longer ends the process by itself.
    pub(crate) fn listen() -> io::Result<Self> {
        let mut signals = Self::but_for_hangups()?;
        if is_hangup_ignored() == Some(false) {
            signals.kinds.push(signal(SignalKind::hangup())?);
        }
        Ok(signals)
    }

    /// The same, for a process to which SIGHUP means something else.
    pub(crate) fn but_for_hangups() -> io::Result<Self> {
        Ok(Self { kinds: vec![signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?] })
    }

    pub(crate) async fn next(&mut self) {
        futures::future::select_all(self.kinds.iter_mut().map(|kind| Box::pin(kind.recv()))).await;
    }
}

/// Listening for SIGHUP would undo `nohup`. Only Linux can be asked about that in safe code.
#[cfg(unix)]
fn is_hangup_ignored() -> Option<bool> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    Some(u64::from_str_radix(mask.trim(), 16).ok()? & 1 == 1)
}

#[cfg(not(unix))]
impl Signals {
    pub(crate) fn listen() -> io::Result<Self> {
        Ok(Self {})
    }

    pub(crate) fn but_for_hangups() -> io::Result<Self> {
        Self::listen()
    }

    pub(crate) async fn next(&mut self) {
        _ = tokio::signal::ctrl_c().await;
    }
}

/// Requests to reload: SIGHUP, where there is such.
pub(crate) struct Hangups(#[cfg(unix)] Signal);

impl Hangups {
    pub(crate) fn listen() -> io::Result<Self> {
        Ok(Self(
            #[cfg(unix)]
            signal(SignalKind::hangup())?,
        ))
    }

    pub(crate) async fn next(&mut self) {
        #[cfg(unix)]
        if self.0.recv().await.is_some() {
            return;
        }
        std::future::pending().await
    }
}
