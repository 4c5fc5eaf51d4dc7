//! Where checkpoints go.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;

use crate::{Direction, Key, KeyRange, Position, StoreError};

/// A key and its new value, or `None` if it was deleted.
pub type Change<'a> = (&'a [u8], Option<&'a Bytes>);

/// The entries of a range, in the order asked for.
pub type EngineScan = Box<dyn Iterator<Item = Result<(Key, Bytes), StoreError>> + Send>;

/// An ordered map on disk that changes only by whole checkpoints.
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
    /// Whether most of a large engine is deleted entries, counting the deletions that the next checkpoint will bring.
    fn is_worth_compacting(&self, pending_deletions: &dyn Fn() -> u64) -> bool;
    /// Rewrites the data without what is deleted. It may keep what the last two checkpoints' views can see.
    fn compact(&mut self) -> Result<(), StoreError>;
}

/// One checkpoint's contents.
pub trait EngineView: Send + Sync {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>, StoreError>;
    /// Entries that have been replaced or deleted may still count.
    fn most_entries(&self) -> u64;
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

    fn scan(&self, _: &KeyRange, _: Direction) -> EngineScan {
        Box::new(std::iter::once(Err(StoreError::Closed)))
    }
}
