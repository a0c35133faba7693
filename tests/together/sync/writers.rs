//! Several replicas that write, with everything that can happen to them, in any order.
//!
//! Each write sets its first row to a number of its own, by which it is known in the store's log.

use std::{collections::BTreeSet, path::PathBuf};

use proptest::{collection::vec, option, prelude::*, sample::select};
use thalweg::{
    log::Read,
    replica::{Error, LocalWrite, Settlement},
    store::{ChangeEvent, Changes, change_stream},
    sync::{RowWrite, Verdict, Write},
};

use super::*;

const SCOPES: [&str; 2] = ["a", "b"];
const KEYS: [&str; 3] = ["k", "l", "m"];
const MAX_DEVICES: usize = 4;

type Name = &'static str;

#[derive(Clone, Debug)]
enum Happening {
    /// It may also set or delete the key `z`.
    Write {
        scope: Name,
        key: Name,
        sets_z: Option<bool>,
    },
    Sync {
        steps: usize,
        fault: Option<Fault>,
        sends: bool,
        /// Whether a function keeps each conflict.
        keeps: bool,
    },
    Settle {
        keeps: bool,
    },
    Restart {
        page_bytes: usize,
    },
    Copy,
    Damage,
    Allow(Vec<Name>),
    ReadOnly(Vec<Name>),
    Subscribe(Vec<Name>),
    LateArrival,
    StoreDeletes {
        scope: Name,
        key: Name,
    },
    Trim,
    BackUp,
    Restore,
}

fn happenings() -> impl Strategy<Value = Vec<(usize, Happening)>> {
    let (scope, key, pattern) =
        (select(&SCOPES[..]), select(&KEYS[..]), select(&["*", "*", "a", "b"][..]));
    let faults = [
        Fault::LostReply,
        Fault::LostReply,
        Fault::RepeatedReply,
        Fault::AuthorizerDown,
        Fault::Late,
    ];
    let sync = (
        1..7_usize,
        option::weighted(0.3, select(faults.to_vec())),
        prop::bool::weighted(0.85),
        prop::bool::weighted(0.2),
    );
    let happening = prop_oneof![
        24 => (scope.clone(), key.clone(), option::weighted(0.2, any::<bool>()))
            .prop_map(|(scope, key, sets_z)| Happening::Write { scope, key, sets_z }),
        40 => sync.prop_map(|(steps, fault, sends, keeps)| Happening::Sync { steps, fault, sends, keeps }),
        6 => prop::bool::weighted(0.7).prop_map(|keeps| Happening::Settle { keeps }),
        4 => select(&[1, 1 << 20][..]).prop_map(|page_bytes| Happening::Restart { page_bytes }),
        2 => Just(Happening::Copy),
        1 => Just(Happening::Damage),
        2 => vec(pattern.clone(), 0..3).prop_map(Happening::Allow),
        1 => vec(pattern.clone(), 0..2).prop_map(Happening::ReadOnly),
        3 => vec(pattern, 1..2).prop_map(Happening::Subscribe),
        4 => Just(Happening::LateArrival),
        5 => (scope, key).prop_map(|(scope, key)| Happening::StoreDeletes { scope, key }),
        1 => Just(Happening::Trim),
        2 => Just(Happening::BackUp),
        2 => Just(Happening::Restore),
    ];
    vec((0..MAX_DEVICES, happening), 20..120)
}

struct Device {
    path: PathBuf,
    link: Arc<Link>,
    replica: Replica,
    page_bytes: usize,
    /// The writes that it has made or was copied with, and has not dropped.
    made: BTreeSet<i64>,
}

impl Device {
    fn puller(&self) -> Puller {
        self.replica.puller(self.link.clone()).max_bytes(self.page_bytes)
    }
}

/// What the store's log has shown.
#[derive(Clone, Default)]
struct History {
    seen: i64,
    rows: Rows,
    /// The writes, in the order in which they were applied.
    applied: Vec<i64>,
}

struct Crew {
    world: World,
    devices: Vec<Device>,
    history: History,
    backup: Option<History>,
    was_restored: bool,
    /// The row that each write is known by.
    places: BTreeMap<i64, (String, String)>,
    /// Each write with each value that a person has based it on.
    bases: BTreeSet<(i64, String, Option<i64>)>,
}

fn number_in(json: Option<&str>) -> Option<i64> {
    json.map(|json| json.parse().unwrap())
}

fn number_of(write: &Write) -> i64 {
    number_in(write.rows[0].value.as_deref()).unwrap()
}

impl Crew {
    fn new() -> Self {
        let mut crew = Self {
            world: World::new(),
            devices: Vec::new(),
            history: History::default(),
            backup: None,
            was_restored: false,
            places: BTreeMap::new(),
            bases: BTreeSet::new(),
        };
        for _ in 0..2 {
            crew.add_device(None);
            crew.devices.last().unwrap().replica.subscribe("one", TABLE, patterns(&["*"])).unwrap();
        }
        crew
    }

