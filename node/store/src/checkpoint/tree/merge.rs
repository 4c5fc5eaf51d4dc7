//! Makes one run of several, a stretch of keys at a time.
//!
//! After each step, the output has all keys below some point and the inputs have only those from there on. That is a
//! sound tree by itself, so a merge can stop anywhere, and needs room only for the tables that it is in the middle of.

use bytes::Bytes;
use lsm_tree::table::Scanner;

use super::run::{Piece, Run};
use super::table::Shelf;
use super::writer::RunWriter;
use crate::checkpoint::KeyChange;
use crate::error::StoreError;
use crate::key::Key;

/// A step also ends when it has read so many times the size of a table, so that checkpoints get their turn.
const TABLES_READ_PER_STEP: u64 = 16;

pub(super) struct Merge {
    /// The place of its oldest input among the tree's runs. The output follows the newest.
    first: usize,
    /// The newest first.
    inputs: Vec<Input>,
}

impl Merge {
    /// Of the runs from `first` on.
    pub fn new(runs: &[Run], first: usize) -> Self {
        let input = |run: &Run| Input { pieces: run.iter().rev().cloned().collect(), open: None };
        Self { first, inputs: runs[first..].iter().rev().map(input).collect() }
    }

    pub fn inputs(&self) -> usize {
        self.inputs.len()
    }

    /// The place after its output.
    pub fn end(&self) -> usize {
        self.first + self.inputs() + 1
    }

    /// Writes about `most_bytes`, and changes `runs` to match. False if that was the last step.
    pub fn step(&mut self, runs: &mut Vec<Run>, shelf: &Shelf, most_bytes: u64) -> Result<bool, StoreError> {
        let (mut writer, mut read) = (RunWriter::new(shelf, &runs[..self.first]), 0);
        while writer.bytes < most_bytes
            && read < TABLES_READ_PER_STEP * shelf.table_bytes
            && let Some((key, newest)) = self.least_key()
        {
            for hidden in self.inputs[newest + 1..].iter_mut().filter(|input| input.key() == Some(&key)) {
                read += hidden.skip()?;
            }
            if self.can_keep_table(newest, shelf) {
                self.inputs[newest].pieces.pop().map_or(Ok(()), |piece| writer.adopt(piece))?;
            } else {
                read += key.len() as u64;
                writer.add(&key, self.inputs[newest].take()?)?;
            }
        }
        let written = writer.finish()?;
        let output: Run = runs[self.end() - 1].iter().cloned().chain(written).collect();
        let has_more = self.least_key().is_some();
        let after = self.inputs.iter().rev().map(Input::rest).chain([output]);
        runs.splice(self.first..self.end(), after.filter(|run| has_more || !run.is_empty()));
        Ok(has_more)
    }

    /// With the newest input that has it.
    fn least_key(&self) -> Option<(Key, usize)> {
        let heads = self.inputs.iter().enumerate().filter_map(|(place, input)| Some((input.key()?, place)));
        heads.min().map(|(key, place)| (Key::from_slice(key), place))
    }

    /// Whether an input is at the start of a table that would come out as it is. Small ones are written again, to join them.
    fn can_keep_table(&self, place: usize, shelf: &Shelf) -> bool {
        let Input { pieces, open: None } = &self.inputs[place] else { return false };
        let Some(Piece { table, rest: None }) = pieces.last() else { return false };
        let mut others = self.inputs.iter().enumerate().filter(|(other, _)| *other != place);
        table.facts.bytes >= shelf.table_bytes / 4
            && (table.deletions() == 0 || self.first > 0)
            && others.all(|(_, other)| other.key().is_none_or(|key| key > table.last()))
    }
}

/// A place in a run. It opens a table only once an entry is asked for.
struct Input {
    /// Those not yet passed, the next one last.
    pieces: Vec<Piece>,
    /// The next entry, and those that follow it in its table.
    open: Option<(KeyChange, Scanner)>,
}

impl Input {
    fn key(&self) -> Option<&[u8]> {
        self.open.as_ref().map(|((key, _), _)| &key[..]).or_else(|| self.pieces.last().map(Piece::first))
    }

    fn take(&mut self) -> Result<Option<Bytes>, StoreError> {
        let Some(piece) = self.pieces.last() else { return Ok(None) };
        let (head, mut scanner) = match self.open.take() {
            Some((head, scanner)) => (Some(head), scanner),
            None => (None, piece.table.scan()?),
        };
        let mut find = |is_wanted: &dyn Fn(&[u8]) -> bool| {
            let mut entries = scanner.by_ref().map(|entry| piece.table.decode(entry));
            entries.find(|entry| entry.as_ref().map_or(true, |(key, _)| is_wanted(key))).transpose()
        };
        let head = if head.is_some() { head } else { find(&|key| key >= piece.first())? };
        let (key, value) = head.expect("a piece starts at a key of its table");
        // What lies between are older versions of the key, in a table of format 1.
        match find(&|next| next > &key[..])? {
            Some(next) => self.open = Some((next, scanner)),
            None => drop(self.pieces.pop()),
        }
        Ok(value)
    }

    /// Gives the bytes that it has read.
    fn skip(&mut self) -> Result<u64, StoreError> {
        if self.pieces.pop_if(|piece| piece.table.entries() == 1).is_some() {
            return Ok(0);
        }
        Ok(self.take()?.map_or(0, |value| value.len() as u64))
    }

    fn rest(&self) -> Run {
        let mut pieces: Vec<_> = self.pieces.iter().rev().cloned().collect();
        if let Some(((key, _), _)) = &self.open {
            pieces[0].rest = Some(key.clone());
        }
        pieces.into()
    }
}
