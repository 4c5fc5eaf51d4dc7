//! Temporary tables as tables. The session's state knows which there are, and when they go.

use std::sync::Arc;

use duologue_txn::LockMode;
use duologue_values::{ErrorKind, Result};

use super::storage::{Home, Storage, TableRef, storage_prefix};
use crate::catalog::errors::Numbered;
use crate::catalog::table::Table;
use crate::query::binder::Binder;
use crate::query::context::Context;
use crate::state::table_id::TableId;
use crate::state::temporaries::Temporary;

/// `None` if the session that the plan is for has none of that name.
pub(super) fn bind_temporary(binder: &mut Binder<'_>, name: &str) -> Result<Option<TableRef>> {
    binder.catalog();
    let Some(found) = binder.temporary_tables.map(|tables| tables.find(name)).transpose()?.flatten() else {
        return Ok(None);
    };
    binder.temporaries.push(found.used_as(name));
    TableRef::temporary(&found, name).map(Some)
}

impl TableRef {
    pub fn temporary(table: &Temporary, name: &str) -> Result<Self> {
        Ok(Self {
            definition: Arc::new(table.definition()?),
            name: name.into(),
            home: Home::Temporary(table.used_as(name)),
        })
    }
}

impl Storage {
    pub(super) fn temporary(table: &Temporary, storage: u64) -> Self {
        let prefix = storage_prefix(table.root.clone(), storage);
        Self { id: TableId::Temporary(table.id), prefix, is_shared: table.is_global }
    }
}

/// Locks the root for a new table or procedure, which exists once it is saved.
pub(crate) async fn reserve(cx: &mut Context<'_>, name: &str, outlives_call: bool) -> Result<Temporary> {
    let table = cx.session.place_temporary(name, outlives_call)?;
    // Looked at first too, so that the answer does not wait for the users of a global table.
    for mode in [LockMode::Shared, LockMode::Exclusive] {
        if mode == LockMode::Exclusive || cx.session.latest().get(&table.root)?.is_some() {
            cx.transaction().lock(table.root.clone(), mode).await.numbered()?;
            if cx.session.latest().get(&table.root)?.is_some() {
                return Err(ErrorKind::ObjectExists.with(format!("There is already an object named '{name}'.")));
            }
        }
    }
    Ok(table)
}

pub(super) fn save(cx: &mut Context<'_>, temporary: &Temporary, definition: &Table) -> Result<()> {
    cx.transaction().put(temporary.root.clone(), temporary.record_with(definition)).numbered()
}
