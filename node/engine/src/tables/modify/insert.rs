//! INSERT.

use duologue_tsql::ast::{self, InsertSource, Literal, TableName};
use duologue_txn::catalog::Permission;
use duologue_values::{
    ErrorKind, Result, SqlError, SqlType, Value, check_implicit, convert, convert_for_column, counted,
};

use super::consequences::{Consequences, bind_insert_consequences};
use super::under_prefix;
use crate::catalog::table::{Operation, Table, TableColumn};
use crate::query::binder::Binder;
use crate::query::binder::scope::Field;
use crate::query::context::Context;
use crate::query::expr::Expr;
use crate::query::expr::typed::Shape;
use crate::query::json::for_json::check_not_for_json;
use crate::query::xml::for_xml::check_not_for_xml;
use crate::query::{Relation, Row};
use crate::tables::hints::Hints;
use crate::tables::identity::whole_number;
use crate::tables::storage::{TableRef, writable_table};
use crate::tables::target::{ColumnValue, Target, bind_column_value, bind_target};
use crate::tables::writer::Writer;

/// The most rows that the VALUES of an INSERT may have.
const MAX_ROWS: usize = 1000;

pub(crate) struct Insert {
    target: InsertTarget,
    source: Source,
    top: Option<Expr>,
    hints: Hints,
    consequences: Consequences,
}

enum Source {
    /// `None` stands for DEFAULT.
    Values(Vec<Vec<Option<ColumnValue>>>),
    Query(Box<dyn Relation>),
}

/// Binds the call of an INSERT ... EXEC, whose values go to the columns at these places.
pub(crate) type BindCall = fn(&mut Binder<'_>, &ast::Execute, &TableRef, &[usize]) -> Result<Box<dyn Relation>>;

/// A table, and how the values of a source row become one of its rows.
pub(crate) struct InsertTarget {
    pub target: Target,
    /// For each value, its column's place and its own type.
    values: Vec<(usize, SqlType)>,
    /// The places of the other columns that have a default.
    defaulted: Vec<usize>,
    gives_identity: bool,
}

/// One statement's inserts into one table.
pub(crate) struct Inserter<'t> {
    into: &'t InsertTarget,
    pub(super) writer: Writer<'t>,
    /// Of the last row, once there is one.
    last_identity: Option<Option<i128>>,
}

pub(crate) fn bind_insert(binder: &mut Binder<'_>, insert: &ast::Insert, bind_call: BindCall) -> Result<Insert> {
    under_prefix(binder, &insert.with, |binder| bind_insert_under_with(binder, insert, bind_call))
}

fn bind_insert_under_with(binder: &mut Binder<'_>, insert: &ast::Insert, bind_call: BindCall) -> Result<Insert> {
    if insert.top.as_ref().is_some_and(|top| top.percent) {
        return Err(SqlError::unsupported("INSERT TOP ... PERCENT"));
    }
    let table = writable_table(binder, &insert.target.name)?;
    binder.need_to_write(Permission::Insert, &insert.target.name);
    if !insert.output.is_empty() {
        binder.need_to_write(Permission::Select, &insert.target.name);
    }
    let (hints, consequences) =
        (Hints::of_target(&insert.target.hints)?, bind_insert_consequences(binder, &table, &insert.output)?);
    let top = insert.top.as_ref().map(|top| binder.row_limit(&top.count)).transpose()?;
    let (target, source) = match &insert.source {
        InsertSource::Values(rows) => bind_insert_values(binder, table, &insert.columns, rows)?,
        InsertSource::DefaultValues => (bind_inserting(binder, table, Vec::new())?, Source::Values(vec![Vec::new()])),
        InsertSource::Query(query) => {
            check_not_for_xml(query, "INSERT")?;
            check_not_for_json(query, "INSERT")?;
            let query = binder.query(query)?;
            let types: Vec<_> = query.fields.iter().map(|field| field.shape.ty).collect();
            let into = bind_insert_target(binder, table, &insert.columns, &types)?;
            for (field, (place, _)) in query.fields.iter().zip(&into.values) {
                binder.expect(field.shape, into.target.table.definition.columns[*place].ty);
            }
            (into, Source::Query(query.relation))
        }
        InsertSource::Execute(call) => {
            let places = named_places(&table, &insert.columns)?;
            let source = Source::Query(bind_call(binder, call, &table, &places)?);
            let values = places.into_iter().map(|place| (place, table.definition.columns[place].ty)).collect();
            (bind_inserting(binder, table, values)?, source)
        }
    };
    if let TableName::Object(name) = &insert.target.name {
        target.note_columns(binder, name);
    }
    Ok(Insert { target, source, top, hints, consequences })
}

