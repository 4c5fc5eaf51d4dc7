//! How one node is doing, in a form that may be shown on any other: counts and kinds, and the name of nothing in a database.

use std::collections::BTreeMap;

use duologue_broker::{Ailment, Destination, DialogPath, EXPIRY_NOTICE, HeldMessages, HoldCause, NodeName};
use duologue_txn::FIRST_USER_ID;
use duologue_values::{Result, counted};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::catalog::Database;
use crate::catalog::errors::Numbered;
use crate::state::node::{NodeState, VERSION};
use crate::system::views::paced;

/// Messages that nobody reads are a trouble once they have waited for so many seconds.
const UNREAD_SECONDS: u64 = 300;

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Health {
    pub version: String,
    pub uptime_seconds: u64,
    pub ready_messages: u64,
    pub held_messages: u64,
    pub dead_letters: u64,
    /// The nodes that it has a connection with.
    pub links: Vec<String>,
    /// Empty unless the node is a replica set.
    pub replicas: Vec<Replica>,
    pub troubles: Vec<Trouble>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Replica {
    pub name: String,
    pub role: String,
    pub is_connected: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Trouble {
    pub kind: Kind,
    pub is_error: bool,
    pub text: String,
    /// The node and the kind of trouble there that would explain this one.
    pub follows_from: Option<(String, Kind)>,
}

/// It is sent, so new variants go last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = TroubleKind)]
pub enum Kind {
    Unreachable,
    Membership,
    Certificate,
    DiskFull,
    SetUnprotected,
    BrokerDisabled,
    QueueDisabled,
    ActivationFailing,
    GroupsParked,
    QueueFull,
    Unread,
    Held,
    DeadLetters,
}

/// Why messages are held: a code, and the trouble at their destination that it points to.
type Hold = (&'static str, Option<(String, Kind)>);

#[derive(Default)]
struct Counts {
    of_kind: BTreeMap<Kind, u64>,
    held: BTreeMap<Hold, u64>,
}

impl Health {
    pub(crate) async fn of(node: &NodeState) -> Result<Self> {
        let (broker, mut counts) = (node.broker(), Counts::default());
        let uptime_seconds = broker.now().since(node.start_time).as_secs();
        let mut health = Self { version: VERSION.to_owned(), uptime_seconds, ..Self::default() };
        for database in node.catalog().databases() {
            health.add(node, database, &mut counts).await?;
        }
        health.links = broker.connections().into_iter().filter_map(|connection| connection.peer_name).collect();
        health.links.sort();
        health.links.dedup();
        let set = node.replica.as_ref().map(|replica| replica.status());
        health.replicas = set
            .iter()
            .flat_map(|set| &set.members)
            .map(|member| Replica {
                name: member.name.clone(),
                role: member.role.name().to_owned(),
                is_connected: member.is_connected,
            })
            .collect();
        let expires = broker.certificate_expiry().into_iter().chain(broker.cluster().certificate_expiry()).min();
        let is_expiring = expires.is_some_and(|expires| expires.since(broker.now()) < EXPIRY_NOTICE);
        counts.add(Kind::Certificate, is_expiring || broker.is_certificate_revoked());
        counts.add(Kind::DiskFull, broker.store().is_nearly_full());
        counts.add(Kind::SetUnprotected, set.is_some_and(|set| set.tolerated_failures == 0));
        counts.add(Kind::DeadLetters, health.dead_letters);
        health.troubles = broker.cluster().ailment().map(Trouble::from).into_iter().chain(counts.troubles()).collect();
        Ok(health)
    }

    async fn add(&mut self, node: &NodeState, database: &Database, counts: &mut Counts) -> Result<()> {
        let (broker, has_services) = (node.broker(), database.services.iter().any(|service| !service.id.is_built_in()));
        counts.add(Kind::BrokerDisabled, has_services && !database.options.is_broker_enabled);
        for object in paced(database.queues()).filter(|object| object.id.0 >= FIRST_USER_ID) {
            let Some(options) = object.definition.as_queue() else { continue };
            let queue = broker.queue_health(database, object.id).await.numbered()?;
            let is_old = queue.oldest_message.is_some_and(|time| broker.now().since(time).as_secs() > UNREAD_SECONDS);
            self.ready_messages += queue.ready_messages;
            counts.add(Kind::QueueDisabled, !options.is_enabled);
            counts.add(Kind::ActivationFailing, queue.activity.is_activation_failing);
            counts.add(Kind::GroupsParked, queue.activity.parked_groups as u64);
            counts.add(Kind::QueueFull, options.max_messages.is_some_and(|limit| queue.ready_messages >= limit));
            let is_read = queue.activity.active_readers > 0
                || broker.now().since(queue.activity.last_commit).as_secs() <= UNREAD_SECONDS;
            counts.add(Kind::Unread, is_old && options.is_enabled && !is_read);
        }
        for held in paced(broker.transmission_health(database.id).await.numbered()?.held) {
            if !matches!(*held.cause, HoldCause::Delayed { .. }) {
                self.held_messages += held.messages;
                *counts.held.entry((held.cause.code(), cause_of(node, database, &held))).or_default() += held.messages;
            }
        }
        let letters = broker.begin().inspect(database.id).letter_counts().numbered()?;
        self.dead_letters += letters.kept.iter().map(|(_, count)| count).sum::<u64>();
        Ok(())
    }
}

fn cause_of(node: &NodeState, database: &Database, held: &HeldMessages) -> Option<(String, Kind)> {
    let kind = match *held.cause {
        HoldCause::Unreachable { .. } => Kind::Unreachable,
        HoldCause::DiskFull => Kind::DiskFull,
        HoldCause::TargetDisabled { .. } | HoldCause::SenderDisabled { .. } => Kind::BrokerDisabled,
        HoldCause::QueueDisabled { .. } => Kind::QueueDisabled,
        HoldCause::QueueFull { .. } => Kind::QueueFull,
        _ => return None,
    };
    let at: Option<NodeName> =
        match node.broker().next_step(&DialogPath::from(&held.oldest, database.options.broker), Some(database.id)) {
            Ok(Destination::Peer(hop)) => hop.address.member().cloned(),
            Ok(Destination::Local(..)) | Err(_) => node.broker().cluster().name(),
        };
    Some((at?.to_string(), kind))
}

impl Counts {
    fn add(&mut self, kind: Kind, count: impl Into<u64>) {
        *self.of_kind.entry(kind).or_default() += count.into();
    }

    fn troubles(self) -> impl Iterator<Item = Trouble> {
        let held = self.held.into_iter().map(|((code, follows_from), count)| {
            let text = format!("It holds {}: {}.", counted(count, "message"), code.replace('_', " "));
            Trouble { kind: Kind::Held, is_error: true, text, follows_from }
        });
        self.of_kind
            .into_iter()
            .filter(|(_, count)| *count > 0)
            .filter_map(|(kind, count)| Trouble::counting(kind, count))
            .chain(held)
    }
}

impl Trouble {
    /// `None` for the kinds that have a text of their own.
    fn counting(kind: Kind, count: u64) -> Option<Self> {
        let has = |what, state| format!("It has {} {state}.", counted(count, what));
        let (is_error, text) = match kind {
            Kind::Unreachable | Kind::Membership | Kind::Held => return None,
            Kind::Certificate => (false, "Its certificate expires soon, has expired or is revoked.".to_owned()),
            Kind::DiskFull => (true, "Its disk is nearly full.".to_owned()),
            Kind::SetUnprotected => (false, "Its replica set stops serving if one more voter fails.".to_owned()),
            Kind::BrokerDisabled => (false, has("database", "with the broker disabled")),
            Kind::QueueDisabled => (true, has("queue", "switched off")),
            Kind::ActivationFailing => (true, has("queue", "whose procedure fails")),
            Kind::GroupsParked => (true, has("conversation group", "parked")),
            Kind::QueueFull => (false, has("queue", "at MAX_MESSAGES")),
            Kind::Unread => (false, has("queue", "that nobody reads")),
            Kind::DeadLetters => (false, has("dead letter", "to resend or discard")),
        };
        Some(Self { kind, is_error, text, follows_from: None })
    }
}

impl From<Ailment> for Trouble {
    fn from(ailment: Ailment) -> Self {
        let first = if let Ailment::FirstOutOfReach(first, _) = &ailment { Some(first.to_string()) } else { None };
        Self {
            kind: Kind::Membership,
            is_error: ailment.is_grave(),
            text: ailment.to_string(),
            follows_from: first.zip(Some(Kind::Unreachable)),
        }
    }
}
