//! Backups and copies that do not go as planned.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::*;

fn partial_copies(folder: &Folder) -> usize {
    let names = fs::read_dir(folder.0.path()).unwrap().map(|entry| entry.unwrap().file_name());
    names.filter(|name| name.to_string_lossy().starts_with(".thalweg-backup")).count()
}

/// Starts backups until one is caught in its work, and sends that one `signal`.
fn interrupt_a_backup(folder: &Folder, signal: Signal) {
    loop {
        let mut backup = folder.command("backup interrupted.db").spawn().unwrap();
        while partial_copies(folder) == 0 && backup.try_wait().unwrap().is_none() {}
        if backup.try_wait().unwrap().is_none() {
            kill(Pid::from_raw(backup.id() as i32), signal).unwrap();
        }
        let has_succeeded = backup.wait().unwrap().success();
        if fs::remove_file(folder.0.path().join("interrupted.db")).is_err() {
            return assert!(!has_succeeded);
        }
    }
}

#[test]
fn an_interrupted_backup_leaves_nothing_and_a_killed_one_nothing_past_the_next() {
    let folder = Folder::new();
    folder.pipe("feed push jobs", &format!("{}\n", "x".repeat(1 << 19)).repeat(16));
    interrupt_a_backup(&folder, Signal::SIGTERM);
    assert_eq!(partial_copies(&folder), 0);

    interrupt_a_backup(&folder, Signal::SIGKILL);
    folder.ok("backup next.db");
    assert_eq!(partial_copies(&folder), 0);
}

#[test]
fn a_copy_that_a_writer_has_overtaken_fails_unless_it_is_live() {
    let folder = Folder::with_two_passes();
    let mut pusher = folder.command("feed push jobs").stdout(Stdio::null()).spawn().unwrap();
    let mut stdin = pusher.stdin.take().unwrap();
    let is_done = &AtomicBool::new(false);
    let (overtaken, live) = std::thread::scope(|scope| {
        scope.spawn(move || {
            while !is_done.load(Relaxed) {
                stdin.write_all(b"1\n").unwrap();
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
        });
        let mut copies = (0..100).map(|n| folder.run(&format!("copy thalweg.db copy-{n}.db")));
        let overtaken = copies.find(|copy| copy.code != 0);
        let live = folder.run("copy thalweg.db live.db --live");
        is_done.store(true, Relaxed);
        (overtaken, live)
    });
    pusher.wait().unwrap();
    assert!(overtaken.unwrap().err.contains("the copy lacks those writes"));
    assert_eq!(live.code, 0, "{}", live.err);
}
