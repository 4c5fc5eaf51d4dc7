//! BEGIN DIALOG, SEND, END CONVERSATION, MOVE CONVERSATION and the timer.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use duologue_governor::{can_afford, pause};
use duologue_txn::LockMode::Shared;
use duologue_txn::{DatabaseId, Error as TxnError, Fatal, Timestamp, record};
use smallvec::SmallVec;
use tokio::sync::oneshot;

use super::ddl::refuse_topic;
use super::draft::Draft;
use super::{Transaction, check_remote_name};
use crate::actors::{Pending, topic, transmission};
use crate::catalog::{Contract, Database, MessageType, Service};
use crate::dialog::seal::SessionKey;
use crate::dialog::{
    Action, Bundler, Duty, Encoding, Ending, Endpoint, Failure, Farewell, Fault, Identity, InboxHeader, Labels, Lane,
    NO_LABELS, Opener, Opening, OutboxHeader, State,
};
use crate::error::{Error, Result};
use crate::ids::{BrokerGuid, ConversationId, GroupId, Handle, MessageTypeId, Role, ServiceId};
use crate::limits::MAX_BODY_BYTES;
use crate::records::{Attention, StoredEndpoint, keys, members};

const DEFAULT_LIFETIME: Duration = Duration::from_secs(i32::MAX as u64);
/// More than the keys and small records that any one statement writes for an endpoint.
pub(super) const ENDPOINT_BYTES: usize = 2048;

/// The copies of a SEND are made without a check in between, so more than this must be affordable as a whole.
const MOST_BYTES_UNANNOUNCED: usize = 64 << 10;

pub struct NewDialog<'a> {
    pub from_service: &'a str,
    pub to_service: &'a str,
    pub to_broker: Option<BrokerGuid>,
    pub contract: &'a str,
    pub related: Option<Related>,
    pub lifetime: Option<Duration>,
    pub wants_encryption: bool,
    /// `None` for the questions to a configuration service, which the node vouches for.
    pub opener: Option<Opener>,
}

#[derive(Clone, Copy)]
pub struct Body<'a> {
    pub bytes: &'a [u8],
    /// If it was given as text.
    pub encoding: Option<Encoding>,
    pub labels: &'a Labels,
}

impl<'a> Body<'a> {
    pub fn binary(bytes: &'a [u8]) -> Self {
        Self { bytes, encoding: None, labels: &NO_LABELS }
    }
}

#[derive(Clone, Copy)]
pub enum Related {
    Conversation(Handle),
    /// The group is made if it does not exist.
    Group(GroupId),
}

impl Transaction {
    pub async fn begin_dialog(&mut self, database: DatabaseId, dialog: NewDialog<'_>) -> Result<Handle> {
        self.begin_dialog_for(None, database, dialog).await
    }

