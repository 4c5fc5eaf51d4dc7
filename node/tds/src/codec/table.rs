//! Table-valued parameters: TVP_TYPE_INFO, which holds the rows too.

use duologue_engine::TableArgument;
use duologue_governor::check;
use duologue_values::{SqlType, Value};

use super::reader::Reader;
use super::types::WireType;
use super::{DecodeError, Result};

/// The memory that the tables of one call may take. The size of the message does not bound it: two bytes can stand
/// for a `char(8000)`.
pub(super) const MAX_TABLE_BYTES: usize = 256 << 20;
pub(super) const MAX_COLUMNS: u16 = 1024;
/// In place of the number of columns, for a table that is left to its default.
const NO_METADATA: u16 = 0xFFFF;
/// The flag of a column for which the rows have no values.
const DEFAULT_COLUMN: u16 = 0x0200;

mod token {
    pub const END: u8 = 0x00;
    pub const ROW: u8 = 0x01;
    pub const ORDER_UNIQUE: u8 = 0x10;
    pub const COLUMN_ORDERING: u8 = 0x11;
}

impl Reader<'_> {
    /// Reads what follows the id of the type, and takes the memory that it needs from `room`.
    pub(super) fn table(&mut self, room: &mut usize) -> Result<TableArgument> {
        let (_database, schema, type_name) = (self.b_varchar()?, self.b_varchar()?, self.b_varchar()?);
        let declared = self.table_columns()?;
        let order = self.column_order(declared.len())?;
        let sent: Vec<_> = order.into_iter().filter_map(|place| Some((place, declared[place]?))).collect();
        let mut rows = Vec::new();
        loop {
            check()?;
            match self.u8()? {
                token::END => break,
                token::ROW if !declared.is_empty() => rows.push(self.table_row(declared.len(), &sent, room)?),
                _ => return Err(DecodeError::Malformed("a row of the table")),
            }
        }
        let columns = declared.iter().map(|column| column.map(|wire| wire.ty)).collect();
        Ok(TableArgument { schema, type_name, columns, rows })
    }

    fn table_columns(&mut self) -> Result<Vec<Option<WireType>>> {
        match self.u16()? {
            NO_METADATA => Ok(Vec::new()),
            count @ ..=MAX_COLUMNS => (0..count).map(|_| self.table_column()).collect(),
            _ => Err(DecodeError::Malformed("a table of more than 1024 columns")),
        }
    }

    fn table_column(&mut self) -> Result<Option<WireType>> {
        let (_user_type, flags, wire, _name) = (self.u32()?, self.u16()?, self.type_info()?, self.b_varchar()?);
        Ok(Some(wire).filter(|_| flags & DEFAULT_COLUMN == 0))
    }

    /// The places of the columns, in the order in which each row gives their values.
    fn column_order(&mut self, columns: usize) -> Result<Vec<usize>> {
        let mut order: Vec<_> = (0..columns).collect();
        let mut next = self.u8()?;
        if next == token::ORDER_UNIQUE {
            // A hint that the rows are sorted. Keys are checked whatever it says.
            let count = self.u16()?;
            self.take(3 * usize::from(count))?;
            next = self.u8()?;
        }
        if next == token::COLUMN_ORDERING {
            let given = (0..self.u16()?).map(|_| Ok(usize::from(self.u16()?).wrapping_sub(1)));
            let given = given.collect::<Result<Vec<_>>>()?;
            let mut sorted = given.clone();
            sorted.sort_unstable();
            if sorted != order {
                return Err(DecodeError::Malformed("the order of the table's columns"));
            }
            (order, next) = (given, self.u8()?);
        }
        if next == token::END { Ok(order) } else { Err(DecodeError::Malformed("the description of the table")) }
    }

    fn table_row(&mut self, width: usize, sent: &[(usize, WireType)], room: &mut usize) -> Result<Vec<Value>> {
        let mut row = vec![Value::Null; width];
        let mut size = size_of::<Vec<Value>>() + size_of_val(&row[..]);
        for &(place, wire) in sent {
            let before = self.rest().len();
            row[place] = self.value(wire)?;
            size += match wire.ty {
                SqlType::Char(padded) | SqlType::NChar(padded) | SqlType::Binary(padded) => padded.into(),
                _ => before - self.rest().len(),
            };
        }
        *room = room.checked_sub(size).ok_or(DecodeError::Unsupported("more than 256 MiB of tables in one call"))?;
        Ok(row)
    }
}
