//! The views of `INFORMATION_SCHEMA` for constraints.

use duologue_values::Result;
use duologue_values::SqlType::{self, Int};

use crate::catalog::table::{ColumnId, Constraint, ForeignKey, Table};
use crate::query::context::Context;
use crate::system::objects::ListedObject;
use crate::system::views::constraints::{action, check_of, described, foreign_key};
use crate::system::views::objects::of_types;
use crate::system::views::{NAME, SystemView, ViewRequest, view};

const KEYS: &[&str] = &["PK", "UQ", "F"];
const KEYS_AND_CHECKS: &[&str] = &["PK", "UQ", "F", "C"];

/// A view that begins with the names of a constraint and of its table.
macro_rules! constraint_view {
    ($name:literal, $entry:ident, $table:ident, for $item:pat in $source:expr; $($more:tt)*) => {
        view! { "INFORMATION_SCHEMA".$name, for $item in $source;
            CONSTRAINT_CATALOG: NAME, nullable => &*$entry.database.name;
            CONSTRAINT_SCHEMA: NAME, nullable => $entry.schema_name();
            CONSTRAINT_NAME: NAME, entry_name => &*$entry.name;
            TABLE_CATALOG: NAME, nullable => &*$table.database.name;
            TABLE_SCHEMA: NAME, nullable => $table.schema_name();
            TABLE_NAME: NAME => &*$table.name;
            $($more)*
        }
    };
}

pub(crate) const VIEWS: &[SystemView] = &[
    constraint_view! { "TABLE_CONSTRAINTS", entry, table, for (entry, table) in constraints(KEYS_AND_CHECKS);
        CONSTRAINT_TYPE: SqlType::varchar(11), nullable => match entry.code() {
            "PK" => "PRIMARY KEY",
            "UQ" => "UNIQUE",
            "F" => "FOREIGN KEY",
            _ => "CHECK",
        };
        IS_DEFERRABLE: SqlType::varchar(2) => "NO";
        INITIALLY_DEFERRED: SqlType::varchar(2) => "NO";
    },
    constraint_view! { "KEY_COLUMN_USAGE", entry, table, for (entry, table, position, column) in usages(KEYS);
        COLUMN_NAME: NAME, nullable => column;
        ORDINAL_POSITION: Int => position;
    },
    view! { "INFORMATION_SCHEMA"."CONSTRAINT_COLUMN_USAGE", for (entry, table, _, column) in usages(KEYS_AND_CHECKS);
        TABLE_CATALOG: NAME, nullable => &*table.database.name;
        TABLE_SCHEMA: NAME, nullable => table.schema_name();
        TABLE_NAME: NAME => &*table.name;
        COLUMN_NAME: NAME, nullable => column;
        CONSTRAINT_CATALOG: NAME, nullable => &*entry.database.name;
        CONSTRAINT_SCHEMA: NAME, nullable => entry.schema_name();
        CONSTRAINT_NAME: NAME, entry_name => &*entry.name;
    },
    view! { "INFORMATION_SCHEMA"."CONSTRAINT_TABLE_USAGE", for (entry, table) in constraints(KEYS_AND_CHECKS);
        TABLE_CATALOG: NAME, nullable => &*table.database.name;
        TABLE_SCHEMA: NAME, nullable => table.schema_name();
        TABLE_NAME: NAME => &*table.name;
        CONSTRAINT_CATALOG: NAME, nullable => &*entry.database.name;
        CONSTRAINT_SCHEMA: NAME, nullable => entry.schema_name();
        CONSTRAINT_NAME: NAME, entry_name => &*entry.name;
    },
    view! { "INFORMATION_SCHEMA"."CHECK_CONSTRAINTS", for (entry, check) in described(check_of);
        CONSTRAINT_CATALOG: NAME, nullable => &*entry.database.name;
        CONSTRAINT_SCHEMA: NAME, nullable => entry.schema_name();
        CONSTRAINT_NAME: NAME, entry_name => &*entry.name;
        CHECK_CLAUSE: SqlType::NVARCHAR_MAX, nullable => format!("({})", check.text);
    },
    view! { "INFORMATION_SCHEMA"."REFERENTIAL_CONSTRAINTS", for (entry, key, parent) in references;
        CONSTRAINT_CATALOG: NAME, nullable => &*entry.database.name;
        CONSTRAINT_SCHEMA: NAME, nullable => entry.schema_name();
        CONSTRAINT_NAME: NAME, entry_name => &*entry.name;
        UNIQUE_CONSTRAINT_CATALOG: NAME, nullable => &*parent.database.name;
        UNIQUE_CONSTRAINT_SCHEMA: NAME, nullable => parent.schema_name();
        UNIQUE_CONSTRAINT_NAME: NAME, nullable => parent.table().and_then(|table| Some(&*table.index(key.parent_index)?.name));
        MATCH_OPTION: SqlType::varchar(7), nullable => "SIMPLE";
        UPDATE_RULE: SqlType::varchar(11), nullable => action(key.on_update).1.replace('_', " ");
        DELETE_RULE: SqlType::varchar(11), nullable => action(key.on_delete).1.replace('_', " ");
    },
];

/// A constraint, its table, and the position and name of one of its columns.
type Usage = (ListedObject, ListedObject, i32, String);

/// Each constraint of these types, and its table.
fn constraints(codes: &[&str]) -> impl Fn(&Context<'_>, &ViewRequest) -> Result<Vec<(ListedObject, ListedObject)>> {
    move |cx, request| {
        let mut pairs = Vec::new();
        for entry in of_types(codes)(cx, request)? {
            let table = ListedObject::of_id(&entry.database, entry.parent().0)?;
            pairs.extend(table.map(|table| (entry, table)));
        }
        Ok(pairs)
    }
}

fn usages(codes: &[&str]) -> impl Fn(&Context<'_>, &ViewRequest) -> Result<Vec<Usage>> {
    move |cx, request| {
        let mut usages = Vec::new();
        for (entry, owner) in constraints(codes)(cx, request)? {
            let Some(table) = owner.table() else { continue };
            for (position, id) in (1..).zip(columns_of(&entry, table)) {
                let Some(column) = table.columns.iter().find(|column| column.id == id) else { continue };
                usages.push((entry.clone(), owner.clone(), position, column.name.to_string()));
            }
        }
        Ok(usages)
    }
}

fn columns_of(entry: &ListedObject, table: &Table) -> Vec<ColumnId> {
    let is_it = |constraint: &Constraint| constraint.object == Some(entry.id);
    let indexes = table.indexes.iter().filter(|index| index.constraint.as_ref().is_some_and(|(_, it)| is_it(it)));
    let of_keys = indexes.flat_map(|index| &index.key).map(|part| &part.column);
    let of_references = table.foreign_keys.iter().filter(|key| is_it(&key.constraint)).flat_map(|key| &key.columns);
    let of_checks = table.checks.iter().filter(|check| is_it(&check.constraint)).flat_map(|check| &check.columns);
    of_keys.chain(of_references).chain(of_checks).copied().collect()
}

/// Each foreign key, with the table that it refers to.
fn references(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<(ListedObject, ForeignKey, ListedObject)>> {
    let mut references = Vec::new();
    for (entry, key) in described(foreign_key)(cx, request)? {
        references.extend(ListedObject::of_id(&entry.database, key.parent.0)?.map(|parent| (entry, key, parent)));
    }
    Ok(references)
}
