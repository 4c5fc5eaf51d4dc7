//! Where each of the broker's records lives in the store.

use duologue_store::Key;
use duologue_txn::fatal::Result;
use duologue_txn::keys::Fields;
use duologue_txn::{DatabaseId, ObjectId, Serial, Timestamp};

use crate::dialog::{Alarm, Lane, Rank, State};
use crate::ids::{BrokerGuid, GroupId, Handle, LetterId, MessageTypeId, ServiceId, SubscriptionId};

/// The numbers are stored. Those that are left out are the kernel's.
#[derive(Clone, Copy)]
pub(crate) enum Space {
    /// serial: what never changes in an endpoint.
    Identity = 3,
    /// handle: the half of an endpoint that its lock holder writes.
    Outbound,
    /// handle: the half that its group's actor writes.
    Inbound,
    /// group, handle: the service of an endpoint that has not founded its group.
    Member,
    /// group, handle: the endpoint has unread messages and is not shelved, or its group has yet to finish an END or a MOVE.
    Attention,
    /// service, serial, lane, number: a bundle of messages in a queue, from that number on. The service stands for its queue, which can change.
    Inbox,
    /// serial, sequence number: a bundle of messages in the transmission queue, from that number on.
    Outbox,
    /// time, handle, alarm: something falls due.
    Due,
    /// service, if only its own are meant: the catalog has changed in a way that ends dialogs, and they have not all been
    /// told.
    Sweep,
    /// message type, service name: what the configuration service is being asked.
    Question = 13,
    /// service, what: how many messages wait for the service, or how many of its endpoints are in one state.
    Count,
    /// service, group: the group is parked.
    Parked,
    /// queue: the last error of its activation procedure.
    ActivationError,
    /// database, under the node's id: its keys are being restored, and are rubbish if the node stops meanwhile.
    Restoring,
    /// service, serial: an endpoint of the service. Those from data format 1 are not listed.
    Roll,
    /// id: a dead letter.
    Letter,
    /// what, and for some a service: a count of dead letters.
    LetterCount,
    /// nothing, or a broker GUID: the history of this database, or of that one as it has told it.
    History,
    /// broker GUID: what is known of a database on another node.
    Acquaintance,
    /// group, handle: the endpoint has unread messages, and its group's place on the shelf is for their sake.
    Shelved,
    /// service, rank, group: the part of a queue's line that need not be in memory.
    Shelf,
    /// serial: whom to send a query notification.
    Subscriber,
    /// Under the node's id: its own part in a joined cluster, and an entry for each member.
    Cluster,
    /// Under the node's id: its key as a member. No backup has it.
    MemberKey,
    /// service, group: the group rests after a rollback, or has done so since its last commit.
    Resting,
    /// service, part, ...: a topic's messages and subscribers.
    Topic,
    /// subscription, part: its dialog, and how far it has got.
    Subscription,
}

#[inline(always)]
pub(super) fn key<const N: usize>(database: DatabaseId, space: Space, fields: [&[u8]; N]) -> Key {
    duologue_txn::keys::key(database, space as u8, fields)
}

pub(crate) fn space(database: DatabaseId, space: Space) -> Key {
    key(database, space, [])
}

pub(crate) fn question(database: DatabaseId, message_type: MessageTypeId, service: &str) -> Key {
    let mut key = key(database, Space::Question, [&message_type.0.to_be_bytes()]);
    key.extend_from_slice(service.as_bytes());
    key
}

pub(crate) fn ready_count(database: DatabaseId, service: ServiceId) -> Key {
    key(database, Space::Count, [&service.0.to_be_bytes()])
}

pub(crate) fn endpoint_count(database: DatabaseId, service: ServiceId, state: State) -> Key {
    key(database, Space::Count, [&service.0.to_be_bytes(), &[state as u8]])
}

pub(crate) fn letter(database: DatabaseId, id: LetterId) -> Key {
    key(database, Space::Letter, [&id.0.to_be_bytes()])
}

/// The numbers are stored in keys.
#[derive(Clone, Copy)]
pub(crate) enum LetterCount {
    Bytes,
    Expired,
    /// Its keys go on with the service.
    Kept,
}

pub(crate) fn letter_count(database: DatabaseId, what: LetterCount) -> Key {
    key(database, Space::LetterCount, [&[what as u8]])
}

pub(crate) fn letters_kept(database: DatabaseId, service: ServiceId) -> Key {
    key(database, Space::LetterCount, [&[LetterCount::Kept as u8], &service.0.to_be_bytes()])
}

pub(crate) fn own_history(database: DatabaseId) -> Key {
    space(database, Space::History)
}

pub(crate) fn far_history(database: DatabaseId, far: BrokerGuid) -> Key {
    key(database, Space::History, [far.0.as_bytes()])
}

pub(crate) fn acquaintance(database: DatabaseId, far: BrokerGuid) -> Key {
    key(database, Space::Acquaintance, [far.0.as_bytes()])
}

pub(crate) fn service_parked(database: DatabaseId, service: ServiceId) -> Key {
    key(database, Space::Parked, [&service.0.to_be_bytes()])
}

pub(crate) fn parked(database: DatabaseId, service: ServiceId, group: GroupId) -> Key {
    key(database, Space::Parked, [&service.0.to_be_bytes(), group.0.as_bytes()])
}

pub(crate) fn service_resting(database: DatabaseId, service: ServiceId) -> Key {
    key(database, Space::Resting, [&service.0.to_be_bytes()])
}

pub(crate) fn resting(database: DatabaseId, service: ServiceId, group: GroupId) -> Key {
    key(database, Space::Resting, [&service.0.to_be_bytes(), group.0.as_bytes()])
}

