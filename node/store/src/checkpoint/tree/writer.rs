//! Writes entries as the tables of a run.

use bytes::Bytes;
use lsm_tree::CompressionType;

use super::run::{Piece, Run, Shadow};
use super::table::{NewTable, Shelf};
use crate::error::StoreError;

pub(super) struct RunWriter<'a> {
    shelf: &'a Shelf,
    shadow: Shadow<'a>,
    open: Option<NewTable>,
    pieces: Vec<Piece>,
    /// Of the keys and values written so far.
    pub bytes: u64,
}

impl<'a> RunWriter<'a> {
    pub fn new(shelf: &'a Shelf, older: &'a [Run]) -> Self {
        Self { shelf, shadow: Shadow::over(older), open: None, pieces: Vec::new(), bytes: 0 }
    }

    /// Keys must come in order. A deletion that can hide nothing is left out.
    pub fn add(&mut self, key: &[u8], value: Option<Bytes>) -> Result<(), StoreError> {
        if value.is_none() && !self.shadow.cast(key) {
            return Ok(());
        }
        let bytes = (key.len() + value.as_ref().map_or(0, Bytes::len)) as u64;
        // In a table of its own, it is never written again, and never read for the sake of a neighbour.
        let is_large = bytes >= self.shelf.table_bytes / 2;
        if is_large {
            self.cut()?;
        }
        let table = match &mut self.open {
            Some(table) => table,
            none => {
                none.insert(self.shelf.create(if is_large { CompressionType::None } else { CompressionType::Lz4 })?)
            }
        };
        table.add(key, value)?;
        table.facts.hides += self.shadow.take_bytes();
        self.bytes += bytes;
        if is_large || table.facts.bytes >= self.shelf.table_bytes { self.cut() } else { Ok(()) }
    }

    /// Takes a table into the run as it is.
    pub fn adopt(&mut self, piece: Piece) -> Result<(), StoreError> {
        self.cut().map(|()| self.pieces.push(piece))
    }

    pub fn finish(mut self) -> Result<Vec<Piece>, StoreError> {
        self.cut().map(|()| self.pieces)
    }

    fn cut(&mut self) -> Result<(), StoreError> {
        let table = self.open.take().map(|table| table.finish(self.shelf)).transpose()?;
        self.pieces.extend(table.map(Piece::whole));
        Ok(())
    }
}
