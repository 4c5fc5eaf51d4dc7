//! What a batch or a module declares.

use std::sync::Arc;

use duologue_txn::{ObjectId, record};
use duologue_values::{ErrorKind, Result, SqlType};

use super::table::Table;
use super::types::TypeUse;
use super::variables::{Slot, TableSlot, Variables};

#[derive(Default)]
pub(crate) struct Declarations {
    pub variables: Variables,
    pub parameters: Vec<Parameter>,
    pub result: Option<ResultVariable>,
    /// The user-defined types that they name.
    pub types: Vec<TypeUse>,
}

/// Where a function leaves its result.
pub(crate) enum ResultVariable {
    Scalar(Slot),
    /// The program's last statement selects all of it.
    Table(String),
}

pub(crate) struct Parameter {
    pub name: String,
    pub slot: Slot,
    pub ty: SqlType,
    /// Its table type or alias type.
    pub user_type: Option<ObjectId>,
    pub output: bool,
    pub default: Option<duologue_tsql::ast::Expr>,
    /// Where the rows of a table-valued parameter go. Its `slot` is then unused.
    pub table: Option<(TableSlot, Arc<Table>)>,
}

impl Parameter {
    /// Checks that a table variable, or else a scalar, is what this parameter takes.
    pub fn check_kind(&self, given: Option<&Arc<Table>>) -> Result<()> {
        match (&self.table, given) {
            (None, None) => Ok(()),
            (Some((_, own)), Some(given))
                if Arc::ptr_eq(own, given) || record::encode(own) == record::encode(given) =>
            {
                Ok(())
            }
            _ => Err(ErrorKind::TypeClash.with(format!("The argument for {} is of another type.", self.name))),
        }
    }
}
