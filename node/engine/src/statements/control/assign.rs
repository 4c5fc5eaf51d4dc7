//! SET of a variable, and RETURN, which sets a status.

use duologue_tsql::ast;
use duologue_values::{Result, SqlType};

use crate::query::binder::Binder;
use crate::statements::cursors::bind_share;
use crate::statements::demands::Demands;
use crate::statements::effects::{Effects, Opens};
use crate::statements::plan::{Completion, Plan};
use crate::statements::statement::Statement;
use crate::statements::usage::Usage;

impl Statement for ast::Assignment {
    fn effects(&self) -> Effects {
        Effects { opens_transaction: Opens::IfItReadsRows, ..Effects::SESSION }
    }

    fn rights(&self, _: &mut Demands<'_>) {}

    fn variables(&self, usage: Usage<'_>) -> Result<()> {
        if usage.variables().is_cursor(&self.variable) { Ok(()) } else { usage.assignment(self) }
    }

    fn bind(&self, binder: &mut Binder<'_>) -> Result<Plan> {
        if binder.variables.is_cursor(&self.variable) {
            bind_share(binder, self)
        } else {
            binder.assignment(self).map(Plan::Assign)
        }
    }
}

pub(crate) struct Return<'s>(pub Option<&'s ast::Expr>);

impl Statement for Return<'_> {
    fn effects(&self) -> Effects {
        Effects { opens_transaction: Opens::IfItReadsRows, ..Effects::SESSION }
    }

    fn rights(&self, _: &mut Demands<'_>) {}

    fn variables(&self, usage: Usage<'_>) -> Result<()> {
        usage.exprs(self.0)
    }

    fn bind(&self, binder: &mut Binder<'_>) -> Result<Plan> {
        let Some(status) = self.0 else { return Ok(Plan::new((), async |(), _| Ok(Completion::Return(None)))) };
        Ok(Plan::new(binder.expr_as(status, SqlType::Int)?, async |status, cx| {
            let status = cx.eval(status, &[]).await?.as_int().and_then(|status| status.try_into().ok());
            Ok(Completion::Return(Some(status.unwrap_or(0))))
        }))
    }
}