pub(crate) fn subscription_dialog(database: DatabaseId, id: SubscriptionId) -> Key {
    key(database, Space::Subscription, [&id.0.to_be_bytes(), &[0]])
}

pub(crate) fn subscription_place(database: DatabaseId, id: SubscriptionId) -> Key {
    key(database, Space::Subscription, [&id.0.to_be_bytes(), &[1]])
}

pub(crate) fn activation_error(database: DatabaseId, queue: ObjectId) -> Key {
    key(database, Space::ActivationError, [&queue.0.to_be_bytes()])
}

pub(crate) fn subscriber(database: DatabaseId, serial: Serial) -> Key {
    key(database, Space::Subscriber, [&serial.0.to_be_bytes()])
}

pub(crate) fn restoring(database: DatabaseId) -> Key {
    key(DatabaseId::NODE, Space::Restoring, [&database.0.to_be_bytes()])
}

/// The same key in another database. `None` if it is too short to be a key.
pub(crate) fn moved_to(database: DatabaseId, mut key: Key) -> Option<Key> {
    *key.first_chunk_mut()? = database.0.to_be_bytes();
    Some(key)
}

pub(crate) fn identity(database: DatabaseId, serial: Serial) -> Key {
    key(database, Space::Identity, [&serial.0.to_be_bytes()])
}

pub(crate) fn service_roll(database: DatabaseId, service: ServiceId) -> Key {
    key(database, Space::Roll, [&service.0.to_be_bytes()])
}

pub(crate) fn roll(database: DatabaseId, service: ServiceId, serial: Serial) -> Key {
    key(database, Space::Roll, [&service.0.to_be_bytes(), &serial.0.to_be_bytes()])
}

pub(crate) fn sweep(database: DatabaseId, service: Option<ServiceId>) -> Key {
    service.map_or_else(|| space(database, Space::Sweep), |its| key(database, Space::Sweep, [&its.0.to_be_bytes()]))
}

pub(crate) fn outbound(database: DatabaseId, handle: Handle) -> Key {
    key(database, Space::Outbound, [handle.0.as_bytes()])
}

pub(crate) fn inbound(database: DatabaseId, handle: Handle) -> Key {
    key(database, Space::Inbound, [handle.0.as_bytes()])
}

pub(crate) fn members(database: DatabaseId, group: GroupId) -> Key {
    key(database, Space::Member, [group.0.as_bytes()])
}

pub(crate) fn member(database: DatabaseId, group: GroupId, handle: Handle) -> Key {
    key(database, Space::Member, [group.0.as_bytes(), handle.0.as_bytes()])
}

pub(crate) fn group_attention(database: DatabaseId, group: GroupId) -> Key {
    key(database, Space::Attention, [group.0.as_bytes()])
}

pub(crate) fn attention(database: DatabaseId, group: GroupId, handle: Handle) -> Key {
    key(database, Space::Attention, [group.0.as_bytes(), handle.0.as_bytes()])
}

pub(crate) fn group_shelved(database: DatabaseId, group: GroupId) -> Key {
    key(database, Space::Shelved, [group.0.as_bytes()])
}

pub(crate) fn shelved(database: DatabaseId, group: GroupId, handle: Handle) -> Key {
    key(database, Space::Shelved, [group.0.as_bytes(), handle.0.as_bytes()])
}

pub(crate) fn service_shelf(database: DatabaseId, service: ServiceId) -> Key {
    key(database, Space::Shelf, [&service.0.to_be_bytes()])
}

pub(crate) fn shelf(database: DatabaseId, service: ServiceId, rank: Rank, group: GroupId) -> Key {
    key(database, Space::Shelf, [&service.0.to_be_bytes(), &rank.0.to_be_bytes(), group.0.as_bytes()])
}

/// From a key that is a group and a handle.
pub(crate) fn handle_in_group(key: &[u8]) -> Result<Handle> {
    let mut fields = Fields::of(key);
    fields.guid().and(fields.guid()).map(Handle)
}

pub(crate) fn service_inbox(database: DatabaseId, service: ServiceId) -> Key {
    key(database, Space::Inbox, [&service.0.to_be_bytes()])
}

pub(crate) fn endpoint_inbox(database: DatabaseId, service: ServiceId, serial: Serial) -> Key {
    key(database, Space::Inbox, [&service.0.to_be_bytes(), &serial.0.to_be_bytes()])
}

pub(crate) fn inbox(database: DatabaseId, service: ServiceId, serial: Serial, lane: Lane, number: u64) -> Key {
    let (service, serial) = (service.0.to_be_bytes(), serial.0.to_be_bytes());
    key(database, Space::Inbox, [&service, &serial, &[lane as u8], &number.to_be_bytes()])
}

pub(crate) fn endpoint_outbox(database: DatabaseId, serial: Serial) -> Key {
    key(database, Space::Outbox, [&serial.0.to_be_bytes()])
}

pub(crate) fn outbox(database: DatabaseId, serial: Serial, sequence: u64) -> Key {
    key(database, Space::Outbox, [&serial.0.to_be_bytes(), &sequence.to_be_bytes()])
}

pub(crate) fn due_from(database: DatabaseId, time: Timestamp) -> Key {
    key(database, Space::Due, [&time.0.to_be_bytes()])
}

pub(crate) fn due(database: DatabaseId, time: Timestamp, handle: Handle, alarm: Alarm) -> Key {
    key(database, Space::Due, [&time.0.to_be_bytes(), handle.0.as_bytes(), &[alarm as u8]])
}
