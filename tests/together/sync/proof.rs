//! A replica that verifies itself.

use std::collections::BTreeSet;

use thalweg::replica::Error;

use super::*;

impl World {
    fn tamper(&self, sql: &str) {
        Connection::open(self.site.path("replica.db")).unwrap().execute_batch(sql).unwrap();
    }

    /// The scopes that a run finds wrong, and how many rows it pulls.
    async fn mismatches(&self) -> (Vec<String>, u64) {
        let (mut scopes, mut rows) = (BTreeSet::new(), 0);
        let mut puller = self.puller().max_bytes(1 << 20);
        let each_page = |update: &thalweg::replica::Update| {
            scopes.extend(update.mismatched.clone());
            rows += update.rows;
        };
        puller.sync(each_page).await.unwrap();
        assert_eq!(self.replica_rows(), *self.server_rows());
        assert_eq!(self.replica.check().unwrap().subscriptions, 1);
        (scopes.into_iter().collect(), rows)
    }
}

#[tokio::test]
async fn each_kind_of_damage_has_its_partition_fetched_again_and_no_other() {
    let mut world = World::new();
    world.write(&[("k", None, Some("a")), ("k", None, Some("b")), ("l", None, Some("b"))]).await;
    world.subscribe("one", &["*"]);
    assert_eq!(world.mismatches().await, (vec![], 3));
    for (sql, scope, rows) in [
        ("UPDATE thalweg_partition_rows SET value = '9' WHERE key = 'l'", "b", 2),
        ("UPDATE thalweg_partition_rows SET value = x'ff' WHERE key = 'l'", "b", 2),
        ("DELETE FROM thalweg_partition_rows WHERE key = 'l'", "b", 2),
        (
            "INSERT INTO thalweg_partition_rows SELECT id, 'm', '9' FROM thalweg_partitions WHERE scope = 'a'",
            "a",
            1,
        ),
        ("DELETE FROM thalweg_partitions WHERE scope = 'b'", "b", 2),
        (
            "INSERT INTO thalweg_partitions VALUES (99, 'things', '', 'c', 0, 0); INSERT INTO thalweg_partition_rows VALUES (99, 'k', '9')",
            "c",
            0,
        ),
    ] {
        world.tamper(sql);
        assert_eq!(world.mismatches().await, (vec![scope.to_owned()], rows), "{sql}");
        assert_eq!(world.mismatches().await, (vec![], 0));
    }
}

#[tokio::test]
async fn a_check_finds_what_no_trigger_saw_and_the_next_pull_mends_it() {
    let mut world = World::new();
    world.put("a", "k").await;
    world.subscribe("one", &["*"]);
    world.sync().await;
    world.tamper("UPDATE thalweg_partition_rows SET value = '9'; UPDATE thalweg_partitions SET is_suspect = 0");
    for _ in 0..2 {
        assert!(
            matches!(world.replica.check(), Err(Error::DamagedRows { scope, .. }) if scope == "a")
        );
    }
    assert_eq!(world.mismatches().await, (vec!["a".to_owned()], 1));

    let number = world.replica.put(TABLE, "a", "k", &50).unwrap();
    world.tamper("UPDATE thalweg_writes SET record = replace(record, '\"50\"', '\"58\"')");
    assert!(matches!(world.replica.check(), Err(Error::DamagedWrite(1))));
    assert!(matches!(world.puller().send_writes().step().await, Err(Error::DamagedWrite(1))));
    world.replica.edit(|editor| editor.settle(number, thalweg::replica::Settlement::Drop)).unwrap();

    // One that is applied can be dropped too, or it would stop every pull that doubts it.
    let number = world.replica.delete(TABLE, "a", "none").unwrap();
    world.puller().send_writes().sync(|_| {}).await.unwrap();
    world.tamper("UPDATE thalweg_writes SET checksum = 0");
    assert!(matches!(world.replica.check(), Err(Error::DamagedWrite(2))));
    world.replica.edit(|editor| editor.settle(number, thalweg::replica::Settlement::Drop)).unwrap();
    assert_eq!(world.mismatches().await, (vec![], 0));
}

#[tokio::test]
async fn partitions_beyond_one_page_of_checksums_are_verified_too() {
    let mut world = World::new();
    let scopes: Vec<_> = (0..2100).map(|number| format!("{number:04}")).collect();
    world.write(&scopes.iter().map(|scope| ("k", None, Some(&**scope))).collect::<Vec<_>>()).await;
    world.subscribe("one", &["*"]);
    assert_eq!(world.mismatches().await, (vec![], 2100));
    world.tamper("DELETE FROM thalweg_partitions WHERE scope IN ('1023', '1024', '2099')");
    assert_eq!(world.mismatches().await, (["1023", "1024", "2099"].map(Into::into).into(), 3));
}
