//! Reading what `strace -f -y -xx` writes.

use std::{collections::HashMap, path::Path};

pub(super) const CALLS: &str = "openat,unlink,unlinkat,write,pwrite64,ftruncate,fsync,fdatasync";

/// A call on the file of this name. The folder's own name is empty.
pub(super) type Call = (String, Action);

pub(super) enum Action {
    Create,
    Remove,
    /// At an offset, or else at the end.
    Write(Option<usize>, Vec<u8>),
    Truncate(usize),
    /// A sync covers only the writes that came before it began, and only once it has ended.
    BeginSync {
        thread: u32,
    },
    EndSync {
        thread: u32,
    },
}

/// The calls on the files in `folder`.
pub(super) fn parse(trace: &str, folder: &Path) -> Vec<Call> {
    let folder = folder.canonicalize().unwrap();
    let name_of = |hex: &str| {
        let path = String::from_utf8(unhex(hex)).ok()?;
        Some(Path::new(&path).strip_prefix(&folder).ok()?.to_str()?.to_owned())
    };
    let (mut calls, mut syncing) = (Vec::new(), HashMap::new());
    for line in trace.lines() {
        let (thread, rest) = line.split_once(' ').unwrap();
        let (thread, rest) = (thread.parse().unwrap(), rest.trim_start());
        if let Some(name) = syncing.remove(&thread) {
            assert!(rest.contains("resumed>"), "{line}");
            calls.push((name, Action::EndSync { thread }));
        }
        let Some((call, rest)) = rest.split_once('(').filter(|_| !rest.starts_with('<')) else {
            continue;
        };
        let (arguments, is_whole) = match rest.strip_suffix(" <unfinished ...>") {
            Some(arguments) => (arguments, false),
            None => (rest.rsplit_once(')').map_or(rest, |(arguments, _)| arguments), true),
        };
        let text = arguments.split('"').nth(1).unwrap_or_default();
        let descriptor = arguments.split(['<', '>']).nth(1).unwrap_or_default();
        let last_number = || arguments.rsplit(' ').next().unwrap().parse().unwrap();
        let is_by_path = call.starts_with("open") || call.starts_with("unlink");
        let Some(name) = name_of(if is_by_path { text } else { descriptor }) else { continue };
        let action = match call {
            "openat" if arguments.contains("O_CREAT") => Action::Create,
            "unlink" | "unlinkat" => Action::Remove,
            "write" => Action::Write(None, unhex(text)),
            "pwrite64" => Action::Write(Some(last_number()), unhex(text)),
            "ftruncate" => Action::Truncate(last_number()),
            "fsync" | "fdatasync" if is_whole => {
                calls.push((name.clone(), Action::BeginSync { thread }));
                Action::EndSync { thread }
            }
            "fsync" | "fdatasync" => {
                syncing.insert(thread, name.clone());
                Action::BeginSync { thread }
            }
            _ => continue,
        };
        // SQLite makes its index of the log again after a crash, and the other file holds no data.
        if !name.ends_with("-shm") && !name.ends_with("-wake") {
            calls.push((name, action));
        }
    }
    calls
}

/// Each byte is written as `\x00`.
fn unhex(text: &str) -> Vec<u8> {
    let digit = |digit: u8| (digit & 0xF) + 9 * (digit >> 6);
    text.as_bytes()
        .as_chunks()
        .0
        .iter()
        .map(|&[_, _, high, low]| digit(high) << 4 | digit(low))
        .collect()
}
