//! The dispatch of statements: from syntax to a [`Plan`], and from a plan to what it does.

mod check;
mod execute;
mod kill;
mod raise;
mod schema;
mod session;
mod wait;

use std::collections::BTreeSet;
use std::sync::Arc;

use duologue_governor::{off_arbiter, reserve};
use duologue_tsql::ast::{self, ObjectKind, StatementKind};
use duologue_txn::{DatabaseId, SchemaId};
use duologue_values::{Result, SqlError, SqlType};

use crate::binder::Binder;
use crate::cursor::CursorPlan;
use crate::expr::{Expr, Predicate};
use crate::messaging::{self, Conversation};
use crate::modify::Modify;
use crate::module::ModuleDdl;
use crate::output::DoneKind;
use crate::program::{Action, Program, Step};
use crate::query::{Assignment, Delivery, Relation};
use crate::run::{Context, Frame};
use crate::security::{self, Impersonate, Need};
use crate::session::{Command, State};
use crate::system_procedures::Body;
use crate::table::{Insert, Read, SelectInto, TableDdl, TemporaryTables, TemporaryUse, begin_reading, into_clause};
use crate::{database, schemas};
use raise::Raise;
use schema::CreateSchema;
use session::{Print, SetOption, Transact};
use wait::Wait;

pub(crate) use check::check_program;
pub(crate) use execute::Execute;

pub(crate) enum Plan {
    /// The condition of an IF or WHILE.
    Test(Predicate),
    Assign(Assignment),
    /// Without a relation it delivers one row of no columns.
    Select(Option<Box<dyn Relation>>, Delivery),
    Insert(Box<Insert>),
    Modify(Box<Modify>),
    Conversation(Conversation),
    Cursor(Box<CursorPlan>),
    Execute(Execute),
    Return(Option<Expr>),
    Pass,
    Native(Body),
    Raise(Box<Raise>),
    ModuleDdl(ModuleDdl),
    Transact(Transact),
    Print(Print),
    Wait(Wait),
    SetOption(SetOption),
    Use(String),
    Kill(i32),
    TableDdl(Box<TableDdl>),
    SelectInto(Box<SelectInto>),
    BrokerDdl(Box<ast::BrokerDdl>),
    EndpointDdl(Box<ast::EndpointDdl>),
    AddSchemas(Box<messaging::AddSchemas>),
    CreateDatabase(ast::CreateDatabase),
    AlterDatabase(ast::AlterDatabase),
    CopyDatabase(Box<database::CopyDatabase>),
    CreateSchema(CreateSchema),
    DropSchema {
        name: String,
        if_exists: bool,
    },
    DropDatabases {
        names: Vec<String>,
        if_exists: bool,
    },
    SecurityDdl(Box<ast::SecurityDdl>),
    Impersonate(Box<Impersonate>),
}

/// How a statement ended well, and what is left for the interpreter to do.
pub(crate) enum Completion {
    /// `@@ROWCOUNT` becomes 0.
    Quiet,
    /// `@@ROWCOUNT` becomes 1.
    Assigned,
    /// It returned or changed so many rows, which the client is told.
    Rows(DoneKind, u64),
    Tested(bool),
    Transact(Command),
    Call(Box<Frame>),
    /// With its status, if it names one.
    Return(Option<i32>),
    /// `@@ERROR` becomes this number, though nothing has failed.
    Flagged(i32),
    /// It has done nothing, and is to be bound and run again.
    Rebind,
}

