//! Running the command for one unit.

use std::{
    fs::File,
    io::{self, IsTerminal, Seek, Write},
    process::Stdio,
    sync::Arc,
};

use futures::{FutureExt, channel::oneshot, future::join};
use thalweg_feed::{Failure, FeedSection, Job, Origin, Pipeline, job_fn};

use super::{LINGER, Program, process_group::ProcessGroup, relay::relay};

impl Program {
    /// What runs it for each unit of a feed, with the body on standard input. Its output becomes this process's.
    pub fn pipeline(&self, name: &str, section: FeedSection) -> Pipeline<()> {
        let service = job_fn(Arc::new(self.clone()), |job, program| program.run(job));
        Pipeline::serve_bytes(name, section, service)
    }

    async fn run(self: Arc<Self>, job: Job<Vec<u8>>) -> Result<(), Failure> {
        let mut group = self.start(&job).await.map_err(|error| {
            let is_a_line = error.kind() == io::ErrorKind::NotFound
                && self.name.to_string_lossy().contains(' ');
            let advice = if is_a_line {
                "; there is no shell, so give each word apart, or use sh -c"
            } else {
                ""
            };
            Failure::halt(format_args!("cannot start {}: {error}{advice}", self.name.display()))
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

    async fn start(&self, job: &Job<Vec<u8>>) -> io::Result<ProcessGroup> {
        let body = file_holding(&job.args).map_err(|error| {
            io::Error::other(format!("cannot make a temporary file for the body: {error}"))
        })?;
        let mut command = self.command();
        command.args(&self.arguments).stdin(body).stderr(Stdio::piped());
        // In a file or a pipe the output is data, which must arrive as it is.
        if io::stdout().is_terminal() {
            command.stdout(Stdio::piped());
        }
        command.env("THALWEG_UNIT", &job.id).env("THALWEG_ATTEMPT", job.attempt.to_string());
        let Origin { number, key, parent, .. } = &job.origin;
        let text =
            |number: &Option<i64>| number.map(|number| number.to_string()).unwrap_or_default();
        command.env("THALWEG_NUMBER", text(number)).env("THALWEG_PARENT", text(parent));
        command.env("THALWEG_KEY", key.as_deref().unwrap_or_default());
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
