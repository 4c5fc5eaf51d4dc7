//! T-SQL's transactions over the broker's: nesting, savepoints, and statements that commit by themselves.

use duologue_broker::{Savepoint, Transaction};
use duologue_values::{Effect, ErrorKind, Result, SqlError, Text};

use super::State;
use crate::catalog::CatalogCache;
use crate::catalog::errors::Numbered;
use crate::output::{Output, TransactionChange};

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

/// What a frame that no other frame has called is run for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Request,
    Trigger,
    Function,
    /// The EXEC of INSERT ... EXEC.
    Source,
}

#[derive(Default)]
pub(crate) struct Transactions {
    /// Begun when a statement first needs it. Unless `count` is above 0, it ends with that statement.
    started: Option<Box<Transaction>>,
    /// The catalog under the DDL of `started`.
    pub own_catalog: CatalogCache,
    /// `@@TRANCOUNT`
    count: u32,
    /// Of the open transaction, or the last one.
    id: u64,
    /// That of the outermost BEGIN.
    name: Option<Text>,
    savepoints: Vec<(Text, Savepoint)>,
    /// Where to return to if the running statement fails inside an open transaction.
    statement_start: Option<Savepoint>,
    /// Whether a caught error has left it able only to read and to roll back.
    doomed: bool,
    /// Whether it is a single statement's, and counts as open only for that statement's trigger or EXEC. The client is
    /// not told of it.
    lent: bool,
    is_commit_barred: bool,
    /// The statements that are each running a frame, outermost first.
    suspended: Vec<Suspended>,
    has_committed: bool,
}

struct Suspended {
    role: Role,
    start: Option<Savepoint>,
    /// `@@TRANCOUNT` and the number of savepoints, as the statement left them.
    count: u32,
    savepoints: usize,
    /// Whether its transaction has since been committed or rolled back.
    ended: bool,
}

impl Transactions {
    pub fn started(&self) -> Option<&Transaction> {
        self.started.as_deref()
    }

    async fn commit(&mut self, transaction: Box<Transaction>) -> Result<()> {
        let has_writes = transaction.has_writes();
        self.own_catalog = CatalogCache::default();
        transaction.commit().await.numbered().inspect(|()| self.has_committed |= has_writes)
    }

    fn end(&mut self) -> Option<Box<Transaction>> {
        (self.count, self.name, self.statement_start) = (0, None, None);
        (self.doomed, self.lent, self.is_commit_barred) = (false, false, false);
        self.suspended.iter_mut().for_each(|statement| statement.ended = true);
        self.give_up_work()
    }

    fn give_up_work(&mut self) -> Option<Box<Transaction>> {
        self.savepoints.clear();
        self.own_catalog = CatalogCache::default();
        self.suspended.iter_mut().for_each(|statement| statement.start = None);
        self.started.take()
    }

    /// Whether `started` ends with the running statement. In a function it ends with the one that called it.
    fn is_statements_own(&self) -> bool {
        self.count == 0 && self.suspended.last().is_none_or(|statement| statement.role != Role::Function)
    }
}

impl State {
    pub fn bar_commit(&mut self, is_barred: bool) {
        self.transactions.is_commit_barred = is_barred;
    }

    /// Whether it has begun any of the broker's transactions, and not yet ended it.
    pub fn has_work_pending(&self) -> bool {
        self.transactions.started.is_some()
    }

    /// Whether any of its transactions has committed a write.
    pub fn has_committed(&self) -> bool {
        self.transactions.has_committed
    }

    pub fn transaction_count(&self) -> u32 {
        self.transactions.count
    }

    pub fn show_transaction_count(&self) {
        self.id.presence().set_transaction_count(self.transactions.count);
    }

    pub fn transaction_id(&self) -> Option<u64> {
        (self.transactions.count > 0 && !self.transactions.lent).then_some(self.transactions.id)
    }

    /// The broker logs it if the transaction's rollback stops a queue.
    pub fn note_error(&mut self, error: &SqlError) {
        if let Some(transaction) = &mut self.transactions.started {
            transaction.note_error(|| format!("{}: {:.2000}", error.number, error.message));
        }
    }

    pub fn is_doomed(&self) -> bool {
        self.transactions.doomed
    }

    pub fn check_writable(&self) -> Result<()> {
        if self.transactions.doomed {
            let message = "After an error this transaction can neither write nor commit. Roll it back.";
            return Err(ErrorKind::DoomedTransaction.with(message));
        }
        Ok(())
    }

