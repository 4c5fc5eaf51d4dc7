//! The state of a whole node at a glance, for metrics and the console. Making it scans nothing.
//!
//! The names of the fields are those of `GET /v1/status`. Totals count from the start of the node.

use std::collections::BTreeMap;
use std::sync::Arc;

use duologue_broker::{Broker, ListenerStatus, State, TopicReport};
use duologue_txn::catalog::{Permission, Securable};
use duologue_txn::{DatabaseId, FIRST_USER_ID};
use duologue_values::Result;
use serde::Serialize;
use utoipa::ToSchema;

use super::engine::Engine;
use crate::catalog::errors::Numbered;
use crate::catalog::names;
use crate::catalog::need::{Link as Chain, Need, Right};
use crate::catalog::rights::Rights;
use crate::session::Session;
use crate::state::node::VERSION;
use crate::system::cluster::Overview;
use crate::system::error_texts::ErrorTexts;
use crate::system::views::paced;

#[derive(Serialize, ToSchema)]
pub struct Status {
    /// The node's name.
    pub name: Option<String>,
    /// How many members its joined cluster has, or 0.
    pub cluster_members: usize,
    /// What keeps it from taking its full part there.
    pub cluster_problem: Option<String>,
    /// Of Duologue.
    pub version: &'static str,
    /// Where other nodes connect.
    pub listener: Option<String>,
    /// When the first of its certificates expires, in seconds since 1970.
    pub certificate_expires: Option<u64>,
    /// As its own copy of the revocation list says.
    pub is_certificate_revoked: bool,
    /// The open connections, each with its own bytes.
    pub links: Vec<Link>,
    /// The nodes that it has had a connection with since it started.
    pub peers: Vec<Peer>,
    /// The system's too.
    pub databases: Vec<Database>,
    /// Null on a lone node.
    pub replicas: Option<duologue_replica::Status>,
}

/// An open connection with another node.
#[derive(Serialize, ToSchema)]
#[schema(as = LinkStatus)]
pub struct Link {
    /// Where its packets come from.
    pub peer_address: String,
    /// As its certificate has it.
    pub peer_name: Option<String>,
    /// The peer has dialled.
    pub is_accepted: bool,
    /// On this connection.
    pub sent_bytes: u64,
    /// On this connection.
    pub received_bytes: u64,
}

/// All connections that one peer has dialled, or all that were dialled to it.
#[derive(Serialize, ToSchema)]
#[schema(as = PeerStatus)]
pub struct Peer {
    /// From its certificate, or else its address.
    pub name: String,
    /// These are the ones that the peer has dialled.
    pub is_accepted: bool,
    /// How many are open.
    pub links: usize,
    /// Since the node started.
    pub sent_bytes: u64,
    /// Since the node started.
    pub received_bytes: u64,
}

#[derive(Serialize, ToSchema)]
#[schema(as = DatabaseStatus)]
pub struct Database {
    /// The database's name.
    #[schema(value_type = String)]
    pub name: Arc<str>,
    /// Otherwise no message leaves or enters it.
    pub is_broker_enabled: bool,
    /// Committed since the node started, with what its topics have passed on.
    pub messages_sent: u64,
    /// In its transmission queue, held or on their way.
    pub transmission_messages: u64,
    /// The committed messages that will never be received, and are kept.
    pub dead_letters: u64,
    /// Their size.
    pub dead_letter_bytes: u64,
    /// Those that the database's limits have removed, ever.
    pub expired_dead_letters: u64,
    /// Without the built-in ones.
    pub queues: Vec<Queue>,
    /// Without the built-in ones and the topics.
    pub services: Vec<Service>,
    /// In the order of their creation.
    pub topics: Vec<Topic>,
    /// Expired ones too.
    pub routes: Vec<Route>,
    /// What cannot be delivered yet, by service and reason.
    pub held: Vec<Held>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = QueueStatus)]
