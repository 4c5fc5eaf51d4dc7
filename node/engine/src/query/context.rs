//! What a running statement can reach.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use duologue_broker::{Inspector, Transaction};
use duologue_governor::check;
use duologue_txn::{DatabaseId, ObjectId, SchemaId, View};
use duologue_values::{ErrorKind, Result, SqlError, Value};

use super::expr::subquery::Subqueries;
use super::resolver::Resolver;
use super::routines::Routines;
use crate::catalog::need::{Need, Needs, Right};
use crate::catalog::variables::Slot;
use crate::output::{ClientGone, Output};
use crate::state::State;
use crate::state::frame::Frame;
use crate::state::presence::Activity;
use crate::state::temporaries::TemporaryUse;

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
    pub routines: &'a dyn Routines,
    /// For a statement that binds as it runs.
    pub resolver: &'static dyn Resolver,
    pub subqueries: Subqueries,
    /// What each call of `RAND()` has given.
    pub draws: RefCell<BTreeMap<i64, f64>>,
    /// What each sequence has given for the row at hand.
    pub sequence_values: RefCell<BTreeMap<(DatabaseId, ObjectId), SharedValue>>,
    plan: &'a PlanFacts,
    view: Option<Box<View>>,
    now: OnceCell<SystemTime>,
}

/// With the mentions that have had it.
type SharedValue = (Value, BTreeSet<i32>);

/// What a running statement may ask about its own plan.
pub(crate) struct PlanFacts {
    pub needs: Needs,
    /// The current database and the catalog's version, if the plan depends on them.
    pub basis: Option<(DatabaseId, u64)>,
    /// Likewise the user's default schema.
    pub default_schema: Option<SchemaId>,
    pub temporaries: Vec<TemporaryUse>,
    /// The setting of NO_BROWSETABLE that it was made under.
    pub is_browsing: bool,
    pub changes_rows: bool,
    /// Whether it writes in the transaction, which a table variable is outside.
    pub writes: bool,
}

impl PlanFacts {
    pub fn is_current(&self, session: &State) -> bool {
        self.basis.is_none_or(|basis| basis == (session.database.id, session.catalog().version()))
            && self.default_schema.is_none_or(|schema| schema == session.default_schema())
            && self.is_browsing == session.options.is_browsing
            && self.temporaries.iter().all(|table| table.holds(session))
    }
}

impl<'a> Context<'a> {
    pub fn new(
        session: &'a mut State,
        frame: &'a mut Frame,
        out: &'a mut dyn Output,
        routines: &'a dyn Routines,
        resolver: &'static dyn Resolver,
        plan: &'a PlanFacts,
    ) -> Self {
        let (subqueries, draws, sequence_values, view, now) = Default::default();
        Self { session, frame, out, routines, resolver, subqueries, draws, sequence_values, plan, view, now }
    }

    /// A context for part of the statement that reads another frame's variables.
    pub fn in_frame<'b>(&'b mut self, frame: &'b mut Frame) -> Context<'b> {
        Context::new(self.session, frame, self.out, self.routines, self.resolver, self.plan)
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

    /// Reads the broker's state from the statement's snapshot.
    pub fn inspect(&mut self, database: DatabaseId) -> Inspector {
        let view = self.view().clone();
        self.session.transaction().inspect_in(view, database)
    }

    /// Lets the statement read everything again, from a new snapshot. It must not have written yet.
    pub fn forget_reads(&mut self) {
        (self.view, self.subqueries) = Default::default();
    }

    /// Whether the plan still fits the catalog. Ask after waiting for a lock on an object, and if it does not, end
    /// with `Completion::Rebind` before writing anything.
    pub fn plan_is_current(&self) -> bool {
        self.plan.is_current(self.session)
    }

    pub fn changes_rows(&self) -> bool {
        self.plan.changes_rows
    }

    /// Whether it changes the rows of a table that is no variable.
    pub fn changes_stored_rows(&self) -> bool {
        self.plan.writes && self.changes_rows()
    }

    pub fn authorize(&self, needs: &[Need]) -> Result<()> {
        self.session.authorize(needs, self.frame.link())
    }

    /// For what is only known as the statement runs.
    pub fn demand(&self, database: DatabaseId, right: Right, name: &Arc<str>) -> Result<()> {
        self.authorize(&[Need { database, right, name: name.clone() }])
    }

    /// For a statement that has waited, during which a right may have been taken away.
    pub fn authorize_again(&self) -> Result<()> {
        self.authorize(&self.plan.needs)
    }

    /// The time, which stands still during a statement.
    pub fn now(&self) -> SystemTime {
        *self.now.get_or_init(|| self.session.node.broker().store().clock().now())
    }

    /// `value` must have the variable's type.
    pub fn set_variable(&mut self, slot: Slot, value: Value) {
        self.frame.variables[slot.0] = value;
    }

    /// Sends the client what is buffered for it.
    pub async fn flush(&mut self) -> Result<()> {
        (self.session.owes_flush, self.session.has_news, self.session.oldest_message) = (false, false, None);
        let (store, mut flushing) = (self.session.node.broker().store(), self.out.flush());
        let (mut pinned, activity) = (None, self.session.id.presence().activity());
        let flushed = loop {
            if let Ok(flushed) = tokio::time::timeout(STALL_INTERVAL, &mut flushing).await {
                break flushed;
            }
            if self.session.id.presence().activity() != Activity::AwaitingClient {
                self.session.show(Activity::AwaitingClient);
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
        if self.session.id.presence().activity() != activity {
            self.session.show(activity);
        }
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
