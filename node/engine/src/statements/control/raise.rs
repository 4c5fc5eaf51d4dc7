//! PRINT, THROW and RAISERROR.

use duologue_tsql::ast;
use duologue_values::{Effect, ErrorKind, Result, SqlError, SqlType, Value, format_message};

use crate::query::binder::Binder;
use crate::query::context::Context;
use crate::query::expr::Expr;
use crate::query::expr::typed::Typed;
use crate::statements::demands::Demands;
use crate::statements::effects::{Effects, InFunction, Opens};
use crate::statements::plan::{Completion, Plan};
use crate::statements::statement::Statement;
use crate::statements::usage::Usage;

const MAX_ARGUMENTS: usize = 20;

/// Up to this severity a report is only a message.
const INFORMATIONAL: u8 = 10;

/// Above this severity RAISERROR needs WITH LOG.
const HIGHEST_UNLOGGED: u8 = 18;

const HIGHEST_SEVERITY: i64 = 25;

/// The lowest number that RAISERROR takes in place of a text.
const FIRST_MESSAGE_NUMBER: i64 = 13_000;

const REPORTS: Effects =
    Effects { in_function: InFunction::Refused("use THROW, RAISERROR or PRINT"), ..Effects::SESSION };

pub(crate) struct Print<'s>(pub &'s ast::Expr);

impl Statement for Print<'_> {
    fn effects(&self) -> Effects {
        Effects { opens_transaction: Opens::IfItReadsRows, ..REPORTS }
    }

    fn rights(&self, _: &mut Demands<'_>) {}

    fn variables(&self, usage: Usage<'_>) -> Result<()> {
        usage.expr(self.0)
    }

    fn bind(&self, binder: &mut Binder<'_>) -> Result<Plan> {
        let text = binder.standalone(self.0)?;
        let text = match text.shape.ty {
            ty if ty.is_binary() => text.expr,
            ty if ty.is_unicode() => text.implicitly(SqlType::nvarchar(4000))?,
            _ => text.implicitly(SqlType::varchar(8000))?,
        };
        Ok(Plan::new(text, print))
    }
}

async fn print(text: &Expr, cx: &mut Context<'_>) -> Result<()> {
    let text = match cx.eval(text, &[]).await? {
        Value::Binary(bytes) => format!("0x{}", hex::encode_upper(&bytes[..bytes.len().min(3999)])),
        value => value.as_str().unwrap_or_default().to_owned(),
    };
    cx.message(SqlError::raised(0, 0, 1, text));
    Ok(())
}

/// Without arguments it raises the error that was caught again.
pub(crate) struct Throw<'s>(pub Option<&'s ast::Throw>);

impl Statement for Throw<'_> {
    fn effects(&self) -> Effects {
        REPORTS
    }

    fn rights(&self, _: &mut Demands<'_>) {}

    fn variables(&self, usage: Usage<'_>) -> Result<()> {
        usage.exprs(self.0.into_iter().flat_map(|throw| [&throw.number, &throw.message, &throw.state]))
    }

    fn bind(&self, binder: &mut Binder<'_>) -> Result<Plan> {
        let Some(ast::Throw { number, message, state }) = self.0 else { return Ok(Plan::new((), rethrow)) };
        let operands = [
            binder.expr_as(number, SqlType::Int)?,
            binder.expr_as(message, SqlType::nvarchar(2048))?,
            binder.expr_as(state, SqlType::Int)?,
        ];
        Ok(Plan::new(operands, throw))
    }
}

async fn rethrow((): &(), cx: &mut Context<'_>) -> Result<()> {
    Err(match cx.frame.error_being_handled() {
        Some(error) => error.clone().rethrown(),
        None => ErrorKind::RethrowOutsideCatch.with("THROW without arguments has no error to raise again."),
    })
}

async fn throw([number, message, state]: &[Expr; 3], cx: &mut Context<'_>) -> Result<()> {
    let number = integer(cx, number).await?;
    let Some(number) = i32::try_from(number).ok().filter(|number| *number >= ErrorKind::Raised.number()) else {
        return Err(ErrorKind::BadThrowNumber.with(format!("THROW takes 50000 or more, not {number}.")));
    };
    let state = integer(cx, state).await?;
    let state = u8::try_from(state).map_err(|_| {
        let message = format!("The state of THROW must be from 0 to 255, not {state}.");
        ErrorKind::BadState.with(message).with_effect(Effect::Batch)
    })?;
    let message = cx.eval(message, &[]).await?;
    // It substitutes nothing, but reads `%%` as RAISERROR does.
    Err(SqlError::thrown(number, state, message.as_str().unwrap_or_default().replace("%%", "%")))
}