    pub(super) async fn begin_dialog_for(
        &mut self,
        duty: Option<Duty>,
        database: DatabaseId,
        dialog: NewDialog<'_>,
    ) -> Result<Handle> {
        check_remote_name(dialog.to_service)?;
        // Dropping either ends its dialogs, and must not miss one that has yet to commit.
        let service = self.lock_named::<Service>(database, dialog.from_service, Shared).await?;
        refuse_topic(&service)?;
        let contract = self.lock_named::<Contract>(database, dialog.contract, Shared).await?;
        let catalog = self.database(database)?;
        let (conversation, broker) = (ConversationId::new(self.node.now()), catalog.options.broker);

        let group = match dialog.related {
            None => conversation.first_group(Role::Initiator, broker),
            Some(Related::Group(group)) => group,
            Some(Related::Conversation(handle)) => self.lock_endpoint(database, handle).await?.group(),
        };
        self.lock_group((database, group)).await?;
        if dialog.related.is_some() && self.group_service(database, group)?.is_some_and(|other| other != service.id) {
            return Err(Error::RelatedToOtherService(group));
        }
        self.check_disk()?;
        self.check_room(1, ENDPOINT_BYTES)?;

        let identity = Identity {
            serial: self.node.next_serial()?,
            handle: conversation.handle(Role::Initiator, broker),
            conversation,
            role: Role::Initiator,
            service: service.id,
            service_name: service.name.clone(),
            contract: contract.id,
            contract_name: contract.name.clone(),
            far_service: dialog.to_service.into(),
            priority: catalog.priority_level(contract.id, service.id, dialog.to_service),
            expires: self.node.now().plus(dialog.lifetime.unwrap_or(DEFAULT_LIFETIME)),
            has_lifetime: dialog.lifetime.is_some(),
            wants_encryption: dialog.wants_encryption,
            opening: dialog.opener.map(|by| Opening { by, names_broker: dialog.to_broker.is_some() }),
            duty,
        };
        self.holdings.first_begun.entry(database).or_insert(identity.serial);
        let mut endpoint = Endpoint::new(identity, group, dialog.to_broker);
        (endpoint.inbound.key, endpoint.inbound.far_user) =
            catalog.binding_to(dialog.to_service).map(|binding| (SessionKey::random(), binding.user)).unzip();
        (endpoint.outbound.touched, endpoint.inbound.counted_as) = (self.node.now(), Some(State::StartedOutbound));
        endpoint.outbound.is_founder = dialog.related.is_none();
        endpoint.write_records(database, &self.node.endpoints, |key, value| self.base.writes_mut().insert(key, value));
        self.add(keys::endpoint_count(database, service.id, State::StartedOutbound), 1);
        if service.idle_timeout.is_some() {
            self.hand_to_group(database, &mut endpoint);
        }
        if let Some(key) = endpoint.lifetime_key(database) {
            self.base.writes_mut().insert(key, Bytes::new());
            self.note_due(database, endpoint.identity.expires);
        }
        Ok(endpoint.identity.handle)
    }

    /// Sends a copy on each dialog, or none on any.
    pub async fn send(
        &mut self,
        database: DatabaseId,
        handles: &[Handle],
        message_type: &str,
        body: &[u8],
    ) -> Result<()> {
        self.send_after(Duration::ZERO, database, handles, message_type, Body::binary(body)).await
    }

    /// The delay counts from the commit.
    pub async fn send_after(
        &mut self,
        delay: Duration,
        database: DatabaseId,
        handles: &[Handle],
        message_type: &str,
        body: Body<'_>,
    ) -> Result<()> {
        if body.bytes.len() > MAX_BODY_BYTES {
            return Err(Error::BodyTooLarge);
        }
        let is_plain = handles.len() == 1 && delay.is_zero();
        if is_plain && self.add_to_draft(database, handles[0], message_type, body)? {
            return Ok(());
        }
        let mut endpoints = SmallVec::<[Endpoint; 1]>::new();
        let mut seen = BTreeSet::new();
        for &handle in handles {
            if handles.len() > 1 && !seen.insert(handle) {
                return Err(Error::HandleRepeated(handle));
            }
            endpoints.push(self.lock_endpoint(database, handle).await?);
        }
        let catalog = self.catalog();
        let database = catalog.database(database)?;
        if let Some(limit) = database.options.max_held_messages.filter(|_| !self.is_upkeep()) {
            Box::pin(self.check_backlog(database, limit, handles.len() as u64)).await?;
        }
        let message_type = database.message_types.find(message_type)?;
        let retains: SmallVec<[bool; 1]> =
            endpoints.iter().map(|endpoint| check_send(database, endpoint, message_type)).collect::<Result<_>>()?;
        let retained = retains.iter().filter(|retains| **retains).count();
        self.check_disk()?;
        self.check_room(endpoints.len(), (endpoints.len() + retained) * (body.bytes.len() + ENDPOINT_BYTES))?;
        let copies = (endpoints.len() + retained) * body.bytes.len();
        if copies > MOST_BYTES_UNANNOUNCED && !can_afford(copies) {
            return Err(TxnError::OutOfMemory.into());
        }
        let mut orders = if retained > 0 { self.node.kernel.serials().take(retained as u64)? } else { 0 };

        for (mut endpoint, retains) in endpoints.into_iter().zip(retains) {
            pause();
            let sequence = endpoint.take_sequence();
            if sequence == 0 && endpoint.identity.role == Role::Initiator {
                // Its state changes, and its group counts states.
                self.note_change(database.id, endpoint.group(), endpoint.identity.handle);
            }
            if is_plain && !retains && database.options.max_held_messages.is_none() && copies <= MOST_BYTES_UNANNOUNCED
            {
                let header = self.begin_outgoing(database.id, &endpoint, sequence, message_type.id, body);
                let (catalog, message_type, bodies) =
                    (catalog.clone(), message_type.clone(), Bundler::new(body.labels, body.bytes));
                let draft =
                    Draft { database: database.id, endpoint, seen: None, catalog, message_type, header, bodies };
                self.work.draft = Some(Arc::new(draft));
                break;
            }
            endpoint.outbound.sent_in_bundle = 0;
            self.write_outgoing(database.id, &endpoint, sequence, message_type.id, body);
            if !delay.is_zero() {
                self.work.delays.insert(keys::outbox(database.id, endpoint.identity.serial, sequence), delay);
            }
            if database.options.max_held_messages.is_some() {
                *self.work.limited_sends.entry(database.id).or_default() += 1;
            }
            if retains {
                let header = InboxHeader {
                    message_type: message_type.id,
                    validation: message_type.validation.class(),
                    sequence: sequence.cast_signed(),
                    order: orders,
                    encoding: body.encoding,
                    enqueued: self.node.now(),
                };
                self.base.writes_mut().insert(
                    endpoint.inbox_key(database.id, Lane::Sent, orders),
                    header.with_body(body.labels, body.bytes),
                );
                endpoint.outbound.has_retained = true;
                orders += 1;
            }
            self.write_outbound(database.id, &mut endpoint);
        }
        Ok(())
    }

