//! A client's session: the requests that it takes, and the state that lasts between them.

mod application_locks;
mod client;
mod idempotency;
mod options;
mod presence;
mod roster;
mod transaction;
mod views;

use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use duologue_broker::{Broker, Encoding, Transaction};
use duologue_governor::Interrupt;
use duologue_tsql::ast::ObjectName;
use duologue_txn::{DatabaseId, PrincipalId, SchemaId};
use duologue_values::{Effect, ErrorKind, Result, SqlError, Text};

use crate::cancel::Canceller;
use crate::catalog::Catalog;
use crate::cursor::Cursors;
use crate::engine::Engine;
use crate::expr::Generator;
use crate::messaging::Numbered;
use crate::names;
use crate::output::{Done, DoneKind, Output};
use crate::program::Program;
use crate::request::{Argument, Outcome, Returned, TransactionRequest};
use crate::run::{self, Frame};
use crate::security::{Identity, Rights};
use crate::statement::check_program;
use crate::table::Temporaries;
use crate::table::identity::Identities;
use application_locks::ApplicationLocks;
use client::{Client, ClientContext};
use transaction::Transactions;

pub(crate) use application_locks::lock_mode;
pub(crate) use client::{CONTEXT_VALUE, pass_as_variant};
pub(crate) use idempotency::LastSweep;
pub use idempotency::{Claim, Ticket};
pub(crate) use options::Options;
pub(crate) use presence::{Activity, Presence};
pub(crate) use roster::{Roster, SessionId};
pub(crate) use transaction::Command;
pub(crate) use views::VIEWS;

/// Runs one request at a time. Dropping it rolls back its open transaction.
///
/// To stop a request and keep the session, use its [`Canceller`] and go on polling. Once a request's future has been
/// dropped half way, the session can only be dropped too.
pub struct Session {
    state: State,
    /// The database that the login asked for.
    home: CurrentDatabase,
}

/// What statements see of their session.
pub(crate) struct State {
    pub engine: Engine,
    pub id: SessionId,
    pub identity: Identity,
    pub database: CurrentDatabase,
    pub options: Options,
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
    /// What SEND records for a binary body.
    pub binary_encoding: Option<Encoding>,
    names_dynamic_sql: bool,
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

impl Session {
    pub(crate) fn new(engine: Engine, id: SessionId, identity: Identity, home: CurrentDatabase) -> Self {
        let state = State {
            identities: Identities::default(),
            temporaries: Temporaries::new(engine.abandoned_tables().clone()),
            engine,
            identity,
            database: home.clone(),
            options: Options::default(),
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
            binary_encoding: None,
            names_dynamic_sql: false,
            transactions: Transactions::default(),
            application_locks: ApplicationLocks::default(),
            id,
        };
        Self { state, home }
    }

    /// `@@SPID`
    pub fn id(&self) -> u16 {
        self.state.id.number()
    }

    pub(crate) fn login(&self) -> PrincipalId {
        self.state.identity.login
    }

    pub(crate) fn rights(&self) -> Rights {
        self.state.rights()
    }

    /// While it is barred, a COMMIT that would end the open transaction fails and rolls it back.
    pub fn bar_commit(&mut self, is_barred: bool) {
        self.state.bar_commit(is_barred);
    }

    /// The same for all sessions of one login, and never that of another.
    pub fn login_id(&self) -> i32 {
        self.login().0
    }

    /// Sets what `HOST_NAME` and `APP_NAME` give.
    pub fn describe_client(&mut self, host: &str, application: &str) {
        let name = |text| Text::from(text).slice(0..128);
        self.state.id.presence().set_client(Client { host: name(host), application: name(application) });
    }

    /// The name of the current database.
    pub fn database(&self) -> &str {
        &self.state.database.name
    }

    /// The number that [`TransactionChange::Began`](crate::TransactionChange::Began) gave the open transaction.
    pub fn transaction_id(&self) -> Option<u64> {
        self.state.transaction_id()
    }

