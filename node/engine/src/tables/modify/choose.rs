//! Chooses and locks the rows that an UPDATE, DELETE or MERGE changes.
//!
//! The rows come from a snapshot. Each is locked and compared with the latest state. If any has changed, the whole
//! choice is made again from a new snapshot, with the locks kept. That tests joins and subqueries again too, and finds
//! a row whose key has changed.

use std::collections::VecDeque;

use bytes::Bytes;
use duologue_governor::{Bulk, Rehash, pause};
use duologue_store::Key;
use duologue_txn::{LockMode, LockTarget};
use duologue_values::{ErrorKind, Result, SqlError, Value};
use foldhash::HashSet;

use super::Clauses;
use super::subject::{Layout, bind_rows_to_change};
use crate::catalog::errors::Numbered;
use crate::catalog::table::{Operation, Table};
use crate::query::binder::Binder;
use crate::query::context::Context;
use crate::query::expr::Expr;
use crate::query::expr::predicate::Predicate;
use crate::query::{Relation, Row};
use crate::tables::hints::Hints;
use crate::tables::storage::TableRef;

/// A choice of many rows that others keep spoiling could go on for ever. After so many rounds it locks the table.
const PATIENCE: u32 = 8;

pub(super) struct Choice {
    /// FROM and WHERE.
    rows: Box<dyn Relation>,
    /// The place of the target's origin columns in those rows.
    origin: usize,
    top: Option<Expr>,
    hints: Hints,
    /// For a MERGE, when each of its clauses applies and what that does. A row that none applies to is passed by.
    pub clauses: Vec<(Predicate, Operation)>,
}

pub(super) struct Chosen {
    /// The place of the clause of a MERGE that applies. For an INSERT, `key` is empty and `old` is all NULL.
    pub clause: usize,
    pub key: Key,
    pub old: Row,
    /// The row of FROM.
    pub joined: Row,
}

/// The outcome of one round.
pub(super) struct Round<'t> {
    table: &'t Table,
    rows: Bulk<VecDeque<(usize, Bytes, Bytes, Row)>>,
    is_spoiled: bool,
}

/// The locks that the choice has taken, as against those that the transaction had before.
#[derive(Default)]
struct Taken {
    this_round: Bulk<Vec<Bytes>>,
    /// In the round before, on rows that this one has not chosen yet.
    spare: Bulk<HashSet<Bytes>>,
}

pub(super) fn bind_choice(binder: &mut Binder<'_>, clauses: &Clauses) -> Result<(Choice, Layout)> {
    if clauses.top.is_some_and(|top| top.percent) {
        return Err(SqlError::unsupported("TOP ... PERCENT in UPDATE, DELETE and MERGE"));
    }
    let top = clauses.top.map(|top| binder.row_limit(&top.count)).transpose()?;
    let (rows, layout, hints) = bind_rows_to_change(binder, clauses)?;
    Ok((Choice { rows, origin: layout.own().end, top, hints, clauses: Vec::new() }, layout))
}

impl Choice {
    pub async fn choose<'t>(&self, cx: &mut Context<'_>, table: &'t TableRef) -> Result<Round<'t>> {
        let storage = table.storage(cx)?;
        let limit = match &self.top {
            Some(count) => cx.row_limit(count).await?,
            None => u64::MAX,
        };
        let limit = limit.min(cx.session.options.most_rows());
        let (mut taken, mut rounds_of_many) = (storage.is_shared.then(Taken::default), 0);
        loop {
            let round = self.round(cx, &table.definition, limit, taken.as_mut()).await?;
            let Some(taken) = &mut taken else { return Ok(round) };
            taken.release_spare(cx);
            if !round.is_spoiled {
                return Ok(round);
            }
            for key in std::mem::take(&mut taken.this_round) {
                taken.spare.make_room()?;
                taken.spare.insert(key);
                pause();
            }
            rounds_of_many += u32::from(round.rows.len() > 1);
            if rounds_of_many == PATIENCE {
                taken.release_spare(cx);
                self.hints.lock(cx, storage.whole(), LockMode::Update).await?;
            }
            cx.forget_reads();
        }
    }