pub struct Queue {
    /// The name of the queue's schema.
    pub schema: String,
    /// The queue's name.
    #[schema(value_type = String)]
    pub name: Arc<str>,
    /// Its STATUS is ON.
    pub is_enabled: bool,
    /// Given whenever it is not enabled.
    #[schema(value_type = Option<String>)]
    pub disabled_reason: Option<Arc<str>>,
    /// Those that wait, or that an open transaction has received.
    pub ready_messages: u64,
    /// How long the oldest has waited.
    pub oldest_message_seconds: Option<u64>,
    /// Received and committed since the node started.
    pub messages_received: u64,
    /// The sessions in WAITFOR.
    pub waiting_readers: usize,
    /// The activated procedures that run.
    pub active_readers: u16,
    /// The conversation groups that wait for RESUME.
    pub parked_groups: usize,
    /// Those that wait for their next attempt.
    pub resting_groups: usize,
    /// The errors that have stopped its procedure since the node started.
    pub activation_failures: u64,
    /// The latest run has ended with one, or receives nothing because of one.
    pub is_activation_failing: bool,
    /// Its text needs RECEIVE on the queue.
    #[schema(value_type = Option<String>)]
    pub last_activation_error: Option<Arc<str>>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = ServiceStatus)]
pub struct Service {
    /// The service's name.
    #[schema(value_type = String)]
    pub name: Arc<str>,
    /// The name of its queue.
    #[schema(value_type = Option<String>)]
    pub queue: Option<Arc<str>>,
    /// Those that it accepts as a target.
    #[schema(value_type = Vec<String>)]
    pub contracts: Vec<Arc<str>>,
    /// How many it has in each state.
    pub endpoints: BTreeMap<&'static str, u64>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = TopicStatus)]
pub struct Topic {
    /// The topic's name.
    #[schema(value_type = String)]
    pub name: Arc<str>,
    /// Ever.
    pub published_messages: u64,
    /// Those that it stores, for a subscriber or for its retention.
    pub kept_messages: u64,
    /// Their size.
    pub kept_bytes: u64,
    /// Of any database or node.
    pub subscriptions: usize,
    /// The messages from the oldest that a subscriber lacks on.
    pub greatest_lag: u64,
    /// How long ago that one was published.
    pub behind_seconds: Option<u64>,
    /// The name of that subscription.
    #[schema(value_type = Option<String>)]
    pub held_back_by: Option<Arc<str>>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = RouteStatus)]
pub struct Route {
    /// The route's name.
    #[schema(value_type = String)]
    pub name: Arc<str>,
    /// Null if it is for any.
    pub service: Option<String>,
    /// As it was written.
    pub address: String,
}

#[derive(Serialize, ToSchema)]
#[schema(as = HeldStatus)]
pub struct Held {
    /// Where the messages are going.
    #[schema(value_type = String)]
    pub to_service: Arc<str>,
    /// A code that stays the same from release to release.
    pub cause: &'static str,
    /// The reason, as `transmission_status` has it.
    pub status: String,
    /// How many are held for it.
    pub conversations: usize,
    /// Of those conversations.
    pub messages: u64,
    /// For `duologue.diagnose`.
    pub oldest_conversation_handle: String,
}

impl Session {
    pub(crate) fn check_may_see_node(&self) -> Result<()> {
        let right = Right::Hold(Permission::ViewServerState, Securable::SERVER);
        self.rights().check(&Need { database: DatabaseId::MASTER, right, name: "".into() }, Chain::Nobody).map(drop)
    }
}

impl Engine {
    /// `None` on a lone node. The session needs VIEW SERVER STATE.
    pub fn replicas(&self, session: &Session) -> Result<Option<duologue_replica::Status>> {
        session.check_may_see_node()?;
        Ok(self.node().replica.as_ref().map(|replica| replica.status()))
    }

    /// It asks every member. The session needs VIEW SERVER STATE.
    pub async fn overview(&self, session: &Session) -> Result<Overview> {
        session.check_may_see_node()?;
        Ok(Overview::of(self.node()).await)
    }

    /// The session needs VIEW SERVER STATE.
    pub async fn status(&self, session: &Session) -> Result<Status> {
        let (replicas, rights) = (self.replicas(session)?, session.rights());
        let (broker, mut databases) = (self.broker(), Vec::new());
        for each in self.catalog().databases() {
            databases.push(database(broker, each, &rights).await.numbered()?);
        }
        let links = broker.connections().into_iter().map(|connection| Link {
            peer_address: connection.peer_address.to_string(),
            peer_name: connection.peer_name,
            is_accepted: connection.is_accepted,
            sent_bytes: connection.traffic.sent.bytes,
            received_bytes: connection.traffic.received.bytes,
        });
        let peers = broker.peers().into_iter().map(|report| Peer {
            name: report.peer,
            is_accepted: report.is_accepted,
            links: report.open_connections,
            sent_bytes: report.sent_bytes,
            received_bytes: report.received_bytes,
        });
        Ok(Status {
            name: broker.cluster().name().map(|name| name.to_string()),
            cluster_members: broker.cluster().members().len(),
            cluster_problem: broker.cluster().ailment().map(|ailment| ailment.to_string()),
            version: VERSION,
            replicas,
            listener: if let ListenerStatus::At(address) = broker.listener() {
                Some(address.to_string())
            } else {
                None
            },
            certificate_expires: broker
                .certificate_expiry()
                .into_iter()
                .chain(broker.cluster().certificate_expiry())
                .min()
                .map(|time| time.0 / 1000),
            is_certificate_revoked: broker.is_certificate_revoked(),
            links: links.collect(),
            peers: peers.collect(),
            databases,
        })
    }
}