    /// Whether it has ever committed a write. Until then, all that it was asked to do can be asked again.
    pub fn has_committed(&self) -> bool {
        self.state.transactions.has_committed
    }

    /// Gives errors in dynamic SQL the procedure name `dynamic SQL`. As in SQL Server they have none by default, so
    /// a client cannot tell that their lines are not those of its batch.
    pub fn name_dynamic_sql(&mut self) {
        self.state.names_dynamic_sql = true;
    }

    /// Has SEND record this for binary bodies, for an interface that encodes text itself. No type of T-SQL is UTF-8.
    pub fn set_binary_encoding(&mut self, encoding: Option<Encoding>) {
        self.state.binary_encoding = encoding;
    }

    pub fn canceller(&self) -> Canceller {
        self.state.canceller.clone()
    }

    /// Resolves when another session has ended this one. Its owner must then drop it, and close its connection.
    pub fn killed(&self) -> impl Future<Output = ()> + use<> {
        self.state.id.killed()
    }

    /// Runs the statements of one batch.
    pub async fn run_batch(&mut self, text: &str, out: &mut dyn Output) -> Outcome {
        self.request(async |session| match session.state.program(text, "") {
            Ok(program) => run::run(&mut session.state, Frame::new(program), out).await.outcome,
            Err(error) => session.refuse(error, false, out).await,
        })
        .await
    }

    /// Calls a procedure, such as `sp_executesql`. The statements inside it end with a [`Done`]; the call does not.
    pub async fn call(&mut self, procedure: &str, arguments: Vec<Argument>, out: &mut dyn Output) -> Returned {
        self.request(async |session| {
            match procedure_name(procedure).and_then(|name| run::procedure(&mut session.state, None, &name, arguments))
            {
                Ok(frame) => run::run(&mut session.state, frame, out).await,
                Err(error) => {
                    Returned { outcome: session.refuse(error, true, out).await, status: None, outputs: Vec::new() }
                }
            }
        })
        .await
    }

    /// Begins, commits, rolls back or marks a transaction for a driver's transaction manager.
    pub async fn transact(&mut self, request: TransactionRequest<'_>, out: &mut dyn Output) -> Outcome {
        let command = match request {
            TransactionRequest::Begin { name, isolation } => {
                let isolated = isolation.map_or(Ok(()), |level| self.state.options.set_isolation(level));
                isolated.map(|()| Command::Begin(name.map(Into::into)))
            }
            TransactionRequest::Commit => Ok(Command::Commit),
            TransactionRequest::Rollback { name } => Ok(Command::Rollback(name.map(Into::into))),
            TransactionRequest::Save { name } => Ok(Command::Save(name.into())),
        };
        self.request(async |session| match async { session.state.transact(command?, out).await }.await {
            Ok(()) => Outcome::Succeeded,
            Err(error) => session.refuse(error, false, out).await,
        })
        .await
    }

    /// Makes the session as it was at login, for a connection pool: no transaction or EXECUTE AS, default options, the first database.
    pub async fn reset(&mut self, out: &mut dyn Output) -> Outcome {
        self.request(async |session| session.state.roll_back(out).await).await;
        self.state.identity.reset();
        self.state.options = Options::default();
        (self.state.client_context, self.state.application_locks) = Default::default();
        self.state.identities = Identities::default();
        self.state.temporaries.clear();
        self.state.cursors = Cursors::default();
        (self.state.row_count, self.state.last_error) = (0, 0);
        match self.state.find_database(&self.home.name) {
            Ok(home) if home.id == self.state.database.id => Outcome::Succeeded,
            Ok(home) => {
                self.state.enter_database(home, out);
                Outcome::Succeeded
            }
            Err(error) => self.refuse(ErrorKind::CannotOpenDatabase.with(error.message.clone()), false, out).await,
        }
    }

