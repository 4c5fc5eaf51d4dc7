//! Which locks a reader takes: its table hints, over the session's isolation level.

use std::time::Duration;

use duologue_broker::Transaction;
use duologue_tsql::ast::{IsolationLevel, TableHint};
use duologue_txn::{LockMode, LockTarget};
use duologue_values::{ErrorKind, Result, SqlError};

use crate::catalog::errors::Numbered;
use crate::query::context::Context;

/// The most locks that a transaction may hold and still read another row under a lock.
const MAX_LOCKS: usize = 10_000_000;

#[derive(Clone, Copy, Default)]
pub(crate) struct Hints {
    protection: Option<Protection>,
    /// From UPDLOCK, XLOCK or TABLOCKX.
    mode: Option<LockMode>,
    whole_table: bool,
    pub skips_locked: bool,
    no_wait: bool,
    /// The statement changes the rows, and locks each of them itself.
    is_target: bool,
}

/// What a reader is kept from seeing, from the least to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Protection {
    /// NOLOCK. It reads the statement's snapshot all the same.
    Nothing,
    Snapshot,
    /// It waits for a row's writer, and keeps no lock.
    WritersAtWork,
    ChangedRows,
    NewRows,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Locking {
    None,
    /// Each row that passes the filter.
    Rows {
        mode: LockMode,
        keeps: bool,
    },
    /// The keys and ranges that are searched, whatever is in them.
    Spans(LockMode),
    Table(LockMode),
}

impl Hints {
    pub fn new(written: &[TableHint]) -> Result<Self> {
        let mut hints = Self::default();
        for hint in written {
            match hint {
                TableHint::NoLock => set_once(&mut hints.protection, Protection::Nothing)?,
                TableHint::ReadCommitted => set_once(&mut hints.protection, Protection::Snapshot)?,
                TableHint::ReadCommittedLock => set_once(&mut hints.protection, Protection::WritersAtWork)?,
                TableHint::RepeatableRead => set_once(&mut hints.protection, Protection::ChangedRows)?,
                TableHint::HoldLock => set_once(&mut hints.protection, Protection::NewRows)?,
                TableHint::UpdLock => set_once(&mut hints.mode, LockMode::Update)?,
                TableHint::XLock => set_once(&mut hints.mode, LockMode::Exclusive)?,
                TableHint::TabLock | TableHint::TabLockX => hints.whole_table = true,
                TableHint::ReadPast => hints.skips_locked = true,
                TableHint::NoWait => hints.no_wait = true,
                TableHint::RowLock | TableHint::PagLock => {}
                TableHint::Snapshot => return Err(SqlError::unsupported("the table hint SNAPSHOT")),
            }
        }
        if written.contains(&TableHint::TabLockX) {
            hints.mode = Some(LockMode::Exclusive);
        }
        if hints.protection == Some(Protection::Nothing) && (hints.mode.is_some() || hints.skips_locked) {
            return Err(conflict());
        }
        Ok(hints)
    }

    /// For the table that a statement changes.
    pub fn of_target(written: &[TableHint]) -> Result<Self> {
        let hints = Self::new(written)?;
        if hints.protection == Some(Protection::Nothing) {
            return Err(ErrorKind::NoLockOnTarget.with("The table that a statement changes cannot have NOLOCK."));
        }
        Ok(Self { is_target: true, ..hints })
    }

    /// For a target that is read below a TOP. Rows that READPAST skips must not count, so they are locked as read.
    pub fn below_top(self) -> Self {
        if self.skips_locked { Self { is_target: false, mode: Some(LockMode::Exclusive), ..self } } else { self }
    }

    /// A queue's rows are locked only by RECEIVE, through their conversation groups.
    pub fn refuse_on_queue(self) -> Result<()> {
        if self.take_locks() { Err(SqlError::unsupported("locking hints on a queue")) } else { Ok(()) }
    }

    /// Whether they call for locks at any isolation level.
    pub(super) fn take_locks(self) -> bool {
        self.locking(IsolationLevel::ReadCommitted).is_ok_and(|locking| locking != Locking::None)
    }

    pub(super) fn locking(self, level: IsolationLevel) -> Result<Locking> {
        let protection = self.protection.unwrap_or(match level {
            IsolationLevel::RepeatableRead => Protection::ChangedRows,
            IsolationLevel::Serializable => Protection::NewRows,
            _ => Protection::Snapshot,
        });
        if self.skips_locked && protection == Protection::NewRows {
            return Err(ErrorKind::ReadPastNotAllowed.with("READPAST cannot be combined with SERIALIZABLE."));
        }
        let means_to_write = self.mode.is_some() || self.is_target;
        let mode = self.mode.unwrap_or(if self.is_target { LockMode::Update } else { LockMode::Shared });
        let keeps = means_to_write || protection >= Protection::ChangedRows;
        Ok(match protection {
            Protection::Nothing => Locking::None,
            _ if self.whole_table && means_to_write => Locking::Table(LockMode::Exclusive),
            _ if self.whole_table && keeps => Locking::Table(mode),
            Protection::NewRows => Locking::Spans(mode),
            _ if self.is_target => Locking::None,
            Protection::Snapshot if !(keeps || self.skips_locked || self.whole_table) => Locking::None,
            _ => Locking::Rows { mode, keeps },
        })
    }

    /// The transaction, which waits for its next lock as long as the hints allow.
    pub(super) fn transaction<'c>(self, cx: &'c mut Context<'_>) -> &'c mut Transaction {
        let transaction = cx.transaction();
        if self.no_wait {
            transaction.set_lock_timeout(Some(Duration::ZERO));
        }
        transaction
    }

    /// Takes a lock, waiting as long as the hints allow. `false` means that READPAST passes it by.
    pub async fn lock(self, cx: &mut Context<'_>, target: LockTarget, mode: LockMode) -> Result<bool> {
        let transaction = cx.session.transaction();
        if transaction.locks_held() >= MAX_LOCKS {
            return Err(ErrorKind::TooManyLocks.with(format!("A transaction can hold at most {MAX_LOCKS} locks.")));
        }
        if transaction.try_lock(&target, mode) {
            return Ok(true);
        }
        if self.skips_locked && matches!(target, LockTarget::Key(_)) {
            return Ok(false);
        }
        if self.no_wait {
            return Err(duologue_txn::Error::LockTimeout).numbered();
        }
        transaction.lock(target, mode).await.numbered().map(|()| true)
    }
}

fn set_once<T: PartialEq + Copy>(setting: &mut Option<T>, value: T) -> Result<()> {
    if *setting.get_or_insert(value) == value { Ok(()) } else { Err(conflict()) }
}

fn conflict() -> SqlError {
    ErrorKind::ConflictingHints.with("The table's locking hints contradict one another.")
}
