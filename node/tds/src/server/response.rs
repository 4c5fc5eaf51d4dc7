//! Turns what a session reports into the tokens of one response.

use std::collections::HashSet;
use std::io;

use duologue_engine::{ClientGone, Column, Done, DoneKind, Output, OutputValue, Returned, TransactionChange};
use duologue_values::{Length, SqlError, SqlType, Value};
use futures_util::future::LocalBoxFuture;

use super::socket::Outbound;
use crate::codec::{DATABASE_CHANGED, DoneStatus, DoneToken, Ended, EnvChange, Unfit, WireType, Writer};

/// A session that has buffered this much waits until the client has taken it.
const FLUSH_FROM: usize = 256 << 10;
const MAX_COLUMNS: usize = 4096;
/// More than a connection can have prepared. It bounds a loop over handles that do not exist.
const MAX_UNPREPARED: usize = 1 << 20;

pub struct Response {
    pub outbound: Outbound,
    /// The prepared statements that the request has given up by calling `sp_unprepare` in T-SQL.
    pub unprepared: HashSet<i32>,
    /// The types of the open result set, unless it had to be refused.
    types: Vec<WireType>,
    /// The latest DONE. It must say whether more follows, so it is written only when that is known.
    held: Option<DoneToken>,
    /// Whether there has been an error since the latest DONE.
    failed: bool,
}

impl Response {
    pub fn new(outbound: Outbound) -> Self {
        Self { outbound, unprepared: HashSet::new(), types: Vec::new(), held: None, failed: false }
    }

    /// For writing any further token.
    pub fn tokens(&mut self) -> &mut Writer {
        self.release_held();
        &mut self.outbound.tokens
    }

    /// Ends a remote call with its status, its OUTPUT parameters and a DONEPROC.
    pub fn end_call(&mut self, returned: &Returned, more_calls: bool) {
        if let Some(status) = returned.status {
            self.tokens().return_status(status);
        }
        // Drivers stream the large ones, and so expect them after all others.
        let is_large = |output: &&OutputValue| output.ty.length() == Some(Length::Max) || output.ty == SqlType::Xml;
        let outputs = returned.outputs.iter();
        for output in outputs.clone().filter(|output| !is_large(output)).chain(outputs.filter(is_large)) {
            let written = self.tokens().return_value(output);
            self.report_unfit(written);
        }
        let status = DoneStatus::MORE_CALLS.when(more_calls);
        self.hold(DoneToken { ended: Ended::Procedure, status, kind: DoneKind::Call(returned.status), rows: None });
    }

    /// Ends the response and sends it. A `status` that is not empty gets a DONE of its own.
    pub async fn finish(&mut self, status: DoneStatus) -> io::Result<()> {
        let last =
            self.held.take_if(|done| status == DoneStatus::default() && done.ended != Ended::StatementInProcedure);
        let failed = DoneStatus::ERROR.when(std::mem::take(&mut self.failed));
        self.tokens().done(last.unwrap_or(DoneToken::bare(status | failed)));
        self.outbound.send(true).await
    }

    fn hold(&mut self, done: DoneToken) {
        self.release_held();
        let failed = DoneStatus::ERROR.when(std::mem::take(&mut self.failed));
        self.held = Some(DoneToken { status: done.status | failed, ..done });
    }

    fn release_held(&mut self) {
        if let Some(done) = self.held.take() {
            self.outbound.tokens.done(DoneToken { status: done.status | DoneStatus::MORE, ..done });
        }
    }

    /// The engine broke its word. The client must not take the NULL that was sent for the value.
    fn report_unfit(&mut self, written: Result<(), Unfit>) {
        if let Err(Unfit(ty)) = written
            && !self.failed
        {
            tracing::error!(%ty, "a result does not fit the type that was announced for it");
            self.error(&SqlError::unsupported(format_args!("sending a value that does not fit its type, {ty}")));
        }
    }
}

impl Output for Response {
    fn columns(&mut self, columns: &[Column]) {
        self.types.clear();
        if columns.len() > MAX_COLUMNS {
            return self.error(&SqlError::unsupported(format_args!("results of more than {MAX_COLUMNS} columns")));
        }
        self.release_held();
        self.outbound.tokens.columns(columns, &mut self.types);
    }

    fn row(&mut self, values: &[Value]) {
        if !self.types.is_empty() {
            self.release_held();
            let written = self.outbound.tokens.row(&self.types, values);
            self.report_unfit(written);
        }
    }

    fn done(&mut self, Done { kind, rows, failed, in_procedure }: Done) {
        let ended = match kind {
            _ if in_procedure => Ended::StatementInProcedure,
            DoneKind::Call(status) => {
                if let Some(status) = status {
                    self.tokens().return_status(status);
                }
                Ended::Procedure
            }
            _ => Ended::Statement,
        };
        self.hold(DoneToken { ended, status: DoneStatus::ERROR.when(failed), kind, rows });
    }

    fn message(&mut self, message: &SqlError) {
        self.tokens().info(message);
    }

    fn error(&mut self, error: &SqlError) {
        self.tokens().error(error);
        self.failed = true;
    }

    fn database_changed(&mut self, old: &str, new: &str) {
        self.tokens().env_change(EnvChange::Database { old, new });
        // Programs tell this message from others by its text.
        self.message(
            &SqlError::raised(DATABASE_CHANGED, 0, 1, format!("Changed database context to '{new}'.")).at_line(1),
        );
    }

    fn language_changed(&mut self, name: &str) {
        self.tokens().env_change(EnvChange::Language(name));
    }

    fn transaction_changed(&mut self, change: TransactionChange) {
        self.tokens().env_change(EnvChange::Transaction(change));
    }

    fn unprepared(&mut self, handle: i32) {
        if self.unprepared.len() < MAX_UNPREPARED {
            self.unprepared.insert(handle);
        }
    }

    fn is_full(&self) -> bool {
        self.outbound.tokens.len() >= FLUSH_FROM
    }

    fn flush(&mut self) -> LocalBoxFuture<'_, Result<(), ClientGone>> {
        self.release_held();
        Box::pin(async { self.outbound.send(false).await.map_err(|_| ClientGone) })
    }
}
