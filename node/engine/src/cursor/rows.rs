//! The rows of an open cursor, and its place among them.

use bytes::Bytes;
use duologue_values::{Result, Value, decode_row, encode_row};

use super::scope::out_of_memory;
use crate::Column;

/// Where FETCH goes.
#[derive(Clone, Copy)]
pub(super) enum Move {
    /// From the first row, which is 1, or back from the last, which is -1.
    Absolute(i64),
    Relative(i64),
}

/// The rows are encoded one after another, so a million conversation handles take about 21 MB.
pub(super) struct KeptRows {
    pub columns: Vec<Column>,
    encoded: Vec<u8>,
    /// Where each row starts in `encoded`, and where the last ends.
    bounds: Vec<u32>,
    max_bytes: usize,
    /// 0 is before the first row, and `count() + 1` after the last.
    position: usize,
}

impl KeptRows {
    pub fn new(columns: Vec<Column>, max_bytes: usize) -> Self {
        Self { columns, encoded: Vec::new(), bounds: vec![0], max_bytes, position: 0 }
    }

    pub fn push(&mut self, row: &[Value]) -> Result<()> {
        encode_row(row, &mut self.encoded);
        self.bounds.push(self.encoded.len().try_into().map_err(|_| out_of_memory())?);
        if self.bytes() > self.max_bytes { Err(out_of_memory()) } else { Ok(()) }
    }

    pub fn shrink(&mut self) {
        self.encoded.shrink_to_fit();
        self.bounds.shrink_to_fit();
    }

    pub fn count(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn bytes(&self) -> usize {
        self.encoded.len() + size_of_val(&*self.bounds)
    }

    /// `None` if the move ends before the first row or after the last.
    pub fn fetch(&mut self, to: Move) -> Result<Option<Vec<Value>>> {
        let after_last = self.count() + 1;
        let (from, distance) = match to {
            Move::Absolute(row @ ..0) => (after_last, row),
            Move::Absolute(row) => (0, row),
            Move::Relative(distance) => (self.position, distance),
        };
        self.position = (from as i64).saturating_add(distance).clamp(0, after_last as i64) as usize;
        if self.position == 0 || self.position == after_last {
            return Ok(None);
        }
        let (start, end) = (self.bounds[self.position - 1] as usize, self.bounds[self.position] as usize);
        // A copy, so that a fetched value does not keep all rows in memory after CLOSE.
        decode_row(&Bytes::copy_from_slice(&self.encoded[start..end])).map(Some)
    }
}

#[cfg(test)]
mod tests {
    use duologue_values::ErrorKind;

    use super::*;

    #[test]
    fn rows_are_compact_and_bounded() {
        let mut rows = KeptRows::new(Vec::new(), 22_000);
        let handle = [Value::from(uuid::Uuid::max())];
        (0..1000).try_for_each(|_| rows.push(&handle)).unwrap();
        assert!((0..1000).try_for_each(|_| rows.push(&handle)).unwrap_err().is(ErrorKind::OutOfMemory));
    }
}
