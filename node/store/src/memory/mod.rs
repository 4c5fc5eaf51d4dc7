//! The state as readers see it: recent changes in memory over the last checkpoint, snapshots of that, and three caches
//! that spare reads of the disk.

pub(crate) mod gaps;
pub(crate) mod latest;
pub(crate) mod layers;
mod lookups;
pub(crate) mod map_key;
pub(crate) mod snapshot;
