//! What a session keeps between statements, and what all sessions of a node share. It is data with its rules: nothing
//! here binds or runs T-SQL.
//!
//! Start at [`State`]. A `frame` is one running batch or call.

pub(crate) mod application_locks;
pub(crate) mod authorize;
pub(crate) mod cancel;
pub(crate) mod client;
pub(crate) mod cursor_rows;
pub(crate) mod cursors;
pub(crate) mod documents;
pub(crate) mod error_log;
pub(crate) mod firing;
pub(crate) mod frame;
pub(crate) mod identity;
pub(crate) mod identity_values;
pub(crate) mod language;
pub(crate) mod logins;
pub(crate) mod node;
pub(crate) mod options;
pub(crate) mod presence;
pub(crate) mod random;
pub(crate) mod roster;
pub(crate) mod table_id;
pub(crate) mod tasks;
pub(crate) mod temporaries;
mod throttle;
pub(crate) mod transaction;
pub(crate) mod variable_rows;
mod xml_cache;

use std::cell::Cell;
use std::sync::Arc;
use std::time::Instant;

use application_locks::ApplicationLocks;
use authorize::check_entry;
use cancel::Canceller;
use client::ClientContext;
use cursors::Cursors;
use documents::PreparedDocuments;
use duologue_broker::{Broker, Encoding, TraceParent, Transaction};
use duologue_governor::Interrupt;
use duologue_txn::{DatabaseId, ObjectId, SchemaId};
use duologue_values::{Calendar, Result, SqlError};
use identity::Identity;
use identity_values::Identities;
use node::NodeState;
use options::Options;
use presence::Activity;
use random::Generator;
use roster::SessionId;
use temporaries::Temporaries;
use transaction::Transactions;

use crate::catalog::errors::Numbered;
use crate::catalog::rights::Actor;
use crate::catalog::{Catalog, names};
use crate::output::Output;
use crate::request::{BulkRows, NotificationRequest};
use crate::state::language::Language;

type SchemaBasis = (Actor, DatabaseId, u64);

/// What statements see of their session.
pub(crate) struct State {
    pub node: Arc<NodeState>,
    pub id: SessionId,
    pub identity: Identity,
    pub database: CurrentDatabase,
    /// Change them with [`Self::set_options`], unless others need not know.
    pub options: Options,
    /// The one that a reset goes back to.
    pub login_language: Language,
    /// The INSERT BULK of the last request.
    pub announced_load: Option<Box<str>>,
    /// Its rows, until it takes them.
    pub bulk_rows: Option<BulkRows>,
    /// `@@ROWCOUNT`
    pub row_count: u64,
    /// `@@ERROR`
    pub last_error: i32,
    /// `@@NESTLEVEL`
    pub depth: u8,
    /// Whether the request has reported an error.
    pub has_failed: bool,
    /// Whether the next statement first sends what is buffered, after a RAISERROR WITH NOWAIT.
    pub owes_flush: bool,
    /// Whether rows or messages are buffered that the client should have before a long wait.
    pub has_news: bool,
    pub canceller: Canceller,
    /// When the oldest message that is still buffered arose.
    pub oldest_message: Option<Instant>,
    pub client_context: ClientContext,
    pub random: Generator,
    pub cursors: Cursors,
    pub documents: PreparedDocuments,
    /// What SEND records for a binary body.
    pub binary_encoding: Option<Encoding>,
    /// The trace that an interface has been given with its request.
    pub request_trace: Option<TraceParent>,
    pub names_dynamic_sql: bool,
    /// With whether a statement of the request has been refused its subscription.
    pub notification: Option<Box<(NotificationRequest, bool)>>,
    /// With the actor, the database and the catalog's version that it holds for.
    last_default_schema: Cell<Option<(SchemaBasis, SchemaId)>>,
    transactions: Transactions,
    application_locks: ApplicationLocks,
    pub identities: Identities,
    /// After `transactions`, so that their locks are gone when the tables are dropped.
    pub temporaries: Temporaries,
}

#[derive(Clone)]
pub(crate) struct CurrentDatabase {
    pub id: DatabaseId,
    /// As it was named when the session entered it.
    pub name: Arc<str>,
}

impl State {
    pub fn new(node: Arc<NodeState>, id: SessionId, identity: Identity, database: CurrentDatabase) -> Self {
        Self {
            identities: Identities::default(),
            temporaries: Temporaries::new(node.abandoned_tables.clone()),
            node,
            identity,
            database,
            options: Options::default(),
            login_language: Language::default(),
            announced_load: None,
            bulk_rows: None,
            row_count: 0,
            last_error: 0,
            depth: 0,
            has_failed: false,
            owes_flush: false,
            has_news: false,
            canceller: id.presence().canceller(),
            oldest_message: None,
            client_context: ClientContext::default(),
            random: Generator::default(),
            cursors: Cursors::default(),
            documents: PreparedDocuments::default(),
            binary_encoding: None,
            request_trace: None,
            names_dynamic_sql: false,
            notification: None,
            last_default_schema: Cell::default(),
            transactions: Transactions::default(),
            application_locks: ApplicationLocks::default(),
            id,
        }
    }

