//! Entries in checksummed blocks, as backups store them and snapshots send them.
//!
//! Each block's checksum covers the one before, and an empty block comes last. So a block that is damaged, missing or
//! out of place is noticed, and so is a stream that was cut short.

use bytes::{Buf, BufMut, Bytes};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::error::StoreError;
use crate::key::Key;

/// Of the length before a payload, and of the checksum after it.
pub(crate) const FIELD_BYTES: usize = 8;
/// A block ends with the entry that takes it past this size.
const BLOCK_BYTES: usize = 256 * 1024;

/// The checksum of the blocks so far.
#[derive(Default)]
pub(crate) struct Chain(u64);

impl Chain {
    pub fn seal(&mut self, payload: &[u8]) -> Vec<u8> {
        self.0 = xxh3_64_with_seed(payload, self.0);
        [&(payload.len() as u64).to_le_bytes(), payload, &self.0.to_le_bytes()].concat()
    }

    pub fn verify(&mut self, payload: &[u8], checksum: u64) -> bool {
        self.0 = xxh3_64_with_seed(payload, self.0);
        self.0 == checksum
    }
}

/// Takes one block's worth of `entries`. The payload is empty once they have ended.
pub(crate) fn fill(mut entries: impl Iterator<Item = Result<(Key, Bytes), StoreError>>) -> Result<Vec<u8>, StoreError> {
    let mut payload = Vec::new();
    while payload.len() < BLOCK_BYTES
        && let Some((key, value)) = entries.next().transpose()?
    {
        for field in [&key[..], &value] {
            payload.put_u32_le(field.len().try_into().expect("a commit is shorter than 4 GiB"));
            payload.put_slice(field);
        }
    }
    Ok(payload)
}

/// `None` if the payload is malformed.
pub(crate) fn entries_in(mut payload: Bytes) -> Option<Vec<(Key, Bytes)>> {
    let mut entries = Vec::new();
    while !payload.is_empty() {
        let mut field = || {
            let length = payload.try_get_u32_le().ok()? as usize;
            (length <= payload.len()).then(|| payload.split_to(length))
        };
        entries.push((Key::from_slice(&field()?), field()?));
    }
    Some(entries)
}