    /// Leaves an open transaction able only to read and to roll back. A deadlock's victim also loses its work and its
    /// locks at once, since others wait for them.
    pub async fn doom(&mut self, is_victim: bool) {
        self.transactions.doomed = self.transactions.count > 0;
        if is_victim && let Some(transaction) = self.transactions.give_up_work() {
            transaction.rollback().await;
        }
    }

    /// Sets the running statement aside, so that those of a frame can run inside it.
    pub fn suspend_statement(&mut self, role: Role) {
        let may_write = role != Role::Function;
        if may_write {
            self.mark_statement_start();
        }
        let transactions = &mut self.transactions;
        let (start, count) = (transactions.statement_start.take(), transactions.count);
        let savepoints = transactions.savepoints.len();
        transactions.suspended.push(Suspended { role, start, count, savepoints, ended: false });
        if may_write && count == 0 {
            (transactions.count, transactions.lent) = (1, true);
        }
    }

    pub fn resume_statement(&mut self) {
        let transactions = &mut self.transactions;
        let Some(statement) = transactions.suspended.pop() else { return };
        transactions.statement_start = statement.start;
        if !statement.ended {
            transactions.count = statement.count;
            transactions.savepoints.truncate(statement.savepoints);
            if statement.count == 0 {
                (transactions.doomed, transactions.lent) = (false, false);
            }
        } else if statement.count == 0 && transactions.lent {
            // A trigger has begun another and then failed. That one is undone with the statement.
            (transactions.count, transactions.doomed, transactions.lent) = (0, false, false);
            transactions.savepoints.clear();
        }
    }

    /// Lets the suspended statement go on in the transaction that its trigger has begun in place of the first. If
    /// the first was the statement's own, so is one level of this one.
    pub fn rejoin_statement(&mut self, out: &mut dyn Output) {
        let Transactions { suspended, count, savepoints, lent, id, .. } = &mut self.transactions;
        let Some(statement) = suspended.last_mut() else { return };
        let is_own = statement.count == 0 && *lent;
        (statement.count, statement.savepoints, statement.ended) =
            (*count - u32::from(is_own), savepoints.len(), false);
        if is_own && statement.count > 0 {
            (*lent, *id) = (false, *id + 1);
            out.transaction_changed(TransactionChange::Began(*id));
        }
    }

    /// Whether the frame at hand has ended the transaction of the statement that runs it.
    pub fn enclosing_transaction_ended(&self) -> bool {
        self.transactions.suspended.last().is_some_and(|statement| statement.ended)
    }

    pub fn is_inside_statement(&self) -> bool {
        !self.transactions.suspended.is_empty()
    }

    /// Whether a statement further out is running a frame in that role.
    pub fn is_inside(&self, role: Role) -> bool {
        self.transactions.suspended.iter().any(|statement| statement.role == role)
    }

    /// The transaction, with no savepoint for the running statement. That suits reading, and a statement whose last
    /// act is its only write; any other goes through `Context::transaction`.
    pub fn transaction(&mut self) -> &mut Transaction {
        let transaction = self.transactions.started.get_or_insert_with(|| {
            let transaction = Box::new(self.node.broker().begin());
            self.application_locks.accompany(&transaction);
            self.id.presence().set_transaction(transaction.id());
            transaction
        });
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
        if self.transactions.is_statements_own()
            && let Some(transaction) = self.transactions.started.take()
        {
            self.transactions.commit(transaction).await?;
        }
        Ok(())
    }

    pub async fn undo_statement(&mut self) {
        let is_statements_own = self.transactions.is_statements_own();
        let Transactions { started, statement_start, .. } = &mut self.transactions;
        if let Some((transaction, start)) = started.as_mut().zip(statement_start.take()) {
            transaction.rollback_to(&start);
        } else if let Some(transaction) = started.take_if(|_| is_statements_own) {
            self.transactions.own_catalog = CatalogCache::default();
            transaction.rollback().await;
        }
    }

    /// Opens the transaction of `SET IMPLICIT_TRANSACTIONS ON`, unless one is open.
    pub fn begin_implicitly(&mut self, out: &mut dyn Output) {
        if self.transactions.count == 0 {
            self.begin(None, out);
            self.show_transaction_count();
        }
    }

    pub async fn transact(&mut self, command: Command, out: &mut dyn Output) -> Result<()> {
        let is_open = self.transactions.count > 0;
        self.check_allowed(&command)?;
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
        self.show_transaction_count();
        Ok(())
    }

