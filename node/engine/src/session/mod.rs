//! Sessions: compiles their batches, runs them, and wires the layers below together.
//!
//! [`Session`] takes a client's requests. `program` compiles a text to instructions and binds each to a plan, and the
//! `interpreter` steps through them. `engine` opens sessions, and `instance` owns it all.

mod activation;
pub(crate) mod engine;
pub(crate) mod history;
pub(crate) mod host;
pub(crate) mod idempotency;
pub(crate) mod instance;
pub(crate) mod interpreter;
mod node_records;
pub(crate) mod program;
pub mod status;
pub(crate) mod token;
mod traces;
pub(crate) mod validation;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use duologue_broker::{Encoding, Savepoint};
use duologue_txn::PrincipalId;
use duologue_values::{Effect, ErrorKind, SqlError, Text};
use engine::Engine;
use interpreter::invocation::Invocation;
use interpreter::{call, reach};
use program::check::checked_batch;
use uuid::Uuid;

use crate::catalog::names::procedure_name;
use crate::catalog::rights::{Actor, Rights};
use crate::output::{Done, DoneKind, Output};
use crate::query::binder::scope::Field;
use crate::query::routines::Routines;
use crate::request::{Argument, BulkRows, Connection, NotificationRequest, Outcome, Returned, TransactionRequest};
use crate::state::cancel::Canceller;
use crate::state::client::Client;
use crate::state::identity::Identity;
use crate::state::language::Language;
use crate::state::options::Options;
use crate::state::presence::Activity;
use crate::state::roster::SessionId;
use crate::state::transaction::Command;
use crate::state::{CurrentDatabase, State};

/// Runs one request at a time. Dropping it rolls back its open transaction.
///
/// To stop a request and keep the session, use its [`Canceller`] and go on polling. Once a request's future has been
/// dropped half way, the session can only be dropped too.
pub struct Session {
    engine: Engine,
    state: State,
    /// The database that the login asked for.
    home: CurrentDatabase,
}

impl Session {
    pub(crate) fn new(engine: Engine, id: SessionId, identity: Identity, home: CurrentDatabase) -> Self {
        let state = State::new(Arc::clone(engine.node()), id, identity, home.clone());
        Self { engine, state, home }
    }

    /// `@@SPID`
    pub fn id(&self) -> u16 {
        self.state.id.number()
    }

    /// `None` for a user that has signed in by itself.
    pub(crate) fn login(&self) -> Option<PrincipalId> {
        if let Actor::Login(login) = self.state.identity.original { Some(login) } else { None }
    }

    pub(crate) fn rights(&self) -> Rights {
        self.state.rights()
    }

    /// While it is barred, a COMMIT that would end the open transaction fails and rolls it back.
    pub fn bar_commit(&mut self, is_barred: bool) {
        self.state.bar_commit(is_barred);
    }

    /// The same for all sessions of one login, and never that of another.
    pub fn login_id(&self) -> i64 {
        match self.state.identity.original {
            Actor::Login(login) => login.0.into(),
            Actor::User(database, user) => i64::from(database.0) << 32 | i64::from(user.0),
        }
    }

    /// Sets what `HOST_NAME` and `APP_NAME` give.
    pub fn describe_client(&mut self, host: &str, application: &str) {
        let name = |text| Text::from(text).slice(0..128);
        self.state.id.presence().set_client(Client {
            host: name(host),
            application: name(application),
            connection: None,
        });
    }

    /// Call it after [`Self::describe_client`].
    pub fn describe_connection(&mut self, connection: Connection) {
        let (presence, connection) = (self.state.id.presence(), Some(Arc::new((Uuid::new_v4(), connection))));
        presence.set_client(Client { connection, ..presence.client().unwrap_or_default() });
    }

