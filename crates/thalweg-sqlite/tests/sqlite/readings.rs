//! Rows that are readings are packed, and nobody can tell but by the size of the file.

use std::sync::mpsc;

use futures::executor::block_on;
use proptest::{collection::vec, prelude::*, sample::select};
use thalweg_log::{Pattern, Read};
use thalweg_store::{Changes, MemoryStore, Partitions, ReadingRow, ReadingVec, Scan, Store};
use thalweg_wire::rows::write_key;

use super::{File, Options};

/// 1 March 300, which an old SQLite misreads; some time before 1970; and today.
const EPOCHS: [i64; 3] = [-52_695_014_400_000_000, -600_000_001, 1_800_000_000_000_000];

#[derive(Clone, Debug)]
enum Edit {
    Run { from: i64, count: i64, step: i64, kind: u8 },
    Put(i64, &'static str),
    Delete(i64, i64),
    Foreign(i64),
}

fn edits() -> impl Strategy<Value = Vec<Edit>> {
    let minute = 0..2500_i64;
    let values = ["[1.5,9]", r#"[0.1,9,"null"]"#, "[1.50,9]", "[1e+300,9]", "{}"];
    let edit = prop_oneof![
        4 => (minute.clone(), prop_oneof![1..20_i64, 250..1200_i64], 1..3_i64, 0..4_u8)
            .prop_map(|(from, count, step, kind)| Edit::Run { from, count, step, kind }),
        3 => (minute.clone(), select(values.to_vec())).prop_map(|(minute, json)| Edit::Put(minute, json)),
        2 => (minute.clone(), prop_oneof![Just(1), 1..1500_i64]).prop_map(|(from, count)| Edit::Delete(from, count)),
        1 => minute.prop_map(Edit::Foreign),
    ];
    vec(edit, 1..4)
}

fn key(epoch: i64, minute: i64) -> String {
    let mut key = String::new();
    write_key(&mut key, (epoch + minute * 60_000_000, 0));
    key
}

fn changes(epoch: i64, pass: u64, edits: &[Edit]) -> Changes {
    let mut changes = Changes::new("t", "s").unwrap();
    for edit in edits {
        match *edit {
            Edit::Run { from, count, step, kind } => {
                let mut run = ReadingVec::default();
                for n in 0..count {
                    let id = (
                        epoch + (from + n * step) * 60_000_000,
                        u32::from(kind == 1 && n % 3 == 0),
                    );
                    let qualifier =
                        (kind == 2 && n % 5 > 0).then(|| format!("\"é{}", n % 300).into());
                    run.push_parts(
                        id,
                        (n - 99) as f64 / if kind == 3 { 7.0 } else { 100.0 },
                        qualifier,
                    );
                }
                changes.put_readings(&run, 0..run.len(), pass).unwrap();
            }
            Edit::Put(minute, json) => _ = changes.put_json(&key(epoch, minute), json).unwrap(),
            Edit::Delete(from, count) => {
                (from..from + count)
                    .for_each(|minute| _ = changes.delete(&key(epoch, minute)).unwrap());
            }
            Edit::Foreign(minute) => _ = changes.put(&(key(epoch, minute) + "!"), &1).unwrap(),
        }
    }
    changes
}

/// The rows, the readings, the checksum and the change events.
fn everything(store: &dyn Store, scan: &Scan) -> impl PartialEq + std::fmt::Debug + use<> {
    let readings = block_on(store.scan_readings(scan.clone())).ok().map(|page| {
        (Vec::from_iter((0..page.rows.len()).map(|index| page.rows.at(index))), page.has_more)
    });
    let events =
        block_on(store.read(Read::new(Pattern::all()).max_bytes(usize::MAX))).unwrap().events;
    (
        block_on(store.scan(scan.clone())).unwrap(),
        readings,
        block_on(store.partitions(Partitions::new("t", Pattern::all()))),
        Vec::from_iter(events.into_iter().map(|event| String::from_utf8(event.payload))),
    )
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(40))]

    #[test]
    fn a_file_answers_as_memory_does_and_its_view_has_the_same_rows(
        commits in vec(edits(), 1..5),
        epoch in select(&EPOCHS[..]),
        from in -9..2500_i64,
    ) {
        let (file, memory) = (File::new(), MemoryStore::new());
        let store = file.store();
        for (pass, edits) in (1..).zip(&commits) {
            block_on(store.commit(changes(epoch, pass, edits).into())).unwrap();
            block_on(memory.commit(changes(epoch, pass, edits).into())).unwrap();
        }
        let whole = Scan::new("t", "s").whole();
        let part = whole.clone().after(key(epoch, from)).before(key(epoch, from + 1000));
        for scan in [&whole, &part] {
            prop_assert_eq!(everything(&store, scan), everything(&memory, scan));
        }
        let page = part.max_rows(from.unsigned_abs() as usize);
        prop_assert_eq!(block_on(store.scan(page.clone())), block_on(memory.scan(page)));
        block_on(thalweg_dump::check(&store)).unwrap();

        let db = file.connect();
        let mut view = db.prepare("SELECT key, value FROM thalweg_rows ORDER BY key").unwrap();
        let shown: Vec<(String, String)> = view.query_map([], |row| row.try_into()).unwrap().map(Result::unwrap).collect();
        let rows = block_on(memory.scan(whole)).unwrap().rows;
        prop_assert_eq!(shown.len(), rows.len());
        for ((key, json), (shown_key, shown_json)) in rows.iter().zip(&shown) {
            prop_assert_eq!(key, shown_key);
            // A number with an exponent may be spelt another way.
            let is_same = |row| Some(row) == ReadingRow::parse(key, shown_json) && json.contains("e+");
            prop_assert!(json == shown_json || ReadingRow::parse(key, json).is_some_and(is_same), "{json} {shown_json}");
        }
    }
}

