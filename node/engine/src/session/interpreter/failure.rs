//! What becomes of an error: a TRY catches it, or it is reported and ends a statement, a call or the request.

use duologue_values::{Effect, ErrorKind, SqlError};

use super::reach::{self, FATAL};
use super::{Exit, Interpreter};
use crate::output::DoneKind;
use crate::state::transaction::Role;

impl Interpreter<'_> {
    /// Deals with an error that has arisen in the frame at hand. `None` means that the frame goes on.
    pub(super) async fn fail(&mut self, error: SqlError) -> Option<Exit> {
        let mut error = self.running.frame.locate(error);
        self.session.note_error(&error);
        self.running.worst_severity = self.running.worst_severity.max(error.severity);
        // The frame could not be compiled to its end, so its own TRY blocks do not count.
        let ends_frame = error.effect == Effect::Scope;
        let will_be_caught =
            self.running.frame.has_catching_caller || (self.running.frame.place.in_try.is_some() && !ends_frame);
        error.effect = reach::in_session(&error, self.session.options.xact_abort, will_be_caught);
        if !will_be_caught || error.severity >= FATAL {
            return self.report(error).await;
        }
        if ends_frame {
            let effect = if error.effect == Effect::Scope { Effect::Statement } else { error.effect };
            return Some(Exit::Throw(error.with_effect(effect)));
        }
        self.catch(error).await
    }

    /// Enters the CATCH block that covers the frame's place. If there is none, the error goes on to the caller.
    pub(super) async fn catch(&mut self, error: SqlError) -> Option<Exit> {
        let Some(block) = self.running.frame.place.in_try else { return Some(Exit::Throw(error)) };
        if error.effect == Effect::Transaction {
            self.session.doom(error.is(ErrorKind::Deadlock)).await;
        }
        (self.session.row_count, self.session.last_error) = (0, error.number);
        self.out.caught(&error);
        self.running.frame.caught[block.0] = Some(error);
        self.running.next = self.running.program.handlers[block.0];
        // The statement may have opened a result set.
        self.done(DoneKind::Other, None, false);
        None
    }

    async fn report(&mut self, error: SqlError) -> Option<Exit> {
        let ends_enclosing_statement = match self.role {
            Role::Request => false,
            Role::Function => true,
            Role::Trigger => error.effect >= if self.callers.is_empty() { Effect::Scope } else { Effect::Batch },
            Role::Source => error.effect >= Effect::Batch,
        };
        if ends_enclosing_statement {
            return Some(Exit::Abort(Some(error)));
        }
        self.session.report(&error, self.out);
        if error.effect == Effect::Transaction {
            self.session.roll_back(self.out).await;
        }
        self.done(DoneKind::Other, None, true);
        match error.effect {
            Effect::Statement => None,
            Effect::Scope => Some(Exit::Scope),
            Effect::Batch | Effect::Transaction => Some(Exit::Abort(None)),
        }
    }
}
