//! Event notifications: creating and dropping them, and sending their messages.

use chrono::{DateTime, Local};
use duologue_txn::LockMode::Exclusive;
use duologue_txn::names::fold;
use duologue_txn::{DatabaseId, Error as TxnError, FIRST_USER_ID, Fatal, Kind, ObjectId, PrincipalId, Timestamp};

use crate::catalog::{Database, Definition, Notification, Object, QueueEvent, QueueOptions, Subscription};
use crate::dialog::{Action, Endpoint, Opener, xml};
use crate::error::{Error, Result};
use crate::ids::{ContractId, GroupId, Handle, MessageTypeId, ServiceId};
use crate::records::members;
use crate::transaction::{NewDialog, Related, Transaction, check_remote_name};

impl Transaction {
    pub async fn create_notification(
        &mut self,
        database: DatabaseId,
        queue: ObjectId,
        subscription: Subscription,
    ) -> Result<()> {
        check_remote_name(&subscription.service)?;
        let mut options = self.lock_queue(database, queue).await?;
        if options.notifications.iter().any(|other| fold(&other.name) == fold(&subscription.name)) {
            return Err(TxnError::Exists { kind: Kind::Notification, name: subscription.name.to_string() }.into());
        }
        if options.activation.is_enabled && subscription.events.contains(&QueueEvent::Activation) {
            return Err(Error::NotificationWithActivation);
        }
        let id = ObjectId(self.new_id(database, Kind::Object, FIRST_USER_ID)?);
        options.notifications.push(Notification {
            id,
            created: self.node.now(),
            group: GroupId::random(),
            subscription,
        });
        Ok(self.alter_object(database, queue, Definition::Queue(options)).await?)
    }

    pub async fn drop_notification(&mut self, database: DatabaseId, queue: ObjectId, name: &str) -> Result<()> {
        let mut options = self.lock_queue(database, queue).await?;
        let place = options.notifications.iter().position(|each| fold(&each.name) == fold(name));
        let missing = || TxnError::NotFound { kind: Kind::Notification, name: name.to_owned(), similar: None };
        let notification = options.notifications.remove(place.ok_or_else(missing)?);
        self.end_notification_dialogs(database, &notification).await?;
        Ok(self.alter_object(database, queue, Definition::Queue(options)).await?)
    }

    /// Takes the right to alter a queue, and gives its options as they then are.
    pub async fn lock_queue(&mut self, database: DatabaseId, queue: ObjectId) -> Result<QueueOptions> {
        self.lock_object(database, queue, Exclusive)
            .await?
            .definition
            .as_queue()
            .cloned()
            .ok_or(TxnError::Dropped(Kind::Queue).into())
    }

    pub(super) async fn end_notification_dialogs(
        &mut self,
        database: DatabaseId,
        notification: &Notification,
    ) -> Result<()> {
        if let Some(handle) = self.open_dialog_of(database, notification).await? {
            self.end_conversation(database, handle, None).await?;
        }
        Ok(())
    }

    /// Sends a message for each of the queue's notifications of the event.
    pub(crate) async fn post_event(&mut self, database: DatabaseId, queue: ObjectId, event: QueueEvent) -> Result<()> {
        let catalog = self.database(database)?;
        let (object, options) = catalog.queue(queue)?;
        let mut fanned_in = Vec::new();
        for notification in options.notifications.iter().filter(|each| each.events.contains(&event)) {
            let target = (&notification.service, notification.broker, &notification.user_name);
            if notification.fans_in && fanned_in.contains(&target) {
                continue;
            }
            fanned_in.extend(notification.fans_in.then_some(target));
            let open = self.open_dialog_of(database, notification).await?;
            // Whoever drops it needs its group, so by now it is either gone or safe.
            if !self.database(database)?.queue(queue)?.1.notifications.iter().any(|each| each.id == notification.id) {
                continue;
            }
            let handle = match open {
                Some(handle) => handle,
                None => match self.begin_notification_dialog(&catalog, notification).await {
                    Err(Error::RelatedToOtherService(group)) => {
                        let (database, notification) = (&catalog.name, &notification.name);
                        tracing::warn!(?database, ?notification, %group, "an event is not sent: another service has its group");
                        continue;
                    }
                    begun => begun?,
                },
            };
            let message_type =
                catalog.message_types.get(MessageTypeId::EVENT_NOTIFICATION).ok_or(Fatal::Damaged("catalog"))?;
            let body = event_body(event, self.node.now(), &catalog, object, notification);
            self.send(database, &[handle], &message_type.name, &body).await?;
        }
        Ok(())
    }

    /// Locks the notification's group, and ends the dialogs in it that the far side has ended or failed.
    async fn open_dialog_of(&mut self, database: DatabaseId, notification: &Notification) -> Result<Option<Handle>> {
        self.lock_group((database, notification.group)).await?;
        let mut open = None;
        for member in members(&self.view(), &*self.database(database)?, notification.group) {
            let handle = member?;
            // An application can put dialogs of its own in any group.
            match self.endpoint(database, handle)?.filter(carries_events) {
                Some(endpoint) if endpoint.allows(Action::Send).is_ok() => open = Some(handle),
                Some(endpoint) if !endpoint.is_ended() => self.end_conversation(database, handle, None).await?,
                _ => {}
            }
        }
        Ok(open)
    }

    async fn begin_notification_dialog(&mut self, database: &Database, notification: &Notification) -> Result<Handle> {
        let service = database.services.get(ServiceId::EVENT_NOTIFICATIONS);
        let (service, contract) = service
            .zip(database.contracts.get(ContractId::POST_EVENT_NOTIFICATION))
            .ok_or(Fatal::Damaged("catalog"))?;
        let catalog = self.catalog();
        let creator = catalog.master().logins.named(&notification.login_name);
        let dialog = NewDialog {
            from_service: &service.name,
            to_service: &notification.service,
            to_broker: notification.broker.or(Some(database.options.broker)),
            contract: &contract.name,
            related: Some(Related::Group(notification.group)),
            lifetime: None,
            wants_encryption: false,
            opener: Some(Opener::new(creator.map(AsRef::as_ref), PrincipalId::DBO)),
        };
        self.begin_dialog(database.id, dialog).await
    }
}

fn carries_events(endpoint: &Endpoint) -> bool {
    let identity = &endpoint.identity;
    (identity.service, identity.contract) == (ServiceId::EVENT_NOTIFICATIONS, ContractId::POST_EVENT_NOTIFICATION)
}

fn event_body(
    event: QueueEvent,
    now: Timestamp,
    database: &Database,
    queue: &Object,
    notification: &Notification,
) -> bytes::Bytes {
    let posted = DateTime::from_timestamp_millis(now.0.cast_signed()).unwrap_or_default().with_timezone(&Local);
    let elements = xml::elements(&[
        ("EventType", event.name()),
        ("PostTime", &posted.format("%Y-%m-%dT%H:%M:%S%.3f").to_string()),
        // No session raises these events.
        ("SPID", "0"),
        ("ServerName", &notification.server_name),
        ("LoginName", &notification.login_name),
        ("UserName", &notification.user_name),
        ("DatabaseName", &database.name),
        ("SchemaName", &notification.schema_name),
        ("ObjectName", &queue.name.name),
        ("ObjectType", "QUEUE"),
    ]);
    xml::body(&format!("<EVENT_INSTANCE>{elements}</EVENT_INSTANCE>"))
}
