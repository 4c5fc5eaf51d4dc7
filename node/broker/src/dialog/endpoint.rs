//! One end of a dialog, and the rules of its life.
//!
//! It is stored in three parts, so that messages can arrive while a transaction holds its group's lock. The identity
//! never changes. The outbound half is written only by the lock's holder, in its write set. The inbound half is written
//! by the group's actor. So a transaction does not conflict with an arrival, and its commit cannot fail. One that has
//! delivered its own messages is the exception, and [merges](Inbound::merged_with) what it did with what the actor did.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use duologue_transport::NodeName;
use duologue_txn::{Fatal, PrincipalId, Serial, Timestamp, record};
use serde::{Deserialize, Serialize};

use super::history::Mark;
use super::put_back::PutBack;
use super::seal::SessionKey;
use super::{Action, Cause, Failure, Fault, Lane, Marks, NotAllowed, Opener, Taken};
use crate::ids::{BrokerGuid, ContractId, ConversationId, GroupId, Handle, Role, ServiceId, SubscriptionId};

/// How long a closed target stays in view.
const CLOSED_TARGET_KEPT: Duration = Duration::from_secs(30 * 60);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identity {
    pub serial: Serial,
    pub handle: Handle,
    pub conversation: ConversationId,
    pub role: Role,
    pub service: ServiceId,
    /// The names are kept so that the far side can still be told when the service or contract has been dropped.
    pub service_name: Arc<str>,
    pub contract: ContractId,
    pub contract_name: Arc<str>,
    pub far_service: Arc<str>,
    pub priority: u8,
    pub expires: Timestamp,
    pub(crate) has_lifetime: bool,
    pub(crate) wants_encryption: bool,
    /// For an initiator. One without it, as in data format 1, counts as begun in a trusted database.
    #[serde(deserialize_with = "record::added")]
    pub(crate) opening: Option<Opening>,
    #[serde(deserialize_with = "record::added")]
    pub(crate) duty: Option<Duty>,
}

impl Identity {
    pub fn is_of_topic(&self) -> bool {
        self.duty == Some(Duty::Topic)
    }

    pub fn is_of_subscription(&self) -> bool {
        matches!(self.duty, Some(Duty::Subscription(_)))
    }
}

/// What an end of a subscription's dialog is for. Only the broker sends on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Duty {
    Topic,
    Subscription(SubscriptionId),
}

