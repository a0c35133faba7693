use std::marker::PhantomData;

use serde::{Serialize, de::DeserializeOwned};
use thalweg_store::{Changes, Commit, Error, Revision, Scan, Store};

/// One of an application's own tables, whose rows are all of one type.
///
/// Its methods add to a [`Commit`], which can hold any number of them and events too.
///
/// ```
/// # use thalweg_store::{Commit, MemoryStore, Store};
/// # use thalweg_sync::Table;
/// # futures::executor::block_on(async {
/// # let store = MemoryStore::new();
/// let jobs = Table::<String>::new("jobs");
/// # let mut commit = Commit::new();
/// # jobs.put(&mut commit, "crew/a", "job-7", &"clear the weir".to_owned())?;
/// # store.commit(commit).await?;
/// // Hand a job to another crew, unless its crew's jobs change meanwhile.
/// if let (Some(job), revision) = jobs.get(&store, "crew/a", "job-7").await? {
///     let mut commit = Commit::new();
///     jobs.expect(&mut commit, "crew/a", revision)?;
///     jobs.move_row(&mut commit, "crew/a", "crew/b", "job-7", &job)?;
///     store.commit(commit).await?;
/// }
/// assert_eq!(jobs.get(&store, "crew/a", "job-7").await?.0, None);
/// assert!(jobs.get(&store, "crew/b", "job-7").await?.0.is_some());
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
#[derive(Clone, Debug)]
pub struct Table<T> {
    name: String,
    rows: PhantomData<fn(T) -> T>,
}

impl<T: Serialize + DeserializeOwned> Table<T> {
    /// The table of this name.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), rows: PhantomData }
    }

    /// A row, if there is one, and the revision of its scope.
    pub async fn get(
        &self,
        store: &(impl Store + ?Sized),
        scope: &str,
        key: &str,
    ) -> Result<(Option<T>, Revision), Error> {
        let page = store.scan(Scan::new(&self.name, scope).only(key)).await?;
        Ok((page.values()?.pop(), page.revision))
    }

    /// Makes the commit a conflict unless `scope` is still at `revision`.
    pub fn expect(
        &self,
        commit: &mut Commit,
        scope: &str,
        revision: Revision,
    ) -> Result<(), Error> {
        self.changes(scope, |rows| Ok(rows.expect(revision))).map(|changes| _ = commit.add(changes))
    }

    /// Sets a row.
    pub fn put(&self, commit: &mut Commit, scope: &str, key: &str, row: &T) -> Result<(), Error> {
        self.changes(scope, |rows| rows.put(key, row)).map(|changes| _ = commit.add(changes))
    }

    /// Removes a row, if there is one.
    pub fn delete(&self, commit: &mut Commit, scope: &str, key: &str) -> Result<(), Error> {
        self.changes(scope, |rows| rows.delete(key)).map(|changes| _ = commit.add(changes))
    }

    /// Moves a row to another scope, where it has the value `row`. A replica that sees only one of
    /// the two loses or gains it, and one that sees both never has it twice or not at all.
    pub fn move_row(
        &self,
        commit: &mut Commit,
        from: &str,
        to: &str,
        key: &str,
        row: &T,
    ) -> Result<(), Error> {
        let (leaves, arrives) = (
            self.changes(from, |rows| rows.delete(key))?,
            self.changes(to, |rows| rows.put(key, row))?,
        );
        commit.add(leaves).add(arrives);
        Ok(())
    }

    fn changes(
        &self,
        scope: &str,
        change: impl FnOnce(&mut Changes) -> Result<&mut Changes, Error>,
    ) -> Result<Changes, Error> {
        let mut changes = Changes::new(&self.name, scope)?;
        change(&mut changes)?;
        Ok(changes)
    }
}
