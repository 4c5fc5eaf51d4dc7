//! SELECT ... INTO.

use std::sync::Arc;

use duologue_tsql::ast::{self, ObjectName, QueryBody, SelectItem, TableName, TableSource};
use duologue_txn::ObjectId;
use duologue_txn::names::same_name;
use duologue_values::{ErrorKind, Result, SqlType};

use crate::catalog::errors::Numbered;
use crate::catalog::names::{self, is_temporary};
use crate::catalog::table::{Table, TableColumn};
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
    inherit(binder, query, &mut table)?;
    Ok(SelectInto { name: name.clone(), table, source: source.relation })
}

/// A plain query of one table passes on its IDENTITY and rowversion columns, if it lists them just once.
fn inherit(binder: &mut Binder<'_>, query: &ast::Query, heir: &mut Table) -> Result<()> {
    let QueryBody::Select(select) = &query.body else { return Ok(()) };
    let table = match &select.from[..] {
        _ if !select.group_by.is_empty() || !query.with.tables.is_empty() => None,
        [TableSource::Table { name: TableName::Object(name), .. }] => find_table(binder, name)?,
        [TableSource::Table { name: TableName::Variable(name), .. }] => Some(table_variable(binder, name)?),
        _ => None,
    };
    let columns = table.iter().flat_map(|table| &table.definition.columns);
    for column in columns.filter(|column| column.identity.is_some() || column.is_row_version()) {
        if let Some(place) = listed_once(select, &column.name).and_then(|name| heir.place_of(&name)) {
            heir.columns[place].identity = column.identity;
            heir.columns[place].alias = column.alias.filter(|_| column.is_row_version());
        }
    }
    Ok(())
}

/// Gives its name in the result.
fn listed_once(select: &ast::Select, own: &str) -> Option<String> {
    let mut listed = select.items.iter().filter_map(|item| match item {
        SelectItem::Wildcard(_) => Some(own.to_string()),
        SelectItem::Value { value: ast::Expr::Column(column), alias } if same_name(&column.name, own) => {
            Some(alias.as_ref().unwrap_or(&column.name).clone())
        }
        _ => None,
    });
    listed.next().filter(|_| listed.next().is_none())
}

impl SelectInto {
    /// The rows are written first and the table is named last, so that the query's plan holds while it runs.
    pub async fn execute(&self, cx: &mut Context<'_>) -> Result<u64> {
        let table = Table { storage: new_storage_id(cx)?, ..self.table.clone() };
        Ok(if is_temporary(&self.name) {
            let temporary = temporary::reserve(cx, &self.name.name, false).await?;
            let count = self.fill(cx, &table, Storage::temporary(&temporary, table.storage)).await?;
            temporary::save(cx, &temporary, &table).map(|()| count)?
        } else {
            let (catalog, current) = (cx.session.catalog(), cx.session.here());
            let (database, place) = names::place_object(&catalog, current, &self.name)?;
            if catalog.database(database).numbered()?.object_named(place.namespace, place.schema, &place.name).is_some()
            {
                return Err(ErrorKind::ObjectExists.with(format!("There is already an object named '{}'.", self.name)));
            }
            let count = self.fill(cx, &table, Storage::stored(database, UNNAMED, &table)).await?;
            create_object(cx, &self.name, table).await.map(|()| count)?
        })
    }

    async fn fill(&self, cx: &mut Context<'_>, table: &Table, storage: Storage) -> Result<u64> {
        let database = cx.session.database.id;
        // The rows keep the versions that they had.
        let mut plain = table.clone();
        plain.columns.iter_mut().for_each(|column| column.alias = None);
        let (definition, name) = (Arc::new(plain), self.name.to_string().into());
        let unnamed = TableRef { definition, name, home: Home::Store(database, UNNAMED) };
        let target = binding(cx, database, |binder| bind_lone_target(binder, unnamed))?;
        let mut writer = Writer::new(&target, Storage { is_shared: false, ..storage }, cx);
        let (mut rows, mut count, identity) = (self.source.open(cx)?, 0, table.identity());
        while count < cx.session.options.most_rows()
            && let Some(mut row) = rows.next(cx).await?
        {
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
