use std::io;

/// Requests to stop: Ctrl-C, and where there are such, SIGTERM and SIGHUP.
pub(crate) struct Signals {
    #[cfg(unix)]
    kinds: Vec<tokio::signal::unix::Signal>,
}

#[cfg(unix)]
impl Signals {
    /// From here on, a signal no longer ends the process by itself.
    pub(crate) fn listen() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        let kinds = [SignalKind::interrupt(), SignalKind::terminate()];
        let hangup = (is_hangup_ignored() == Some(false)).then(SignalKind::hangup);
        Ok(Self { kinds: kinds.into_iter().chain(hangup).map(signal).collect::<Result<_, _>>()? })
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

    pub(crate) async fn next(&mut self) {
        _ = tokio::signal::ctrl_c().await;
    }
}
