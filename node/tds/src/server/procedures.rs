//! Remote calls. Those that belong to the protocol are answered here: prepared statements and the reset of a pooled
//! connection. The session runs all others.

use std::borrow::Cow;
use std::collections::HashMap;

use duologue_engine::{Argument, Outcome, Output, OutputValue, Returned, Session};
use duologue_governor::pause;
use duologue_values::{ErrorKind, Result, SqlType, Text, Value, convert};

use super::response::Response;
use super::too_large;
use crate::codec::{Call, EnvChange, Status};

const EXECUTE_SQL: &str = "sp_executesql";
/// What a prepared statement costs beside its text.
const PREPARED_OVERHEAD: usize = 128;

/// The option of `sp_prepare` that asks for the columns of the result.
const RETURN_METADATA: i64 = 1;

#[derive(Clone, Copy)]
enum Builtin {
    ExecuteSql,
    Prepare,
    Execute,
    PrepareAndExecute,
    PrepareAndCall,
    Unprepare,
    ResetConnection,
}

impl Builtin {
    fn named(procedure: &str) -> Option<Self> {
        const NAMES: [(&str, Builtin); 7] = [
            (EXECUTE_SQL, Builtin::ExecuteSql),
            ("sp_execute", Builtin::Execute),
            ("sp_prepexec", Builtin::PrepareAndExecute),
            ("sp_prepare", Builtin::Prepare),
            ("sp_unprepare", Builtin::Unprepare),
            ("sp_reset_connection", Builtin::ResetConnection),
            ("sp_prepexecrpc", Builtin::PrepareAndCall),
        ];
        let mut parts = procedure.rsplit('.').map(|part| part.trim_matches(['[', ']']));
        let (name, schema) = (parts.next()?, parts.next().unwrap_or_default());
        ["", "sys", "dbo"].iter().find(|own| own.eq_ignore_ascii_case(schema))?;
        NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|&(_, builtin)| builtin)
    }
}

/// What a pool asks for when it hands a connection on. Where both are owed, the later one is done.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reset {
    /// For a connection that is enlisted in a `TransactionScope`.
    KeepingTransaction,
    Whole,
}

impl Reset {
    pub fn asked_by(status: Status) -> Option<Self> {
        status.resets().then(|| if status.has(Status::RESET) { Self::Whole } else { Self::KeepingTransaction })
    }
}

/// The engine caches plans by text, so a prepared statement is no more than this.
#[derive(Clone)]
struct Prepared {
    /// A batch, or the name of a procedure.
    text: Text,
    /// `None` for a procedure.
    declarations: Option<Text>,
}

impl Prepared {
    fn cost(&self) -> usize {
        self.text.len() + self.declarations.as_ref().map_or(0, |declarations| declarations.len()) + PREPARED_OVERHEAD
    }

    /// Turns the arguments, of which the first `count` are the protocol's, into those of the procedure that runs this.
    /// Gives its name, and what must be added to the position of an argument to give its old one.
    fn into_call(self, arguments: &mut Vec<Argument>, count: usize) -> (Cow<'static, str>, isize) {
        let Some(declarations) = self.declarations else {
            arguments.drain(..count);
            return (self.text.as_str().to_owned().into(), count as isize);
        };
        let leading = [self.text, declarations].map(|text| Argument::new(SqlType::NVARCHAR_MAX, text.into()));
        let shift = count as isize - leading.len() as isize;
        arguments.splice(..count, leading);
        (EXECUTE_SQL.into(), shift)
    }
}

pub struct Procedures {
    /// Bounds one statement, and also all the prepared ones together.
    batch_bytes: usize,
    prepared: HashMap<i32, Prepared>,
    prepared_bytes: usize,
    last_handle: i32,
}

impl Procedures {
    pub fn new(batch_bytes: usize) -> Self {
        Self { batch_bytes, prepared: HashMap::new(), prepared_bytes: 0, last_handle: 0 }
    }

    pub async fn reset(&mut self, reset: Reset, session: &mut Session, out: &mut Response) -> Outcome {
        (self.prepared, self.prepared_bytes) = Default::default();
        let outcome = match reset {
            Reset::Whole => session.reset(out).await,
            Reset::KeepingTransaction => session.reset_keeping_transaction(out).await,
        };
        out.tokens().env_change(EnvChange::Reset);
        outcome
    }

    /// Runs a call, or reports why it could not be read.
    pub async fn call(&mut self, call: Result<Call>, session: &mut Session, out: &mut Response) -> Returned {
        self.try_call(call, session, out).await.unwrap_or_else(|error| {
            out.error(&error);
            returned(Outcome::Failed)
        })
    }

