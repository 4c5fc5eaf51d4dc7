//! The types of the parameters that a batch does not declare, found by binding its statements without running them.

use std::collections::HashSet;

use duologue_governor::check;
use duologue_tsql::ast::{Execute, Expr, InsertSource, ProcedureCall, ProcedureName, StatementKind};
use duologue_txn::catalog::Permission;
use duologue_txn::names::{fold, same_name};
use duologue_values::{ErrorKind, Result, SqlType};

use super::bound::bind_step;
use super::cache::ProgramCache;
use super::{Action, Instruction, Program};
use crate::catalog::need::Link;
use crate::catalog::types::TypeSource;
use crate::catalog::{names, syntax};
use crate::query::binder::Binder;
use crate::query::routines::Undeclared;
use crate::state::State;
use crate::state::temporaries::TemporaryTables;
use crate::statements::procedures::SystemProcedure;
use crate::system::resolver::Names;

const MAX_PARAMETERS: usize = 2100;

pub(crate) fn undeclared_parameters(
    text: &str,
    declarations: &str,
    session: &State,
    programs: &ProgramCache,
) -> Result<Vec<Undeclared>> {
    let (catalog, here) = (session.catalog(), session.here());
    let names = undeclared_names(text, declarations, session)?;
    let types = TypeSource { catalog: catalog.clone(), database: here.database, home: here.schema };
    let program = Program::compile_with(&names, text, declarations, session.options.quoted_identifier, types)?;
    let unknown = |name| Undeclared { name, ty: SqlType::Null, user_type: None, formal_name: None, is_output: false };
    let mut found: Vec<_> = names.into_iter().map(unknown).collect();
    for instruction in &program.instructions {
        check()?;
        let Instruction::Step(step) = instruction else { continue };
        let mut binder = Binder::new(&program.declarations.variables, &catalog, here.database, &Names);
        (binder.home_schema, binder.temporary_tables) = (here.schema, Some(TemporaryTables::of(session)));
        let bound = bind_step(step, &catalog, &mut binder, here.schema);
        if let Some(call) = call_in(&step.action) {
            pass(call, &mut found, &mut binder, programs)?;
        }
        session.check_entries(&binder.databases_named)?;
        bound?;
        session.authorize(&binder.needs, Link::Nobody)?;
        for (slot, parameter) in (0..).zip(&mut found).filter(|(_, parameter)| !parameter.is_deduced()) {
            parameter.ty = binder.deductions.type_of(slot).unwrap_or(SqlType::Null);
        }
    }
    if let Some(first) = found.first().filter(|_| !found.iter().any(Undeclared::is_deduced)) {
        return Err(ErrorKind::TypeNotDeduced.with(format!("The type of {} cannot be deduced.", first.name)));
    }
    // An error would have the driver guess at all of them, and its guess holds less than this type does.
    found.iter_mut().filter(|rest| !rest.is_deduced()).for_each(|rest| rest.ty = SqlType::NVARCHAR_MAX);
    Ok(found)
}

fn undeclared_names(text: &str, declarations: &str, session: &State) -> Result<Vec<String>> {
    let mentions = syntax::mentions(text, session.options.quoted_identifier)?;
    let given = duologue_tsql::parse_parameters(declarations).map_err(syntax::error)?;
    let declared = mentions.declared.iter().chain(given.iter().map(|parameter| &parameter.name));
    let mut seen: HashSet<_> = declared.map(|name| fold(name)).collect();
    let names: Vec<_> = mentions.variables.into_iter().filter(|name| seen.insert(fold(name))).collect();
    if names.len() > MAX_PARAMETERS {
        let message = format!("A batch can have at most {MAX_PARAMETERS} parameters.");
        return Err(ErrorKind::TooManyWireParameters.with(message));
    }
    Ok(names)
}

fn call_in(action: &Action) -> Option<&ProcedureCall> {
    let execute = match action {
        Action::Statement(StatementKind::Execute(execute)) => execute,
        Action::Statement(StatementKind::Insert(insert)) if let InsertSource::Execute(execute) = &insert.source => {
            execute
        }
        _ => return None,
    };
    if let Execute::Procedure(call) = &**execute { Some(call) } else { None }
}

/// An argument takes the type of its parameter.
fn pass(
    call: &ProcedureCall,
    found: &mut [Undeclared],
    binder: &mut Binder<'_>,
    programs: &ProgramCache,
) -> Result<()> {
    let variables = binder.variables;
    let place_of = |name: &str| variables.scalar(name).ok().map(|(slot, _)| slot.0);
    if let Some(status) = call.status_variable.as_deref().and_then(|name| found.get_mut(place_of(name)?)) {
        (status.ty, status.is_output) = (SqlType::Int, true);
    }
    let ProcedureName::Object(name) = &call.procedure else { return Ok(()) };
    let (database, callee) = match SystemProcedure::named(name) {
        Some(procedure) => (binder.database, programs.system_procedure(procedure)?),
        None => {
            let unknown = || ErrorKind::UnknownProcedure.with(format!("There is no procedure named '{name}'."));
            binder.need_to_use(Permission::Execute, name);
            let in_master = names::in_master(name);
            let module = match (binder.find_module(name)?, in_master) {
                (None, Some(name)) => binder.find_module(&name)?,
                (module, _) => module,
            };
            let module = module.ok_or_else(unknown)?;
            (module.database, Program::of_module(&module.definition)?)
        }
    };
    let parameters = &callee.declarations.parameters;
    for (place, argument) in call.arguments.iter().enumerate() {
        let parameter = match &argument.name {
            Some(name) => parameters.iter().find(|parameter| same_name(&parameter.name, name)),
            None => parameters.get(place),
        };
        if let (Expr::Variable(name), Some(parameter)) = (&argument.value, parameter)
            && let Some(given) = place_of(name).and_then(|place| found.get_mut(place))
        {
            (given.ty, given.user_type) = (parameter.ty, parameter.user_type.map(|id| (database, id)));
            (given.formal_name, given.is_output) = (Some(parameter.name.clone()), argument.output);
        }
        check()?;
    }
    Ok(())
}
