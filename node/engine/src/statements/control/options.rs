//! SET of an option.

use duologue_tsql::ast;
use duologue_values::{Effect, ErrorKind, Result, SqlError, SqlType};

use crate::catalog::variables::assign;
use crate::query::binder::Binder;
use crate::query::context::Context;
use crate::query::expr::typed::Typed;
use crate::statements::demands::Demands;
use crate::statements::effects::{Effects, InFunction};
use crate::statements::plan::Plan;
use crate::statements::schema::tables::set_identity_insert;
use crate::statements::statement::Statement;
use crate::statements::usage::Usage;

enum SetOption {
    Switches { names: Vec<String>, on: bool },
    Value { name: String, value: Typed },
    Isolation(ast::IsolationLevel),
    IdentityInsert { table: ast::ObjectName, on: bool },
}

impl Statement for ast::SetOption {
    fn effects(&self) -> Effects {
        let effects = Effects { in_function: InFunction::Refused("set options"), ..Effects::SESSION };
        match self {
            Self::IdentityInsert { .. } => {
                Effects { on_error: |error, _| error.is(ErrorKind::ObjectNotFound).then_some(Effect::Batch), ..effects }
            }
            _ => effects,
        }
    }

    fn rights(&self, demands: &mut Demands<'_>) {
        if let Self::IdentityInsert { table, .. } = self {
            demands.need_to_alter(table);
        }
    }

    fn variables(&self, usage: Usage<'_>) -> Result<()> {
        if let Self::Value { value, .. } = self { usage.expr(value) } else { Ok(()) }
    }

    fn bind(&self, binder: &mut Binder<'_>) -> Result<Plan> {
        let option = match self {
            Self::Switches { names, on } => SetOption::Switches { names: names.clone(), on: *on },
            Self::Value { name, value } => SetOption::Value { name: name.clone(), value: binder.standalone(value)? },
            Self::IsolationLevel(level) => SetOption::Isolation(*level),
            Self::IdentityInsert { table, on } => SetOption::IdentityInsert { table: table.clone(), on: *on },
        };
        Ok(Plan::new(option, SetOption::execute))
    }
}

impl SetOption {
    async fn execute(&self, cx: &mut Context<'_>) -> Result<()> {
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
            Self::IdentityInsert { table, on } => return set_identity_insert(cx, table, *on),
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
        if options.language != cx.session.options.language && cx.session.depth == 0 {
            cx.out.language_changed(options.language.name());
        }
        cx.session.set_options(options);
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
