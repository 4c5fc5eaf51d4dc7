//! Opens sessions, and keeps the programs that they share.

use std::net::IpAddr;
use std::sync::Arc;

use duologue_broker::{Broker, Inquiry};
use duologue_replica::Replica;
use duologue_txn::catalog::{Login, LoginKind, UserAccess};
use duologue_txn::{DatabaseId, Kernel, PrincipalId};
use duologue_values::{ErrorKind, Result};

use super::history::History;
use super::idempotency::LastSweep;
use super::program::cache::ProgramCache;
use super::{activation, token, traces};
use crate::catalog::errors::Numbered;
use crate::catalog::rights::{Actor, Rights};
use crate::catalog::{Catalog, Database};
use crate::session::Session;
use crate::state::CurrentDatabase;
use crate::state::authorize::check_entry;
use crate::state::identity::Identity;
use crate::state::node::NodeState;
use crate::system::{cluster, diagnose};

/// Opens sessions. Clones are cheap and refer to the same engine.
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    node: Arc<NodeState>,
    programs: ProgramCache,
    last_sweep: LastSweep,
    history: History,
}

impl Engine {
    /// Activated procedures run on their queues' arbiters, and start at once if their queues have messages.
    pub(crate) fn open(broker: Broker, replica: Option<Replica>) -> Self {
        let node = Arc::new(NodeState::new(broker, replica));
        node.kernel().spawn(answer_inquiries(node.clone()));
        node.kernel().spawn(traces::report_blocking(node.clone()));
        let engine = Self(Arc::new(Shared {
            node,
            programs: ProgramCache::new(),
            last_sweep: LastSweep::default(),
            history: History::default(),
        }));
        activation::serve(&engine);
        engine
    }

    pub fn broker(&self) -> &Broker {
        self.0.node.broker()
    }

    pub fn kernel(&self) -> &Arc<Kernel> {
        self.0.node.kernel()
    }

    /// The latest committed one.
    pub(crate) fn catalog(&self) -> Arc<Catalog> {
        self.0.node.catalog()
    }

    /// Waits until all that has been committed so far is on disk. Await it before anything that a session gave leaves
    /// the process.
    ///
    /// If the log has failed or the member's reign is over, this never ends, since nothing may leave any more.
    pub async fn settled(&self) {
        self.broker().store().settled().await;
    }

    /// Until it has one, nobody can log in.
    pub fn has_sa_password(&self) -> bool {
        self.catalog().master().logins.get(PrincipalId::SA).is_some_and(|sa| sa.kind.hash().is_some())
    }

    /// Stores the password's hash in place of any other, enables the login, and waits until that is on disk.
    pub async fn set_sa_password(&self, password: &str) -> Result<()> {
        let (hash, mut transaction) = (self.0.node.logins.hash(password).await?, self.broker().begin());
        let change = |sa: &mut Login| {
            (sa.kind, sa.is_disabled) = (LoginKind::password(Some(hash), sa.kind.checks_policy()), false);
        };
        transaction.alter_entry(DatabaseId::MASTER, "sa", change).await.numbered()?;
        transaction.commit().await.numbered()?;
        self.settled().await;
        Ok(())
    }

    /// Opens a session for a client that proves who it is, in `database` or else in its login's default one.
    pub async fn login(&self, user: &str, password: &str, database: Option<&str>, client: IpAddr) -> Result<Session> {
        self.session_of(self.0.node.logins.verify(&self.catalog(), user, password, database, client).await?, database)
    }

    pub fn login_with_token(&self, token: &str, database: Option<&str>) -> Result<Session> {
        self.session_of(Actor::Login(token::login_of(self, token)?.id), database)
    }

    fn session_of(&self, actor: Actor, database: Option<&str>) -> Result<Session> {
        let rights = Rights::of(self.catalog(), actor);
        let usual = rights.login().map_or("", |login| &login.default_database);
        self.session(Identity::new(actor, actor), database.filter(|name| !name.is_empty()).unwrap_or(usual))
    }

    /// Opens a session as `sa` in `master`, for a caller that owns the data directory.
    pub fn trusted_session(&self) -> Result<Session> {
        self.session(Identity::new(Actor::SA, Actor::SA), "master")
    }

    fn session(&self, identity: Identity, name: &str) -> Result<Session> {
        let rights = Rights::of(self.catalog(), identity.actor());
        let shut = || {
            ErrorKind::CannotOpenDatabase
                .with(format!("The database '{name:.128}' does not exist, or the login may not enter it."))
        };
        let database = rights.catalog.database_named(name).ok_or_else(shut)?;
        check_entry(database, &rights, &self.0.node.roster, None)
            .map_err(|error| if error.is(ErrorKind::DatabaseAccessDenied) { shut() } else { error })?;
        let id = self.0.node.roster.join(identity.original, database.id)?;
        Ok(Session::new(self.clone(), id, identity, CurrentDatabase { id: database.id, name: database.name.clone() }))
    }

    /// For an activated procedure. It must not take the one place in a database that an operator has cleared.
    pub(crate) fn task_session(&self, database: &Database, actor: Actor) -> Result<Session> {
        if database.security.user_access == UserAccess::Single {
            return Err(
                ErrorKind::DatabaseHasItsUser.with("Activation waits while the database is set to SINGLE_USER.")
            );
        }
        self.session(Identity::new(Actor::SA, actor), &database.name)
    }

    pub(crate) fn node(&self) -> &Arc<NodeState> {
        &self.0.node
    }

    pub(crate) fn last_sweep(&self) -> &LastSweep {
        &self.0.last_sweep
    }

    pub(crate) fn samples(&self) -> &History {
        &self.0.history
    }

    pub(crate) fn programs(&self) -> &ProgramCache {
        &self.0.programs
    }
}

/// Of the other nodes of the cluster. One that cannot be read gets an empty answer.
async fn answer_inquiries(node: Arc<NodeState>) {
    let Some(mut inquiries) = node.broker().inquiries() else { return };
    while let Some(Inquiry { from, question, answer }) = inquiries.recv().await {
        let asked = node.clone();
        node.kernel().spawn(async move {
            let found = if question == cluster::QUESTION {
                cluster::answer(&asked).await
            } else {
                diagnose::answer(asked, from, &question).await
            };
            drop(answer.send(found.unwrap_or_default()));
        });
    }
}
