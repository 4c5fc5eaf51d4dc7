//! Locks on names that an application chooses. They are keys in the broker's lock table, so they take part in deadlocks.

use std::collections::HashMap;
use std::time::Duration;

use duologue_broker::{LastingLocks, Transaction};
use duologue_store::Key;
use duologue_txn::keys::rows_prefix;
use duologue_txn::names::{fold, same_name};
use duologue_txn::{Error, LockMode, PrincipalId, TransactionId};
use duologue_values::{ErrorKind, Result, SqlError};

use super::State;
use crate::catalog::Database;
use crate::catalog::errors::Numbered;

/// Sets these keys apart from those of tables.
pub(crate) const KEY_SPACE: u8 = 0xFF;

/// For each owner.
const MAX_LOCKS: usize = 100_000;

const MODES: [(&str, LockMode); 3] =
    [("Shared", LockMode::Shared), ("Update", LockMode::Update), ("Exclusive", LockMode::Exclusive)];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Owner {
    Transaction,
    Session,
}

/// A name to lock, and for whom.
pub(crate) struct Claim {
    key: Key,
    owner: Owner,
}

/// The return codes of `sp_getapplock`.
#[derive(Clone, Copy)]
pub(crate) enum Grant {
    AtOnce = 0,
    AfterWaiting = 1,
    TimedOut = -1,
    DeadlockVictim = -3,
}

/// How many times each lock has been taken, and so must be released.
type Counts = HashMap<Key, u64>;

#[derive(Default)]
pub(crate) struct ApplicationLocks {
    lasting: Option<LastingLocks>,
    of_session: Counts,
    /// The counts are void once that transaction has ended.
    of_transaction: Option<(TransactionId, Counts)>,
}

impl ApplicationLocks {
    pub fn release_sessions_own(&mut self) {
        (self.lasting, self.of_session) = Default::default();
    }

    /// Called for each transaction that the session begins.
    pub fn accompany(&self, transaction: &Transaction) {
        self.lasting.iter().for_each(|lasting| lasting.accompany(transaction));
    }
}

pub(crate) fn lock_mode(name: Option<&str>) -> Result<LockMode> {
    let name = name.unwrap_or("NULL");
    match MODES.iter().find(|(known, _)| same_name(known, name)) {
        Some((_, mode)) => Ok(*mode),
        None if same_name(name, "IntentShared") || same_name(name, "IntentExclusive") => {
            Err(SqlError::unsupported(format_args!("the application lock mode {name}")))
        }
        None => Err(ErrorKind::BadLockMode.with(format!("'{name}' is not a mode of an application lock."))),
    }
}

type Holder = duologue_txn::Transaction<duologue_broker::Catalog>;

impl State {
    pub fn claim(&self, principal: Option<&str>, resource: Option<&str>, owner: Option<&str>) -> Result<Claim> {
        let resource = resource.ok_or_else(|| ErrorKind::BadLockResource.with("An application lock needs a name."))?;
        let principal = fold(principal.unwrap_or("NULL"));
        let rights = self.rights();
        let is_own = |database: &Database| {
            let token = rights.token_in(database)?;
            database
                .principals
                .named(&principal)
                .map(|named| token.includes(named.id) || token.includes(PrincipalId::DB_OWNER))
        };
        if rights.catalog.database(self.database.id).ok().and_then(|database| is_own(database)) != Some(true) {
            return Err(
                ErrorKind::UnknownLockPrincipal.with(format!("The caller is no user or role named '{principal}'."))
            );
        }
        let owner = match owner.unwrap_or("Transaction") {
            owner if same_name(owner, "Session") => Owner::Session,
            owner if !same_name(owner, "Transaction") => {
                return Err(ErrorKind::BadLockOwner.with(format!("'{owner}' is neither Transaction nor Session.")));
            }
            _ if self.transaction_count() == 0 => {
                let message = "An application lock that a transaction owns needs an open transaction.";
                return Err(ErrorKind::NeedsTransaction.with(message));
            }
            _ => Owner::Transaction,
        };
        let mut key = rows_prefix(self.database.id);
        for part in [&[KEY_SPACE], principal.as_bytes(), b"/", resource.as_bytes()] {
            key.extend_from_slice(part);
        }
        Ok(Claim { key, owner })
    }

    /// A deadlock's victim keeps its transaction, and it is for the application to roll that back.
    pub async fn take_application_lock(
        &mut self,
        claim: Claim,
        mode: LockMode,
        timeout: Option<Duration>,
    ) -> Result<Grant> {
        let counts = self.counts(claim.owner);
        if counts.len() >= MAX_LOCKS && !counts.contains_key(&claim.key) {
            return Err(ErrorKind::OutOfMemory.with(format!("An owner has at most {MAX_LOCKS} application locks.")));
        }
        let holder = self.holder_mut(claim.owner);
        let mut grant = Grant::AtOnce;
        if !holder.try_lock(&claim.key.clone().into(), mode) {
            holder.set_lock_timeout(timeout);
            grant = match holder.lock(claim.key.clone(), mode).await {
                Err(Error::LockTimeout) => return Ok(Grant::TimedOut),
                Err(Error::Deadlock) => return Ok(Grant::DeadlockVictim),
                other => other.numbered().map(|()| Grant::AfterWaiting)?,
            };
        }
        *self.counts(claim.owner).entry(claim.key).or_default() += 1;
        Ok(grant)
    }

    /// Says whether the owner held it.
    pub fn release_application_lock(&mut self, claim: &Claim) -> bool {
        let counts = self.counts(claim.owner);
        let Some(count) = counts.get_mut(&claim.key) else { return false };
        *count -= 1;
        if *count == 0 {
            counts.remove(&claim.key);
            self.holder_mut(claim.owner).unlock(&claim.key);
        }
        true
    }

    pub fn application_lock_mode(&self, claim: &Claim) -> &'static str {
        let held = self.holder(claim.owner).and_then(|holder| holder.held_mode(&claim.key));
        MODES.iter().find(|(_, mode)| Some(*mode) == held).map_or("NoLock", |(name, _)| name)
    }

    pub fn could_take_application_lock(&self, claim: Claim, mode: LockMode) -> bool {
        // The two owners are partners, so either can ask for both.
        match self.holder(Owner::Session).or(self.holder(Owner::Transaction)) {
            Some(holder) => holder.could_lock(&claim.key.into(), mode),
            None => self.node.broker().begin().could_lock(&claim.key.into(), mode),
        }
    }

    fn holder(&self, owner: Owner) -> Option<&Holder> {
        match owner {
            Owner::Transaction => self.transactions.started().map(|transaction| &**transaction),
            Owner::Session => self.application_locks.lasting.as_ref().map(LastingLocks::holder),
        }
    }

    fn holder_mut(&mut self, owner: Owner) -> &mut Holder {
        if owner == Owner::Transaction {
            return self.transaction();
        }
        let lasting = self.application_locks.lasting.get_or_insert_with(|| self.node.broker().lasting_locks());
        self.transactions.started().into_iter().for_each(|transaction| lasting.accompany(transaction));
        self.id.presence().set_lasting_holder(lasting.holder().id());
        lasting.holder_mut()
    }

    fn counts(&mut self, owner: Owner) -> &mut Counts {
        if owner == Owner::Session {
            return &mut self.application_locks.of_session;
        }
        let current = self.transaction().id();
        let counts = &mut self.application_locks.of_transaction;
        counts.take_if(|(id, _)| *id != current);
        &mut counts.get_or_insert_with(|| (current, Counts::new())).1
    }
}
