//! `sp_describe_undeclared_parameters`, from which ODBC learns what to convert a parameter to.

use duologue_values::{Result, SqlType, Value};

use super::work::{Work, send_result};
use crate::catalog::{Catalog, names};
use crate::query::context::Context;
use crate::query::routines::Undeclared;
use crate::system::objects::types::TABLE_TYPE;
use crate::system::table_functions::describe::wire_type;

pub(super) const UNDECLARED_PARAMETERS: Work = Work::Native {
    parameters: "@tsql nvarchar(max), @params nvarchar(max) = NULL",
    body: |cx, arguments| Box::pin(async move { describe(cx, &arguments) }),
};

fn describe(cx: &mut Context<'_>, arguments: &[Value]) -> Result<i32> {
    let [text, declared] = [0, 1].map(|place| arguments[place].as_str().unwrap_or_default());
    let (found, catalog) = (cx.routines.undeclared_parameters(cx.session, text, declared)?, cx.session.catalog());
    let any =
        Undeclared { name: String::new(), ty: SqlType::Int, user_type: None, formal_name: None, is_output: false };
    let rows = (1..)
        .zip(&found)
        .map(|(ordinal, parameter)| cells(ordinal, parameter, &catalog).map(|(.., value)| value).into());
    send_result(cx, &cells(0, &any, &catalog).map(|(name, ty, _)| (name, ty)), rows);
    Ok(0)
}

/// One row of the result: each column's name, type and value.
fn cells(ordinal: i32, parameter: &Undeclared, catalog: &Catalog) -> [(&'static str, SqlType, Value); 24] {
    use SqlType::{Bit, Int, SmallInt, TinyInt};
    const NAME: SqlType = SqlType::SYSNAME;
    let (ty, is_table) = (parameter.ty, parameter.ty == SqlType::Null);
    let user_type = parameter.user_type.and_then(|(database, id)| {
        let database = catalog.database(database).ok()?;
        Some((database, &database.object(id)?.name))
    });
    let (id, wire_id) = if is_table { (TABLE_TYPE, TABLE_TYPE) } else { (ty.system_type_id(), wire_type(ty, true)) };
    let (length, precision, scale) = if is_table { (-1, 0, 0) } else { (ty.max_length(), ty.precision(), ty.scale()) };
    [
        ("parameter_ordinal", Int, ordinal.into()),
        ("name", NAME, parameter.name.as_str().into()),
        ("suggested_system_type_id", Int, id.into()),
        ("suggested_system_type_name", SqlType::nvarchar(256), (!is_table).then(|| ty.to_string()).into()),
        ("suggested_max_length", SmallInt, length.into()),
        ("suggested_precision", TinyInt, precision.into()),
        ("suggested_scale", TinyInt, scale.into()),
        ("suggested_user_type_id", Int, parameter.user_type.map(|(_, id)| id.0).into()),
        ("suggested_user_type_database", NAME, user_type.map(|(database, _)| &*database.name).into()),
        (
            "suggested_user_type_schema",
            NAME,
            user_type.and_then(|(database, name)| names::schema_name(database, name.schema)).into(),
        ),
        ("suggested_user_type_name", NAME, user_type.map(|(_, name)| &*name.name).into()),
        ("suggested_assembly_qualified_type_name", SqlType::nvarchar(4000), Value::Null),
        ("suggested_xml_collection_id", Int, Value::Null),
        ("suggested_xml_collection_database", NAME, Value::Null),
        ("suggested_xml_collection_schema", NAME, Value::Null),
        ("suggested_xml_collection_name", NAME, Value::Null),
        ("suggested_is_xml_document", Bit, false.into()),
        ("suggested_is_case_sensitive", Bit, false.into()),
        ("suggested_is_fixed_length_clr_type", Bit, false.into()),
        ("suggested_is_input", Bit, true.into()),
        ("suggested_is_output", Bit, parameter.is_output.into()),
        ("formal_parameter_name", NAME, parameter.formal_name.as_deref().into()),
        ("suggested_tds_type_id", Int, wire_id.into()),
        ("suggested_tds_length", Int, length.cast_unsigned().into()),
    ]
}