    fn check_allowed(&self, command: &Command) -> Result<()> {
        let inserting = self.transactions.suspended.iter().find(|statement| statement.role == Role::Source);
        match (command, inserting) {
            (Command::Rollback(None), Some(_)) => Err(rollback_in_insert()),
            (Command::Commit, Some(insert)) if self.transactions.count <= insert.count.max(1) => {
                Err(ErrorKind::CommitInInsertExec.with("Inside INSERT ... EXEC, a COMMIT needs a BEGIN of its own."))
            }
            (Command::Begin(_) | Command::Commit | Command::Save(_), _) => self.check_writable(),
            _ => Ok(()),
        }
    }

    fn begin(&mut self, name: Option<Text>, out: &mut dyn Output) {
        let transactions = &mut self.transactions;
        if transactions.count == 0 {
            transactions.name = name;
            transactions.lent =
                transactions.suspended.iter().any(|statement| statement.role == Role::Trigger && statement.count == 0);
            if !transactions.lent {
                transactions.id += 1;
                out.transaction_changed(TransactionChange::Began(transactions.id));
            }
        }
        transactions.count = (transactions.count + 1).min(i32::MAX.unsigned_abs());
    }

    async fn commit(&mut self, out: &mut dyn Output) -> Result<()> {
        if self.transactions.count > 1 {
            self.transactions.count -= 1;
            return Ok(());
        }
        if self.transactions.is_commit_barred {
            let message = "A request in the leased transaction has failed, so only its own commit call can commit it.";
            return Err(ErrorKind::LeaseFailed.with(message).with_effect(Effect::Transaction));
        }
        self.close_cursors_if_asked();
        let id = self.transaction_id();
        if let Some(transaction) = self.transactions.end()
            && let Err(error) = self.transactions.commit(transaction).await
        {
            announce(id.map(TransactionChange::RolledBack), out);
            return Err(error.with_effect(Effect::Transaction));
        }
        announce(id.map(TransactionChange::Committed), out);
        Ok(())
    }

    /// Rolls back every level, if any is open.
    pub async fn roll_back(&mut self, out: &mut dyn Output) {
        self.close_cursors_if_asked();
        announce(self.transaction_id().map(TransactionChange::RolledBack), out);
        if let Some(transaction) = self.transactions.end() {
            transaction.rollback().await;
        }
        self.show_transaction_count();
    }

    /// Returns to the latest savepoint of that name, which is used up, or rolls back the transaction of that name.
    async fn roll_back_to(&mut self, name: &Text, out: &mut dyn Output) -> Result<()> {
        let Transactions { savepoints, suspended, doomed, name: own_name, .. } = &mut self.transactions;
        let place = savepoints.iter().rposition(|(saved, _)| saved == name);
        if *doomed && (place.is_some() || own_name.as_ref() != Some(name)) {
            let message = "After an error this transaction cannot return to a savepoint. Roll back all of it.";
            return Err(ErrorKind::DoomedSavepoint.with(message));
        }
        if let Some((_, savepoint)) = place.and_then(|place| savepoints.drain(place..).next()) {
            // A statement that began after the savepoint must not bring back what is undone here.
            for statement in suspended.iter_mut().filter(|statement| statement.savepoints > savepoints.len()) {
                (statement.start, statement.savepoints) = (Some(savepoint.clone()), savepoints.len());
            }
            self.transaction().rollback_to(&savepoint);
        } else if own_name.as_ref() == Some(name) {
            if self.is_inside(Role::Source) {
                return Err(rollback_in_insert());
            }
            self.roll_back(out).await;
        } else {
            let message = format!("Neither a savepoint nor the outermost transaction is named '{name}'.");
            return Err(ErrorKind::UnknownSavepoint.with(message));
        }
        Ok(())
    }

    fn close_cursors_if_asked(&self) {
        if self.options.cursor_close_on_commit && self.transaction_id().is_some() {
            self.cursors.close_all();
        }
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

fn announce(change: Option<TransactionChange>, out: &mut dyn Output) {
    if let Some(change) = change {
        out.transaction_changed(change);
    }
}

fn rollback_in_insert() -> SqlError {
    ErrorKind::RollbackInInsertExec.with("Inside INSERT ... EXEC, ROLLBACK is not allowed.")
}

fn none_open(kind: ErrorKind, statement: &str) -> SqlError {
    kind.with(format!("{statement} needs an open transaction, and there is none."))
}
