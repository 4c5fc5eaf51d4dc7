//! The views of all objects, and of schemas and keys.

use std::sync::Arc;

use duologue_txn::catalog::{Class, Namespace};
use duologue_txn::{PrincipalId, SchemaId};
use duologue_values::SqlType::{self, DateTime, Int, SmallInt, TinyInt};
use duologue_values::{Result, Value};

use super::broker::local_datetime;
use super::{CODE, DESCRIPTION, NAME, SystemView, ViewRequest, object_view, paced, view};
use crate::catalog::object::Object;
use crate::catalog::{Database, names};
use crate::query::context::Context;
use crate::system::objects::ListedObject;

pub(super) const VIEWS: &[SystemView] = &[
    object_view! { "objects", entry, for entry in entries; },
    object_view! { "all_objects", entry, for entry in all_entries; },
    object_view! { "system_objects", entry, for entry in system_entries; },
    object_view! { "system_views", entry, for entry in system_entries; },
    object_view! { "all_views", entry, for entry in all_views; },
    // There are none, but tools look.
    object_view! { "synonyms", entry, for entry in of_types(&["SN"]);
        base_object_name: SqlType::nvarchar(1035), nullable => Value::Null;
    },
    object_view! { "internal_tables", entry, for entry in of_types(&["IT"]);
        internal_type: TinyInt, nullable => 201;
        internal_type_desc: DESCRIPTION, nullable => "QUEUE_MESSAGES";
        parent_id: Int, nullable => entry.parent().0;
        parent_minor_id: Int, nullable => 0;
    },
    view! { "sys"."schemas", for (database, id) in all_schemas;
        name: NAME => names::schema_name(&database, id);
        schema_id: Int => id.0;
        principal_id: Int, nullable => database.owner_of(Class::Schema.of(id)).0;
    },
    view! { "INFORMATION_SCHEMA"."SCHEMATA", for (database, id) in all_schemas;
        CATALOG_NAME: NAME, nullable => &*database.name;
        SCHEMA_NAME: NAME => names::schema_name(&database, id);
        SCHEMA_OWNER: NAME, nullable => database.principals.get(database.owner_of(Class::Schema.of(id))).map(|owner| &*owner.name);
        DEFAULT_CHARACTER_SET_CATALOG: NAME, nullable => Value::Null;
        DEFAULT_CHARACTER_SET_SCHEMA: NAME, nullable => Value::Null;
        DEFAULT_CHARACTER_SET_NAME: NAME, nullable => "iso_1";
    },
    view! { "sys"."symmetric_keys", for key in master_key;
        name: NAME => &*key.name.name;
        principal_id: Int, nullable => PrincipalId::DBO.0;
        symmetric_key_id: Int => 101;
        key_length: Int => 256;
        key_algorithm: CODE => "A3";
        algorithm_desc: DESCRIPTION, nullable => "AES_256";
        create_date: DateTime => local_datetime(key.created);
        modify_date: DateTime => local_datetime(key.modified);
    },
    view! { "sys"."sysobjects", for entry in entries;
        name: NAME, entry_name => &*entry.name;
        id: Int, entry_id => entry.id.0;
        xtype: CODE => entry.padded_code();
        // A smallint in SQL Server, which the ids of schemas here do not fit.
        uid: Int, nullable => entry.schema.0;
        parent_obj: Int => entry.parent().0;
        crdate: DateTime => entry.created();
        type: CODE, nullable => if matches!(entry.code(), "PK" | "UQ") { "K ".to_owned() } else { entry.padded_code() };
        refdate: DateTime => entry.created();
        category: Int, nullable => if entry.is_built_in() { 2 } else { 0 };
    },
    view! { "sys"."sysdatabases", for database in databases;
        name: NAME => &*database.name;
        dbid: Int, nullable => database.id.0;
        sid: SqlType::varbinary(85), nullable => database.options.owner.0.clone();
        mode: SmallInt, nullable => 0;
        crdate: DateTime => local_datetime(database.created);
        cmptlevel: TinyInt => 160;
    },
];

/// The rows of `sys.objects`, or at least those that the request wants.
pub(super) fn entries(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<ListedObject>> {
    let (database, rights) = (request.database(cx)?, cx.session.rights());
    let entries = match (request.wanted_id(), request.wanted_name()) {
        (Some(id), _) => {
            ListedObject::of_id(&database, id)?.into_iter().filter(|entry| !entry.is_system_view()).collect()
        }
        (_, Some(name)) => ListedObject::named(&database, name)?,
        _ => ListedObject::all(&database)?,
    };
    let seen = paced(entries).filter_map(|entry| entry.seen_by(&rights));
    Ok(seen.chain(ListedObject::temporary_tables(&database, cx.session)?).collect())
}

pub(super) fn of_types(codes: &[&str]) -> impl Fn(&Context<'_>, &ViewRequest) -> Result<Vec<ListedObject>> {
    move |cx, request| Ok(entries(cx, request)?.into_iter().filter(|entry| codes.contains(&entry.code())).collect())
}

/// Pairs each object with each of its parts.
pub(crate) fn parts<T, I: IntoIterator<Item = T>>(
    parts_of: impl Fn(&ListedObject) -> I,
) -> impl Fn(&Context<'_>, &ViewRequest) -> Result<Vec<(ListedObject, T)>> {
    move |cx, request| {
        let entries = paced(entries(cx, request)?);
        Ok(entries.flat_map(|entry| parts_of(&entry).into_iter().map(move |part| (entry.clone(), part))).collect())
    }
}

fn system_entries(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<ListedObject>> {
    let wanted = request.wanted_id();
    Ok(ListedObject::system_views(&request.database(cx)?)
        .filter(|view| wanted.is_none_or(|id| id == view.id.0))
        .collect())
}

pub(super) fn all_entries(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<ListedObject>> {
    Ok([system_entries(cx, request)?, entries(cx, request)?].concat())
}

fn all_views(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<ListedObject>> {
    Ok(all_entries(cx, request)?.into_iter().filter(|entry| entry.code() == "V").collect())
}

fn all_schemas(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<(Arc<Database>, SchemaId)>> {
    let database = request.database(cx)?;
    Ok(names::all_schemas(&database).map(|id| (Arc::clone(&database), id)).collect())
}

fn master_key(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<Arc<Object>>> {
    request.objects_in(cx, Namespace::KEYS)
}

fn databases(cx: &Context<'_>, _: &ViewRequest) -> Result<Vec<Arc<Database>>> {
    Ok(cx.session.catalog().databases().cloned().collect())
}
