//! What all sessions of a node share.

use std::sync::Arc;

use duologue_broker::Broker;
use duologue_broker::catalog::Database;
use duologue_values::{ErrorKind, Result};

use crate::activation::{self, Tasks};
use crate::database::{Settings, UserAccess};
use crate::messaging::Numbered;
use crate::program::ProgramCache;
use crate::security::Logins;
use crate::session::{CurrentDatabase, Roster, Session};
use crate::table::Abandoned;

/// `@@VERSION`
pub const VERSION: &str = concat!("Duologue ", env!("CARGO_PKG_VERSION"));

/// Opens sessions. Clones are cheap and refer to the same engine.
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    broker: Broker,
    programs: ProgramCache,
    logins: Logins,
    abandoned_tables: Abandoned,
    roster: Arc<Roster>,
    tasks: Tasks,
    /// The line in which sessions that have used up their time slice wait, so that only one runs in each turn of the loop.
    long_runners: tokio::sync::Mutex<()>,
}

impl Engine {
    /// Activated procedures run on the current arbiter, and start at once if their queues have messages.
    pub fn open(broker: Broker) -> Self {
        let abandoned_tables = Abandoned::at_start(broker.clone());
        let engine = Self(Arc::new(Shared {
            abandoned_tables,
            broker,
            programs: ProgramCache::new(),
            logins: Logins::new(),
            roster: Arc::default(),
            tasks: Tasks::default(),
            long_runners: Default::default(),
        }));
        activation::serve(&engine);
        engine
    }

    pub fn broker(&self) -> &Broker {
        &self.0.broker
    }

    /// Waits until all that has been committed so far is on disk. Await it before anything that a session gave leaves
    /// the process.
    ///
    /// If the log has failed this never ends, since nothing may leave any more; the node sees the failure and stops.
    pub async fn settled(&self) {
        self.broker().store().settled().await;
    }

    /// Until it has one, nobody can log in.
    pub fn has_sa_password(&self) -> bool {
        self.0.logins.has_password(self.broker(), "sa")
    }

    /// Stores the password's hash, in place of any other, and waits until that is on disk.
    pub async fn set_sa_password(&self, password: &str) -> Result<()> {
        self.0.logins.set_password(self.broker(), "sa", password).await?;
        self.settled().await;
        Ok(())
    }

    /// Opens a session for a client that proves who it is, in `database` or else in `master`.
    pub async fn login(&self, user: &str, password: &str, database: Option<&str>) -> Result<Session> {
        self.0.logins.verify(self.broker(), user, password).await?;
        self.session(database.filter(|name| !name.is_empty()).unwrap_or("master"))
    }

    /// Opens a session as `sa` in `master`, for a caller that owns the data directory.
    pub fn trusted_session(&self) -> Result<Session> {
        self.session("master")
    }

    fn session(&self, database: &str) -> Result<Session> {
        let database = CurrentDatabase::named(&self.broker().catalog(), database).map_err(|_| {
            ErrorKind::CannotOpenDatabase
                .with(format!("The login asks for the database '{database}', which does not exist."))
        })?;
        crate::database::check_entry(self.broker().catalog().database(database.id).numbered()?, &self.0.roster, None)?;
        Ok(Session::new(self.clone(), self.0.roster.join(database.id)?, database))
    }

    /// For an activated procedure. It must not take the one place in a database that an operator has cleared.
    pub(crate) fn task_session(&self, database: &Database) -> Result<Session> {
        if Settings::of(database)?.user_access == UserAccess::Single {
            return Err(
                ErrorKind::DatabaseHasItsUser.with("Activation waits while the database is set to SINGLE_USER.")
            );
        }
        self.session(&database.name)
    }

    /// Lets all other tasks run. However many sessions spin, a short request waits for one slice at each of its steps.
    pub(crate) async fn give_way(&self) {
        let _turn = self.0.long_runners.lock().await;
        tokio::task::yield_now().await;
    }

    pub(crate) fn tasks(&self) -> &Tasks {
        &self.0.tasks
    }

    pub(crate) fn roster(&self) -> &Roster {
        &self.0.roster
    }

    pub(crate) fn abandoned_tables(&self) -> &Abandoned {
        &self.0.abandoned_tables
    }

    pub(crate) fn programs(&self) -> &ProgramCache {
        &self.0.programs
    }
}
