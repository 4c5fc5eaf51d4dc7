//! The activated procedures that are running.

use std::collections::BTreeMap;

use duologue_broker::catalog::Activation;
use duologue_governor::Mutex;
use duologue_txn::{DatabaseId, ObjectId, PrincipalId};

#[derive(Default)]
pub(crate) struct Tasks {
    by_session: Mutex<BTreeMap<u16, RunningTask>>,
    started: Mutex<BTreeMap<DatabaseId, u64>>,
}

#[derive(Clone)]
pub(crate) struct RunningTask {
    pub session: u16,
    pub database: DatabaseId,
    pub queue: ObjectId,
    pub activation: Activation,
    pub user: Option<PrincipalId>,
}

impl Tasks {
    pub fn running(&self) -> Vec<RunningTask> {
        self.by_session.lock().values().cloned().collect()
    }

    /// Since the node began to serve.
    pub fn started_in(&self, database: DatabaseId) -> u64 {
        self.started.lock().get(&database).copied().unwrap_or(0)
    }

    /// The same for all databases, dropped ones too.
    pub fn started(&self) -> u64 {
        self.started.lock().values().sum()
    }

    pub fn add(&self, task: RunningTask) {
        *self.started.lock().entry(task.database).or_default() += 1;
        self.by_session.lock().insert(task.session, task);
    }

    pub fn remove(&self, session: u16) {
        self.by_session.lock().remove(&session);
    }
}
