//! The names of what SQL Server has built in. One that the engine does not find is unsupported, rather than unknown.

use duologue_tsql::ast::ObjectName;
use duologue_txn::names::same_name;
use duologue_values::SqlError;

const FUNCTIONS: &str = "
    @@CONNECTIONS @@CPU_BUSY @@IDLE @@IO_BUSY @@PACKET_ERRORS @@PACK_RECEIVED @@PACK_SENT @@REMSERVER
    @@TIMETICKS @@TOTAL_ERRORS @@TOTAL_READ @@TOTAL_WRITE APPROX_COUNT_DISTINCT APPROX_PERCENTILE_CONT
    APPROX_PERCENTILE_DISC ASYMKEYPROPERTY ASYMKEY_ID BASE64_DECODE BASE64_ENCODE BIT_COUNT
    CERTPRIVATEKEY CERTPROPERTY CHANGE_TRACKING_CURRENT_VERSION CHANGE_TRACKING_MIN_VALID_VERSION
    CHECKSUM_AGG COLUMNS_UPDATED CRYPT_GEN_RANDOM CURRENT_DATE
    CURRENT_REQUEST_ID CURRENT_TIMEZONE CURRENT_TIMEZONE_ID CURRENT_TRANSACTION_ID CURSOR_STATUS DATABASEPROPERTY
    DATE_BUCKET DECRYPTBYASYMKEY DECRYPTBYCERT DECRYPTBYKEY DECRYPTBYKEYAUTOASYMKEY DECRYPTBYKEYAUTOCERT
    DECRYPTBYPASSPHRASE DIFFERENCE ENCRYPTBYASYMKEY ENCRYPTBYCERT ENCRYPTBYKEY ENCRYPTBYPASSPHRASE EVENTDATA
    FILEGROUPPROPERTY FILEGROUP_ID FILEGROUP_NAME FILEPROPERTY FILE_ID FILE_IDEX FILE_NAME FULLTEXTCATALOGPROPERTY
    GETANSINULL GET_BIT GROUPING GROUPING_ID HOST_ID
    INDEXKEY_PROPERTY INDEX_COL IS_OBJECTSIGNED
    JSON_ARRAY JSON_CONTAINS JSON_OBJECT KEY_GUID KEY_ID KEY_NAME
    LEFT_SHIFT LOGINPROPERTY MIN_ACTIVE_ROWVERSION OBJECTPROPERTYEX PARSE PERMISSIONS PWDCOMPARE
    PWDENCRYPT REGEXP_COUNT REGEXP_INSTR REGEXP_LIKE REGEXP_REPLACE REGEXP_SUBSTR RIGHT_SHIFT
    SESSION_ID SET_BIT SIGNBYASYMKEY SIGNBYCERT SOUNDEX STATS_DATE SYMKEYPROPERTY
    TERTIARY_WEIGHTS TEXTPTR TEXTVALID TRIGGER_NESTLEVEL TRY_PARSE TYPEPROPERTY UNISTR VERIFYSIGNEDBYASYMKEY
    VERIFYSIGNEDBYCERT XML_SCHEMA_NAMESPACE";

/// In `sys`. A name that ends with `*` stands for all that begin so.
const VIEWS: &str = "
    all_* assembly_* asymmetric_keys availability_* backup_devices
    change_tracking_* column_* credentials data_spaces database_* dm_* endpoint_*
    event* extended_* external_* fn_* fulltext_* hash_indexes key_encryptions linked_logins
    masked_columns master_* numbered_procedure* openkeys partition_*
    periods plan_guides query_store_* remote_* securable_classes security_* server*
    spatial_* sql_dependencies sql_expression_dependencies stats* sys*
    time_zone_info trace* trigger_event_types xml_* cryptographic_providers filetable* http_endpoints internal_partitions
    module_assembly_usages parameter_type_usages resource_governor_* sensitivity_classifications type_assembly_usages";

/// Older than schemas, so they answer in `dbo` too.
const OLD_VIEWS: &str = "
    sysaltfiles syscacheobjects syscharsets syscomments sysconfigures sysconstraints syscurconfigs
    sysdepends sysdevices sysfilegroups sysfiles sysforeignkeys sysindexes sysindexkeys syslockinfo
    sysmembers sysmessages sysperfinfo syspermissions sysprotects sysreferences sysservers
    systypes";

/// Other objects that answer in `dbo`, or without a schema.
const IN_DBO: &str = "GENERATE_SERIES REGEXP_MATCHES REGEXP_SPLIT_TO_TABLE fn_varbintohexstr spt_values";

