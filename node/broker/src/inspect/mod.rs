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
use duologue_txn::record::Source;
use duologue_txn::{DatabaseId, Fatal, Scan, Serial, Timestamp, View, record};
pub use letters::LetterCounts;
pub use parking::{ParkedGroup, RestingGroup};
use tokio::sync::oneshot;

use crate::actors::Node;
use crate::actors::transmission::Request;
use crate::dialog::{Endpoint, HoldCause, InboxHeader, Lane, OutboxHeader, QueuedMessage, State};
use crate::ids::{BrokerGuid, ConversationId, GroupId, Handle, MessageTypeId, Role, ServiceId, SubscriptionId};
use crate::records::keys::{self, Space};
use crate::records::{Entry, StoredEndpoint, SubscriptionDialog, founder, members};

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
        Ok(self.node.endpoints.endpoint(&self.view, self.database, handle)?.filter(Endpoint::is_visible))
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
        self.endpoints_where(serials, Endpoint::is_visible)
    }

    /// Those that no view shows, such as the closed targets that guard against a replay.
    pub fn hidden_endpoints(self) -> impl Iterator<Item = Result<Endpoint>> + Send {
        self.endpoints_where(Serial(0)..Serial(u64::MAX), |endpoint| !endpoint.is_visible())
    }

    fn endpoints_where(
        self,
        serials: Range<Serial>,
        is_wanted: fn(&Endpoint) -> bool,
    ) -> impl Iterator<Item = Result<Endpoint>> + Send {
        self.identities(serials, Direction::Forward).filter_map(move |row| {
            let endpoint =
                row.and_then(|(_, record)| self.endpoint_of_serial(self.node.endpoints.learn(self.database, &record)?));
            endpoint.map(|endpoint| endpoint.filter(is_wanted)).transpose()
        })
    }

    /// In no order.
    pub fn endpoints_of_group(self, group: GroupId) -> impl Iterator<Item = Result<Endpoint>> + Send {
        let members = self.node.catalog().broker_of(self.database).map(|database| members(&self.view, database, group));
        members
            .into_iter()
            .flatten()
            .filter_map(move |handle| handle.and_then(|handle| self.endpoint(handle)).transpose())
    }

    /// Both, if the dialog is within the database, whose GUID is `broker`.
    pub fn endpoints_of_conversation(&self, id: ConversationId, broker: BrokerGuid) -> Result<Vec<Endpoint>> {
        let of_role = |role| self.endpoint(id.handle(role, broker)).transpose();
        [Role::Initiator, Role::Target].into_iter().filter_map(of_role).collect()
    }

    /// `None` if it has no endpoint, or all have closed.
    pub fn service_of_group(self, group: GroupId) -> Result<Option<ServiceId>> {
        let mut open =
            self.endpoints_of_group(group).filter(|its| !its.as_ref().is_ok_and(|its| its.state() == State::Closed));
        Ok(open.next().transpose()?.map(|endpoint| endpoint.identity.service))
    }

    /// Those that have an endpoint which has not closed: first the groups whose founder is one, and then the others.
    pub fn groups(self) -> impl Iterator<Item = Result<(GroupId, ServiceId)>> + Send {
        let founders = self.clone().endpoints().filter_map(|endpoint| {
            let is_open_founder = |its: &Endpoint| its.outbound.is_founder && its.state() != State::Closed;
            endpoint.map(|its| is_open_founder(&its).then(|| (its.group(), its.identity.service))).transpose()
        });
        let (listed, mut last) = (self.view.prefix(&keys::space(self.database, Space::Member)), None);
        let broker = self.node.catalog().broker_of(self.database).map(|database| database.options.broker);
        let mut first_open = move |key: &[u8], service: &[u8]| {
            let is_open =
                |handle| Ok::<_, Fatal>(self.endpoint(handle)?.is_some_and(|its| its.state() != State::Closed));
            let mut fields = Fields::of(key);
            let (group, handle) = (GroupId(fields.guid()?), Handle(fields.guid()?));
            if last == Some(group) || !is_open(handle)? {
                return Ok(None);
            }
            last = Some(group);
            let founder = broker.map_or(Ok(None), |broker| founder(&self.view, (self.database, broker), group))?;
            let is_founded = founder.map_or(Ok(false), is_open)?;
            (!is_founded).then(|| Ok((group, record::decode(service)?))).transpose()
        };
        founders
            .chain(listed.filter_map(move |row| row.and_then(|(key, service)| first_open(&key, &service)).transpose()))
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
        let mut messages = move |key: &[u8], record: Bytes| {
            let mut fields = Fields::of(key);
            let (_, serial, lane, first) = (fields.int()?, Serial(fields.number()?), fields.byte()?, fields.number()?);
            let Some(owner) = owners.of(serial)?.filter(|endpoint| !endpoint.is_ended()) else { return Ok(Vec::new()) };
            let (header, bodies) = InboxHeader::split(record)?;
            let read = if lane == Lane::Sequenced as u8 {
                owner.outbound.read[Lane::Sequenced].saturating_sub(first)
            } else {
                0
            };
            let message =
                |index| Ok(QueuedMessage::new(Lane::status(lane), owner, header.nth(index), bodies.get(index)?));
            (read as usize..bodies.count()).map(message).collect()
        };
        let rows = prefixes.into_iter().flat_map(move |prefix| view.prefix(&prefix));
        Ok(rows.flat_map(move |row| each_of(row.and_then(|(key, record)| messages(&key, record)))))
    }

    /// The transmission queue, or one conversation's part of it.
    pub fn outgoing(self, only: Option<Handle>) -> Result<impl Iterator<Item = Result<OutgoingMessage>> + Send> {
        let prefix = match only {
            None => Some(keys::space(self.database, Space::Outbox)),
            Some(handle) => self.endpoint(handle)?.map(|its| keys::endpoint_outbox(self.database, its.identity.serial)),
        };
        let entries = prefix.map(|prefix| self.view.prefix(&prefix)).into_iter().flatten();
        let mut owners = Owners { inspector: self, last: None };
        let mut messages = move |key: &[u8], record: Bytes| {
            let mut fields = Fields::of(key);
            let (serial, entry) = (Serial(fields.number()?), Entry::new(fields.number()?, record)?);
            let Some(owner) = owners.of(serial)? else { return Ok(Vec::new()) };
            let OutboxHeader { message_type, enqueued, .. } = entry.header;
            let message = |sequence| {
                Ok(OutgoingMessage {
                    endpoint: owner.clone(),
                    sequence,
                    message_type,
                    enqueued,
                    body: entry.message(sequence)?.1,
                })
            };
            (entry.first..entry.end()).filter(|sequence| !owner.has_voided(*sequence)).map(message).collect()
        };
        Ok(entries.flat_map(move |row| each_of(row.and_then(|(key, record)| messages(&key, record)))))
    }

    /// Its end of its latest dialog, unless that has been ended.
    pub fn endpoint_of_subscription(&self, id: SubscriptionId) -> Result<Option<Endpoint>> {
        let dialog: Option<SubscriptionDialog> = self.view.record(&keys::subscription_dialog(self.database, id))?;
        Ok(dialog
            .map(|dialog| self.endpoint(dialog.handle))
            .transpose()?
            .flatten()
            .filter(|endpoint| !endpoint.is_ended()))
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
        self.node.endpoints.endpoint_of_serial(&self.view, self.database, serial)
    }
}

fn each_of<T>(bundle: Result<Vec<T>>) -> impl Iterator<Item = Result<T>> {
    let (messages, error) = bundle.map_or_else(|error| (Vec::new(), Some(Err(error))), |messages| (messages, None));
    messages.into_iter().map(Ok).chain(error)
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
