//! Common table expressions, views and inline functions. Each is bound afresh wherever it is named, as a derived table
//! would be, so the planner sees through it.

use std::mem;
use std::rc::Rc;

use duologue_tsql::ast::{self, CommonTable, FunctionBody, ModuleKind, ObjectName, TableHint, With};
use duologue_txn::names::same_name;
use duologue_values::{ErrorKind, Result, SqlError};

use super::binder::Binder;
use super::binder::scope::{Field, Qualifier, Scope};
use super::expr::typed::Shape;
use super::from::name_columns;
use super::operators::recursion;
use super::plan::LogicalPlan;
use super::select::{Draft, Query};
use crate::catalog::module::ModuleRef;

/// How deep views and inline functions may name one another, which a cycle of them soon reaches.
const MAX_MODULE_DEPTH: usize = 32;

/// The most tables that one WITH may define.
const MAX_COMMON_TABLES: usize = 256;

/// What names mean in the text that is being bound, be it the statement's or a module's.
#[derive(Default)]
pub(crate) struct Expansion {
    tables: Rc<[CommonTable]>,
    /// How many of them are in sight. While one is being bound, it is the last of those.
    visible: usize,
    pub(super) own: Own,
    pub(super) max_recursion: Option<u16>,
    /// Those of the view or common table expression at hand, which hold for the tables in it.
    pub(super) hints: Vec<TableHint>,
    module_depth: usize,
    /// How often the recursive parts of the table at hand have named it.
    pub(super) recursive_reads: usize,
    /// The target of an UPDATE or DELETE, until FROM takes it.
    pub(super) target: Option<Draft>,
}

/// What the name of the common table expression that is being bound stands for.
#[derive(Default)]
pub(super) enum Own {
    /// None is being bound.
    #[default]
    Absent,
    Unreadable,
    Readable(Query),
    AlreadyRead,
}