impl Binder<'_> {
    fn statement(&mut self, statement: &StatementKind) -> Result<Plan> {
        self.demand_for(statement);
        if let Some(ddl) = TableDdl::of(statement) {
            return Ok(self.definition(Plan::TableDdl(ddl)));
        }
        if let StatementKind::Select(query) = statement
            && let Some(name) = into_clause(query)
        {
            let select = self.with_namespaces(&query.with.namespaces, |binder| binder.select_into(query, name))?;
            return Ok(Plan::SelectInto(Box::new(select)));
        }
        Ok(match statement {
            StatementKind::Cursor(statement) => Plan::Cursor(Box::new(self.cursor_statement(statement)?)),
            StatementKind::Assign(assignment) if self.variables.is_cursor(&assignment.variable) => {
                Plan::Cursor(Box::new(self.share_cursor(assignment)?))
            }
            StatementKind::Assign(assignment) => Plan::Assign(self.assignment(assignment)?),
            StatementKind::Select(query) => {
                let (relation, delivery) =
                    self.with_namespaces(&query.with.namespaces, |binder| match (&query.for_xml, &query.for_json) {
                        (Some(clause), _) => binder.for_xml_statement(query, clause),
                        (_, Some(clause)) => binder.for_json_statement(query, clause),
                        (None, None) => binder.select_statement(query),
                    })?;
                Plan::Select(relation, delivery)
            }
            StatementKind::Insert(insert) => {
                Plan::Insert(Box::new(self.with_namespaces(&insert.with.namespaces, |binder| {
                    binder.under_with(&insert.with, |binder| binder.insert(insert))
                })?))
            }
            StatementKind::Update(update) => Plan::Modify(Box::new(self.update(update)?)),
            StatementKind::Delete(delete) => Plan::Modify(Box::new(self.delete(delete)?)),
            StatementKind::Conversation(statement) => Plan::Conversation(self.conversation(statement)?),
            StatementKind::Execute(execute) => Plan::Execute(self.execute(execute)?),
            StatementKind::Return(status) => {
                Plan::Return(status.as_ref().map(|status| self.expr_as(status, SqlType::Int)).transpose()?)
            }
            StatementKind::BeginTransaction(name) => Plan::Transact(Transact::Begin(self.optional_name(name)?)),
            StatementKind::Commit => Plan::Transact(Transact::Commit),
            StatementKind::Rollback(name) => Plan::Transact(Transact::Rollback(self.optional_name(name)?)),
            StatementKind::SaveTransaction(name) => Plan::Transact(Transact::Save(self.name(name)?)),
            StatementKind::Throw(throw) => Plan::Raise(Box::new(self.throw(throw.as_deref())?)),
            StatementKind::RaiseError(raise) => Plan::Raise(Box::new(self.raise_error(raise)?)),
            StatementKind::DefineModule(module) => {
                self.definition(Plan::ModuleDdl(ModuleDdl::Define(Arc::clone(module))))
            }
            StatementKind::EnableTriggers(enable) => {
                self.definition(Plan::ModuleDdl(ModuleDdl::Enable((**enable).clone())))
            }
            StatementKind::Drop {
                kind: kind @ (ObjectKind::Procedure | ObjectKind::Function | ObjectKind::Trigger | ObjectKind::View),
                if_exists,
                names,
            } => self.definition(Plan::ModuleDdl(ModuleDdl::Drop {
                kind: *kind,
                if_exists: *if_exists,
                names: names.clone(),
            })),
            StatementKind::Print(text) => Plan::Print(self.print(text)?),
            StatementKind::WaitForDelay(time) => Plan::Wait(Wait::Delay(self.wait_time(time)?)),
            StatementKind::WaitForTime(time) => Plan::Wait(Wait::Until(self.wait_time(time)?)),
            StatementKind::SetOption(option) => Plan::SetOption(self.set_option(option)?),
            StatementKind::Use(database) => Plan::Use(database.clone()),
            StatementKind::Kill(session) => Plan::Kill(*session),
            StatementKind::BrokerDdl(statement) => {
                let plan = match &**statement {
                    ast::BrokerDdl::CreateXmlSchemaCollection { name, schemas } => {
                        Plan::AddSchemas(self.add_schemas(name, schemas, true)?)
                    }
                    ast::BrokerDdl::AlterXmlSchemaCollection { name, added } => {
                        Plan::AddSchemas(self.add_schemas(name, added, false)?)
                    }
                    other => Plan::BrokerDdl(Box::new(other.clone())),
                };
                self.definition(plan)
            }
            StatementKind::EndpointDdl(statement) => Plan::EndpointDdl(statement.clone()),
            StatementKind::CreateDatabase(create) => Plan::CreateDatabase(ast::CreateDatabase::clone(create)),
            StatementKind::AlterDatabase(alter) => Plan::AlterDatabase(ast::AlterDatabase::clone(alter)),
            StatementKind::CopyDatabase(copy) => Plan::CopyDatabase(Box::new(self.copy_database(copy)?)),
            StatementKind::CreateSchema(create) => self.create_schema(create)?,
            StatementKind::DropSchema { if_exists, name } => {
                self.definition(Plan::DropSchema { name: name.clone(), if_exists: *if_exists })
            }
            StatementKind::DropDatabase { names, if_exists } => {
                Plan::DropDatabases { names: names.clone(), if_exists: *if_exists }
            }
            StatementKind::SecurityDdl(statement) => self.definition(Plan::SecurityDdl(statement.clone())),
            StatementKind::Impersonation(statement) => Plan::Impersonate(Box::new(self.impersonation(statement)?)),
            _ => return Err(SqlError::unsupported("this statement")),
        })
    }

    /// DDL looks up its names as it runs, yet opens an implicit transaction like any plan that uses the catalog.
    fn definition(&mut self, plan: Plan) -> Plan {
        self.catalog();
        plan
    }
}

