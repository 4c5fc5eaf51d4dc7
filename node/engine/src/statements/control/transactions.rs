//! BEGIN, COMMIT, ROLLBACK and SAVE TRANSACTION. They only work out their names: the interpreter carries them out, out of
//! the reach of a cancel.

use duologue_tsql::ast::NameOrVariable;
use duologue_values::{Result, Text};

use crate::query::binder::Binder;
use crate::state::transaction::Command;
use crate::statements::demands::Demands;
use crate::statements::effects::{Effects, InFunction, Opens};
use crate::statements::plan::{Completion, Plan};
use crate::statements::statement::Statement;
use crate::statements::usage::Usage;

pub(crate) enum Transact<'s> {
    Begin(Option<&'s NameOrVariable>),
    Commit,
    Rollback(Option<&'s NameOrVariable>),
    Save(&'s NameOrVariable),
}

impl Transact<'_> {
    fn name(&self) -> Option<&NameOrVariable> {
        match *self {
            Self::Begin(name) | Self::Rollback(name) => name,
            Self::Save(name) => Some(name),
            Self::Commit => None,
        }
    }
}

impl Statement for Transact<'_> {
    fn effects(&self) -> Effects {
        // An implicit transaction opens first, and BEGIN then counts one more.
        let opens_transaction = if matches!(self, Self::Begin(_)) { Opens::Always } else { Opens::Never };
        Effects { in_function: InFunction::Refused("control transactions"), opens_transaction, ..Effects::SESSION }
    }

    fn rights(&self, _: &mut Demands<'_>) {}

    fn variables(&self, usage: Usage<'_>) -> Result<()> {
        usage.names(self.name())
    }

    fn bind(&self, binder: &mut Binder<'_>) -> Result<Plan> {
        let command: fn(Option<Text>) -> Command = match self {
            Self::Begin(_) => Command::Begin,
            Self::Commit => |_| Command::Commit,
            Self::Rollback(_) => Command::Rollback,
            Self::Save(_) => |name| Command::Save(name.unwrap_or_default()),
        };
        Ok(Plan::new(self.name().map(|name| binder.name(name)).transpose()?, async move |name, cx| {
            let name = match name {
                Some(name) => cx.eval(name, &[]).await?.as_text().cloned(),
                None => None,
            };
            Ok(Completion::Transact(command(name)))
        }))
    }
}
