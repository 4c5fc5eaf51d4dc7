//! What a running statement asks of the interpreter above it: to compile and to run other T-SQL.
//!
//! A function, a trigger and the EXEC of INSERT ... EXEC work in the statement's transaction. An error that ends one,
//! or that a TRY further out will catch, fails the statement.

use std::collections::BTreeSet;
use std::sync::Arc;

use duologue_governor::Bulk;
use duologue_tsql::ast::{self, ObjectName};
use duologue_txn::{DatabaseId, ObjectId, SchemaId};
use duologue_values::{Result, SqlType, Value};
use futures_util::future::LocalBoxFuture;

use super::Row;
use super::binder::scope::Field;
use super::context::Context;
use crate::catalog::module::{Module, ModuleRef};
use crate::catalog::rights::Actor;
use crate::catalog::table::Table;
use crate::catalog::types::{TypeSource, TypeUse};
use crate::catalog::variables::{Slot, TableSlot};
use crate::request::Argument;
use crate::state::State;
use crate::state::firing::Firing;

pub(crate) trait Routines {
    /// Gives the function's table, or one row with the value of a scalar function. There is one argument for each
    /// parameter, of its type. A table variable is given as the number of its slot.
    fn run_function<'a>(
        &'a self,
        cx: &'a mut Context<'_>,
        function: &'a ModuleRef,
        arguments: Vec<Value>,
    ) -> LocalBoxFuture<'a, Result<Bulk<Vec<Row>>>>;

    /// If the statement then fails, what the trigger wrote is undone too.
    fn run_trigger<'a>(
        &'a self,
        cx: &'a mut Context<'_>,
        trigger: &'a ModuleRef,
        firing: Firing,
    ) -> LocalBoxFuture<'a, Result<()>>;

    /// Gives the result sets of an EXEC in place of sending them.
    fn run_source<'a>(
        &'a self,
        cx: &'a mut Context<'_>,
        call: CallRequest,
    ) -> LocalBoxFuture<'a, Result<Bulk<Vec<ResultSet>>>>;

    /// The variables that a batch uses and does not declare, in the order of their first use. `parameters` is written as
    /// `sp_executesql` takes it.
    fn undeclared_parameters(&self, session: &State, text: &str, parameters: &str) -> Result<Vec<Undeclared>>;

    /// The columns of the first result set of a batch, which does not run. There are none if it gives none.
    fn first_result(&self, session: &State, text: &str, parameters: &str, is_browsing: bool) -> Result<Vec<Field>>;

    /// Also tells whether those are all, which they may not be if a statement cannot be bound.
    fn columns_named(&self, session: &State, module: &ModuleRef) -> Result<(NamedColumns, bool)>;

    /// Gives the user-defined types that a new module names.
    fn compile_module(&self, tree: &ast::Module, types: TypeSource) -> Result<Vec<TypeUse>>;

    /// Checks a module's statements against the tables that exist.
    fn check_module(&self, session: &State, module: &Module, home: SchemaId) -> Result<()>;
}

pub(crate) type NamedColumns = BTreeSet<(DatabaseId, ObjectId, Arc<str>)>;

pub(crate) struct Undeclared {
    pub name: String,
    /// [`SqlType::Null`] for a table.
    pub ty: SqlType,
    /// The table type or alias type of the procedure's parameter that it is passed to.
    pub user_type: Option<(DatabaseId, ObjectId)>,
    /// The name of that parameter.
    pub formal_name: Option<String>,
    pub is_output: bool,
}

impl Undeclared {
    pub fn is_deduced(&self) -> bool {
        self.ty != SqlType::Null || self.user_type.is_some()
    }
}

/// An EXEC, with its arguments worked out.
pub(crate) enum CallRequest {
    Procedure {
        name: Arc<ObjectName>,
        arguments: Vec<Argument>,
        /// The arguments that are table variables: the position of each, and its slot and definition in the caller.
        tables: Vec<(usize, TableSlot, Arc<Table>)>,
        receivers: Receivers,
    },
    /// With whom it runs as, if that is not the caller.
    Text(String, Option<Actor>),
}

/// The variables in which an EXEC takes its results.
#[derive(Default)]
pub(crate) struct Receivers {
    pub status: Option<Slot>,
    /// One for each OUTPUT argument, in order.
    pub outputs: Vec<Slot>,
}

pub(crate) struct ResultSet {
    pub types: Vec<SqlType>,
    pub rows: Bulk<Vec<Row>>,
}
