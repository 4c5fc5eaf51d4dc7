//! Entering and leaving procedures and dynamic SQL.

use std::sync::Arc;

use duologue_tsql::ast::ObjectName;
use duologue_txn::catalog::{Class, Namespace, Permission};
use duologue_txn::names::same_name;
use duologue_txn::{DatabaseId, SchemaId};
use duologue_values::{Effect, ErrorKind, Result, SqlError, SqlType, Value, counted};

use super::Frame;
use super::passed::PassedTable;
use crate::expr::{assign, constant};
use crate::messaging::Numbered;
use crate::metadata::missing;
use crate::module::{Kind, ModuleRef};
use crate::names;
use crate::program::{Parameter, Program, Slot};
use crate::request::{Argument, OutputValue};
use crate::security::{Actor, Link, Mark, Need, Right};
use crate::session::{CurrentDatabase, Options, State, pass_as_variant};
use crate::system_procedures::{SystemProcedure, Work};
use crate::table::{Table, VariableRows};

/// How many calls may be nested.
const MAX_DEPTH: u8 = 32;

/// What a frame that was called must hand back and put back when it ends.
pub(crate) struct Call {
    /// Each has its value once the frame ends, from the parameter in the slot.
    outputs: Vec<(Slot, OutputValue)>,
    pub receivers: Receivers,
    pub identity: Mark,
    options: Options,
    database: CurrentDatabase,
    depth: u8,
    transaction_count: u32,
}

/// The variables in which an EXEC takes its results.
#[derive(Default)]
pub(crate) struct Receivers {
    pub status: Option<Slot>,
    /// One for each OUTPUT argument, in order.
    pub outputs: Vec<Slot>,
}

/// Makes the frame for a call of a procedure, from another frame or from the client.
pub(crate) fn procedure(
    session: &mut State,
    caller: Option<&Frame>,
    name: &ObjectName,
    arguments: Vec<Argument>,
) -> Result<Frame> {
    if let Some(procedure) = SystemProcedure::named(name) {
        // `other.sys.sp_name` runs in that database.
        let database = name.database.as_deref().map(|name| session.find_database(name)).transpose()?;
        let frame = system_procedure(session, procedure, arguments)?;
        if let Some(database) = database {
            session.database = database;
        }
        return Ok(frame);
    }
    let (catalog, home) = (session.catalog(), caller.map_or(SchemaId::DBO, Frame::home_schema));
    // A procedure of `master` whose name begins with `sp_` can be called from any database.
    let in_master = || {
        let is_special = name.name.get(..3).is_some_and(|prefix| prefix.eq_ignore_ascii_case("sp_"));
        names::find_object(&catalog, DatabaseId::MASTER, name).filter(|_| is_special)
    };
    let found = names::find_from(&catalog, session.database.id, home, Namespace::OBJECTS, name);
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

/// Makes the frame for a call of a procedure that has been found.
fn stored_procedure(session: &mut State, module: &ModuleRef, arguments: Vec<Argument>) -> Result<Frame> {
    let mut frame = module.frame().map_err(ends_the_call)?;
    let outputs = pass(&mut frame, arguments.into_iter().enumerate(), ErrorKind::MissingArgument)
        .map_err(|error| error.before_body_of(module.name()))?;
    enter(session, frame, outputs).map_err(|error| error.in_procedure(module.name()))
}

fn system_procedure(session: &mut State, procedure: &SystemProcedure, mut arguments: Vec<Argument>) -> Result<Frame> {
    if procedure.takes_variants {
        arguments.iter_mut().try_for_each(pass_as_variant)?;
    }
    match procedure.work {
        Work::ExecuteSql => execute_sql(session, arguments),
        Work::Native { parameters, body } => {
            let frame = Frame::new(procedure.program(parameters, body)?);
            enter_with(session, frame, arguments).map_err(|error| error.in_procedure(procedure.name))
        }
    }
}

fn enter_with(session: &mut State, mut frame: Frame, arguments: Vec<Argument>) -> Result<Frame> {
    let outputs = pass(&mut frame, arguments.into_iter().enumerate(), ErrorKind::MissingArgument)?;
    enter(session, frame, outputs)
}

/// Makes the frame for `EXEC (text)`.
pub(crate) fn dynamic_sql(session: &mut State, text: &str) -> Result<Frame> {
    let program = compile(session, text, "")?;
    enter(session, Frame::new(program), Vec::new())
}

fn execute_sql(session: &mut State, arguments: Vec<Argument>) -> Result<Frame> {
    let mut arguments = arguments.into_iter().enumerate();
    let Some((_, text)) = arguments.next() else {
        return Err(ErrorKind::MissingArgument.with("sp_executesql needs a statement."));
    };
    let declarations = arguments.next().map(|(_, declarations)| declarations);
    let declarations = declarations.as_ref().map_or(Ok(""), |given| unicode_text(given, "list of parameters"))?;
    let program = compile(session, unicode_text(&text, "statement")?, declarations)?;
    let mut frame = Frame::new(program);
    let outputs = pass(&mut frame, arguments, ErrorKind::ParameterNotSupplied)?;
    let frame = enter(session, frame, outputs)?;
    // The procedure is one level, and its batch another.
    session.depth += 1;
    Ok(frame)
}

fn unicode_text<'a>(argument: &'a Argument, what: &str) -> Result<&'a str> {
    if !(argument.ty.is_unicode() || argument.ty == SqlType::Null) {
        let message = format!("The {what} of sp_executesql must be nvarchar or nchar, not {}.", argument.ty);
        return Err(ErrorKind::WrongParameterType.with(message));
    }
    Ok(argument.value.as_ref().and_then(Value::as_str).unwrap_or_default())
}

