//! The activated procedures that are running.

use std::collections::BTreeMap;

use duologue_broker::catalog::Activation;
use duologue_governor::Mutex;
use duologue_txn::{DatabaseId, ObjectId, PrincipalId};

/// By session.
#[derive(Default)]
pub(crate) struct Tasks(Mutex<BTreeMap<u16, RunningTask>>);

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
        self.0.lock().values().cloned().collect()
    }

    pub fn add(&self, task: RunningTask) {
        self.0.lock().insert(task.session, task);
    }

    pub fn remove(&self, session: u16) {
        self.0.lock().remove(&session);
    }
}
