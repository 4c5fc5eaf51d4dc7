//! What a server says of a result's columns: COLMETADATA, and in browse mode TABNAME and COLINFO.

use std::sync::Arc;

use bytes::BufMut;
use duologue_engine::{BaseTable, Column, Provenance};

use super::tokens::token;
use super::types::WireType;
use super::writer::Writer;

pub(super) mod flag {
    pub const NULLABLE: u16 = 0x0001;
    pub const MAYBE_UPDATABLE: u16 = 0x0008;
    pub const IDENTITY: u16 = 0x0010;
    pub const COMPUTED: u16 = 0x0020;
    pub const HIDDEN: u16 = 0x2000;
    pub const KEY: u16 = 0x4000;
}

/// Those of COLINFO.
mod status {
    pub const EXPRESSION: u8 = 0x04;
    pub const KEY: u8 = 0x08;
    pub const HIDDEN: u8 = 0x10;
    pub const RENAMED: u8 = 0x20;
}

/// The user type by which drivers tell a `rowversion` from other bytes.
const ROW_VERSION: u32 = 0x50;

/// So many tables, with the longest names, fit a token's length. Columns are numbered in one byte.
const MOST_BROWSED_TABLES: usize = 64;
const MOST_BROWSED_COLUMNS: usize = 250;

impl Writer {
    /// At most `u16::MAX - 1` columns. Gives the forms that their values must take.
    pub fn columns(&mut self, columns: &[Column], forms: &mut Vec<WireType>) {
        self.tail.put_u8(token::COLUMNS);
        self.tail.put_u16_le(columns.len() as u16);
        for column in columns {
            let wire = if column.nullable { WireType::of(column.ty) } else { WireType::never_null(column.ty) };
            self.tail.put_u32_le(if column.provenance == Provenance::RowVersion { ROW_VERSION } else { 0 });
            self.tail.put_u16_le(flags(column));
            self.type_info(wire);
            self.b_varchar(&column.name);
            forms.push(wire);
        }
        if columns.iter().any(|column| column.base.is_some()) {
            self.bases(columns);
        }
    }

    fn bases(&mut self, columns: &[Column]) {
        let mut tables: Vec<&Arc<BaseTable>> = Vec::new();
        for base in columns.iter().filter_map(|column| column.base.as_ref()) {
            if !tables.iter().any(|known| Arc::ptr_eq(known, &base.table)) {
                tables.push(&base.table);
            }
        }
        if tables.len() > MOST_BROWSED_TABLES || columns.len() > MOST_BROWSED_COLUMNS {
            return;
        }
        self.with_length(token::TABLE_NAMES, |out| {
            for table in &tables {
                let owners = table.owners.iter().flat_map(|(database, schema)| [database, schema]);
                let parts: Vec<_> = owners.chain([&table.name]).collect();
                out.tail.put_u8(parts.len() as u8);
                parts.into_iter().for_each(|part| out.counted(|out| out.utf16(part, 128)));
            }
        });
        self.with_length(token::COLUMN_ORIGINS, |out| {
            for (number, column) in (1..).zip(columns) {
                let Some(base) = &column.base else {
                    out.raw(&[number, 0, status::EXPRESSION]);
                    continue;
                };
                let table = tables.iter().take_while(|known| !Arc::ptr_eq(known, &base.table)).count() + 1;
                let is_renamed = base.name != column.name;
                let status = (status::KEY * u8::from(base.is_key))
                    | (status::HIDDEN * u8::from(base.is_hidden))
                    | (status::RENAMED * u8::from(is_renamed));
                out.raw(&[number, table as u8, status]);
                if is_renamed {
                    out.b_varchar(&base.name);
                }
            }
        });
    }
}

fn flags(column: &Column) -> u16 {
    let provenance = match column.provenance {
        Provenance::Column => flag::MAYBE_UPDATABLE,
        Provenance::Identity => flag::IDENTITY,
        Provenance::Computed => flag::COMPUTED,
        Provenance::RowVersion => 0,
    };
    let browsed = |base: &duologue_engine::BaseColumn| {
        (flag::KEY * u16::from(base.is_key)) | (flag::HIDDEN * u16::from(base.is_hidden))
    };
    provenance | (flag::NULLABLE * u16::from(column.nullable)) | column.base.as_ref().map_or(0, browsed)
}
