//! A file that is damaged, cut short, foreign or too new gets a clear error, and is left as it was.

use std::fs;

use thalweg::{
    log::{Pattern, Read},
    sqlite::rusqlite::Connection,
};

use crate::{Site, child::Orders, seeds};

fn sound_store() -> (Site, Vec<u8>) {
    let site = Site::new();
    assert!(Orders::new(&site, 1, 3).command().status().unwrap().success());
    let mut push = site.command("feed push waiting");
    fs::write(site.path("lines"), "one\ntwo\n").unwrap();
    assert!(
        push.stdin(fs::File::open(site.path("lines")).unwrap()).output().unwrap().status.success()
    );
    let bytes = fs::read(site.store()).unwrap();
    (site, bytes)
}

#[track_caller]
fn expect_refusal(site: &Site, words: &str, cause: &str) {
    let before = fs::read(site.store()).unwrap();
    let output = site.command(words).output().unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && error.contains(cause), "{words}, {cause}: {error}");
    assert!(fs::read(site.store()).unwrap() == before, "{words} changed the file");
}

#[test]
fn a_file_that_is_no_sound_store_is_refused_by_readers_and_writers() {
    let (site, sound) = sound_store();
    let refused = |cause| ["check", "publish a 1"].map(|words| expect_refusal(&site, words, cause));
    for length in [1, 50, 4096, sound.len() / 2, sound.len() - 4096, sound.len() - 1] {
        fs::write(site.store(), &sound[..length]).unwrap();
        refused("damaged");
        // As an earlier refusal can leave it.
        fs::write(site.path("store.db-wal"), "").unwrap();
        refused("damaged");
    }
    fs::write(site.store(), "time,stage\n".repeat(99)).unwrap();
    refused("not an SQLite database");
    fs::copy(site.path("replica.db"), site.store()).unwrap();
    expect_refusal(&site, "publish a 1", "is a replica");
    for (sql, cause) in [
        ("UPDATE thalweg_meta SET format = 99", "has format 99"),
        ("UPDATE thalweg_meta SET format = 0", "damaged"),
        ("DROP TABLE thalweg_meta", "another program's database"),
        ("DELETE FROM thalweg_meta", "damaged"),
    ] {
        fs::write(site.store(), &sound).unwrap();
        Connection::open(site.store()).unwrap().execute_batch(sql).unwrap();
        refused(cause);
    }
}

#[test]
fn check_names_each_kind_of_damage() {
    let (site, sound) = sound_store();
    let output = site.command("check").output().unwrap();
    assert!(String::from_utf8(output.stdout).unwrap().starts_with("found no damage in "));
    for (sql, cause) in [
        ("UPDATE thalweg_chunks SET checksum = 0 WHERE first = 1", "from offset 1 will not decode"),
        ("DELETE FROM thalweg_chunks WHERE first = 1", "from offset 1 to"),
        ("UPDATE thalweg_meta SET head = 9999", "thalweg_meta fails its checksum"),
        ("UPDATE thalweg_chunks SET created_at = 1 WHERE first > 20", "will not decode"),
        ("UPDATE thalweg_units SET id = 'other'", "fails its checksum"),
        ("UPDATE thalweg_streams SET floor = 1", "fails its checksum"),
        ("UPDATE thalweg_streams SET name = name || 'x'", "fails its checksum"),
        ("UPDATE thalweg_unit_states SET due_ms = due_ms + 1", "the state of unit"),
        ("UPDATE thalweg_unit_states SET attempts = 3", "the state of unit"),
        ("DELETE FROM thalweg_blocks WHERE id = 1", "fails its checksum"),
        ("DELETE FROM thalweg_streams WHERE id = 1", "events belong to no stream"),
        ("UPDATE thalweg_consumers SET position = position + 1", "fails its checksum"),
        ("UPDATE thalweg_blocks SET lines = replace(lines, '0.5', '0.6')", "fails its checksum"),
        ("UPDATE thalweg_blocks SET last_key = last_key || 'x'", "the key that it is filed under"),
        ("DELETE FROM thalweg_partitions WHERE scope = 'weir/a'", "rows belong to no partition"),
        ("UPDATE thalweg_units SET body = CAST('won' AS BLOB)", "fails its checksum"),
        ("DELETE FROM thalweg_units", "a unit has no body"),
        ("DELETE FROM thalweg_unit_states", "a unit has no state"),
        ("DROP VIEW readings; DELETE FROM thalweg_feeds", "units belong to no feed"),
        ("UPDATE thalweg_meta SET last_unit = last_unit + 1", "thalweg_meta fails its checksum"),
    ] {
        fs::write(site.store(), &sound).unwrap();
        Connection::open(site.store()).unwrap().execute_batch(sql).unwrap();
        expect_refusal(&site, "check", cause);
    }
}

#[test]
fn checking_a_backup_leaves_it_as_it_was() {
    let (site, _) = sound_store();
    assert!(site.command("backup backup.db -q").status().unwrap().success());
    let before = fs::read(site.path("backup.db")).unwrap();
    assert!(site.command("--db backup.db check -q").status().unwrap().success());
    assert!(fs::read(site.path("backup.db")).unwrap() == before);
}

/// The events, consumers, units and readings of a store that passes its check.
async fn contents(site: &Site) -> anyhow::Result<String> {
    let database = thalweg::Options::new().create(false).open(&site.store()).await?;
    thalweg::dump::check(database.dump().unwrap()).await?;
    let events = database.log().read(Read::new(Pattern::all())).await?.events;
    let consumers = database.log().consumers(&Pattern::all()).await?;
    let db = Connection::open(site.store())?;
    let mut texts = db.prepare(
        "SELECT lines FROM thalweg_blocks UNION SELECT id || hex(body) FROM thalweg_units",
    )?;
    let texts: Vec<String> = texts.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
    Ok(format!("{events:?} {consumers:?} {texts:?}"))
}

#[tokio::test]
async fn a_flipped_bit_is_an_error_or_changes_no_event_consumer_unit_or_row() {
    // Its bytes are the same each time, so that a seed repeats a failure.
    let site = Site::new();
    fs::write(site.store(), include_bytes!("../fixtures/format-1/store.db")).unwrap();
    // Migrated first, since that changes the file.
    assert!(site.command("check -q").status().unwrap().success());
    let sound = fs::read(site.store()).unwrap();
    let expected = contents(&site).await.unwrap();
    // Most of a small store is empty space.
    let used: Vec<_> = (100..sound.len()).filter(|&at| sound[at] != 0).collect();
    for seed in seeds() {
        let (mut random, mut caught) = (fastrand::Rng::with_seed(seed), 0);
        for _ in 0..100 {
            let (mut bytes, at) = (sound.clone(), used[random.usize(..used.len())]);
            bytes[at] ^= 1 << random.u8(..8);
            let site = Site::new();
            fs::write(site.store(), &bytes).unwrap();
            match contents(&site).await {
                Ok(found) => assert!(found == expected, "byte {at}, with THALWEG_SEED={seed}"),
                Err(error) => {
                    assert!(fs::read(site.store()).unwrap() == bytes, "byte {at}: {error}");
                    caught += 1;
                }
            }
        }
        assert!(caught > 30, "{caught}");
    }
}
