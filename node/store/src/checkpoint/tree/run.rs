//! A run: tables in key order, no two of which overlap.

use std::collections::HashMap;
use std::ops::Bound;
use std::sync::Arc;

use super::table::Table;
use crate::key::{Key, KeyRange};

pub(super) type Run = Arc<[Piece]>;

/// What a run has of a table.
#[derive(Clone)]
pub(super) struct Piece {
    pub table: Arc<Table>,
    /// The first key that counts, once a merge has taken those before it.
    pub rest: Option<Key>,
}

impl Piece {
    pub fn whole(table: Arc<Table>) -> Self {
        Self { table, rest: None }
    }

    pub fn first(&self) -> &[u8] {
        self.rest.as_deref().unwrap_or(self.table.first())
    }
}

/// The piece that would have `key`.
pub(super) fn covering<'a>(run: &'a [Piece], key: &[u8]) -> Option<&'a Piece> {
    run.get(run.partition_point(|piece| piece.table.last() < key)).filter(|piece| piece.first() <= key)
}

/// The places of the pieces that reach into `range`.
pub(super) fn overlapping(run: &[Piece], range: &KeyRange) -> std::ops::Range<usize> {
    let (lower, upper) = range.bounds();
    let start = run.partition_point(|piece| match lower {
        Bound::Included(lower) => piece.table.last() < lower,
        Bound::Excluded(lower) => piece.table.last() <= lower,
        Bound::Unbounded => false,
    });
    let end = run.partition_point(|piece| match upper {
        Bound::Included(upper) => piece.first() <= upper,
        Bound::Excluded(upper) => piece.first() < upper,
        Bound::Unbounded => true,
    });
    start..end
}

/// Estimates how much some deletions hide in older runs, with no read: each counts as an average entry of each table
/// that may have its key.
pub(super) struct Shadow<'a> {
    older: &'a [Run],
    /// By the table's id.
    hits: HashMap<u64, u64>,
    bytes: u64,
}

impl<'a> Shadow<'a> {
    pub fn over(older: &'a [Run]) -> Self {
        Self { older, hits: HashMap::new(), bytes: 0 }
    }

    /// False if the deletion can hide nothing.
    pub fn cast(&mut self, key: &[u8]) -> bool {
        let mut may_hide = false;
        for Piece { table, .. } in self.older.iter().filter_map(|run| covering(run, key)) {
            let hits = self.hits.entry(table.facts.id).or_default();
            *hits += 1;
            self.bytes += if *hits <= table.entries() { table.entry_bytes() } else { 0 };
            may_hide = true;
        }
        may_hide
    }

    /// Since the last call.
    pub fn take_bytes(&mut self) -> u64 {
        std::mem::take(&mut self.bytes)
    }
}
