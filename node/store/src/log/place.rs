//! Reading records again while the log is in use, which only a member does.

use std::sync::Arc;

use bytes::Bytes;

use super::manifest::{Manifest, segment_name};
use super::record::{HEADER_BYTES, read_segment};
use crate::disk::Disk;
use crate::error::StoreError;
use crate::key::Position;

/// Where a record is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub record: Position,
    pub segment: u64,
    pub offset: u64,
    /// With its header.
    pub length: usize,
}

pub(crate) struct Reader {
    pub(super) disk: Arc<dyn Disk>,
    pub(super) secret: u64,
}

impl Reader {
    /// Gives the payloads, once their checksums are found right.
    pub fn read(&self, places: &[Place]) -> Result<Vec<Bytes>, StoreError> {
        let mut payloads = Vec::with_capacity(places.len());
        for places in places.chunk_by(|one, next| one.segment == next.segment) {
            let (first, last) = (places[0], places[places.len() - 1]);
            let (name, length) = (segment_name(first.segment), (last.offset - first.offset) as usize + last.length);
            let bytes = Bytes::from(self.disk.open(&name)?.read_at(first.offset, length)?);
            for place in places {
                let record = bytes.slice((place.offset - first.offset) as usize..).slice(..place.length);
                let found = read_segment(&record, Manifest::salt_of(self.secret, place.segment)).records;
                if found.first().is_none_or(|found| found.last != place.record) {
                    let detail = format!("the record at byte {} does not match its checksum", place.offset);
                    return Err(StoreError::damaged(self.disk.path().join(name), detail));
                }
                payloads.push(record.slice(HEADER_BYTES..));
            }
        }
        Ok(payloads)
    }
}
