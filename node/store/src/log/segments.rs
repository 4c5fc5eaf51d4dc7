//! Preparing, reusing and removing segments.
//!
//! A segment is durable before the manifest lists it, and has left the manifest before it is renamed or removed.

use std::sync::Arc;

use parking_lot::Mutex;

use super::manifest::{Manifest, segment_name};
use super::record::end_mark;
use super::writer::{Exchange, Segment};
use crate::{Disk, DiskFile, Options, Position, StoreError};

const PAGE_BYTES: u64 = 4096;
/// Filling syncs this often, so that a commit's sync never queues behind much of it.
const FILL_SYNC_BYTES: u64 = 1 << 20;

pub(crate) struct Segments {
    pub(super) disk: Arc<dyn Disk>,
    pub(super) manifest: Manifest,
    pub(super) exchange: Arc<Mutex<Exchange>>,
    segment_bytes: u64,
    /// Enough for the log between two checkpoints, so that a steady load fills no new files.
    most_spares: usize,
}

impl Segments {
    pub(super) fn new(disk: Arc<dyn Disk>, manifest: Manifest, options: &Options) -> Self {
        let segment_bytes = options.segment_bytes.max(1);
        let most_spares = (options.checkpoint_log_bytes / segment_bytes).min(64) as usize + 2;
        Self { disk, manifest, exchange: Arc::default(), segment_bytes, most_spares }
    }

    pub fn free_space(&self) -> Result<u64, StoreError> {
        self.disk.free_space()
    }

    /// Adds a spare segment if the writer asked for one. On a full disk the request stays open.
    pub fn prepare_spare(&mut self) -> Result<(), StoreError> {
        if !self.exchange.lock().spare_wanted {
            return Ok(());
        }
        match self.create(self.segment_bytes) {
            Ok(segment) => self.publish(vec![segment]),
            Err(error) if error.is_disk_full() => {
                // The file may never have been made, and the next attempt or start replaces it anyway.
                self.disk.remove(&segment_name(self.manifest.next_segment())).ok();
                Ok(())
            }
            Err(error) => Err(error),
        }
    }

    /// Reuses or removes the segments that hold nothing after `checkpoint`.
    pub fn reclaim(&mut self, checkpoint: Position) -> Result<(), StoreError> {
        let mut retired = Vec::new();
        let mut exchange = self.exchange.lock();
        while let Some(last) = exchange.full.pop_front_if(|last| *last <= checkpoint) {
            retired.push((segment_name(self.manifest.first_segment), self.manifest.lengths.pop_front()));
            self.manifest.first_segment += 1;
            self.manifest.start = last;
        }
        let wanted = self.most_spares.saturating_sub(exchange.spares.len());
        drop(exchange);
        if retired.is_empty() {
            return Ok(());
        }
        self.save(checkpoint)?;

        let mut reused = Vec::new();
        for (name, length) in retired {
            if reused.len() < wanted && length == Some(self.segment_bytes) {
                reused.push(self.reuse(&name)?);
            } else {
                self.disk.remove(&name)?;
            }
        }
        if reused.is_empty() { Ok(()) } else { self.publish(reused) }
    }

    /// Records that the log has reached `durable`. From then on, a bad record up to there is damage, even the last.
    pub fn save(&mut self, durable: Position) -> Result<(), StoreError> {
        self.manifest.durable = self.manifest.durable.max(durable);
        self.manifest.save(&*self.disk)
    }

    /// Makes a new log's first segment. It is small, so that a store that does little starts quickly and stays small.
    pub(super) fn create_first(&mut self) -> Result<(), StoreError> {
        self.create(self.segment_bytes / 8)?;
        self.disk.sync_directory()?;
        self.manifest.save(&*self.disk)
    }

    /// Writes real zeros, so that syncing a record later has no file metadata to commit.
    fn create(&mut self, length: u64) -> Result<Segment, StoreError> {
        let file = self.disk.create(&segment_name(self.manifest.next_segment()))?;
        // One page at a time: a larger write gets a larger unit of page cache, which every sync then writes whole.
        for offset in (0..length).step_by(PAGE_BYTES as usize) {
            file.write_at(offset, &[0; PAGE_BYTES as usize][..PAGE_BYTES.min(length - offset) as usize])?;
            if (offset + PAGE_BYTES).is_multiple_of(FILL_SYNC_BYTES) {
                file.sync()?;
            }
        }
        self.enlist(file, length)
    }

    fn reuse(&mut self, old_name: &str) -> Result<Segment, StoreError> {
        let name = segment_name(self.manifest.next_segment());
        self.disk.rename(old_name, &name)?;
        let file = self.disk.open(&name)?;
        file.truncate(self.segment_bytes)?;
        self.enlist(file, self.segment_bytes)
    }

    /// Makes `file` the next segment, and empty.
    fn enlist(&mut self, file: Box<dyn DiskFile>, length: u64) -> Result<Segment, StoreError> {
        let salt = self.manifest.salt(self.manifest.next_segment());
        file.write_at(0, &end_mark(salt, Position(0), Position(0)))?;
        file.sync()?;
        self.manifest.lengths.push_back(length);
        Ok(Segment { file, salt, length })
    }

    fn publish(&mut self, segments: Vec<Segment>) -> Result<(), StoreError> {
        self.disk.sync_directory()?;
        self.manifest.save(&*self.disk)?;
        let mut exchange = self.exchange.lock();
        exchange.spares.extend(segments);
        exchange.spare_wanted = false;
        Ok(())
    }
}
