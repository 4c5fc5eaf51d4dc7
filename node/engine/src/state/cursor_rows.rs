//! The rows of an open cursor, and its place among them.

use bytes::Bytes;
use duologue_governor::sized;
use duologue_values::{Result, Value, decode_row, encode_row};

use crate::output::Column;

/// Where FETCH goes.
#[derive(Clone, Copy)]
pub(crate) enum Move {
    /// From the first row, which is 1, or back from the last, which is -1.
    Absolute(i64),
    Relative(i64),
}

/// The rows are encoded one after another, so a million conversation handles take about 25 MB.
pub(crate) struct KeptRows {
    pub columns: Vec<Column>,
    encoded: Vec<u8>,
    /// Where each row starts in `encoded`, and where the last ends.
    bounds: Vec<usize>,
    /// 0 is before the first row, and `count() + 1` after the last.
    position: usize,
}

impl KeptRows {
    pub fn new(columns: Vec<Column>) -> Self {
        Self { columns, encoded: Vec::new(), bounds: vec![0], position: 0 }
    }

    pub fn push(&mut self, row: &[Value]) -> Result<()> {
        let size = Value::size_of_all(row);
        sized(size, size, || encode_row(row, &mut self.encoded))?;
        self.bounds.push(self.encoded.len());
        Ok(())
    }

    pub fn shrink(&mut self) {
        self.encoded.shrink_to_fit();
        self.bounds.shrink_to_fit();
    }

    pub fn count(&self) -> usize {
        self.bounds.len() - 1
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
        let (start, end) = (self.bounds[self.position - 1], self.bounds[self.position]);
        // A copy, so that a fetched value does not keep all rows in memory after CLOSE.
        decode_row(&sized(end - start, end - start, || Bytes::copy_from_slice(&self.encoded[start..end]))?).map(Some)
    }
}
