//! Statements that concern only the session: PRINT, SET options and those for transactions.

use duologue_tsql::ast::{self, NameOrVariable};
use duologue_values::{ErrorKind, Result, SqlError, SqlType, Text, Value};

use crate::binder::Binder;
use crate::expr::{Expr, Typed, assign};
use crate::run::Context;
use crate::session::Command;

pub(crate) struct Print(Expr);

pub(crate) enum SetOption {
    Switches { names: Vec<String>, on: bool },
    Value { name: String, value: Typed },
    Isolation(ast::IsolationLevel),
    IdentityInsert { table: ast::ObjectName, on: bool },
}

pub(crate) enum Transact {
    Begin(Option<Expr>),
    Commit,
    Rollback(Option<Expr>),
    Save(Expr),
}

impl Binder<'_> {
    /// Binds a name that may be given in a variable, as an `nvarchar(max)`.
    pub fn name(&mut self, name: &NameOrVariable) -> Result<Expr> {
        match name {
            NameOrVariable::Name(name) => Ok(Expr::Constant(name.as_str().into())),
            NameOrVariable::Variable(name) => self.variable(name)?.implicitly(SqlType::NVARCHAR_MAX),
        }
    }

    pub fn optional_name(&mut self, name: &Option<NameOrVariable>) -> Result<Option<Expr>> {
        name.as_ref().map(|name| self.name(name)).transpose()
    }

    pub(super) fn print(&mut self, text: &ast::Expr) -> Result<Print> {
        let text = self.standalone(text)?;
        let ty = text.shape.ty;
        Ok(Print(match ty {
            _ if ty.is_binary() => text.expr,
            _ if ty.is_unicode() => text.implicitly(SqlType::nvarchar(4000))?,
            _ => text.implicitly(SqlType::varchar(8000))?,
        }))
    }

    pub(super) fn set_option(&mut self, option: &ast::SetOption) -> Result<SetOption> {
        match option {
            ast::SetOption::Switches { names, on } => Ok(SetOption::Switches { names: names.clone(), on: *on }),
            ast::SetOption::Value { name, value } => {
                Ok(SetOption::Value { name: name.clone(), value: self.standalone(value)? })
            }
            ast::SetOption::IsolationLevel(level) => Ok(SetOption::Isolation(*level)),
            ast::SetOption::IdentityInsert { table, on } => {
                Ok(SetOption::IdentityInsert { table: table.clone(), on: *on })
            }
        }
    }
}

impl Print {
    pub(super) async fn execute(&self, cx: &mut Context<'_>) -> Result<()> {
        let text = match cx.eval(&self.0, &[]).await? {
            Value::Binary(bytes) => format!("0x{}", hex::encode_upper(&bytes[..bytes.len().min(3999)])),
            value => value.as_str().unwrap_or_default().to_owned(),
        };
        cx.message(SqlError::raised(0, 0, 1, text));
        Ok(())
    }
}

impl SetOption {
    pub(super) async fn execute(&self, cx: &mut Context<'_>) -> Result<()> {
        let mut options = cx.session.options;
        match self {
            Self::Switches { names, on } => {
                for name in names {
                    if name == "ANSI_PADDING" && !on {
                        // Generated scripts end each CREATE TABLE with this, and would stop at an error.
                        cx.message(SqlError::raised(0, 0, 1, "ANSI_PADDING stays ON: columns keep trailing blanks."));
                    } else {
                        options.switch(name, *on)?;
                    }
                }
            }
            Self::IdentityInsert { table, on } => return crate::table::set_identity_insert(cx, table, *on),
            Self::Value { name, value } if name == "CONTEXT_INFO" => {
                let info = cx.eval(&value.expr, &[]).await?;
                cx.session.client_context.set_info(info, value.shape.ty)?;
            }
            Self::Value { name, value } if name == "DEADLOCK_PRIORITY" => {
                let priority = assign(cx.eval(&value.expr, &[]).await?, value.shape.ty, SqlType::SYSNAME)?;
                if !is_normal_priority(priority.as_str().unwrap_or("NULL"))? {
                    // Any victim is a correct one, so a script need not stop at this.
                    let remark = "DEADLOCK_PRIORITY stays NORMAL: the victim is whoever closes the cycle.";
                    cx.message(SqlError::raised(0, 0, 1, remark));
                }
            }
            Self::Isolation(level) => options.set_isolation(*level)?,
            Self::Value { name, value } => options.set(name, cx.eval(&value.expr, &[]).await?, value.shape.ty)?,
        }
        cx.session.options = options;
        Ok(())
    }
}

fn is_normal_priority(text: &str) -> Result<bool> {
    match (text.to_ascii_uppercase().as_str(), text.parse::<i32>()) {
        ("NORMAL", _) | (_, Ok(0)) => Ok(true),
        ("LOW" | "HIGH", _) | (_, Ok(-10..=10)) => Ok(false),
        _ => Err(ErrorKind::NumberOutOfRange
            .with(format!("DEADLOCK_PRIORITY must be LOW, NORMAL, HIGH or from -10 to 10, not {text}."))),
    }
}

impl Transact {
    pub(super) async fn command(&self, cx: &mut Context<'_>) -> Result<Command> {
        Ok(match self {
            Self::Begin(name) => Command::Begin(text(cx, name.as_ref()).await?),
            Self::Commit => Command::Commit,
            Self::Rollback(name) => Command::Rollback(text(cx, name.as_ref()).await?),
            Self::Save(name) => Command::Save(text(cx, Some(name)).await?.unwrap_or_else(|| "".into())),
        })
    }
}

async fn text(cx: &mut Context<'_>, name: Option<&Expr>) -> Result<Option<Text>> {
    let Some(name) = name else { return Ok(None) };
    Ok(cx.eval(name, &[]).await?.as_text().cloned())
}
