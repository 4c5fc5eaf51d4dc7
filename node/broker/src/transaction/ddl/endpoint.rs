//! CREATE, ALTER and DROP ENDPOINT.
//!
//! Only binding a port shows whether it is free, so the network changes before the commit. When the transaction ends, in
//! whatever way, the network is set to what is committed.

use duologue_txn::LockMode::Exclusive;
use duologue_txn::names::fold;
use duologue_txn::{DatabaseId, Error as TxnError, FIRST_USER_ID, Kind, record};

use crate::catalog::{EndpointOptions, NodeEndpoint};
use crate::error::{Error, Result};
use crate::transaction::Transaction;

impl Transaction {
    pub async fn create_endpoint(&mut self, name: &str, options: EndpointOptions) -> Result<()> {
        if let Some(other) = self.lock_node_endpoint().await? {
            return Err(Error::SecondEndpoint(other.name.to_string()));
        }
        let id = self.new_id(DatabaseId::MASTER, Kind::Endpoint, FIRST_USER_ID)?.into();
        self.set_node_endpoint(Some(&NodeEndpoint { id, name: name.into(), options })).await
    }

    pub async fn alter_endpoint(&mut self, name: &str, change: impl FnOnce(&mut EndpointOptions)) -> Result<()> {
        let mut endpoint = self.lock_node_endpoint_named(name).await?;
        change(&mut endpoint.options);
        self.set_node_endpoint(Some(&endpoint)).await
    }

    pub async fn drop_endpoint(&mut self, name: &str) -> Result<()> {
        let id = self.lock_node_endpoint_named(name).await?.id;
        self.forget_access(DatabaseId::MASTER, Kind::Endpoint, id.0)?;
        self.set_node_endpoint(None).await
    }

    /// Must come before the endpoint is unlocked, so that it cannot undo the next transaction's change.
    pub(in crate::transaction) fn settle_listener(&mut self) {
        if std::mem::take(&mut self.has_moved_listener) {
            drop(self.node.network.listen(NodeEndpoint::listening(self.node.catalog().endpoint())));
        }
    }

    async fn lock_node_endpoint(&mut self) -> Result<Option<NodeEndpoint>> {
        self.lock(NodeEndpoint::key(), Exclusive).await?;
        Ok(self.catalog().endpoint().cloned())
    }

    async fn lock_node_endpoint_named(&mut self, name: &str) -> Result<NodeEndpoint> {
        let named = self.lock_node_endpoint().await?.filter(|endpoint| fold(&endpoint.name) == fold(name));
        Ok(named.ok_or_else(|| TxnError::NotFound { kind: Kind::Endpoint, name: name.to_owned(), similar: None })?)
    }

    async fn set_node_endpoint(&mut self, endpoint: Option<&NodeEndpoint>) -> Result<()> {
        self.has_moved_listener = true;
        self.node.network.listen(NodeEndpoint::listening(endpoint)).await?;
        Ok(self.write_catalog(NodeEndpoint::key(), endpoint.map(record::encode))?)
    }
}