/// What only BEGIN DIALOG knew.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Opening {
    pub by: Opener,
    pub names_broker: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Outbound {
    pub serial: Serial,
    pub group: GroupId,
    pub next_send: u64,
    pub read: Marks,
    pub has_retained: bool,
    pub timer: Option<Timestamp>,
    pub ending: Option<Ending>,
    pub farewell: Option<Farewell>,
    /// By a statement.
    pub touched: Timestamp,
    /// If it was ended or failed with an error.
    #[serde(deserialize_with = "record::added")]
    pub failure: Option<Failure>,
    /// How many messages it has received of the bundle that has its next sequenced one.
    #[serde(deserialize_with = "record::added")]
    pub read_of_bundle: u8,
    /// How many messages came before its last application message, in the bundle that this was sent in.
    #[serde(deserialize_with = "record::added")]
    pub sent_in_bundle: u8,
    /// Its handle can be computed from its group's id, so no record lists it as a member.
    #[serde(deserialize_with = "record::added")]
    pub is_founder: bool,
    /// How often a transaction has delivered its own messages to it. The change stops an edit that missed them.
    #[serde(deserialize_with = "record::added")]
    pub early_deliveries: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Ending {
    Ended,
    Cleaned,
}

/// The EndDialog or Error that is an endpoint's last message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Farewell {
    EndDialog,
    /// It voids the undelivered messages before it, except those from `spares_from` on, which were sent in its own
    /// transaction. They get one try, since SQL Server would have delivered them within a node already.
    Error {
        spares_from: u64,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Inbound {
    pub arrived: Marks,
    /// The stamp of the last sequenced message to arrive.
    pub last_stamp: Timestamp,
    pub far: Far,
    /// From BEGIN DIALOG, or else from the first database to answer. No other may take part from then on.
    pub far_broker: Option<BrokerGuid>,
    pub fired_timer: Option<Timestamp>,
    pub is_farewell_done: bool,
    /// The initiator will never send its first message again, so a target can be forgotten without being reopened.
    pub is_replay_impossible: bool,
    pub phase: Phase,
    /// With dialog security. Once it is set, it stays.
    pub key: Option<SessionKey>,
    /// With dialog security, the user of this database that stands for the far side.
    pub far_user: Option<PrincipalId>,
    /// By an arrival.
    pub touched: Timestamp,
    /// Its entry in the index of what falls due, if its service has an idle timeout.
    pub idle_check: Option<Timestamp>,
    /// The state under which its service's counts have it.
    pub counted_as: Option<State>,
    #[serde(deserialize_with = "record::added")]
    pub aftermath: Aftermath,
    /// The last mark of the far database that this endpoint rests on.
    #[serde(deserialize_with = "record::added")]
    pub far_mark: Option<Mark>,
    /// The node that its latest messages have come from, unless that is this one.
    #[serde(deserialize_with = "record::added")]
    pub far_node: Option<NodeName>,
    #[serde(deserialize_with = "record::added")]
    pub put_back: PutBack,
}

impl Inbound {
    /// This half is a transaction's, and `stored` is what the group's actor has made of the same one meanwhile. Only one
    /// of the two can have had sequenced messages arrive. What the transaction did counts as having come first.
    pub fn merged_with(self, stored: Self) -> Self {
        let mut arrived = stored.arrived;
        for lane in Lane::READABLE {
            arrived[lane] = arrived[lane].max(self.arrived[lane]);
        }
        let is_ahead = self.arrived[Lane::Sequenced] > stored.arrived[Lane::Sequenced];
        let (far, aftermath) =
            if self.far == Far::Open { (stored.far, stored.aftermath) } else { (self.far, self.aftermath) };
        Self {
            arrived,
            last_stamp: if is_ahead { self.last_stamp } else { stored.last_stamp },
            far,
            aftermath,
            far_broker: stored.far_broker.or(self.far_broker),
            is_farewell_done: self.is_farewell_done || stored.is_farewell_done,
            is_replay_impossible: self.is_replay_impossible || stored.is_replay_impossible,
            touched: self.touched.max(stored.touched),
            ..stored
        }
    }
}

/// What decides which messages become dead letters, and why.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Aftermath {
    pub failure: Option<Failure>,
    pub far_taken: Option<Taken>,
    /// The first of its unread messages that has yet to be made one.
    pub salvage_from: Option<u64>,
}

/// What is known of the far side.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Far {
    #[default]
    Open,
    Ended,
    /// It sent an Error, or refused the dialog for good.
    Failed,
    /// This broker failed the dialog, and the far side may not know yet.
    Abandoned,
}

/// How far the group's actor has got with an endpoint that has been ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Phase {
    #[default]
    Open,
    Purged,
    Closed {
        until: Timestamp,
    },
    /// Out of view, and kept only so that a resent first message cannot reopen the dialog.
    Tombstone,
    /// Never in view: the initiator's Error came before its first message, of which a copy may still be on its way.
    EarlyError {
        until: Timestamp,
    },
}

/// The numbers are stored in keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    StartedOutbound,
    Conversing,
    DisconnectedInbound,
    DisconnectedOutbound,
    Error,
    Closed,
}

impl State {
    pub const ALL: [Self; 6] = [
        Self::StartedOutbound,
        Self::Conversing,
        Self::DisconnectedInbound,
        Self::DisconnectedOutbound,
        Self::Error,
        Self::Closed,
    ];

