//! Preparing, reusing and removing segments.
//!
//! A segment is durable before the manifest lists it, and has left the manifest before it is renamed or removed.

use std::sync::Arc;

use duologue_governor::Mutex;

use super::manifest::{Enlistment, Manifest, segment_name, segment_number};
use super::place::Reader;
use super::record::end_mark;
use super::writer::{Exchange, Segment};
use crate::disk::{Disk, DiskFile};
use crate::error::StoreError;
use crate::key::Position;
use crate::options::Options;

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

    pub fn reader(&self) -> Reader {
        Reader { disk: self.disk.clone(), secret: self.manifest.secret }
    }

    pub fn enlistment(&self) -> Option<&Enlistment> {
        self.manifest.enlistment.as_ref()
    }

    /// After an error the log is as it was.
    pub fn set_enlistment(&mut self, enlistment: Option<Enlistment>) -> Result<(), StoreError> {
        let manifest = Manifest { enlistment, ..self.manifest.clone() };
        manifest.save(&*self.disk).map(|()| self.manifest = manifest)
    }

    /// Adds a spare segment if the writer asked for one. While it does not fit into `room`, the request stays open.
    pub fn prepare_spare(&mut self, room: u64) -> Result<(), StoreError> {
        if !self.exchange.lock().spare_wanted || room / 2 < self.segment_bytes {
            return Ok(());
        }
        self.unless_full(|this| this.create(this.segment_bytes).and_then(|segment| this.publish(vec![segment])))
    }

    /// Reuses or removes the segments that hold nothing after `checkpoint`. What stands in for them is in the log up to
    /// `durable`.
    pub fn reclaim(&mut self, checkpoint: Position, durable: Position) -> Result<(), StoreError> {
        let mut retired = Vec::new();
        self.unless_full(|this| {
            let passed: Vec<_> =
                this.exchange.lock().full.iter().copied().take_while(|last| *last <= checkpoint).collect();
            let Some(&last) = passed.last() else { return Ok(()) };
            let names = (this.manifest.first_segment..).map(segment_name);
            let segments = names.zip(this.manifest.lengths.drain(..passed.len())).collect();
            this.manifest.first_segment += passed.len() as u64;
            (this.manifest.start, this.manifest.durable) = (last, this.manifest.durable.max(durable));
            this.manifest.save(&*this.disk)?;
            this.exchange.lock().full.drain(..passed.len());
            retired = segments;
            Ok(())
        })?;

        let wanted = self.most_spares.saturating_sub(self.exchange.lock().spares.len());
        self.unless_full(|this| {
            let mut reused = Vec::new();
            for (name, length) in retired {
                if reused.len() < wanted && length == this.segment_bytes {
                    reused.push(this.reuse(&name)?);
                } else {
                    this.disk.remove(&name)?;
                }
            }
            if reused.is_empty() { Ok(()) } else { this.publish(reused) }
        })
    }

    /// Records that the log has reached `durable`. From then on, a bad record up to there is damage, even the last.
    pub fn save(&mut self, durable: Position) -> Result<(), StoreError> {
        self.unless_full(|this| {
            this.manifest.durable = this.manifest.durable.max(durable);
            this.manifest.save(&*this.disk)
        })
    }

    /// The log can do without any of these changes, so a full disk only undoes them.
    fn unless_full(&mut self, change: impl FnOnce(&mut Self) -> Result<(), StoreError>) -> Result<(), StoreError> {
        let saved = self.manifest.clone();
        match change(self) {
            Err(StoreError::Full { .. }) => {
                self.manifest = saved;
                self.remove_unlisted()
            }
            outcome => outcome,
        }
    }

    /// Removes segments that were caught on their way into or out of the manifest.
    pub(super) fn remove_unlisted(&self) -> Result<(), StoreError> {
        let listed = self.manifest.first_segment..self.manifest.next_segment();
        let is_stray = |name: &String| segment_number(name).is_some_and(|number| !listed.contains(&number));
        self.disk.list()?.into_iter().filter(is_stray).try_for_each(|name| self.disk.remove(&name))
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
        let number = self.manifest.next_segment();
        let salt = self.manifest.salt(number);
        file.write_at(0, &end_mark(salt, Position(0), Position(0)))?;
        file.sync()?;
        self.manifest.lengths.push_back(length);
        Ok(Segment { file, number, salt, length })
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
