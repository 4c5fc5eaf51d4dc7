//! What a running statement can reach.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use duologue_broker::Transaction;
use duologue_governor::check;
use duologue_txn::View;
use duologue_values::{ErrorKind, Result, SqlError, Value};

use super::Frame;
use crate::expr::Subqueries;
use crate::output::{ClientGone, Output};
use crate::program::Slot;
use crate::session::State;
use crate::statement::Bound;

/// How long a message may stay buffered while its batch works on. Sending waits for the disk, which a short batch
/// should do only once.
const MESSAGE_DELAY: Duration = Duration::from_millis(50);

/// How often a statement whose client is not reading looks at what its snapshot costs.
const STALL_INTERVAL: Duration = Duration::from_millis(500);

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
    now: OnceCell<SystemTime>,
}

impl<'a> Context<'a> {
    pub(super) fn new(session: &'a mut State, frame: &'a mut Frame, out: &'a mut dyn Output, bound: &'a Bound) -> Self {
        let (subqueries, view, now) = Default::default();
        Self { session, frame, out, subqueries, draws: RefCell::default(), bound, view, now }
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

    pub fn changes_rows(&self) -> bool {
        self.bound.plan.changes_rows()
    }

    /// Whether it changes the rows of a table that is no variable.
    pub fn changes_stored_rows(&self) -> bool {
        self.bound.writes && self.changes_rows()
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

    /// Sends the client what is buffered for it.
    pub async fn flush(&mut self) -> Result<()> {
        (self.session.owes_flush, self.session.has_news, self.session.oldest_message) = (false, false, None);
        let (store, mut flushing) = (self.session.engine.broker().store(), self.out.flush());
        let mut pinned = None;
        let flushed = loop {
            if let Ok(flushed) = tokio::time::timeout(STALL_INTERVAL, &mut flushing).await {
                break flushed;
            }
            pinned = pinned.or_else(|| match &self.view {
                Some(view) => Some(view.snapshot().clone()),
                // It stands for the older ones of the statements further out.
                None => self.session.is_inside_statement().then(|| store.snapshot()),
            });
            if pinned.as_ref().is_some_and(|snapshot| store.is_burdened_by(snapshot)) {
                let message = "The client has stopped reading, and the statement's snapshot kept too much old data.";
                return Err(ErrorKind::SnapshotGivenUp.with(message));
            }
        };
        flushed.map_err(|ClientGone| {
            self.session.canceller.cancel();
            ErrorKind::ClientGone.with("The client has gone.")
        })
    }

    /// Gives the client a report of severity 10 or less.
    pub fn message(&mut self, message: SqlError) {
        self.session.has_news = true;
        self.session.oldest_message.get_or_insert_with(Instant::now);
        self.out.message(&self.frame.locate(message));
    }

    /// Called for each statement and each row. Now and then it lets other sessions run, or waits for a slow client.
    #[inline]
    pub async fn pause(&mut self) -> Result<()> {
        let is_overdue = |arose: Instant| arose.elapsed() >= MESSAGE_DELAY;
        if self.session.owes_flush || self.out.is_full() || self.session.oldest_message.is_some_and(is_overdue) {
            Box::pin(self.flush()).await?;
        }
        Ok(check()?)
    }
}