    pub fn code(self) -> &'static str {
        match self {
            Self::StartedOutbound => "SO",
            Self::Conversing => "CO",
            Self::DisconnectedInbound => "DI",
            Self::DisconnectedOutbound => "DO",
            Self::Error => "ER",
            Self::Closed => "CD",
        }
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::StartedOutbound => "STARTED_OUTBOUND",
            Self::Conversing => "CONVERSING",
            Self::DisconnectedInbound => "DISCONNECTED_INBOUND",
            Self::DisconnectedOutbound => "DISCONNECTED_OUTBOUND",
            Self::Error => "ERROR",
            Self::Closed => "CLOSED",
        }
    }
}

/// What can fall due for an endpoint. The numbers are stored in keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Alarm {
    Timer,
    Lifetime,
    Reap,
    Delay,
    Idle,
}

impl Alarm {
    pub fn from_code(code: u8) -> Result<Self, Fatal> {
        let all = [Self::Timer, Self::Lifetime, Self::Reap, Self::Delay, Self::Idle];
        all.get(usize::from(code)).copied().ok_or(Fatal::Damaged("timer"))
    }
}

/// What becomes of an endpoint's records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    Stays,
    ReapedAt(Timestamp),
    Removed,
}

/// What to do with an endpoint's entries in the transmission queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dispatch {
    SendBelow(u64),
    DiscardBelow(u64),
    /// They stay, never to be sent, until the conversation is ended.
    Freeze,
}

#[derive(Clone, Debug)]
pub struct Endpoint {
    pub identity: Arc<Identity>,
    pub(crate) outbound: Outbound,
    pub(crate) inbound: Inbound,
}

/// What `sys.conversation_endpoints` shows.
impl Endpoint {
    pub fn state(&self) -> State {
        match (self.outbound.ending, self.inbound.far) {
            (Some(_), _) if self.is_closed() => State::Closed,
            (Some(_), _) => State::DisconnectedOutbound,
            (None, Far::Ended) => State::DisconnectedInbound,
            (None, Far::Failed | Far::Abandoned) => State::Error,
            (None, Far::Open) if self.identity.role == Role::Initiator && self.outbound.next_send == 0 => {
                State::StartedOutbound
            }
            (None, Far::Open) => State::Conversing,
        }
    }

    pub fn group(&self) -> GroupId {
        self.outbound.group
    }

    pub fn far_broker(&self) -> Option<BrokerGuid> {
        self.inbound.far_broker
    }

    pub fn far_node(&self) -> Option<&NodeName> {
        self.inbound.far_node.as_ref()
    }

    pub fn far_user(&self) -> Option<PrincipalId> {
        self.inbound.far_user
    }

    pub fn opener(&self) -> Option<&Opener> {
        self.identity.opening.as_ref().map(|opening| &opening.by)
    }

    pub fn was_denied(&self) -> bool {
        self.failure().cause == Cause::Denied
    }

    pub fn is_secured(&self) -> bool {
        self.inbound.key.is_some()
    }

    pub fn send_sequence(&self) -> u64 {
        self.outbound.next_send
    }

    pub fn receive_sequence(&self) -> u64 {
        self.inbound.arrived[Lane::Sequenced]
    }

    /// The sequence number of the EndDialog or Error that this end has sent.
    pub fn end_sequence(&self) -> Option<u64> {
        self.outbound.farewell.map(|_| self.outbound.next_send - 1)
    }

    pub fn timer(&self) -> Option<Timestamp> {
        self.outbound.timer.filter(|due| self.inbound.fired_timer != Some(*due) && !self.is_ended())
    }

    pub fn closed_until(&self) -> Option<Timestamp> {
        match self.inbound.phase {
            Phase::Closed { until } => Some(until),
            _ => None,
        }
    }

    /// Whether a statement has changed it since `earlier` was read.
    pub fn was_used_since(&self, earlier: &Self) -> bool {
        self.outbound != earlier.outbound
    }

    /// False from the statement that removes it, though its records last until its group's actor has done so.
    pub(crate) fn is_visible(&self) -> bool {
        let is_removed = self.outbound.ending == Some(Ending::Cleaned) || self.identity.role == Role::Initiator;
        !(self.is_closed() && is_removed || matches!(self.inbound.phase, Phase::Tombstone | Phase::EarlyError { .. }))
    }

