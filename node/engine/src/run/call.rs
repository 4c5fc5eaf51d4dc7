//! Entering and leaving procedures and dynamic SQL.

use std::sync::Arc;

use duologue_tsql::ast::ObjectName;
use duologue_values::{Effect, ErrorKind, Result, SqlError, SqlType, Value};

use super::Frame;
use crate::expr::{assign, constant};
use crate::names::same_name;
use crate::program::{Parameter, Program, Slot};
use crate::session::{CurrentDatabase, Options, State};
use crate::{Argument, OutputValue};

/// How many calls may be nested.
const MAX_DEPTH: u8 = 32;

/// What a frame that was called must hand back and put back when it ends.
pub(crate) struct Call {
    /// Each has its value once the frame ends, from the parameter in the slot.
    outputs: Vec<(Slot, OutputValue)>,
    pub receivers: Receivers,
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

/// Makes the frame for a call of a procedure.
pub(crate) fn procedure(session: &mut State, name: &ObjectName, arguments: Vec<Argument>) -> Result<Frame> {
    let in_system_schema =
        name.schema.as_deref().is_none_or(|schema| ["sys", "dbo"].iter().any(|s| same_name(s, schema)));
    if !(in_system_schema && same_name(&name.name, "sp_executesql")) {
        return Err(ErrorKind::UnknownProcedure.with(format!("There is no procedure named '{name}'.")));
    }
    // `other.sys.sp_executesql` runs its text in that database.
    let database = name.database.as_deref().map(|name| session.find_database(name)).transpose()?;
    let frame = execute_sql(session, arguments)?;
    if let Some(database) = database {
        session.database = database;
    }
    Ok(frame)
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
    let outputs = pass(&mut frame, arguments)?;
    enter(session, frame, outputs)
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
    session.program(text, declarations).map_err(ends_the_call)
}

/// Sets the frame's parameters, and lists those whose values the caller wants back.
fn pass(frame: &mut Frame, arguments: impl Iterator<Item = (usize, Argument)>) -> Result<Vec<(Slot, OutputValue)>> {
    let parameters = &frame.program.parameters;
    let mut given = vec![false; parameters.len()];
    let mut outputs = Vec::new();
    for (usual_place, (position, Argument { name, ty, value, output })) in arguments.enumerate() {
        let place = find_parameter(parameters, usual_place, name.as_deref())?;
        let parameter = &parameters[place];
        if std::mem::replace(&mut given[place], true) {
            return Err(ErrorKind::ArgumentGivenTwice.with(format!("{} is passed twice.", parameter.name)));
        }
        if output && !parameter.output {
            return Err(ErrorKind::NotAnOutputParameter.with(format!("{} is not declared as OUTPUT.", parameter.name)));
        }
        frame.variables[parameter.slot.0] = match value {
            Some(value) => assign(value, ty, parameter.ty).map_err(ends_the_call)?,
            None => default_of(parameter)?,
        };
        if output {
            outputs.push((parameter.slot, OutputValue { position, name, ty, value: Value::Null }));
        }
    }
    for (parameter, _) in parameters.iter().zip(given).filter(|(_, given)| !given) {
        frame.variables[parameter.slot.0] = default_of(parameter)?;
    }
    Ok(outputs)
}

fn ends_the_call(error: SqlError) -> SqlError {
    error.with_effect(Effect::Statement)
}

fn find_parameter(parameters: &[Parameter], usual_place: usize, name: Option<&str>) -> Result<usize> {
    let Some(usual) = parameters.get(usual_place) else {
        return Err(ErrorKind::TooManyArguments.with(format!("The call takes at most {} arguments.", parameters.len())));
    };
    match name {
        Some(name) if !same_name(&usual.name, name) => {
            let place = parameters.iter().position(|parameter| same_name(&parameter.name, name));
            place.ok_or_else(|| ErrorKind::UnknownParameter.with(format!("There is no parameter named {name}.")))
        }
        _ => Ok(usual_place),
    }
}

fn default_of(parameter: &Parameter) -> Result<Value> {
    match &parameter.default {
        Some(default) => constant(default, parameter.ty).map_err(ends_the_call),
        None => Err(ErrorKind::ParameterNotSupplied.with(format!("No value is passed for {}.", parameter.name))),
    }
}

fn enter(session: &mut State, mut frame: Frame, outputs: Vec<(Slot, OutputValue)>) -> Result<Frame> {
    if session.depth >= MAX_DEPTH {
        return Err(ErrorKind::CallsNestedTooDeeply.with(format!("Calls can be nested at most {MAX_DEPTH} deep.")));
    }
    frame.call = Some(Call {
        outputs,
        receivers: Receivers::default(),
        options: session.options,
        database: session.database.clone(),
        depth: session.depth,
        transaction_count: session.transaction_count(),
    });
    session.depth += 1;
    Ok(frame)
}

impl Frame {
    /// Puts back what lasts only as long as a call: its SET options and its USE.
    pub(super) fn abandon(&self, session: &mut State) {
        if let Some(call) = &self.call {
            session.options = call.options;
            session.depth = call.depth;
            if session.database.id != call.database.id {
                session.database = call.database.clone();
            }
        }
    }

    /// Ends a call, which must leave `@@TRANCOUNT` as it found it.
    pub(super) fn leave(&self, session: &mut State) -> Result<()> {
        self.abandon(session);
        let Some(call) = &self.call else { return Ok(()) };
        let (before, after) = (call.transaction_count, session.transaction_count());
        if before == after || session.options.implicit_transactions {
            return Ok(());
        }
        Err(ErrorKind::UnbalancedTransaction.with(format!(
            "@@TRANCOUNT was {before} before the call and is {after} after it: BEGIN and COMMIT do not pair up."
        )))
    }

    pub(super) fn outputs(&mut self) -> Result<Vec<OutputValue>> {
        let wanted = self.call.as_mut().map(|call| std::mem::take(&mut call.outputs)).unwrap_or_default();
        let filled = wanted.into_iter().map(|(slot, output)| {
            let value = assign(self.variables[slot.0].clone(), self.program.variables.type_of(slot), output.ty);
            Ok(OutputValue { value: value.map_err(ends_the_call)?, ..output })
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
