//! The rows of a bulk load, which a client writes as a server writes a result set.

use bytes::{Buf, BytesMut};
use duologue_engine::BulkRow;
use duologue_governor::reserve;
use duologue_values::{SqlError, Value};

use super::reader::Reader;
use super::table::MAX_COLUMNS;
use super::tokens::{Ended, token};
use super::types::{Framing, WireType};
use super::{DecodeError, Result};

/// Takes the message in pieces of any size, and holds little more than one row of it.
pub struct BulkReader {
    input: BytesMut,
    /// A row that is not whole is tried again only when the input has doubled, so a large one takes linear time.
    retry_from: usize,
    max_row_bytes: usize,
    is_complete: bool,
    columns: Vec<WireType>,
    rows: u64,
}

impl BulkReader {
    pub fn new(max_row_bytes: usize) -> Self {
        let (input, retry_from, is_complete, columns, rows) = Default::default();
        Self { input, retry_from, max_row_bytes, is_complete, columns, rows }
    }

    pub fn push(&mut self, bytes: &[u8], is_last: bool) -> Result<(), SqlError> {
        reserve(bytes.len())?;
        self.input.extend_from_slice(bytes);
        self.is_complete = is_last;
        Ok(())
    }

    pub fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// The next row. `None` until more has been pushed, or at the end.
    pub fn pop(&mut self) -> Result<Option<BulkRow>, SqlError> {
        while !self.input.is_empty() && (self.is_complete || self.input.len() >= self.retry_from) {
            let mut reader = Reader::new(&self.input);
            let fault = match reader.bulk_token(&mut self.columns) {
                Ok(row) => {
                    self.input.advance(self.input.len() - reader.rest().len());
                    (self.retry_from, self.rows) = (0, self.rows + u64::from(row.is_some()));
                    if row.is_some() {
                        return Ok(row);
                    }
                    continue;
                }
                Err(DecodeError::Truncated) if self.input.len() > self.max_row_bytes => {
                    DecodeError::Unsupported("a row that is larger than a remote call may be")
                }
                Err(DecodeError::Truncated) if !self.is_complete => {
                    self.retry_from = (2 * self.input.len()).min(self.max_row_bytes.saturating_add(1));
                    break;
                }
                Err(fault) => fault,
            };
            return Err(fault.in_part(format_args!("row {} of the bulk load", self.rows + 1)));
        }
        Ok(None)
    }
}

impl Reader<'_> {
    fn bulk_token(&mut self, columns: &mut Vec<WireType>) -> Result<Option<BulkRow>> {
        match self.u8()? {
            token::COLUMNS if columns.is_empty() => *columns = self.bulk_columns()?,
            token::ROW if !columns.is_empty() => {
                let cells = columns.iter().map(|&wire| Ok((wire.ty, self.bulk_value(wire)?)));
                return cells.collect::<Result<_>>().map(Some);
            }
            // Drivers differ in the width of its count, so only zeros are expected to be left of it.
            done if done == Ended::Statement as u8 => _ = self.take(8)?,
            0 if !columns.is_empty() => {}
            _ => return Err(DecodeError::Malformed("the type of a token")),
        }
        Ok(None)
    }

    fn bulk_columns(&mut self) -> Result<Vec<WireType>> {
        let count @ 1..=MAX_COLUMNS = self.u16()? else { return Err(DecodeError::Malformed("the number of columns")) };
        let columns = (0..count).map(|_| {
            let (_user_type, _flags, wire) = (self.u32()?, self.u16()?, self.type_info()?);
            if wire.is_legacy_large() {
                let _table = self.us_varchar()?;
            }
            self.b_varchar().map(|_name| wire)
        });
        columns.collect()
    }

    fn bulk_value(&mut self, wire: WireType) -> Result<Value> {
        if wire.is_legacy_large() {
            // In a row, unlike in a parameter, a pointer and a timestamp come first.
            if self.b_varbyte()?.is_empty() {
                return Ok(Value::Null);
            }
            self.take(8)?;
        }
        self.value(wire)
    }
}

impl WireType {
    /// `text`, `ntext` or `image`.
    fn is_legacy_large(self) -> bool {
        self.framing == Framing::Long && self.ty.length().is_some()
    }
}
