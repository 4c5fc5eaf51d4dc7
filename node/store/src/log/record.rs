//! The format of records, and the reader of a segment: pure functions over bytes.

use bytes::{Buf, BufMut};

use super::commit::decode_commit;
use crate::key::Position;

pub(crate) const HEADER_BYTES: usize = 40;
/// Headers start at multiples of this, which shortens the search for them.
const ALIGNMENT: usize = 8;

/// Opens a record or, with a length of 0, marks the end of a segment's records.
#[derive(Clone, Copy)]
struct Header {
    /// The last position that was durable when this was written.
    durable: Position,
    /// The last position in this record or, for an end mark, in the record before it.
    last: Position,
    length: u64,
    payload_checksum: u32,
}

impl Header {
    fn encode(self, salt: u64) -> [u8; HEADER_BYTES] {
        let mut bytes = [0; HEADER_BYTES];
        let (fields, checksum) = bytes.split_at_mut(HEADER_BYTES - 4);
        let mut out = &mut *fields;
        for field in [salt, self.durable.0, self.last.0, self.length] {
            out.put_u64_le(field);
        }
        out.put_u32_le(self.payload_checksum);
        checksum.copy_from_slice(&crc32fast::hash(fields).to_le_bytes());
        bytes
    }

    fn decode(segment: &[u8], offset: usize, salt: u64) -> Option<Self> {
        let (fields, checksum) = segment.get(offset..)?.first_chunk::<HEADER_BYTES>()?.split_last_chunk()?;
        let mut input = fields.strip_prefix(&salt.to_le_bytes())?;
        (crc32fast::hash(fields) == u32::from_le_bytes(*checksum)).then(|| Self {
            durable: Position(input.get_u64_le()),
            last: Position(input.get_u64_le()),
            length: input.get_u64_le(),
            payload_checksum: input.get_u32_le(),
        })
    }
}

pub(super) fn end_mark(salt: u64, durable: Position, last: Position) -> [u8; HEADER_BYTES] {
    Header { durable, last, length: 0, payload_checksum: 0 }.encode(salt)
}

/// The bytes that [`seal`] makes of a buffer of this length.
pub(super) fn sealed_length(buffer_length: usize) -> usize {
    buffer_length.next_multiple_of(ALIGNMENT) + HEADER_BYTES
}

/// Turns room for a header, followed by commits, into a record and its end mark.
pub(super) fn seal(buffer: &mut Vec<u8>, salt: u64, durable: Position, last: Position) {
    let (room, payload) = buffer.split_at_mut(HEADER_BYTES);
    let header = Header { durable, last, length: payload.len() as u64, payload_checksum: crc32fast::hash(payload) };
    room.copy_from_slice(&header.encode(salt));
    buffer.resize(buffer.len().next_multiple_of(ALIGNMENT), 0);
    buffer.extend_from_slice(&end_mark(salt, durable, last));
}

/// The commits of one sync: those after `durable`, up to `last`.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    /// Where its header starts in the segment.
    pub offset: usize,
    pub durable: Position,
    pub last: Position,
    pub payload: &'a [u8],
}

impl Record<'_> {
    /// Whether the payload holds exactly the commits that the header counts.
    pub fn is_well_formed(&self) -> bool {
        let mut input = self.payload;
        (self.durable.0..self.last.0).all(|_| decode_commit(&mut input).is_some()) && input.is_empty()
    }
}

/// What follows the last whole record of a segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Its end mark.
    Marked,
    /// Anything else. `proven_durable` is the highest position that a header from there on calls durable.
    Broken { proven_durable: Position },
}

/// What can be read of a segment.
#[derive(Debug)]
pub struct SegmentContents<'a> {
    /// The whole records at its start.
    pub records: Vec<Record<'a>>,
    /// The offset just past them.
    pub end: usize,
    pub ending: Ending,
}

/// Reads a segment. Headers with another salt are left from the file's earlier use, or are part of a value.
pub fn read_segment(segment: &[u8], salt: u64) -> SegmentContents<'_> {
    let mut records: Vec<Record> = Vec::new();
    let mut offset = 0;
    while let Some(header) = Header::decode(segment, offset, salt) {
        if header.length == 0 && records.last().is_none_or(|record| record.last == header.last) {
            return SegmentContents { records, end: offset, ending: Ending::Marked };
        }
        let Some(payload) = checked_payload(&segment[offset + HEADER_BYTES..], header) else { break };
        records.push(Record { offset, durable: header.durable, last: header.last, payload });
        offset += HEADER_BYTES + payload.len().next_multiple_of(ALIGNMENT);
    }
    let later_headers = (offset..segment.len()).step_by(ALIGNMENT).filter_map(|at| Header::decode(segment, at, salt));
    let proven_durable = later_headers.map(|header| header.durable).max().unwrap_or_default();
    SegmentContents { records, end: offset, ending: Ending::Broken { proven_durable } }
}

fn checked_payload(rest: &[u8], header: Header) -> Option<&[u8]> {
    let payload = rest.get(..usize::try_from(header.length).ok()?)?;
    (!payload.is_empty() && crc32fast::hash(payload) == header.payload_checksum).then_some(payload)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SALT: u64 = 0x0123_4567_89AB_CDEF;

    /// A segment of records that each hold one empty commit, and the offset of each.
    fn segment(records: u64) -> (Vec<u8>, Vec<usize>) {
        let (mut bytes, mut offsets) = (Vec::new(), Vec::new());
        for durable in 0..records {
            let mut record = vec![0; HEADER_BYTES + 1];
            seal(&mut record, SALT, Position(durable), Position(durable + 1));
            bytes.truncate(bytes.len().saturating_sub(HEADER_BYTES));
            offsets.push(bytes.len());
            bytes.extend(record);
        }
        (bytes, offsets)
    }

    #[test]
    fn the_layout_on_disk_is_fixed() {
        let (bytes, _) = segment(1);
        assert_eq!(bytes[..32], [SALT, 0, 1, 1].map(u64::to_le_bytes).concat());
        assert_eq!(bytes[32..36], 0xD202_EF8D_u32.to_le_bytes());
        assert_eq!(bytes[48..80], [SALT, 0, 1, 0].map(u64::to_le_bytes).concat());
        assert_eq!(bytes.len(), sealed_length(HEADER_BYTES + 1));
    }

    #[test]
    fn later_headers_prove_all_but_the_last_record_durable() {
        let (whole, offsets) = segment(3);
        assert_eq!(read_segment(&whole, SALT).ending, Ending::Marked);
        for (index, offset) in offsets.into_iter().enumerate() {
            let mut bytes = whole.clone();
            bytes[offset..][..HEADER_BYTES].fill(0);
            let contents = read_segment(&bytes, SALT);
            assert_eq!((contents.records.len(), contents.end), (index, offset));
            assert_eq!(contents.ending, Ending::Broken { proven_durable: Position(2) });
        }
    }
}
