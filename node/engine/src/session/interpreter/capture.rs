//! Keeps the result sets of a frame for the statement that runs it.

use duologue_governor::Bulk;
use duologue_values::{SqlError, Value};
use futures_util::future::LocalBoxFuture;

use crate::output::{ClientGone, Column, Done, Output, TransactionChange};
use crate::query::routines::ResultSet;

/// Messages and errors still reach the client.
pub(super) struct Capture<'a> {
    client: &'a mut dyn Output,
    pub sets: Bulk<Vec<ResultSet>>,
}

impl<'a> Capture<'a> {
    pub fn new(client: &'a mut dyn Output) -> Self {
        Self { client, sets: Bulk::default() }
    }
}

impl Output for Capture<'_> {
    fn columns(&mut self, columns: &[Column]) {
        self.sets.push(ResultSet { types: columns.iter().map(|column| column.ty).collect(), rows: Bulk::default() });
    }

    fn row(&mut self, values: &[Value]) {
        if let Some(set) = self.sets.last_mut() {
            set.rows.push(values.to_vec());
        }
    }

    fn done(&mut self, done: Done) {
        if done.failed {
            self.client.done(done);
        }
    }

    fn message(&mut self, message: &SqlError) {
        self.client.message(message);
    }

    fn error(&mut self, error: &SqlError) {
        self.client.error(error);
    }

    fn transaction_changed(&mut self, change: TransactionChange) {
        self.client.transaction_changed(change);
    }

    fn is_full(&self) -> bool {
        self.client.is_full()
    }

    fn flush(&mut self) -> LocalBoxFuture<'_, Result<(), ClientGone>> {
        self.client.flush()
    }
}
