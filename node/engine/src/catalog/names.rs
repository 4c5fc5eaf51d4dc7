//! What the name of a database, a schema or an object refers to.
//!
//! A user's schema is a catalog object, and has that object's id. The kernel locks it for whoever puts an object in it.

use std::sync::Arc;

use duologue_tsql::ast::ObjectName;
use duologue_txn::catalog::{BUILT_IN_PRINCIPALS, Namespace};
use duologue_txn::names::same_name;
use duologue_txn::{DatabaseId, ObjectId, PrincipalId, SchemaId};
use duologue_values::{ErrorKind, Result, SqlError, name_parts};

use super::errors::Numbered;
use super::missing;
use super::object::Object;
use crate::catalog::{Catalog, Database};

/// Where a name that gives no database or schema is looked for, and where CREATE puts it. A search goes on in `dbo`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Here {
    pub database: DatabaseId,
    /// A user's default schema, or a module's own. [`SchemaId::NONE`] if the former does not exist.
    pub schema: SchemaId,
}

impl Here {
    pub fn dbo(database: DatabaseId) -> Self {
        Self { database, schema: SchemaId::DBO }
    }
}

pub(crate) fn database_named<'c>(catalog: &'c Catalog, name: &str) -> Result<&'c Arc<Database>> {
    let missing = || ErrorKind::UnknownDatabase.with(format!("There is no database named '{name}'."));
    catalog.database_named(name).ok_or_else(missing)
}

/// The database that a name's first part gives, or the current one. `None` if there is none such.
pub(crate) fn database_of<'c>(
    catalog: &'c Catalog,
    current: DatabaseId,
    name: &ObjectName,
) -> Option<&'c Arc<Database>> {
    match &name.database {
        Some(database) => catalog.database_named(database),
        None => catalog.database(current).ok(),
    }
}

/// The schema that a name gives, or the default one. `None` if there is none such.
pub(crate) fn schema_of(database: &Database, name: &ObjectName) -> Option<SchemaId> {
    name.schema.as_deref().map_or(Some(SchemaId::DBO), |schema| schema_id(database, schema))
}

/// The table, queue or other schema object that has a name, with its database.
pub(crate) fn find_object(catalog: &Catalog, here: Here, name: &ObjectName) -> Option<(DatabaseId, Arc<Object>)> {
    find_from(catalog, here, Namespace::OBJECTS, name)
}

pub(crate) fn find_from(
    catalog: &Catalog,
    Here { database: current, schema: home }: Here,
    namespace: Namespace,
    name: &ObjectName,
) -> Option<(DatabaseId, Arc<Object>)> {
    let database = database_of(catalog, current, name)?;
    let in_schema = |schema| database.object_named(namespace, schema, &name.name);
    let tries_home = home != SchemaId::DBO && name.schema.is_none() && database.id == current;
    let object = tries_home.then(|| in_schema(home)).flatten().or_else(|| in_schema(schema_of(database, name)?))?;
    Some((database.id, Arc::clone(object)))
}

/// Where a CREATE puts the schema object that it names.
pub(crate) fn place_object(
    catalog: &Catalog,
    here: Here,
    name: &ObjectName,
) -> Result<(DatabaseId, duologue_txn::catalog::ObjectName)> {
    let database = match &name.database {
        Some(database) => database_named(catalog, database)?,
        None => catalog.database(here.database).numbered()?,
    };
    let written = name.schema.as_deref().unwrap_or_default();
    let is_implied = name.schema.is_none() && database.id == here.database;
    let schema = match if is_implied { Some(here.schema) } else { schema_of(database, name) } {
        Some(SchemaId::NONE) => {
            return Err(ErrorKind::NoDefaultSchema.with("The user's default schema does not exist."));
        }
        None => return Err(ErrorKind::UnknownSchema.with(format!("There is no schema named '{written}'."))),
        Some(SYS | INFORMATION_SCHEMA) => {
            return Err(ErrorKind::UnknownSchema.with(format!("Nothing can be created in the schema '{written}'.")));
        }
        Some(schema) => schema,
    };
    Ok((database.id, duologue_txn::catalog::ObjectName::new(Namespace::OBJECTS, schema, &name.name)))
}

pub(crate) fn unknown_object(name: &ObjectName) -> SqlError {
    missing::view(name).unwrap_or_else(|| ErrorKind::UnknownObject.with(format!("There is no object named '{name}'.")))
}

/// Reads a name of one to three parts that is given as text. There, only a part with a dot in it needs quotes.
pub(crate) fn parse(text: &str) -> Option<ObjectName> {
    let mut parts = name_parts(text.trim_end())?;
    let mut last = || parts.pop().filter(|part| !part.is_empty());
    let (name, schema, database, server) = (last()?, last(), last(), last());
    server.is_none().then_some(ObjectName { database, schema, name })
}

pub(crate) const INFORMATION_SCHEMA: SchemaId = SchemaId(3);
pub(crate) const SYS: SchemaId = SchemaId(4);

/// Each built-in principal but `public` has one of its name and id.
fn built_in_schemas() -> impl Iterator<Item = (SchemaId, &'static str)> {
    BUILT_IN_PRINCIPALS.iter().filter(|(id, _)| *id != PrincipalId::PUBLIC).map(|(id, name)| (SchemaId(id.0), *name))
}

pub(crate) fn built_in_schema(name: &str) -> Option<SchemaId> {
    built_in_schemas().find(|(_, own)| same_name(own, name)).map(|(id, _)| id)
}

pub(crate) fn schema_id(database: &Database, name: &str) -> Option<SchemaId> {
    built_in_schema(name)
        .or_else(|| Some(SchemaId(database.object_named(Namespace::SCHEMAS, SchemaId::NONE, name)?.id.0)))
}

pub(crate) fn schema_name(database: &Database, id: SchemaId) -> Option<&str> {
    match built_in_schemas().find(|(own, _)| *own == id) {
        Some((_, name)) => Some(name),
        None => {
            let object = database.object(ObjectId(id.0))?;
            (object.name.namespace == Namespace::SCHEMAS).then_some(&object.name.name)
        }
    }
}

pub(crate) fn all_schemas(database: &Database) -> impl Iterator<Item = SchemaId> {
    let created = database.objects_in(Namespace::SCHEMAS);
    built_in_schemas().map(|(id, _)| id).chain(created.map(|object| SchemaId(object.id.0)))
}

pub(crate) fn is_temporary(name: &ObjectName) -> bool {
    name.name.starts_with('#')
}

/// Reads the name of a procedure that is given as text.
pub(crate) fn procedure_name(text: &str) -> Result<ObjectName> {
    if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return Ok(ObjectName::bare(text));
    }
    parse(text).ok_or_else(|| ErrorKind::UnknownProcedure.with(format!("'{text:.128}' is not a procedure's name.")))
}

/// A procedure of `master` whose name begins with `sp_` can be called from any database, as if by this name.
pub(crate) fn in_master(name: &ObjectName) -> Option<ObjectName> {
    let is_special = name.name.get(..3).is_some_and(|prefix| prefix.eq_ignore_ascii_case("sp_"));
    (is_special && name.database.is_none()).then(|| ObjectName { database: Some("master".into()), ..name.clone() })
}

pub(crate) fn node_name(written: &str) -> Result<duologue_broker::NodeName> {
    written.parse().map_err(|error| ErrorKind::ClusterRefusal.with(format!("{error}.")))
}
