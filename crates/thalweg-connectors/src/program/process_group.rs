//! Tying a command, and all that it starts, to the life of its worker.
//!
//! A worker that is killed can clean up nothing. So each command has a watchdog: a shell that waits on
//! a pipe from the worker, which the system closes however the worker ends.

use std::io;
#[cfg(unix)]
use std::{fs, process::Stdio};

#[cfg(unix)]
use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
#[cfg(unix)]
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

/// It is sent the command's id, and nothing more. It kills its own group, and any that the command or
/// a descendant has made for itself, as `timeout` does. All are stopped first, so that none acts on the
/// end of another. It ignores what a script may send to its whole group.
#[cfg(unix)]
const WATCHDOG: &str = r#"
trap '' HUP INT QUIT TERM
walk() {
    family="$family $1"
    for list in /proc/$1/task/*/children; do
        children=
        read children <$list
        for child in $children; do walk $child; done
    done
}
if read id; then
    read _
    walk $id
    kill -s STOP $family
    for one in $family; do kill -s KILL -- -$one $one; done
fi
kill -s KILL 0
"#;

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
        // A command that has been waited for has no id, and its children are no longer its own.
        self.groups.extend(self.command.id().into_iter().flat_map(descendants));
        for signal in [Signal::SIGSTOP, Signal::SIGKILL] {
            for &group in &self.groups {
                _ = killpg(group, signal);
            }
        }
    }
}

/// None where the system does not list a process's children, as Linux does.
#[cfg(unix)]
fn descendants(id: u32) -> Vec<Pid> {
    let mut found = Vec::new();
    for task in fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten().flatten() {
        let children = fs::read_to_string(task.path().join("children")).unwrap_or_default();
        for child in children.split_whitespace().flat_map(str::parse::<u32>) {
            found.push(Pid::from_raw(child as i32));
            found.extend(descendants(child));
        }
    }
    found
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
