//! The message types, contracts and the service that every database has. They are not stored. The names and ids are SQL Server's.

use super::{Contract, Database, Definition, MessageType, Namespace, Object, ObjectName, QueueOptions};
use super::{SentBy, Service, Validation};
use crate::{ContractId, MessageTypeId, ObjectId, SchemaId, ServiceId};

/// The ids below it are the built-ins'.
pub const FIRST_USER_ID: i32 = 65536;

impl MessageTypeId {
    pub const ERROR: Self = Self(1);
    pub const END_DIALOG: Self = Self(2);
    pub const EVENT_NOTIFICATION: Self = Self(4);
    pub const DIALOG_TIMER: Self = Self(5);
    pub const DEFAULT: Self = Self(14);

    /// Any dialog can get these, and only the broker makes them.
    pub(crate) fn is_system(self) -> bool {
        matches!(self, Self::ERROR | Self::END_DIALOG | Self::DIALOG_TIMER)
    }
}

impl ContractId {
    pub const POST_EVENT_NOTIFICATION: Self = Self(2);
    pub const DEFAULT: Self = Self(6);
}

impl ServiceId {
    /// Initiates the dialogs of event notifications.
    pub const EVENT_NOTIFICATIONS: Self = Self(2);
}

pub(super) fn add_to(database: &mut Database) {
    let system = |name| format!("http://schemas.microsoft.com/SQL/{name}");
    for (id, name, validation) in [
        (MessageTypeId::ERROR, system("ServiceBroker/Error"), Validation::WellFormedXml),
        (MessageTypeId::END_DIALOG, system("ServiceBroker/EndDialog"), Validation::Empty),
        (MessageTypeId::EVENT_NOTIFICATION, system("Notifications/EventNotification"), Validation::WellFormedXml),
        (MessageTypeId::DIALOG_TIMER, system("ServiceBroker/DialogTimer"), Validation::Empty),
        (MessageTypeId::DEFAULT, "DEFAULT".to_owned(), Validation::None),
    ] {
        database.message_types.add(MessageType { id, name: name.into(), validation });
    }
    for (id, name, usage) in [
        (
            ContractId::POST_EVENT_NOTIFICATION,
            system("Notifications/PostEventNotification"),
            (MessageTypeId::EVENT_NOTIFICATION, SentBy::Initiator),
        ),
        (ContractId::DEFAULT, "DEFAULT".to_owned(), (MessageTypeId::DEFAULT, SentBy::Any)),
    ] {
        database.contracts.add(Contract { id, name: name.into(), usages: vec![usage] });
    }

    let (queue, created) = (ObjectId(2), database.created);
    let name = ObjectName::new(Namespace::OBJECTS, SchemaId::DBO, "EventNotificationErrorsQueue");
    let definition = Definition::Queue(QueueOptions::default());
    database.objects.add(Object { id: queue, name, created, modified: created, definition });
    let name = system("Notifications/EventNotificationService").into();
    database.services.add(Service { id: ServiceId::EVENT_NOTIFICATIONS, name, queue, contracts: Vec::new() });
}
