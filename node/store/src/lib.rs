//! Internal to Duologue: an ordered key-value map, made of a commit log and its checkpoints.
//!
//! [`Store::commit`] appends a [`Batch`] to the log's buffer and makes it visible at once; [`Store::durable`] waits
//! for the group fsync that covers it. Changes collect in memory and move to an [`Engine`] in the background, so a key
//! that is deleted soon after its insert is written only to the log.
//!
//! A [`Member`] is the store of one process of a replica set. Its commits are durable once the set says so.
//!
//! The store knows keys and values only: locks, transactions and the meaning of keys belong to its callers.
//!
//! Read `store/` first, then `memory/` for what readers see, and `log/` and `checkpoint/` for what is on the disk.
//! `docs/storage.md` has the formats and the recovery rules.

mod archive;
mod batch;
mod blocks;
mod checkpoint;
mod clock;
mod disk;
mod error;
mod health;
mod key;
pub mod log;
mod memory;
mod options;
pub mod sim;
mod space;
mod store;

pub use archive::{Archive, ArchiveFile, Archiver};
pub use batch::{Batch, MAX_BATCH_BYTES, count_in};
pub use checkpoint::tree::Tree;
pub use checkpoint::{Change, Engine, EngineScan, EngineView};
pub use clock::{Clock, SystemClock};
pub use disk::{Disk, DiskFile, RealDisk};
pub use error::{CommitError, StoreError};
pub use key::{Direction, Key, KeyRange, MAX_KEY_BYTES, Position, prefix_end};
pub use memory::gaps::MaskId;
pub use memory::map_key::{MapKey, Sought};
pub use memory::snapshot::{Scan, Snapshot};
pub use options::Options;
pub use space::{Cost, Need};
pub use store::directory::FORMAT_VERSION;
pub use store::{Folder, Group, Image, Landmark, Lease, Loader, Member, RecordNumber, Store, Unfinished};

/// More files than a store ever has open at once.
pub const MOST_OPEN_FILES: usize = 256;