impl Statement for ast::RaiseError {
    fn effects(&self) -> Effects {
        REPORTS
    }

    fn rights(&self, _: &mut Demands<'_>) {}

    fn variables(&self, usage: Usage<'_>) -> Result<()> {
        usage.exprs([&self.message, &self.severity, &self.state].into_iter().chain(&self.arguments))
    }

    fn bind(&self, binder: &mut Binder<'_>) -> Result<Plan> {
        if self.arguments.len() > MAX_ARGUMENTS {
            let message = format!("RAISERROR takes at most {MAX_ARGUMENTS} values to substitute.");
            return Err(ErrorKind::TooManySubstitutions.with(message));
        }
        let message = binder.standalone(&self.message)?;
        let raise = RaiseError {
            message: if message.shape.ty.is_text() { message.expr } else { message.implicitly(SqlType::Int)? },
            severity: binder.expr_as(&self.severity, SqlType::Int)?,
            state: binder.expr_as(&self.state, SqlType::Int)?,
            arguments: self.arguments.iter().map(|argument| binder.standalone(argument)).collect::<Result<_>>()?,
            log: self.log,
            no_wait: self.no_wait,
            set_error: self.set_error,
        };
        Ok(Plan::new(raise, RaiseError::execute))
    }
}

struct RaiseError {
    /// A text, or the number of one.
    message: Expr,
    severity: Expr,
    state: Expr,
    arguments: Vec<Typed>,
    log: bool,
    no_wait: bool,
    set_error: bool,
}

impl RaiseError {
    async fn execute(&self, cx: &mut Context<'_>) -> Result<Completion> {
        let severity = integer(cx, &self.severity).await?.clamp(0, HIGHEST_SEVERITY) as u8;
        if severity > HIGHEST_UNLOGGED && !self.log {
            let message = format!("RAISERROR needs WITH LOG for a severity above {HIGHEST_UNLOGGED}.");
            return Err(ErrorKind::SeverityNeedsLog.with(message));
        }
        let state = match integer(cx, &self.state).await? {
            ..0 => 1,
            state => (state % 256) as u8,
        };
        let (number, message) = match cx.eval(&self.message, &[]).await? {
            Value::Int(number) => listed_message(number).map(|kind| (kind.number(), kind.summary().into()))?,
            text => (ErrorKind::Raised.number(), text),
        };
        let mut arguments = Vec::with_capacity(self.arguments.len());
        for argument in &self.arguments {
            arguments.push((cx.eval(&argument.expr, &[]).await?, argument.shape.ty));
        }
        let text = format_message(message.as_str().unwrap_or_default(), &arguments)?;
        if self.log {
            tracing::warn!(session = cx.session.id.number(), severity, state, ?text, "RAISERROR WITH LOG");
        }
        if severity > INFORMATIONAL {
            cx.session.owes_flush = self.no_wait;
            return Err(SqlError::raised(number, severity, state, text));
        }
        // Clients are given 10 as 0.
        cx.message(SqlError::raised(number, severity % INFORMATIONAL, state, text));
        if self.no_wait {
            cx.flush().await?;
        }
        Ok(if self.set_error { Completion::Flagged(number) } else { Completion::Quiet })
    }
}

/// NULL counts as 0.
async fn integer(cx: &mut Context<'_>, expr: &Expr) -> Result<i64> {
    Ok(cx.eval(expr, &[]).await?.as_int().unwrap_or(0))
}

/// One of those in `sys.messages`.
fn listed_message(number: i64) -> Result<ErrorKind> {
    if number < FIRST_MESSAGE_NUMBER || number == i64::from(ErrorKind::Raised.number()) {
        let message =
            format!("RAISERROR takes a number from {FIRST_MESSAGE_NUMBER} up other than 50000, not {number}.");
        return Err(ErrorKind::BadRaiseNumber.with(message));
    }
    let unknown =
        || ErrorKind::UnknownMessage.with(format!("Error {number} was raised, but sys.messages does not have it."));
    ErrorKind::ALL.iter().copied().find(|kind| i64::from(kind.number()) == number).ok_or_else(unknown)
}
