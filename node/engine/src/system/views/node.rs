//! `sys.messages`, `sys.configurations`, and the views of files.

use std::path::PathBuf;

use duologue_broker::catalog::Configuration;
use duologue_txn::DatabaseId;
use duologue_txn::catalog::{Permission, Securable};
use duologue_values::SqlType::{self, Bit, Int, SmallInt, TinyInt};
use duologue_values::{ErrorKind, Result, Value};

use super::{DESCRIPTION, NAME, SystemView, ViewRequest, view};
use crate::catalog::configuration::{SERVER_OPTIONS, ServerOption};
use crate::query::context::Context;
use crate::state::language::Language;

pub(super) const VIEWS: &[SystemView] = &[
    view! {
        "sys"."messages", for kind in error_kinds;
        message_id: Int => kind.number();
        language_id: SmallInt => 1033;
        severity: TinyInt, nullable => kind.severity();
        is_event_logged: Bit => false;
        text: SqlType::nvarchar(2048) => kind.summary();
    },
    view! { "sys"."syslanguages", for language in |_, _| Result::<_>::Ok(Language::ALL);
        langid: SmallInt => language as i16;
        dateformat: SqlType::NChar(3) => language.calendar().order.name();
        datefirst: TinyInt => language.calendar().first_day.number_from_monday();
        name: NAME => language.name();
        alias: NAME => language.alias();
    },
    view! {
        "sys"."configurations", for (option, setting) in configurations;
        configuration_id: Int => option.id;
        name: SqlType::nvarchar(35) => option.name;
        value: SqlType::Variant, nullable => number(setting.value);
        minimum: SqlType::Variant, nullable => number(0);
        maximum: SqlType::Variant, nullable => number(option.maximum);
        value_in_use: SqlType::Variant, nullable => number(setting.in_use);
        is_dynamic: Bit => true;
        is_advanced: Bit => option.is_advanced;
    },
    view! {
        "sys"."master_files", for file in files;
        database_id: Int => file.database.0;
        file_id: Int => 1 + i32::from(file.is_log);
        type: TinyInt => u8::from(file.is_log);
        type_desc: DESCRIPTION, nullable => if file.is_log { "LOG" } else { "ROWS" };
        data_space_id: Int => i32::from(!file.is_log);
        name: NAME => file.name;
        physical_name: SqlType::nvarchar(4000) => &*file.path.to_string_lossy();
        state: TinyInt, nullable => 0;
        state_desc: DESCRIPTION, nullable => "ONLINE";
        is_read_only: Bit => false;
    },
    view! {
        "sys"."filegroups", for () in |_, _| Result::<_>::Ok([()]);
        name: NAME => "PRIMARY";
        data_space_id: Int => 1;
        type: SqlType::Char(2) => "FG";
        type_desc: DESCRIPTION, nullable => "ROWS_FILEGROUP";
        is_default: Bit, nullable => true;
        is_read_only: Bit, nullable => false;
    },
];

fn error_kinds(_: &Context<'_>, _: &ViewRequest) -> Result<Vec<ErrorKind>> {
    Ok(ErrorKind::ALL.iter().copied().filter(|kind| *kind != ErrorKind::Raised).collect())
}

/// One that SQL Server would have. Scripts use its path to find a folder on the server.
struct File {
    database: DatabaseId,
    is_log: bool,
    name: String,
    path: PathBuf,
}

fn files(cx: &Context<'_>, _: &ViewRequest) -> Result<Vec<File>> {
    let (rights, folder) = (cx.session.rights(), std::env::current_dir().unwrap_or_default());
    if !rights.server_token().permits(Permission::CreateAnyDatabase, Securable::SERVER) {
        return Ok(Vec::new());
    }
    let files = rights.catalog.databases().flat_map(|database| {
        let log =
            if database.id == DatabaseId::MASTER { "mastlog".to_owned() } else { format!("{}_log", database.name) };
        [(false, database.name.to_string(), "mdf"), (true, log, "ldf")].map(|(is_log, name, extension)| {
            let path = folder.join(format!("{}.{extension}", name.replace(std::path::is_separator, "_")));
            File { database: database.id, is_log, name, path }
        })
    });
    Ok(files.collect())
}

fn configurations(cx: &Context<'_>, _: &ViewRequest) -> Result<Vec<(&'static ServerOption, Configuration)>> {
    Ok(SERVER_OPTIONS.iter().map(|option| (option, option.setting(&cx.session.catalog()))).collect())
}

fn number(number: i32) -> Value {
    Value::from(number).into_variant(Int)
}
