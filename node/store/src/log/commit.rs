//! The encoding of commits inside a record: tagged operations, each commit closed by an end tag.

use std::collections::HashMap;

use bytes::Bytes;

use crate::batch::Operation;
use crate::key::Key;

const END: u8 = 0;
const PUT: u8 = 1;
const INSERT: u8 = 2;
const DELETE: u8 = 3;
const TRANSFER: u8 = 4;
/// An insert whose value is that of an earlier operation of the commit.
const INSERT_AGAIN: u8 = 5;
/// A shorter value is not worth looking for.
const LEAST_SHARED_BYTES: usize = 1024;

/// Inserts that share one buffer, as a topic's subscribers do, have it logged once.
pub(crate) fn encode_commit(operations: &[Operation], out: &mut Vec<u8>) {
    let mut logged = HashMap::new();
    for (place, operation) in operations.iter().enumerate() {
        match operation {
            Operation::Insert { key, value }
                if value.len() >= LEAST_SHARED_BYTES
                    && let first = *logged.entry(value.as_ptr_range()).or_insert(place)
                    && first < place =>
            {
                write_fields(out, INSERT_AGAIN, &[key]);
                write_number(out, first);
            }
            Operation::Put { key, value } => write_fields(out, PUT, &[key, value]),
            Operation::Insert { key, value } => write_fields(out, INSERT, &[key, value]),
            Operation::Delete { key } => write_fields(out, DELETE, &[key]),
            Operation::Transfer { from, to, skip, header } => {
                write_fields(out, TRANSFER, &[from, to, header]);
                write_number(out, *skip);
            }
        }
    }
    out.push(END);
}

/// Takes one commit off the front of `input`, or returns `None` if it is malformed.
pub(super) fn decode_commit(input: &mut &[u8]) -> Option<Vec<Operation>> {
    let mut operations = Vec::new();
    loop {
        operations.push(match *input.split_off_first()? {
            END => return Some(operations),
            PUT => Operation::Put { key: read_key(input)?, value: read_value(input)? },
            INSERT => Operation::Insert { key: read_key(input)?, value: read_value(input)? },
            DELETE => Operation::Delete { key: read_key(input)? },
            TRANSFER => Operation::Transfer {
                from: read_key(input)?,
                to: read_key(input)?,
                header: read_value(input)?,
                skip: read_number(input)?,
            },
            INSERT_AGAIN => match (read_key(input)?, operations.get(read_number(input)?)?) {
                (key, Operation::Insert { value, .. }) => Operation::Insert { key, value: value.clone() },
                _ => return None,
            },
            _ => return None,
        });
    }
}

fn write_fields(out: &mut Vec<u8>, tag: u8, fields: &[&[u8]]) {
    out.push(tag);
    for field in fields {
        write_number(out, field.len());
        out.extend_from_slice(field);
    }
}

/// Seven bits to a byte, the lowest first.
fn write_number(out: &mut Vec<u8>, mut number: usize) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn read_number(input: &mut &[u8]) -> Option<usize> {
    let mut number = 0;
    for shift in (0..usize::BITS).step_by(7) {
        let byte = *input.split_off_first()?;
        number |= usize::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

fn read_field<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = read_number(input)?;
    input.split_off(..length)
}

fn read_key(input: &mut &[u8]) -> Option<Key> {
    read_field(input).map(Key::from_slice)
}

/// Copies, so that a small value does not keep a whole segment in memory.
fn read_value(input: &mut &[u8]) -> Option<Bytes> {
    read_field(input).map(Bytes::copy_from_slice)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commit_decodes_whole_or_not_at_all() {
        let key = |length| Key::from_elem(7, length);
        let operations = vec![
            Operation::Put { key: key(1), value: Bytes::new() },
            Operation::Insert { key: key(127), value: vec![0; 128].into() },
            Operation::Delete { key: key(300) },
            Operation::Transfer { from: key(2), to: key(3), skip: usize::MAX, header: vec![1].into() },
        ];
        let mut bytes = Vec::new();
        encode_commit(&operations, &mut bytes);
        assert_eq!(decode_commit(&mut &bytes[..]), Some(operations));
        assert!((0..bytes.len()).all(|length| decode_commit(&mut &bytes[..length]).is_none()));
    }

    #[test]
    fn absurd_lengths_and_unknown_tags_are_malformed() {
        let mut huge = vec![DELETE];
        write_number(&mut huge, usize::MAX);
        for bytes in [&huge[..], &[[DELETE].as_slice(), &[0xFF; 20]].concat(), &[9, END]] {
            assert_eq!(decode_commit(&mut &bytes[..]), None);
        }
    }

    #[test]
    fn a_buffer_that_inserts_share_is_logged_once() {
        let (value, mut bytes) = (Bytes::from(vec![7; 2 * LEAST_SHARED_BYTES]), Vec::new());
        let values = [value.slice(..LEAST_SHARED_BYTES), value.clone(), value.slice(..LEAST_SHARED_BYTES), value];
        let operations = values.map(|value| Operation::Insert { key: Key::from_slice(b"key"), value });
        encode_commit(&operations, &mut bytes);
        assert_eq!(bytes.len() / LEAST_SHARED_BYTES, 3);
        assert_eq!(decode_commit(&mut &bytes[..]).unwrap(), operations);
        assert_eq!(decode_commit(&mut &[INSERT_AGAIN, 1, b'k', 0, END][..]), None);
    }
}
