//! What the views show: endpoints, groups, and the messages in queues and transmission queues. Nothing here takes or
//! waits for a lock, and every list is read lazily from one snapshot.

mod letters;
mod parking;

use std::ops::{Bound, Range};
use std::sync::Arc;

use bytes::Bytes;
use duologue_store::Direction;
use duologue_txn::fatal::Result;
use duologue_txn::keys::Fields;
use duologue_txn::{DatabaseId, Fatal, Scan, Serial, Timestamp, View, record};
use tokio::sync::oneshot;

use crate::actors::Node;
use crate::actors::transmission::Request;
use crate::dialog::{Endpoint, HoldCause, Lane, OutboxHeader, QueuedMessage, State};
use crate::ids::{BrokerGuid, ConversationId, GroupId, Handle, MessageTypeId, Role, ServiceId};
use crate::records::StoredEndpoint;
use crate::records::keys::{self, Space};

pub use letters::LetterCounts;
pub use parking::ParkedGroup;

/// A row of the transmission queue.
pub struct OutgoingMessage {
    pub endpoint: Endpoint,
    pub sequence: u64,
    pub message_type: MessageTypeId,
    pub enqueued: Timestamp,
    pub body: Bytes,
}

/// One database, as one statement of a transaction sees it.
#[derive(Clone)]
pub struct Inspector {
    pub(crate) node: Arc<Node>,
    pub(crate) view: View,
    pub(crate) database: DatabaseId,
}

impl Inspector {
    /// Of what is committed by now.
    pub(crate) fn latest(node: Arc<Node>, database: DatabaseId) -> Self {
        Self { view: View::of(node.store.snapshot()), node, database }
    }

    pub fn endpoint(&self, handle: Handle) -> Result<Option<Endpoint>> {
        Ok(self.node.identities.endpoint(&self.view, self.database, handle)?.filter(Endpoint::is_visible))
    }

    /// The oldest first.
    pub fn endpoints(self) -> impl Iterator<Item = Result<Endpoint>> + Send {
        self.endpoints_within(Serial(0)..Serial(u64::MAX))
    }

    /// Above the serial of every endpoint.
    pub fn end_of_serials(&self) -> Result<Serial> {
        let last = self.identities(Serial(0)..Serial(u64::MAX), Direction::Backward).next().transpose()?;
        last.map_or(Ok(Serial(0)), |(key, _)| Ok(Serial(Fields::of(&key).number()? + 1)))
    }

    fn identities(&self, serials: Range<Serial>, direction: Direction) -> Scan {
        let [start, end] = [serials.start, serials.end].map(|serial| keys::identity(self.database, serial));
        self.view.range(Bound::Included(&start), Bound::Excluded(&end), direction)
    }

    pub fn endpoints_within(self, serials: Range<Serial>) -> impl Iterator<Item = Result<Endpoint>> + Send {
        self.identities(serials, Direction::Forward).filter_map(move |row| {
            let endpoint = row
                .and_then(|(_, record)| self.endpoint_of_serial(self.node.identities.learn(self.database, &record)?));
            endpoint.map(|endpoint| endpoint.filter(Endpoint::is_visible)).transpose()
        })
    }

    /// In no order.
    pub fn endpoints_of_group(self, group: GroupId) -> impl Iterator<Item = Result<Endpoint>> + Send {
        let members = self.view.prefix(&keys::members(self.database, group));
        members.filter_map(move |row| row.and_then(|(key, _)| self.endpoint(keys::handle_in_group(&key)?)).transpose())
    }

    /// Both, if the dialog is within the database, whose GUID is `broker`.
    pub fn endpoints_of_conversation(&self, id: ConversationId, broker: BrokerGuid) -> Result<Vec<Endpoint>> {
        let of_role = |role| self.endpoint(id.handle(role, broker)).transpose();
        [Role::Initiator, Role::Target].into_iter().filter_map(of_role).collect()
    }

    /// All groups, or one. A group whose endpoints have all closed is none.
    pub fn groups(self, only: Option<GroupId>) -> impl Iterator<Item = Result<(GroupId, ServiceId)>> + Send {
        let mut last = None;
        let all = || keys::space(self.database, Space::Member);
        let members = self.view.prefix(&only.map_or_else(all, |group| keys::members(self.database, group)));
        let mut first_visible = move |key: &[u8], service: &[u8]| {
            let mut fields = Fields::of(key);
            let (group, handle) = (GroupId(fields.guid()?), Handle(fields.guid()?));
            if last == Some(group) || self.endpoint(handle)?.is_none_or(|its| its.state() == State::Closed) {
                return Ok(None);
            }
            last = Some(group);
            Ok(Some((group, record::decode(service)?)))
        };
        members.filter_map(move |row| row.and_then(|(key, service)| first_visible(&key, &service)).transpose())
    }

