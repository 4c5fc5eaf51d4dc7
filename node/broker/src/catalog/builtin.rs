//! The message types, contracts and services that every database has. They are not stored. The names and ids are SQL Server's.

use duologue_txn::catalog::{Namespace, ObjectName};
use duologue_txn::{FIRST_USER_ID, ObjectId, SchemaId};

use super::{Contract, Database, Definition, MessageType, Object, QueueOptions, SentBy, Service, Validation};
use crate::ids::{ContractId, MessageTypeId, ServiceId};

impl MessageTypeId {
    pub const ERROR: Self = Self(1);
    pub const END_DIALOG: Self = Self(2);
    pub const EVENT_NOTIFICATION: Self = Self(4);
    pub const DIALOG_TIMER: Self = Self(5);
    pub const MISSING_ROUTE: Self = Self(6);
    pub const MISSING_BINDING: Self = Self(8);
    pub const DEFAULT: Self = Self(14);

    /// Any dialog can get these, and only the broker makes them.
    pub(crate) fn is_system(self) -> bool {
        matches!(self, Self::ERROR | Self::END_DIALOG | Self::DIALOG_TIMER)
    }
}

impl ContractId {
    pub const POST_EVENT_NOTIFICATION: Self = Self(2);
    pub const CONFIGURATION_NOTICE: Self = Self(3);
    pub const DEFAULT: Self = Self(6);
}

impl ServiceId {
    /// Initiates the dialogs of event notifications.
    pub const EVENT_NOTIFICATIONS: Self = Self(2);
    /// Initiates the dialogs with the configuration service.
    pub const BROKER: Self = Self(3);

    pub fn is_built_in(self) -> bool {
        self.0 < FIRST_USER_ID
    }
}

pub(super) fn add_to(database: &mut Database) {
    let system = |name| format!("http://schemas.microsoft.com/SQL/{name}");
    let notice = system("ServiceBroker/BrokerConfigurationNotice");
    for (id, name, validation) in [
        (MessageTypeId::ERROR, system("ServiceBroker/Error"), Validation::WellFormedXml),
        (MessageTypeId::END_DIALOG, system("ServiceBroker/EndDialog"), Validation::Empty),
        (MessageTypeId::EVENT_NOTIFICATION, system("Notifications/EventNotification"), Validation::WellFormedXml),
        (MessageTypeId::DIALOG_TIMER, system("ServiceBroker/DialogTimer"), Validation::Empty),
        (MessageTypeId::MISSING_ROUTE, format!("{notice}/MissingRoute"), Validation::WellFormedXml),
        (MessageTypeId::MISSING_BINDING, format!("{notice}/MissingRemoteServiceBinding"), Validation::WellFormedXml),
        (MessageTypeId::DEFAULT, "DEFAULT".to_owned(), Validation::None),
    ] {
        database.message_types.add(MessageType { id, name: name.into(), validation });
    }
    for (id, name, types, sent_by) in [
        (
            ContractId::POST_EVENT_NOTIFICATION,
            system("Notifications/PostEventNotification"),
            &[MessageTypeId::EVENT_NOTIFICATION][..],
            SentBy::Initiator,
        ),
        (
            ContractId::CONFIGURATION_NOTICE,
            notice,
            &[MessageTypeId::MISSING_ROUTE, MessageTypeId::MISSING_BINDING],
            SentBy::Initiator,
        ),
        (ContractId::DEFAULT, "DEFAULT".to_owned(), &[MessageTypeId::DEFAULT], SentBy::Any),
    ] {
        let usages = types.iter().map(|message_type| (*message_type, sent_by)).collect();
        database.contracts.add(Contract { id, name: name.into(), usages });
    }
    for (id, name, queue_name) in [
        (ServiceId::EVENT_NOTIFICATIONS, "Notifications/EventNotificationService", "EventNotificationErrorsQueue"),
        (ServiceId::BROKER, "ServiceBroker/ServiceBroker", "ServiceBrokerQueue"),
    ] {
        let (queue, created) = (ObjectId(id.0), database.created);
        let queue_name = ObjectName::new(Namespace::OBJECTS, SchemaId::DBO, queue_name);
        let definition = Definition::Queue(QueueOptions::default());
        database.base.objects.add(Object { id: queue, name: queue_name, created, modified: created, definition });
        database.services.add(Service {
            id,
            name: system(name).into(),
            queue,
            contracts: Vec::new(),
            idle_timeout: None,
        });
    }
}