    /// When a closed target is next looked at, to be hidden or removed.
    pub(crate) fn reaped_at(&self) -> Option<Timestamp> {
        match self.inbound.phase {
            Phase::Open | Phase::Purged => None,
            Phase::Closed { until } | Phase::EarlyError { until } => Some(until),
            Phase::Tombstone => Some(self.identity.expires),
        }
    }

    pub fn is_ended(&self) -> bool {
        self.outbound.ending.is_some()
    }

    /// Whether more of the far side's messages can arrive.
    pub fn far_side_may_send(&self) -> bool {
        self.inbound.far == Far::Open && !self.is_ended()
    }

    pub(super) fn is_closed(&self) -> bool {
        match self.outbound.ending {
            None => false,
            Some(Ending::Cleaned) => true,
            Some(Ending::Ended) => !self.owes_farewell(),
        }
    }

    fn owes_farewell(&self) -> bool {
        self.outbound.farewell.is_some()
            && !self.inbound.is_farewell_done
            && matches!(self.inbound.far, Far::Open | Far::Abandoned)
    }

    /// The numbers of the lane's messages that wait to be received.
    pub(crate) fn unread(&self, lane: Lane) -> Range<u64> {
        self.outbound.read[lane]..self.inbound.arrived[lane]
    }

    /// Its share of its service's count of waiting messages.
    pub(crate) fn counted_messages(&self) -> i64 {
        let unread = Lane::READABLE.map(|lane| self.inbound.arrived[lane] - self.outbound.read[lane]);
        if self.inbound.phase == Phase::Open { unread.iter().sum::<u64>().cast_signed() } else { 0 }
    }

    /// The number of the first message in the bundle of an unread one, which is the next or begins its bundle.
    pub(crate) fn bundle_of(&self, lane: Lane, number: u64) -> u64 {
        let is_next = lane == Lane::Sequenced && number == self.outbound.read[lane];
        number - if is_next { self.outbound.read_of_bundle.into() } else { 0 }
    }

    pub(crate) fn next_unread(&self) -> Option<(Lane, u64)> {
        // A subscription goes on after its last message, so its reader must have that before it hears of an Error and ends the dialog.
        let lanes = if self.identity.is_of_subscription() {
            [Lane::Timer, Lane::Sequenced, Lane::Error]
        } else {
            Lane::READABLE
        };
        let first = lanes.into_iter().find_map(|lane| Some((lane, self.unread(lane).next()?)));
        first.filter(|_| !self.is_ended())
    }
}

/// What the holder of the group's lock can do.
impl Endpoint {
    pub(crate) fn new(identity: Identity, group: GroupId, far_broker: Option<BrokerGuid>) -> Self {
        let outbound = Outbound {
            serial: identity.serial,
            group,
            next_send: 0,
            read: Marks::default(),
            has_retained: false,
            timer: None,
            ending: None,
            farewell: None,
            touched: Timestamp::default(),
            failure: None,
            read_of_bundle: 0,
            sent_in_bundle: 0,
            is_founder: false,
            early_deliveries: 0,
        };
        Self { identity: Arc::new(identity), outbound, inbound: Inbound { far_broker, ..Inbound::default() } }
    }

    pub(crate) fn allows(&self, action: Action) -> Result<(), NotAllowed> {
        match (action, self.state()) {
            (_, State::Closed) => Err(NotAllowed::Closed(self.identity.handle)),
            (Action::Send, _) if self.outbound.farewell.is_some() && !self.is_ended() => {
                Err(NotAllowed::WrongState { action, state: State::Error })
            }
            (_, State::StartedOutbound | State::Conversing)
            | (Action::End | Action::Move, State::DisconnectedInbound | State::Error) => Ok(()),
            (_, state) => Err(NotAllowed::WrongState { action, state }),
        }
    }

    pub(crate) fn take_sequence(&mut self) -> u64 {
        self.outbound.next_send += 1;
        self.outbound.next_send - 1
    }

