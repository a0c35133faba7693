//! The turn that one router at a time has at a route, and what it leaves for the next if it dies.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use thalweg_log::engine::random_key;
use thalweg_store::{Changes, CommitError, RowPage, Scan, Store};

use crate::{Error, Route};

const TURNS: &str = "thalweg/route-turns";
/// How long others wait for a router that has died while copying a page.
const TURN_SECONDS: i64 = 10;

/// A route's rows in `TURNS`, as they were read.
pub(crate) struct Turn<'a> {
    route: &'a Route,
    rows: RowPage,
}

/// The events that a turn is to copy. It is stored until they are, so that whoever takes over sends the same
/// pushes under the same stamp, which a feed takes only once.
#[derive(Serialize, Deserialize)]
pub(crate) struct Page {
    after: i64,
    pub(crate) through: i64,
    /// The route as it was. Under other rules a feed has other events.
    route: Route,
    pub(crate) stamp: Stamp,
}

/// The arguments for [`Queue::push_once`](thalweg_feed::Queue::push_once).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub(crate) sender: String,
    pub(crate) sequence: i64,
}

impl<'a> Turn<'a> {
    pub(crate) async fn look(store: &dyn Store, route: &'a Route) -> Result<Self, Error> {
        Ok(Self { route, rows: store.scan(Scan::new(TURNS, &route.name).whole()).await? })
    }

    /// Takes the turn, for the events `after` one offset and at most `through` another. It gives `None` if
    /// another has the turn, or has had it since the look.
    pub(crate) async fn take(
        &self,
        store: &dyn Store,
        now: i64,
        after: i64,
        through: i64,
    ) -> Result<Option<Page>, Error> {
        // One that ends further off than a turn lasts is from before the clock was set back.
        if self.get("until").is_some_and(|until| (now..=now + 2 * TURN_SECONDS).contains(&until)) {
            return Ok(None);
        }
        let page = match self.get::<Page>("page") {
            Some(page)
                if page.after == after && page.through <= through && page.route == *self.route =>
            {
                page
            }
            _ => Page { after, through, route: self.route.clone(), stamp: self.next_stamp(now)? },
        };
        let mut begin = Changes::new(TURNS, &self.route.name)?;
        begin.expect(self.rows.revision).put("until", &(now + TURN_SECONDS))?;
        begin.put("page", &page)?.put("stamp", &page.stamp)?;
        match store.commit(begin.into()).await {
            Err(CommitError::Conflict { .. }) => Ok(None),
            begun => Ok(begun.map(|_| Some(page))?),
        }
    }

    /// Ends the turn, in the commit that moves the route past its page.
    pub(crate) fn finish(&self) -> Result<Changes, Error> {
        self.without(&["until", "page"])
    }

    /// Ends the turn with its page not copied. If a feed has had a later stamp though the turn is still ours,
    /// the store was restored, and the route begins anew under another name.
    pub(crate) async fn give_up(&self, store: &dyn Store, is_overtaken: bool) -> Result<(), Error> {
        let keys: &[_] = if is_overtaken { &["until", "page", "stamp"] } else { &["until"] };
        let mut end = self.without(keys)?;
        end.expect(self.rows.revision.next());
        // If this fails, the turn runs out by itself or is another's already.
        _ = store.commit(end.into()).await;
        Ok(())
    }

    /// The time is in it so that a restored store does not give one number to two pages.
    fn next_stamp(&self, now: i64) -> Result<Stamp, Error> {
        let Stamp { sender, sequence } = match self.get("stamp") {
            Some(last) => last,
            None => Stamp { sender: random_key()?, sequence: 0 },
        };
        Ok(Stamp { sender, sequence: (sequence + 1).max(now * 1_000_000) })
    }

    /// A row that cannot be read is as good as none: at worst a page is copied twice.
    fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        let (_, value) = self.rows.rows.iter().find(|(found, _)| *found == key)?;
        serde_json::from_str(value).ok()
    }

    fn without(&self, keys: &[&str]) -> Result<Changes, Error> {
        let mut changes = Changes::new(TURNS, &self.route.name)?;
        keys.iter().try_for_each(|key| changes.delete(key).map(drop))?;
        Ok(changes)
    }
}
