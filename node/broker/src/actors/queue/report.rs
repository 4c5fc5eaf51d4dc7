//! What the Queue actor tells of itself.

use std::sync::Arc;

use duologue_txn::fatal::Result;
use duologue_txn::{DatabaseId, ObjectId, Timestamp};

use super::monitor::Backlog;
use super::{MonitorState, Queue};
use crate::ids::GroupId;

/// What the queue's actor knows. Totals count from the start of the node.
#[derive(Default)]
pub struct QueueActivity {
    pub waiting_readers: usize,
    pub active_readers: u16,
    pub parked_groups: usize,
    pub resting_groups: usize,
    pub messages_received: u64,
    pub activation_failures: u64,
    /// The latest run of the procedure has left an error uncaught, or has caught one that keeps it from receiving.
    pub is_activation_failing: bool,
    /// The last that a running procedure has caught, if no receive has been committed since.
    pub caught_error: Option<Arc<str>>,
    /// When a receive was last committed.
    pub last_commit: Timestamp,
    /// When a reader was called, if none has received since.
    pub ignored_since: Option<Timestamp>,
    /// Known only if it has a monitor.
    pub last_received: Timestamp,
    /// Any reader would get a message now.
    pub has_free_group: bool,
    /// One of them has the oldest message.
    pub(crate) oldest_groups: Vec<GroupId>,
}

/// A row of `sys.dm_broker_queue_monitors`.
pub struct MonitorReport {
    pub database: DatabaseId,
    pub queue: ObjectId,
    pub state: MonitorState,
    pub last_empty: Option<Timestamp>,
    pub last_activated: Option<Timestamp>,
    pub waiting_readers: usize,
}

impl Queue {
    pub(super) fn report_activity(&self) -> Result<QueueActivity> {
        Ok(QueueActivity {
            waiting_readers: self.line.waiting_readers(),
            active_readers: self.monitor.running(),
            parked_groups: self.line.parked_groups() - self.rests.len(),
            resting_groups: self.rests.len(),
            oldest_groups: self.oldest_shelved()?.into_iter().chain(self.line.oldest()).collect(),
            ignored_since: self.monitor.ignored_since(),
            last_received: self.monitor.last_received,
            has_free_group: self.line.backlog() == Backlog::Ready,
            is_activation_failing: self.activity.is_activation_failing || self.catches.is_stalling(),
            caught_error: self.catches.last(),
            ..self.activity
        })
    }

    pub(super) fn report(&self) -> MonitorReport {
        MonitorReport {
            database: self.database,
            queue: self.id,
            state: self.monitor.state,
            last_empty: self.monitor.last_empty,
            last_activated: self.monitor.last_activated,
            waiting_readers: self.line.waiting_readers(),
        }
    }
}