    async fn round<'t>(
        &self,
        cx: &mut Context<'_>,
        table: &'t Table,
        limit: u64,
        mut taken: Option<&mut Taken>,
    ) -> Result<Round<'t>> {
        let mut round = Round { table, rows: Bulk::default(), is_spoiled: false };
        let (mut rows, mut seen, mut updated) =
            (self.rows.open(cx)?, Bulk(HashSet::default()), Bulk(HashSet::default()));
        while (round.rows.len() as u64) < limit
            && let Some(row) = rows.next(cx).await?
        {
            let Some((clause, operation)) = self.clause_for(cx, &row).await? else { continue };
            if operation == Some(Operation::Insert) {
                round.rows.push_back((clause, Bytes::new(), Bytes::new(), row));
                continue;
            }
            // An outer join may give no row of the target, and any join may give one twice.
            let [Value::Binary(key), Value::Binary(stored), ..] = &row[self.origin..] else { continue };
            seen.make_room()?;
            if operation == Some(Operation::Update) {
                updated.make_room()?;
                updated.insert(key.clone());
            }
            if !seen.insert(key.clone()) {
                if updated.contains(key) {
                    let message = "MERGE would change one row twice, since several rows of its source match it.";
                    return Err(ErrorKind::MergeChangesRowTwice.with(message));
                }
                continue;
            }
            if let Some(taken) = &mut taken {
                let Some(is_new_lock) = self.lock(cx, key, taken).await? else { continue };
                let is_unchanged = cx.session.transaction().get(key).numbered()?.is_some_and(|now| now == *stored);
                // For READPAST, a row that was written during the statement is as good as locked.
                if !is_unchanged && self.hints.skips_locked {
                    if is_new_lock {
                        cx.session.transaction().unlock(&Key::from_slice(key));
                    }
                    continue;
                }
                taken.this_round.extend(is_new_lock.then(|| key.clone()));
                round.is_spoiled |= !is_unchanged;
            }
            round.rows.push_back((clause, key.clone(), stored.clone(), row));
        }
        Ok(round)
    }

    /// Outside a MERGE every row is chosen, and has no operation of its own.
    async fn clause_for(&self, cx: &mut Context<'_>, row: &[Value]) -> Result<Option<(usize, Option<Operation>)>> {
        for (place, (applies, operation)) in self.clauses.iter().enumerate() {
            if cx.eval(applies, row).await? == Some(true) {
                return Ok(Some((place, Some(*operation))));
            }
        }
        Ok(self.clauses.is_empty().then_some((0, None)))
    }

    /// Says whether the lock is this choice's to give up. `None` means that READPAST passes the row by.
    async fn lock(&self, cx: &mut Context<'_>, key: &Bytes, taken: &mut Taken) -> Result<Option<bool>> {
        if taken.spare.remove(key) {
            return Ok(Some(true));
        }
        let (transaction, key) = (cx.session.transaction(), Key::from_slice(key));
        let is_new = transaction.held_mode(&key).is_none();
        let target = LockTarget::Key(key);
        // To wait while holding rows that may not be needed would invite a deadlock.
        if !taken.spare.is_empty() && !transaction.try_lock(&target, LockMode::Exclusive) {
            taken.release_spare(cx);
        }
        Ok(self.hints.lock(cx, target, LockMode::Exclusive).await?.then_some(is_new))
    }
}

impl Taken {
    fn release_spare(&mut self, cx: &mut Context<'_>) {
        for key in self.spare.drain() {
            cx.session.transaction().unlock(&Key::from_slice(&key));
            pause();
        }
    }
}

impl Round<'_> {
    pub async fn next(&mut self, cx: &mut Context<'_>) -> Result<Option<Chosen>> {
        let Some((clause, key, stored, joined)) = self.rows.pop_front() else { return Ok(None) };
        cx.pause().await?;
        Ok(Some(Chosen { clause, key: Key::from_slice(&key), old: self.table.decode(&stored)?, joined }))
    }
}
