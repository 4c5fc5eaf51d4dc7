//! `sys.dm_exec_describe_first_result_set`, and the rows of the procedure that is like it.

use std::sync::Arc;

use duologue_governor::check;
use duologue_values::SqlType::{self, Bit, Int, SmallInt, TinyInt};
use duologue_values::{ErrorKind, Result, SqlError, Value};

use crate::output::{BaseColumn, Column, Provenance};
use crate::query::binder::scope::Field;
use crate::query::context::Context;
use crate::query::expr::typed::Shape;
use crate::system::objects::types::collation_of;
use crate::system::views::{DESCRIPTION, NAME, SystemView, TableFunction, ViewRequest, view};

/// A view that begins with the columns that describe a `column` of a result, which is an `Option<&Described>`.
macro_rules! description {
    ($name:literal, $column:ident, for $item:pat in $source:expr; $($more:tt)*) => {
        view! {
            "sys".$name, for $item in $source;
            is_hidden: Bit, nullable => $column.as_ref().map(|it| it.base.as_ref().is_some_and(|base| base.is_hidden));
            column_ordinal: Int, nullable => $column.as_ref().map_or(0, |it| it.ordinal);
            name: NAME, nullable => $column.as_ref().map(|it| &*it.name).filter(|name| !name.is_empty());
            is_nullable: Bit, nullable => $column.as_ref().map(|it| it.shape.nullable);
            system_type_id: Int, nullable => $column.as_ref().map(|it| it.ty.system_type_id());
            system_type_name: SqlType::nvarchar(256), nullable => $column.as_ref().map(|it| it.ty.to_string());
            max_length: SmallInt, nullable => $column.as_ref().map(|it| it.ty.max_length());
            precision: TinyInt, nullable => $column.as_ref().map(|it| it.ty.precision());
            scale: TinyInt, nullable => $column.as_ref().map(|it| it.ty.scale());
            collation_name: NAME, nullable => $column.as_ref().and_then(|it| collation_of(it.ty, it.shape.collating.collation()));
            user_type_id: Int, nullable => Value::Null;
            user_type_database: NAME, nullable => Value::Null;
            user_type_schema: NAME, nullable => Value::Null;
            user_type_name: NAME, nullable => Value::Null;
            assembly_qualified_type_name: SqlType::nvarchar(4000), nullable => Value::Null;
            xml_collection_id: Int, nullable => Value::Null;
            xml_collection_database: NAME, nullable => Value::Null;
            xml_collection_schema: NAME, nullable => Value::Null;
            xml_collection_name: NAME, nullable => Value::Null;
            is_xml_document: Bit, nullable => $column.as_ref().map(|_| false);
            is_case_sensitive: Bit, nullable => $column.as_ref().map(|it| !it.shape.collating.collation().ignores_case());
            is_fixed_length_clr_type: Bit, nullable => $column.as_ref().map(|_| false);
            source_server: NAME, nullable => Value::Null;
            source_database: NAME, nullable => base(&$column).and_then(|it| Some(&*it.table.owners.as_ref()?.0));
            source_schema: NAME, nullable => base(&$column).and_then(|it| Some(&*it.table.owners.as_ref()?.1));
            source_table: NAME, nullable => base(&$column).map(|it| &*it.table.name);
            source_column: NAME, nullable => base(&$column).map(|it| &*it.name);
            is_identity_column: Bit, nullable => $column.as_ref().map(|it| it.shape.provenance == Provenance::Identity);
            is_part_of_unique_key: Bit, nullable => base(&$column).map(|it| it.is_key);
            is_updateable: Bit, nullable => $column.as_ref().map(|it| it.shape.provenance == Provenance::Column);
            is_computed_column: Bit, nullable => $column.as_ref().map(|it| it.shape.provenance == Provenance::Computed);
            is_sparse_column_set: Bit, nullable => $column.as_ref().map(|_| false);
            ordinal_in_order_by_list: SmallInt, nullable => Value::Null;
            order_by_is_descending: Bit, nullable => Value::Null;
            order_by_list_length: SmallInt, nullable => Value::Null;
            $($more)*
        }
    };
}

