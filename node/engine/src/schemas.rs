//! Schemas: those that every database has, and CREATE SCHEMA and DROP SCHEMA.
//!
//! A user's schema is a catalog object, and has that object's id. The broker locks it for whoever puts an object in it.

use duologue_broker::catalog::Definition;
use duologue_txn::catalog::{BUILT_IN_PRINCIPALS, Namespace, ObjectName};
use duologue_txn::names::same_name;
use duologue_txn::{LockMode, ObjectId, PrincipalId, SchemaId};
use duologue_values::{ErrorKind, Result};

use crate::catalog::Database;
use crate::messaging::Numbered;
use crate::run::Context;

pub(crate) const INFORMATION_SCHEMA: SchemaId = SchemaId(3);
pub(crate) const SYS: SchemaId = SchemaId(4);

/// Each built-in principal but `public` has one of its name and id.
fn all_built_in() -> impl Iterator<Item = (SchemaId, &'static str)> {
    BUILT_IN_PRINCIPALS.iter().filter(|(id, _)| *id != PrincipalId::PUBLIC).map(|(id, name)| (SchemaId(id.0), *name))
}

fn built_in(name: &str) -> Option<SchemaId> {
    all_built_in().find(|(_, own)| same_name(own, name)).map(|(id, _)| id)
}

pub(crate) fn id_of(database: &Database, name: &str) -> Option<SchemaId> {
    built_in(name).or_else(|| Some(SchemaId(database.object_named(Namespace::SCHEMAS, SchemaId::NONE, name)?.id.0)))
}

pub(crate) fn name_of(database: &Database, id: SchemaId) -> Option<&str> {
    match all_built_in().find(|(own, _)| *own == id) {
        Some((_, name)) => Some(name),
        None => {
            let object = database.object(ObjectId(id.0))?;
            (object.name.namespace == Namespace::SCHEMAS).then_some(&object.name.name)
        }
    }
}

pub(crate) fn all(database: &Database) -> impl Iterator<Item = SchemaId> {
    let created = database.objects_in(Namespace::SCHEMAS);
    all_built_in().map(|(id, _)| id).chain(created.map(|object| SchemaId(object.id.0)))
}

pub(crate) async fn create(cx: &mut Context<'_>, name: &str) -> Result<()> {
    if built_in(name).is_some() {
        return Err(ErrorKind::ObjectExists.with(format!("Every database has a schema named '{name}'.")));
    }
    let (database, name) = (cx.session.database.id, ObjectName::new(Namespace::SCHEMAS, SchemaId::NONE, name));
    cx.transaction().create_object(database, name, Definition::of(&())).await.map(drop).numbered()
}

pub(crate) async fn remove(cx: &mut Context<'_>, name: &str, if_exists: bool) -> Result<()> {
    if built_in(name).is_some() {
        return Err(
            ErrorKind::BuiltInPrincipal.with(format!("The schema '{name}' is built in, and cannot be dropped."))
        );
    }
    let database = cx.session.database.id;
    while let Some(schema) = id_of(cx.session.catalog().database(database).numbered()?, name) {
        match cx.transaction().lock_object(database, ObjectId(schema.0), LockMode::Exclusive).await {
            // Another transaction was first, and may have put a new schema in its place.
            Err(duologue_txn::Error::Dropped(_)) => continue,
            locked => locked.numbered()?,
        };
        refuse_unless_empty(cx.session.catalog().database(database).numbered()?, schema, name)?;
        return cx.transaction().drop_object(database, ObjectId(schema.0)).await.numbered();
    }
    if if_exists {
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