    /// What waits in a topic for its subscribers counts too.
    pub(super) async fn check_backlog(&mut self, database: &Database, limit: u64, more: u64) -> Result<()> {
        let mut waiting = 0;
        for topic in database.topics().filter_map(|topic| self.node.topic(database.id, topic.id)) {
            let (reply, count) = oneshot::channel();
            topic.do_send(topic::Request::Count(reply));
            waiting += count.await.unwrap_or(0);
        }
        let (reply, committed) = oneshot::channel();
        self.node.transmission_queue(database.id).do_send(transmission::Request::Count(reply));
        let own = self.work.limited_sends.get(&database.id).copied().unwrap_or(0) + waiting;
        if committed.await.map_err(|_| Fatal::Stopped)? + own + more <= limit {
            return Ok(());
        }
        self.found_backlog_full = true;
        Err(Error::TransmissionQueueFull { database: database.name.to_string(), limit })
    }

    /// Ends this side. The far side, if it is still conversing, gets an EndDialog, or an Error with the fault.
    pub async fn end_conversation(
        &mut self,
        database: DatabaseId,
        handle: Handle,
        fault: Option<&Fault>,
    ) -> Result<()> {
        self.end_with_labels(database, handle, fault, &NO_LABELS).await
    }

    pub(super) async fn end_with_labels(
        &mut self,
        database: DatabaseId,
        handle: Handle,
        fault: Option<&Fault>,
        labels: &Labels,
    ) -> Result<()> {
        let mut endpoint = match fault {
            Some(_) => self.lock_to_void(database, handle).await?,
            None => self.lock_endpoint(database, handle).await?,
        };
        endpoint.allows(Action::End)?;
        self.write_farewell(database, &mut endpoint, fault, labels)?;
        self.write_ending(database, endpoint, Ending::Ended)
    }

    /// END CONVERSATION WITH CLEANUP: the endpoint vanishes, and the far side is not told.
    pub async fn clean_up_conversation(&mut self, database: DatabaseId, handle: Handle) -> Result<()> {
        let mut endpoint = self.lock_endpoint(database, handle).await?;
        if endpoint.is_sending(&self.base, database)? {
            endpoint = self.lock_to_void(database, handle).await?;
        }
        self.write_ending(database, endpoint, Ending::Cleaned)
    }

