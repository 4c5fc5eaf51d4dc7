//! Checks a program against the tables that exist, before any of it runs or is stored.
//!
//! A statement that names a missing object is left until it runs, as is any fault that could have that cause.

use std::sync::atomic::Ordering;

use duologue_governor::check;
use duologue_tsql::ast::StatementKind;
use duologue_txn::SchemaId;
use duologue_values::{ErrorKind, Result};

use super::Bound;
use crate::program::{Action, Instruction, Program, selects_into};
use crate::session::State;

const FOUND_AT_ONCE: [ErrorKind; 11] = [
    ErrorKind::UnknownColumn,
    ErrorKind::AmbiguousColumn,
    ErrorKind::UnboundIdentifier,
    ErrorKind::NotInGroupBy,
    ErrorKind::InsertColumnCountMismatch,
    ErrorKind::MoreColumnsThanValues,
    ErrorKind::FewerColumnsThanValues,
    ErrorKind::WrongArgumentCount,
    ErrorKind::TooManySubstitutions,
    ErrorKind::TypeClash,
    ErrorKind::ImplicitConversionNotAllowed,
];

/// A program is checked only until it has passed. The plans are kept, so that running it binds nothing twice.
pub(crate) fn check_program(program: &Program, home: SchemaId, session: &State) -> Result<()> {
    if program.is_checked.load(Ordering::Relaxed) {
        return Ok(());
    }
    for instruction in &program.instructions {
        check()?;
        let Instruction::Step(step) = instruction else { continue };
        if matches!(&step.action, Action::Statement(statement) if changes_what_names_mean(statement)) {
            break;
        }
        if let Err(error) = Bound::of(step, program, home, session)
            && FOUND_AT_ONCE.iter().any(|kind| error.is(*kind))
        {
            return Err(error.at_line(step.place.line));
        }
    }
    check()?;
    program.is_checked.store(true, Ordering::Relaxed);
    Ok(())
}

fn changes_what_names_mean(statement: &StatementKind) -> bool {
    match statement {
        StatementKind::Use(_) | StatementKind::Drop { .. } | StatementKind::AlterTable(_) => true,
        // A temporary table hides a caller's of the same name.
        StatementKind::CreateTable(create) => create.name.name.starts_with('#'),
        StatementKind::Select(query) => selects_into(&query.body),
        _ => false,
    }
}
