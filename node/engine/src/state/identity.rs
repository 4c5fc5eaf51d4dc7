//! Who a session is, and who it was before each EXECUTE AS.

use bytes::Bytes;
use duologue_txn::{DatabaseId, PrincipalId};
use duologue_values::{ErrorKind, Result};

use crate::catalog::rights::Actor;

/// How many EXECUTE AS may be in force at once.
const MAX_SWITCHES: usize = 256;

pub(crate) struct Identity {
    /// `ORIGINAL_LOGIN()`
    pub login: PrincipalId,
    first: Actor,
    actor: Actor,
    switches: Vec<Switch>,
}

/// An EXECUTE AS statement that is in force.
struct Switch {
    before: Actor,
    database: DatabaseId,
    /// `@@NESTLEVEL`. A call cannot revert what its caller did.
    depth: u8,
    way_back: WayBack,
}

#[derive(PartialEq)]
pub(crate) enum WayBack {
    Open,
    Cookie(Bytes),
    Closed,
}

/// What a call puts back when it ends.
#[derive(Clone, Copy)]
pub(crate) struct Mark(Actor, usize);

impl Mark {
    pub fn actor(self) -> Actor {
        self.0
    }
}

impl Identity {
    pub fn new(login: PrincipalId, actor: Actor) -> Self {
        Self { login, first: actor, actor, switches: Vec::new() }
    }

    pub fn actor(&self) -> Actor {
        self.actor
    }

    pub fn mark(&self) -> Mark {
        Mark(self.actor, self.switches.len())
    }

    pub fn go_back_to(&mut self, Mark(actor, switches): Mark) {
        self.actor = actor;
        self.switches.truncate(switches);
    }

    /// For the length of a call, which has taken a mark.
    pub fn act_as(&mut self, actor: Actor) {
        self.actor = actor;
    }

    pub fn reset(&mut self) {
        self.go_back_to(Mark(self.first, 0));
    }

    pub fn check_room_to_switch(&self) -> Result<()> {
        if self.switches.len() >= MAX_SWITCHES {
            let message = format!("EXECUTE AS can be nested at most {MAX_SWITCHES} deep.");
            return Err(ErrorKind::CannotImpersonate.with(message));
        }
        Ok(())
    }

    /// For EXECUTE AS, run in `database` at this `@@NESTLEVEL`.
    pub fn switch(&mut self, actor: Actor, database: DatabaseId, depth: u8, way_back: WayBack) {
        self.switches.push(Switch { before: self.actor, database, depth, way_back });
        self.actor = actor;
    }

    pub fn revert(&mut self, database: DatabaseId, depth: u8, way: &WayBack) -> Result<()> {
        let Some(switch) = self.switches.last().filter(|switch| switch.depth == depth) else { return Ok(()) };
        if switch.way_back != *way {
            let message = "That EXECUTE AS has NO REVERT, or REVERT does not give its cookie.";
            return Err(ErrorKind::NotRevertible.with(message));
        }
        if switch.database != database {
            return Err(
                ErrorKind::RevertInOtherDatabase.with("REVERT must run in the database that EXECUTE AS ran in.")
            );
        }
        self.go_back_to(Mark(switch.before, self.switches.len() - 1));
        Ok(())
    }
}
