//! Running the command for one unit.

use std::{ffi::OsString, process::Stdio, sync::Arc, time::Duration};

use thalweg::feed::{Delivery, Failure};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{Child, ChildStderr, Command},
};

/// How much of the end of a command's error output is kept as the reason.
const TAIL_BYTES: usize = 2 << 10;
/// How long to go on reading that output after the command ends. What it left running may hold it
/// open.
const LINGER: Duration = Duration::from_millis(100);

pub(super) async fn run(
    words: Arc<[OsString]>,
    Delivery { unit, deliveries, .. }: Delivery,
) -> Result<(), Failure> {
    let mut command = Command::new(&words[0]);
    command
        .args(&words[1..])
        .env("THALWEG_UNIT", &unit.id)
        .env("THALWEG_ATTEMPT", deliveries.to_string());
    command.stdin(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    // In a group of its own, so that Ctrl-C reaches only the worker, which lets the command finish.
    #[cfg(unix)]
    command.process_group(0);
    let cannot_start =
        |error| Failure::halt(format_args!("cannot start {}: {error}", words[0].display()));
    let mut child = command.spawn().map_err(cannot_start)?;
    let (mut stdin, mut stderr, mut tail) = (child.stdin.take(), child.stderr.take(), Vec::new());
    // Dropped before its pipes. Otherwise it would see them close, and go on as if its input were whole.
    let mut child = Running(child);

    let feed_body = async {
        // A command need not read its input.
        if let Some(pipe) = &mut stdin {
            _ = pipe.write_all(&unit.body).await;
        }
        stdin = None;
    };
    let pipes = async {
        tokio::join!(feed_body, pass_on(&mut stderr, &mut tail));
        std::future::pending().await
    };
    let status = tokio::select! {
        status = child.0.wait() => status?,
        never = pipes => never,
    };
    _ = tokio::time::timeout(LINGER, pass_on(&mut stderr, &mut tail)).await;
    match String::from_utf8_lossy(&tail).trim() {
        _ if status.success() => Ok(()),
        "" => Err(Failure::new(status)),
        said => Err(Failure::new(format_args!("{said} ({status})"))),
    }
}

/// Copies a command's error output to our own, and keeps its end.
async fn pass_on(stderr: &mut Option<ChildStderr>, tail: &mut Vec<u8>) {
    let (mut buffer, mut own) = (vec![0; 64 << 10], tokio::io::stderr());
    while let Some(pipe) = stderr
        && let Ok(read @ 1..) = pipe.read(&mut buffer).await
    {
        tail.extend_from_slice(&buffer[..read]);
        tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
        // Not the blocking one: a stalled reader must hold up this command, and not the leases.
        _ = own.write_all(&buffer[..read]).await.and(own.flush().await);
    }
}

/// A command that is killed, with all that it started, if it is dropped before it ends.
struct Running(Child);

#[cfg(unix)]
impl Drop for Running {
    fn drop(&mut self) {
        use nix::{sys::signal, unistd::Pid};
        // There is an id only until the command is reaped, so it cannot be another's by now.
        if let Some(id) = self.0.id() {
            _ = signal::killpg(Pid::from_raw(id as i32), signal::SIGKILL);
        }
    }
}
