use std::io::{BufRead, BufReader};

use crate::*;

#[test]
fn a_replica_exports_what_the_store_does_within_its_scopes() {
    let folder = Folder::new();
    folder.ok("ingest monday.csv --source weir");
    assert_eq!(folder.ok("pull laptop.db --scope weir/w*"), "caught up: pulled 2 rows\n");
    folder.ok("ingest tuesday.csv --source weir");
    assert_eq!(folder.ok("pull laptop.db"), "caught up: pulled 2 rows\n");
    assert_eq!(folder.ok("--db laptop.db export"), folder.ok("export --series weir/water"));

    folder.ok("pull laptop.db --id all");
    assert_eq!(
        folder.ok("--db laptop.db export --wide --from 2026-04-06T07:00"),
        folder.ok("export --wide --from 2026-04-06T07:00")
    );
    let keys = ["id", "status", "bootstrap_complete", "effective_scopes"];
    assert_eq!(
        fields(&folder.ok("catchup laptop.db --json"), &keys),
        "all active true [*]; readings active true [weir/w*]"
    );
    folder.ok("forget laptop.db all");
    assert_eq!(folder.ok("--db laptop.db export"), folder.ok("export --series weir/water"));
    assert_eq!(
        folder.ok("catchup laptop.db all --json"),
        "{\"state\":\"unknown\",\"id\":\"all\"}\n"
    );
}

#[test]
fn stores_and_replicas_are_not_taken_for_each_other() {
    let folder = Folder::new();
    folder.fails("pull laptop.db", 1, "there is no store");
    folder.fails("catchup laptop.db", 1, "there is no replica");
    assert!(!folder.has("laptop.db"));
    folder.ok("ingest monday.csv");
    folder.fails("pull thalweg.db", 1, "not a Thalweg replica");
    folder.fails("pull monday.csv", 1, "not a Thalweg replica");
    folder.fails("pull laptop.db --table thalweg/history", 1, "as failed: private_table");
    folder.fails("--db laptop.db ingest monday.csv", 1, "is a replica");
    folder.fails("forget laptop.db nobody", 1, "no subscription");
    folder.ok("pull tablet.db");
    folder.fails("--db tablet.db export --as-of 1", 1, "keeps no history");
}

#[test]
fn a_trimmed_log_resets_the_replica_aloud() {
    let folder = Folder::new();
    folder.ok("ingest monday.csv --source weir");
    folder.ok("pull laptop.db");
    folder.ok("ingest tuesday.csv --source weir");
    folder.ok("trim * --older-than 0s");
    folder.fails("pull laptop.db", 0, "cursor_expired");
    assert_eq!(folder.ok("--db laptop.db export"), folder.ok("export"));
}

#[test]
fn a_follower_pulls_what_another_process_ingests() {
    let folder = Folder::new();
    folder.ok("ingest monday.csv --source weir");
    let mut follower = folder.command("pull laptop.db --follow").spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines().map(Result::unwrap);
    let first = lines.next();
    folder.ok("ingest tuesday.csv --source weir");
    let second = lines.next();
    follower.kill().unwrap();
    follower.wait().unwrap();
    assert_eq!([first.unwrap(), second.unwrap()], ["caught up: pulled 4 rows", "pulled 4 rows"]);
    assert_eq!(folder.ok("--db laptop.db export"), folder.ok("export"));
}

