//! The commit log: numbered segment files, and a manifest that lists them.
//!
//! Each sync writes one *record*, which holds every commit since the sync before, and an end mark that the next record
//! overwrites. A record is written only once the one before it is durable, so at most the last can be torn, and any
//! header further on proves that a bad record is damage instead.
//!
//! The writer never creates or renames a file. Segments are prepared ahead, and if none is ready the current one grows.

mod commit;
mod manifest;
mod place;
mod record;
mod recovery;
mod segments;
mod writer;

pub(crate) use commit::encode_commit;
pub(crate) use manifest::{Enlistment, MANIFEST, enlistment_in};
pub(crate) use place::{Place, Reader};
pub(crate) use record::HEADER_BYTES;
pub use record::{Ending, Record, SegmentContents, read_segment};
pub(crate) use recovery::{Recovered, recover, replay_commit};
pub(crate) use segments::Segments;
pub(crate) use writer::Writer;