/// In `dbo` of `msdb`.
const IN_MSDB: &str = "backup* restore* suspect_pages sys*";

const ROLES_OF_MSDB: &str = "DatabaseMailUserRole SQLAgent* TargetServersRole db_ssis*";

const PROCEDURES: &str = "
    sp_add_* sp_addapprole sp_addlinked* sp_addlogin sp_addmessage sp_addrole* sp_addserver
    sp_addtype sp_adduser sp_altermessage sp_attach_db sp_autostats sp_bindefault sp_bindrule
    sp_cdc_* sp_change_users_login sp_changeobjectowner sp_column* sp_cursor*
    sp_datatype_info_* sp_dbcmptlevel sp_delete_* sp_depends sp_describe_* sp_detach_db
    sp_droplogin sp_dropmessage sp_droprole* sp_dropserver sp_droptype sp_dropuser sp_execute
    sp_execute_external_script sp_flush_log sp_fulltext_* sp_grantdbaccess sp_grantlogin sp_help* sp_lock sp_monitor
    sp_MSforeach* sp_OA* sp_password sp_prepare sp_prepexec sp_procoption
    sp_renamedb sp_send_dbmail sp_sequence_get_range sp_serveroption
    sp_setapprole sp_settriggerorder sp_special_columns* sp_sproc_columns* sp_start_job sp_statistics*
    sp_stop_job sp_table* sp_trace_* sp_unprepare sp_update_job
    sp_updatestats sp_validname sp_xml_* xp_*
    sp_control_* sp_cycle_* sp_defaultdb sp_defaultlanguage sp_getbindtoken sp_revoke* sysmail_*";

fn lists(names: &str, name: &str) -> bool {
    names.split_ascii_whitespace().any(|listed| match listed.strip_suffix('*') {
        Some(start) => name.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start)),
        None => same_name(listed, name),
    })
}

fn is_in(name: &ObjectName, schema: &str) -> bool {
    same_name(name.schema.as_deref().unwrap_or("dbo"), schema)
}

/// For `@@` variables too.
pub(crate) fn function(name: &str) -> Option<SqlError> {
    lists(FUNCTIONS, name).then(|| SqlError::unsupported(format_args!("the built-in function {name}")))
}

pub(crate) fn view(name: &ObjectName) -> Option<SqlError> {
    let is_known = [("sys", VIEWS), ("dbo", OLD_VIEWS), ("dbo", IN_DBO)]
        .iter()
        .any(|(schema, names)| is_in(name, schema) && lists(names, &name.name));
    let is_of_msdb = name.database.as_deref().is_some_and(|its| same_name(its, "msdb")) && lists(IN_MSDB, &name.name);
    (is_known || is_of_msdb).then(|| SqlError::unsupported(format_args!("the system object {name}")))
}

/// For a GRANT on an object that the catalog does not have.
pub(crate) fn securable(name: &ObjectName) -> Option<SqlError> {
    let is_system = is_in(name, "sys") || is_in(name, "INFORMATION_SCHEMA") || view(name).or(procedure(name)).is_some();
    is_system.then(|| SqlError::unsupported(format_args!("permissions on the system object {name}")))
}

pub(crate) fn role_of_msdb(name: &str) -> Option<SqlError> {
    lists(ROLES_OF_MSDB, name).then(|| SqlError::unsupported(format_args!("the role {name}")))
}

pub(crate) fn procedure(name: &ObjectName) -> Option<SqlError> {
    let is_known = (is_in(name, "sys") || is_in(name, "dbo")) && lists(PROCEDURES, &name.name);
    is_known.then(|| SqlError::unsupported(format_args!("the system procedure {name}")))
}

/// The columns that SQL Server has in a system view, and the engine has not.
#[derive(Clone, Copy)]
pub(crate) struct Columns {
    view: &'static str,
    names: &'static str,
}

impl Columns {
    pub fn of(schema: &str, view: &str) -> Option<Self> {
        let lines = include_str!("missing_columns.txt").lines().filter_map(|line| line.split_once(':'));
        lines.map(|(view, names)| Self { view, names }).find(|lacks| lacks.view.split_once('.') == Some((schema, view)))
    }

    pub fn refuse(self, column: &str) -> Option<SqlError> {
        lists(self.names, column).then(|| SqlError::unsupported(format_args!("the column {column} of {}", self.view)))
    }
}
