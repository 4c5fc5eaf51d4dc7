//! Keeps the result sets of a frame for the statement that runs it.

use duologue_values::{Result, SqlError, SqlType, Value};
use futures_util::future::LocalBoxFuture;

use super::Allowance;
use crate::query::Row;
use crate::{ClientGone, Column, Done, Output, TransactionChange};

pub(crate) struct ResultSet {
    pub types: Vec<SqlType>,
    pub rows: Vec<Row>,
}

/// Messages and errors still reach the client.
pub(super) struct Capture<'a> {
    client: &'a mut dyn Output,
    memory: Allowance,
    /// An error once they have outgrown the statement's memory.
    sets: Result<Vec<ResultSet>>,
}

impl<'a> Capture<'a> {
    pub fn new(memory: Allowance, client: &'a mut dyn Output) -> Self {
        Self { client, memory, sets: Ok(Vec::new()) }
    }

    pub fn finish(self) -> Result<Vec<ResultSet>> {
        self.sets
    }

    fn keep(&mut self, taken: Result<()>, add: impl FnOnce(&mut Vec<ResultSet>)) {
        match (taken, &mut self.sets) {
            (Ok(()), Ok(sets)) => add(sets),
            (Err(error), Ok(_)) => self.sets = Err(error),
            (_, Err(_)) => {}
        }
    }
}

impl Output for Capture<'_> {
    fn columns(&mut self, columns: &[Column]) {
        let taken = self.memory.take_bytes(size_of::<ResultSet>() + size_of_val(columns));
        let types = columns.iter().map(|column| column.ty).collect();
        self.keep(taken, |sets| sets.push(ResultSet { types, rows: Vec::new() }));
    }

    fn row(&mut self, values: &[Value]) {
        let taken = self.memory.take(&[], values);
        self.keep(taken, |sets| sets.last_mut().into_iter().for_each(|set| set.rows.push(values.to_vec())));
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