/// A text that does not compile has ended only itself, so its caller goes on.
fn compile(session: &State, text: &str, declarations: &str) -> Result<Arc<Program>> {
    session
        .program(text, declarations)
        .map_err(|error| ends_the_call(if error.line > 0 { error.in_dynamic_sql() } else { error }))
}

/// Sets the frame's parameters, and lists those whose values the caller wants back. `missing` is the error for
/// a parameter that gets no value.
fn pass(
    frame: &mut Frame,
    arguments: impl Iterator<Item = (usize, Argument)>,
    missing: ErrorKind,
) -> Result<Vec<(Slot, OutputValue)>> {
    let parameters = &frame.program.parameters;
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
            let (callee, home) = (Arc::clone(&frame.program), frame.home_schema());
            frame.passed.push(PassedTable { callee, place, home, table: *table });
            continue;
        }
        if parameter.table.is_some() {
            if ty != SqlType::Null {
                parameter.check_kind(None).map_err(ends_the_call)?;
            }
            frame.table_arguments.push((position, place));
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

/// Converts between an argument and its parameter. Any value that does not fit gives one error, but for bad XML.
fn converted(value: Value, from: SqlType, to: SqlType) -> Result<Value> {
    assign(value, from, to).map_err(|error| match error.effect {
        Effect::Scope => ends_the_call(error),
        _ if to == SqlType::Xml || error.is(ErrorKind::ClientGone) || error.is(ErrorKind::OutOfMemory) => error,
        _ => ends_the_call(ErrorKind::NumberConversionFailed.with(error.message.clone())),
    })
}

fn ends_the_call(error: SqlError) -> SqlError {
    if error.is(ErrorKind::OutOfMemory) { error } else { error.with_effect(Effect::Statement) }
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
        Some(default) => constant(default, parameter.ty).map_err(ends_the_call),
        None => Err(missing.with(format!("No value is passed for {}.", parameter.name))),
    }
}

