//! The Queue actor's side of activation: it feeds the [`Monitor`](super::monitor::Monitor) and carries out its advice.

use std::sync::Arc;

use actix::{Addr, AsyncContext, Context};
use duologue_store::Batch;

use super::monitor::{Advice, MonitorState, Readers};
use super::{Queue, Request};
use crate::catalog::{Activation, Object, QueueEvent};
use crate::fatal::Result;
use crate::health::ActivationError;
use crate::node::{Node, Pending};
use crate::{DatabaseId, ObjectId, Timestamp, Transaction, keys, record};

/// The order to run a queue's procedure once. The queue counts the reader as running until this is dropped.
pub struct ActivationTask {
    pub database: DatabaseId,
    pub queue: ObjectId,
    pub activation: Activation,
    actor: Addr<Queue>,
    has_run: bool,
    has_failed: bool,
}

impl ActivationTask {
    /// Without this, the queue takes it that the procedure could not be started, and tries again later.
    pub fn mark_started(&mut self) {
        self.has_run = true;
    }

    /// For an error that the procedure has left uncaught, or that kept it from starting.
    pub fn report_failure(&mut self, text: &str) {
        self.has_failed = true;
        self.actor.do_send(Request::ProcedureFailed(text.into()));
    }
}

impl Drop for ActivationTask {
    fn drop(&mut self) {
        self.actor.do_send(Request::ProcedureEnded { has_run: self.has_run, has_failed: self.has_failed });
    }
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
    /// The queue's catalog entry, if it has a monitor.
    pub(super) fn monitored_entry(&self) -> Option<Arc<Object>> {
        let catalog = self.node.catalog();
        let database = catalog.database(self.database).ok().filter(|database| database.options.is_broker_enabled)?;
        database.object(self.id).filter(|queue| queue.as_queue().is_some_and(|options| options.is_monitored())).cloned()
    }

    pub(super) fn follow_activation(&mut self) {
        let entry = self.monitored_entry();
        if entry.as_ref().map(Arc::as_ptr) != self.monitored.as_ref().map(Arc::as_ptr) {
            self.monitor.reset();
        }
        self.monitored = entry;
    }

    pub(super) fn look(&mut self, context: &mut Context<Self>) {
        let Some(options) = self.monitored.as_ref().and_then(|queue| queue.as_queue()) else { return };
        if self.is_stopping || self.node.is_closed() {
            return;
        }
        let (activation, now) = (&options.activation, self.node.now());
        let readers =
            if activation.is_enabled { Readers::Procedure { most: activation.max_readers } } else { Readers::External };
        match self.monitor.look(readers, self.line.backlog(), now) {
            Advice::Rest => {}
            Advice::Activate if readers == Readers::External => {
                self.node.spawn(post_activation(self.node.clone(), self.database, self.id));
            }
            Advice::Activate => {
                let (database, queue, activation) = (self.database, self.id, activation.clone());
                self.node.order_task(ActivationTask {
                    database,
                    queue,
                    activation,
                    actor: context.address(),
                    has_run: false,
                    has_failed: false,
                });
            }
            Advice::LookAgainAt(due) if self.alarm.is_none_or(|(set_for, _)| due < set_for) => {
                let handle = context.run_later(due.since(now), |queue, context| {
                    queue.alarm = None;
                    queue.look(context);
                });
                self.alarm.replace((due, handle)).map(|(_, old)| context.cancel_future(old));
            }
            Advice::LookAgainAt(_) => {}
        }
    }

    pub(super) fn note_failure(&mut self, text: Arc<str>) {
        self.activity.activation_failures += 1;
        self.activity.is_activation_failing = true;
        if self.options().is_some() {
            let (mut batch, error) = (Batch::new(), ActivationError { text, time: self.node.now() });
            batch.put(keys::activation_error(self.database, self.id), record::encode(&error));
            self.node.stop_if(self.node.commit(batch).map(drop));
        }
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

async fn post_activation(node: Arc<Node>, database: DatabaseId, queue: ObjectId) -> Result<()> {
    let post =
        async |transaction: &mut Transaction| transaction.post_event(database, queue, QueueEvent::Activation).await;
    node.chore("posting a QUEUE_ACTIVATION event", &mut Pending::default(), post).await.map(drop)
}
