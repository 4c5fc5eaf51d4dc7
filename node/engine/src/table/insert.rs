//! INSERT.

use duologue_tsql::ast::{self, InsertSource};
use duologue_values::{ErrorKind, Result, SqlError, SqlType, Value, check_implicit, convert_for_column};

use super::TableRef;
use crate::DoneKind;
use crate::binder::Binder;
use crate::query::{Relation, Row, check_hint};
use crate::run::Context;
use crate::statement::Completion;

pub(crate) struct Insert {
    target: InsertTarget,
    source: Box<dyn Relation>,
}

/// A table, and how the values of a source row become one of its rows.
pub(crate) struct InsertTarget {
    pub table: TableRef,
    /// For each value, its column's place and its own type.
    values: Vec<(usize, SqlType)>,
}

impl InsertTarget {
    /// With no `columns`, the values are for all of the table's, in order.
    pub fn new(table: TableRef, columns: &[String], types: &[SqlType]) -> Result<Self> {
        let places = places(&table, columns)?;
        if places.len() != types.len() {
            let kind = match columns.len() {
                0 => ErrorKind::InsertColumnCountMismatch,
                listed if listed > types.len() => ErrorKind::MoreColumnsThanValues,
                _ => ErrorKind::FewerColumnsThanValues,
            };
            return Err(kind.with(format!(
                "{} values are given for {} columns of '{}'.",
                types.len(),
                places.len(),
                table.name
            )));
        }
        let values: Vec<_> = places.into_iter().zip(types.iter().copied()).collect();
        values.iter().try_for_each(|(place, ty)| check_implicit(*ty, table.definition.columns[*place].ty))?;
        Ok(Self { table, values })
    }

    pub fn row(&self, values: Row) -> Result<Row> {
        let columns = &self.table.definition.columns;
        let mut row = vec![Value::Null; columns.len()];
        for (value, (place, ty)) in values.into_iter().zip(&self.values) {
            let column = &columns[*place];
            row[*place] = convert_for_column(value, *ty, column.ty, &column.name)?;
        }
        Ok(row)
    }
}

fn places(table: &TableRef, columns: &[String]) -> Result<Vec<usize>> {
    if columns.is_empty() {
        return Ok((0..table.definition.columns.len()).collect());
    }
    let mut places = Vec::new();
    for name in columns {
        let unknown = || ErrorKind::UnknownColumn.with(format!("'{}' has no column named '{name}'.", table.name));
        let place = table.definition.place_of(name).ok_or_else(unknown)?;
        if places.contains(&place) {
            return Err(ErrorKind::ColumnAssignedTwice.with(format!("The column '{name}' is listed twice.")));
        }
        places.push(place);
    }
    Ok(places)
}

impl Binder<'_> {
    pub fn insert(&mut self, insert: &ast::Insert) -> Result<Insert> {
        refuse_clauses(insert)?;
        let table = self.writable_table(&insert.target.name)?;
        let source = match &insert.source {
            InsertSource::Values(rows) => self.values(rows)?,
            InsertSource::Query(query) => self.query(query)?,
            InsertSource::DefaultValues => self.values(&[vec![ast::Expr::Default; table.definition.columns.len()]])?,
            InsertSource::Execute(_) => return Err(SqlError::unsupported("INSERT ... EXEC")),
        };
        let types: Vec<_> = source.fields.iter().map(|field| field.shape.ty).collect();
        Ok(Insert { target: InsertTarget::new(table, &insert.columns, &types)?, source: source.relation })
    }
}

fn refuse_clauses(insert: &ast::Insert) -> Result<()> {
    insert.target.hints.iter().try_for_each(|hint| check_hint(*hint))?;
    let clauses = [
        (!insert.with.tables.is_empty(), "common table expressions"),
        (insert.top.is_some(), "INSERT TOP"),
        (!insert.output.is_empty(), "the OUTPUT clause"),
    ];
    clauses.into_iter().find(|(present, _)| *present).map_or(Ok(()), |(_, name)| Err(SqlError::unsupported(name)))
}

impl Insert {
    pub async fn execute(&self, cx: &mut Context<'_>) -> Result<Completion> {
        let Some(mut writer) = self.target.table.writer(cx).await? else { return Ok(Completion::Rebind) };
        let mut rows = self.source.open(cx)?;
        let mut count = 0;
        while let Some(values) = rows.next(cx).await? {
            writer.insert(cx, &self.target.row(values)?)?;
            count += 1;
        }
        writer.finish(cx);
        Ok(Completion::Rows(DoneKind::Insert, count))
    }
}
