//! Finds the procedure, or compiles the dynamic SQL, that a call asks for, and passes its arguments.

use std::sync::Arc;

use duologue_tsql::ast::ObjectName;
use duologue_txn::DatabaseId;
use duologue_txn::catalog::{Class, Permission};
use duologue_txn::names::same_name;
use duologue_values::{ErrorKind, Result, SqlError, SqlType, Value, counted};

use super::invocation::{Invocation, converted, ends_the_call};
use crate::catalog::declarations::Parameter;
use crate::catalog::missing;
use crate::catalog::module::{Kind, ModuleRef};
use crate::catalog::names::{self, Here};
use crate::catalog::need::{Link, Need, Right};
use crate::catalog::variables::Slot;
use crate::query::expr::bind::constant;
use crate::query::routines::CallRequest;
use crate::request::{Argument, OutputValue};
use crate::session::program::Program;
use crate::session::program::cache::ProgramCache;
use crate::session::program::check::checked_batch;
use crate::state::frame::{Frame, PassedTable};
use crate::state::{State, temporaries};
use crate::statements::procedures::SystemProcedure;
use crate::statements::procedures::work::Work;
use crate::system::resolver::Names;

/// Begins the call that an EXEC has asked for.
pub(super) fn begin(
    programs: &ProgramCache,
    session: &mut State,
    caller: &Frame,
    request: CallRequest,
) -> Result<Invocation> {
    match request {
        CallRequest::Text(text, actor) => {
            let (mark, actor) = (session.identity.mark(), actor.unwrap_or(session.identity.actor()));
            session.identity.act_as(actor);
            let program = compile(programs, session, &text, "");
            session.identity.go_back_to(mark);
            Invocation::new(program?).enter(session, Vec::new()).inspect(|_| session.identity.act_as(actor))
        }
        CallRequest::Procedure { name, arguments, tables, receivers } => {
            let mut callee = procedure(programs, session, Some(caller), &name, arguments)?;
            for (position, slot, table) in tables {
                callee.pass_table(session, position, &table, &caller.tables[slot.0])?;
            }
            if let Some(call) = &mut callee.call {
                call.receivers = receivers;
            }
            Ok(callee)
        }
    }
}

/// Begins a call of a procedure, from another frame or from the client.
pub(crate) fn procedure(
    programs: &ProgramCache,
    session: &mut State,
    caller: Option<&Frame>,
    name: &ObjectName,
    arguments: Vec<Argument>,
) -> Result<Invocation> {
    if let Some(procedure) = SystemProcedure::named(name) {
        // `other.sys.sp_name` runs in that database.
        let database = name.database.as_deref().map(|name| session.find_database(name)).transpose()?;
        let callee = system_procedure(programs, session, procedure, arguments)?;
        if let Some(database) = database {
            session.database = database;
        }
        return Ok(callee);
    }
    if names::is_temporary(name)
        && let Some(module) = temporaries::procedure(session, &name.name)?
    {
        return stored_procedure(session, &module, arguments);
    }
    let (catalog, home) =
        (session.catalog(), caller.map_or_else(|| session.default_schema(), |caller| caller.home_schema(session)));
    let in_master = || names::find_object(&catalog, Here::dbo(DatabaseId::MASTER), &names::in_master(name)?);
    let found = names::find_object(&catalog, Here { database: session.database.id, schema: home }, name);
    let Some((database, object)) = found.or_else(in_master) else {
        let unknown = || ErrorKind::UnknownProcedure.with(format!("There is no procedure named '{name}'."));
        return Err(missing::procedure(name).map_or_else(unknown, ends_the_call));
    };
    let right = Right::Use(Permission::Execute, Class::Object.of(object.id), Link::Caller);
    session.authorize(
        &[Need { database, right, name: object.name.name.clone() }],
        caller.map_or(Link::Nobody, Frame::link),
    )?;
    match ModuleRef::of(database, &object)? {
        Some(module) if module.definition.kind == Kind::Procedure => stored_procedure(session, &module, arguments),
        Some(module) if module.definition.kind == Kind::ScalarFunction => {
            Err(SqlError::unsupported("calling a function with EXEC"))
        }
        _ => Err(ErrorKind::NotAProcedure.with(format!("'{name}' is not a procedure."))),
    }
}

/// Begins a call of a procedure that has been found.
fn stored_procedure(session: &mut State, module: &ModuleRef, arguments: Vec<Argument>) -> Result<Invocation> {
    let mut callee = Invocation::of_module(module).map_err(ends_the_call)?;
    let outputs = pass(&mut callee, arguments.into_iter().enumerate(), ErrorKind::MissingArgument)
        .map_err(|error| error.before_body_of(module.name()))?;
    callee.enter(session, outputs).map_err(|error| error.in_procedure(module.name()))
}

fn system_procedure(
    programs: &ProgramCache,
    session: &mut State,
    procedure: &SystemProcedure,
    mut arguments: Vec<Argument>,
) -> Result<Invocation> {
    arguments.iter_mut().try_for_each(procedure.prepare)?;
    if let Work::ExecuteSql = procedure.work {
        return execute_sql(programs, session, arguments);
    }
    let callee = Invocation::new(programs.system_procedure(procedure)?);
    enter_with(session, callee, arguments).map_err(|error| error.in_procedure(procedure.name))
}