    fn add_device(&mut self, copy_of: Option<usize>) {
        let path =
            PathBuf::from(self.world.site.path(&format!("device-{}.db", self.devices.len())));
        let original = copy_of.map(|index| &self.devices[index]);
        if let Some(original) = original {
            let db = Connection::open(&original.path).unwrap();
            db.execute("VACUUM INTO ?", [path.to_str()]).unwrap();
        }
        let made = original.map(|original| original.made.clone()).unwrap_or_default();
        let (link, replica) = (Arc::new(self.world.link.beside()), Replica::open(&path).unwrap());
        self.devices.push(Device { path, link, replica, page_bytes: 1, made });
    }

    async fn act(&mut self, index: usize, happening: Happening) {
        let (count, index) = (self.devices.len(), index % self.devices.len());
        let device = &mut self.devices[index];
        match happening {
            Happening::Write { scope, key, sets_z } => self.write(index, scope, key, sets_z),
            Happening::Sync { steps, fault, sends, keeps } => {
                device.link.faults.lock().extend(fault);
                let settlement = if keeps { Settlement::Keep } else { Settlement::Leave };
                let mut puller = device.puller();
                if sends {
                    puller = puller.settle_with(move |_| settlement.clone());
                }
                for _ in 0..steps {
                    match puller.step().await {
                        Ok(update) if keeps => {
                            update.rejected.iter().for_each(|local| self.note_seen(index, local))
                        }
                        Ok(_) | Err(Error::Stopped { .. }) => {}
                        Err(error) => assert!(fault.is_some() && error.is_transient(), "{error}"),
                    }
                    assert!(sends || self.devices[index].link.judged.lock().is_empty());
                    self.observe().await;
                    self.assert_shown(index);
                }
                self.devices[index].link.faults.lock().clear();
            }
            Happening::Settle { keeps } => self.settle(index, keeps),
            Happening::Restart { page_bytes } => {
                (device.replica, device.page_bytes) =
                    (Replica::open(&device.path).unwrap(), page_bytes);
            }
            Happening::Copy if count < MAX_DEVICES => self.add_device(Some(index)),
            Happening::Copy => {}
            Happening::Damage => {
                let sql = "UPDATE thalweg_partition_rows SET value = '-1' WHERE key = 'k'";
                Connection::open(&device.path).unwrap().execute(sql, []).unwrap();
            }
            Happening::Allow(scopes) => *device.link.allowed.lock() = patterns(&scopes),
            Happening::ReadOnly(scopes) => *device.link.read_only.lock() = patterns(&scopes),
            Happening::Subscribe(scopes) => {
                device.replica.subscribe("one", TABLE, patterns(&scopes)).unwrap()
            }
            Happening::LateArrival => {
                let late = device.link.late.lock().pop();
                if let Some(push) = late {
                    device.link.deliver(&push, None).await.unwrap();
                }
            }
            Happening::StoreDeletes { scope, key } => {
                self.world.write(&[(key, Some(scope), None)]).await
            }
            Happening::Trim => self.world.trim().await,
            Happening::BackUp => {
                self.world.back_up();
                self.backup = Some(self.history.clone());
            }
            Happening::Restore => {
                self.world.restore();
                self.history = self.backup.clone().unwrap_or(self.history.clone());
                self.was_restored |= self.backup.is_some();
            }
        }
        self.observe().await;
        self.assert_shown(index);
    }

    fn write(&mut self, index: usize, scope: Name, key: Name, sets_z: Option<bool>) {
        let (device, number) = (&mut self.devices[index], self.places.len() as i64 + 1);
        let shown = rows_in(&device.replica.snapshot().unwrap());
        let mut changes = Changes::new(TABLE, scope).unwrap();
        changes.put(key, &number).unwrap();
        if let Some(sets) = sets_z {
            changes.set_json("z", sets.then_some(&*number.to_string())).unwrap();
        }
        device.replica.edit(|editor| editor.write(&changes)).unwrap();
        device.made.insert(number);
        self.places.insert(number, (scope.into(), key.into()));
        let base =
            |key: &str| (number, key.to_owned(), shown.get(&(scope.into(), key.into())).copied());
        self.bases.extend(changes.iter().map(|(key, _)| base(key)));
    }

    /// Settles the oldest rejected write.
    fn settle(&mut self, index: usize, keeps: bool) {
        let device = &mut self.devices[index];
        let open = device.replica.snapshot().unwrap().writes().unwrap();
        let Some(local) = open.iter().find(|local| local.rejection().is_some()) else { return };
        let settlement = if keeps { Settlement::Keep } else { Settlement::Drop };
        device.replica.edit(|editor| editor.settle(local.number, settlement)).unwrap();
        match keeps {
            true => self.note_seen(index, local),
            false => _ = device.made.remove(&number_of(&local.write)),
        }
    }

