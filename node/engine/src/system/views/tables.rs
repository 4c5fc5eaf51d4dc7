//! The views of tables and their columns.

use duologue_values::SqlType::{self, BigInt, Bit, Int, SmallInt, TinyInt};
use duologue_values::{Result, Value};

use super::objects::{all_entries, of_types, parts};
use super::{DESCRIPTION, NAME, SystemView, ViewRequest, object_view, paced, view};
use crate::catalog::table::TableColumn;
use crate::query::context::Context;
use crate::system::objects::ListedObject;
use crate::system::objects::types::{collation_of, user_type_id};

/// A view that begins with the columns of `sys.columns`.
macro_rules! column_view {
    ($name:literal, $entry:ident, $column:ident, for $item:pat in $source:expr; $($more:tt)*) => {
        view! { "sys".$name, for $item in $source;
            object_id: Int, entry_id => $entry.id.0;
            name: NAME, nullable => &*$column.name;
            column_id: Int => $column.id.0;
            system_type_id: TinyInt => $column.system_type_id();
            user_type_id: Int => user_type_id($column.ty, $column.alias);
            max_length: SmallInt => $column.ty.max_length();
            precision: TinyInt => $column.ty.precision();
            scale: TinyInt => $column.ty.scale();
            collation_name: NAME, nullable => collation_of($column.ty, $column.collation);
            is_nullable: Bit, nullable => $column.nullable;
            is_ansi_padded: Bit => $column.ty.is_text() || $column.ty.is_binary();
            is_rowguidcol: Bit => false;
            is_identity: Bit => $column.identity.is_some();
            is_computed: Bit => $column.computed.is_some();
            is_filestream: Bit => false;
            is_replicated: Bit, nullable => false;
            is_non_sql_subscribed: Bit, nullable => false;
            is_merge_published: Bit, nullable => false;
            is_dts_replicated: Bit, nullable => false;
            is_xml_document: Bit => false;
            xml_collection_id: Int => 0;
            default_object_id: Int => $column.default.as_ref().and_then(|it| it.constraint.object).map_or(0, |id| id.0);
            rule_object_id: Int => 0;
            is_sparse: Bit, nullable => false;
            is_column_set: Bit, nullable => false;
            $($more)*
        }
    };
}

pub(super) const VIEWS: &[SystemView] = &[
    // There are none, but a generated script looks before it runs CREATE STATISTICS.
    view! {
        "sys"."stats", for () in |_, _| Result::<_>::Ok([]);
        object_id: Int => Value::Null;
        name: NAME, nullable => Value::Null;
        stats_id: Int => Value::Null;
    },
    object_view! { "tables", entry, for (entry, table) in parts(|entry| entry.user_table().cloned());
        lob_data_space_id: Int => 0;
        filestream_data_space_id: Int, nullable => Value::Null;
        max_column_id_used: Int => table.last_column.0;
        lock_on_bulk_load: Bit => false;
        uses_ansi_nulls: Bit, nullable => true;
        is_replicated: Bit, nullable => false;
        is_tracked_by_cdc: Bit, nullable => false;
        is_filetable: Bit, nullable => false;
        is_memory_optimized: Bit, nullable => false;
        temporal_type: TinyInt, nullable => 0;
        temporal_type_desc: DESCRIPTION, nullable => "NON_TEMPORAL_TABLE";
        history_table_id: Int, nullable => Value::Null;
        is_external: Bit => false;
    },
    column_view! { "columns", entry, column, for (entry, column) in columns;
        generated_always_type: TinyInt, nullable => 0;
        is_hidden: Bit, nullable => false;
        is_masked: Bit => false;
    },
    column_view! { "all_columns", entry, column, for (entry, column) in all_columns;
        generated_always_type: TinyInt, nullable => 0;
        is_hidden: Bit, nullable => false;
        is_masked: Bit => false;
    },
    column_view! { "identity_columns", entry, column, for (entry, column, last) in identity_columns;
        seed_value: BigInt, nullable => column.identity.map(|identity| identity.seed);
        increment_value: BigInt, nullable => column.identity.map(|identity| identity.increment);
        last_value: BigInt, nullable => last;
        is_not_for_replication: Bit, nullable => false;
    },
    column_view! { "computed_columns", entry, column, for (entry, column) in computed_columns;
        definition: SqlType::NVARCHAR_MAX, nullable => column.computed.as_ref().map(|it| format!("({})", it.text));
        uses_database_collation: Bit => true;
        is_persisted: Bit => column.computed.as_ref().is_some_and(|computed| computed.persisted);
    },
    view! { "sys"."syscolumns", for (entry, column) in columns;
        name: NAME, nullable => &*column.name;
        id: Int, entry_id => entry.id.0;
        xtype: TinyInt => column.system_type_id();
        // A smallint in SQL Server, which the ids of alias types here do not fit.
        xusertype: Int, nullable => user_type_id(column.ty, column.alias);
        length: SmallInt => column.ty.max_length();
        xprec: TinyInt => column.ty.precision();
        xscale: TinyInt => column.ty.scale();
        colid: SmallInt, nullable => column.id.0;
        colorder: SmallInt, nullable => column.id.0;
        iscomputed: Int, nullable => i32::from(column.computed.is_some());
        isnullable: Int, nullable => i32::from(column.nullable);
        collation: NAME, nullable => collation_of(column.ty, column.collation);
    },
    view! { "INFORMATION_SCHEMA"."TABLES", for entry in of_types(&["U", "V"]);
        TABLE_CATALOG: NAME, nullable => &*entry.database.name;
        TABLE_SCHEMA: NAME, nullable => entry.schema_name();
        TABLE_NAME: NAME, entry_name => &*entry.name;
        TABLE_TYPE: SqlType::varchar(10), nullable => if entry.code() == "U" { "BASE TABLE" } else { "VIEW" };
    },
    view! { "INFORMATION_SCHEMA"."COLUMNS", for (entry, position, column) in numbered_columns(&["U", "V"]);
        TABLE_CATALOG: NAME, nullable => &*entry.database.name;
        TABLE_SCHEMA: NAME, nullable => entry.schema_name();
        TABLE_NAME: NAME, entry_name => &*entry.name;
        COLUMN_NAME: NAME, nullable => &*column.name;
        ORDINAL_POSITION: Int, nullable => position;
        COLUMN_DEFAULT: SqlType::NVARCHAR_MAX, nullable => column.default.as_ref().map(|it| format!("({})", it.text));
        IS_NULLABLE: SqlType::varchar(3), nullable => if column.nullable { "YES" } else { "NO" };
        DATA_TYPE: NAME, nullable => column.type_name();
        CHARACTER_MAXIMUM_LENGTH: Int, nullable => standard::characters(column.ty);
        CHARACTER_OCTET_LENGTH: Int, nullable => standard::octets(column.ty);
        NUMERIC_PRECISION: TinyInt, nullable => standard::precision(column.ty);
        NUMERIC_PRECISION_RADIX: SmallInt, nullable => standard::radix(column.ty);
        NUMERIC_SCALE: Int, nullable => standard::scale(column.ty);
        DATETIME_PRECISION: SmallInt, nullable => column.ty.is_temporal().then(|| column.ty.scale());
        CHARACTER_SET_CATALOG: NAME, nullable => Value::Null;
        CHARACTER_SET_SCHEMA: NAME, nullable => Value::Null;
        CHARACTER_SET_NAME: NAME, nullable => standard::character_set(column.ty);
        COLLATION_CATALOG: NAME, nullable => Value::Null;
        COLLATION_SCHEMA: NAME, nullable => Value::Null;
        COLLATION_NAME: NAME, nullable => collation_of(column.ty, column.collation);
        DOMAIN_CATALOG: NAME, nullable => entry.type_name(column.alias).map(|_| &*entry.database.name);
        DOMAIN_SCHEMA: NAME, nullable => entry.type_name(column.alias).map(|(schema, _)| schema);
        DOMAIN_NAME: NAME, nullable => entry.type_name(column.alias).map(|(_, name)| name);
    },
];