/// For rows of the given types. With no `columns` they are for all that take a value, in order.
pub(crate) fn bind_insert_target(
    binder: &mut Binder<'_>,
    table: TableRef,
    columns: &[String],
    types: &[SqlType],
) -> Result<InsertTarget> {
    let counts = [ErrorKind::SelectListTooShortForInsert, ErrorKind::SelectListTooLongForInsert];
    let values: Vec<_> = places(&table, columns, types.len(), counts)?.into_iter().zip(types.to_vec()).collect();
    values.iter().try_for_each(|(place, ty)| check_insertable(*ty, &table.definition.columns[*place]))?;
    bind_inserting(binder, table, values)
}

pub(super) fn check_insertable(ty: SqlType, column: &TableColumn) -> Result<()> {
    if column.is_row_version() && ty != SqlType::Null {
        let message = format!("The rowversion column '{}' takes only DEFAULT or NULL.", column.name);
        return Err(ErrorKind::RowVersionInserted.with(message));
    }
    check_implicit(ty, column.ty)
}

pub(super) fn bind_inserting(
    binder: &mut Binder<'_>,
    table: TableRef,
    values: Vec<(usize, SqlType)>,
) -> Result<InsertTarget> {
    let is_given = |place: usize| values.iter().any(|(given, _)| *given == place);
    let columns = table.definition.columns.iter().enumerate();
    let defaulted = columns.filter(|(place, column)| column.default.is_some() && !is_given(*place));
    let defaulted = defaulted.map(|(place, _)| place).collect();
    let gives_identity = table.definition.identity().is_some_and(|(place, _)| is_given(place));
    Ok(InsertTarget { target: bind_target(binder, table, Operation::Insert)?, values, defaulted, gives_identity })
}

/// Each value is converted to its column by itself, whatever the types in the other rows.
fn bind_insert_values(
    binder: &mut Binder<'_>,
    table: TableRef,
    columns: &[String],
    rows: &[Vec<ast::Expr>],
) -> Result<(InsertTarget, Source)> {
    let width = rows.first().map_or(0, Vec::len);
    if rows.iter().any(|row| row.len() != width) {
        return Err(ErrorKind::RowLengthMismatch.with("Every row of VALUES must have the same number of values."));
    }
    if rows.len() > MAX_ROWS {
        return Err(ErrorKind::TooManyRowsOfValues.with(format!("An INSERT can list at most {MAX_ROWS} rows.")));
    }
    let counts = [ErrorKind::MoreColumnsThanValues, ErrorKind::FewerColumnsThanValues];
    let (places, columns) = (places(&table, columns, width, counts)?, &table.definition.columns);
    let mut bind = |(value, place): (&ast::Expr, &usize)| match value {
        ast::Expr::Default | ast::Expr::Literal(Literal::Null) if columns[*place].identity.is_some() => {
            Err(ErrorKind::IdentityNeedsValue.with("DEFAULT and NULL cannot be values of an IDENTITY column."))
        }
        ast::Expr::Default => Ok(None),
        value if columns[*place].is_row_version() => {
            check_insertable(binder.standalone(value)?.shape.ty, &columns[*place]).map(|()| None)
        }
        value => bind_column_value(binder, value, &columns[*place]).map(Some),
    };
    let rows = rows.iter().map(|row| row.iter().zip(&places).map(&mut bind).collect()).collect::<Result<_>>()?;
    let values = places.into_iter().map(|place| (place, columns[place].ty)).collect();
    Ok((bind_inserting(binder, table, values)?, Source::Values(rows)))
}

