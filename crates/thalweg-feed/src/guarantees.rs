use serde::{Deserialize, Serialize};

/// Which of [`Queue`](crate::Queue)'s rules an engine keeps in full. Every engine delivers each
/// confirmed unit at least once, and buries one that keeps failing. The conformance suite holds an
/// engine to whatever it declares here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Guarantees {
    /// A stale ticket never has an effect, and a good one is good through any handle. Otherwise only
    /// the handle that gave it takes it, until a deadline of its own. That narrows the race with the
    /// next holder, and cannot close it.
    pub fences_tickets: bool,
    /// A push that fails has stored none of its units, or all.
    pub pushes_whole: bool,
    /// Handing a unit back costs it no attempt.
    pub hands_back_free: bool,
    /// A unit that lapses again is leased alone, so that one which kills its worker buries no other.
    pub isolates_lapses: bool,
    /// A lease has its grace, units come strictly oldest first, and delayed ones are counted apart.
    /// Otherwise a server keeps the time.
    pub keeps_exact_time: bool,
    /// It keeps keys, priorities and unique keys. Otherwise it refuses a push that has one.
    pub orders_units: bool,
    /// It can show units, cancel them and pause a feed. Otherwise it refuses to.
    pub manages_units: bool,
    /// What it confirms is known to be synced to a disk.
    pub is_durable: bool,
    /// The largest body that it takes.
    pub max_body_bytes: usize,
}

impl Guarantees {
    /// Every rule, as the SQL engines keep them.
    pub const FULL: Self = Self {
        fences_tickets: true,
        pushes_whole: true,
        hands_back_free: true,
        isolates_lapses: true,
        keeps_exact_time: true,
        orders_units: true,
        manages_units: true,
        is_durable: true,
        max_body_bytes: thalweg_wire::limits::MAX_PAYLOAD_BYTES,
    };

    /// The same, with this for [`is_durable`](Self::is_durable).
    #[must_use]
    pub fn durable(self, is_durable: bool) -> Self {
        Self { is_durable, ..self }
    }

    /// Only what every engine keeps, with bodies up to this size.
    pub fn least(max_body_bytes: usize) -> Self {
        Self {
            fences_tickets: false,
            pushes_whole: false,
            hands_back_free: false,
            isolates_lapses: false,
            keeps_exact_time: false,
            orders_units: false,
            manages_units: false,
            is_durable: false,
            max_body_bytes: max_body_bytes.min(Self::FULL.max_body_bytes),
        }
    }
}
