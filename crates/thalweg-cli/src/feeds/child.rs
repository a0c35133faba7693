//! Running the command for one unit.

use std::{
    ffi::OsString,
    fs::File,
    io::{self, IsTerminal, Seek, Write},
    process::Stdio,
    sync::Arc,
    time::Duration,
};

use futures::{FutureExt, channel::oneshot, future::join};
use thalweg::feed::{Delivery, Failure};
use tokio::process::Command;

use super::{process_group::ProcessGroup, relay::relay};
use crate::credentials::Withheld;

/// How long to go on reading a command's output after it ends. What it left running may hold that open.
const LINGER: Duration = Duration::from_millis(100);

/// The command that `work` runs.
pub(super) struct Handler {
    pub(super) words: Vec<OsString>,
    pub(super) withheld: Withheld,
}

impl Handler {
    pub(super) async fn run(self: Arc<Self>, delivery: Delivery) -> Result<(), Failure> {
        let mut group = self.start(&delivery).await.map_err(|error| {
            Failure::halt(format_args!("cannot start {}: {error}", self.words[0].display()))
        })?;
        let (is_running, has_ended) = oneshot::channel::<()>();
        let has_ended = has_ended.shared();
        let relaying = join(
            relay(group.command.stdout.take(), tokio::io::stdout(), has_ended.clone()),
            relay(group.command.stderr.take(), tokio::io::stderr(), has_ended),
        )
        .shared();
        // Bound again, so that if this is cancelled the command is killed before its pipes close.
        // Otherwise a script would see a step fail to write, and go on to the next.
        let mut group = group;
        let status = tokio::select! {
            status = group.command.wait() => status?,
            never = relaying.clone().then(|_| std::future::pending()) => never,
        };
        _ = tokio::time::timeout(LINGER, relaying.clone()).await;

        if status.success() {
            group.release().await;
        } else {
            // What a failed command left running could otherwise overwrite the result of the retry.
            drop(group);
        }
        // A slow terminal may not have taken all of the output yet.
        drop(is_running);
        let (_, said) = relaying.await;
        match said.trim() {
            _ if status.success() => Ok(()),
            "" => Err(Failure::new(status)),
            said => Err(Failure::new(format_args!("{said} ({status})"))),
        }
    }

    async fn start(
        &self,
        Delivery { unit, deliveries, .. }: &Delivery,
    ) -> io::Result<ProcessGroup> {
        let body = file_holding(&unit.body).map_err(|error| {
            io::Error::other(format!("cannot make a temporary file for the body: {error}"))
        })?;
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).stdin(body).stderr(Stdio::piped());
        // In a file or a pipe the output is data, which must arrive as it is.
        if io::stdout().is_terminal() {
            command.stdout(Stdio::piped());
        }
        command.env("THALWEG_UNIT", &unit.id).env("THALWEG_ATTEMPT", deliveries.to_string());
        self.withheld.remove_from(command.as_std_mut());
        ProcessGroup::start(command).await
    }
}

/// A file without a name, which is whole before the command starts. A pipe would close if the worker
/// died, and its reader could not tell that from the end of the body.
fn file_holding(body: &[u8]) -> io::Result<File> {
    // In memory, since a container may have no folder that can be written to.
    #[cfg(target_os = "linux")]
    let mut file = {
        use nix::sys::memfd::{MFdFlags, memfd_create};
        File::from(memfd_create("body", MFdFlags::MFD_CLOEXEC)?)
    };
    #[cfg(not(target_os = "linux"))]
    let mut file = tempfile::tempfile()?;

    file.write_all(body)?;
    file.rewind()?;
    Ok(file)
}
