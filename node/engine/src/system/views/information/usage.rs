//! The views of `INFORMATION_SCHEMA` for who may use a table, and which views do.

use std::collections::BTreeSet;
use std::sync::Arc;

use duologue_txn::PrincipalId;
use duologue_txn::catalog::{Class, Permission, Rule, Ruling};
use duologue_values::{Result, SqlType, Value};

use crate::catalog::errors::Numbered;
use crate::catalog::module::ModuleRef;
use crate::catalog::names::{self, Here};
use crate::catalog::syntax;
use crate::query::context::Context;
use crate::system::objects::ListedObject;
use crate::system::views::objects::of_types;
use crate::system::views::security::rules;
use crate::system::views::{NAME, SystemView, ViewRequest, paced, view};

macro_rules! privilege_view {
    ($name:literal, for $item:pat in $source:expr; $table:ident, $rule:ident; $($column:tt)*) => {
        view! { "INFORMATION_SCHEMA".$name, for $item in $source;
            GRANTOR: NAME, nullable => principal_name(&$table, $rule.grantor);
            GRANTEE: NAME, nullable => principal_name(&$table, $rule.grantee);
            TABLE_CATALOG: NAME, nullable => &*$table.database.name;
            TABLE_SCHEMA: NAME, nullable => $table.schema_name();
            TABLE_NAME: NAME => &*$table.name;
            $($column)*
            PRIVILEGE_TYPE: SqlType::varchar(10), nullable => $rule.permission.name();
            IS_GRANTABLE: SqlType::varchar(3), nullable => if $rule.ruling == Ruling::Grant { "NO" } else { "YES" };
        }
    };
}

macro_rules! usage_view {
    ($name:literal, for $item:pat in $source:expr; $view:ident, $table:ident; $($column:tt)*) => {
        view! { "INFORMATION_SCHEMA".$name, for $item in $source;
            VIEW_CATALOG: NAME, nullable => &*$view.database.name;
            VIEW_SCHEMA: NAME, nullable => $view.schema_name();
            VIEW_NAME: NAME, entry_name => &*$view.name;
            TABLE_CATALOG: NAME, nullable => &*$table.database.name;
            TABLE_SCHEMA: NAME, nullable => $table.schema_name();
            TABLE_NAME: NAME => &*$table.name;
            $($column)*
        }
    };
}

pub(crate) const VIEWS: &[SystemView] = &[
    privilege_view! { "TABLE_PRIVILEGES", for (table, rule) in privileges; table, rule; },
    // Nothing can be granted on a column.
    privilege_view! { "COLUMN_PRIVILEGES", for (table, rule) in |_, _| Result::<Privileges>::Ok(Vec::new()); table, rule;
        COLUMN_NAME: NAME, nullable => Value::Null;
    },
    usage_view! { "VIEW_TABLE_USAGE", for (view, table) in tables_of_views; view, table; },
    usage_view! { "VIEW_COLUMN_USAGE", for (view, table, column) in columns_of_views; view, table;
        COLUMN_NAME: NAME, nullable => &*column;
    },
];

type Privileges = Vec<(ListedObject, Rule)>;

fn principal_name(table: &ListedObject, id: PrincipalId) -> Option<&str> {
    table.database.principals.get(id).map(|principal| &*principal.name)
}

fn privileges(cx: &Context<'_>, request: &ViewRequest) -> Result<Privileges> {
    use Permission::{Delete, Insert, References, Select, Update};
    let (database, mut privileges) = (request.database(cx)?, Vec::new());
    for (on, rule) in
        paced(rules(false)(cx, request)?).filter(|(on, rule)| on.class == Class::Object && rule.ruling != Ruling::Deny)
    {
        let table = ListedObject::of_id(&database, on.id)?.filter(|entry| matches!(entry.code(), "U" | "V"));
        let is_standard = matches!(rule.permission, Select | Insert | Update | Delete | References);
        privileges.extend(table.filter(|_| is_standard).map(|table| (table, rule)));
    }
    Ok(privileges)
}

/// Each view whose text the caller may see, with its module.
fn readable_views(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<(ListedObject, ModuleRef)>> {
    let mut views = Vec::new();
    for view in of_types(&["V"])(cx, request)?.into_iter().filter(|view| view.module_text().is_some()) {
        let module = view.database.object(view.id).map(|object| ModuleRef::of(view.database.id, object));
        views.extend(module.transpose()?.flatten().map(|module| (view, module)));
    }
    Ok(views)
}

fn tables_of_views(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<(ListedObject, ListedObject)>> {
    let (rights, mut usages) = (cx.session.rights(), Vec::new());
    for (view, module) in paced(readable_views(cx, request)?) {
        let here = Here { database: module.database, schema: view.schema };
        let names = syntax::mentions(&module.definition.text, module.definition.quoted_identifier)?.objects;
        let found = names.iter().filter_map(|name| names::find_object(&rights.catalog, here, name));
        for (database, id) in found.map(|(database, object)| (database, object.id)).collect::<BTreeSet<_>>() {
            let table = ListedObject::of_id(rights.catalog.database(database).numbered()?, id.0)?;
            usages.extend(table.and_then(|table| table.seen_by(&rights)).map(|table| (view.clone(), table)));
        }
    }
    Ok(usages)
}

fn columns_of_views(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<(ListedObject, ListedObject, Arc<str>)>> {
    let (rights, mut usages) = (cx.session.rights(), Vec::new());
    for (view, module) in paced(readable_views(cx, request)?) {
        for (database, id, column) in cx.routines.columns_named(cx.session, &module)?.0 {
            let table = ListedObject::of_id(rights.catalog.database(database).numbered()?, id.0)?;
            usages.extend(table.and_then(|table| table.seen_by(&rights)).map(|table| (view.clone(), table, column)));
        }
    }
    Ok(usages)
}