    async fn try_call(&mut self, call: Result<Call>, session: &mut Session, out: &mut Response) -> Result<Returned> {
        let Call { mut procedure, mut arguments } = call?;
        arguments.iter_mut().try_for_each(check_xml)?;
        // A prepared statement runs as a call of another procedure, whose arguments stand in other places.
        let (mut handle, mut shift) = (None, 0);
        match Builtin::named(&procedure) {
            None => {}
            Some(Builtin::ExecuteSql) => self.check_size(arguments.first().and_then(text).map_or("", Text::as_str))?,
            Some(Builtin::Execute) => {
                let statement = self.find(handle_in(&arguments)?)?.clone();
                (procedure, shift) = statement.into_call(&mut arguments, 1);
            }
            Some(builtin @ (Builtin::PrepareAndExecute | Builtin::PrepareAndCall)) => {
                // Drivers pass the handle that this one replaces, and do not release it otherwise.
                if let Ok(old) = handle_in(&arguments) {
                    self.release(old);
                }
                let ((statement, output), count) = match builtin {
                    Builtin::PrepareAndCall => (self.prepare_call(&arguments)?, 2),
                    _ => (self.prepare(&arguments)?, 3),
                };
                (procedure, shift) = statement.into_call(&mut arguments, count);
                handle = Some(output);
            }
            Some(Builtin::Prepare) => {
                let (Prepared { text, declarations }, handle) = self.prepare(&arguments)?;
                let options = arguments.get(3).and_then(|options| options.value.as_ref()?.as_int());
                if options.is_some_and(|options| options & RETURN_METADATA != 0) {
                    session.describe(&text, &declarations.unwrap_or_default(), out).await;
                }
                return Ok(Returned { outputs: vec![handle], ..returned(Outcome::Succeeded) });
            }
            Some(Builtin::Unprepare) => {
                let handle = handle_in(&arguments)?;
                self.find(handle)?;
                self.release(handle);
                return Ok(returned(Outcome::Succeeded));
            }
            Some(Builtin::ResetConnection) => return Ok(returned(self.reset(Reset::Whole, session, out).await)),
        }
        let mut returned = session.call(&procedure, arguments, out).await;
        returned.outputs.iter_mut().for_each(|output| output.position = output.position.saturating_add_signed(shift));
        returned.outputs.splice(..0, handle);
        Ok(returned)
    }

    /// The arguments begin with the handle, the declarations and the statement.
    fn prepare(&mut self, arguments: &[Argument]) -> Result<(Prepared, OutputValue)> {
        let [handle, declarations, statement, ..] = arguments else {
            return Err(ErrorKind::MissingArgument.with("Preparing takes a handle, declarations and a statement."));
        };
        let not_text = || ErrorKind::WrongParameterType.with("A statement and its declarations must be text.");
        let declarations = match &declarations.value {
            None | Some(Value::Null) => Text::default(),
            Some(_) => text(declarations).ok_or_else(not_text)?.clone(),
        };
        self.keep(
            Prepared { text: text(statement).ok_or_else(not_text)?.clone(), declarations: Some(declarations) },
            handle,
        )
    }

    /// The arguments begin with the handle and the name of a procedure.
    fn prepare_call(&mut self, arguments: &[Argument]) -> Result<(Prepared, OutputValue)> {
        let [handle, name, ..] = arguments else {
            return Err(ErrorKind::MissingArgument.with("Preparing a call takes a handle and a procedure's name."));
        };
        let name = text(name).ok_or_else(|| ErrorKind::WrongParameterType.with("A procedure's name must be text."))?;
        // ODBC's catalog functions give each procedure a number, and applications pass it on.
        let name = name.strip_suffix(";1").unwrap_or(name);
        self.keep(Prepared { text: name.into(), declarations: None }, handle)
    }

    fn keep(&mut self, prepared: Prepared, handle: &Argument) -> Result<(Prepared, OutputValue)> {
        self.check_size(&prepared.text)?;
        if self.prepared_bytes + prepared.cost() > self.batch_bytes {
            return Err(too_large("total of the connection's prepared statements", self.batch_bytes));
        }
        let number = loop {
            self.last_handle = self.last_handle % i32::MAX + 1;
            if !self.prepared.contains_key(&self.last_handle) {
                break self.last_handle;
            }
        };
        self.prepared_bytes += prepared.cost();
        self.prepared.insert(number, prepared.clone());
        Ok((prepared, OutputValue { position: 0, name: handle.name.clone(), ty: SqlType::Int, value: number.into() }))
    }

    fn find(&self, handle: i32) -> Result<&Prepared> {
        let unknown = || format!("This connection has no prepared statement with the handle {handle}.");
        self.prepared.get(&handle).ok_or_else(|| ErrorKind::UnknownPreparedStatement.with(unknown()))
    }

    pub fn release(&mut self, handle: i32) {
        self.prepared_bytes -= self.prepared.remove(&handle).map_or(0, |prepared| prepared.cost());
    }

    fn check_size(&self, sql: &str) -> Result<()> {
        // Text has no more UTF-16 units than UTF-8 bytes, so they seldom need counting.
        let limit = self.batch_bytes / 2;
        if sql.len() > limit && sql.encode_utf16().count() > limit {
            return Err(too_large("statement", self.batch_bytes));
        }
        Ok(())
    }
}

fn returned(outcome: Outcome) -> Returned {
    Returned { outcome, status: (outcome == Outcome::Succeeded).then_some(0), outputs: Vec::new() }
}

fn text(argument: &Argument) -> Option<&Text> {
    argument.value.as_ref()?.as_text()
}

/// Some drivers send a handle as a string.
fn handle_in(arguments: &[Argument]) -> Result<i32> {
    let number = match arguments.first().and_then(|argument| argument.value.as_ref()) {
        Some(Value::Text(text)) => text.trim().parse().ok(),
        other => other.and_then(Value::as_int).and_then(|number| number.try_into().ok()),
    };
    number.ok_or_else(|| ErrorKind::WrongParameterType.with("The handle of a prepared statement must be an int."))
}

/// The engine takes an `xml` value to be well formed and normalised.
fn check_xml(argument: &mut Argument) -> Result<()> {
    let cells = argument.table.iter_mut().flat_map(|table| table.rows.iter_mut().flatten());
    for value in argument.value.iter_mut().chain(cells) {
        pause();
        if let Value::Xml(written) = value {
            *value = convert(written.clone().into(), SqlType::NVARCHAR_MAX, SqlType::Xml)?;
        }
    }
    Ok(())
}