    /// The messages of the queue that these services use, or of one conversation in it. Conversations come oldest
    /// first, and each one's messages in the order in which they would be received.
    pub fn queued(
        self,
        services: Vec<ServiceId>,
        only: Option<Handle>,
    ) -> Result<impl Iterator<Item = Result<QueuedMessage>> + Send> {
        let prefixes: Vec<_> = match only {
            None => services.iter().map(|service| keys::service_inbox(self.database, *service)).collect(),
            Some(handle) => {
                let identity = self.endpoint(handle)?.map(|endpoint| endpoint.identity);
                let identity = identity.filter(|identity| services.contains(&identity.service));
                identity.map(|its| keys::endpoint_inbox(self.database, its.service, its.serial)).into_iter().collect()
            }
        };
        let view = self.view.clone();
        let mut owners = Owners { inspector: self, last: None };
        let mut message = move |key: &[u8], record: &Bytes| {
            let mut fields = Fields::of(key);
            let (_, serial, lane) = (fields.int()?, Serial(fields.number()?), fields.byte()?);
            let endpoint = owners.of(serial)?.filter(|endpoint| !endpoint.is_ended());
            endpoint.map(|its| QueuedMessage::read(Lane::status(lane), &its.identity, its.group(), record)).transpose()
        };
        let rows = prefixes.into_iter().flat_map(move |prefix| view.prefix(&prefix));
        Ok(rows.filter_map(move |row| row.and_then(|(key, record)| message(&key, &record)).transpose()))
    }

    /// The transmission queue, or one conversation's part of it.
    pub fn outgoing(self, only: Option<Handle>) -> Result<impl Iterator<Item = Result<OutgoingMessage>> + Send> {
        let prefix = match only {
            None => Some(keys::space(self.database, Space::Outbox)),
            Some(handle) => self.endpoint(handle)?.map(|its| keys::endpoint_outbox(self.database, its.identity.serial)),
        };
        let entries = prefix.map(|prefix| self.view.prefix(&prefix)).into_iter().flatten();
        let mut owners = Owners { inspector: self, last: None };
        let mut message = move |key: &[u8], record: Bytes| {
            let mut fields = Fields::of(key);
            let (serial, sequence) = (Serial(fields.number()?), fields.number()?);
            let Some(endpoint) = owners.of(serial)?.filter(|endpoint| !endpoint.has_voided(sequence)).cloned() else {
                return Ok(None);
            };
            let (OutboxHeader { message_type, enqueued, .. }, body) = OutboxHeader::split(record)?;
            Ok(Some(OutgoingMessage { endpoint, sequence, message_type, enqueued, body }))
        };
        Ok(entries.filter_map(move |row| row.and_then(|(key, record)| message(&key, record)).transpose()))
    }

    /// Whether an application message of the endpoint has yet to be delivered, or to become a dead letter.
    pub fn has_undelivered(&self, endpoint: &Endpoint) -> Result<bool> {
        endpoint.has_undelivered(&self.view, self.database)
    }

    /// Whether the far side has sent or acknowledged a message, and so has had an endpoint.
    pub fn has_heard_from_far_end(&self, endpoint: &Endpoint) -> Result<bool> {
        if endpoint.identity.role == Role::Target || endpoint.receive_sequence() > 0 {
            return Ok(true);
        }
        if endpoint.far_broker().is_none() || endpoint.send_sequence() == 0 {
            return Ok(false);
        }
        let first = self.clone().outgoing(Some(endpoint.identity.handle))?.next().transpose()?;
        Ok(first.is_none_or(|unacknowledged| unacknowledged.sequence > 0))
    }

    /// For each of these endpoints, why its messages wait, if they do.
    pub async fn transmission_statuses(&self, serials: Vec<Serial>) -> Result<Vec<Option<Arc<HoldCause>>>> {
        self.ask(|reply| Request::Statuses(serials, reply)).await
    }

    pub async fn transmission_status(&self, handle: Handle) -> Result<Option<Arc<HoldCause>>> {
        let serials = self.endpoint(handle)?.map(|endpoint| endpoint.identity.serial).into_iter().collect();
        Ok(self.transmission_statuses(serials).await?.pop().flatten())
    }

    async fn ask<T>(&self, request: impl FnOnce(oneshot::Sender<T>) -> Request) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        self.node.transmission_queue(self.database).do_send(request(reply));
        answer.await.map_err(|_| Fatal::Stopped)
    }

    fn endpoint_of_serial(&self, serial: Serial) -> Result<Option<Endpoint>> {
        self.node.identities.endpoint_of_serial(&self.view, self.database, serial)
    }
}

/// Finds the endpoints of messages, which lie together by endpoint.
struct Owners {
    inspector: Inspector,
    last: Option<(Serial, Option<Endpoint>)>,
}

impl Owners {
    fn of(&mut self, serial: Serial) -> Result<Option<&Endpoint>> {
        if self.last.as_ref().is_none_or(|(last, _)| *last != serial) {
            self.last = Some((serial, self.inspector.endpoint_of_serial(serial)?));
        }
        Ok(self.last.as_ref().and_then(|(_, endpoint)| endpoint.as_ref()))
    }
}
