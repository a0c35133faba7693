//! Tying a command, and all that it starts, to the life of its worker.
//!
//! A worker that is killed can clean up nothing. So each command has a watchdog: a shell that waits on
//! a pipe from the worker, which the system closes however the worker ends.

use std::io;
#[cfg(unix)]
use std::process::Stdio;

#[cfg(unix)]
use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
#[cfg(unix)]
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

/// It is sent the command's id, and nothing more. It kills its own group, and any that the command has
/// made for itself, as `timeout` does. It ignores what a script may send to its whole group.
#[cfg(unix)]
const WATCHDOG: &str =
    "trap '' HUP INT QUIT TERM; read id && { read _; kill -s KILL -- -$id; }; kill -s KILL 0";

/// A running command. Unless it is released, it is killed with all that it started when this is dropped
/// or the worker dies.
pub(super) struct ProcessGroup {
    pub(super) command: Child,
    #[cfg(unix)]
    watchdog: Child,
    /// The watchdog's group, and the one that the command may have made.
    #[cfg(unix)]
    groups: Vec<Pid>,
}

#[cfg(unix)]
impl ProcessGroup {
    pub(super) async fn start(mut command: Command) -> io::Result<Self> {
        // The watchdog founds the group and the command joins it, so the command is never unwatched.
        // The group is not the worker's, so Ctrl-C reaches only the worker, which lets the command finish.
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", WATCHDOG]).env_clear().process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let watchdog = shell.spawn().map_err(|error| {
            io::Error::other(format!("/bin/sh, which watches over commands: {error}"))
        })?;
        let group = id_of(&watchdog);
        let command = command.process_group(group.as_raw()).spawn()?;
        let command_id = id_of(&command);

        let mut started = Self { command, watchdog, groups: vec![group, command_id] };
        if let Some(pipe) = &mut started.watchdog.stdin {
            // This fails only if the command has killed its group already.
            _ = pipe.write_all(format!("{command_id}\n").as_bytes()).await;
        }
        Ok(started)
    }

    /// Leaves alone whatever the command, which has ended, left running.
    pub(super) async fn release(mut self) {
        self.groups.clear();
        // The signal is sent before the pipe is closed, so the watchdog never sees it close.
        _ = self.watchdog.kill().await;
    }
}

#[cfg(unix)]
impl Drop for ProcessGroup {
    /// The watchdog would do the same, but perhaps only once another worker had the unit.
    fn drop(&mut self) {
        for &group in &self.groups {
            _ = killpg(group, Signal::SIGKILL);
        }
    }
}

#[cfg(unix)]
fn id_of(child: &Child) -> Pid {
    Pid::from_raw(child.id().expect("it has not been waited for") as i32)
}

/// Without process groups, only the command itself is killed, and only by a living worker.
#[cfg(not(unix))]
impl ProcessGroup {
    pub(super) async fn start(mut command: Command) -> io::Result<Self> {
        Ok(Self { command: command.kill_on_drop(true).spawn()? })
    }

    pub(super) async fn release(self) {}
}
