use std::{fs, sync::Barrier, thread};

use thalweg_log::{Log, LogExt};
use thalweg_sqlite::{OpenError, Options, SqliteStore};
use thalweg_store::{Changes, Store};

use crate::File;

/// Why the file will not open, once it is known that trying left it alone.
fn refusal(file: &File) -> OpenError {
    let before = fs::read(file.path()).unwrap();
    let error = SqliteStore::open(file.path()).unwrap_err();
    assert!(fs::read(file.path()).unwrap() == before);
    error
}

#[test]
fn nothing_is_created_unless_asked() {
    let file = File::new();
    let error = Options::new().create(false).open(file.path()).unwrap_err();
    assert!(matches!(error, OpenError::NotFound { path, .. } if path == file.path()));
    assert_eq!(fs::read_dir(file.folder.path()).unwrap().count(), 0);
}

#[test]
fn a_wrong_path_is_explained() {
    let file = File::new();
    let message = |path| SqliteStore::open(path).unwrap_err().to_string();
    assert!(message(file.folder.path().to_owned()).ends_with("it is a folder"));
    assert!(message(file.path().join("store.db")).ends_with("its folder does not exist"));
    fs::write(file.path(), "time,stage\n".repeat(20)).unwrap();
    assert!(refusal(&file).to_string().ends_with("the file is not an SQLite database"));
}

#[test]
fn another_programs_database_is_joined_only_when_asked() {
    let file = File::new();
    file.connect().execute("CREATE TABLE orders (item)", []).unwrap();
    assert!(matches!(refusal(&file), OpenError::Foreign { path, .. } if path == file.path()));
    Options::new().share(true).open(file.path()).unwrap();
    SqliteStore::open(file.path()).unwrap();
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let file = File::new();
    drop(file.store());
    file.connect().execute("UPDATE thalweg_meta SET format = 99", []).unwrap();
    assert!(matches!(refusal(&file), OpenError::NewerFormat { found: 99, supported: 2, .. }));
}

#[test]
fn first_starts_can_race() {
    for _ in 0..10 {
        let (file, start) = (File::new(), Barrier::new(4));
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    start.wait();
                    futures::executor::block_on(file.store().publish("a", &0)).unwrap();
                });
            }
        });
        assert_eq!(futures::executor::block_on(file.store().head()), Ok(4));
    }
}

#[tokio::test]
async fn a_view_shows_rows_to_plain_sql() {
    let file = File::new();
    let select = "SELECT key, value ->> 'm' AS metres FROM thalweg_rows WHERE table_name = 'dams'";
    let open = || Options::new().view("dam \"heights\"", select).open(file.path()).unwrap();
    let mut changes = Changes::new("dams", "north").unwrap();
    changes.put_json("weir", r#"{"m": 4}"#).unwrap();
    open().commit(changes.into()).await.unwrap();
    drop(open());

    let sql = "SELECT metres FROM [dam \"heights\"] WHERE key = 'weir'";
    assert_eq!(file.connect().query_one(sql, [], |row| row.get(0)), Ok(4));
}
