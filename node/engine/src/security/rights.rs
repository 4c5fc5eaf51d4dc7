//! From who a session acts as to the user and the rights that it has in each database.

use std::sync::Arc;

use duologue_broker::catalog::Token;
use duologue_txn::catalog::{Class, Login, Permission, Ruling, Securable};
use duologue_txn::{DatabaseId, ObjectId, PrincipalId};

use crate::catalog::{Catalog, Database};
use crate::session::State;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Actor {
    Login(PrincipalId),
    /// After EXECUTE AS USER, and in a module or an activation that has an EXECUTE AS.
    User(DatabaseId, PrincipalId),
}

impl Actor {
    pub const SA: Self = Self::Login(PrincipalId::SA);
}

/// An actor's rights as one catalog has them.
#[derive(Clone)]
pub(crate) struct Rights {
    pub catalog: Arc<Catalog>,
    pub actor: Actor,
}

impl State {
    pub fn rights(&self) -> Rights {
        Rights { catalog: self.catalog(), actor: self.identity.actor() }
    }

    /// The user in the current database.
    pub fn user(&self) -> Option<PrincipalId> {
        let rights = self.rights();
        rights.user_in(rights.catalog.database(self.database.id).ok()?)
    }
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
}
