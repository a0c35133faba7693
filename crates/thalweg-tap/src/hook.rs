use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
};

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use thalweg_wire::{Error, limits};

use crate::{Facts, Filter, Tap, Trace, tap::Ring};

/// Where a message system reports, and where taps are opened. Clones share the taps.
#[derive(Clone, Debug)]
pub struct Hook(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    device: String,
    is_live: AtomicBool,
    rings: ArcSwap<Vec<Arc<Ring>>>,
    /// Taken only to open or close a tap.
    changing: Mutex<()>,
    observations: AtomicU64,
}

impl Hook {
    /// A hook on the device with this id.
    pub fn new(device: impl Into<String>) -> Self {
        Self(Arc::new(Shared { device: device.into(), ..Shared::default() }))
    }

    /// Whether any tap is open.
    #[inline]
    pub fn is_live(&self) -> bool {
        self.0.is_live.load(Relaxed)
    }

    /// Call this on first sight of a message.
    #[inline]
    pub fn begin(&self) -> Trace {
        if self.is_live() { Trace::recording() } else { Trace::default() }
    }

    /// Call this once a message's outcome is known. `facts` runs only if a tap is open.
    #[inline]
    pub fn finish<'a>(&self, trace: Trace, facts: impl FnOnce() -> Facts<'a>) {
        if self.is_live() {
            self.report(&trace, &facts());
        }
    }

    fn report(&self, trace: &Trace, facts: &Facts<'_>) {
        let observation = self.0.observations.fetch_add(1, Relaxed) + 1;
        for ring in self.0.rings.load().iter().filter(|ring| ring.filter.passes(facts, trace)) {
            ring.offer(|| facts.message(trace, &self.0.device, observation));
        }
    }

    /// Opens a tap that keeps up to `capacity` messages between drains. It ends when it is dropped.
    pub fn tap(&self, filter: Filter, capacity: usize) -> Result<Tap, Error> {
        limits::check("the tap's capacity", capacity, limits::MAX_TAP_CAPACITY, "messages")?;
        let ring = Arc::new(Ring::new(filter, capacity.max(1)));
        self.change(|rings| {
            limits::check("the hook", rings.len() + 1, limits::MAX_TAPS, "live taps")
                .map(|()| rings.push(ring.clone()))
        })?;
        Ok(Tap { hook: self.clone(), ring })
    }

    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut Vec<Arc<Ring>>) -> T) -> T {
        let _changing = self.0.changing.lock();
        let mut rings = Vec::clone(&self.0.rings.load());
        let done = change(&mut rings);
        self.0.is_live.store(!rings.is_empty(), Relaxed);
        self.0.rings.store(Arc::new(rings));
        done
    }
}
