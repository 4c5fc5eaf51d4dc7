//! Who a session is, and EXECUTE AS and REVERT, which change that.

use bytes::Bytes;
use duologue_broker::catalog::RunAs;
use duologue_tsql::ast::{self, Impersonated};
use duologue_txn::catalog::Class;
use duologue_txn::{DatabaseId, ObjectId, PrincipalId};
use duologue_values::{ErrorKind, Result, SqlError, SqlType, Value, check_implicit};

use super::{Actor, Right, Rights, securable};
use crate::binder::Binder;
use crate::catalog::Database;
use crate::expr::{Expr, assign};
use crate::messaging::Numbered;
use crate::program::Slot;
use crate::run::Context;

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
enum WayBack {
    Open,
    Cookie(Bytes),
    Closed,
}

/// What a call puts back when it ends.
#[derive(Clone, Copy)]
pub(crate) struct Mark(Actor, usize);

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
}

impl Actor {
    /// Whom a module or a queue's activation runs as.
    pub fn running(run_as: RunAs, database: &Database, object: ObjectId) -> Result<Self> {
        let user = match run_as {
            RunAs::Owner => database.owner_of(Class::Object.of(object)),
            RunAs::User(user) => user,
        };
        match database.principals.get(user) {
            Some(principal) if !principal.is_role => Ok(Self::User(database.id, user)),
            _ => Err(ErrorKind::CannotImpersonate.with("The principal of EXECUTE AS is a role, or has been dropped.")),
        }
    }
}

/// What a definition stores for its EXECUTE AS. `None` is CALLER.
pub(crate) fn run_as(cx: &Context<'_>, database: DatabaseId, written: &ast::ExecuteAs) -> Result<Option<RunAs>> {
    let rights = cx.session.rights();
    let database = rights.catalog.database(database).numbered()?;
    Ok(match written {
        ast::ExecuteAs::Caller => None,
        ast::ExecuteAs::Owner => Some(RunAs::Owner),
        ast::ExecuteAs::Definer => {
            Some(RunAs::User(rights.user_in(database).ok_or_else(|| rights.shut_out_of(database))?))
        }
        ast::ExecuteAs::User(name) => Some(RunAs::User(securable::user(database, name)?.id)),
    })
}

pub(crate) enum Impersonate {
    /// With the class and the name of the principal, unless it is CALLER.
    As {
        who: Option<(Class, Expr)>,
        no_revert: bool,
        cookie: Option<(Slot, SqlType)>,
    },
    Revert {
        cookie: Option<Expr>,
    },
}

impl Binder<'_> {
    pub fn impersonation(&mut self, statement: &ast::Impersonation) -> Result<Impersonate> {
        let (who, no_revert, variable) = match statement {
            ast::Impersonation::As { who, no_revert, cookie_variable } => (who, *no_revert, cookie_variable),
            ast::Impersonation::Revert { cookie } => {
                let cookie = cookie.as_ref().map(|cookie| self.expr_as(cookie, SqlType::VARBINARY_MAX)).transpose()?;
                return Ok(Impersonate::Revert { cookie });
            }
        };
        let who = match who {
            Impersonated::User(name) => Some((Class::Principal, self.expr_as(name, SqlType::SYSNAME)?)),
            Impersonated::Login(name) => Some((Class::Login, self.expr_as(name, SqlType::SYSNAME)?)),
            Impersonated::Caller => None,
        };
        let cookie = variable.as_deref().map(|name| self.variables.scalar(name)).transpose()?;
        cookie.iter().try_for_each(|(_, ty)| check_implicit(SqlType::VARBINARY_MAX, *ty))?;
        Ok(Impersonate::As { who, no_revert, cookie })
    }
}

impl Impersonate {
    pub async fn execute(&self, cx: &mut Context<'_>) -> Result<()> {
        let (who, no_revert, cookie) = match self {
            Self::As { who, no_revert, cookie } => (who, *no_revert, cookie),
            Self::Revert { cookie: None } => return revert(cx, &WayBack::Open),
            Self::Revert { cookie: Some(cookie) } => {
                let given = if let Value::Binary(given) = cx.eval(cookie, &[]).await? { given } else { Bytes::new() };
                return revert(cx, &WayBack::Cookie(given));
            }
        };
        let before = cx.session.identity.actor;
        let actor = match who {
            Some((class, name)) => {
                let name = cx.eval(name, &[]).await?;
                actor_named(cx, *class, name.as_str().unwrap_or_default())?
            }
            None => cx.frame.call.as_ref().map_or(before, |call| call.identity.0),
        };
        if cx.session.identity.switches.len() >= MAX_SWITCHES {
            return Err(
                ErrorKind::CannotImpersonate.with(format!("EXECUTE AS can be nested at most {MAX_SWITCHES} deep."))
            );
        }
        let mut way_back = if no_revert { WayBack::Closed } else { WayBack::Open };
        if let Some((slot, ty)) = *cookie {
            let secret = Bytes::copy_from_slice(&rand::random::<[u8; 32]>());
            cx.set_variable(slot, assign(secret.clone().into(), SqlType::VARBINARY_MAX, ty)?);
            way_back = WayBack::Cookie(secret);
        }
        let switch = Switch { before, database: cx.session.database.id, depth: cx.session.depth, way_back };
        cx.session.identity.switches.push(switch);
        cx.session.identity.actor = actor;
        Ok(())
    }
}

fn actor_named(cx: &Context<'_>, class: Class, name: &str) -> Result<Actor> {
    let catalog = cx.session.catalog();
    let database = catalog.database(cx.session.database.id).numbered()?;
    let refused = || -> SqlError {
        ErrorKind::CannotImpersonate
            .with(format!("Either nobody can act as '{name}', or the caller lacks IMPERSONATE on it."))
    };
    let (actor, id) = if class == Class::Login {
        let login = catalog.master().logins.named(name).filter(|login| login.kind.takes_password());
        login.map(|login| (Actor::Login(login.id), login.id)).ok_or_else(refused)?
    } else {
        securable::user(database, name)
            .map(|user| (Actor::User(database.id, user.id), user.id))
            .map_err(|_| refused())?
    };
    cx.demand(database.id, Right::ActAs(class.of(id)), &name.into()).map_err(|_| refused())?;
    let rights = Rights { catalog: catalog.clone(), actor };
    rights.user_in(database).map(|_| actor).ok_or_else(|| rights.shut_out_of(database))
}

fn revert(cx: &mut Context<'_>, way: &WayBack) -> Result<()> {
    let (depth, database, identity) = (cx.session.depth, cx.session.database.id, &mut cx.session.identity);
    let Some(switch) = identity.switches.last().filter(|switch| switch.depth == depth) else { return Ok(()) };
    if switch.way_back != *way {
        return Err(ErrorKind::NotRevertible.with("That EXECUTE AS has NO REVERT, or REVERT does not give its cookie."));
    }
    if switch.database != database {
        return Err(ErrorKind::RevertInOtherDatabase.with("REVERT must run in the database that EXECUTE AS ran in."));
    }
    identity.go_back_to(Mark(switch.before, identity.switches.len() - 1));
    Ok(())
}
