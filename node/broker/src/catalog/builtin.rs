//! The message types, contracts and services that every database has. They are not stored. The names and ids are SQL Server's.

use duologue_txn::catalog::{Namespace, ObjectName};
use duologue_txn::{FIRST_USER_ID, Fatal, ObjectId, SchemaId, fatal};

use super::SentBy::{self, Any, Initiator, Target};
use super::{Contract, Database, Definition, MessageType, Object, QueueOptions, Service, Validation};
use crate::ids::{ContractId, MessageTypeId, ServiceId};

impl MessageTypeId {
    pub const ERROR: Self = Self(1);
    pub const END_DIALOG: Self = Self(2);
    pub const QUERY_NOTIFICATION: Self = Self(3);
    pub const EVENT_NOTIFICATION: Self = Self(4);
    pub const DIALOG_TIMER: Self = Self(5);
    pub const MISSING_ROUTE: Self = Self(6);
    pub const MISSING_BINDING: Self = Self(8);
    pub const DEFAULT: Self = Self(14);
    /// A subscription's request to its topic. No catalog lists it.
    pub const SUBSCRIBE: Self = Self(15);

    /// Any dialog can get these, and only the broker makes them.
    pub(crate) fn is_system(self) -> bool {
        matches!(self, Self::ERROR | Self::END_DIALOG | Self::DIALOG_TIMER)
    }
}

impl ContractId {
    pub const POST_QUERY_NOTIFICATION: Self = Self(1);
    pub const POST_EVENT_NOTIFICATION: Self = Self(2);
    pub const CONFIGURATION_NOTICE: Self = Self(3);
    pub const DEFAULT: Self = Self(6);
}

impl ServiceId {
    /// Initiates the dialogs of query notifications.
    pub const QUERY_NOTIFICATIONS: Self = Self(1);
    /// Initiates the dialogs of event notifications.
    pub const EVENT_NOTIFICATIONS: Self = Self(2);
    /// Initiates the dialogs with the configuration service.
    pub const BROKER: Self = Self(3);

    pub fn is_built_in(self) -> bool {
        self.0 < FIRST_USER_ID
    }
}

const PREFIX: &str = "http://schemas.microsoft.com/SQL/";

/// In the order of their ids, from 1.
const MESSAGE_TYPES: [(&str, Validation); 14] = [
    ("ServiceBroker/Error", Validation::WellFormedXml),
    ("ServiceBroker/EndDialog", Validation::Empty),
    ("Notifications/QueryNotification", Validation::WellFormedXml),
    ("Notifications/EventNotification", Validation::WellFormedXml),
    ("ServiceBroker/DialogTimer", Validation::Empty),
    ("ServiceBroker/BrokerConfigurationNotice/MissingRoute", Validation::WellFormedXml),
    ("ServiceBroker/BrokerConfigurationNotice/FailedRoute", Validation::WellFormedXml),
    ("ServiceBroker/BrokerConfigurationNotice/MissingRemoteServiceBinding", Validation::WellFormedXml),
    ("ServiceBroker/BrokerConfigurationNotice/FailedRemoteServiceBinding", Validation::WellFormedXml),
    ("ServiceBroker/ServiceEcho/Echo", Validation::None),
    ("ServiceBroker/ServiceDiagnostic/Query", Validation::WellFormedXml),
    ("ServiceBroker/ServiceDiagnostic/Status", Validation::WellFormedXml),
    ("ServiceBroker/ServiceDiagnostic/Description", Validation::None),
    ("DEFAULT", Validation::None),
];

/// Likewise, each with the ids of its message types.
const CONTRACTS: [(&str, &[(i32, SentBy)]); 6] = [
    ("Notifications/PostQueryNotification", &[(3, Initiator)]),
    ("Notifications/PostEventNotification", &[(4, Initiator)]),
    ("ServiceBroker/BrokerConfigurationNotice", &[(6, Initiator), (7, Initiator), (8, Initiator), (9, Initiator)]),
    ("ServiceBroker/ServiceEcho", &[(10, Any)]),
    ("ServiceBroker/ServiceDiagnostic", &[(11, Initiator), (12, Target), (13, Target)]),
    ("DEFAULT", &[(14, Any)]),
];

/// Likewise, each with its queue, which has the same id. None of them accepts a contract.
const SERVICES: [(&str, &str); 3] = [
    ("Notifications/QueryNotificationService", "QueryNotificationErrorsQueue"),
    ("Notifications/EventNotificationService", "EventNotificationErrorsQueue"),
    ("ServiceBroker/ServiceBroker", "ServiceBrokerQueue"),
];

impl Database {
    /// The names of a built-in service and contract.
    pub(crate) fn built_in(&self, service: ServiceId, contract: ContractId) -> fatal::Result<(&str, &str)> {
        let (service, contract) =
            self.services.get(service).zip(self.contracts.get(contract)).ok_or(Fatal::Damaged("catalog"))?;
        Ok((&service.name, &contract.name))
    }
}

pub(super) fn add_to(database: &mut Database) {
    let in_full = |name: &str| if name == "DEFAULT" { name.into() } else { [PREFIX, name].concat().into() };
    for (id, (name, validation)) in (1..).zip(MESSAGE_TYPES) {
        database.message_types.add(MessageType { id: MessageTypeId(id), name: in_full(name), validation });
    }
    for (id, (name, usages)) in (1..).zip(CONTRACTS) {
        let usages = usages.iter().map(|&(message_type, sent_by)| (MessageTypeId(message_type), sent_by)).collect();
        database.contracts.add(Contract { id: ContractId(id), name: in_full(name), usages });
    }
    for (id, (name, queue_name)) in (1..).zip(SERVICES) {
        let (queue, created) = (ObjectId(id), database.created);
        let queue_name = ObjectName::new(Namespace::OBJECTS, SchemaId::DBO, queue_name);
        let definition = Definition::Queue(QueueOptions::default());
        database.base.objects.add(Object { id: queue, name: queue_name, created, modified: created, definition });
        database.services.add(Service {
            id: ServiceId(id),
            name: in_full(name),
            queue,
            contracts: Vec::new(),
            idle_timeout: None,
            nodes: Default::default(),
            topic: None,
        });
    }
}
