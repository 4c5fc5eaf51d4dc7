//! T-SQL's transactions over the broker's: nesting, savepoints, and statements that commit by themselves.

use duologue_broker::{Savepoint, Transaction};
use duologue_values::{Effect, ErrorKind, Result, SqlError, Text};

use super::State;
use crate::messaging::Numbered;
use crate::{Output, TransactionChange};

/// Each savepoint keeps some of the transaction's earlier state in memory.
const MAX_SAVEPOINTS: usize = 100_000;

/// Only so many characters of a transaction's or savepoint's name count.
const NAME_LENGTH: usize = 32;

/// A transaction statement, with its name worked out.
pub(crate) enum Command {
    Begin(Option<Text>),
    Commit,
    Rollback(Option<Text>),
    Save(Text),
}

#[derive(Default)]
pub(super) struct Transactions {
    /// Begun when a statement first needs it. Unless `count` is above 0, it ends with that statement.
    started: Option<Box<Transaction>>,
    /// `@@TRANCOUNT`
    count: u32,
    /// Of the open transaction, or the last one.
    id: u64,
    /// That of the outermost BEGIN.
    name: Option<Text>,
    savepoints: Vec<(Text, Savepoint)>,
    /// Where to return to if the running statement fails inside an open transaction.
    statement_start: Option<Savepoint>,
}

impl Transactions {
    pub fn started(&self) -> Option<&Transaction> {
        self.started.as_deref()
    }

    fn end(&mut self) -> Option<Box<Transaction>> {
        (self.count, self.name, self.statement_start) = (0, None, None);
        self.savepoints.clear();
        self.started.take()
    }
}

impl State {
    pub fn transaction_count(&self) -> u32 {
        self.transactions.count
    }

    pub fn transaction_id(&self) -> Option<u64> {
        (self.transactions.count > 0).then_some(self.transactions.id)
    }

    /// The transaction, with no savepoint for the running statement. That suits reading, and a statement whose last
    /// act is its only write; any other goes through [`Context::transaction`](crate::run::Context::transaction).
    pub fn transaction(&mut self) -> &mut Transaction {
        let transaction = self.transactions.started.get_or_insert_with(|| Box::new(self.engine.broker().begin()));
        transaction.set_lock_timeout(self.options.lock_timeout());
        transaction
    }

    pub fn mark_statement_start(&mut self) {
        if self.transactions.count > 0 && self.transactions.statement_start.is_none() {
            self.transactions.statement_start = Some(self.transaction().savepoint());
        }
    }

    /// Keeps what the statement wrote, and commits it unless a transaction is open.
    pub async fn finish_statement(&mut self) -> Result<()> {
        self.transactions.statement_start = None;
        if self.transactions.count == 0
            && let Some(transaction) = self.transactions.started.take()
        {
            transaction.commit().await.numbered()?;
        }
        Ok(())
    }

    pub async fn undo_statement(&mut self) {
        let Transactions { started, count, statement_start, .. } = &mut self.transactions;
        if let Some((transaction, start)) = started.as_mut().zip(statement_start.take()) {
            transaction.rollback_to(&start);
        } else if let Some(transaction) = started.take_if(|_| *count == 0) {
            transaction.rollback().await;
        }
    }

    /// Opens the transaction of `SET IMPLICIT_TRANSACTIONS ON`, unless one is open.
    pub fn begin_implicitly(&mut self, out: &mut dyn Output) {
        if self.transactions.count == 0 {
            self.begin(None, out);
        }
    }

    pub async fn transact(&mut self, command: Command, out: &mut dyn Output) -> Result<()> {
        let is_open = self.transactions.count > 0;
        match command {
            Command::Begin(name) => self.begin(name.map(significant), out),
            Command::Commit if is_open => self.commit(out).await?,
            Command::Rollback(None) if is_open => self.roll_back(out).await,
            Command::Rollback(Some(name)) if is_open => self.roll_back_to(&significant(name), out).await?,
            Command::Save(name) if is_open => self.save(significant(name))?,
            Command::Commit => return Err(none_open(ErrorKind::CommitWithoutTransaction, "COMMIT")),
            Command::Rollback(_) => return Err(none_open(ErrorKind::RollbackWithoutTransaction, "ROLLBACK")),
            Command::Save(_) => return Err(none_open(ErrorKind::SaveWithoutTransaction, "SAVE TRANSACTION")),
        }
        Ok(())
    }

    fn begin(&mut self, name: Option<Text>, out: &mut dyn Output) {
        let transactions = &mut self.transactions;
        if transactions.count == 0 {
            transactions.id += 1;
            transactions.name = name;
            out.transaction_changed(TransactionChange::Began(transactions.id));
        }
        transactions.count = (transactions.count + 1).min(i32::MAX.unsigned_abs());
    }

    async fn commit(&mut self, out: &mut dyn Output) -> Result<()> {
        if self.transactions.count > 1 {
            self.transactions.count -= 1;
            return Ok(());
        }
        let id = self.transactions.id;
        if let Some(transaction) = self.transactions.end()
            && let Err(error) = transaction.commit().await.numbered()
        {
            out.transaction_changed(TransactionChange::RolledBack(id));
            return Err(error.with_effect(Effect::Transaction));
        }
        out.transaction_changed(TransactionChange::Committed(id));
        Ok(())
    }

    /// Rolls back every level, if any is open.
    pub async fn roll_back(&mut self, out: &mut dyn Output) {
        let id = self.transaction_id();
        if let Some(transaction) = self.transactions.end() {
            transaction.rollback().await;
        }
        if let Some(id) = id {
            out.transaction_changed(TransactionChange::RolledBack(id));
        }
    }

    /// Returns to the latest savepoint of that name, which is used up, or rolls back the transaction of that name.
    async fn roll_back_to(&mut self, name: &Text, out: &mut dyn Output) -> Result<()> {
        let savepoints = &mut self.transactions.savepoints;
        let place = savepoints.iter().rposition(|(saved, _)| saved == name);
        if let Some((_, savepoint)) = place.and_then(|place| savepoints.drain(place..).next()) {
            self.transaction().rollback_to(&savepoint);
        } else if self.transactions.name.as_ref() == Some(name) {
            self.roll_back(out).await;
        } else {
            let message = format!("Neither a savepoint nor the outermost transaction is named '{name}'.");
            return Err(ErrorKind::UnknownSavepoint.with(message));
        }
        Ok(())
    }

    fn save(&mut self, name: Text) -> Result<()> {
        if self.transactions.savepoints.len() >= MAX_SAVEPOINTS {
            return Err(ErrorKind::OutOfMemory.with(format!("A transaction has at most {MAX_SAVEPOINTS} savepoints.")));
        }
        let savepoint = self.transaction().savepoint();
        self.transactions.savepoints.push((name, savepoint));
        Ok(())
    }
}

/// These names match in letter case too, whatever the collation.
fn significant(name: Text) -> Text {
    name.slice(0..NAME_LENGTH).trim_end_matches(' ').into()
}

fn none_open(kind: ErrorKind, statement: &str) -> SqlError {
    kind.with(format!("{statement} needs an open transaction, and there is none."))
}