fn enter_with(session: &mut State, mut callee: Invocation, arguments: Vec<Argument>) -> Result<Invocation> {
    let outputs = pass(&mut callee, arguments.into_iter().enumerate(), ErrorKind::MissingArgument)?;
    callee.enter(session, outputs)
}

fn execute_sql(programs: &ProgramCache, session: &mut State, arguments: Vec<Argument>) -> Result<Invocation> {
    let mut arguments = arguments.into_iter().enumerate();
    let Some((_, text)) = arguments.next() else {
        return Err(ErrorKind::MissingArgument.with("sp_executesql needs a statement."));
    };
    let declarations = arguments.next().map(|(_, declarations)| declarations);
    let declarations = declarations.as_ref().map_or(Ok(""), |given| unicode_text(given, "list of parameters"))?;
    let program = compile(programs, session, unicode_text(&text, "statement")?, declarations)?;
    let mut callee = Invocation::new(program);
    let outputs = pass(&mut callee, arguments, ErrorKind::ParameterNotSupplied)?;
    let callee = callee.enter(session, outputs)?;
    // The procedure is one level, and its batch another.
    session.depth += 1;
    Ok(callee)
}

fn unicode_text<'a>(argument: &'a Argument, what: &str) -> Result<&'a str> {
    if !(argument.ty.is_unicode() || argument.ty == SqlType::Null) {
        let message = format!("The {what} of sp_executesql must be nvarchar or nchar, not {}.", argument.ty);
        return Err(ErrorKind::WrongParameterType.with(message));
    }
    Ok(argument.value.as_ref().and_then(Value::as_str).unwrap_or_default())
}

/// A text that does not compile has ended only itself, so its caller goes on.
fn compile(programs: &ProgramCache, session: &State, text: &str, declarations: &str) -> Result<Arc<Program>> {
    checked_batch(text, declarations, session, programs)
        .map_err(|error| ends_the_call(if error.line > 0 { error.in_dynamic_sql() } else { error }))
}

/// Sets the frame's parameters, and lists those whose values the caller wants back. `missing` is the error for
/// a parameter that gets no value.
fn pass(
    callee: &mut Invocation,
    arguments: impl Iterator<Item = (usize, Argument)>,
    missing: ErrorKind,
) -> Result<Vec<(Slot, OutputValue)>> {
    let Invocation { frame, program, table_arguments, .. } = callee;
    let parameters = &program.declarations.parameters;
    let mut given = vec![false; parameters.len()];
    let mut outputs = Vec::new();
    for (usual_place, (position, Argument { name, ty, value, output, table })) in arguments.enumerate() {
        let place = find_parameter(parameters, usual_place, name.as_deref())?;
        let parameter = &parameters[place];
        if std::mem::replace(&mut given[place], true) {
            return Err(ErrorKind::ArgumentGivenTwice.with(format!("{} is passed twice.", parameter.name)));
        }
        if output && !parameter.output {
            return Err(ErrorKind::NotAnOutputParameter.with(format!("{} is not declared as OUTPUT.", parameter.name)));
        }
        if let Some(table) = table {
            let (callee, home) =
                (Arc::clone(&program.declarations), frame.module.as_ref().map(|module| module.object.name.schema));
            frame.passed.push(PassedTable { callee, place, home, table: *table });
            continue;
        }
        if parameter.table.is_some() {
            if ty != SqlType::Null {
                parameter.check_kind(None).map_err(ends_the_call)?;
            }
            table_arguments.push((position, place));
            continue;
        }
        frame.variables[parameter.slot.0] = match value {
            Some(value) => converted(value, ty, parameter.ty)?,
            None => default_of(parameter, missing)?,
        };
        if output {
            outputs.push((parameter.slot, OutputValue { position, name, ty, value: Value::Null }));
        }
    }
    for (parameter, _) in parameters.iter().zip(given).filter(|(_, given)| !given) {
        frame.variables[parameter.slot.0] = default_of(parameter, missing)?;
    }
    Ok(outputs)
}

fn find_parameter(parameters: &[Parameter], usual_place: usize, name: Option<&str>) -> Result<usize> {
    let Some(usual) = parameters.get(usual_place) else {
        return Err(ErrorKind::TooManyArguments
            .with(format!("The call takes at most {}.", counted(parameters.len(), "argument"))));
    };
    match name {
        Some(name) if !same_name(&usual.name, name) => {
            let place = parameters.iter().position(|parameter| same_name(&parameter.name, name));
            place.ok_or_else(|| ErrorKind::UnknownParameter.with(format!("There is no parameter named {name}.")))
        }
        _ => Ok(usual_place),
    }
}

fn default_of(parameter: &Parameter, missing: ErrorKind) -> Result<Value> {
    match &parameter.default {
        _ if parameter.table.is_some() => Ok(Value::Null),
        Some(default) => constant(default, parameter.ty, &Names).map_err(ends_the_call),
        None => Err(missing.with(format!("No value is passed for {}.", parameter.name))),
    }
}
