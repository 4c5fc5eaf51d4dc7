//! The procedures from which drivers and operators learn what a database holds. Each is T-SQL over the system views.

use super::SystemProcedure;
use super::work::Work;

/// Each is the name of a file, and then the names under which drivers of other versions call it.
macro_rules! scripts {
    ($($name:literal $(| $alias:literal)*,)*) => {
        &[$(
            SystemProcedure::new($name, Work::Script(include_str!(concat!($name, ".sql")))),
            $(SystemProcedure::new($alias, Work::Script(include_str!(concat!($name, ".sql")))),)*
        )*]
    };
}

pub(super) static PROCEDURES: &[SystemProcedure] = scripts! {
    "sp_column_privileges",
    "sp_columns" | "sp_columns_90",
    "sp_columns_100",
    "sp_columns_managed",
    "sp_databases",
    "sp_fkeys",
    "sp_helptext",
    "sp_indexcolumns_managed",
    "sp_indexes_managed",
    "sp_pkeys",
    "sp_procedure_params_100_managed" | "sp_procedure_params_managed",
    "sp_server_info",
    "sp_spaceused",
    "sp_special_columns" | "sp_special_columns_100",
    "sp_sproc_columns" | "sp_sproc_columns_100",
    "sp_statistics" | "sp_statistics_100",
    "sp_stored_procedures",
    "sp_table_privileges",
    "sp_table_type_columns_100",
    "sp_table_type_pkeys",
    "sp_table_types",
    "sp_tablecollations_100" | "sp_tablecollations_90",
    "sp_tables",
    "sp_tableswc",
    "sp_who",
    "sp_who2",
};
