//! The store through its public interface, on the fake disk and on a real one.

mod archives;
mod commits;
mod crashes;
mod damage;
mod directory;
mod model;
mod support;
mod syncing;