    /// Whoever keeps a write has seen the store's values in its conflict, and knows their own earlier writes.
    fn note_seen(&mut self, index: usize, kept: &LocalWrite) {
        let open = self.devices[index].replica.snapshot().unwrap().writes().unwrap();
        let earlier =
            open.iter().filter(|other| other.number < kept.number && other.verdict.is_none());
        let own = earlier.flat_map(|other| &other.write.rows).map(|row| (&row.key, &row.value));
        for (key, json) in kept.rejection().unwrap().found.iter().chain(own) {
            self.bases.insert((number_of(&kept.write), key.clone(), number_in(json.as_deref())));
        }
    }

    /// Reads what the store has done since, and checks that against what it has answered.
    async fn observe(&mut self) {
        let History { seen, rows, applied } = &mut self.history;
        let applied_before = applied.clone();
        let read = Read::new(Pattern::exact(&change_stream(TABLE)).unwrap()).after(*seen);
        let page = self.world.store().read(read).await.unwrap();
        *seen = page.next.offset;
        for event in &page.events {
            let event = ChangeEvent::parse(&event.payload).unwrap();
            let number = number_in(event.rows().next().unwrap().1);
            assert!(
                number.is_none_or(|number| !applied.contains(&number)),
                "{number:?} is applied twice"
            );
            applied.extend(number);
            for (key, json) in event.rows() {
                let place = (event.scope().to_owned(), key.to_owned());
                let old = rows.remove(&place);
                rows.extend(number_in(json).map(|new| (place, new)));
                let was_seen = |number| self.bases.contains(&(number, key.to_owned(), old));
                assert!(
                    number.is_none_or(was_seen),
                    "{number:?} has replaced {old:?}, which nobody had seen"
                );
            }
        }
        for link in self.devices.iter().map(|device| &device.link) {
            for (push, pushed) in link.judged.lock().drain(..) {
                for (write, verdict) in push.writes.iter().zip(pushed.verdicts) {
                    let number = number_of(write);
                    assert_eq!(
                        verdict == Verdict::Applied,
                        applied.contains(&number),
                        "{number}: {verdict:?}"
                    );
                    let may = matches(&link.allowed.lock(), &write.scope)
                        && !matches(&link.read_only.lock(), &write.scope);
                    assert!(may || applied_before.contains(&number) == applied.contains(&number));
                }
            }
        }
    }

    /// Pending writes lie on top, and one that is done has not given way to what it replaced.
    fn assert_shown(&self, index: usize) {
        let snapshot = self.devices[index].replica.snapshot().unwrap();
        let (shown, open) = (rows_in(&snapshot), snapshot.writes().unwrap());
        let mut on_top = BTreeMap::new();
        for write in
            open.iter().filter(|local| local.rejection().is_none()).map(|local| &local.write)
        {
            let row = |RowWrite { key, value, .. }: &RowWrite| {
                ((write.scope.clone(), key.clone()), number_in(value.as_deref()))
            };
            on_top.extend(write.rows.iter().map(row));
        }
        for (place, value) in &on_top {
            assert_eq!(shown.get(place), value.as_ref(), "{place:?}");
        }
        let order = |number: &i64| self.history.applied.iter().position(|other| other == number);
        for number in self.devices[index].made.iter().filter(|_| !self.was_restored) {
            let place = &self.places[number];
            if open.iter().all(|local| number_of(&local.write) != *number)
                && !on_top.contains_key(place)
            {
                assert!(order(number).is_some(), "{number} is neither listed nor applied");
                let shown = shown.get(place).and_then(order);
                assert!(shown.is_none() || shown >= order(number), "{number} has flickered");
            }
        }
    }

    async fn converge(&mut self) {
        for index in 0..self.devices.len() {
            self.act(index, Happening::Allow(vec!["*"])).await;
            self.act(index, Happening::Subscribe(vec!["*"])).await;
        }
        for index in (0..self.devices.len()).cycle().take(2 * self.devices.len()) {
            let (mut puller, mut steps) = (self.devices[index].puller().send_writes(), 0..2000);
            while !puller.step().await.unwrap().is_caught_up {
                steps.next().expect("it does not converge");
                self.observe().await;
            }
            self.observe().await;
        }
        for device in &self.devices {
            let snapshot = device.replica.snapshot().unwrap();
            assert_eq!(rows_in(&snapshot), self.history.rows);
            let open = snapshot.writes().unwrap();
            assert!(open.iter().all(|local| local.rejection().is_some()), "{open:?}");
            for number in &device.made {
                let is_listed = open.iter().any(|local| number_of(&local.write) == *number);
                assert!(is_listed || self.history.applied.contains(number), "{number} is lost");
            }
            device.replica.check().unwrap();
        }
    }
}

proptest! {
    #![proptest_config(simulation_config())]

    #[test]
    fn writing_replicas_converge_and_each_write_is_applied_once_or_listed(happenings in happenings()) {
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
            let mut crew = Crew::new();
            for (device, happening) in happenings {
                crew.act(device, happening).await;
            }
            crew.converge().await;
        });
    }
}
