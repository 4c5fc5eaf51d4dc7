//! The views of `INFORMATION_SCHEMA` for constraints and parameters.

use duologue_values::Result;
use duologue_values::SqlType::{self, Int, SmallInt, TinyInt};

use super::objects::{of_types, parts};
use super::tables::standard;
use super::{NAME, SystemView, ViewRequest, view};
use crate::catalog::table::{ColumnId, Constraint, Table};
use crate::query::context::Context;
use crate::system::objects::ListedObject;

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

pub(super) const VIEWS: &[SystemView] = &[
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
    view! { "INFORMATION_SCHEMA"."PARAMETERS", for (entry, parameter) in parts(ListedObject::parameters);
        SPECIFIC_CATALOG: NAME, nullable => &*entry.database.name;
        SPECIFIC_SCHEMA: NAME, nullable => entry.schema_name();
        SPECIFIC_NAME: NAME, entry_name => &*entry.name;
        ORDINAL_POSITION: Int => parameter.id;
        PARAMETER_MODE: SqlType::nvarchar(10), nullable => match (parameter.id, parameter.is_output) {
            (0, _) => "OUT",
            (_, true) => "INOUT",
            (_, false) => "IN",
        };
        IS_RESULT: SqlType::nvarchar(10), nullable => if parameter.id == 0 { "YES" } else { "NO" };
        AS_LOCATOR: SqlType::nvarchar(10), nullable => "NO";
        PARAMETER_NAME: NAME, nullable => parameter.name;
        DATA_TYPE: NAME => parameter.ty.name();
        CHARACTER_MAXIMUM_LENGTH: Int, nullable => standard::characters(parameter.ty);
        CHARACTER_OCTET_LENGTH: Int, nullable => standard::octets(parameter.ty);
        NUMERIC_PRECISION: TinyInt, nullable => standard::precision(parameter.ty);
        NUMERIC_PRECISION_RADIX: SmallInt, nullable => standard::radix(parameter.ty);
        NUMERIC_SCALE: Int, nullable => standard::scale(parameter.ty);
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