/// `counts` has the errors for fewer and for more values than listed columns.
pub(super) fn places(
    table: &TableRef,
    columns: &[String],
    values: usize,
    counts: [ErrorKind; 2],
) -> Result<Vec<usize>> {
    let places = named_places(table, columns)?;
    let kind = match columns.len() {
        _ if places.len() == values => return Ok(places),
        0 if table.definition.identity().is_some() && values == places.len() + 1 => {
            let message = format!("A value for the IDENTITY column of '{}' needs a list of columns.", table.name);
            return Err(ErrorKind::IdentityNeedsColumnList.with(message));
        }
        0 => ErrorKind::InsertColumnCountMismatch,
        listed => counts[usize::from(listed < values)],
    };
    let (given, wanted) = (counted(values, "value"), counted(places.len(), "column"));
    Err(kind.with(format!("The statement gives {given} for {wanted} of '{}'.", table.name)))
}

pub(super) fn named_places(table: &TableRef, columns: &[String]) -> Result<Vec<usize>> {
    if columns.is_empty() { Ok(implied_places(&table.definition)) } else { listed_places(table, columns) }
}

fn implied_places(table: &Table) -> Vec<usize> {
    let takes_value =
        |place: &usize| table.columns[*place].identity.is_none() && table.columns[*place].computed.is_none();
    (0..table.columns.len()).filter(takes_value).collect()
}

fn listed_places(table: &TableRef, columns: &[String]) -> Result<Vec<usize>> {
    let mut places = Vec::new();
    for name in columns {
        let unknown = || ErrorKind::UnknownColumn.with(format!("'{}' has no column named '{name}'.", table.name));
        let place = table.definition.place_of(name).ok_or_else(unknown)?;
        if table.definition.columns[place].computed.is_some() {
            return Err(ErrorKind::ComputedColumnAssigned.with(format!("The column '{name}' is computed.")));
        }
        if places.contains(&place) {
            return Err(ErrorKind::ColumnAssignedTwice.with(format!("The column '{name}' is listed twice.")));
        }
        places.push(place);
    }
    Ok(places)
}

