//! The engine of a real data directory: sorted runs of tables, of which the newest that has a key counts.
//!
//! A checkpoint adds a run, and a merge makes one of several. Either takes effect when the manifest is replaced. The
//! tables are lsm-tree's. Its own merges need as much free space as they write, which a full disk cannot give, so these
//! go through the keys in steps and let go of each table that they have passed.

mod format1;
mod manifest;
mod merge;
mod policy;
mod run;
mod table;
mod view;
mod writer;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Change, Engine, EngineView};
use crate::disk::{Disk, RealDisk};
use crate::error::StoreError;
use crate::key::{Key, Position};
use crate::options::Options;
use bytes::Bytes;
use manifest::Manifest;
use merge::Merge;
use policy::Weight;
use run::{Piece, Run, Shadow};
use table::{Shelf, Table};
use view::{ReadPace, View};
use writer::RunWriter;

pub(crate) use format1::{clear_format_1, convert_format_1};

const TABLES: &str = "tables";
/// Checkpoints wait while there are so many runs, besides those of the oldest merge that is under way.
const MOST_RUNS: usize = 12;
/// A step of a merge writes at most so many tables, and half of the free space.
const TABLES_PER_STEP: u64 = 4;
/// With less, a step would spend more on its manifest than it can free.
const LEAST_STEP_BYTES: u64 = 32 << 10;

pub struct Tree {
    folder: RealDisk,
    shelf: Shelf,
    position: Position,
    /// The oldest first. Those of a merge may be empty.
    runs: Vec<Run>,
    /// Each works on newer runs than the one before it, which rests meanwhile.
    merges: Vec<Merge>,
    reclaiming: Reclaiming,
    /// Out of the manifest, and deleted once no view has them.
    replaced: Vec<Arc<Table>>,
    /// The run that a snapshot is written to. Until the manifest has it, a start removes it.
    staged: Vec<Piece>,
    pace: Arc<ReadPace>,
}

#[derive(Clone, Copy, PartialEq)]
enum Reclaiming {
    No,
    Ordered,
    UnderWay,
}

impl Tree {
    /// Makes an empty one in the folder `path`.
    pub fn create(path: &Path) -> Result<(), StoreError> {
        fs::create_dir_all(path.join(TABLES)).map_err(|error| StoreError::io("create", path, error))?;
        Manifest::default().save(&RealDisk::new(path))
    }

    pub fn open(path: PathBuf, options: &Options) -> Result<Self, StoreError> {
        let (shelf, folder) = (Shelf::new(path.join(TABLES), options), RealDisk::new(path));
        // A killed process may have left a rename that a power cut would still undo.
        folder.sync_directory()?;
        let manifest = Manifest::load(&folder)?;
        let runs = manifest.open_runs(&shelf)?;
        let (merges, replaced, staged, pace) = Default::default();
        let tree = Self {
            folder,
            shelf,
            position: manifest.position,
            runs,
            merges,
            reclaiming: Reclaiming::No,
            replaced,
            staged,
            pace,
        };
        tree.remove_unlisted().map(|()| tree)
    }

    /// Reads every table in full.
    pub fn verify(&self) -> Result<(), StoreError> {
        self.tables().try_for_each(|table| table.verify())
    }

    fn tables(&self) -> impl Iterator<Item = &Arc<Table>> {
        self.runs.iter().flat_map(|run| run.iter()).map(|piece| &piece.table)
    }

    fn remove_unlisted(&self) -> Result<(), StoreError> {
        let staged = self.staged.iter().map(|piece| &piece.table);
        self.shelf.remove_all_but(self.tables().chain(&self.replaced).chain(staged))
    }

    /// Makes `runs` the tree, durably.
    fn publish(&mut self, runs: Vec<Run>, position: Position) -> Result<(), StoreError> {
        Manifest::of(&runs, position).save(&self.folder)?;
        let old = std::mem::replace(&mut self.runs, runs);
        self.position = position;
        let kept: std::collections::HashSet<_> = self.tables().map(|table| table.facts.id).collect();
        for Piece { table, .. } in old.iter().flat_map(|run| run.iter()) {
            if !kept.contains(&table.facts.id) {
                table.mark_replaced();
                self.replaced.push(table.clone());
            }
        }
        Ok(())
    }

