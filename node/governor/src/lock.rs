//! Locks under which a fiber does not pause. They are parking_lot's otherwise.

use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;

use crate::fiber::Hold;

pub struct Guard<G> {
    guard: G,
    _hold: Hold,
}

pub type MutexGuard<'a, T> = Guard<parking_lot::MutexGuard<'a, T>>;

impl<G> Guard<G> {
    #[inline]
    fn new(guard: G) -> Self {
        Self { guard, _hold: Hold::new() }
    }
}

impl<G: Deref> Deref for Guard<G> {
    type Target = G::Target;

    fn deref(&self) -> &G::Target {
        &self.guard
    }
}

impl<G: DerefMut> DerefMut for Guard<G> {
    fn deref_mut(&mut self) -> &mut G::Target {
        &mut self.guard
    }
}

#[derive(Debug, Default)]
pub struct Mutex<T>(parking_lot::Mutex<T>);

impl<T> Mutex<T> {
    pub const fn new(value: T) -> Self {
        Self(parking_lot::Mutex::new(value))
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        Guard::new(self.0.lock())
    }

    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        self.0.try_lock().map(Guard::new)
    }

    pub fn get_mut(&mut self) -> &mut T {
        self.0.get_mut()
    }
}

impl<T> From<T> for Mutex<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

#[derive(Debug, Default)]
pub struct RwLock<T>(parking_lot::RwLock<T>);

impl<T> RwLock<T> {
    pub const fn new(value: T) -> Self {
        Self(parking_lot::RwLock::new(value))
    }

    #[inline]
    pub fn read(&self) -> Guard<parking_lot::RwLockReadGuard<'_, T>> {
        Guard::new(self.0.read())
    }

    pub fn write(&self) -> Guard<parking_lot::RwLockWriteGuard<'_, T>> {
        Guard::new(self.0.write())
    }
}

/// Fills a cell with work that may pause, or be interrupted. Several may do that work at once, and the first result stays.
pub fn once<T>(cell: &OnceLock<T>, work: impl FnOnce() -> T) -> Result<&T, crate::Interrupt> {
    if let Some(value) = cell.get() {
        return Ok(value);
    }
    let value = work();
    // One request's interrupt must not become everybody's result.
    crate::reserve(0)?;
    Ok(cell.get_or_init(|| value))
}