    /// Forgets all that the client has set or made, but for an open transaction and its isolation level.
    pub fn reset(&mut self) {
        self.identity.reset();
        let mut options = Options::speaking(self.login_language);
        if self.transaction_count() > 0 {
            options.isolation = self.options.isolation;
        }
        self.set_options(options);
        self.client_context = ClientContext::default();
        self.application_locks.release_sessions_own();
        self.identities = Identities::default();
        self.temporaries.clear();
        (self.cursors, self.documents) = Default::default();
        (self.row_count, self.last_error) = (0, 0);
    }

    #[inline]
    pub fn set_options(&mut self, options: Options) {
        if options != self.options {
            self.options = options;
            options.calendar.apply_to(self.canceller.account());
            self.id.presence().set_options(options);
        }
    }

    /// Sets DATEFORMAT and DATEFIRST aside while a value is worked out that must be the same for every session.
    pub fn with_default_calendar(&self) -> Option<DefaultCalendar> {
        (self.options.calendar != Calendar::default()).then(|| {
            Calendar::default().apply_to(self.canceller.account());
            DefaultCalendar { canceller: self.canceller.clone(), own: self.options.calendar }
        })
    }

    /// Lets other sessions see what this one is doing.
    pub fn show(&self, activity: Activity) {
        self.id.presence().set_activity(activity);
    }

    pub fn show_reading(&mut self, database: DatabaseId, queue: ObjectId, activity: Activity) {
        // It is begun first, so that it is the one that is shown.
        self.transaction();
        self.id.presence().set_reading(database, queue);
        self.show(activity);
    }

    /// Error 701, if the request has been refused memory. Whatever else has failed since then is only a consequence.
    pub fn take_refusal(&self) -> Option<SqlError> {
        self.canceller.account().take_refusal().then(|| Interrupt::OutOfMemory.into())
    }

    /// The latest catalog, under the session's own DDL.
    pub fn catalog(&self) -> Arc<Catalog> {
        let Some(transaction) = self.transactions.started().filter(|its| its.has_run_ddl()) else {
            return self.node.catalog();
        };
        let (own, stored) = (&self.transactions.own_catalog, transaction.catalog());
        own.get(stored.version()).unwrap_or_else(|| own.update(stored, || self.node.catalog()))
    }

    /// For a message that is about to be sent. A trace of the caller's own comes before that of what it has received.
    #[inline]
    pub fn trace(&self) -> Option<TraceParent> {
        self.client_context.trace.or(self.request_trace).or_else(|| self.transactions.started()?.inherited_trace())
    }

    pub fn latest(&self) -> Latest<'_> {
        Latest { transaction: self.transactions.started(), broker: self.node.broker() }
    }

    pub fn find_database(&self, name: &str) -> Result<CurrentDatabase> {
        let catalog = self.catalog();
        check_entry(names::database_named(&catalog, name)?, &self.rights(), &self.node.roster, Some(&self.id))?;
        CurrentDatabase::named(&catalog, name)
    }

    /// The client is not told of a USE inside a call, which ends with the call.
    pub fn enter_database(&mut self, database: CurrentDatabase, out: &mut dyn Output) {
        if self.depth == 0 {
            out.database_changed(&self.database.name, &database.name);
            self.id.moved_to(database.id);
        }
        self.database = database;
    }

    /// Tells the client of an error.
    pub fn report(&mut self, error: &SqlError, out: &mut dyn Output) {
        (self.row_count, self.last_error, self.has_failed) = (0, error.number, true);
        self.has_news = true;
        if self.names_dynamic_sql && error.in_dynamic_sql {
            out.error(&error.clone().in_procedure("dynamic SQL"));
        } else {
            out.error(error);
        }
    }
}

pub(crate) struct DefaultCalendar {
    canceller: Canceller,
    own: Calendar,
}

impl Drop for DefaultCalendar {
    fn drop(&mut self) {
        self.own.apply_to(self.canceller.account());
    }
}

/// Reads what is committed by now, under the session's own writes.
#[derive(Clone, Copy)]
pub(crate) struct Latest<'a> {
    transaction: Option<&'a Transaction>,
    broker: &'a Broker,
}

impl Latest<'_> {
    pub fn get(self, key: &[u8]) -> Result<Option<bytes::Bytes>> {
        match self.transaction {
            Some(transaction) => transaction.get(key).numbered(),
            None => self.broker.store().get(key).numbered(),
        }
    }
}

impl CurrentDatabase {
    pub fn named(catalog: &Catalog, name: &str) -> Result<Self> {
        names::database_named(catalog, name).map(|database| Self { id: database.id, name: database.name.clone() })
    }
}
