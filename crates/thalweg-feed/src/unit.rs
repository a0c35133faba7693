use thalweg_wire::{check_name, limits};

/// A piece of work.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Unit {
    /// A label for people. It follows the rule for names, and need not be unique.
    pub id: String,
    /// Up to 1 MiB of anything.
    pub body: Vec<u8>,
}

impl Unit {
    /// A unit with this label and body.
    pub fn new(id: impl Into<String>, body: Vec<u8>) -> Self {
        Self { id: id.into(), body }
    }

    /// Refuses a unit that no feed would take.
    pub fn check(&self) -> Result<(), thalweg_wire::Error> {
        check_name("unit id", &self.id)?;
        limits::check("the unit's body", self.body.len(), limits::MAX_PAYLOAD_BYTES, "bytes")
    }
}

/// The right to settle one delivery, at the feed that made it. Each delivery has a new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Receipt(u64);

impl Receipt {
    /// For backends, which must never give one number twice.
    pub fn new(number: u64) -> Self {
        Self(number)
    }
}

/// A unit in a worker's hands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Delivery {
    /// The unit.
    pub unit: Unit,
    /// What settles it.
    pub receipt: Receipt,
    /// Which attempt this is, counted from 1.
    pub deliveries: u32,
}