async fn database(
    broker: &Broker,
    database: &crate::catalog::Database,
    rights: &Rights,
) -> duologue_broker::Result<Database> {
    let mut queues = Vec::new();
    for object in paced(database.queues()).filter(|object| object.id.0 >= FIRST_USER_ID) {
        let Some(options) = object.definition.as_queue() else { continue };
        let health = broker.queue_health(database, object.id).await?;
        let texts = ErrorTexts::of(object.id, database, rights);
        queues.push(Queue {
            schema: names::schema_name(database, object.name.schema).unwrap_or_default().to_owned(),
            name: object.name.name.clone(),
            is_enabled: options.is_enabled,
            disabled_reason: texts.why_off(options).map(Into::into),
            ready_messages: health.ready_messages,
            oldest_message_seconds: health.oldest_message.map(|time| broker.now().since(time).as_secs()),
            messages_received: health.activity.messages_received,
            waiting_readers: health.activity.waiting_readers,
            active_readers: health.activity.active_readers,
            parked_groups: health.activity.parked_groups,
            resting_groups: health.activity.resting_groups,
            activation_failures: health.activity.activation_failures,
            is_activation_failing: health.activity.is_activation_failing,
            last_activation_error: health.last_activation_error.map(|error| texts.error(&error.text).into()),
        });
    }
    let mut topics = Vec::new();
    for topic in paced(database.topics()) {
        let Some(report) = broker.topic_report(database.id, topic.id, false).await else { continue };
        let TopicReport { published_messages, kept_messages, kept_bytes, subscriptions, slowest, .. } = report;
        let behind_seconds = slowest.as_ref().and_then(|its| Some(broker.now().since(its.behind_since?).as_secs()));
        let (greatest_lag, held_back_by) = slowest.map_or((0, None), |its| (its.lag, Some(its.name)));
        topics.push(Topic {
            name: topic.name.clone(),
            published_messages,
            kept_messages,
            kept_bytes,
            subscriptions,
            greatest_lag,
            behind_seconds,
            held_back_by,
        });
    }
    let services = paced(database.services.iter())
        .filter(|service| !service.id.is_built_in() && service.topic.is_none())
        .map(|service| {
            let count = |state: State| Ok((state.description(), broker.endpoints_in(database.id, service.id, state)?));
            Ok(Service {
                name: service.name.clone(),
                queue: database.object(service.queue).map(|queue| queue.name.name.clone()),
                contracts: service
                    .contracts
                    .iter()
                    .filter_map(|id| Some(database.contracts.get(*id)?.name.clone()))
                    .collect(),
                endpoints: State::ALL.into_iter().map(count).collect::<duologue_broker::Result<_>>()?,
            })
        });
    let routes = paced(database.routes.iter()).map(|route| Route {
        name: route.name.clone(),
        service: route.options.service.clone(),
        address: route.options.address.clone(),
    });
    let transmission = broker.transmission_health(database.id).await?;
    let (messages_sent, transmission_messages) = (transmission.messages_sent, transmission.messages);
    let held = transmission.held_by(ToString::to_string).into_iter().map(|held| Held {
        to_service: held.oldest.identity.far_service.clone(),
        cause: held.cause.code(),
        status: held.cause.to_string(),
        conversations: held.dialogs,
        messages: held.messages,
        oldest_conversation_handle: held.oldest.identity.handle.to_string(),
    });
    let letters = broker.begin().inspect(database.id).letter_counts()?;
    Ok(Database {
        name: database.name.clone(),
        is_broker_enabled: database.options.is_broker_enabled,
        messages_sent,
        transmission_messages,
        dead_letters: letters.kept.iter().map(|(_, count)| count).sum(),
        dead_letter_bytes: letters.bytes,
        expired_dead_letters: letters.expired,
        queues,
        services: services.collect::<duologue_broker::Result<_>>()?,
        topics,
        routes: routes.collect(),
        held: held.collect(),
    })
}
