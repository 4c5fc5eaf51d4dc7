//! The variables of a program. They belong to all of it, not to the block that declares them.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use duologue_tsql::ast::Expr;
use duologue_txn::names::fold;
use duologue_values::{ErrorKind, Result, SqlType, Value, check_implicit, convert};
use foldhash::HashMap;

use super::table::Table;

/// Where a frame keeps a scalar variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot(pub usize);

/// Where a frame keeps the rows of a table variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TableSlot(pub usize);

#[derive(Clone, Default)]
pub(crate) struct Variables {
    by_name: HashMap<String, Variable>,
    types: Vec<SqlType>,
    table_count: usize,
}

#[derive(Clone)]
enum Variable {
    Scalar(Slot),
    Cursor,
    Table(TableSlot, Arc<Table>),
}

impl Variables {
    pub fn declare(&mut self, name: &str, ty: SqlType) -> Result<Slot> {
        let slot = Slot(self.types.len());
        self.add(name, Variable::Scalar(slot))?;
        self.types.push(ty);
        Ok(slot)
    }

    pub fn declare_table(&mut self, name: &str, table: Arc<Table>) -> Result<()> {
        self.add(name, Variable::Table(TableSlot(self.table_count), table))?;
        self.table_count += 1;
        Ok(())
    }

    pub fn declare_cursor(&mut self, name: &str) -> Result<()> {
        self.add(name, Variable::Cursor)
    }

    fn add(&mut self, name: &str, variable: Variable) -> Result<()> {
        let Entry::Vacant(entry) = self.by_name.entry(fold(name)) else {
            return Err(ErrorKind::VariableDeclaredTwice.with(format!("The variable {name} is declared twice.")));
        };
        entry.insert(variable);
        Ok(())
    }

    pub fn scalar(&self, name: &str) -> Result<(Slot, SqlType)> {
        match self.by_name.get(&fold(name)) {
            Some(Variable::Scalar(slot)) => Ok((*slot, self.type_of(*slot))),
            Some(Variable::Cursor) => {
                Err(ErrorKind::CursorVariableMisused.with(format!("{name} is a cursor, and has no value.")))
            }
            _ => Err(ErrorKind::UndeclaredVariable.with(format!("The scalar variable {name} is not declared."))),
        }
    }

    pub fn table(&self, name: &str) -> Result<(TableSlot, &Arc<Table>)> {
        match self.by_name.get(&fold(name)) {
            Some(Variable::Table(slot, table)) => Ok((*slot, table)),
            _ => Err(ErrorKind::UndeclaredTableVariable.with(format!("The table variable {name} is not declared."))),
        }
    }

    /// The table variable that an argument names, if it names one.
    pub fn table_argument(&self, argument: &Expr) -> Option<(TableSlot, &Arc<Table>)> {
        let Expr::Variable(name) = argument else { return None };
        self.table(name).ok()
    }

    pub fn cursor(&self, name: &str) -> Result<()> {
        match self.by_name.get(&fold(name)) {
            Some(Variable::Cursor) => Ok(()),
            Some(_) => Err(ErrorKind::NotACursorVariable.with(format!("{name} is not a cursor variable."))),
            None => Err(ErrorKind::UndeclaredVariable.with(format!("The cursor variable {name} is not declared."))),
        }
    }

    pub fn is_cursor(&self, name: &str) -> bool {
        matches!(self.by_name.get(&fold(name)), Some(Variable::Cursor))
    }

    pub fn without_tables(&self) -> Self {
        let mut rest = self.clone();
        rest.by_name.retain(|_, variable| !matches!(variable, Variable::Table(..)));
        rest
    }

    pub fn type_of(&self, slot: Slot) -> SqlType {
        self.types[slot.0]
    }

    pub fn scalar_count(&self) -> usize {
        self.types.len()
    }

    pub fn table_count(&self) -> usize {
        self.table_count
    }
}

/// Converts a value as an assignment does, where the types are known only at run time.
#[inline]
pub(crate) fn assign(value: Value, from: SqlType, to: SqlType) -> Result<Value> {
    if from == to {
        return Ok(value);
    }
    check_implicit(from, to)?;
    convert(value, from, to)
}
