//! The statements that depend on an endpoint's state, and why it refuses one.

use std::fmt;

use super::State;
use crate::ids::Handle;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Send,
    End,
    Move,
    SetTimer,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Send => "SEND",
            Self::End => "END CONVERSATION",
            Self::Move => "MOVE CONVERSATION",
            Self::SetTimer => "BEGIN CONVERSATION TIMER",
        })
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum NotAllowed {
    /// For a statement, it is gone.
    Closed(Handle),
    WrongState {
        action: Action,
        state: State,
    },
}