    async fn request<T>(&mut self, work: impl AsyncFnOnce(&mut Self) -> T) -> T {
        let canceller = self.canceller();
        let request = async {
            self.begin_request();
            let result = work(self).await;
            self.end_request();
            result
        };
        canceller.account().run(pin!(request)).await
    }

    fn begin_request(&mut self) {
        self.state.canceller.account().reset();
        if self.state.engine.kernel().is_closed() {
            self.state.canceller.cancel();
        }
        self.state.close_table_scopes();
        (self.state.has_failed, self.state.owes_flush, self.state.has_news) = (false, false, false);
        self.state.oldest_message = None;
        self.state.show(Activity::Running);
    }

    fn end_request(&self) {
        self.state.show_transaction_count();
        self.state.show(Activity::Idle);
        if self.state.transactions.started().is_none() {
            let account = self.state.canceller.account();
            account.end_overdraft();
            if self.state.cursors.is_empty() {
                account.hand_over_all();
            }
        }
    }

    /// Reports an error that came before any statement.
    async fn refuse(&mut self, error: SqlError, in_procedure: bool, out: &mut dyn Output) -> Outcome {
        if self.state.canceller.is_cancelled() {
            return Outcome::Cancelled;
        }
        let refusal = self.state.take_refusal();
        self.state.report(refusal.as_ref().unwrap_or(&error), out);
        if refusal.is_some()
            || run::reach::in_session(&error, self.state.options.xact_abort, false) == Effect::Transaction
        {
            Box::pin(self.state.roll_back(out)).await;
        }
        out.done(Done { kind: DoneKind::Other, rows: None, failed: true, in_procedure });
        Outcome::Failed
    }
}

/// Reads the name of a procedure that is given as text.
pub(crate) fn procedure_name(text: &str) -> Result<ObjectName> {
    if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return Ok(ObjectName::bare(text));
    }
    names::parse(text)
        .ok_or_else(|| ErrorKind::UnknownProcedure.with(format!("'{text:.128}' is not a procedure's name.")))
}

impl State {
    /// Lets other sessions see what this one is doing.
    pub fn show(&self, activity: Activity) {
        self.id.presence().set_activity(activity);
    }

    /// Error 701, if the request has been refused memory. Whatever else has failed since then is only a consequence.
    pub fn take_refusal(&self) -> Option<SqlError> {
        self.canceller.account().take_refusal().then(|| Interrupt::OutOfMemory.into())
    }

    /// The latest catalog, under the session's own DDL.
    pub fn catalog(&self) -> Arc<Catalog> {
        let Some(transaction) = self.transactions.started().filter(|its| its.has_run_ddl()) else {
            return self.engine.catalog();
        };
        let (own, stored) = (&self.transactions.own_catalog, transaction.catalog());
        own.get(stored.version()).unwrap_or_else(|| own.update(stored, || self.engine.catalog()))
    }

    pub fn latest(&self) -> Latest<'_> {
        Latest { transaction: self.transactions.started(), broker: self.engine.broker() }
    }

    pub fn program(&self, text: &str, declarations: &str) -> Result<Arc<Program>> {
        const SYNTAX_SEVERITY: u8 = 15;
        let (database, quoted_identifier) = (self.database.id, self.options.quoted_identifier);
        let program = self.engine.programs().get(database, text, declarations, quoted_identifier, || self.catalog());
        program.and_then(|program| check_program(&program, SchemaId::DBO, self).map(|()| program)).map_err(
            |mut error| {
                error.is_spared = error.severity == SYNTAX_SEVERITY;
                error
            },
        )
    }

    pub fn find_database(&self, name: &str) -> Result<CurrentDatabase> {
        let catalog = self.catalog();
        crate::database::check_entry(
            names::database_named(&catalog, name)?,
            &self.rights(),
            self.engine.roster(),
            Some(&self.id),
        )?;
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
