//! How names are compared, and what the name of a database, a schema or an object refers to.

use std::sync::Arc;

use duologue_broker::catalog::{Database, Namespace, Object};
use duologue_broker::{Catalog, DatabaseId, SchemaId};
use duologue_tsql::ast::ObjectName;
use duologue_values::{ErrorKind, Result, SqlError};

/// The engine's own kinds of catalog object. Stored names carry these numbers.
pub(crate) mod namespace {
    use duologue_broker::catalog::Namespace;

    /// In `master`.
    pub const LOGINS: Namespace = Namespace(1);
    pub const KEYS: Namespace = Namespace(2);
}

/// The form in which two names are equal if they differ only in letter case and trailing spaces.
pub(crate) fn fold(name: &str) -> String {
    name.trim_end_matches(' ').to_lowercase()
}

pub(crate) fn same_name(left: &str, right: &str) -> bool {
    let (left, right) = (left.trim_end_matches(' '), right.trim_end_matches(' '));
    left.eq_ignore_ascii_case(right) || (!left.is_ascii() && !right.is_ascii() && fold(left) == fold(right))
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
pub(crate) fn schema_of(name: &ObjectName) -> Option<SchemaId> {
    name.schema.as_deref().is_none_or(|schema| same_name(schema, "dbo")).then_some(SchemaId::DBO)
}

/// The table, queue or other schema object that has a name, with its database.
pub(crate) fn find_object(
    catalog: &Catalog,
    current: DatabaseId,
    name: &ObjectName,
) -> Option<(DatabaseId, Arc<Object>)> {
    let database = database_of(catalog, current, name)?;
    let object = database.object_named(Namespace::OBJECTS, schema_of(name)?, &name.name)?;
    Some((database.id, Arc::clone(object)))
}

/// Where a CREATE puts the schema object that it names.
pub(crate) fn place_object(
    catalog: &Catalog,
    current: DatabaseId,
    name: &ObjectName,
) -> Result<(DatabaseId, duologue_broker::catalog::ObjectName)> {
    let database = match &name.database {
        Some(database) => database_named(catalog, database)?.id,
        None => current,
    };
    let schema = schema_of(name).ok_or_else(|| {
        ErrorKind::UnknownSchema
            .with(format!("There is no schema named '{}'.", name.schema.as_deref().unwrap_or_default()))
    })?;
    Ok((database, duologue_broker::catalog::ObjectName::new(Namespace::OBJECTS, schema, &name.name)))
}

pub(crate) fn unknown_object(name: &ObjectName) -> SqlError {
    ErrorKind::UnknownObject.with(format!("There is no object named '{name}'."))
}

/// Reads a name of one to three parts that is given as text.
pub(crate) fn parse(text: &str) -> Option<ObjectName> {
    duologue_tsql::parse_object_name(text).ok()
}
