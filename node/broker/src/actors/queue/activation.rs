//! The Queue actor's side of activation: it feeds the [`Monitor`](super::monitor::Monitor) and carries out its advice.

use std::sync::Arc;

use actix::{Addr, AsyncContext, Context};
use duologue_store::Batch;
use duologue_txn::fatal::Result;
use duologue_txn::{DatabaseId, ObjectId, record};

use super::monitor::{Advice, Backlog, Readers};
use super::{Queue, Request};
use crate::actors::Chore;
use crate::catalog::{Activation, Object};
use crate::records::{ActivationError, keys};

/// The order to run a queue's procedure once. The queue counts the reader as running until this is dropped.
pub struct ActivationTask {
    pub database: DatabaseId,
    pub queue: ObjectId,
    pub activation: Activation,
    actor: Addr<Queue>,
    has_run: bool,
    has_failed: bool,
    /// The queue's count of received messages when it gave the order.
    received_before: u64,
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

    /// For an error that the procedure has caught. It counts as a failure only if it keeps messages from being received.
    pub fn report_caught(&self, text: &str) {
        self.actor.do_send(Request::ProcedureCaught(text.into()));
    }
}

impl Drop for ActivationTask {
    fn drop(&mut self) {
        let Self { has_run, has_failed, received_before, .. } = *self;
        self.actor.do_send(Request::ProcedureEnded { has_run, has_failed, received_before });
    }
}

impl Queue {
    /// The queue's catalog entry, if it has a monitor.
    pub(super) fn monitored_entry(&self) -> Option<Arc<Object>> {
        let catalog = self.node.catalog();
        let database = catalog.database(self.database).ok().filter(|database| database.options.is_broker_enabled)?;
        database
            .object(self.id)
            .filter(|queue| queue.definition.as_queue().is_some_and(|options| options.is_monitored()))
            .cloned()
    }

    pub(super) fn follow_activation(&mut self) {
        let entry = self.monitored_entry();
        if entry.as_ref().map(Arc::as_ptr) != self.monitored.as_ref().map(Arc::as_ptr) {
            self.monitor.reset();
        }
        self.monitored = entry;
    }

    pub(super) fn look(&mut self, context: &mut Context<Self>) {
        let Some(options) = self.monitored.as_ref().and_then(|queue| queue.definition.as_queue()) else { return };
        if self.is_stopping {
            return;
        }
        let (activation, now) = (&options.activation, self.node.now());
        let readers =
            if activation.is_enabled { Readers::Procedure { most: activation.max_readers } } else { Readers::External };
        match self.monitor.look(readers, self.line.backlog(), now) {
            Advice::Rest => {}
            Advice::Activate if readers == Readers::External => {
                self.node.order(Chore::PostActivationEvent((self.database, self.id)));
            }
            Advice::Activate => {
                let (database, queue, activation) = (self.database, self.id, activation.clone());
                drop(self.node.activation_orders.send(ActivationTask {
                    database,
                    queue,
                    activation,
                    actor: context.address(),
                    has_run: false,
                    has_failed: false,
                    received_before: self.activity.messages_received,
                }));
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

    /// The line does not show what the procedure has received and may yet roll back, but the count does.
    pub(super) fn procedure_caught(&mut self, text: Arc<str>) -> Result<()> {
        let catalog = self.node.catalog();
        let Ok(database) = catalog.database(self.database) else { return Ok(()) };
        if self.node.ready_messages(database, self.id)? > 0 {
            let stall = self.catches.caught(text, self.node.now());
            self.note_stall(stall);
        }
        Ok(())
    }

    pub(super) fn procedure_ended(&mut self, has_run: bool, has_failed: bool, received_before: u64) {
        let is_fruitless = self.activity.messages_received == received_before && self.line.backlog() != Backlog::Empty;
        let stall = self.catches.procedure_ended(is_fruitless && !has_failed);
        self.note_stall(stall);
        self.activity.is_activation_failing = has_failed;
        self.monitor.procedure_ended(has_run, has_failed, self.node.now());
    }

    fn note_stall(&mut self, stall: Option<Arc<str>>) {
        let Some(text) = stall else { return };
        let (database, queue) = (self.database.0, self.id.0);
        tracing::warn!(database, queue, ?text, "an activated procedure caught an error, and received nothing");
        self.note_failure(text);
    }

    pub(super) fn note_failure(&mut self, text: Arc<str>) {
        self.activity.activation_failures += 1;
        if self.options().is_some() {
            let (mut batch, error) = (Batch::new(), ActivationError { text, time: self.node.now() });
            batch.put(keys::activation_error(self.database, self.id), record::encode(&error));
            self.node.kernel.stop_if(self.node.kernel.commit(batch).map(drop));
        }
    }
}