    /// Moves its read cursor past one message.
    pub(crate) fn receive(&mut self, lane: Lane, ends_bundle: bool) {
        self.outbound.read[lane] += 1;
        if lane == Lane::Sequenced {
            self.outbound.read_of_bundle = if ends_bundle { 0 } else { self.outbound.read_of_bundle + 1 };
        }
    }

    /// The sequence number for a last message, unless the far side has no use for one.
    pub(crate) fn bid_farewell(&mut self, farewell: Farewell) -> Option<u64> {
        (self.state() == State::Conversing && self.outbound.farewell.is_none()).then(|| {
            self.outbound.farewell = Some(farewell);
            self.take_sequence()
        })
    }
}

/// What the group's actor does, besides [`Endpoint::arrive`].
impl Endpoint {
    /// True only if its inbound half was read later than its outbound half.
    pub(crate) fn is_purged_but_not_ended(&self) -> bool {
        self.inbound.phase != Phase::Open && !self.is_ended()
    }

    /// `earlier` is the inbound half as it was stored. Whatever the far side has sent, all of this holds.
    pub(crate) fn assert_follows(&self, earlier: &Inbound) {
        let Self { identity, outbound, inbound } = self;
        assert_eq!(outbound.serial, identity.serial, "an endpoint's records are of one life");
        assert!(!self.is_purged_but_not_ended(), "only an endpoint that has been ended is purged");
        assert!(earlier.far_broker.is_none_or(|far| inbound.far_broker == Some(far)), "a dialog keeps its far broker");
        assert!(earlier.far == Far::Open || inbound.far != Far::Open, "a far side that has ended stays so");
        for lane in Lane::READABLE {
            assert!(earlier.arrived[lane] <= inbound.arrived[lane], "what has arrived is never expected again");
            assert!(outbound.read[lane] <= inbound.arrived[lane], "nothing is received before it has arrived");
        }
    }

    /// Whether the application is to get an Error message. An endpoint fails once, and not after an EndDialog.
    pub(crate) fn fail(&mut self, far: Far, failure: Failure) -> bool {
        let was_open = self.inbound.far == Far::Open;
        if was_open {
            self.inbound.aftermath.failure = Some(failure);
        }
        if was_open || (self.inbound.far == Far::Abandoned && far == Far::Failed) {
            self.inbound.far = far;
        }
        was_open && !self.is_ended()
    }

    /// Turns a new target into one that only keeps its dialog from opening.
    pub(crate) fn with_early_error(mut self, now: Timestamp) -> Self {
        self.outbound.ending = Some(Ending::Ended);
        self.inbound.far = Far::Failed;
        self.inbound.phase = Phase::EarlyError { until: now.plus(CLOSED_TARGET_KEPT) };
        self
    }

    /// Such a target knows nothing of its dialog, which may also have been opened, closed and forgotten here.
    pub(super) fn has_early_error(&self) -> bool {
        matches!(self.inbound.phase, Phase::EarlyError { .. })
    }

    /// The far side runs the same clock, so a farewell that is still owed is given up.
    pub(crate) fn expire(&mut self) -> bool {
        self.inbound.is_farewell_done |= self.outbound.farewell.is_some();
        self.fail(Far::Abandoned, Failure::of(&Fault::lifetime_expired()))
    }

    pub(crate) fn acknowledged(&mut self, by: BrokerGuid, covers_farewell: bool) {
        self.inbound.far_broker.get_or_insert(by);
        self.inbound.is_farewell_done |= covers_farewell;
        // An endpoint that has taken in a farewell drops all that it has not sent.
        self.inbound.is_replay_impossible |= covers_farewell;
    }

    /// True once for an endpoint that has been ended: its queued messages are to be deleted.
    pub(crate) fn begin_purge(&mut self) -> bool {
        let is_due = self.is_ended() && self.inbound.phase == Phase::Open;
        if is_due {
            self.inbound.phase = Phase::Purged;
        }
        is_due
    }