    /// A full disk leaves the tree as it was, so the work can be tried again.
    fn undoing_if_full<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T, StoreError>) -> Result<T, StoreError> {
        let outcome = work(self);
        if let Err(StoreError::Full { .. }) = outcome {
            self.give_up_merges();
            self.remove_unlisted()?;
        }
        outcome
    }

    /// What they have written so far stays, as runs like any other.
    fn give_up_merges(&mut self) {
        self.merges.clear();
        self.runs.retain(|run| !run.is_empty());
        self.reclaiming = Reclaiming::No;
    }

    fn begin_merge_if_due(&mut self) {
        let first_free = self.merges.last().map_or(0, Merge::end);
        let weights: Vec<_> = self.runs[first_free..].iter().map(Weight::of).collect();
        let first = match self.reclaiming {
            _ if !self.merges.is_empty() => policy::first_of_tier(&weights),
            Reclaiming::Ordered if policy::can_shrink(&weights) => {
                self.reclaiming = Reclaiming::UnderWay;
                Some(0)
            }
            _ => {
                self.reclaiming = Reclaiming::No;
                policy::is_mostly_hidden(&weights, self.shelf.table_bytes)
                    .then_some(0)
                    .or(policy::first_of_tier(&weights))
            }
        };
        if let Some(first) = first {
            self.merges.push(Merge::new(&self.runs, first_free + first));
            self.runs.push(Run::default());
        }
    }
}

impl Engine for Tree {
    fn path(&self) -> &Path {
        self.folder.path()
    }

    fn position(&self) -> Result<Position, StoreError> {
        Ok(self.position)
    }

    fn view(&self) -> Arc<dyn EngineView> {
        Arc::new(View::new(&self.runs, self.pace.clone()))
    }

    fn checkpoint(
        &mut self,
        changes: &mut dyn Iterator<Item = Change<'_>>,
        position: Position,
    ) -> Result<(), StoreError> {
        self.undoing_if_full(|tree| {
            let mut writer = RunWriter::new(&tree.shelf, &tree.runs);
            for (key, value) in changes {
                writer.add(key, value.cloned())?;
            }
            let run = Some(Run::from(writer.finish()?)).filter(|run| !run.is_empty());
            tree.publish(tree.runs.iter().cloned().chain(run).collect(), position)
        })
    }

    fn is_deep(&self) -> bool {
        self.merges
            .first()
            .is_some_and(|oldest| self.runs.len() - oldest.inputs() >= MOST_RUNS && self.merges.len() > 1)
    }

    fn compact(&mut self, room: u64) -> Result<bool, StoreError> {
        self.begin_merge_if_due();
        let most_bytes = (TABLES_PER_STEP * self.shelf.table_bytes).min(room / 2);
        if most_bytes < LEAST_STEP_BYTES.min(self.shelf.table_bytes) {
            self.give_up_merges();
        }
        let Some(mut merge) = self.merges.pop() else { return Ok(false) };
        self.undoing_if_full(|tree| {
            let mut runs = tree.runs.clone();
            if merge.step(&mut runs, &tree.shelf, most_bytes)? {
                tree.merges.push(merge);
            }
            tree.publish(runs, tree.position).map(|()| true)
        })
    }

    fn is_worth_reclaiming(&self, deleted: &mut dyn Iterator<Item = &[u8]>) -> bool {
        let weights: Vec<_> = self.runs.iter().map(Weight::of).collect();
        policy::is_worth_reclaiming(&weights, self.shelf.table_bytes, || {
            let mut shadow = Shadow::over(&self.runs);
            deleted.for_each(|key| _ = shadow.cast(key));
            shadow.take_bytes()
        })
    }

    fn order_reclaim(&mut self) {
        self.reclaiming = Reclaiming::Ordered;
    }

    fn is_reclaiming(&self) -> bool {
        self.reclaiming == Reclaiming::Ordered || (self.reclaiming == Reclaiming::UnderWay && !self.merges.is_empty())
    }

    fn free_replaced(&mut self) {
        self.replaced.extract_if(.., |table| Arc::strong_count(table) == 1).for_each(|table| table.delete_on_drop());
    }

    fn stage(&mut self, entries: Vec<(Key, Bytes)>) -> Result<(), StoreError> {
        self.undoing_if_full(|tree| {
            let mut writer = RunWriter::new(&tree.shelf, &[]);
            entries.into_iter().try_for_each(|(key, value)| writer.add(&key, Some(value)))?;
            writer.finish().map(|pieces| tree.staged.extend(pieces))
        })
    }

    fn adopt_staged(&mut self, position: Position) -> Result<(), StoreError> {
        self.give_up_merges();
        let run = Some(Run::from(self.staged.clone())).filter(|run| !run.is_empty());
        self.publish(run.into_iter().collect(), position).map(|()| self.staged.clear())
    }

    fn discard_staged(&mut self) {
        self.staged.drain(..).for_each(|piece| piece.table.delete_on_drop());
    }
}

#[cfg(test)]
mod tests;