impl InsertTarget {
    /// Makes ready to write. `None` means that the catalog changed meanwhile, so the statement must be bound again.
    pub async fn open(&self, cx: &mut Context<'_>) -> Result<Option<Inserter<'_>>> {
        let Some(writer) = self.target.writer(cx).await? else { return Ok(None) };
        let name = &self.target.table.name;
        match (self.gives_identity, cx.session.options.identity_insert == Some(writer.storage.id)) {
            (true, false) => Err(ErrorKind::IdentityInsertOff
                .with(format!("The IDENTITY column of '{name}' takes a value only under SET IDENTITY_INSERT ON."))),
            (false, true) if self.target.table.definition.identity().is_some() => Err(ErrorKind::IdentityInsertOn
                .with(format!("IDENTITY_INSERT is ON for '{name}', so its IDENTITY column needs a value."))),
            _ => Ok(Some(Inserter { into: self, writer, last_identity: None })),
        }
    }

    /// A bulk load that lists the IDENTITY column needs no IDENTITY_INSERT.
    pub(super) async fn open_to_load(&self, cx: &mut Context<'_>) -> Result<Option<Inserter<'_>>> {
        Ok(self.target.writer(cx).await?.map(|writer| Inserter { into: self, writer, last_identity: None }))
    }

    fn note_columns(&self, binder: &mut Binder<'_>, name: &ast::ObjectName) {
        let columns = &self.target.table.definition.columns;
        let given = self.values.iter().map(|(place, ty)| Field::new(columns[*place].name.clone(), Shape::new(*ty)));
        let mut given: Vec<_> = given.collect();
        given.iter_mut().for_each(|field| field.watch().note_named());
        binder.note_columns(name, &mut given);
    }

    /// The table's row for a source row, with its defaults but without identity and computed values.
    pub async fn row(&self, cx: &mut Context<'_>, values: Row) -> Result<Row> {
        let columns = &self.target.table.definition.columns;
        let mut row = vec![Value::Null; columns.len()];
        for (value, (place, ty)) in values.into_iter().zip(&self.values) {
            let column = &columns[*place];
            row[*place] = convert_for_column(value, *ty, column.ty, &column.name)?;
        }
        for place in &self.defaulted {
            row[*place] = self.target.default_value(cx, *place).await?;
        }
        Ok(row)
    }

    async fn listed_row(&self, cx: &mut Context<'_>, listed: &[Option<ColumnValue>]) -> Result<Row> {
        cx.sequence_values.get_mut().clear();
        let mut values = Vec::with_capacity(listed.len());
        for (value, (place, _)) in listed.iter().zip(&self.values) {
            values.push(match value {
                Some(value) => value.for_column(cx, &self.target.table.definition.columns[*place]).await?,
                None => self.target.default_value(cx, *place).await?,
            });
        }
        cx.pause().await.map(|()| values)
    }
}

impl Inserter<'_> {
    /// Inserts a source row, and gives the table's row that it became. `None` means that IGNORE_DUP_KEY left it out.
    pub async fn insert(&mut self, cx: &mut Context<'_>, values: Row) -> Result<Option<Row>> {
        let (mut row, table) = (self.into.row(cx, values).await?, self.writer.table());
        let identity = table.identity();
        match identity {
            Some((place, rule)) if self.into.gives_identity => {
                self.writer.storage.pass_identity(cx, rule, &row[place])?
            }
            Some((place, rule)) => row[place] = self.writer.storage.next_identity(cx, &table.columns[place], rule)?,
            None => {}
        }
        if !self.writer.insert(cx, &mut row).await? {
            return Ok(None);
        }
        self.last_identity = Some(identity.and_then(|(place, _)| whole_number(&row[place])));
        Ok(Some(row))
    }

    /// The row that an INSTEAD OF trigger gets for a source row. It uses up no identity value, and has 0 for one.
    pub(super) async fn propose(&self, cx: &mut Context<'_>, values: Row) -> Result<Row> {
        let (mut row, table) = (self.into.row(cx, values).await?, self.writer.table());
        if let Some((place, _)) = table.identity().filter(|_| !self.into.gives_identity) {
            row[place] = convert(0.into(), SqlType::Int, table.columns[place].ty)?;
        }
        self.into.target.compute(cx, &mut row).await.map(|()| row)
    }

    /// For OUTPUT ... INTO, which leaves the identity functions to the statement's own table.
    pub async fn finish_aside(self, cx: &mut Context<'_>) -> Result<()> {
        self.writer.finish(cx).await.map(drop)
    }

    /// As [`Writer::finish`].
    pub async fn finish(self, cx: &mut Context<'_>) -> Result<()> {
        self.writer.finish(cx).await?;
        if let Some(value) = self.last_identity {
            cx.session.identities.record(cx.session.depth, value);
        }
        Ok(())
    }
}

impl Insert {
    /// Gives the number of rows. `None` means that the statement has done nothing, and must be bound again.
    pub async fn execute(&self, cx: &mut Context<'_>) -> Result<Option<u64>> {
        if !self.target.target.table.await_table_lock(cx, self.hints).await? {
            return Ok(None);
        }
        let Some(mut inserter) = self.target.open(cx).await? else { return Ok(None) };
        let Some(mut changes) = self.consequences.begin(cx).await? else { return Ok(None) };
        self.target.target.table.lock_as_hinted(cx, self.hints).await?;
        let limit = match &self.top {
            Some(top) => cx.row_limit(top).await?,
            None => u64::MAX,
        };
        let (mut listed, mut queried) = match &self.source {
            Source::Values(rows) => (rows.iter(), None),
            Source::Query(query) => ([].iter(), Some(query.open(cx)?)),
        };
        for _ in 0..limit.min(cx.session.options.most_rows()) {
            let values = match (listed.next(), &mut queried) {
                (Some(listed), _) => Some(self.target.listed_row(cx, listed).await?),
                (None, Some(rows)) => rows.next(cx).await?,
                (None, None) => None,
            };
            let Some(values) = values else { break };
            let row = if changes.are_written() {
                inserter.insert(cx, values).await?
            } else {
                Some(inserter.propose(cx, values).await?)
            };
            if row.is_some() {
                changes.note(cx, Row::new(), None, row).await?;
            }
        }
        let count = changes.finish(cx, async |cx| inserter.finish(cx).await.map(|()| Vec::new())).await?;
        Ok(Some(count))
    }
}