    pub(crate) fn fate(&mut self, now: Timestamp) -> Fate {
        let can_forget = self.inbound.is_replay_impossible || self.inbound.far == Far::Failed;
        match self.inbound.phase {
            _ if !self.is_closed() => Fate::Stays,
            _ if self.outbound.ending == Some(Ending::Cleaned) || self.identity.role == Role::Initiator => {
                Fate::Removed
            }
            Phase::Open | Phase::Purged => {
                let until = now.plus(CLOSED_TARGET_KEPT);
                self.inbound.phase = Phase::Closed { until };
                Fate::ReapedAt(until)
            }
            Phase::Closed { until } | Phase::EarlyError { until } if now < until => Fate::Stays,
            Phase::EarlyError { .. } => Fate::Removed,
            // Past its lifetime a first message is refused anyway.
            _ if can_forget || now >= self.identity.expires => Fate::Removed,
            Phase::Closed { .. } => {
                self.inbound.phase = Phase::Tombstone;
                Fate::ReapedAt(self.identity.expires)
            }
            Phase::Tombstone => Fate::Stays,
        }
    }
}

/// What the transmission queue does.
impl Endpoint {
    /// `first` is the lowest sequence number that is not acknowledged.
    pub(crate) fn dispatch(&self, first: u64, is_stuck: bool) -> Dispatch {
        let last = self.outbound.next_send.saturating_sub(1);
        if self.is_closed() || self.inbound.far == Far::Ended {
            return Dispatch::DiscardBelow(u64::MAX);
        }
        match self.outbound.farewell.filter(|_| self.owes_farewell()) {
            None if self.inbound.far != Far::Open => Dispatch::Freeze,
            Some(Farewell::Error { spares_from }) if first < last && (first < spares_from || is_stuck) => {
                Dispatch::DiscardBelow(last)
            }
            // An initiator's farewell waits until its first message is known to be stored. Its arrival then proves to
            // the target that the first message will not come again, with no further exchange.
            Some(_) if self.identity.role == Role::Initiator && first == 0 => Dispatch::SendBelow(last),
            _ => Dispatch::SendBelow(u64::MAX),
        }
    }

    /// `None` while it may still take messages, and if it cannot know.
    pub(crate) fn taken(&self) -> Option<Taken> {
        let taken = Taken { messages: self.receive_sequence(), last_stamp: self.inbound.last_stamp };
        ((self.is_ended() || self.inbound.far != Far::Open) && !self.has_early_error()).then_some(taken)
    }

    /// Why the messages that it has not delivered never will be.
    pub fn failure(&self) -> Failure {
        let own = self.outbound.farewell.and(self.outbound.failure.as_ref());
        let known = self.inbound.aftermath.failure.as_ref().or(own);
        known.cloned().unwrap_or_else(|| match (self.outbound.farewell, self.inbound.far) {
            (Some(Farewell::Error { .. }), _) => Failure::new(Cause::EndedWithError, "It was ended with an error."),
            (_, Far::Failed | Far::Abandoned) => Failure::new(Cause::FarSideEnded, "The conversation had failed."),
            _ => Failure::far_side_ended(),
        })
    }

    /// Why its unread messages never will be read.
    pub(crate) fn failure_to_read(&self) -> Failure {
        let lost_service = self.outbound.failure.clone().filter(|failure| failure.cause == Cause::Dropped);
        lost_service
            .unwrap_or_else(|| Failure::new(Cause::EndedUnread, "It was unread when its conversation was ended."))
    }

    /// The sequence number of the last application message that it has sent.
    pub(crate) fn last_sent(&self) -> Option<u64> {
        self.outbound.next_send.checked_sub(1 + u64::from(self.outbound.farewell.is_some()))
    }

    /// Whether a binding that was created after BEGIN DIALOG can still apply. `first` is as above.
    pub(crate) fn can_yet_be_secured(&self, first: u64) -> bool {
        self.identity.role == Role::Initiator && first == 0 && self.receive_sequence() == 0 && !self.is_secured()
    }

    /// Whether a stored entry of the transmission queue only awaits its deletion.
    pub(crate) fn has_voided(&self, sequence: u64) -> bool {
        matches!(self.dispatch(sequence, false), Dispatch::DiscardBelow(_))
    }
}

#[cfg(test)]
mod tests;
