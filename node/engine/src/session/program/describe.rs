//! What a program would give and name, found by binding its statements without running them.

use std::collections::HashMap;

use duologue_governor::check;
use duologue_tsql::ast::{self, Execute, Function, FunctionBody, ModuleKind, ProcedureName, StatementKind};
use duologue_txn::catalog::Permission;
use duologue_txn::{DatabaseId, ObjectId};
use duologue_values::{ErrorKind, Result, SqlError, common_type};

use super::bound::bind_step;
use super::{Action, Instruction, Program, Step};
use crate::catalog::module::{Kind, ModuleRef};
use crate::catalog::need::Link;
use crate::catalog::{Catalog, names};
use crate::query::binder::Binder;
use crate::query::binder::scope::Field;
use crate::query::expr::typed::Shape;
use crate::query::routines::NamedColumns;
use crate::state::State;
use crate::state::temporaries::TemporaryTables;
use crate::statements::procedures::SystemProcedure;
use crate::system::resolver::Names;

/// As deep as calls can be nested.
const MAX_DEPTH: usize = 32;

/// What the paths through a program lead to.
#[derive(Clone, Default)]
struct Paths {
    result: Option<Vec<Field>>,
    /// Whether some path ends without one.
    goes_on: bool,
}

struct Describer<'s> {
    session: &'s State,
    catalog: &'s Catalog,
    is_browsing: bool,
    /// `None` for the procedures that are being looked into.
    known: HashMap<(DatabaseId, ObjectId), Option<Paths>>,
}

pub(crate) fn first_result(program: &Program, session: &State, is_browsing: bool) -> Result<Vec<Field>> {
    let mut describer = Describer { session, catalog: &session.catalog(), is_browsing, known: HashMap::new() };
    Ok(describer.paths(program, None, 0)?.result.unwrap_or_default())
}

impl<'s> Describer<'s> {
    fn binder<'b>(&self, program: &'b Program, module: Option<&ModuleRef>) -> Binder<'b>
    where
        's: 'b,
    {
        let database = module.map_or(self.session.database.id, |module| module.database);
        let mut binder = Binder::new(&program.declarations.variables, self.catalog, database, &Names);
        binder.is_browsing = self.is_browsing;
        binder.home_schema = module.map_or_else(|| self.session.default_schema(), |module| module.object.name.schema);
        (binder.trigger_table, binder.temporary_tables) =
            (program.trigger_table, Some(TemporaryTables::of(self.session)));
        binder
    }

    fn paths(&mut self, program: &Program, module: Option<&ModuleRef>, depth: usize) -> Result<Paths> {
        let (mut paths, mut open, mut is_seen) = (Paths::default(), vec![0], vec![false; program.instructions.len()]);
        let mut makes_temporary = false;
        while let Some(place) = open.pop() {
            check()?;
            let step = match program.instructions.get(place) {
                None => {
                    paths.goes_on = true;
                    continue;
                }
                Some(_) if std::mem::replace(&mut is_seen[place], true) => continue,
                Some(Instruction::Jump(target)) => {
                    open.push(*target);
                    continue;
                }
                Some(Instruction::Step(step)) => step,
            };
            match &step.action {
                Action::Test { otherwise, .. } => open.extend([*otherwise, place + 1]),
                Action::Statement(StatementKind::Return(_)) => paths.goes_on = true,
                Action::Statement(StatementKind::Throw(_)) => {}
                _ => {
                    let own = self.step(step, program, module, depth).map_err(|error| match makes_temporary {
                        true if error.is(ErrorKind::UnknownObject) => of_temporary_table(),
                        _ => error,
                    })?;
                    makes_temporary |= step.effects.renames;
                    open.extend(own.goes_on.then_some(place + 1));
                    paths.result = [paths.result, own.result]
                        .into_iter()
                        .flatten()
                        .map(Ok)
                        .reduce(|one, other| either(one?, other?))
                        .transpose()?;
                }
            }
        }
        Ok(paths)
    }

    fn step(&mut self, step: &Step, program: &Program, module: Option<&ModuleRef>, depth: usize) -> Result<Paths> {
        let (mut binder, link) = (self.binder(program, module), module.map_or(Link::Nobody, ModuleRef::link));
        if let Action::Statement(StatementKind::Execute(execute)) = &step.action {
            let dynamic = || {
                ErrorKind::ResultOfDynamicSql.with("The result of dynamic SQL or of a system procedure is not known.")
            };
            let Execute::Procedure(ast::ProcedureCall { procedure: ProcedureName::Object(name), .. }) = &**execute
            else {
                return Err(dynamic());
            };
            if let Some(procedure) = SystemProcedure::named(name) {
                let is_silent =
                    ["sp_getapplock", "sp_releaseapplock", "sp_set_session_context"].contains(&procedure.name);
                return if is_silent || procedure.name.starts_with("sp_xml_") {
                    Ok(Paths { result: None, goes_on: true })
                } else {
                    Err(dynamic())
                };
            }
            binder.need_to_use(Permission::Execute, name);
            self.session.authorize(&binder.needs, link)?;
            let callee = binder.find_module(name)?.filter(|callee| callee.definition.kind == Kind::Procedure);
            return self.procedure(&callee.ok_or_else(|| names::unknown_object(name))?, depth + 1);
        }
        let bound = bind_step(step, self.catalog, &mut binder, self.session.default_schema());
        self.session.check_entries(&binder.databases_named)?;
        bound?;
        if binder.result.is_some() && module.is_none_or(|module| module.definition.execute_as.is_none()) {
            self.session.authorize(&binder.needs, link)?;
        }
        Ok(Paths { goes_on: binder.result.is_none(), result: binder.result })
    }

    fn procedure(&mut self, callee: &ModuleRef, depth: usize) -> Result<Paths> {
        let id = (callee.database, callee.object.id);
        match self.known.get(&id) {
            Some(Some(paths)) => return Ok(paths.clone()),
            None if depth <= MAX_DEPTH => self.known.insert(id, None),
            _ => {
                return Err(ErrorKind::ResultOfRecursion
                    .with(format!("'{}' calls itself, so its result is not known.", callee.name())));
            }
        };
        let paths = self.paths(&*Program::of_module(&callee.definition)?, Some(callee), depth)?;
        self.known.insert(id, Some(paths.clone()));
        Ok(paths)
    }
}

