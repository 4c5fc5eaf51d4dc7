//! CREATE SCHEMA, with the tables that it lists, and DROP SCHEMA.

use duologue_broker::catalog::Definition;
use duologue_tsql::ast::{self, SecurableClass};
use duologue_txn::catalog::{Namespace, ObjectName, Permission};
use duologue_txn::{LockMode, ObjectId, SchemaId};
use duologue_values::{Effect, ErrorKind, Result};

use super::tables::TableDdl;
use crate::catalog::errors::Numbered;
use crate::catalog::{Database, names};
use crate::query::binder::Binder;
use crate::query::context::Context;
use crate::statements::demands::Demands;
use crate::statements::effects::Effects;
use crate::statements::plan::Plan;
use crate::statements::security::grant::assign_owner;
use crate::statements::statement::Statement;
use crate::statements::usage::Usage;

impl Statement for ast::CreateSchema {
    fn effects(&self) -> Effects {
        Effects {
            on_error: |error, _| error.is(ErrorKind::ObjectExists).then_some(Effect::Statement),
            ..Effects::DEFINITIONS
        }
    }

    fn rights(&self, demands: &mut Demands<'_>) {
        demands.need_to_create_owned(Permission::CreateSchema, &self.owner);
        tables_of(self).for_each(|table| table.rights(demands));
    }

    fn variables(&self, _: Usage<'_>) -> Result<()> {
        Ok(())
    }

    fn bind(&self, _: &mut Binder<'_>) -> Result<Plan> {
        Ok(Plan::new(self.clone(), create))
    }
}

#[derive(Clone)]
pub(crate) struct DropSchema {
    pub name: String,
    pub if_exists: bool,
}

impl Statement for DropSchema {
    fn effects(&self) -> Effects {
        Effects::DEFINITIONS
    }

    fn rights(&self, demands: &mut Demands<'_>) {
        demands.need_to_drop(SecurableClass::Schema, &self.name);
    }

    fn variables(&self, _: Usage<'_>) -> Result<()> {
        Ok(())
    }

    fn bind(&self, _: &mut Binder<'_>) -> Result<Plan> {
        Ok(Plan::new(self.clone(), remove))
    }
}

fn tables_of(schema: &ast::CreateSchema) -> impl Iterator<Item = TableDdl> {
    schema.elements.iter().map(|element| {
        let ast::StatementKind::CreateTable(mut table) = element.kind.clone() else {
            unreachable!("the parser lets a schema list only tables");
        };
        table.name.schema.get_or_insert_with(|| schema.name.clone());
        TableDdl::Create(table)
    })
}

async fn create(schema: &ast::CreateSchema, cx: &mut Context<'_>) -> Result<()> {
    if names::built_in_schema(&schema.name).is_some() {
        return Err(ErrorKind::ObjectExists.with(format!("Every database has a schema named '{}'.", schema.name)));
    }
    let (database, name) = (cx.session.database.id, ObjectName::new(Namespace::SCHEMAS, SchemaId::NONE, &schema.name));
    cx.transaction().create_object(database, name, Definition::of(&())).await.numbered()?;
    assign_owner(cx, SecurableClass::Schema, &schema.name, &schema.owner).await?;
    for table in tables_of(schema) {
        table.execute(cx).await?;
    }
    Ok(())
}

async fn remove(DropSchema { name, if_exists }: &DropSchema, cx: &mut Context<'_>) -> Result<()> {
    if names::built_in_schema(name).is_some() {
        return Err(
            ErrorKind::BuiltInPrincipal.with(format!("The schema '{name}' is built in, and cannot be dropped."))
        );
    }
    let database = cx.session.database.id;
    while let Some(schema) = names::schema_id(cx.session.catalog().database(database).numbered()?, name) {
        match cx.transaction().lock_object(database, ObjectId(schema.0), LockMode::Exclusive).await {
            // Another transaction was first, and may have put a new schema in its place.
            Err(duologue_txn::Error::Dropped(_)) => continue,
            locked => locked.numbered()?,
        };
        refuse_unless_empty(cx.session.catalog().database(database).numbered()?, schema, name)?;
        return cx.transaction().drop_object(database, ObjectId(schema.0)).await.numbered();
    }
    if *if_exists {
        Ok(())
    } else {
        Err(ErrorKind::NotFound.with(format!("There is no schema named '{name}' to drop.")))
    }
}

fn refuse_unless_empty(database: &Database, schema: SchemaId, name: &str) -> Result<()> {
    let Some(member) = database.members_of(schema).next() else { return Ok(()) };
    let kind = match member.name.namespace {
        Namespace::OBJECTS => "object",
        Namespace::XML_SCHEMA_COLLECTIONS => "XML schema collection",
        _ => "type",
    };
    let message = format!("The schema '{name}' cannot be dropped while it holds the {kind} '{}'.", member.name.name);
    Err(ErrorKind::ReferencedByObject.with(message))
}
