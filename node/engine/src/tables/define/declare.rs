//! Declares the parameters and variables of a batch or a module. They are here because a variable may be a table.

use std::sync::Arc;

use duologue_governor::check;
use duologue_tsql::ast::{self, FunctionBody, ModuleKind};
use duologue_txn::{DatabaseId, SchemaId};
use duologue_values::{ErrorKind, Result, SqlType};

use super::columns::define_table;
use super::types::{declared_type, user_type};
use crate::catalog::declarations::{Declarations, Parameter, ResultVariable};
use crate::catalog::module::Module;
use crate::catalog::table::Table;
use crate::catalog::types::{TypeSource, TypeUse, UserType};
use crate::catalog::variables::{Slot, Variables};
use crate::catalog::{Catalog, syntax};
use crate::query::binder::Binder;
use crate::query::resolver::Resolver;

/// The variable for a scalar function's value. No text can name it.
pub(crate) const RESULT: &str = "";

/// How many times larger than the module's text a header may be.
const HEADER_GROWTH: usize = 4;

pub(crate) struct Declarer {
    pub declared: Declarations,
    source: Option<TypeSource>,
    resolver: &'static dyn Resolver,
}

/// A stored module's parameters and result. They have the same slots in its program.
pub(crate) fn header_of(module: &Module, resolver: &'static dyn Resolver) -> Result<Arc<Declarations>> {
    module.header.get_or_make(HEADER_GROWTH * module.text.len(), || {
        let mut declarer = Declarer::new(&module.types, None, resolver);
        declarer.header(&module.tree()?.kind)?;
        // A header must not be shared if a step of its making was cut short.
        check()?;
        Ok(Arc::new(declarer.declared))
    })
}

impl Declarer {
    /// A type is looked for in `known`, then in `source`.
    pub fn new(known: &[TypeUse], source: Option<TypeSource>, resolver: &'static dyn Resolver) -> Self {
        Self { declared: Declarations { types: known.to_vec(), ..Declarations::default() }, source, resolver }
    }

    /// `list` is written as `sp_executesql` takes it.
    pub fn parameter_list(&mut self, list: &str) -> Result<()> {
        if list.trim().is_empty() {
            return Ok(());
        }
        self.parameters(&duologue_tsql::parse_parameters(list).map_err(syntax::error)?)
    }

    pub fn header(&mut self, module: &ModuleKind) -> Result<()> {
        match module {
            ModuleKind::Procedure(procedure) => self.parameters(&procedure.parameters),
            ModuleKind::Function(function) => self.function(function),
            ModuleKind::Trigger(_) | ModuleKind::View(_) => Ok(()),
        }
    }

    /// Declares a scalar, a cursor or a table, as its type says.
    pub fn variable(&mut self, ast::Declaration { variable, data_type, value }: &ast::Declaration) -> Result<()> {
        if value.is_none() && data_type.schema.is_none() && data_type.name == "cursor" {
            return self.declared.variables.declare_cursor(variable);
        }
        if value.is_none()
            && let Some(table) = self.table_type(data_type)?
        {
            return self.declared.variables.declare_table(variable, table);
        }
        self.scalar(variable, data_type).map(drop)
    }

    pub fn table(&mut self, variable: &str, definition: &ast::TableDefinition) -> Result<()> {
        let table = self.binding(|binder| define_table(binder, variable, definition))?;
        self.declared.variables.declare_table(variable, Arc::new(table))
    }

    fn function(&mut self, ast::Function { parameters, body }: &ast::Function) -> Result<()> {
        if parameters.iter().any(|parameter| parameter.output) {
            return Err(ErrorKind::OutputInFunction.with("A function cannot have OUTPUT parameters."));
        }
        self.parameters(parameters)?;
        self.declared.result = match body {
            FunctionBody::Inline(_) => None,
            FunctionBody::Scalar { returns, .. } => Some(ResultVariable::Scalar(self.scalar(RESULT, returns)?)),
            FunctionBody::Table { variable, definition, .. } => {
                self.table(variable, definition)?;
                Some(ResultVariable::Table(variable.clone()))
            }
        };
        Ok(())
    }

    fn parameters(&mut self, parameters: &[ast::Parameter]) -> Result<()> {
        parameters.iter().try_for_each(|parameter| self.parameter(parameter)).map_err(|error| error.at_line(1))
    }

    fn parameter(&mut self, parameter: &ast::Parameter) -> Result<()> {
        let ast::Parameter { name, data_type, default, output, read_only } = parameter.clone();
        let (slot, table) = match self.table_type(&data_type)? {
            Some(_) if !read_only || output => {
                return Err(ErrorKind::TableParameterNeedsReadOnly.with(format!("The table {name} must be READONLY.")));
            }
            Some(table) => {
                let variables = &mut self.declared.variables;
                variables.declare_table(&name, Arc::clone(&table))?;
                let rows = variables.table(&name)?.0;
                (variables.declare(&format!("unused for {name}"), SqlType::Null)?, Some((rows, table)))
            }
            None if read_only => {
                let message = format!("{name} is not a table, so it cannot be READONLY.");
                return Err(ErrorKind::ReadOnlyNotAllowed.with(message));
            }
            None => (self.scalar(&name, &data_type)?, None),
        };
        let ty = self.declared.variables.type_of(slot);
        let user_type = self.binding(|binder| user_type(binder, &data_type))?.map(|(id, _)| id);
        self.declared.parameters.push(Parameter { name, slot, ty, user_type, output, default, table });
        Ok(())
    }

    fn scalar(&mut self, variable: &str, ty: &ast::TypeName) -> Result<Slot> {
        let ty = self.binding(|binder| declared_type(binder, ty))?.ty;
        self.declared.variables.declare(variable, ty)
    }

    fn table_type(&mut self, name: &ast::TypeName) -> Result<Option<Arc<Table>>> {
        let found = self.binding(|binder| user_type(binder, name))?;
        Ok(if let Some((_, UserType::Table(table))) = found { Some(table) } else { None })
    }

    /// Binds a part of a declaration, and notes the user-defined types that it names.
    fn binding<T>(&mut self, bind: impl FnOnce(&mut Binder<'_>) -> Result<T>) -> Result<T> {
        let (variables, empty) = (Variables::default(), Catalog::default());
        let (catalog, database, home) = match &self.source {
            Some(source) => (&*source.catalog, source.database, source.home),
            None => (&empty, DatabaseId::MASTER, SchemaId::DBO),
        };
        let mut binder = Binder::new(&variables, catalog, database, self.resolver);
        (binder.home_schema, binder.types) = (home, std::mem::take(&mut self.declared.types));
        let bound = bind(&mut binder);
        self.declared.types = binder.types;
        bound
    }
}
