//! One folder, on a disk that keeps only what it has promised to.

use std::collections::{BTreeMap, HashMap};

use super::trace::{Action, Call};

const SECTOR_BYTES: usize = 512;

#[derive(Default)]
pub(super) struct Disk<'a> {
    files: Vec<File<'a>>,
    names: BTreeMap<&'a str, usize>,
    /// As they were when the folder was last synced.
    synced_names: BTreeMap<&'a str, usize>,
    /// How many changes each thread's sync covers.
    syncing: HashMap<u32, usize>,
    /// What the workload was told. It stands for the world outside, and so is never lost.
    journal: Vec<u8>,
}

#[derive(Default)]
struct File<'a> {
    changes: Vec<&'a Action>,
    /// How many of them are in `synced_bytes`.
    synced: usize,
    synced_bytes: Vec<u8>,
}

impl<'a> Disk<'a> {
    pub(super) fn apply(&mut self, (name, action): &'a Call) {
        let file = self.names.get(&**name).map(|&index| &mut self.files[index]);
        match (&**name, action, file) {
            ("journal", Action::Write(_, bytes), _) => self.journal.extend(bytes),
            ("journal", ..) => {}
            ("", Action::EndSync { .. }, _) => self.synced_names = self.names.clone(),
            (_, Action::Create, None) => {
                self.names.insert(name, self.files.len());
                self.files.push(File::default());
            }
            (_, Action::Remove, _) => _ = self.names.remove(&**name),
            (_, Action::Write(..) | Action::Truncate(_), Some(file)) => file.changes.push(action),
            (_, &Action::BeginSync { thread }, Some(file)) => {
                self.syncing.insert(thread, file.changes.len());
            }
            (_, Action::EndSync { thread }, Some(file)) => {
                let covered = self.syncing[thread].max(file.synced);
                for change in &file.changes[file.synced..covered] {
                    change_bytes(&mut file.synced_bytes, change, || true);
                }
                file.synced = covered;
            }
            _ => {}
        }
    }

    /// Each file's name and bytes.
    pub(super) fn after_power_loss(&self, random: &mut fastrand::Rng) -> Vec<(&str, Vec<u8>)> {
        let names = if random.bool() { &self.names } else { &self.synced_names };
        let share_kept = [0.0, 0.0, 0.5, 0.99][random.usize(..4)];
        let mut files = vec![("journal", self.journal.clone())];
        for (name, &index) in names {
            let File { changes, synced, synced_bytes } = &self.files[index];
            let mut bytes = synced_bytes.clone();
            for change in &changes[*synced..] {
                change_bytes(&mut bytes, change, || random.f64() < share_kept);
            }
            files.push((name, bytes));
        }
        files
    }
}

/// `is_kept` decides for each sector.
fn change_bytes(bytes: &mut Vec<u8>, change: &Action, mut is_kept: impl FnMut() -> bool) {
    match change {
        &Action::Truncate(length) if is_kept() => bytes.resize(length, 0),
        Action::Write(Some(offset), written) => {
            let (mut at, mut rest) = (*offset, &written[..]);
            while !rest.is_empty() {
                let piece =
                    rest.split_off(..rest.len().min(SECTOR_BYTES - at % SECTOR_BYTES)).unwrap();
                if is_kept() {
                    bytes.resize(bytes.len().max(at + piece.len()), 0);
                    bytes[at..][..piece.len()].copy_from_slice(piece);
                }
                at += piece.len();
            }
        }
        _ => {}
    }
}