impl Plan {
    fn defines(&self) -> bool {
        use Plan::*;
        matches!(self, TableDdl(_) | ModuleDdl(_) | BrokerDdl(_) | AddSchemas(_) | SecurityDdl(_) | DropSchema { .. })
    }

    pub fn changes_rows(&self) -> bool {
        matches!(self, Self::Insert(_) | Self::Modify(_) | Self::SelectInto(_))
    }

    /// The futures of rare statements are boxed, so that those of common ones stay small.
    pub async fn execute(&self, cx: &mut Context<'_>) -> Result<Completion> {
        let quiet = |()| Completion::Quiet;
        match self {
            Self::Test(condition) => Ok(Completion::Tested(cx.eval(condition, &[]).await? == Some(true))),
            Self::Assign(assignment) => assignment.execute(cx, &[]).await.map(|()| Completion::Assigned),
            Self::Select(relation, delivery) => select(cx, relation.as_deref(), delivery).await,
            Self::Insert(insert) => Box::pin(insert.execute(cx)).await,
            Self::Cursor(statement) => Box::pin(statement.execute(cx)).await,
            Self::Modify(modify) => Box::pin(modify.execute(cx)).await,
            Self::Conversation(statement) => statement.execute(cx).await,
            Self::Execute(execute) => {
                Box::pin(execute.prepare(cx)).await.map(|frame| Completion::Call(Box::new(frame)))
            }
            Self::Return(None) => Ok(Completion::Return(None)),
            Self::Return(Some(status)) => {
                let status = cx.eval(status, &[]).await?.as_int().and_then(|status| status.try_into().ok());
                Ok(Completion::Return(Some(status.unwrap_or(0))))
            }
            Self::Transact(transact) => transact.command(cx).await.map(Completion::Transact),
            Self::Pass => Ok(Completion::Quiet),
            Self::Native(body) => {
                let arguments = cx.frame.variables.clone();
                body(cx, arguments).await.map(|status| Completion::Return(Some(status)))
            }
            Self::Raise(raise) => Box::pin(raise.execute(cx)).await,
            Self::ModuleDdl(statement) => Box::pin(statement.execute(cx)).await.map(quiet),
            Self::Print(print) => print.execute(cx).await.map(quiet),
            Self::Wait(wait) => Box::pin(wait.execute(cx)).await.map(quiet),
            Self::SetOption(option) => option.execute(cx).await.map(quiet),
            Self::Use(name) => {
                let database = cx.session.find_database(name)?;
                cx.session.enter_database(database, cx.out);
                Ok(Completion::Quiet)
            }
            Self::Kill(session) => Box::pin(kill::kill(cx.session, *session)).await.map(quiet),
            Self::TableDdl(statement) => Box::pin(statement.execute(cx)).await.map(quiet),
            Self::SelectInto(select) => Box::pin(select.execute(cx)).await,
            Self::AddSchemas(statement) => Box::pin(statement.run(cx)).await.map(quiet),
            Self::BrokerDdl(statement) => Box::pin(messaging::define(cx, statement)).await.map(quiet),
            Self::EndpointDdl(statement) => Box::pin(messaging::define_endpoint(cx, statement)).await.map(quiet),
            Self::CreateDatabase(create) => Box::pin(database::create(cx, create)).await.map(quiet),
            Self::AlterDatabase(alter) => Box::pin(database::alter(cx, alter)).await.map(quiet),
            Self::CopyDatabase(copy) => Box::pin(copy.execute(cx)).await.map(quiet),
            Self::CreateSchema(create) => Box::pin(create.execute(cx)).await.map(quiet),
            Self::DropSchema { name, if_exists } => Box::pin(schemas::remove(cx, name, *if_exists)).await.map(quiet),
            Self::DropDatabases { names, if_exists } => {
                Box::pin(database::drop(cx, names, *if_exists)).await.map(quiet)
            }
            Self::SecurityDdl(statement) => Box::pin(security::define(cx, statement)).await.map(quiet),
            Self::Impersonate(statement) => Box::pin(statement.execute(cx)).await.map(quiet),
        }
    }
}

