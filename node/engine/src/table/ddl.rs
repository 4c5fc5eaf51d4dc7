//! CREATE TABLE and DROP TABLE. Names are looked up when the statement runs.

use std::sync::Arc;

use duologue_tsql::ast::{self, ObjectName};
use duologue_values::{ErrorKind, Result, SqlError};

use super::Table;
use super::storage::table_prefix;
use crate::messaging::Numbered;
use crate::names;
use crate::objects::SchemaObject;
use crate::run::Context;

pub(crate) struct CreateTable {
    name: ObjectName,
    table: SchemaObject,
}

impl CreateTable {
    pub fn new(create: &ast::CreateTable) -> Result<Self> {
        if create.name.name.starts_with('#') {
            return Err(SqlError::unsupported("temporary tables"));
        }
        Ok(Self { name: create.name.clone(), table: SchemaObject::Table(Arc::new(Table::define(&create.definition)?)) })
    }

    pub async fn execute(&self, cx: &mut Context<'_>) -> Result<()> {
        let (database, name) = names::place_object(&cx.session.catalog(), cx.session.database.id, &self.name)?;
        cx.transaction().create_object(database, name, self.table.definition()).await.numbered()?;
        Ok(())
    }
}

pub(crate) struct DropTables {
    pub names: Vec<ObjectName>,
    pub if_exists: bool,
}

impl DropTables {
    pub async fn execute(&self, cx: &mut Context<'_>) -> Result<()> {
        for name in &self.names {
            if !drop_table(cx, name).await? && !self.if_exists {
                return Err(ErrorKind::CannotDropMissing.with(format!("There is no table named '{name}' to drop.")));
            }
        }
        Ok(())
    }
}

/// Says whether there was such a table.
async fn drop_table(cx: &mut Context<'_>, name: &ObjectName) -> Result<bool> {
    while let Some((database, object)) = names::find_object(&cx.session.catalog(), cx.session.database.id, name) {
        if !matches!(SchemaObject::of(&object)?, Some(SchemaObject::Table(_))) {
            return Err(ErrorKind::DropOfOtherKind.with(format!("'{name}' is not a table.")));
        }
        match cx.transaction().drop_object(database, object.id).await {
            // Another transaction was first, and may have put a new table in its place.
            Err(duologue_broker::Error::Dropped(_)) => continue,
            dropped => dropped.numbered()?,
        }
        crate::module::drop_triggers(cx, database, object.id).await?;
        cx.transaction().drop_prefix(table_prefix(database, object.id));
        return Ok(true);
    }
    Ok(false)
}
