//! CREATE, ALTER and DROP for message types, contracts and services.

use std::time::Duration;

use duologue_governor::pause;
use duologue_transport::NodeName;
use duologue_txn::LockMode::Shared;
use duologue_txn::random::HashSet;
use duologue_txn::{DatabaseId, Kind, ObjectId, refuse_if_used};

use super::refuse_topic;
use crate::catalog::{Contract, Heading, MessageType, SentBy, Service, Validation};
use crate::error::{Error, Result};
use crate::ids::{MessageTypeId, Role};
use crate::transaction::Transaction;

pub enum ContractChange<'a> {
    Add(&'a str),
    Drop(&'a str),
}

impl Transaction {
    pub async fn create_message_type(
        &mut self,
        database: DatabaseId,
        name: &str,
        validation: Validation,
    ) -> Result<()> {
        let id = self.claim::<MessageType>(database, name).await?;
        Ok(self.save(database, &MessageType { id, name: name.into(), validation })?)
    }

    pub async fn alter_message_type(&mut self, database: DatabaseId, name: &str, validation: Validation) -> Result<()> {
        let old = self.lock_to_change::<MessageType>(database, name).await?;
        Ok(self.save(database, &MessageType { validation, ..(*old).clone() })?)
    }

    pub async fn drop_message_type(&mut self, database: DatabaseId, name: &str) -> Result<()> {
        let message_type = self.lock_to_change::<MessageType>(database, name).await?;
        let catalog = self.database(database)?;
        let contract = catalog.contracts.filed_under(Heading::MessageType(message_type.id)).next();
        refuse_if_used(Kind::MessageType, name, contract)?;
        Ok(self.erase(database, &*message_type)?)
    }

    pub async fn create_contract(&mut self, database: DatabaseId, name: &str, types: &[(&str, SentBy)]) -> Result<()> {
        let id = self.claim::<Contract>(database, name).await?;
        let mut contract = Contract { id, name: name.into(), usages: Vec::new() };
        self.add_usages(database, &mut contract, types).await?;
        if !contract.usages.iter().any(|(_, sent_by)| sent_by.allows(Role::Initiator)) {
            return Err(Error::NothingForInitiator(name.to_owned()));
        }
        Ok(self.save(database, &contract)?)
    }

    /// Nothing that the contract allowed is taken away, so its dialogs go on.
    pub async fn widen_contract(&mut self, database: DatabaseId, name: &str, types: &[(&str, SentBy)]) -> Result<()> {
        let mut contract = (*self.lock_to_change::<Contract>(database, name).await?).clone();
        self.add_usages(database, &mut contract, types).await?;
        Ok(self.save(database, &contract)?)
    }

    async fn add_usages(
        &mut self,
        database: DatabaseId,
        contract: &mut Contract,
        types: &[(&str, SentBy)],
    ) -> Result<()> {
        let mut listed = HashSet::default();
        for &(type_name, sent_by) in types {
            pause();
            let message_type = self.lock_named::<MessageType>(database, type_name, Shared).await?;
            if message_type.id.is_system() && message_type.id != MessageTypeId::DIALOG_TIMER {
                return Err(Error::SystemMessageType(type_name.to_owned()));
            }
            if !listed.insert(message_type.id) {
                return Err(Error::ListedTwice { kind: Kind::MessageType, name: type_name.to_owned() });
            }
            contract.allow(message_type.id, sent_by);
        }
        Ok(())
    }

    /// The contract's dialogs fail once the transaction commits.
    pub async fn drop_contract(&mut self, database: DatabaseId, name: &str) -> Result<()> {
        let contract = self.lock_to_change::<Contract>(database, name).await?;
        let catalog = self.database(database)?;
        let service = catalog.services.filed_under(Heading::Contract(contract.id)).next();
        refuse_if_used(Kind::Contract, name, service)?;
        let rule = catalog.priorities.filed_under(Heading::Contract(contract.id)).next();
        refuse_if_used(Kind::Contract, name, rule)?;
        refuse_if_used(Kind::Contract, name, catalog.subscriptions.filed_under(Heading::Contract(contract.id)).next())?;
        self.order_sweep((database, None))?;
        Ok(self.erase(database, &*contract)?)
    }

    pub async fn create_service(
        &mut self,
        database: DatabaseId,
        name: &str,
        queue: ObjectId,
        contracts: &[&str],
    ) -> Result<()> {
        let id = self.claim::<Service>(database, name).await?;
        let changes: Vec<_> = contracts.iter().copied().map(ContractChange::Add).collect();
        let service = Service {
            id,
            name: name.into(),
            queue,
            contracts: Vec::new(),
            idle_timeout: None,
            nodes: Default::default(),
            topic: None,
        };
        self.save_service(database, service, &changes).await
    }

    /// A new queue takes over the service's waiting messages too. The dialogs that it has accepted on a contract that it
    /// drops fail once the transaction commits.
    pub async fn alter_service(
        &mut self,
        database: DatabaseId,
        name: &str,
        queue: Option<ObjectId>,
        changes: &[ContractChange<'_>],
    ) -> Result<()> {
        let old = self.lock_to_change::<Service>(database, name).await?;
        refuse_topic(&old)?;
        if queue.is_none() && changes.is_empty() {
            return Err(Error::ServiceUnchanged(name.to_owned()));
        }
        self.save_service(database, Service { queue: queue.unwrap_or(old.queue), ..(*old).clone() }, changes).await?;
        if changes.iter().any(|change| matches!(change, ContractChange::Drop(_))) {
            self.order_sweep((database, Some(old.id)))?;
        }
        self.reroute_own_sends()
    }

    /// It holds for the endpoints that are there already, too.
    pub async fn set_idle_timeout(
        &mut self,
        database: DatabaseId,
        name: &str,
        timeout: Option<Duration>,
    ) -> Result<()> {
        let old = self.lock_to_change::<Service>(database, name).await?;
        refuse_topic(&old)?;
        self.order_sweep((database, Some(old.id)))?;
        Ok(self.save(database, &Service { idle_timeout: timeout, ..(*old).clone() })?)
    }

    /// Grants or denies SEND to a node, or with `None` revokes either. Open dialogs go on.
    pub async fn permit_node(
        &mut self,
        database: DatabaseId,
        service: &str,
        node: NodeName,
        may_send: Option<bool>,
    ) -> Result<()> {
        let mut service = (*self.lock_to_change::<Service>(database, service).await?).clone();
        service.nodes.remove(&node);
        service.nodes.extend(Some(node).zip(may_send));
        Ok(self.save(database, &service)?)
    }

    async fn save_service(
        &mut self,
        database: DatabaseId,
        mut service: Service,
        changes: &[ContractChange<'_>],
    ) -> Result<()> {
        self.lock_object(database, service.queue, Shared).await?;
        for change in changes {
            let (ContractChange::Add(name) | ContractChange::Drop(name)) = *change;
            let id = self.lock_named::<Contract>(database, name, Shared).await?.id;
            match (change, service.contracts.contains(&id)) {
                (ContractChange::Add(_), false) => service.contracts.push(id),
                (ContractChange::Drop(_), true) => service.contracts.retain(|listed| *listed != id),
                (ContractChange::Add(_), true) => {
                    return Err(Error::ListedTwice { kind: Kind::Contract, name: name.to_owned() });
                }
                (ContractChange::Drop(_), false) => {
                    let (service, contract) = (service.name.to_string(), name.to_owned());
                    return Err(Error::ContractNotListed { service, contract });
                }
            }
        }
        Ok(self.save(database, &service)?)
    }

    /// The service's dialogs end with an error once the transaction commits.
    pub async fn drop_service(&mut self, database: DatabaseId, name: &str) -> Result<()> {
        let service = self.lock_to_change::<Service>(database, name).await?;
        refuse_topic(&service)?;
        self.remove_service(database, &service)
    }

    pub(super) fn remove_service(&mut self, database: DatabaseId, service: &Service) -> Result<()> {
        let catalog = self.database(database)?;
        refuse_if_used(
            Kind::Service,
            &service.name,
            catalog.priorities.filed_under(Heading::Service(service.id)).next(),
        )?;
        refuse_if_used(
            Kind::Service,
            &service.name,
            catalog.subscriptions.filed_under(Heading::Service(service.id)).next(),
        )?;
        self.order_sweep((database, Some(service.id)))?;
        Ok(self.erase(database, service)?)
    }
}