/// What `INFORMATION_SCHEMA` says of a type. Each is `None` for the types that it does not apply to.
pub(crate) mod standard {
    use duologue_values::SqlType;

    pub fn octets(ty: SqlType) -> Option<i16> {
        (ty.length().is_some() || ty == SqlType::Xml).then(|| ty.max_length())
    }

    pub fn characters(ty: SqlType) -> Option<i16> {
        octets(ty).map(|octets| if ty.is_unicode() && octets > 0 { octets / 2 } else { octets })
    }

    pub fn precision(ty: SqlType) -> Option<u8> {
        (ty.is_numeric() && ty != SqlType::Bit).then(|| ty.precision())
    }

    pub fn radix(ty: SqlType) -> Option<u8> {
        precision(ty).map(|_| if ty.is_float() { 2 } else { 10 })
    }

    pub fn scale(ty: SqlType) -> Option<u8> {
        precision(ty).filter(|_| !ty.is_float()).map(|_| ty.scale())
    }

    pub fn character_set(ty: SqlType) -> Option<&'static str> {
        ty.is_text().then(|| if ty.is_unicode() { "UNICODE" } else { "iso_1" })
    }
}

fn columns(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<(ListedObject, TableColumn)>> {
    parts(|entry| entry.columns(cx))(cx, request)
}

fn all_columns(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<(ListedObject, TableColumn)>> {
    let with_columns = |entry: ListedObject| entry.columns(cx).into_iter().map(move |column| (entry.clone(), column));
    Ok(paced(all_entries(cx, request)?).flat_map(with_columns).collect())
}

fn computed_columns(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<(ListedObject, TableColumn)>> {
    Ok(columns(cx, request)?.into_iter().filter(|(_, column)| column.computed.is_some()).collect())
}

fn identity_columns(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<(ListedObject, TableColumn, Option<i64>)>> {
    let columns = columns(cx, request)?.into_iter().filter(|(_, column)| column.identity.is_some());
    let with_last = columns.map(|(entry, column)| {
        let last = entry.table_ref().map(|table| table.storage(cx)?.last_identity(cx)).transpose()?.flatten();
        Ok((entry, column, last.and_then(|last| last.try_into().ok())))
    });
    with_last.collect()
}

pub(super) fn numbered_columns(
    codes: &[&str],
) -> impl Fn(&Context<'_>, &ViewRequest) -> Result<Vec<(ListedObject, i32, TableColumn)>> {
    move |cx, request| {
        let numbered = |entry: ListedObject| {
            (1..).zip(entry.columns(cx)).map(move |(place, column)| (entry.clone(), place, column))
        };
        Ok(paced(of_types(codes)(cx, request)?).flat_map(numbered).collect())
    }
}
