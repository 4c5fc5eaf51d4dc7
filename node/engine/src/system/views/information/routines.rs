//! The views of `INFORMATION_SCHEMA` for procedures and functions.

use duologue_values::SqlType::{BigInt, DateTime, Int, SmallInt};
use duologue_values::{Collation, SqlType};

use super::typed_view;
use crate::system::objects::ListedObject;
use crate::system::resolver::Names;
use crate::system::views::SystemView;
use crate::system::views::modules::{EXCERPT, excerpt};
use crate::system::views::objects::{of_types, parts};
use crate::system::views::tables::numbered_columns;
use crate::tables::define::formula::is_deterministic;

const WORD: SqlType = SqlType::nvarchar(30);

pub(crate) const VIEWS: &[SystemView] = &[
    typed_view! { "ROUTINES", for entry in of_types(&["P", "FN", "IF", "TF"]); [
        SPECIFIC_CATALOG: NAME, nullable => &*entry.database.name;
        SPECIFIC_SCHEMA: NAME, nullable => entry.schema_name();
        SPECIFIC_NAME: NAME, entry_name => &*entry.name;
        ROUTINE_CATALOG: NAME, nullable => &*entry.database.name;
        ROUTINE_SCHEMA: NAME, nullable => entry.schema_name();
        ROUTINE_NAME: NAME, entry_name => &*entry.name;
        ROUTINE_TYPE: WORD, nullable => if entry.code() == "P" { "PROCEDURE" } else { "FUNCTION" };
        MODULE_CATALOG: NAME, nullable => Value::Null;
        MODULE_SCHEMA: NAME, nullable => Value::Null;
        MODULE_NAME: NAME, nullable => Value::Null;
        UDT_CATALOG: NAME, nullable => Value::Null;
        UDT_SCHEMA: NAME, nullable => Value::Null;
        UDT_NAME: NAME, nullable => Value::Null;
        DATA_TYPE: NAME, nullable => entry.result_type().map(SqlType::name).or((entry.code() != "P").then_some("TABLE"));
    ] entry.result_type(), Collation::Default;
        INTERVAL_TYPE: WORD, nullable => Value::Null;
        INTERVAL_PRECISION: SmallInt, nullable => Value::Null;
        TYPE_UDT_CATALOG: NAME, nullable => Value::Null;
        TYPE_UDT_SCHEMA: NAME, nullable => Value::Null;
        TYPE_UDT_NAME: NAME, nullable => Value::Null;
        SCOPE_CATALOG: NAME, nullable => Value::Null;
        SCOPE_SCHEMA: NAME, nullable => Value::Null;
        SCOPE_NAME: NAME, nullable => Value::Null;
        MAXIMUM_CARDINALITY: BigInt, nullable => Value::Null;
        DTD_IDENTIFIER: NAME, nullable => Value::Null;
        ROUTINE_BODY: WORD, nullable => "SQL";
        ROUTINE_DEFINITION: EXCERPT, nullable => excerpt(&entry);
        EXTERNAL_NAME: NAME, nullable => Value::Null;
        EXTERNAL_LANGUAGE: WORD, nullable => Value::Null;
        PARAMETER_STYLE: WORD, nullable => Value::Null;
        IS_DETERMINISTIC: WORD, nullable => yes_or_no(is_deterministic(&entry.database, entry.id, &Names));
        SQL_DATA_ACCESS: WORD, nullable => if entry.code() == "P" { "MODIFIES" } else { "READS" };
        IS_NULL_CALL: WORD, nullable => entry.module().filter(|_| entry.code() != "P").map(|it| yes_or_no(it.null_on_null_input));
        SQL_PATH: NAME, nullable => Value::Null;
        SCHEMA_LEVEL_ROUTINE: WORD, nullable => "YES";
        MAX_DYNAMIC_RESULT_SETS: SmallInt, nullable => if entry.code() == "P" { -1 } else { 0 };
        IS_USER_DEFINED_CAST: WORD, nullable => "NO";
        IS_IMPLICITLY_INVOCABLE: WORD, nullable => "NO";
        CREATED: DateTime => entry.created();
        LAST_ALTERED: DateTime => entry.modified();
    },
    typed_view! { "PARAMETERS", for (entry, parameter) in parts(ListedObject::parameters); [
        SPECIFIC_CATALOG: NAME, nullable => &*entry.database.name;
        SPECIFIC_SCHEMA: NAME, nullable => entry.schema_name();
        SPECIFIC_NAME: NAME, entry_name => &*entry.name;
        ORDINAL_POSITION: Int => parameter.id;
        PARAMETER_MODE: WORD, nullable => match (parameter.id, parameter.is_output) {
            (0, _) => "OUT",
            (_, true) => "INOUT",
            (_, false) => "IN",
        };
        IS_RESULT: WORD, nullable => yes_or_no(parameter.id == 0);
        AS_LOCATOR: WORD, nullable => "NO";
        PARAMETER_NAME: NAME, nullable => &*parameter.name;
        DATA_TYPE: NAME => parameter.type_name();
    ] Some(parameter.ty), Collation::Default;
        INTERVAL_TYPE: WORD, nullable => Value::Null;
        INTERVAL_PRECISION: SmallInt, nullable => Value::Null;
        USER_DEFINED_TYPE_CATALOG: NAME, nullable => parameter.user_type.map(|_| &*entry.database.name);
        USER_DEFINED_TYPE_SCHEMA: NAME, nullable => entry.type_name(parameter.user_type).map(|(schema, _)| schema);
        USER_DEFINED_TYPE_NAME: NAME, nullable => entry.type_name(parameter.user_type).map(|(_, name)| name);
        SCOPE_CATALOG: NAME, nullable => Value::Null;
        SCOPE_SCHEMA: NAME, nullable => Value::Null;
        SCOPE_NAME: NAME, nullable => Value::Null;
    },
    typed_view! { "ROUTINE_COLUMNS", for (entry, position, column) in numbered_columns(&["IF", "TF"]); [
        TABLE_CATALOG: NAME, nullable => &*entry.database.name;
        TABLE_SCHEMA: NAME, nullable => entry.schema_name();
        TABLE_NAME: NAME, entry_name => &*entry.name;
        COLUMN_NAME: NAME, nullable => &*column.name;
        ORDINAL_POSITION: Int => position;
        COLUMN_DEFAULT: SqlType::NVARCHAR_MAX, nullable => column.default.as_ref().map(|it| format!("({})", it.text));
        IS_NULLABLE: SqlType::varchar(3), nullable => yes_or_no(column.nullable);
        DATA_TYPE: NAME, nullable => column.type_name();
    ] Some(column.ty), column.collation;
        DOMAIN_CATALOG: NAME, nullable => entry.type_name(column.alias).map(|_| &*entry.database.name);
        DOMAIN_SCHEMA: NAME, nullable => entry.type_name(column.alias).map(|(schema, _)| schema);
        DOMAIN_NAME: NAME, nullable => entry.type_name(column.alias).map(|(_, name)| name);
    },
];

fn yes_or_no(truth: bool) -> &'static str {
    if truth { "YES" } else { "NO" }
}
