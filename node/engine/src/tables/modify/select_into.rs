//! SELECT ... INTO.

use std::sync::Arc;

use duologue_tsql::ast::{self, ObjectName, QueryBody, SelectItem, TableName, TableSource};
use duologue_txn::ObjectId;
use duologue_txn::names::same_name;
use duologue_values::{ErrorKind, Result, SqlType};

use crate::catalog::names::{self, is_temporary};
use crate::catalog::table::{Identity, Table, TableColumn};
use crate::query::Relation;
use crate::query::binder::Binder;
use crate::query::context::Context;
use crate::query::json::for_json::check_not_for_json;
use crate::query::xml::for_xml::check_not_for_xml;
use crate::tables::define::change::{binding, create_object, new_storage_id};
use crate::tables::identity::whole_number;
use crate::tables::storage::{Home, Storage, TableRef, find_table, table_variable};
use crate::tables::target::bind_lone_target;
use crate::tables::temporary;
use crate::tables::writer::Writer;

pub(crate) struct SelectInto {
    name: ObjectName,
    table: Table,
    source: Box<dyn Relation>,
}

/// The table that a statement's query is to make, if any.
pub(crate) fn into_clause(query: &ast::Query) -> Option<&ObjectName> {
    let mut body = &query.body;
    loop {
        body = match body {
            QueryBody::Select(select) => return select.into.as_ref(),
            QueryBody::Chain { first, .. } => first,
            QueryBody::Nested(query) => &query.body,
        };
    }
}

fn remove_into_clause(body: &mut QueryBody) {
    match body {
        QueryBody::Select(select) => select.into = None,
        QueryBody::Chain { first, .. } => remove_into_clause(first),
        QueryBody::Nested(query) => remove_into_clause(&mut query.body),
    }
}

pub(crate) fn bind_select_into(binder: &mut Binder<'_>, query: &ast::Query, name: &ObjectName) -> Result<SelectInto> {
    check_not_for_xml(query, "SELECT ... INTO")?;
    check_not_for_json(query, "SELECT ... INTO")?;
    binder.catalog();
    let mut plain = query.clone();
    remove_into_clause(&mut plain.body);
    let (source, mut table) = (binder.query(&plain)?, Table::empty(0));
    for (position, field) in (1..).zip(&source.fields) {
        if field.name.is_empty() {
            return Err(ErrorKind::EmptyName.with(format!("Column {position} of SELECT INTO needs a name.")));
        }
        let shape = field.shape;
        let column = TableColumn::plain(&field.name, if shape.ty == SqlType::Null { SqlType::Int } else { shape.ty });
        table.push_column(TableColumn {
            nullable: shape.nullable,
            collation: shape.collating.collation(),
            ..column
        })?;
    }
    if let Some((column, identity)) = inherited_identity(binder, query)?
        && let Some(place) = table.place_of(&column)
    {
        table.columns[place].identity = Some(identity);
    }
    Ok(SelectInto { name: name.clone(), table, source: source.relation })
}

/// A plain query of one table passes on its IDENTITY column, if it lists that just once.
fn inherited_identity(binder: &mut Binder<'_>, query: &ast::Query) -> Result<Option<(String, Identity)>> {
    let QueryBody::Select(select) = &query.body else { return Ok(None) };
    let table = match &select.from[..] {
        _ if !select.group_by.is_empty() || !query.with.tables.is_empty() => None,
        [TableSource::Table { name: TableName::Object(name), .. }] => find_table(binder, name)?,
        [TableSource::Table { name: TableName::Variable(name), .. }] => Some(table_variable(binder, name)?),
        _ => None,
    };
    let Some((table, (place, identity))) = table.and_then(|table| table.definition.identity().map(|it| (table, it)))
    else {
        return Ok(None);
    };
    let own = &table.definition.columns[place].name;
    let mut listed = select.items.iter().filter_map(|item| match item {
        SelectItem::Wildcard(_) => Some(own.to_string()),
        SelectItem::Value { value: ast::Expr::Column(column), alias } if same_name(&column.name, own) => {
            Some(alias.as_ref().unwrap_or(&column.name).clone())
        }
        _ => None,
    });
    Ok(listed.next().filter(|_| listed.next().is_none()).map(|name| (name, identity)))
}

impl SelectInto {
    /// The rows are written first and the table is named last, so that the query's plan holds while it runs.
    pub async fn execute(&self, cx: &mut Context<'_>) -> Result<u64> {
        let table = Table { storage: new_storage_id(cx)?, ..self.table.clone() };
        Ok(if is_temporary(&self.name) {
            let temporary = temporary::reserve(cx, &self.name.name).await?;
            let count = self.fill(cx, &table, Storage::temporary(&temporary, table.storage)).await?;
            temporary::save(cx, &temporary, &table).map(|()| count)?
        } else {
            let (catalog, current) = (cx.session.catalog(), cx.session.database.id);
            if names::find_object(&catalog, current, &self.name).is_some() {
                return Err(ErrorKind::ObjectExists.with(format!("There is already an object named '{}'.", self.name)));
            }
            let database = names::place_object(&catalog, current, &self.name)?.0;
            let count = self.fill(cx, &table, Storage::stored(database, UNNAMED, &table)).await?;
            create_object(cx, &self.name, table).await.map(|()| count)?
        })
    }

    async fn fill(&self, cx: &mut Context<'_>, table: &Table, storage: Storage) -> Result<u64> {
        let database = cx.session.database.id;
        let (definition, name) = (Arc::new(table.clone()), self.name.to_string().into());
        let unnamed = TableRef { definition, name, home: Home::Store(database, UNNAMED) };
        let target = binding(cx, database, |binder| bind_lone_target(binder, unnamed))?;
        let mut writer = Writer::new(&target, Storage { is_shared: false, ..storage }, cx);
        let (mut rows, mut count, identity) = (self.source.open(cx)?, 0, table.identity());
        while let Some(mut row) = rows.next(cx).await? {
            writer.insert(cx, &mut row).await?;
            if let Some((place, rule)) = identity {
                writer.storage.pass_identity(cx, rule, &row[place])?;
                cx.session.identities.record(cx.session.depth, whole_number(&row[place]));
            }
            count += 1;
        }
        Ok(count)
    }
}

/// Stands for a table that is not in the catalog yet.
const UNNAMED: ObjectId = ObjectId(0);
