//! The list of the tree's tables. Without it a table means nothing.

use bytes::{Buf, BufMut};

use super::run::{Piece, Run};
use super::table::{Facts, Shelf};
use crate::disk::{Disk, load_checked, save_checked};
use crate::error::StoreError;
use crate::key::{Key, Position};

const MANIFEST: &str = "MANIFEST";

#[derive(Default)]
pub(super) struct Manifest {
    /// Of the last checkpoint.
    pub position: Position,
    /// The oldest first. With each table goes the first key that counts, or an empty one if all do.
    pub runs: Vec<Vec<(Facts, Key)>>,
}

impl Manifest {
    pub fn of(runs: &[Run], position: Position) -> Self {
        let entry = |piece: &Piece| (piece.table.facts, piece.rest.clone().unwrap_or_default());
        let runs = runs.iter().filter(|run| !run.is_empty());
        Self { position, runs: runs.map(|run| run.iter().map(entry).collect()).collect() }
    }

    pub fn open_runs(&self, shelf: &Shelf) -> Result<Vec<Run>, StoreError> {
        let open = |(facts, rest): &(Facts, Key)| {
            Ok(Piece { table: shelf.open(*facts)?, rest: (!rest.is_empty()).then(|| rest.clone()) })
        };
        self.runs.iter().map(|run| run.iter().map(open).collect()).collect()
    }

    pub fn load(folder: &dyn Disk) -> Result<Self, StoreError> {
        load_checked(folder, MANIFEST, Self::decode)
    }

    pub fn save(&self, folder: &dyn Disk) -> Result<(), StoreError> {
        let mut bytes = self.position.0.to_le_bytes().to_vec();
        for run in &self.runs {
            bytes.put_u32_le(run.len() as u32);
            for (facts, rest) in run {
                bytes.put_u64_le(facts.id);
                bytes.put_u128_le(facts.checksum);
                bytes.put_u64_le(facts.bytes);
                bytes.put_u64_le(facts.hides);
                bytes.put_u16_le(rest.len() as u16);
                bytes.put_slice(rest);
            }
        }
        save_checked(folder, MANIFEST, bytes)
    }

    fn decode(mut input: &[u8]) -> Option<Self> {
        let mut manifest = Self { position: Position(input.try_get_u64_le().ok()?), runs: Vec::new() };
        while let Ok(tables) = input.try_get_u32_le() {
            let table = |_| {
                let mut fields = input.split_off(..8 + 16 + 8 + 8 + 2)?;
                let (id, checksum) = (fields.get_u64_le(), fields.get_u128_le());
                let facts = Facts { id, checksum, bytes: fields.get_u64_le(), hides: fields.get_u64_le() };
                Some((facts, Key::from_slice(input.split_off(..usize::from(fields.get_u16_le()))?)))
            };
            manifest.runs.push((0..tables).map(table).collect::<Option<_>>()?);
        }
        Some(manifest)
    }
}
