//! The built-in procedures. Each is a program of one instruction, and so is called like any other procedure.

mod catalog;
mod cluster;
pub(super) mod configure;
mod datatype_info;
mod describe;
mod error_log;
mod first_result;
mod locks;
mod principals;
mod properties;
mod rename;
mod replicas;
mod session_context;
mod upkeep;
mod version;
pub(crate) mod work;
mod xml_documents;

use duologue_tsql::ast::ObjectName;
use duologue_txn::names::same_name;
use duologue_values::Result;
use work::{Body, Work};

use super::plan::{Completion, Plan};
use crate::request::Argument;
use crate::state::client::pass_as_variant;
use crate::statements::databases::backup;
use crate::system::diagnose;

pub(crate) struct SystemProcedure {
    pub name: &'static str,
    pub work: Work,
    /// Converts each argument before it is passed.
    pub prepare: fn(&mut Argument) -> Result<()>,
}

const DIAGNOSE: Work =
    Work::Native { parameters: diagnose::PARAMETERS, body: |cx, arguments| Box::pin(diagnose::run(cx, arguments)) };

static PROCEDURES: &[SystemProcedure] = &[
    SystemProcedure::new("add_replica", replicas::ADD),
    SystemProcedure::new("back_up", backup::PROCEDURE),
    SystemProcedure::new("cut_link", cluster::CUT),
    SystemProcedure::new("diagnose", DIAGNOSE),
    SystemProcedure::new("hand_over", replicas::HAND_OVER),
    SystemProcedure::new("heal_link", cluster::HEAL),
    SystemProcedure::new("invite", cluster::INVITE),
    SystemProcedure::new("remove_node", cluster::REMOVE),
    SystemProcedure::new("remove_replica", replicas::REMOVE),
    SystemProcedure::new("renew_certificate", cluster::RENEW),
    SystemProcedure::new("sp_addextendedproperty", properties::ADD),
    SystemProcedure::new("sp_addrolemember", principals::ADD_MEMBER),
    SystemProcedure::new("sp_addsrvrolemember", principals::ADD_SERVER_MEMBER),
    SystemProcedure::new("sp_changedbowner", principals::CHANGE_OWNER),
    SystemProcedure::new("sp_configure", configure::CONFIGURE),
    SystemProcedure::new("sp_datatype_info", datatype_info::DATATYPE_INFO),
    SystemProcedure::new("sp_datatype_info_100", datatype_info::DATATYPE_INFO),
    SystemProcedure::new("sp_db_vardecimal_storage_format", upkeep::VARDECIMAL),
    SystemProcedure::new("sp_delete_database_backuphistory", upkeep::DELETE_BACKUP_HISTORY),
    SystemProcedure::new("sp_describe_first_result_set", first_result::DESCRIBE),
    SystemProcedure::new("sp_describe_undeclared_parameters", describe::UNDECLARED_PARAMETERS),
    SystemProcedure::new("sp_dropextendedproperty", properties::DROP),
    SystemProcedure::new("sp_droprolemember", principals::DROP_MEMBER),
    SystemProcedure::new("sp_dropsrvrolemember", principals::DROP_SERVER_MEMBER),
    SystemProcedure::new("sp_executesql", Work::ExecuteSql),
    SystemProcedure::new("sp_getapplock", locks::GET),
    SystemProcedure::new("sp_readerrorlog", error_log::READ),
    SystemProcedure::new("sp_recompile", upkeep::RECOMPILE),
    SystemProcedure::new("sp_refreshsqlmodule", upkeep::REFRESH_MODULE),
    SystemProcedure::new("sp_refreshview", upkeep::REFRESH_VIEW),
    SystemProcedure::new("sp_releaseapplock", locks::RELEASE),
    SystemProcedure::new("sp_rename", rename::RENAME),
    SystemProcedure::new("sp_set_session_context", session_context::SET).preparing(pass_as_variant),
    SystemProcedure::new("sp_unprepare", upkeep::UNPREPARE),
    SystemProcedure::new("sp_updateextendedproperty", properties::UPDATE),
    SystemProcedure::new("sp_xml_preparedocument", xml_documents::PREPARE).preparing(xml_documents::pass_as_text),
    SystemProcedure::new("sp_xml_removedocument", xml_documents::REMOVE),
    SystemProcedure::new("xp_msver", version::REPORT),
    SystemProcedure::new("xp_readerrorlog", error_log::READ),
];

impl SystemProcedure {
    const fn new(name: &'static str, work: Work) -> Self {
        Self { name, work, prepare: |_| Ok(()) }
    }

    const fn preparing(mut self, prepare: fn(&mut Argument) -> Result<()>) -> Self {
        self.prepare = prepare;
        self
    }

    /// SQL Server's are in `sys` and answer in `dbo` too. Duologue's own need their schema.
    pub fn named(name: &ObjectName) -> Option<&'static Self> {
        let wanted = name.name.trim_end_matches(' ');
        let procedure = PROCEDURES
            .iter()
            .chain(catalog::PROCEDURES)
            .find(|procedure| procedure.name.eq_ignore_ascii_case(wanted))?;
        let schemas: &[_] = if procedure.name.get(1..3) == Some("p_") { &["sys", "dbo"] } else { &["duologue"] };
        let written = name.schema.as_deref().unwrap_or("sys");
        schemas.iter().any(|schema| same_name(schema, written)).then_some(procedure)
    }
}

/// The one step of a system procedure's program.
pub(crate) fn plan_of(body: Body) -> Plan {
    Plan::new(body, async |body, cx| {
        let arguments = cx.frame.variables.clone();
        body(cx, arguments).await.map(|status| Completion::Return(Some(status)))
    })
}
