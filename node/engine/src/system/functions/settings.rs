//! SERVERPROPERTY, DATABASEPROPERTYEX and CONNECTIONPROPERTY.

use std::sync::Arc;

use duologue_tsql::ast::{self, Literal};
use duologue_values::{Collation, Result, SqlType, Value};

use super::environment::SERVER_NAME;
use super::property::{Property as P, VARIANT, as_variant};
use crate::catalog::Database;
use crate::query::context::Context;
use crate::query::expr::session_function::SessionFunction as F;
use crate::query::expr::typed::{Shape, Typed};
use crate::request::Connection;

const OF_SERVER: &str = "SERVERPROPERTY";
const OF_DATABASE: &str = "DATABASEPROPERTYEX";
const OF_CONNECTION: &str = "CONNECTIONPROPERTY";

pub(crate) const PRODUCT_VERSION: &str = "16.0.1000.0";

pub(super) const FUNCTIONS: &[F] = &[
    F::new(OF_SERVER, VARIANT, |_, arguments| P::read(SERVER, OF_SERVER, &arguments[0], Some(&())).map(as_variant))
        .taking(1, &[SqlType::SYSNAME]),
    F::new(OF_DATABASE, VARIANT, database_property).taking(2, &[SqlType::SYSNAME, SqlType::SYSNAME]),
    F::new(OF_CONNECTION, VARIANT, connection_property).taking(1, &[SqlType::SYSNAME]),
];

/// The versions are those of the dialect, which scripts test before they use newer syntax.
const SERVER: &[P<()>] = &[
    P::text("BuildClrVersion", |()| Value::Null),
    P::text("Collation", |()| Collation::Default.name().into()),
    P::number("CollationID", |()| 872_468_488.into()),
    P::number("ComparisonStyle", |()| 196_609.into()),
    P::text("ComputerNamePhysicalNetBIOS", |()| SERVER_NAME.as_str().into()),
    P::text("Edition", |()| "Duologue".into()),
    // Both stand for the Standard edition.
    P::number("EditionID", |()| (-1_534_726_760).into()),
    P::number("EngineEdition", |()| 2.into()),
    P::number("FilestreamEffectiveLevel", |()| 0.into()),
    P::text("InstanceName", |()| Value::Null),
    P::number("IsClustered", |()| 0.into()),
    P::number("IsFullTextInstalled", |()| 0.into()),
    P::number("IsHadrEnabled", |()| 0.into()),
    P::number("IsIntegratedSecurityOnly", |()| 0.into()),
    P::number("IsLocalDB", |()| 0.into()),
    P::number("IsPolyBaseInstalled", |()| 0.into()),
    P::number("IsSingleUser", |()| 0.into()),
    P::number("IsXTPSupported", |()| 0.into()),
    P::number("LCID", |()| 1033.into()),
    P::text("MachineName", |()| SERVER_NAME.as_str().into()),
    P::text("PathSeparator", |()| std::path::MAIN_SEPARATOR_STR.into()),
    P::number("ProcessID", |()| std::process::id().into()),
    P::text("ProductBuild", |()| "1000".into()),
    P::text("ProductBuildType", |()| Value::Null),
    P::text("ProductLevel", |()| "RTM".into()),
    P::text("ProductMajorVersion", |()| "16".into()),
    P::text("ProductMinorVersion", |()| "0".into()),
    P::text("ProductUpdateLevel", |()| Value::Null),
    P::text("ProductUpdateReference", |()| Value::Null),
    P::text("ProductVersion", |()| PRODUCT_VERSION.into()),
    P::text("ServerName", |()| SERVER_NAME.as_str().into()),
    P::number("SqlCharSet", |()| 1.into()),
    P::text("SqlCharSetName", |()| "iso_1".into()),
    P::number("SqlSortOrder", |()| 52.into()),
    P::text("SqlSortOrderName", |()| "nocase_iso".into()),
];

const CONNECTION: &[P<Option<Connection>>] = &[
    P::text("auth_scheme", |_| "SQL".into()),
    P::text("client_net_address", |it| it.as_ref().map(|it| it.client.ip().to_canonical().to_string()).into()),
    P::text("local_net_address", |it| it.as_ref().map(|it| it.local.ip().to_canonical().to_string()).into()),
    P::text("local_tcp_port", |it| it.as_ref().map(|it| it.local.port().to_string()).into()),
    P::text("net_transport", |_| "TCP".into()),
    P::text("physical_net_transport", |_| "TCP".into()),
    P::text("protocol_type", |_| "TSQL".into()),
];

const DATABASE: &[P<Arc<Database>>] = &[
    P::text("Collation", |_| Collation::Default.name().into()),
    P::number("IsAutoClose", |_| 0.into()),
    P::number("IsAutoShrink", |_| 0.into()),
    P::number("IsFulltextEnabled", |_| 0.into()),
    P::number("IsInStandBy", |_| 0.into()),
    P::number("IsMergePublished", |_| 0.into()),
    P::number("IsPublished", |_| 0.into()),
    P::number("IsLocalCursorsDefault", |it| it.settings.dialect.has_local_cursors.into()),
    P::number("IsRecursiveTriggersEnabled", |it| it.settings.dialect.has_recursive_triggers.into()),
    P::number("LCID", |_| 1033.into()),
    P::text("Recovery", |_| "SIMPLE".into()),
    P::text("Status", |_| "ONLINE".into()),
    P::text("Updateability", |_| "READ_WRITE".into()),
    P::text("UserAccess", |it| it.security.user_access.description().into()),
];

fn is_number(function: &str, property: &str) -> bool {
    match function {
        OF_SERVER => P::find(SERVER, property).is_some_and(|found| found.is_number),
        OF_DATABASE => P::find(DATABASE, property).is_some_and(|found| found.is_number),
        _ => false,
    }
}

/// NULL in a session that has no connection, such as an activated procedure's.
fn connection_property(cx: &Context<'_>, arguments: &[Value]) -> Result<Value> {
    let connection = cx.session.id.presence().client().map(|client| client.connection.map(|its| its.1.clone()));
    P::read(CONNECTION, OF_CONNECTION, &arguments[0], connection.as_ref())
}

fn database_property(cx: &Context<'_>, arguments: &[Value]) -> Result<Value> {
    let catalog = cx.session.catalog();
    let database = arguments[0].as_str().and_then(|name| catalog.database_named(name));
    P::read(DATABASE, OF_DATABASE, &arguments[1], database).map(as_variant)
}

/// Makes an `int` of a variant whose property is written as a constant, and is a number.
pub(crate) fn type_variant(function: &str, arguments: &[ast::Expr], call: Typed) -> Result<Typed> {
    match arguments.last() {
        Some(ast::Expr::Literal(Literal::String(name) | Literal::NString(name))) if is_number(function, name) => {
            Ok(Typed { expr: call.implicitly(SqlType::Int)?, shape: Shape::new(SqlType::Int) })
        }
        _ => Ok(call),
    }
}
