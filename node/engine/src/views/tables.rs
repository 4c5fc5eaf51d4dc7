//! The views of tables and their columns.

use std::sync::Arc;

use duologue_broker::ObjectId;
use duologue_broker::catalog::{Namespace, Object};
use duologue_values::{Result, SqlType, Value};

use super::{SystemView, ViewColumn, ViewRequest, ViewRows, ViewSource};
use crate::messaging::Numbered;
use crate::objects::SchemaObject;
use crate::run::Context;
use crate::table::Table;

pub(super) const VIEWS: &[SystemView] = &[
    SystemView {
        schema: "sys",
        name: "tables",
        columns: &[
            ViewColumn::new("name", SqlType::SYSNAME),
            ViewColumn::new("object_id", SqlType::Int),
            ViewColumn::new("schema_id", SqlType::Int),
            ViewColumn::new("type", SqlType::Char(2)).binary(),
            ViewColumn::new("type_desc", SqlType::nvarchar(60)).nullable(),
        ],
        rows: ViewSource::Ready(table_rows),
    },
    SystemView {
        schema: "sys",
        name: "columns",
        columns: &[
            ViewColumn::new("object_id", SqlType::Int),
            ViewColumn::new("name", SqlType::SYSNAME).nullable(),
            ViewColumn::new("column_id", SqlType::Int),
            ViewColumn::new("system_type_id", SqlType::TinyInt),
            ViewColumn::new("max_length", SqlType::SmallInt),
            ViewColumn::new("precision", SqlType::TinyInt),
            ViewColumn::new("scale", SqlType::TinyInt),
            ViewColumn::new("is_nullable", SqlType::Bit).nullable(),
        ],
        rows: ViewSource::Ready(column_rows),
    },
];

fn tables(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<(Arc<Object>, Arc<Table>)>> {
    let catalog = cx.session.catalog();
    let database = catalog.database(request.database).numbered()?;
    let candidates: Vec<_> = match request.wanted("object_id").and_then(|id| i32::try_from(id.as_int()?).ok()) {
        Some(id) => database.object(ObjectId(id)).into_iter().collect(),
        None => database.objects().collect(),
    };
    let mut tables = Vec::new();
    for object in candidates.into_iter().filter(|object| object.name.namespace == Namespace::OBJECTS) {
        if let Some(SchemaObject::Table(table)) = SchemaObject::of(object)? {
            tables.push((Arc::clone(object), table));
        }
    }
    Ok(tables)
}

fn table_rows(cx: &mut Context<'_>, request: &ViewRequest) -> Result<ViewRows> {
    Ok(Box::new(tables(cx, request)?.into_iter().map(|(object, _)| {
        let name = &object.name;
        Ok(vec![(*name.name).into(), object.id.0.into(), name.schema.0.into(), "U ".into(), "USER_TABLE".into()])
    })))
}

fn column_rows(cx: &mut Context<'_>, request: &ViewRequest) -> Result<ViewRows> {
    Ok(Box::new(tables(cx, request)?.into_iter().flat_map(|(object, table)| {
        let rows = table.columns.iter().zip(1..).map(|(column, id)| {
            Ok(vec![
                object.id.0.into(),
                (*column.name).into(),
                Value::Int(id),
                column.ty.system_type_id().into(),
                column.ty.max_length().into(),
                column.ty.precision().into(),
                column.ty.scale().into(),
                column.nullable.into(),
            ])
        });
        rows.collect::<Vec<_>>()
    })))
}