pub(super) const FUNCTION: TableFunction = TableFunction {
    parameters: &[SqlType::NVARCHAR_MAX, SqlType::NVARCHAR_MAX, TinyInt],
    view: description! {
        "dm_exec_describe_first_result_set", column, for (column, error) in columns_or_errors;
        error_number: Int, nullable => error.as_ref().map(|error| error.number);
        error_severity: Int, nullable => error.as_ref().map(|error| error.severity);
        error_state: Int, nullable => error.as_ref().map(|error| error.state);
        error_message: SqlType::NVARCHAR_MAX, nullable => error.as_ref().map(|error| &*error.message);
        error_type: Int, nullable => error.as_ref().map(|error| error_type(error).0);
        error_type_desc: DESCRIPTION, nullable => error.as_ref().map(|error| error_type(error).1);
    },
};

pub(crate) const OF_PROCEDURE: SystemView = description! {
    "sp_describe_first_result_set", column, for column in columns;
    tds_type_id: Int, nullable => column.as_ref().map(|it| wire_type(it.ty, it.shape.nullable));
    tds_length: Int, nullable => column.as_ref().map(|it| it.ty.max_length().cast_unsigned());
    tds_collation_id: Int, nullable => column.as_ref().and_then(|it| it.ty.is_text().then_some(0xD0_0409));
    tds_collation_sort_id: TinyInt, nullable => column.as_ref().and_then(|it| it.ty.is_text().then_some(52));
};

struct Described {
    ordinal: i32,
    name: Arc<str>,
    ty: SqlType,
    shape: Shape,
    base: Option<BaseColumn>,
}

fn base(column: &Option<Described>) -> Option<&BaseColumn> {
    column.as_ref()?.base.as_ref()
}

fn columns(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<Option<Described>>> {
    let [text, parameters] = [0, 1].map(|place| request.arguments[place].as_str().unwrap_or_default());
    let is_browsing = match request.arguments[2].as_int().unwrap_or(0) {
        0 => false,
        1 | 2 => true,
        _ => return Err(ErrorKind::BadBrowseMode.with("The browse information mode is 0, 1 or 2.")),
    };
    let described = |(ordinal, field): (i32, Field)| {
        let Column { name, ty, base, .. } = field.column();
        Some(Described { ordinal, name, ty, shape: field.shape, base })
    };
    Ok((1..).zip(cx.routines.first_result(cx.session, text, parameters, is_browsing)?).map(described).collect())
}

/// What kept the batch from being compiled is followed by an error that says so.
fn columns_or_errors(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<(Option<Described>, Option<SqlError>)>> {
    let cause = match columns(cx, request) {
        Ok(columns) => return Ok(columns.into_iter().map(|column| (column, None)).collect()),
        Err(error) if error.is(ErrorKind::BadBrowseMode) || error.is(ErrorKind::Unsupported) => return Err(error),
        Err(cause) => check().map(|()| cause)?,
    };
    let kind =
        if cause.is(ErrorKind::UnknownObject) { ErrorKind::EveryPathFails } else { ErrorKind::BatchNotDescribed };
    let summary = (error_type(&cause).0 <= 2).then(|| kind.with("The batch's result cannot be described."));
    Ok([cause].into_iter().chain(summary).map(|error| (None, Some(error))).collect())
}

fn error_type(error: &SqlError) -> (i32, &'static str) {
    let types = [
        (ErrorKind::ResultsConflict, (3, "CONFLICTING_RESULTS")),
        (ErrorKind::ResultOfDynamicSql, (4, "DYNAMIC_SQL")),
        (ErrorKind::ResultOfRecursion, (9, "RECURSION")),
        (ErrorKind::ResultOfTemporaryTable, (10, "TEMPORARY_TABLE")),
    ];
    types.into_iter().find(|(kind, _)| error.is(*kind)).map_or((2, "SYNTAX"), |(_, found)| found)
}

/// The types of a fixed size have another number when they can be NULL.
pub(crate) fn wire_type(ty: SqlType, nullable: bool) -> u8 {
    match ty {
        SqlType::Bit => {
            if nullable {
                104
            } else {
                50
            }
        }
        _ if !nullable => ty.system_type_id(),
        _ if ty.is_integer() => 38,
        _ if ty.is_float() => 109,
        _ if ty.is_money() => 110,
        _ if ty.is_legacy_datetime() => 111,
        _ => ty.system_type_id(),
    }
}