#[test]
fn pull_says_what_it_would_delete_and_stops() {
    let folder = Folder::new();
    folder.ok("ingest monday.csv --source weir");
    folder.ok("--db other.db ingest tuesday.csv --source well");
    folder.ok("pull laptop.db");
    let replica = || folder.ok("--db laptop.db export");

    folder.fails("--db other.db pull laptop.db", 1, r#"4 rows of "weir/stage", "weir/water""#);
    folder.fails("pull laptop.db --scope */stage", 1, r#"would lose 2 rows of "weir/water""#);
    folder.ok("pull laptop.db");
    assert_eq!(replica(), folder.ok("export"));

    folder.ok("pull laptop.db --scope */stage --force");
    assert_eq!(replica(), folder.ok("export --source weir --series */stage"));
    folder.ok("--db other.db pull laptop.db --force");
    assert_eq!(replica(), folder.ok("--db other.db export --series */stage"));
}

const SPIKE: &str = "correct weir/stage 2026-04-06T09:00Z --reason spike --value";

impl Folder {
    /// One whose store has had Monday's file, as have the replicas `a.db` and `b.db`.
    fn with_replicas() -> Self {
        let folder = Self::new();
        folder.ok("ingest monday.csv --source weir");
        folder.ok("pull a.db");
        folder.ok("pull b.db");
        folder
    }

    fn stages(&self, replica: &str) -> String {
        let db = thalweg::replica::rusqlite::Connection::open(self.0.path().join(replica)).unwrap();
        let sql = "SELECT group_concat(value || iif(pending, ' pending', ''), '; ' ORDER BY time)
            FROM readings WHERE series = 'weir/stage'";
        db.query_one(sql, [], |row| row.get(0)).unwrap()
    }
}

#[test]
fn two_offline_corrections_of_one_reading_end_as_one_applied_and_one_conflict() {
    for [(first, won), (second, lost)] in
        [[("a.db", 0.91), ("b.db", 0.92)], [("b.db", 0.92), ("a.db", 0.91)]]
    {
        let folder = Folder::with_replicas();
        folder.ok(&format!("--db a.db {SPIKE} 0.91"));
        folder.ok(&format!("--db b.db {SPIKE} 0.92"));
        assert_eq!(folder.stages("a.db"), "0.84; 0.91 pending");
        folder.fails(&format!("pull {first}"), 0, "1 write not sent");
        assert_eq!(folder.ok("correction list --json"), "");

        assert_eq!(folder.ok(&format!("sync {first}")), "caught up: sent 1 write, pulled 1 row\n");
        folder.fails(&format!("sync {second}"), 3, "rejected 1 write");
        let keys = ["state", "was", "mine", "store", "reason"];
        assert_eq!(
            fields(&folder.ok(&format!("writes {second} --json")), &keys),
            format!("conflict 2.91 {lost} {won} spike")
        );
        assert_eq!(folder.ok(&format!("writes {first} --json")), "");
        let [correction] = &objects(&folder.ok("correction list --json"))[..] else { panic!() };
        assert!(correction["value"] == won && correction["made_at"].is_string());
        for replica in [first, second] {
            assert_eq!(folder.ok(&format!("--db {replica} export")), folder.ok("export"));
            assert_eq!(folder.stages(replica), format!("0.84; {won}"));
        }

        folder.ok(&format!("settle {second} 1 --keep"));
        folder.ok(&format!("sync {second}"));
        assert_eq!(folder.stages(second), format!("0.84; {lost}"));
    }
}

#[test]
fn a_replica_shows_each_kind_of_correction_as_the_store_will() {
    let folder = Folder::with_replicas();
    folder.ok("series set weir/stage --max 2");
    folder.ok("pull a.db");
    folder.write(
        "fixes.csv",
        "series,time,value,add,withdraw,offset,qualifier\n\
         weir/stage,2026-04-06T09:00Z,0.9,,,,\n\
         weir/stage,2026-04-06T12:00Z,0.95,yes,,,staff\n\
         weir/stage,2026-04-06T00:00Z..2026-04-07T00:00Z,,,,0.1,\n\
         weir/water,2026-04-06T06:00Z,,,yes,,\n",
    );
    folder.ok("--db a.db correct --file fixes.csv --reason visit --dry-run");
    assert_eq!(folder.ok("writes a.db --json"), "");
    folder.ok("--db a.db correct --file fixes.csv --reason visit");
    let offset = "--db a.db correct weir/stage 2026-04-06 --zone UTC --offset 0.1 --reason visit";
    folder.fails(offset, 0, "pending already");
    assert_eq!(folder.stages("a.db"), "0.94 pending; 1.0 pending; 1.05 pending");

    let offline = folder.ok("--db a.db export");
    assert!(folder.ok("sync a.db").contains("sent 4 writes"));
    assert_eq!([&folder.ok("export"), &folder.ok("--db a.db export")], [&offline; 2]);

    folder.ok(offset);
    folder.fails("sync a.db", 3, "rejected 1 write");
    assert!(folder.ok("writes a.db").contains("it stands already, as weir:3"));
    folder.ok("settle a.db --all --drop");
    assert_eq!(
        folder.ok("--db a.db check"),
        "found no damage in 4 rows, 1 subscription, 0 open writes\n"
    );
}

#[test]
fn a_kept_offset_is_worked_out_afresh_and_a_copy_sends_nothing_twice() {
    let folder = Folder::with_replicas();
    folder.ok("--db a.db correct weir/stage 2026-04-06 --zone UTC --offset 1 --reason datum");
    folder.ok("ingest tuesday.csv --source weir");
    folder.fails("sync a.db", 3, "rejected");
    folder.ok("settle a.db 1 --keep");
    assert_eq!(folder.stages("a.db"), "1.84 pending; 1.9 pending; 1.0");

    fs::copy(folder.0.path().join("a.db"), folder.0.path().join("copy.db")).unwrap();
    for (replica, hour) in [("a.db", 13), ("copy.db", 14)] {
        folder.ok(&format!("--db {replica} correct weir/stage 2026-04-07T{hour}:00Z --value {hour} --add --reason staff"));
        folder.ok(&format!("sync {replica}"));
    }
    assert_eq!(folder.stages("copy.db"), "1.84; 1.9; 1.0; 13.0; 14.0");
}

#[test]
fn a_period_is_in_conflict_with_a_reading_that_another_person_has_entered_and_not_with_the_sources()
{
    let folder = Folder::with_replicas();
    for offset in [1, 2] {
        folder.ok(&format!(
            "--db a.db correct weir/stage 2026-04 --zone UTC --offset {offset} --reason datum"
        ));
    }
    folder.write("later.csv", "time,stage,water\n2026-04-07T06:00Z,1,8\n");
    folder.ok("ingest later.csv --source weir");
    folder.ok("correct weir/stage 2026-04-06T12:00Z --value 5 --add --reason staff");
    folder.fails("sync a.db", 3, "rejected 2 writes");
    let listed = fields(&folder.ok("writes a.db --json"), &["write", "was", "store"]);
    assert_eq!(listed, "1 none 5.0; 2 1.84 0.84; 2 3.91 2.91; 2 none 5.0");
    folder.ok("settle a.db --all --keep");
    assert_eq!(folder.stages("a.db"), "3.84 pending; 5.91 pending; 8.0 pending; 1.0");
    folder.ok("sync a.db");
    assert_eq!(folder.stages("a.db"), "3.84; 5.91; 8.0; 4.0");
}

#[test]
fn a_restore_that_loses_only_a_correction_which_changed_no_row_is_found_out() {
    let folder = Folder::with_replicas();
    folder.ok("backup backup.db");
    folder.ok(&format!("--db a.db {SPIKE} 2.91"));
    folder.ok("sync a.db");
    (0..9).for_each(|_| _ = folder.ok("--db backup.db publish other 1"));
    folder.fails("--db backup.db sync a.db", 0, "has gone back, so the write to \"weir/stage\"");
    assert_eq!(objects(&folder.ok("--db backup.db correction list --json")).len(), 1);
}

#[test]
fn a_slip_is_refused_on_the_replica_while_the_person_is_there() {
    let folder = Folder::with_replicas();
    for (words, cause) in [
        ("weir/stgae 2026-04-06T09:00Z --value 1 --add", "no readings of \"weir/stgae\""),
        ("weir/stage 2026-04-06T09:01Z --value 1", "has no reading at"),
        ("weir/stage 2026-04-06T09:00 --value 1", "states no zone"),
        ("weir/stage 2026-04-06 --zone UTC --value 1", "has several"),
    ] {
        folder.fails(&format!("--db a.db correct {words} --reason slip"), 1, cause);
    }
    folder.fails("settle a.db 1 --drop", 1, "no such write");
    folder.ok(&format!("--db a.db {SPIKE} 9"));
    folder.fails("settle a.db 1 --keep", 1, "has not been rejected");
    folder.ok("--db a.db correct weir/stage 2026 --zone UTC --offset 1 --reason datum");
    folder.fails("settle a.db 1 --drop", 1, "a later write is based on it");
    folder.ok("settle a.db 1 2 --drop");
    assert_eq!(folder.stages("a.db"), "0.84; 2.91");

    // Two people mend one fault.
    for (replica, code) in [("a.db", 0), ("b.db", 3)] {
        folder.ok(&format!(
            "--db {replica} correct weir/stage 2026 --zone UTC --offset 1 --reason {replica}"
        ));
        assert_eq!(folder.run(&format!("sync {replica}")).code, code);
    }
    folder.fails("settle b.db 1 --keep", 1, "would apply it on top of them");
}

#[test]
fn a_damaged_replica_fails_its_check_and_a_pull_mends_it_aloud() {
    let folder = Folder::with_replicas();
    let db = thalweg::replica::rusqlite::Connection::open(folder.0.path().join("a.db")).unwrap();
    db.execute("UPDATE thalweg_partition_rows SET value = replace(value, '2.91', '2.19')", [])
        .unwrap();
    folder.fails("--db a.db check", 1, "\"weir/stage\" of table \"readings\" fails its checksum");
    folder.fails("pull a.db", 0, "the rows of \"weir/stage\" do not have the store's checksum");
    folder.ok("--db a.db check");
    assert_eq!(folder.stages("a.db"), "0.84; 2.91");

    folder.ok(&format!("--db a.db {SPIKE} 1"));
    for (sql, stages) in [
        ("UPDATE thalweg_pending_rows SET value = '[7,0]'", "0.84; 1.0 pending"),
        ("DELETE FROM thalweg_writes", "0.84; 2.91"),
    ] {
        db.execute(sql, []).unwrap();
        folder.fails("--db a.db check", 1, "have been put right");
        assert_eq!(folder.stages("a.db"), stages);
    }
}

#[test]
fn a_subscription_to_the_last_days_holds_no_others_until_it_is_widened() {
    let folder = Folder::new();
    let days_ago = |days| (chrono::Utc::now() - chrono::TimeDelta::days(days)).format("%FT%RZ");
    folder.write(
        "long.csv",
        &format!("time,stage\n{},1\n{},2\n{},3\n", days_ago(400), days_ago(50), days_ago(1)),
    );
    folder.ok("ingest long.csv --source weir");
    assert_eq!(folder.ok("pull a.db --last 90d"), "caught up: pulled 2 rows\n");
    folder.fails(
        "--db a.db correct weir/stage 2000.. --zone UTC --withdraw --reason ice",
        1,
        "only since",
    );
    for (words, stages) in
        [("", "2.0; 3.0"), (" --last 7d", "3.0"), (" --last all", "1.0; 2.0; 3.0")]
    {
        folder.ok(&format!("pull a.db{words}"));
        assert_eq!(folder.stages("a.db"), stages);
    }
    folder.fails("pull a.db --last 3m", 2, "a day or more");
    folder.fails("pull a.db --table dams --last 9d", 1, "only for readings");
}
