//! What the expression of a default, a computed column, a check or a filter depends on.

use std::collections::HashSet;
use std::sync::Arc;

use duologue_tsql::ast::{Case, Condition, Expr, ObjectName};
use duologue_txn::catalog::Namespace;
use duologue_txn::names::same_name;
use duologue_txn::{DatabaseId, ObjectId};
use duologue_values::{ErrorKind, Result, SqlError};

use crate::catalog::module::{Kind, ModuleRef};
use crate::catalog::names::{self, Here};
use crate::catalog::object::Object;
use crate::catalog::table::{ColumnId, Table};
use crate::catalog::{Catalog, Database, syntax};
use crate::query::binder::Binder;
use crate::query::resolver::Resolver;
use crate::tables::storage::stored_tables;

#[derive(Default)]
pub(super) struct Formula<'t> {
    pub columns: Vec<&'t str>,
    /// In upper case.
    functions: Vec<String>,
    reads_system_variable: bool,
    user_functions: Vec<&'t ObjectName>,
}

impl<'t> Formula<'t> {
    pub fn of_value(value: &'t Expr) -> Result<Self> {
        let mut formula = Self::default();
        formula.value(value).map(|()| formula)
    }

    pub fn of_condition(condition: &'t Condition) -> Result<Self> {
        let mut formula = Self::default();
        formula.condition(condition).map(|()| formula)
    }

    /// Whether it can give different values for the same row.
    pub fn is_volatile(&self, binder: &mut Binder<'_>) -> bool {
        let resolver = binder.resolver;
        let mut varies = |name: &&ObjectName| {
            let found = binder
                .find_object(name)
                .and_then(|(database, object)| Some((binder.catalog().0.database(database).ok()?, object.id)));
            found.is_some_and(|(database, id)| !is_deterministic(database, id, resolver))
        };
        self.reads_system_variable
            || self.functions.iter().any(|name| built_in_varies(name, resolver))
            || self.user_functions.iter().any(&mut varies)
    }

    /// Takes any user's function for one that can.
    pub fn may_change(&self, resolver: &dyn Resolver) -> bool {
        !self.user_functions.is_empty()
            || self.reads_system_variable
            || self.functions.iter().any(|name| built_in_varies(name, resolver))
    }

    /// Unknown names are left for the binder to report.
    pub fn columns_of(&self, table: &Table) -> Vec<ColumnId> {
        let mut ids: Vec<_> =
            self.columns.iter().filter_map(|name| Some(table.columns[table.place_of(name)?].id)).collect();
        ids.sort_unstable();
        ids.dedup();
        ids
    }

    fn values(&mut self, values: impl IntoIterator<Item = &'t Expr>) -> Result<()> {
        values.into_iter().try_for_each(|value| self.value(value))
    }

    fn value(&mut self, value: &'t Expr) -> Result<()> {
        match value {
            Expr::Literal(_) | Expr::Default => {}
            Expr::Variable(name) => {
                return Err(ErrorKind::VariableInDefinition.with(format!("A table's definition cannot use {name}.")));
            }
            Expr::Subquery(_) => return Err(subquery()),
            Expr::SystemVariable(_) | Expr::NextValue(_) => self.reads_system_variable = true,
            Expr::Column(column) => self.columns.push(&column.name),
            Expr::Unary(_, operand) | Expr::Collate { operand, .. } => self.value(operand)?,
            Expr::Chain { first, rest } => self.values(rest.iter().map(|(_, operand)| operand).chain([&**first]))?,
            Expr::Call(call) => {
                self.functions.push(call.name.name.to_ascii_uppercase());
                self.user_functions.extend(call.name.schema.as_ref().map(|_| &call.name));
                self.values(&call.arguments)?;
            }
            Expr::Cast(cast) => self.values(cast.style.iter().chain([&cast.operand]))?,
            Expr::Case(case) => match &**case {
                Case::Searched { branches, otherwise } => {
                    branches.iter().try_for_each(|(when, _)| self.condition(when))?;
                    self.values(branches.iter().map(|(_, then)| then).chain(otherwise))?;
                }
                Case::Simple { operand, branches, otherwise } => {
                    self.values(
                        branches.iter().flat_map(|(when, then)| [when, then]).chain([operand]).chain(otherwise),
                    )?;
                }
            },
            Expr::Method(call) => self.value(&call.target)?,
        }
        Ok(())
    }

