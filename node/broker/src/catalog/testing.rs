//! Builders of catalogs, for the tests of the rules. They check nothing that DDL would.

use std::sync::Arc;

use duologue_txn::catalog::{Entry, Namespace, ObjectName, Registry};
use duologue_txn::{FIRST_USER_ID, ObjectId, SchemaId, Timestamp};

use super::*;
use crate::ids::{ContractId, MessageTypeId, PriorityId, RouteId};

pub fn catalog<const N: usize>(databases: [Database; N]) -> Catalog {
    databases.into_iter().fold(Catalog::default(), |catalog, each| catalog.with(&Arc::new(each)))
}

/// It has no route, and its broker GUID is [`broker`] of its id.
pub fn database(id: i32, name: &str) -> Database {
    let options = DatabaseOptions { broker: broker(id), ..DatabaseOptions::with_new_broker() };
    Database::new(DatabaseId(id), DatabaseRecord { name: name.into(), created: Timestamp(0), options })
}

pub fn broker(database: i32) -> BrokerGuid {
    BrokerGuid(uuid::Uuid::from_u128(database as u128))
}

fn next_id<T: Entry>(registry: &Registry<T>) -> i32 {
    registry.iter().map(|entry| entry.id().into() + 1).fold(FIRST_USER_ID, i32::max)
}

impl Database {
    pub(crate) fn with_type(mut self, name: &str, validation: Validation) -> Self {
        let id = MessageTypeId(next_id(&self.message_types));
        self.message_types.add(MessageType { id, name: name.into(), validation });
        self
    }

    pub(crate) fn with_contract(mut self, name: &str, usages: &[(&str, SentBy)]) -> Self {
        let usages = usages.iter().map(|(name, by)| (self.message_types.find(name).unwrap().id, *by)).collect();
        self.contracts.add(Contract { id: ContractId(next_id(&self.contracts)), name: name.into(), usages });
        self
    }

    /// On a queue of its own, which has the same name.
    pub(crate) fn with_service(mut self, name: &str, contracts: &[&str], options: QueueOptions) -> Self {
        let queue = ObjectId(next_id(&self.objects));
        self.base.objects.add(Object {
            id: queue,
            name: ObjectName::new(Namespace::OBJECTS, SchemaId::DBO, name),
            created: self.created,
            modified: self.created,
            definition: Definition::Queue(options),
        });
        let contracts = contracts.iter().map(|name| self.contracts.find(name).unwrap().id).collect();
        self.services.add(Service {
            id: ServiceId(next_id(&self.services)),
            name: name.into(),
            queue,
            contracts,
            idle_timeout: None,
            nodes: Default::default(),
            topic: None,
        });
        self
    }

    pub(crate) fn with_route(mut self, options: RouteOptions) -> Self {
        let id = next_id(&self.routes);
        self.routes.add(Route { id: RouteId(id), name: id.to_string().into(), options });
        self
    }

    pub(crate) fn with_priority(mut self, criteria: Criteria, level: u8) -> Self {
        let id = next_id(&self.priorities);
        self.priorities.add(Priority { id: PriorityId(id), name: id.to_string().into(), criteria, level });
        self
    }
}