    /// Sends the far side an Error, and leaves this side for its application to end.
    pub(crate) async fn fail_far_side(&mut self, database: DatabaseId, handle: Handle, fault: &Fault) -> Result<()> {
        let mut endpoint = self.lock_to_void(database, handle).await?;
        self.write_farewell(database, &mut endpoint, Some(fault), &NO_LABELS)?;
        self.write_outbound(database, &mut endpoint);
        Ok(())
    }

    pub async fn move_conversation(&mut self, database: DatabaseId, handle: Handle, to: GroupId) -> Result<()> {
        let endpoint = self.lock_endpoint(database, handle).await?;
        endpoint.allows(Action::Move)?;
        if endpoint.identity.duty.is_some() {
            return Err(Error::MoveOfSubscription);
        }
        self.lock_group((database, to)).await?;
        let mut endpoint = self.lock_endpoint(database, handle).await?;
        let (from, service) = (endpoint.group(), endpoint.identity.service);
        if self.group_service(database, to)?.ok_or(Error::UnknownGroup(to))? != service {
            return Err(Error::MoveToOtherService(to));
        }
        self.check_room(1, ENDPOINT_BYTES)?;

        endpoint.member_key(database).into_iter().for_each(|key| self.base.writes_mut().delete(key));
        self.base.writes_mut().delete(keys::attention(database, from, handle));
        self.base.writes_mut().put(keys::member(database, to, handle), record::encode(&service));
        self.note_change(database, from, handle);
        (endpoint.outbound.group, endpoint.outbound.is_founder) = (to, false);
        self.hand_to_group(database, &mut endpoint);
        self.note_unread(database, &endpoint)
    }

    /// Replaces the endpoint's timer, if it has one.
    pub async fn set_timer(&mut self, database: DatabaseId, handle: Handle, timeout: Duration) -> Result<()> {
        let mut endpoint = self.lock_endpoint(database, handle).await?;
        endpoint.allows(Action::SetTimer)?;
        let due = self.node.now().plus(timeout);
        if due > endpoint.identity.expires && endpoint.identity.has_lifetime {
            return Err(Error::TimerBeyondLifetime);
        }
        self.check_room(1, ENDPOINT_BYTES)?;

        endpoint.timer_key(database).into_iter().for_each(|old| self.base.writes_mut().delete(old));
        endpoint.outbound.timer = Some(due);
        endpoint.timer_key(database).into_iter().for_each(|new| self.base.writes_mut().put(new, Bytes::new()));
        self.write_outbound(database, &mut endpoint);
        self.note_due(database, due);
        Ok(())
    }

    /// `None` if the group has no endpoint.
    pub(super) fn group_service(&self, database: DatabaseId, group: GroupId) -> Result<Option<ServiceId>> {
        let view = self.view();
        let Some(member) = members(&view, &*self.database(database)?, group).next() else { return Ok(None) };
        Ok(self.node.endpoints.endpoint(&view, database, member?)?.map(|endpoint| endpoint.identity.service))
    }

    /// For an ending that deletes unsent messages. A commit unlocks the group before its messages are delivered, and
    /// those for this node count as delivered with it, so they go first.
    async fn lock_to_void(&mut self, database: DatabaseId, handle: Handle) -> Result<Endpoint> {
        let serial = self.lock_endpoint(database, handle).await?.identity.serial;
        let (pending, settled) = Pending::awaited();
        self.node.transmission_queue(database).do_send(transmission::Request::Watch(serial, pending));
        settled.await;
        self.lock_endpoint(database, handle).await
    }

