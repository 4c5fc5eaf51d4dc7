//! Where a client that has come to this process is served.

use std::sync::Arc;
use std::time::Duration;

use duologue_governor::Mutex;
use duologue_replica::{Contact, Leader, Replica};
use duologue_values::{ErrorKind, SqlError};
use tokio::time::{Instant, sleep};

use super::engine::Engine;

/// An election takes less. Most drivers do not try again after an error, so a client is kept waiting instead.
const ELECTION_PATIENCE: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(20);

/// A lone node has one engine for good. A member of a replica set has one for each time that it leads.
#[derive(Clone)]
pub struct Host {
    engine: Arc<Mutex<Option<Engine>>>,
    replica: Option<Replica>,
}

pub enum Venue {
    Here(Engine),
    /// At the member of this name.
    Elsewhere(String, Contact),
}

impl From<Engine> for Host {
    fn from(engine: Engine) -> Self {
        Self { engine: Arc::new(Mutex::new(Some(engine))), replica: None }
    }
}

impl From<Replica> for Host {
    fn from(replica: Replica) -> Self {
        Self { engine: Arc::default(), replica: Some(replica) }
    }
}

impl Host {
    pub fn replica(&self) -> Option<&Replica> {
        self.replica.as_ref()
    }

    /// Has clients served by this engine, until its kernel closes.
    pub fn seat(&self, engine: &Engine) {
        let seat = self.engine.clone();
        *seat.lock() = Some(engine.clone());
        engine.kernel().on_close(move || drop(std::mem::take(&mut *seat.lock())));
    }

    /// `None` while a set has no leader that serves.
    pub async fn venue_now(&self) -> Option<Venue> {
        let leader = match &self.replica {
            Some(replica) => replica.leader().await?,
            None => Leader::Here,
        };
        match leader {
            Leader::Here => self.engine.lock().clone().map(Venue::Here),
            Leader::Other { name, contact } => Some(Venue::Elsewhere(name, contact)),
        }
    }

    /// Waits for an election to end.
    pub async fn venue(&self) -> Result<Venue, SqlError> {
        let deadline = Instant::now() + ELECTION_PATIENCE;
        loop {
            match self.venue_now().await {
                Some(venue) => return Ok(venue),
                None if Instant::now() < deadline => sleep(RETRY).await,
                None => return Err(Self::no_leader()),
            }
        }
    }

    pub fn no_leader() -> SqlError {
        ErrorKind::NoLeader
            .with("The replica set has no leader at present. It needs a majority of its members. Try again.")
    }

    /// `flag` is the one that the leader was started with.
    pub fn out_of_reach(leader: &str, flag: &str) -> SqlError {
        ErrorKind::LeaderOutOfReach.with(format!(
            "The member {leader} leads the replica set, and listens only on its own machine. Start it with another {flag}."
        ))
    }
}
