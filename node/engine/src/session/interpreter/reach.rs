//! How far an error reaches, where its number alone does not tell. The table of errors names the sources.

use duologue_values::{Effect, ErrorKind, SqlError};

/// No TRY catches an error of this severity or more.
pub(super) const FATAL: u8 = 20;

/// The effect of an error in the end, given `XACT_ABORT` and whether a TRY will catch it.
pub(crate) fn in_session(error: &SqlError, xact_abort: bool, is_caught: bool) -> Effect {
    let aborts = xact_abort && (is_caught || !error.is_spared);
    if aborts || error.severity >= FATAL || (is_caught && error.is(ErrorKind::UnbalancedTransaction)) {
        Effect::Transaction
    } else {
        error.effect
    }
}
