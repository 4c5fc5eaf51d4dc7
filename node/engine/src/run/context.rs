//! What a running statement can reach.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Instant, SystemTime};

use duologue_broker::{Transaction, View};
use duologue_values::{ErrorKind, Result, SqlError, Value};

use super::{Allowance, Frame};
use crate::Output;
use crate::expr::Subqueries;
use crate::program::Slot;
use crate::session::State;
use crate::statement::Bound;

/// Lasts for one run of one statement. A cancel drops it at any `await`; the interpreter then undoes the writes.
pub(crate) struct Context<'a> {
    pub session: &'a mut State,
    pub frame: &'a mut Frame,
    pub out: &'a mut dyn Output,
    pub subqueries: Subqueries,
    /// What each call of `RAND()` has given.
    pub draws: RefCell<BTreeMap<i64, f64>>,
    bound: &'a Bound,
    view: Option<Box<View>>,
    buffered: Option<Rc<Cell<usize>>>,
    now: OnceCell<SystemTime>,
}

impl<'a> Context<'a> {
    pub(super) fn new(session: &'a mut State, frame: &'a mut Frame, out: &'a mut dyn Output, bound: &'a Bound) -> Self {
        let (subqueries, view, buffered, now) = Default::default();
        Self { session, frame, out, subqueries, draws: RefCell::default(), bound, view, buffered, now }
    }

    /// A context for part of the statement that reads another frame's variables.
    pub fn in_frame<'b>(&'b mut self, frame: &'b mut Frame) -> Context<'b> {
        Context::new(self.session, frame, self.out, self.bound)
    }

    /// The transaction to write in: the open one, or one that commits when the statement ends. If the statement
    /// fails, what it wrote is undone.
    pub fn transaction(&mut self) -> &mut Transaction {
        self.session.mark_statement_start();
        self.session.transaction()
    }

    /// The snapshot that all of the statement reads, taken when it first reads.
    pub fn view(&mut self) -> &View {
        self.view.get_or_insert_with(|| Box::new(self.session.transaction().view()))
    }

    /// Lets the statement read everything again, from a new snapshot. It must not have written yet.
    pub fn forget_reads(&mut self) {
        (self.view, self.subqueries) = Default::default();
    }

    /// Whether the plan still fits the catalog. Ask after waiting for a lock on an object, and if it does not, end
    /// with [`Completion::Rebind`](crate::statement::Completion::Rebind) before writing anything.
    pub fn plan_is_current(&self) -> bool {
        self.bound.is_current(self.session)
    }

    /// For a statement that has waited, during which a right may have been taken away.
    pub fn authorize_again(&self) -> Result<()> {
        self.authorize(&self.bound.needs)
    }

    /// The time, which stands still during a statement.
    pub fn now(&self) -> SystemTime {
        *self.now.get_or_init(|| self.session.engine.broker().store().clock().now())
    }

    /// `value` must have the variable's type.
    pub fn set_variable(&mut self, slot: Slot, value: Value) {
        self.frame.variables[slot.0] = value;
    }

    pub fn allowance(&mut self) -> Allowance {
        Allowance::new(Rc::clone(self.buffered.get_or_insert_default()))
    }

    /// Sends the client what is buffered for it.
    pub async fn flush(&mut self) -> Result<()> {
        (self.session.owes_flush, self.session.has_news) = (false, false);
        self.session.pace.oldest_message = None;
        if self.out.flush().await.is_err() {
            self.session.canceller.cancel();
            return Err(ErrorKind::ClientGone.with("The client has gone."));
        }
        Ok(())
    }

    /// Gives the client a report of severity 10 or less.
    pub fn message(&mut self, message: SqlError) {
        self.session.has_news = true;
        self.session.pace.oldest_message.get_or_insert_with(Instant::now);
        self.out.message(&self.frame.locate(message));
    }

    /// Called for each statement and each row. Now and then it lets other sessions run, or waits for a slow client.
    #[inline]
    pub async fn pause(&mut self) -> Result<()> {
        if self.session.owes_flush || self.out.is_full() {
            self.flush().await?;
        }
        if self.session.pace.is_due() {
            if self.session.pace.message_is_overdue() {
                self.flush().await?;
            }
            Box::pin(self.session.engine.give_way()).await;
        }
        Ok(())
    }
}
