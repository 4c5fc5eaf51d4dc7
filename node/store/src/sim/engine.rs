//! The engine on the fake disk.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;

use super::machine::Process;
use crate::checkpoint::{Change, Engine, EngineScan, EngineView};
use crate::error::StoreError;
use crate::key::{Direction, Key, KeyRange, Position};

#[derive(Clone, Default)]
pub(super) struct Checkpoint {
    entries: imbl::OrdMap<Key, Bytes>,
    position: Position,
    pub bytes: u64,
}

/// With what is staged, which ends with the process.
pub(super) struct MemoryEngine(pub Process, pub Checkpoint);

impl Engine for MemoryEngine {
    fn path(&self) -> &Path {
        Path::new("checkpoint")
    }

    fn position(&self) -> Result<Position, StoreError> {
        Ok(self.0.read(self.path())?.checkpoint.position)
    }

    fn view(&self) -> Arc<dyn EngineView> {
        Arc::new(self.0.machine().checkpoint.clone())
    }

    fn checkpoint(
        &mut self,
        changes: &mut dyn Iterator<Item = Change<'_>>,
        position: Position,
    ) -> Result<(), StoreError> {
        let mut machine = self.0.step("write a checkpoint to", self.path())?;
        let mut next = Checkpoint { position, ..machine.checkpoint.clone() };
        for (key, value) in changes {
            let size = |value: &Bytes| (key.len() + value.len()) as u64;
            let old = match value {
                Some(value) => next.entries.insert(key.into(), value.clone()),
                None => next.entries.remove(key),
            };
            next.bytes = next.bytes + value.map_or(0, size) - old.as_ref().map_or(0, size);
        }
        machine.check_space(next.bytes.saturating_sub(machine.checkpoint.bytes), self.path())?;
        machine.checkpoint = next;
        drop(machine);
        // A second step, so that a crash can also fall after the checkpoint is durable and before the store knows.
        self.0.step("finish a checkpoint in", self.path()).map(drop)
    }

    // A delete frees its space at once, so there is nothing to compact.

    fn is_deep(&self) -> bool {
        false
    }

    fn compact(&mut self, _: u64) -> Result<bool, StoreError> {
        Ok(false)
    }

    fn is_worth_reclaiming(&self, _: &mut dyn Iterator<Item = &[u8]>) -> bool {
        false
    }

    fn order_reclaim(&mut self) {}

    fn is_reclaiming(&self) -> bool {
        false
    }

    fn free_replaced(&mut self) {}

    fn stage(&mut self, entries: Vec<(Key, Bytes)>) -> Result<(), StoreError> {
        let bytes = self.1.bytes + entries.iter().map(|(key, value)| (key.len() + value.len()) as u64).sum::<u64>();
        self.0.step("write a snapshot to", self.path())?.check_space(bytes, self.path())?;
        self.1.entries.extend(entries);
        self.1.bytes = bytes;
        Ok(())
    }

    fn adopt_staged(&mut self, position: Position) -> Result<(), StoreError> {
        let staged = Checkpoint { position, ..std::mem::take(&mut self.1) };
        self.0.step("adopt a snapshot in", self.path())?.checkpoint = staged;
        self.0.step("finish a snapshot in", self.path()).map(drop)
    }

    fn discard_staged(&mut self) {
        self.1 = Checkpoint::default();
    }
}

impl EngineView for Checkpoint {
    fn get(&self, key: &[u8]) -> Result<Option<Bytes>, StoreError> {
        Ok(self.entries.get(key).cloned())
    }

    fn most_entries(&self) -> u64 {
        self.entries.len() as u64
    }

    fn replaced_bytes(&self) -> u64 {
        0
    }

    fn scan(&self, range: &KeyRange, direction: Direction) -> EngineScan {
        let (entries, mut range) = (self.entries.clone(), range.clone());
        Box::new(std::iter::from_fn(move || {
            let (key, value) = direction.next_of(&mut entries.range::<_, [u8]>(range.bounds()))?;
            range.advance_past(key.clone(), direction);
            Some(Ok((key.clone(), Some(value.clone()))))
        }))
    }
}
