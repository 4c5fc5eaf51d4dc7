//! The views of procedures, functions, triggers and views.

use duologue_broker::catalog::RunAs;
use duologue_tsql::ast::ModuleKind;
use duologue_values::SqlType::{self, Bit, DateTime, Int, SmallInt, TinyInt};
use duologue_values::{Text, Value};

use super::objects::{of_types, parts};
use super::{CODE, DESCRIPTION, NAME, SystemView, object_view, view};
use crate::system::objects::ListedObject;
use crate::system::objects::types::{TABLE_TYPE, user_type_id};

pub(super) const EXCERPT: SqlType = SqlType::nvarchar(4000);

macro_rules! parameter_view {
    ($name:literal) => {
        view! { "sys".$name, for (entry, parameter) in parts(ListedObject::parameters);
            object_id: Int, entry_id => entry.id.0;
            name: NAME, nullable => &*parameter.name;
            parameter_id: Int => parameter.id;
            system_type_id: TinyInt => if parameter.is_table() { TABLE_TYPE } else { parameter.ty.system_type_id() };
            user_type_id: Int => user_type_id(parameter.ty, parameter.user_type);
            max_length: SmallInt => if parameter.is_table() { -1 } else { parameter.ty.max_length() };
            precision: TinyInt => if parameter.is_table() { 0 } else { parameter.ty.precision() };
            scale: TinyInt => parameter.ty.scale();
            is_output: Bit => parameter.is_output;
            is_cursor_ref: Bit => false;
            // SQL Server records defaults only for CLR modules.
            has_default_value: Bit => false;
            is_xml_document: Bit => false;
            default_value: NAME, nullable => Value::Null;
            xml_collection_id: Int => 0;
            is_readonly: Bit => parameter.is_table();
            is_nullable: Bit, nullable => true;
        }
    };
}

pub(super) const VIEWS: &[SystemView] = &[
    object_view! { "procedures", entry, for entry in of_types(&["P"]);
        is_auto_executed: Bit => false;
        is_execution_replicated: Bit, nullable => false;
        is_repl_serializable_only: Bit, nullable => false;
        skips_repl_constraints: Bit, nullable => false;
    },
    object_view! { "views", entry, for entry in of_types(&["V"]);
        is_replicated: Bit, nullable => false;
        has_replication_filter: Bit, nullable => false;
        has_opaque_metadata: Bit => false;
        has_unchecked_assembly_data: Bit => false;
        with_check_option: Bit => has_check_option(&entry);
        is_date_correlation_view: Bit => false;
    },
    view! { "sys"."triggers", for (entry, trigger) in parts(ListedObject::trigger);
        name: NAME, entry_name => &*entry.name;
        object_id: Int, entry_id => entry.id.0;
        parent_class: TinyInt => 1;
        parent_class_desc: DESCRIPTION, nullable => "OBJECT_OR_COLUMN";
        parent_id: Int => trigger.table.0;
        type: CODE => entry.padded_code();
        type_desc: DESCRIPTION, nullable => entry.description();
        create_date: DateTime => entry.created();
        modify_date: DateTime => entry.modified();
        is_ms_shipped: Bit => false;
        is_disabled: Bit => !trigger.enabled;
        is_not_for_replication: Bit => false;
        is_instead_of_trigger: Bit => trigger.instead_of;
    },
    view! { "sys"."trigger_events", for (entry, (number, event)) in parts(trigger_events);
        object_id: Int, entry_id => entry.id.0;
        type: Int => number;
        type_desc: NAME => event;
        is_first: Bit, nullable => false;
        is_last: Bit, nullable => false;
        is_trigger_event: Bit, nullable => true;
    },
    view! { "sys"."sql_modules", for (entry, module) in parts(|entry| entry.module().cloned());
        object_id: Int, entry_id => entry.id.0;
        definition: SqlType::NVARCHAR_MAX, nullable => entry.module_text();
        uses_ansi_nulls: Bit, nullable => true;
        uses_quoted_identifier: Bit, nullable => module.quoted_identifier;
        is_schema_bound: Bit, nullable => module.schema_bound;
        uses_database_collation: Bit, nullable => module.schema_bound;
        is_recompiled: Bit, nullable => false;
        null_on_null_input: Bit, nullable => module.null_on_null_input;
        execute_as_principal_id: Int, nullable => module.execute_as.map(RunAs::principal_id);
        uses_native_compilation: Bit, nullable => false;
    },
    parameter_view!("parameters"),
    parameter_view!("all_parameters"),
    view! { "INFORMATION_SCHEMA"."VIEWS", for entry in of_types(&["V"]);
        TABLE_CATALOG: NAME, nullable => &*entry.database.name;
        TABLE_SCHEMA: NAME, nullable => entry.schema_name();
        TABLE_NAME: NAME, entry_name => &*entry.name;
        VIEW_DEFINITION: EXCERPT, nullable => excerpt(&entry);
        CHECK_OPTION: SqlType::varchar(7), nullable => if has_check_option(&entry) { "CASCADE" } else { "NONE" };
        IS_UPDATABLE: SqlType::varchar(2) => "NO";
    },
];

fn trigger_events(entry: &ListedObject) -> Vec<(i32, &'static str)> {
    let Some(trigger) = entry.trigger() else { return Vec::new() };
    let events = [(trigger.on_insert, 1, "INSERT"), (trigger.on_update, 2, "UPDATE"), (trigger.on_delete, 3, "DELETE")];
    events.into_iter().filter_map(|(fires, number, event)| fires.then_some((number, event))).collect()
}

pub(super) fn excerpt(entry: &ListedObject) -> Option<Text> {
    entry.module_text().map(|text| Text::from(text).slice(0..4000))
}

fn has_check_option(entry: &ListedObject) -> bool {
    let tree = entry.module().and_then(|module| module.tree().ok());
    tree.is_some_and(|tree| matches!(&tree.kind, ModuleKind::View(view) if view.check_option))
}
