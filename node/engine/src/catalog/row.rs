//! How a table's rows are stored.

use bytes::Bytes;
use duologue_values::{Result, Value, decode_row, encode_row, sized};

use super::table::{Index, Table};

/// What most values take beside the text or bytes that they hold.
const BYTES_PER_VALUE: usize = 8;

impl Table {
    pub fn key_values<'r>(&self, index: &Index, row: &'r [Value]) -> impl Iterator<Item = &'r Value> {
        index.key.iter().map(move |part| &row[self.place(part.column)])
    }

    /// A dropped column keeps its position, as a NULL.
    pub fn encode(&self, row: &[Value]) -> Result<Bytes> {
        let size = Value::size_of_all(row);
        sized(size, 1, || {
            let (mut bytes, mut position) = (Vec::with_capacity(size + BYTES_PER_VALUE * row.len()), 0);
            for (column, value) in self.columns.iter().zip(row) {
                encode_row((position + 1..column.id.0).map(|_| &Value::Null).chain([value]), &mut bytes);
                position = column.id.0;
            }
            Ok(bytes.into())
        })
    }

    /// A column that was added after the row was written is NULL.
    pub fn decode(&self, stored: &Bytes) -> Result<Vec<Value>> {
        let mut values = decode_row(stored)?;
        if usize::from(self.last_column.0) == self.columns.len() {
            values.resize(self.columns.len(), Value::Null);
            return Ok(values);
        }
        let positions = self.columns.iter().map(|column| usize::from(column.id.0) - 1);
        Ok(positions.map(|position| values.get_mut(position).map(std::mem::take).unwrap_or_default()).collect())
    }
}