async fn select(cx: &mut Context<'_>, relation: Option<&dyn Relation>, delivery: &Delivery) -> Result<Completion> {
    delivery.begin(cx);
    let Some(relation) = relation else {
        return delivery.row(cx, &[]).await.map(|()| Completion::Rows(DoneKind::Select, 1));
    };
    let (mut rows, mut count) = (relation.open(cx)?, 0);
    while let Some(row) = rows.next(cx).await? {
        delivery.row(cx, &row).await?;
        count += 1;
    }
    Ok(Completion::Rows(DoneKind::Select, rows.row_count().unwrap_or(count)))
}

/// A plan, and what it was made from.
pub(crate) struct Bound {
    pub plan: Plan,
    pub needs: Vec<Need>,
    /// A definition looks up its names again once it has its locks.
    definition: Option<Box<StatementKind>>,
    reads: Vec<Read>,
    /// The current database and the catalog's version, if the plan depends on them.
    basis: Option<(DatabaseId, u64)>,
    temporaries: Vec<TemporaryUse>,
    reads_object: bool,
    /// Whether it writes in the transaction, which a table variable is outside.
    pub writes: bool,
}

impl Bound {
    /// The step's last plan if that still holds, and otherwise a new one.
    pub fn of(step: &Step, program: &Program, home: SchemaId, session: &State) -> Result<Arc<Self>> {
        let last = step.bound.lock().clone();
        if let Some(bound) = last.filter(|bound| bound.is_current(session)) {
            return Ok(bound);
        }
        let (catalog, database, tables) = (session.catalog(), session.database.id, TemporaryTables::of(session));
        let bind = || {
            let mut binder = Binder::new(&program.variables, &catalog, database);
            (binder.home_schema, binder.trigger_table) = (home, program.trigger_table);
            binder.temporary_tables = Some(tables);
            Self::new(step, binder)
        };
        let account = session.canceller.account();
        let before = account.bytes();
        let bound = if step.is_large { off_arbiter(bind) } else { bind() };
        let bound = Arc::new(bound.map_err(|(error, named)| session.check_entries(&named).err().unwrap_or(error))?);
        // A plan must not be shared if a step of its making was cut short.
        reserve(0)?;
        session.engine.programs().grow(program, account.bytes().saturating_sub(before));
        let _outdated = step.bound.lock().replace(Arc::clone(&bound));
        Ok(bound)
    }