/// Begins a call. A module runs in its own database.
pub(super) fn enter(session: &mut State, mut frame: Frame, outputs: Vec<(Slot, OutputValue)>) -> Result<Frame> {
    if session.depth >= MAX_DEPTH {
        return Err(ErrorKind::CallsNestedTooDeeply.with(format!("Calls can be nested at most {MAX_DEPTH} deep.")));
    }
    frame.call = Some(Call {
        outputs,
        receivers: Receivers::default(),
        identity: session.identity.mark(),
        options: session.options,
        database: session.database.clone(),
        depth: session.depth,
        transaction_count: session.transaction_count(),
    });
    if let Some(module) = &frame.module {
        if module.database != session.database.id || module.definition.execute_as.is_some() {
            let database = session.catalog().database(module.database).numbered()?.clone();
            if let Some(run_as) = module.definition.execute_as {
                session.identity.act_as(Actor::running(run_as, &database, module.secured_as())?);
            }
            session.database = CurrentDatabase { id: database.id, name: database.name.clone() };
        }
        session.options.quoted_identifier = module.definition.quoted_identifier;
    }
    session.depth += 1;
    Ok(frame)
}

impl Frame {
    /// Puts back what lasts only as long as a call: its SET options and its USE.
    pub(super) fn abandon(&self, session: &mut State) {
        if let Some(call) = &self.call {
            session.identity.go_back_to(call.identity);
            session.options = call.options;
            session.depth = call.depth;
            session.close_table_scopes();
            if session.database.id != call.database.id {
                session.database = call.database.clone();
            }
        }
    }

    /// Gives the table-valued parameter that took the argument at `position` its rows. A failure ends the call.
    pub fn pass_table(
        &mut self,
        session: &mut State,
        position: usize,
        table: &Arc<Table>,
        rows: &VariableRows,
    ) -> Result<()> {
        let place = self.table_arguments.iter().find(|(passed, _)| *passed == position);
        if let Some(parameter) = place.map(|(_, place)| &self.program.parameters[*place])
            && let (Some((slot, _)), Ok(())) = (&parameter.table, parameter.check_kind(Some(table)))
        {
            self.tables[slot.0] = rows.clone();
            return Ok(());
        }
        self.abandon(session);
        let message = format!("Argument {} is a table, and its parameter is of another type.", position + 1);
        Err(ends_the_call(ErrorKind::TypeClash.with(message)))
    }

    pub(super) fn expect_transaction_count(&mut self, count: u32) {
        if let Some(call) = &mut self.call {
            call.transaction_count = count;
        }
    }

    /// Ends a call, which must leave `@@TRANCOUNT` as it found it.
    pub(super) fn leave(&self, session: &mut State) -> Result<()> {
        self.abandon(session);
        let Some(call) = &self.call else { return Ok(()) };
        let (before, after) = (call.transaction_count, session.transaction_count());
        if before == after || session.enclosing_transaction_ended() || session.options.implicit_transactions {
            return Ok(());
        }
        let error = ErrorKind::UnbalancedTransaction.with(format!(
            "@@TRANCOUNT was {before} before the call and is {after} after it: BEGIN and COMMIT do not pair up."
        ));
        Err(self.locate(error))
    }

    pub(super) fn outputs(&mut self) -> Result<Vec<OutputValue>> {
        let wanted = self.call.as_mut().map(|call| std::mem::take(&mut call.outputs)).unwrap_or_default();
        let filled = wanted.into_iter().map(|(slot, output)| {
            let value = converted(self.variables[slot.0].clone(), self.program.variables.type_of(slot), output.ty)?;
            Ok(OutputValue { value, ..output })
        });
        filled.collect()
    }

    /// Gives an EXEC its results.
    pub(super) fn hand_back(self, status: Option<i32>, outputs: Vec<OutputValue>, caller: &mut Frame) -> Result<()> {
        let Some(Call { receivers, .. }) = self.call else { return Ok(()) };
        for (slot, output) in receivers.outputs.into_iter().zip(outputs) {
            caller.variables[slot.0] = output.value;
        }
        if let Some((slot, status)) = receivers.status.zip(status) {
            let ty = caller.program.variables.type_of(slot);
            caller.variables[slot.0] = assign(status.into(), SqlType::Int, ty).map_err(ends_the_call)?;
        }
        Ok(())
    }
}