    fn write_farewell(
        &mut self,
        database: DatabaseId,
        endpoint: &mut Endpoint,
        fault: Option<&Fault>,
        labels: &Labels,
    ) -> Result<()> {
        let first_sent = self.holdings.first_sent.get(&(database, endpoint.identity.handle));
        let spares_from = first_sent.copied().unwrap_or(endpoint.outbound.next_send);
        let (farewell, message_type, body) = match fault {
            Some(fault) => (Farewell::Error { spares_from }, MessageTypeId::ERROR, fault.to_body()),
            None => (Farewell::EndDialog, MessageTypeId::END_DIALOG, Bytes::new()),
        };
        self.check_room(2, body.len() + 2 * ENDPOINT_BYTES)?;
        if endpoint.outbound.farewell.is_none() {
            endpoint.outbound.failure = fault.map(Failure::of_own_error);
        }
        if let Some(sequence) = endpoint.bid_farewell(farewell) {
            self.write_outgoing(database, endpoint, sequence, message_type, Body { labels, ..Body::binary(&body) });
        }
        Ok(())
    }

    pub(super) fn begin_outgoing(
        &mut self,
        database: DatabaseId,
        endpoint: &Endpoint,
        sequence: u64,
        message_type: MessageTypeId,
        body: Body<'_>,
    ) -> OutboxHeader {
        self.note_outgoing(database, endpoint, sequence);
        OutboxHeader { message_type, encoding: body.encoding, enqueued: self.node.now(), due: Timestamp::default() }
    }

    pub(super) fn note_outgoing(&mut self, database: DatabaseId, endpoint: &Endpoint, sequence: u64) {
        self.holdings.first_sent.entry((database, endpoint.identity.handle)).or_insert(sequence);
        self.note_send((database, endpoint.identity.handle));
    }

    pub(super) fn write_outgoing(
        &mut self,
        database: DatabaseId,
        endpoint: &Endpoint,
        sequence: u64,
        message_type: MessageTypeId,
        body: Body<'_>,
    ) {
        let entry =
            self.begin_outgoing(database, endpoint, sequence, message_type, body).with_body(body.labels, body.bytes);
        self.base.writes_mut().insert(keys::outbox(database, endpoint.identity.serial, sequence), entry);
    }

    fn write_ending(&mut self, database: DatabaseId, mut endpoint: Endpoint, ending: Ending) -> Result<()> {
        self.check_room(1, ENDPOINT_BYTES)?;
        endpoint.outbound.ending = Some(ending);
        self.hand_to_group(database, &mut endpoint);
        Ok(())
    }

    /// Messages can arrive until the commit, so what an END or a MOVE does to them is left to the group's actor. The
    /// attention record sees to it that this happens even if the node dies first.
    pub(super) fn hand_to_group(&mut self, database: DatabaseId, endpoint: &mut Endpoint) {
        let attention = Attention { service: endpoint.identity.service, rank: None };
        self.base.writes_mut().put(endpoint.attention_key(database), record::encode(&attention));
        self.write_outbound(database, endpoint);
        self.note_change(database, endpoint.group(), endpoint.identity.handle);
    }
}

/// Whether the sender's queue retains what is sent.
fn check_send(database: &Database, endpoint: &Endpoint, message_type: &MessageType) -> Result<bool> {
    endpoint.allows(Action::Send)?;
    if endpoint.identity.duty.is_some() {
        return Err(Error::SendOnSubscription);
    }
    let Identity { service, contract, role, .. } = *endpoint.identity;
    let (Some(service), Some(contract)) = (database.services.get(service), database.contracts.get(contract)) else {
        return Err(Error::WrongState { action: Action::Send, state: State::Error });
    };
    let names = || (message_type.name.to_string(), contract.name.to_string());
    match contract.sent_by(message_type.id) {
        None => {
            let (message_type, contract) = names();
            return Err(Error::TypeNotInContract { message_type, contract });
        }
        Some(_) if message_type.id.is_system() => return Err(Error::SystemMessageType(message_type.name.to_string())),
        Some(sent_by) if !sent_by.allows(role) => {
            let (message_type, contract) = names();
            return Err(Error::WrongSender { message_type, contract, sender: role });
        }
        Some(_) => {}
    }
    let (queue, options) = database.queue(service.queue)?;
    if options.retains && !options.is_enabled {
        return Err(Error::RetentionQueueDisabled(queue.name.name.to_string()));
    }
    Ok(options.retains)
}
