//! What all sessions of a node share.

use std::sync::Arc;

use duologue_broker::Broker;
use duologue_values::{ErrorKind, Result};
use parking_lot::Mutex;

use crate::program::ProgramCache;
use crate::security::Logins;
use crate::session::{CurrentDatabase, Session};

/// `@@VERSION`
pub const VERSION: &str = concat!("Duologue ", env!("CARGO_PKG_VERSION"));

const MAX_SESSIONS: u16 = 10_000;

/// Tools take the numbers up to 50 for those of the server's own tasks.
const FIRST_SESSION_ID: u16 = 51;

/// Opens sessions. Clones are cheap and refer to the same engine.
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    broker: Broker,
    programs: ProgramCache,
    logins: Logins,
    free_ids: Arc<Mutex<FreeIds>>,
}

impl Engine {
    pub fn open(broker: Broker) -> Self {
        Self(Arc::new(Shared {
            broker,
            programs: ProgramCache::new(),
            logins: Logins::new(),
            free_ids: Arc::default(),
        }))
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
        Ok(Session::new(self.clone(), SessionId::take(&self.0.free_ids)?, database))
    }

    pub(crate) fn programs(&self) -> &ProgramCache {
        &self.0.programs
    }
}

#[derive(Default)]
struct FreeIds {
    returned: Vec<u16>,
    issued: u16,
}

/// A session's number, which is free again once this is dropped.
pub(crate) struct SessionId {
    number: u16,
    free_ids: Arc<Mutex<FreeIds>>,
}

impl SessionId {
    fn take(free_ids: &Arc<Mutex<FreeIds>>) -> Result<Self> {
        let mut free = free_ids.lock();
        let number = match free.returned.pop() {
            Some(number) => number,
            None if free.issued < MAX_SESSIONS => {
                free.issued += 1;
                FIRST_SESSION_ID + free.issued - 1
            }
            None => {
                return Err(
                    ErrorKind::TooManyConnections.with(format!("The node has its limit of {MAX_SESSIONS} sessions."))
                );
            }
        };
        Ok(Self { number, free_ids: Arc::clone(free_ids) })
    }

    pub fn number(&self) -> u16 {
        self.number
    }
}

impl Drop for SessionId {
    fn drop(&mut self) {
        self.free_ids.lock().returned.push(self.number);
    }
}
