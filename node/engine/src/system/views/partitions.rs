//! The views of how large each table and queue is. No total is stored, so they count.
//!
//! A page is 8 KiB of rows, or of message bodies, as they are before the store compresses them.

use duologue_governor::check;
use duologue_values::SqlType::{BigInt, Int, TinyInt};
use duologue_values::{Result, Value};

use super::constraints::indexes;
use super::objects::parts;
use super::{DESCRIPTION, SystemView, ViewRequest, view};
use crate::catalog::errors::Numbered;
use crate::catalog::table::Index;
use crate::query::context::Context;
use crate::system::objects::{BrokerRows, ListedObject};

pub(super) const VIEWS: &[SystemView] = &[
    view! { "sys"."partitions", for partition in partitions;
        partition_id: BigInt => partition.id();
        object_id: Int, entry_id => partition.object;
        index_id: Int => partition.index;
        partition_number: Int => 1;
        hobt_id: BigInt => partition.id();
        rows: BigInt, nullable => partition.rows;
        filestream_filegroup_id: Int => 0;
        data_compression: TinyInt => 0;
        data_compression_desc: DESCRIPTION, nullable => "NONE";
    },
    view! { "sys"."dm_db_partition_stats", for partition in partitions;
        partition_id: BigInt, nullable => partition.id();
        object_id: Int, entry_id => partition.object;
        index_id: Int => partition.index;
        partition_number: Int => 1;
        in_row_data_page_count: BigInt, nullable => partition.pages();
        in_row_used_page_count: BigInt, nullable => partition.pages();
        in_row_reserved_page_count: BigInt, nullable => partition.pages();
        lob_used_page_count: BigInt, nullable => 0;
        lob_reserved_page_count: BigInt, nullable => 0;
        row_overflow_used_page_count: BigInt, nullable => 0;
        row_overflow_reserved_page_count: BigInt, nullable => 0;
        used_page_count: BigInt, nullable => partition.pages();
        reserved_page_count: BigInt, nullable => partition.pages();
        row_count: BigInt, nullable => partition.rows;
    },
    view! { "sys"."allocation_units", for partition in partitions;
        allocation_unit_id: BigInt => partition.id();
        type: TinyInt => 1;
        type_desc: DESCRIPTION, nullable => "IN_ROW_DATA";
        container_id: BigInt => partition.id();
        data_space_id: Int, nullable => 1;
        total_pages: BigInt => partition.pages();
        used_pages: BigInt => partition.pages();
        data_pages: BigInt => partition.pages();
    },
];

struct Partition {
    object: i32,
    index: u16,
    rows: i64,
    bytes: usize,
}

impl Partition {
    fn id(&self) -> i64 {
        partition_id(self.object, self.index)
    }

    fn pages(&self) -> i64 {
        self.bytes.div_ceil(8 << 10) as i64
    }
}

pub(super) fn partition_id(object: i32, index: u16) -> i64 {
    i64::from(object.cast_unsigned()) << 16 | i64::from(index)
}

/// The bytes of each row.
type Sizes = Box<dyn Iterator<Item = Result<usize>>>;

fn partitions(cx: &mut Context<'_>, request: &ViewRequest) -> Result<Vec<Partition>> {
    let wanted = request.wanted("index_id").and_then(Value::as_int);
    let mut partitions = Vec::new();
    for (entry, index) in parts(indexes)(cx, request)? {
        if entry.code() != "TT" && wanted.is_none_or(|wanted| wanted == i64::from(index.id)) {
            let (mut rows, mut bytes) = (0, 0);
            for row in scan(cx, &entry, &index)? {
                bytes += row?;
                check()?;
                rows += 1;
            }
            partitions.push(Partition { object: entry.id.0, index: index.id, rows, bytes });
            check()?;
        }
    }
    Ok(partitions)
}

fn scan(cx: &mut Context<'_>, entry: &ListedObject, index: &Index) -> Result<Sizes> {
    if let Some(table) = entry.table_ref() {
        let storage = table.storage(cx)?;
        return Ok(Box::new(storage.entries_of(cx, index).map(|row| row.map(|(key, value)| key.len() + value.len()))));
    }
    let inspector = cx.inspect(entry.database.id);
    Ok(match entry.broker_rows() {
        Some(BrokerRows::Outgoing) => {
            Box::new(inspector.outgoing(None).numbered()?.map(|row| row.map(|message| message.body.len()).numbered()))
        }
        Some(BrokerRows::Groups) => Box::new(inspector.groups().map(|row| row.map(|its| size_of_val(&its)).numbered())),
        Some(BrokerRows::Endpoints) => {
            Box::new(inspector.endpoints().map(|row| row.map(|its| size_of_val(&its)).numbered()))
        }
        None => {
            let services = entry.database.services_of(entry.parent()).map(|service| service.id).collect();
            Box::new(
                inspector
                    .queued(services, None)
                    .numbered()?
                    .map(|row| row.map(|message| message.body.len()).numbered()),
            )
        }
    })
}
