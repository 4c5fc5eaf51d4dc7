//! The statements that steer a batch or its session. IF, WHILE and TRY are not here: the compiler makes jumps of them.

pub(super) mod assign;
pub(super) mod execute;
pub(super) mod kill;
mod options;
pub(super) mod raise;
pub(super) mod transactions;
pub(super) mod wait;
