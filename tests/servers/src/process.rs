use std::{
    env,
    fs::{self, File},
    io::{BufRead, BufReader},
    net::TcpListener,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::{Pid, User, chown, geteuid},
};

/// The program of this name, on the path or where Debian keeps servers.
pub fn find(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let servers = versions.map(|version| version.path().join("bin")).chain(["/usr/sbin".into()]);
    let folders = env::split_paths(&path).chain(servers);
    folders.map(|folder| folder.join(name)).find(|file| file.is_file())
}

/// The same, and panics if it is not installed.
pub fn require(name: &str) -> PathBuf {
    find(name).unwrap_or_else(|| panic!("{name} is not installed; `.ci/run` installs it on Debian"))
}

/// A port that was free a moment ago. It is below the system's own range for clients, so that none
/// takes it while its server restarts.
pub fn free_port() -> u16 {
    use std::hash::{BuildHasher, RandomState};
    let ports =
        std::iter::repeat_with(|| 10_000 + (RandomState::new().hash_one(0) % 20_000) as u16);
    ports.into_iter().find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

fn unprivileged() -> Option<User> {
    geteuid().is_root().then(|| User::from_name("nobody").unwrap().unwrap())
}

/// Waits on standard input, whose other end closes however the test's process ends.
fn when_closed(script: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", script, "sh"]).stdin(Stdio::piped()).process_group(0);
    shell
}

/// A server's folder, which is removed when this is dropped or the process ends.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    remover: Child,
}

impl Default for Folder {
    fn default() -> Self {
        let path = tempfile::Builder::new().prefix("thalweg-server-").tempdir().unwrap().keep();
        unprivileged().inspect(|user| chown(&path, Some(user.uid), Some(user.gid)).unwrap());
        // A server may still be writing there as it stops.
        let script = r#"read _; until rm -rf "$1" 2>/dev/null; do sleep 1; done"#;
        let remover = when_closed(script)
            .arg(&path)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        Self { path, remover }
    }
}

impl Folder {
    /// The path of a file in it.
    pub fn join(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// Writes a file that only the server may read.
    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.join(name), text).unwrap();
        fs::set_permissions(self.join(name), fs::Permissions::from_mode(0o600)).unwrap();
        unprivileged()
            .inspect(|user| chown(&self.join(name), Some(user.uid), Some(user.gid)).unwrap());
    }

    /// Has `command` run in it, and never as root.
    pub fn confine<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        if let Some(user) = unprivileged() {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command.current_dir(&self.path)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        _ = self.remover.wait();
    }
}

/// A running server, which ends when this is dropped or the process ends.
#[derive(Debug)]
pub struct Process {
    shell: Child,
    server: Pid,
}

impl Process {
    /// Starts `program` in `folder`, and waits until its log says `ready`. The words of `arguments` are
    /// parted by spaces. It is ended by the signal named `stop`.
    pub fn start(
        folder: &Folder,
        program: &Path,
        arguments: &str,
        ready: &str,
        stop: &str,
    ) -> Self {
        let script = format!(
            r#"exec 3<&0; "$@" >&2 & server=$!; echo $server
            (read _ <&3; kill -{stop} $server) >/dev/null 2>&1 & wait $server; kill $! 2>/dev/null"#
        );
        let (log, mut shell) = (folder.join("log"), when_closed(&script));
        folder.confine(&mut shell).arg(program).args(arguments.split_whitespace());
        let mut shell =
            shell.stdout(Stdio::piped()).stderr(File::create(&log).unwrap()).spawn().unwrap();
        let id = BufReader::new(shell.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let (mut process, began) =
            (Self { shell, server: Pid::from_raw(id.parse().unwrap()) }, Instant::now());
        while let Some(said) = fs::read_to_string(&log).ok().filter(|said| !said.contains(ready)) {
            let is_starting = process.shell.try_wait().unwrap().is_none()
                && began.elapsed() < Duration::from_secs(120);
            assert!(is_starting, "{} did not start: {said}", program.display());
            thread::sleep(Duration::from_millis(10));
        }
        process
    }

    /// Sends it a signal, if it is still there.
    pub fn signal(&self, signal: Signal) {
        _ = kill(self.server, signal);
    }

    /// Ends it with another signal than its usual one.
    pub fn end(mut self, signal: Signal) {
        let _open = self.shell.stdin.take();
        kill(self.server, signal).unwrap();
        self.shell.wait().unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.shell.wait();
    }
}