    /// An error comes with the databases that were named, since it may tell of them.
    fn new(step: &Step, mut binder: Binder<'_>) -> Result<Self, (SqlError, BTreeSet<DatabaseId>)> {
        let (plan, statement) = match &step.action {
            Action::Statement(statement) => (binder.statement(statement), Some(statement)),
            Action::Test { condition, .. } => (binder.predicate(condition).map(Plan::Test), None),
            Action::Pass => (Ok(Plan::Pass), None),
            Action::Native(body) => (Ok(Plan::Native(*body)), None),
        };
        let plan = plan.map_err(|error| (error, std::mem::take(&mut binder.databases_named)))?;
        Ok(Self {
            definition: statement.filter(|_| plan.defines()).map(|statement| Box::new(StatementKind::clone(statement))),
            plan,
            basis: binder.basis(),
            temporaries: binder.temporaries,
            reads_object: binder.reads_object,
            writes: step.writes,
            needs: binder.needs,
            reads: binder.reads,
        })
    }

    #[inline]
    pub async fn execute(&self, cx: &mut Context<'_>) -> Result<Completion> {
        if !cx.session.is_sa() {
            // The statement may have waited for its turn, and must not find more than was judged.
            if !cx.plan_is_current() {
                return Ok(Completion::Rebind);
            }
            cx.authorize(&self.needs)?;
            if let Some(statement) = &self.definition {
                return Box::pin(self.define(statement, cx)).await;
            }
        }
        if !self.reads.is_empty() && !Box::pin(begin_reading(&self.reads, cx)).await? {
            return Ok(Completion::Rebind);
        }
        self.plan.execute(cx).await
    }

    /// Runs again if others have changed what the statement needs, so that it does no more than was judged.
    async fn define(&self, statement: &StatementKind, cx: &mut Context<'_>) -> Result<Completion> {
        if !self.reads.is_empty() && !begin_reading(&self.reads, cx).await? {
            return Ok(Completion::Rebind);
        }
        let (before, database) = (cx.session.engine.catalog(), cx.session.database.id);
        let completion = self.plan.execute(cx).await?;
        let after = cx.session.engine.catalog();
        if before.version() == after.version()
            || security::demands(statement, &before, database) == security::demands(statement, &after, database)
        {
            return Ok(completion);
        }
        cx.session.undo_statement().await;
        Ok(Completion::Rebind)
    }

    pub fn is_current(&self, session: &State) -> bool {
        self.basis.is_none_or(|basis| basis == (session.database.id, session.catalog().version()))
            && self.temporaries.iter().all(|table| table.holds(session))
    }

    /// Whether it opens a transaction under `SET IMPLICIT_TRANSACTIONS ON`. BEGIN does, and then counts one more.
    pub fn opens_implicit_transaction(&self) -> bool {
        match self.plan {
            Plan::Transact(Transact::Begin(_)) => true,
            Plan::Test(_) | Plan::SetOption(_) | Plan::EndpointDdl(_) => false,
            Plan::CreateDatabase(_) | Plan::AlterDatabase(_) | Plan::CopyDatabase(_) | Plan::DropDatabases { .. } => {
                false
            }
            Plan::Cursor(ref statement) => statement.opens_implicit_transaction(),
            // A call of a function opens one only from a query.
            Plan::Assign(_) | Plan::Print(_) | Plan::Return(_) | Plan::Select(None, Delivery::Variables(_)) => {
                self.reads_object
            }
            _ => self.reads_object || self.plan.changes_rows() || self.basis.is_some(),
        }
    }
}
