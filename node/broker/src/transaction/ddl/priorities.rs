//! CREATE, ALTER and DROP BROKER PRIORITY.

use duologue_txn::LockMode::Shared;
use duologue_txn::catalog::ListedIn;
use duologue_txn::{DatabaseId, Error as TxnError, Kind};

use crate::catalog::{Catalog, Contract, Criteria, Priority, Service};
use crate::error::{Error, Result};
use crate::transaction::{Transaction, check_remote_name};

/// The outer `None` keeps a criterion as it is; the inner one is ANY.
#[derive(Default)]
pub struct PriorityChange<'a> {
    pub contract: Option<Option<&'a str>>,
    pub local_service: Option<Option<&'a str>>,
    pub remote_service: Option<Option<&'a str>>,
    pub level: Option<i64>,
}

impl Transaction {
    pub async fn create_priority(
        &mut self,
        database: DatabaseId,
        name: &str,
        change: &PriorityChange<'_>,
    ) -> Result<()> {
        let id = self.claim::<Priority>(database, name).await.map_err(|error| match error {
            TxnError::Exists { name, .. } => Error::PriorityRepeated(name),
            other => other.into(),
        })?;
        let rule = Priority { id, name: name.into(), criteria: Criteria::default(), level: Priority::DEFAULT_LEVEL };
        self.save_priority(database, rule, change).await
    }

    pub async fn alter_priority(
        &mut self,
        database: DatabaseId,
        name: &str,
        change: &PriorityChange<'_>,
    ) -> Result<()> {
        let rule = self.lock_to_change::<Priority>(database, name).await?;
        self.save_priority(database, (*rule).clone(), change).await
    }

    async fn save_priority(
        &mut self,
        database: DatabaseId,
        mut rule: Priority,
        change: &PriorityChange<'_>,
    ) -> Result<()> {
        if let Some(level) = change.level {
            let in_range = u8::try_from(level).ok().filter(|level| (1..=10).contains(level));
            rule.level = in_range.ok_or(Error::PriorityLevel(level))?;
        }
        if let Some(contract) = change.contract {
            rule.criteria.contract = self.id_unless_any::<Contract>(database, contract).await?;
        }
        if let Some(service) = change.local_service {
            rule.criteria.local_service = self.id_unless_any::<Service>(database, service).await?;
        }
        if let Some(service) = change.remote_service {
            service.map(check_remote_name).transpose()?;
            rule.criteria.remote_service = service.map(str::to_owned);
        }
        self.lock_all_of(database, Kind::Priority).await?;
        let catalog = self.database(database)?;
        match catalog.priorities.filed_under(rule.criteria.heading()).find(|other| other.id != rule.id) {
            Some(other) => Err(Error::PriorityRepeated(other.name.to_string())),
            None => Ok(self.save(database, &rule)?),
        }
    }

    pub async fn drop_priority(&mut self, database: DatabaseId, name: &str) -> Result<()> {
        let rule = self.lock_to_change::<Priority>(database, name).await?;
        Ok(self.erase(database, &*rule)?)
    }

    async fn id_unless_any<T: ListedIn<Catalog>>(
        &mut self,
        database: DatabaseId,
        name: Option<&str>,
    ) -> Result<Option<T::Id>> {
        let Some(name) = name else { return Ok(None) };
        Ok(Some(self.lock_named::<T>(database, name, Shared).await?.id()))
    }
}
