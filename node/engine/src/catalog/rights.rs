//! From who a session acts as to the user and the rights that it has in each database.

use std::cell::RefCell;
use std::sync::Arc;

use duologue_broker::ServiceId;
use duologue_broker::catalog::{RunAs, Token};
use duologue_txn::catalog::{Class, Login, Permission, Ruling, Securable};
use duologue_txn::{DatabaseId, ObjectId, PrincipalId};
use duologue_values::{ErrorKind, Result};
use foldhash::HashMap;

use crate::catalog::{Catalog, Database};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Actor {
    Login(PrincipalId),
    /// After EXECUTE AS USER, and in a module or an activation that has an EXECUTE AS.
    User(DatabaseId, PrincipalId),
}

impl Actor {
    pub const SA: Self = Self::Login(PrincipalId::SA);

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

/// An actor's rights as one catalog has them.
#[derive(Clone)]
pub(crate) struct Rights {
    pub catalog: Arc<Catalog>,
    pub actor: Actor,
}

impl Rights {
    /// The login behind the actor, whether or not its rights count.
    pub fn login(&self) -> Option<&Arc<Login>> {
        let master = self.catalog.master();
        match self.actor {
            Actor::Login(login) => master.logins.get(login),
            Actor::User(database, user) => master.login_with(self.catalog.database(database).ok()?.sid_of(user)?),
        }
    }

    /// Whoever controls a database can act as any of its users. So such a user has the rights of its login only if a
    /// `sysadmin` owns the database and has marked it TRUSTWORTHY.
    pub fn trusted_login(&self) -> Option<&Arc<Login>> {
        if let Actor::User(database, _) = self.actor {
            let database = self.catalog.database(database).ok()?;
            let owner = self.catalog.master().login_with(&database.options.owner)?;
            (owner.is_sysadmin && database.security.is_trustworthy).then_some(())?;
        }
        self.login()
    }

    pub fn is_sysadmin(&self) -> bool {
        self.trusted_login().is_some_and(|login| login.is_sysadmin)
    }

    /// `None` if it may not enter. A system database takes guests unless that is denied.
    pub fn user_in(&self, database: &Database) -> Option<PrincipalId> {
        let user = match self.actor {
            Actor::User(home, user) if home == database.id => user,
            _ => self.trusted_login().map_or(PrincipalId::GUEST, |login| database.user_of(login)),
        };
        match database.token(user).ruling(Permission::Connect, Securable::DATABASE) {
            None => (user == PrincipalId::GUEST && database.id.is_system()).then_some(user),
            Some(ruling) => (ruling != Ruling::Deny).then_some(user),
        }
    }

    pub fn token_in<'c>(&self, database: &'c Database) -> Option<Token<'c>> {
        self.user_in(database).map(|user| database.token(user))
    }

    pub fn server_token(&self) -> Token<'_> {
        self.catalog.master().server_token(self.trusted_login().map(AsRef::as_ref))
    }

    /// The token that counts for a securable of `database`, or of the server.
    pub fn token_for<'c>(&'c self, database: &'c Database, securable: Securable) -> Option<Token<'c>> {
        if securable.class.is_of_server() { Some(self.server_token()) } else { self.token_in(database) }
    }

    pub fn permits(&self, database: &Database, permission: Permission, securable: Securable) -> bool {
        self.token_for(database, securable).is_some_and(|token| token.permits(permission, securable))
    }

    pub fn sees_object(&self, database: DatabaseId, object: ObjectId) -> bool {
        self.catalog.database(database).is_ok_and(|database| self.sees(database, Class::Object.of(object)))
    }

    /// Whether the views list it.
    pub fn sees(&self, database: &Database, securable: Securable) -> bool {
        self.token_for(database, securable).is_some_and(|token| token.sees(securable))
    }

    /// Picks the services whose conversations the caller may see. With `reads_bodies`, that takes RECEIVE on their queues.
    pub fn sees_conversations(&self, database: &Database, reads_bodies: bool) -> impl Fn(ServiceId) -> bool + use<> {
        let sees_all = self.token_in(database).is_some_and(|token| token.includes(PrincipalId::DB_OWNER));
        let (rights, database, judged) = (self.clone(), database.id, RefCell::new(HashMap::default()));
        let judge = move |service| {
            let database = rights.catalog.database(database).ok()?;
            let (token, queue) = (rights.token_in(database)?, Class::Object.of(database.services.get(service)?.queue));
            Some(if reads_bodies { token.permits(Permission::Receive, queue) } else { token.sees(queue) })
        };
        move |service| sees_all || *judged.borrow_mut().entry(service).or_insert_with(|| judge(service) == Some(true))
    }
}
