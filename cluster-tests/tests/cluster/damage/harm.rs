//! What a disk or a careless hand can do to one file.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use duologue_store::log::read_segment;
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::specimen::{LEAST_TRANSACTION_BYTES, entries};

/// Much of a file's structure lies this close to its end: a table's trailer, or a segment's last record.
const END_BYTES: usize = 200;
const END_MARK_BYTES: usize = 40;

#[derive(Debug)]
pub struct Harm {
    /// Within the data directory.
    pub path: PathBuf,
    kind: Kind,
    is_in_last_segment: bool,
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    FlipBit { offset: usize, bit: u8 },
    ZeroBlock { offset: usize, length: usize },
    Truncate { length: usize },
    Remove,
}

impl Harm {
    pub fn choose(data: &Path, rng: &mut StdRng) -> Result<Self> {
        let entries = entries(data)?;
        let contents = |path: &Path| fs::read(data.join(path)).unwrap_or_default();
        let last_segment = entries.iter().rfind(|path| records_end(path, &contents(path)).is_some_and(|end| end > 0));
        let path = if rng.random_ratio(1, 5) { last_segment } else { entries.choose(rng) }.context("no file")?;

        let bytes = contents(path);
        let used = records_end(path, &bytes).map_or(bytes.len(), |end| end + END_MARK_BYTES);
        let kind = if used == 0 { Kind::Remove } else { Kind::choose(used, rng) };
        Ok(Self { path: path.clone(), kind, is_in_last_segment: Some(path) == last_segment })
    }

    pub fn apply(&self, data: &Path) -> Result<()> {
        let path = data.join(&self.path);
        let change = |edit: &dyn Fn(&mut Vec<u8>)| {
            let mut bytes = fs::read(&path)?;
            edit(&mut bytes);
            fs::write(&path, bytes)
        };
        Ok(match self.kind {
            Kind::FlipBit { offset, bit } => change(&|bytes| bytes[offset] ^= 1 << bit),
            Kind::ZeroBlock { offset, length } => {
                change(&|bytes| bytes[offset..].iter_mut().take(length).for_each(|byte| *byte = 0))
            }
            Kind::Truncate { length } => change(&|bytes| bytes.truncate(length)),
            Kind::Remove if path.is_dir() => fs::remove_dir_all(&path),
            Kind::Remove => fs::remove_file(&path),
        }?)
    }

    /// How many of the last transactions it can have wiped out, leaving what looks like a torn record.
    pub fn last_transactions_touched(&self) -> u64 {
        match self.kind {
            Kind::FlipBit { .. } if self.is_in_last_segment => 1,
            Kind::ZeroBlock { length, .. } if self.is_in_last_segment => 1 + (length / LEAST_TRANSACTION_BYTES) as u64,
            _ => 0,
        }
    }
}

impl Kind {
    fn choose(used: usize, rng: &mut StdRng) -> Self {
        let first = if rng.random() { used.saturating_sub(END_BYTES) } else { 0 };
        let offset = rng.random_range(first..used);
        let length = if rng.random() { 512 } else { 4096 };
        match rng.random_range(0..8) {
            0 => Self::Remove,
            1 => Self::Truncate { length: offset },
            2 | 3 => Self::ZeroBlock { offset: offset - offset % length, length },
            _ => Self::FlipBit { offset, bit: rng.random_range(0..8) },
        }
    }
}

/// Where the records end, if the file is a segment of the log.
fn records_end(path: &Path, bytes: &[u8]) -> Option<usize> {
    let salt = u64::from_le_bytes(*bytes.first_chunk()?);
    (path.extension()? == "log").then(|| read_segment(bytes, salt).end)
}