fn of_temporary_table() -> SqlError {
    ErrorKind::ResultOfTemporaryTable.with("The result depends on a table that the batch itself makes.")
}

/// The columns that fit both of two results.
fn either(one: Vec<Field>, other: Vec<Field>) -> Result<Vec<Field>> {
    let fits = |(one, other): (&Field, &Field)| {
        let (one, other) = (one.shape.ty, other.shape.ty);
        one == other || (one.name() == other.name() && one == one.varying() && one.length().is_some())
    };
    if one.len() != other.len() || !one.iter().zip(&other).all(fits) {
        return Err(ErrorKind::ResultsConflict.with("Two paths through the batch give results with different columns."));
    }
    let merged = one.into_iter().zip(other).map(|(one, other)| {
        let (ty, nullable) = (common_type(one.shape.ty, other.shape.ty)?, one.shape.nullable || other.shape.nullable);
        Ok(Field::new(if one.name == other.name { one.name } else { "".into() }, Shape { ty, nullable, ..one.shape }))
    });
    merged.collect()
}

/// Also tells whether every statement could be bound.
pub(crate) fn columns_named(module: &ModuleRef, session: &State) -> Result<(NamedColumns, bool)> {
    let (program, tree) = (Program::of_module(&module.definition)?, module.definition.tree()?);
    let describer = Describer { session, catalog: &session.catalog(), is_browsing: false, known: HashMap::new() };
    let (mut columns, mut is_complete) = (NamedColumns::new(), true);
    let mut note = |bind: &dyn Fn(&mut Binder<'_>) -> bool| {
        let mut binder = describer.binder(&program, Some(module));
        binder.columns_in_sight = Some(Vec::new());
        is_complete &= bind(&mut binder);
        let named = binder.columns_in_sight.into_iter().flatten().filter(|(.., watch)| watch.is_named());
        columns.extend(named.map(|(database, object, name, _)| (database, object, name)));
    };
    if let ModuleKind::View(ast::View { query, .. })
    | ModuleKind::Function(Function { body: FunctionBody::Inline(query), .. }) = &tree.kind
    {
        note(&|binder| binder.query(query).is_ok());
    }
    for instruction in &program.instructions {
        if let Instruction::Step(step) = instruction {
            note(&|binder| bind_step(step, describer.catalog, binder, session.default_schema()).is_ok());
        }
        check()?;
    }
    Ok((columns, is_complete))
}
