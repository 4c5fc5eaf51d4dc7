//! The views of how many rows each table and queue has. No total is stored, so they count.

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
        row_count: BigInt, nullable => partition.rows;
    },
];

struct Partition {
    object: i32,
    index: u16,
    rows: i64,
}

impl Partition {
    fn id(&self) -> i64 {
        i64::from(self.object.cast_unsigned()) << 16 | i64::from(self.index)
    }
}

type Uncounted = Box<dyn Iterator<Item = Result<()>>>;

fn partitions(cx: &mut Context<'_>, request: &ViewRequest) -> Result<Vec<Partition>> {
    let wanted = request.wanted("index_id").and_then(Value::as_int);
    let mut partitions = Vec::new();
    for (entry, index) in parts(indexes)(cx, request)? {
        if entry.code() != "TT" && wanted.is_none_or(|wanted| wanted == i64::from(index.id)) {
            let mut rows = 0;
            for row in scan(cx, &entry, &index)? {
                row?;
                check()?;
                rows += 1;
            }
            partitions.push(Partition { object: entry.id.0, index: index.id, rows });
            check()?;
        }
    }
    Ok(partitions)
}

fn scan(cx: &mut Context<'_>, entry: &ListedObject, index: &Index) -> Result<Uncounted> {
    if let Some(table) = entry.table_ref() {
        let storage = table.storage(cx)?;
        return Ok(Box::new(storage.entries_of(cx, index).map(|row| row.map(drop))));
    }
    let inspector = cx.inspect(entry.database.id);
    Ok(match entry.broker_rows() {
        Some(BrokerRows::Outgoing) => {
            Box::new(inspector.outgoing(None).numbered()?.map(|row| row.map(drop).numbered()))
        }
        Some(BrokerRows::Groups) => Box::new(inspector.groups().map(|row| row.map(drop).numbered())),
        Some(BrokerRows::Endpoints) => Box::new(inspector.endpoints().map(|row| row.map(drop).numbered())),
        None => {
            let services = entry.database.services_of(entry.parent()).map(|service| service.id).collect();
            Box::new(inspector.queued(services, None).numbered()?.map(|row| row.map(drop).numbered()))
        }
    })
}