impl Binder<'_> {
    /// Binds a statement under its WITH.
    pub fn under_with<T>(&mut self, with: &With, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expansion.max_recursion = with.max_recursion.or(self.expansion.max_recursion);
        if with.tables.is_empty() {
            return bind(self);
        }
        if with.tables.len() > MAX_COMMON_TABLES {
            return Err(ErrorKind::TooManyTables.with(format!("WITH can define at most {MAX_COMMON_TABLES} tables.")));
        }
        for (place, table) in with.tables.iter().enumerate() {
            if with.tables[..place].iter().any(|earlier| same_name(&earlier.name, &table.name)) {
                return Err(ErrorKind::CommonTableNamedTwice.with(format!("WITH defines '{}' twice.", table.name)));
            }
        }
        let tables = mem::replace(&mut self.expansion.tables, with.tables.as_slice().into());
        let visible = mem::replace(&mut self.expansion.visible, with.tables.len());
        let bound = bind(self);
        (self.expansion.tables, self.expansion.visible) = (tables, visible);
        bound
    }

    /// The place in WITH of the table that has this name.
    pub(super) fn find_common_table(&self, name: &ObjectName) -> Option<usize> {
        let Expansion { tables, visible, .. } = &self.expansion;
        let place = tables[..*visible].iter().position(|table| same_name(&table.name, &name.name));
        place.filter(|_| name.database.is_none() && name.schema.is_none())
    }

    pub(super) fn common_table(&mut self, place: usize, hints: &[TableHint]) -> Result<Draft> {
        let tables = Rc::clone(&self.expansion.tables);
        let table = &tables[place];
        if place + 1 == self.expansion.visible && !matches!(self.expansion.own, Own::Absent) {
            return self.own_table(&table.name);
        }
        let visible = mem::replace(&mut self.expansion.visible, place + 1);
        let own = mem::replace(&mut self.expansion.own, Own::Unreadable);
        let recursive_reads = self.expansion.recursive_reads;
        let draft = self.expand(hints, |binder| {
            if recursion::names(&table.query.body, &table.name) {
                return binder.recursive_table(table);
            }
            let mut draft = binder.draft(&table.query)?;
            name_columns(&mut draft.fields, &table.name, &table.columns).map(|()| draft)
        });
        (self.expansion.visible, self.expansion.own, self.expansion.recursive_reads) = (visible, own, recursive_reads);
        draft
    }

    fn own_table(&mut self, name: &str) -> Result<Draft> {
        self.expansion.recursive_reads += 1;
        match mem::replace(&mut self.expansion.own, Own::AlreadyRead) {
            Own::Readable(query) => Ok(query.into()),
            Own::AlreadyRead => {
                Err(ErrorKind::RecursionReadTwice.with(format!("A recursive part of '{name}' can read it only once.")))
            }
            _ => Err(ErrorKind::RecursionInSubquery.with(format!("A subquery in '{name}' cannot read '{name}'."))),
        }
    }

    /// Binds a definition, out of sight of the columns around the place that names it.
    fn expand(&mut self, hints: &[TableHint], bind: impl FnOnce(&mut Self) -> Result<Draft>) -> Result<Draft> {
        self.check_room_to_expand()?;
        let inherited = self.expansion.hints.len();
        self.expansion.hints.extend(hints);
        let reads = self.outer_reads();
        let draft = self.hiding_outer_columns(bind);
        self.expansion.hints.truncate(inherited);
        draft.map(|draft| if self.outer_reads() == reads { draft.stable() } else { draft })
    }

    fn module_query(&mut self, module: &ModuleRef, query: &ast::Query, hints: &[TableHint]) -> Result<Draft> {
        self.inside_module(module, |binder| binder.expand(hints, |binder| binder.draft(query)))
    }

    /// Binds with names as they are in a module's own database and schema.
    fn inside_module<T>(&mut self, module: &ModuleRef, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let module_depth = self.expansion.module_depth + 1;
        if module_depth > MAX_MODULE_DEPTH {
            return Err(ErrorKind::CallsNestedTooDeeply.with(format!(
                "Views and functions are nested more than {MAX_MODULE_DEPTH} deep at '{}'. Does one of them read itself?",
                module.name()
            )));
        }
        let (max_recursion, inherited) = (self.expansion.max_recursion, self.expansion.hints.clone());
        let inside = Expansion { max_recursion, hints: inherited, module_depth, ..Expansion::default() };
        let outside = mem::replace(&mut self.expansion, inside);
        let namespaces = mem::take(&mut self.namespaces);
        let home = (module.database, module.object.name.schema);
        let bound = self.linked_by(module.link(), |binder| binder.at_home(home, bind));
        (self.expansion, self.namespaces) = (outside, namespaces);
        bound
    }

    /// Gives `bind` the query and the column names of a common table expression or a view, with names meaning what
    /// they do there. Its result comes with the name that FROM knows it by. `None` if the name is neither's.
    pub fn inside_named_query<T>(
        &mut self,
        name: &ObjectName,
        bind: impl FnOnce(&mut Self, &ast::Query, &[String]) -> Result<T>,
    ) -> Result<Option<(T, Qualifier)>> {
        if let Some(place) = self.find_common_table(name) {
            let tables = Rc::clone(&self.expansion.tables);
            let visible = mem::replace(&mut self.expansion.visible, place);
            let bound = bind(self, &tables[place].query, &tables[place].columns);
            self.expansion.visible = visible;
            return Ok(Some((bound?, Qualifier::alias(&name.name))));
        }
        let Some(module) = self.find_module(name)? else { return Ok(None) };
        let ModuleKind::View(view) = &module.definition.tree()?.kind else { return Ok(None) };
        if view.check_option {
            return Err(SqlError::unsupported("changing rows through a view WITH CHECK OPTION"));
        }
        self.note_target(name);
        let bound = self.inside_module(&module, |binder| bind(binder, &view.query, &view.columns))?;
        Ok(Some((bound, self.qualify(name)?)))
    }

    /// `None` if the name is not a view's.
    pub(super) fn view(&mut self, name: &ObjectName, hints: &[TableHint]) -> Result<Option<Draft>> {
        let Some(module) = self.find_module(name)? else { return Ok(None) };
        match &module.definition.tree()?.kind {
            ModuleKind::View(view) => {
                let mut draft = self.module_query(&module, &view.query, hints)?;
                name_columns(&mut draft.fields, module.name(), &view.columns)?;
                Ok(Some(draft))
            }
            ModuleKind::Function(function) if !matches!(function.body, FunctionBody::Scalar { .. }) => {
                Err(ErrorKind::FunctionNeedsArguments
                    .with(format!("'{name}' is a function, so parentheses must follow it.")))
            }
            _ => Ok(None),
        }
    }

    /// `None` if the name is not an inline function's.
    pub(super) fn inline_function(&mut self, name: &ObjectName, arguments: &[ast::Expr]) -> Result<Option<Draft>> {
        let Some(module) = self.find_module(name)? else { return Ok(None) };
        let ModuleKind::Function(ast::Function { parameters, body: FunctionBody::Inline(query) }) =
            &module.definition.tree()?.kind
        else {
            return Ok(None);
        };
        if parameters.iter().any(|parameter| parameter.read_only) {
            return Err(SqlError::unsupported("a table-valued parameter of an inline function"));
        }
        let values = self.function_arguments(&module, name, arguments, Self::standalone)?;
        let variables = &self.resolver.header(&module.definition)?.variables;
        let field = |name: &str| Ok(Field::new(name, Shape::new(variables.scalar(name)?.1)));
        let fields = parameters.iter().map(|parameter| field(&parameter.name)).collect::<Result<_>>()?;
        let start = values.len();
        let ((Draft { node, mut fields }, captures), _) = self.in_scope(Scope::new(fields), |binder| {
            binder.under_parameters(|binder| binder.module_query(&module, query, &[]))
        })?;
        name_columns(&mut fields, module.name(), &[])?;
        let node = LogicalPlan::row(values).apply(node, captures, false).columns(start..start + fields.len());
        Ok(Some(Draft { node, fields }))
    }
}
