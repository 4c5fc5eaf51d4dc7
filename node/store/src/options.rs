//! The store's settings.

use std::time::Duration;

const MIB: u64 = 1 << 20;
/// With less, a full disk could not be drained.
const LEAST_RESERVE_BYTES: u64 = 8 * MIB;

/// Sizes and limits. None of them affects durability, and all may change between starts.
#[derive(Clone, Debug)]
pub struct Options {
    /// The size of a log segment. A new store's first segment is an eighth of it.
    pub segment_bytes: u64,
    /// A checkpoint starts when the changes in memory reach this size. At twice this, writers wait.
    pub checkpoint_memory_bytes: u64,
    /// A checkpoint starts when this much was logged since the last, which bounds replay. At twice this, writers wait.
    pub checkpoint_log_bytes: u64,
    /// Writers wait while this much of the log is not yet handed to the disk.
    pub unsynced_bytes: u64,
    /// The size at which a table of the engine ends. Compaction needs room for about a dozen.
    pub table_bytes: u64,
    /// The size of the engine's block cache.
    pub cache_bytes: u64,
    /// With less free space than this, the disk counts as nearly full.
    pub reserve_bytes: u64,
    /// The log is synced on the event loop while a sync takes less than this on average. Zero means never.
    /// [`Duration::MAX`] means always, however large the record, so that a simulation has no other thread.
    pub inline_sync_limit: Duration,
    /// Whether a thread does the maintenance. Without one, the owner calls [`Store::maintain`](crate::Store::maintain).
    pub background: bool,
    /// Fixes the random number in a new log, so that a simulation writes the same bytes in each run.
    pub seed: Option<u64>,
}

impl Options {
    /// The defaults, made smaller where the memory budget or the disk's reserve calls for it.
    pub fn within(memory_bytes: u64, reserve_bytes: u64) -> Self {
        let (usual, reserve_bytes) = (Self::default(), reserve_bytes.max(LEAST_RESERVE_BYTES));
        Self {
            segment_bytes: usual.segment_bytes.min(reserve_bytes / 32),
            table_bytes: usual.table_bytes.min(reserve_bytes / 32),
            checkpoint_memory_bytes: usual.checkpoint_memory_bytes.min(memory_bytes / 32),
            checkpoint_log_bytes: usual.checkpoint_log_bytes.min(reserve_bytes / 8),
            unsynced_bytes: usual.unsynced_bytes.min(memory_bytes / 64),
            cache_bytes: usual.cache_bytes.min(memory_bytes / 64),
            reserve_bytes,
            ..usual
        }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            segment_bytes: 8 * MIB,
            checkpoint_memory_bytes: 32 * MIB,
            checkpoint_log_bytes: 32 * MIB,
            unsynced_bytes: 16 * MIB,
            table_bytes: 8 * MIB,
            cache_bytes: 16 * MIB,
            reserve_bytes: 256 * MIB,
            inline_sync_limit: Duration::from_millis(1),
            background: true,
            seed: None,
        }
    }
}