#[test]
fn a_reading_and_its_change_event_take_under_ten_bytes_and_a_revision_splits_no_block() {
    let (file, count) = (File::new(), 200_000);
    let blocks = || {
        file.connect()
            .query_one("SELECT count(*) FROM thalweg_blocks", [], |row| row.get::<_, i64>(0))
    };
    let run = Edit::Run { from: 0, count, step: 1, kind: 0 };
    block_on(file.store().commit(changes(EPOCHS[2], 1, &[run]).into())).unwrap();
    assert!(file.path().metadata().unwrap().len() < 10 * count as u64);

    let (before, revision) = (
        blocks(),
        Vec::from_iter((0..count).step_by(100).map(|minute| Edit::Put(minute, "[1.5,9]"))),
    );
    block_on(file.store().commit(changes(EPOCHS[2], 2, &revision).into())).unwrap();
    assert_eq!(blocks(), before);
}

#[test]
fn format_1_is_packed_around_the_rows_that_are_no_readings_and_tells_its_progress() {
    let (file, memory) = (File::new(), MemoryStore::new());
    let edits = [
        Edit::Run { from: 0, count: 12_000, step: 1, kind: 2 },
        Edit::Foreign(700),
        Edit::Put(5000, "[1.50,9]"),
    ];
    block_on(memory.commit(changes(EPOCHS[2], 1, &edits).into())).unwrap();
    let whole = Scan::new("t", "s").whole();
    let rows = block_on(memory.scan(whole.clone())).unwrap().rows;
    let db = file.connect();
    db.execute_batch(include_str!("../../src/open/migrations/1.sql")).unwrap();
    let begin = "BEGIN; INSERT INTO thalweg_meta (format, tag) VALUES (1, 7); INSERT INTO thalweg_partitions VALUES (1, 't', 's', 1)";
    db.execute_batch(begin).unwrap();
    for block in Vec::from_iter(rows.iter()).chunks(10) {
        let lines: String = block.iter().map(|(key, json)| format!("{key}\t{json}\n")).collect();
        let columns = (block[block.len() - 1].0, crc32fast::hash(lines.as_bytes()), &lines);
        db.execute("INSERT INTO thalweg_blocks VALUES (NULL, 1, ?, ?, ?)", columns).unwrap();
    }
    db.execute_batch("COMMIT").unwrap();

    let (tell, told) = mpsc::channel();
    let store =
        Options::new().on_upgrade(move |done| tell.send(done).unwrap()).open(file.path()).unwrap();
    assert_eq!(block_on(store.scan(whole)).unwrap().rows, rows);
    let all = || Partitions::new("t", Pattern::all());
    assert_eq!(block_on(store.partitions(all())), block_on(memory.partitions(all())));
    let as_text = "SELECT count(*) FROM thalweg_blocks WHERE digits IS NULL";
    assert_eq!(db.query_one(as_text, [], |row| row.get(0)), Ok(2));
    assert_eq!(Vec::from_iter(told.try_iter().map(|done| (done * 10.0).round())), [4.0, 9.0, 10.0]);
}

#[test]
fn a_qualifier_that_is_too_long_to_pack_is_read_all_the_same() {
    let (file, long) = (File::new(), "q".repeat(600));
    let mut changes = changes(EPOCHS[2], 1, &[Edit::Run { from: 0, count: 300, step: 1, kind: 0 }]);
    changes.put(&key(EPOCHS[2], 7), &(1.5, 1, &long)).unwrap();
    block_on(file.store().commit(changes.into())).unwrap();
    let rows = block_on(file.store().scan_readings(Scan::new("t", "s"))).unwrap().rows;
    assert_eq!((rows.len(), rows.at(7).qualifier), (300, Some(long.into())));
}

#[test]
fn a_join_on_the_view_reads_only_the_partitions_that_it_names() {
    let file = File::new();
    drop(file.store());
    let db = file.connect();
    let join = "EXPLAIN QUERY PLAN SELECT count(value) FROM thalweg_rows
        WHERE table_name = 't' AND scope IN (SELECT key FROM thalweg_rows WHERE table_name = 'chosen')";
    let mut explain = db.prepare(join).unwrap();
    let plan: Vec<String> =
        explain.query_map([], |row| row.get(3)).unwrap().map(Result::unwrap).collect();
    assert!(plan.iter().any(|step| step.ends_with("(table_name=? AND scope=?)")), "{plan:?}");
}