    fn condition(&mut self, condition: &'t Condition) -> Result<()> {
        match condition {
            Condition::And(all) | Condition::Or(all) => all.iter().try_for_each(|each| self.condition(each)),
            Condition::Not(inner) => self.condition(inner),
            Condition::Compare { left, right, .. } | Condition::IsDistinctFrom { left, right } => {
                self.values([&**left, right])
            }
            Condition::IsNull(operand) => self.value(operand),
            Condition::Between { operand, low, high } => self.values([&**operand, low, high]),
            Condition::Like { operand, pattern, escape } => {
                self.values([&**operand, pattern].into_iter().chain(escape.as_deref()))
            }
            Condition::InList { operand, list } => self.values(list.iter().chain([&**operand])),
            Condition::Quantified { .. } | Condition::InQuery { .. } | Condition::Exists(_) => Err(subquery()),
            Condition::ColumnUpdated(_) => Ok(()),
        }
    }
}

fn built_in_varies(name: &str, resolver: &dyn Resolver) -> bool {
    resolver.session_function(name).is_some()
        || ["NEWID", "RAND", "CRYPT_GEN_RANDOM"].iter().any(|own| same_name(own, name))
}

/// Whether the object is a scalar function that depends on its arguments alone. It must be bound to the schema, as must
/// all that it calls, or one of them could be altered later.
pub(crate) fn is_deterministic(database: &Database, id: ObjectId, resolver: &dyn Resolver) -> bool {
    let (mut open, mut seen) = (vec![id], HashSet::from([id]));
    while let Some(id) = open.pop() {
        let function = database.object(id).and_then(|object| ModuleRef::of(database.id, object).ok()?);
        let function =
            function.map(|its| its.definition).filter(|its| its.kind == Kind::ScalarFunction && its.schema_bound);
        let Some(mentions) = function.and_then(|its| syntax::mentions(&its.text, its.quoted_identifier).ok()) else {
            return false;
        };
        if mentions.built_ins.iter().any(|name| built_in_varies(name, resolver)) {
            return false;
        }
        for name in &mentions.objects {
            let schema = names::schema_of(database, name).filter(|_| name.database.is_none());
            let Some(callee) = schema.and_then(|schema| database.object_named(Namespace::OBJECTS, schema, &name.name))
            else {
                return false;
            };
            open.extend(seen.insert(callee.id).then_some(callee.id));
        }
    }
    true
}

fn subquery() -> SqlError {
    ErrorKind::SubqueryNotAllowed.with("A table's definition cannot hold a subquery.")
}

/// Keeps a function that a computed column calls, or a sequence that a default draws from, as the column knows it.
pub(crate) fn refuse_if_tables_use(catalog: &Catalog, database: DatabaseId, object: &Arc<Object>) -> Result<()> {
    let is_sequence = object.sequence()?.is_some();
    if !is_sequence && ModuleRef::of(database, object)?.is_none_or(|its| its.definition.kind != Kind::ScalarFunction) {
        return Ok(());
    }
    for (_, table) in stored_tables(catalog, database)? {
        for column in &table.columns {
            let default = column.default.as_ref().filter(|_| is_sequence).map(|default| &default.text);
            let Some(text) = default.or(column.computed.as_ref().map(|computed| &computed.text)) else { continue };
            let used = syntax::mentions(&format!("SELECT {text}"), true)?.objects;
            if used
                .iter()
                .filter_map(|name| names::find_object(catalog, Here { database, schema: object.name.schema }, name))
                .any(|(home, its)| (home, its.id) == (database, object.id))
            {
                let message = format!(
                    "'{}' cannot be dropped, renamed or redefined while the column '{}' uses it.",
                    object.name.name, column.name
                );
                return Err(ErrorKind::ReferencedByObject.with(message));
            }
        }
    }
    Ok(())
}
