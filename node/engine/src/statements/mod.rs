//! T-SQL's statements, in a folder for each family.
//!
//! Each implements [`Statement`] beside the code that runs it: its effects, its rights, its variables and its plan. A new
//! one is its syntax, that file, and a line in [`with`].

mod blocking;
mod broker;
mod control;
mod cursors;
mod data;
mod databases;
pub(crate) mod demands;
pub(crate) mod effects;
pub(crate) mod events;
pub(crate) mod plan;
pub(crate) mod procedures;
pub(crate) mod schema;
mod security;
pub(crate) mod statement;
pub(crate) mod subscription;
pub(crate) mod usage;

use control::assign::Return;
use control::kill::Kill;
use control::raise::{Print, Throw};
use control::transactions::Transact;
use control::wait::{Wait, WaitFor};
use databases::{DropDatabases, Use};
use duologue_tsql::ast::{ObjectKind, StatementKind};
use duologue_values::{Result, SqlError};
use schema::modules::ModuleDdl;
use schema::schemas::DropSchema;
use schema::tables::TableDdl;
use statement::Statement;

use self::broker::if_needed::IfNeeded;
use crate::statements::procedures::configure::Reconfigure;
use crate::statements::schema::sequences::SequenceDdl;
use crate::statements::subscription::KillSubscription;

/// Gives `work` the statement that some syntax stands for.
pub(crate) fn with<T>(syntax: &StatementKind, work: impl FnOnce(&dyn Statement) -> Result<T>) -> Result<T> {
    use StatementKind as S;
    let statement: &dyn Statement = match syntax {
        S::Select(query) => &**query,
        S::Insert(insert) => &**insert,
        S::InsertBulk(bulk) => &**bulk,
        S::CheckIdentity(check) => &**check,
        S::Update(update) => &**update,
        S::Delete(delete) => &**delete,
        S::Merge(merge) => &**merge,

        S::Conversation(statement) => &**statement,
        S::BrokerDdl(statement) => &**statement,
        S::IfNeeded(inner) => return with_if_needed(inner, Box::new(work)),
        S::EndpointDdl(statement) => &**statement,

        S::Assign(assignment) => &**assignment,
        S::Return(status) => &Return(status.as_deref()),
        S::Execute(execute) => &**execute,
        S::SetOption(option) => &**option,
        S::Print(text) => &Print(text),
        S::Throw(throw) => &Throw(throw.as_deref()),
        S::RaiseError(raise) => &**raise,
        S::WaitForDelay(time) => &WaitFor(Wait::Delay, time),
        S::WaitForTime(time) => &WaitFor(Wait::Until, time),
        S::BeginTransaction(name) => &Transact::Begin(name.as_ref()),
        S::Commit => &Transact::Commit,
        S::Rollback(name) => &Transact::Rollback(name.as_ref()),
        S::SaveTransaction(name) => &Transact::Save(name),
        S::Kill(session) => &Kill(*session),
        S::KillSubscription(id) => &KillSubscription(*id),
        S::Reconfigure => &Reconfigure,
        S::Cursor(statement) => &**statement,

        S::CreateTable(create) => &TableDdl::Create(create.clone()),
        S::AlterTable(alter) => &TableDdl::Alter(alter.clone()),
        S::Truncate(name) => &TableDdl::Truncate(name.clone()),
        S::CreateIndex(create) => &TableDdl::CreateIndex(create.clone()),
        S::DropIndex(drop) => &TableDdl::DropIndex(drop.clone()),
        S::CreateType(create) => &TableDdl::CreateType(create.clone()),
        S::DefineSequence(sequence) => &SequenceDdl::Define(sequence.clone()),
        S::DefineModule(module) => &ModuleDdl::Define(module.clone()),
        S::EnableTriggers(enable) => &ModuleDdl::Enable(enable.clone()),
        &S::Drop { kind, if_exists, ref names } => match (kind, names.clone()) {
            (ObjectKind::Table, names) => &TableDdl::Drop { names, if_exists },
            (ObjectKind::Sequence, names) => &SequenceDdl::Drop { names, if_exists },
            (ObjectKind::Type, names) => &TableDdl::DropTypes { names, if_exists },
            (ObjectKind::Procedure | ObjectKind::Function | ObjectKind::Trigger | ObjectKind::View, names) => {
                &ModuleDdl::Drop { kind, if_exists, names }
            }
        },
        S::CreateSchema(create) => &**create,
        S::DropSchema { name, if_exists } => &DropSchema { name: name.clone(), if_exists: *if_exists },

        S::Use(database) => &Use(database),
        S::CreateDatabase(create) => &**create,
        S::AlterDatabase(alter) => &**alter,
        S::CopyDatabase(copy) => &**copy,
        S::DropDatabase { names, if_exists } => &DropDatabases { names: names.clone(), if_exists: *if_exists },

        S::SecurityDdl(statement) => &**statement,
        S::Impersonation(statement) => &**statement,

        // The compiler makes slots and jumps of these.
        S::Declare(_)
        | S::DeclareTable { .. }
        | S::Block(_)
        | S::If { .. }
        | S::While(_)
        | S::Break
        | S::Continue
        | S::Label(_)
        | S::Goto(_)
        | S::TryCatch { .. } => return Err(SqlError::unsupported("this statement")),
    };
    work(statement)
}

type Work<'w, T> = Box<dyn FnOnce(&dyn Statement) -> Result<T> + 'w>;

/// The work is boxed, or [`with`] would be instantiated without end.
fn with_if_needed<T>(syntax: &StatementKind, work: Work<'_, T>) -> Result<T> {
    with(syntax, |inner| work(&IfNeeded(syntax, inner)))
}
