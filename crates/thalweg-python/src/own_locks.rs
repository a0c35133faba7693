//! Keeps our copy of SQLite safe from the one in Python's `sqlite3`, and that one safe from ours.
//!
//! SQLite takes POSIX locks, which belong to the process. So two copies in one process do not see each other's,
//! and when either closes a file, the other's locks on it are gone. Python's would then delete a write-ahead log
//! that we are still writing to.
//!
//! Ours therefore takes Linux's locks of an open file. Those conflict with POSIX locks as another process's would,
//! and outlast the closing of other descriptors. SQLite counts on all its connections to a file sharing their
//! locks, so they are given one descriptor between them.
#![allow(unsafe_code, reason = "it takes the place of SQLite's system calls")]

use std::{
    ffi::{CStr, OsStr, c_char, c_int, c_void},
    fs::{File, Metadata},
    mem::transmute,
    os::{
        fd::{AsRawFd, FromRawFd, IntoRawFd},
        unix::{ffi::OsStrExt, fs::MetadataExt},
    },
};

use parking_lot::Mutex;
use thalweg::replica::rusqlite::ffi;

static FILES: Mutex<Vec<Shared>> = Mutex::new(Vec::new());

struct Shared {
    file: File,
    identity: (u64, u64),
    is_writable: bool,
    /// How often SQLite has opened it and not closed it.
    users: usize,
}

fn identity(about: &Metadata) -> (u64, u64) {
    (about.dev(), about.ino())
}

/// It must come before our SQLite opens any file.
pub(crate) fn install() {
    let calls = [
        (c"open", open as *const ()),
        (c"close", close as *const ()),
        (c"fcntl", fcntl as *const ()),
        (c"mmap", mmap as *const ()),
    ];
    for (name, call) in calls {
        // SAFETY: the default VFS is a static, and SQLite casts each pointer back to the type of the call that
        // it names. On 64-bit Linux a variadic call passes its arguments as any other does.
        let code = unsafe {
            let vfs = ffi::sqlite3_vfs_find(std::ptr::null());
            let set = (*vfs).xSetSystemCall.expect("SQLite's VFS for Unix has this");
            set(vfs, name.as_ptr(), transmute::<*const (), ffi::sqlite3_syscall_ptr>(call))
        };
        assert_eq!(code, ffi::SQLITE_OK, "SQLite has no system call {name:?}");
    }
    // SAFETY: the three only lock, unlock and close.
    unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) };
}

extern "C" fn before_fork() {
    std::mem::forget(FILES.lock());
}

extern "C" fn in_parent() {
    // SAFETY: this thread has just forgotten its guard.
    unsafe { FILES.force_unlock() };
}

/// A lock lasts until the last descriptor of its file is closed, so a child would keep the store locked if its
/// parent were killed while writing.
extern "C" fn in_child() {
    // SAFETY: this thread has forgotten its guard, and is the only one.
    unsafe { (*FILES.data_ptr()).clear() };
    in_parent();
}

/// SQLite refuses the descriptors of the standard streams, and would be handed the same one for ever.
fn fill_standard_streams() {
    while let Ok(null) = File::open("/dev/null")
        && null.as_raw_fd() <= libc::STDERR_FILENO
    {
        _ = null.into_raw_fd();
    }
}

unsafe extern "C" fn open(path: *const c_char, flags: c_int, mode: c_int) -> c_int {
    let (mut files, is_writable) = (FILES.lock(), flags & libc::O_ACCMODE != libc::O_RDONLY);
    // SAFETY: SQLite passes a path that ends with a NUL.
    let name = OsStr::from_bytes(unsafe { CStr::from_ptr(path) }.to_bytes());
    let wanted =
        std::fs::metadata(name).ok().filter(|_| flags & libc::O_EXCL == 0).as_ref().map(identity);
    let suits = |shared: &&mut Shared| shared.is_writable || !is_writable || shared.users > 0;
    if let Some(shared) =
        files.iter_mut().filter(suits).find(|shared| Some(shared.identity) == wanted)
    {
        if is_writable && !shared.is_writable {
            // SAFETY: this is the thread's own `errno`.
            unsafe { *libc::__errno_location() = libc::EACCES };
            return -1;
        }
        shared.users += 1;
        return shared.file.as_raw_fd();
    }
    fill_standard_streams();
    // SAFETY: these are the arguments that SQLite would have passed.
    let descriptor = unsafe { libc::open(path, flags, mode) };
    if descriptor < 0 {
        return descriptor;
    }
    // SAFETY: it has just been opened, and has no other owner.
    let file = unsafe { File::from_raw_fd(descriptor) };
    match file.metadata() {
        Ok(about) if about.is_file() => {
            files.push(Shared { file, identity: identity(&about), is_writable, users: 1 })
        }
        _ => _ = file.into_raw_fd(),
    }
    descriptor
}

unsafe extern "C" fn close(descriptor: c_int) -> c_int {
    let mut files = FILES.lock();
    let Some(shared) = files.iter_mut().find(|shared| shared.file.as_raw_fd() == descriptor) else {
        // SAFETY: it is SQLite's to close.
        return unsafe { libc::close(descriptor) };
    };
    shared.users -= 1;
    if shared.users == 0 {
        on_whole_file(&shared.file, libc::F_OFD_SETLK, libc::F_UNLCK);
    }
    // Closing would drop the other copy's locks, so a file stays open for as long as anyone has one on it.
    files.retain(|shared| shared.users > 0 || !is_alone(shared));
    0
}

/// Whether nobody has a lock on it. If it can be written to, nobody then gets one before it is closed.
fn is_alone(shared: &Shared) -> bool {
    match shared.is_writable {
        true => on_whole_file(&shared.file, libc::F_OFD_SETLK, libc::F_WRLCK).is_some(),
        false => {
            on_whole_file(&shared.file, libc::F_OFD_GETLK, libc::F_WRLCK) == Some(libc::F_UNLCK)
        }
    }
}

/// Sets or asks for a lock of this kind. Unless that fails, it returns the kind that the system has left in its place.
fn on_whole_file(file: &File, command: c_int, kind: c_int) -> Option<c_int> {
    let mut lock = libc::flock { l_type: kind as _, l_whence: 0, l_start: 0, l_len: 0, l_pid: 0 };
    // SAFETY: the descriptor is open, and both commands take an `flock`.
    let code = unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) };
    (code == 0).then_some(lock.l_type.into())
}

unsafe extern "C" fn fcntl(descriptor: c_int, command: c_int, argument: *mut c_void) -> c_int {
    let own = match command {
        libc::F_GETLK => libc::F_OFD_GETLK,
        libc::F_SETLK => libc::F_OFD_SETLK,
        libc::F_SETLKW => libc::F_OFD_SETLKW,
        other => other,
    };
    // SAFETY: with those three commands SQLite passes an `flock`, whose process the new ones want to be 0.
    unsafe {
        if own != command {
            (*argument.cast::<libc::flock>()).l_pid = 0;
        }
        libc::fcntl(descriptor, own, argument)
    }
}

/// A mapping keeps its file open too, so a forked child does not get it.
unsafe extern "C" fn mmap(
    address: *mut c_void,
    length: usize,
    protection: c_int,
    flags: c_int,
    descriptor: c_int,
    offset: libc::off_t,
) -> *mut c_void {
    // SAFETY: these are the arguments that SQLite would have passed, and the advice is for what they map.
    unsafe {
        let mapped = libc::mmap(address, length, protection, flags, descriptor, offset);
        if mapped != libc::MAP_FAILED {
            libc::madvise(mapped, length, libc::MADV_DONTFORK);
        }
        mapped
    }
}