    pub fn set_login_language(&mut self, language: Language) {
        self.state.login_language = language;
        self.state.set_options(Options::speaking(language));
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
        self.state.has_committed()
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

    /// Takes a W3C `traceparent` for what is sent from now on. As the standard asks, one that is malformed counts as none.
    pub fn set_trace(&mut self, traceparent: Option<&str>) {
        self.state.request_trace = traceparent.and_then(|text| text.parse().ok());
    }

    /// The work of the open transaction so far.
    pub fn mark(&mut self) -> Savepoint {
        self.state.transaction().savepoint()
    }

    /// It does nothing if the transaction has ended. No other may have been begun since the mark.
    pub fn undo_to(&mut self, mark: &Savepoint) {
        if self.state.has_work_pending() {
            self.state.transaction().rollback_to(mark);
        }
    }

    /// For the rollback of the open transaction: why, and how long what it has received is to rest.
    pub fn explain_rollback(&mut self, reason: Option<&str>, rest: Option<Duration>) {
        let transaction = self.state.transaction();
        reason.inspect(|reason| transaction.note_error(|| format!("{reason:.2000}")));
        rest.inspect(|rest| transaction.retry_after(*rest));
    }

    /// It holds for the requests that follow, until it is set again.
    pub fn request_notification(&mut self, request: Option<NotificationRequest>) {
        self.state.notification = request.map(|request| Box::new((request, false)));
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
        self.request(async |session| match checked_batch(text, "", &session.state, session.engine.programs()) {
            Ok(program) => {
                interpreter::run(session.engine.programs(), &mut session.state, Invocation::new(program), out)
                    .await
                    .outcome
            }
            Err(error) => session.refuse(error, false, out).await,
        })
        .await
    }

    /// Inserts the rows that the last request has announced with INSERT BULK, all or none.
    pub async fn load(&mut self, rows: BulkRows, out: &mut dyn Output) -> Outcome {
        let Some(statement) = self.state.announced_load.take() else {
            let error =
                ErrorKind::BulkLoadOutOfTurn.with("The rows of a bulk load must directly follow its INSERT BULK.");
            return self.request(async |session| session.refuse(error, false, out).await).await;
        };
        self.state.bulk_rows = Some(rows);
        let outcome = self.run_batch(&statement, out).await;
        self.state.bulk_rows = None;
        outcome
    }

    /// Gives the columns of a batch's first result, if they can be known without running it. A fault is left for a run to report.
    pub async fn describe(&mut self, text: &str, declarations: &str, out: &mut dyn Output) {
        self.request(async |Self { engine, state, .. }| {
            let fields = engine.programs().first_result(state, text, declarations, state.options.is_browsing);
            if let Ok(fields @ [_, ..]) = fields.as_deref() {
                out.columns(&Vec::from_iter(fields.iter().map(Field::column)));
                out.done(Done { kind: DoneKind::Select, rows: Some(0), failed: false, in_procedure: true });
            }
        })
        .await;
    }

    /// Calls a procedure, such as `sp_executesql`. The statements inside it end with a [`Done`]; the call does not.
    pub async fn call(&mut self, procedure: &str, arguments: Vec<Argument>, out: &mut dyn Output) -> Returned {
        self.request(async |session| {
            let programs = session.engine.programs();
            match procedure_name(procedure)
                .and_then(|name| call::procedure(programs, &mut session.state, None, &name, arguments))
            {
                Ok(callee) => interpreter::run(programs, &mut session.state, callee, out).await,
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
                let mut options = self.state.options;
                let isolated = isolation.map_or(Ok(()), |level| options.set_isolation(level));
                self.state.set_options(options);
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
        self.reset_keeping_transaction(out).await
    }

    pub async fn reset_keeping_transaction(&mut self, out: &mut dyn Output) -> Outcome {
        self.state.reset();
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
        if self.engine.kernel().is_closed() {
            self.state.canceller.cancel();
        }
        self.state.close_table_scopes();
        (self.state.has_failed, self.state.owes_flush, self.state.has_news) = (false, false, false);
        (self.state.oldest_message, self.state.announced_load) = (None, None);
        self.state.show(Activity::Running);
    }

    fn end_request(&self) {
        self.state.show_transaction_count();
        self.state.show(Activity::Idle);
        if !self.state.has_work_pending() {
            let account = self.state.canceller.account();
            account.end_overdraft();
            if self.state.cursors.is_empty() && self.state.documents.is_empty() {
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
        if refusal.is_some() || reach::in_session(&error, self.state.options.xact_abort, false) == Effect::Transaction {
            Box::pin(self.state.roll_back(out)).await;
        }
        out.done(Done { kind: DoneKind::Other, rows: None, failed: true, in_procedure });
        Outcome::Failed
    }
}
