//! The events of the broker's objects.

use duologue_tsql::ast::{BrokerDdl, EventScope};

use super::{ALTER, CREATE, DROP, Event, Site};
impl Site {
    pub(super) fn of_broker(&self, statement: &BrokerDdl) -> Vec<Event> {
        use BrokerDdl as B;
        const SCHEMAS: &str = "XML SCHEMA COLLECTION";
        let event = match statement {
            B::CreateMessageType { name, .. } => self.named_here(CREATE, "MESSAGE TYPE", name),
            B::AlterMessageType { name, .. } => self.named_here(ALTER, "MESSAGE TYPE", name),
            B::DropMessageType(name) => self.named_here(DROP, "MESSAGE TYPE", name),
            B::CreateXmlSchemaCollection { name, .. } => self.created(SCHEMAS, name),
            B::AlterXmlSchemaCollection { name, .. } => self.changed(ALTER, SCHEMAS, name),
            B::DropXmlSchemaCollection(name) => self.changed(DROP, SCHEMAS, name),
            B::CreateContract { name, .. } => self.named_here(CREATE, "CONTRACT", name),
            // SQL Server has no such statements, and so no events.
            B::AlterContract { .. }
            | B::CreateTopic { .. }
            | B::DropTopic(_)
            | B::CreateSubscription(_)
            | B::DropSubscription(_) => None,
            B::DropContract(name) => self.named_here(DROP, "CONTRACT", name),
            B::CreateQueue { name, .. } => self.created("QUEUE", name),
            B::AlterQueue { name, .. } => self.changed(ALTER, "QUEUE", name),
            B::DropQueue(name) => self.changed(DROP, "QUEUE", name),
            B::CreateService { name, .. } => self.named_here(CREATE, "SERVICE", name),
            B::AlterService { name, .. } => self.named_here(ALTER, "SERVICE", name),
            B::DropService(name) => self.named_here(DROP, "SERVICE", name),
            B::CreatePriority { name, .. } => self.named_here(CREATE, "BROKER PRIORITY", name),
            B::AlterPriority { name, .. } => self.named_here(ALTER, "BROKER PRIORITY", name),
            B::DropPriority(name) => self.named_here(DROP, "BROKER PRIORITY", name),
            B::CreateRoute { name, .. } => self.named_here(CREATE, "ROUTE", name),
            B::AlterRoute { name, .. } => self.named_here(ALTER, "ROUTE", name),
            B::DropRoute(name) => self.named_here(DROP, "ROUTE", name),
            B::CreateEventNotification(notification) => {
                self.of_notification(CREATE, &notification.name, &notification.scope)
            }
            B::DropEventNotifications { names, scope } => {
                return names.iter().filter_map(|name| self.of_notification(DROP, name, scope)).collect();
            }
        };
        event.into_iter().collect()
    }

    fn of_notification(&self, verb: &str, name: &str, scope: &EventScope) -> Option<Event> {
        let (target, target_type) = match scope {
            EventScope::Queue(queue) => (queue.name.as_str(), "SERVICE QUEUE"),
            EventScope::Database => (&*self.catalog.database(self.here.database).ok()?.name, "Database"),
            EventScope::Server => return None,
        };
        Some(
            self.named_here(verb, "EVENT NOTIFICATION", name)?
                .and(&[("TargetObjectName", target), ("TargetObjectType", target_type)]),
        )
    }
}
