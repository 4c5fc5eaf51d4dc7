//! Where checkpoints go: the traits, and in `tree` the files behind them.

pub(crate) mod tree;

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;

use crate::error::StoreError;
use crate::key::{Direction, Key, KeyRange, Position};

/// A key and its new value, or `None` if it was deleted.
pub type Change<'a> = (&'a [u8], Option<&'a Bytes>);

pub(crate) type KeyChange = (Key, Option<Bytes>);

/// The entries of a range, in the order asked for. Deleted keys may be among them, so that no step takes long.
pub type EngineScan = Box<dyn Iterator<Item = Result<KeyChange, StoreError>> + Send>;

/// An ordered map on disk that changes only by whole checkpoints. After [`StoreError::Full`] it is as it was before.
pub trait Engine: Send {
    /// Where the data is, for messages.
    fn path(&self) -> &Path;
    /// The position of the last checkpoint, or 0 if there was none.
    fn position(&self) -> Result<Position, StoreError>;
    /// The last checkpoint. Later ones do not show in it.
    fn view(&self) -> Arc<dyn EngineView>;
    /// Stores `changes`, which come in key order, with their position: all or nothing, and durably on return.
    fn checkpoint(
        &mut self,
        changes: &mut dyn Iterator<Item = Change<'_>>,
        position: Position,
    ) -> Result<(), StoreError>;
    /// Whether compaction is so far behind that checkpoints should wait for it.
    fn is_deep(&self) -> bool;
    /// Takes one short step of compaction within `room` bytes of free space. False if there is none to take.
    fn compact(&mut self, room: u64) -> Result<bool, StoreError>;
    /// Whether much of it is deleted entries, counting the keys that the next checkpoint will delete.
    fn is_worth_reclaiming(&self, deleted: &mut dyn Iterator<Item = &[u8]>) -> bool;
    /// Has the coming steps of compaction drop all that is deleted or overwritten by now.
    fn order_reclaim(&mut self);
    fn is_reclaiming(&self) -> bool;
    /// Deletes the files that compaction has replaced, and no view needs.
    fn free_replaced(&mut self);

    /// Adds entries to a copy that is to replace everything. Their keys are in order, and above those staged before.
    fn stage(&mut self, entries: Vec<(Key, Bytes)>) -> Result<(), StoreError>;

    /// Makes what is staged the whole of the engine: all or nothing, and durably on return.
    fn adopt_staged(&mut self, position: Position) -> Result<(), StoreError>;

    fn discard_staged(&mut self);
}

/// One checkpoint's contents.
pub trait EngineView: Send + Sync {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>, StoreError>;
    /// Entries that have been replaced or deleted may still count.
    fn most_entries(&self) -> u64;
    /// The space of the files that the engine keeps only for the sake of old views, and this one has.
    fn replaced_bytes(&self) -> u64;
    /// Scans a range whose lower bound is not above its upper bound.
    fn scan(&self, range: &KeyRange, direction: Direction) -> EngineScan;
}

/// Stands in for the engine of a closed store, so that its files can be released.
pub(crate) struct ClosedView;

impl EngineView for ClosedView {
    fn get(&self, _: &[u8]) -> Result<Option<Bytes>, StoreError> {
        Err(StoreError::Closed)
    }

    fn most_entries(&self) -> u64 {
        0
    }

    fn replaced_bytes(&self) -> u64 {
        0
    }

    fn scan(&self, _: &KeyRange, _: Direction) -> EngineScan {
        Box::new(std::iter::once(Err(StoreError::Closed)))
    }
}
