//! `SET FMTONLY ON`, with which drivers learn a batch's columns. Every branch is taken, and no loop repeats.

use duologue_tsql::ast;
use duologue_tsql::ast::StatementKind;
use duologue_values::Result;

use super::Interpreter;
use crate::catalog::variables::Variables;
use crate::output::DoneKind;
use crate::session::program::bound::Bound;
use crate::session::program::{Action, Instruction, Program, Step};

impl Instruction {
    /// Those that can lead to further queries, or end the mode.
    pub(super) fn runs_in_format_only(&self, variables: &Variables) -> bool {
        use StatementKind::{Assign, Execute, SetOption, Use};
        match self {
            // Dynamic SQL is put together from these. Any other could fail, or draw from a sequence.
            Self::Step(Step { action: Action::Statement(Assign(assignment)), .. }) => {
                matches!(assignment.value, ast::Expr::Literal(_))
                    || variables.scalar(&assignment.variable).is_ok_and(|(_, ty)| ty.is_text())
            }
            Self::Step(Step { action, .. }) => matches!(action, Action::Statement(Execute(_) | SetOption(_) | Use(_))),
            _ => false,
        }
    }
}

impl Interpreter<'_> {
    /// Gives an empty result in place of the instruction's own, if it would have one.
    pub(super) fn describe(&mut self, instruction: &Instruction, program: &Program) -> Result<()> {
        let Instruction::Step(step @ Step { action: Action::Statement(_), .. }) = instruction else { return Ok(()) };
        self.running.frame.place = step.place;
        let home = self.running.frame.home_schema(self.session);
        let bound = Bound::of(step, program, home, self.session, self.programs)?;
        if let Some(columns) = &bound.result {
            self.session.authorize(&bound.facts.needs, self.running.frame.link())?;
            self.out.columns(columns);
            self.done(DoneKind::Select, (!self.session.options.no_count).then_some(0), false);
        }
        Ok(())
    }
}
