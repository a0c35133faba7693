use std::sync::{self, MutexGuard, PoisonError};

/// The standard mutex without its poisoning, for the layers whose budget has no room for `parking_lot`.
#[derive(Debug, Default)]
pub struct Mutex<T>(sync::Mutex<T>);

#[allow(missing_docs)]
impl<T> Mutex<T> {
    pub const fn new(value: T) -> Self {
        Self(sync::Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
