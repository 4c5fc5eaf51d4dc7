//! CREATE, ALTER and DROP ROUTE.

use duologue_txn::DatabaseId;

use crate::catalog::{Route, RouteOptions};
use crate::error::Result;
use crate::transaction::Transaction;

impl Transaction {
    pub async fn create_route(&mut self, database: DatabaseId, name: &str, options: RouteOptions) -> Result<()> {
        options.check()?;
        let id = self.claim::<Route>(database, name).await?;
        Ok(self.save(database, &Route { id, name: name.into(), options })?)
    }

    pub async fn alter_route(
        &mut self,
        database: DatabaseId,
        name: &str,
        change: impl FnOnce(&mut RouteOptions),
    ) -> Result<()> {
        let mut route = (*self.lock_to_change::<Route>(database, name).await?).clone();
        change(&mut route.options);
        route.options.check()?;
        Ok(self.save(database, &route)?)
    }

    pub async fn drop_route(&mut self, database: DatabaseId, name: &str) -> Result<()> {
        let route = self.lock_to_change::<Route>(database, name).await?;
        Ok(self.erase(database, &*route)?)
    }
}
