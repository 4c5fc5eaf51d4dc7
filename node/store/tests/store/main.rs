//! The store through its public interface, on the fake disk and on a real one.

#![expect(clippy::disallowed_methods, reason = "the store is tested without a kernel")]

mod archives;
mod commits;
mod crashes;
mod damage;
mod directory;
mod model;
mod support;
mod syncing;
