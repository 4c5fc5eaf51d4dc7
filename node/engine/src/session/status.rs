//! The state of a whole node at a glance, for metrics and the console. Making it scans nothing.
//!
//! The names of the fields are those of `GET /v1/status`. Totals count from the start of the node.

use std::collections::BTreeMap;
use std::sync::Arc;

use duologue_broker::{Broker, ListenerStatus, State};
use duologue_txn::catalog::{Permission, Securable};
use duologue_txn::{DatabaseId, FIRST_USER_ID};
use duologue_values::Result;
use serde::Serialize;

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

#[derive(Serialize)]
pub struct Status {
    /// The node's.
    pub name: Option<String>,
    /// How many members its joined cluster has, or 0.
    pub cluster_members: usize,
    /// What keeps it from taking its full part there.
    pub cluster_problem: Option<String>,
    pub version: &'static str,
    /// Where other nodes connect.
    pub listener: Option<String>,
    /// In seconds since 1970.
    pub certificate_expires: Option<u64>,
    pub is_certificate_revoked: bool,
    /// The open connections, each with its own bytes.
    pub links: Vec<Link>,
    pub peers: Vec<Peer>,
    pub databases: Vec<Database>,
    /// `None` on a lone node.
    pub replicas: Option<duologue_replica::Status>,
}

#[derive(Serialize)]
pub struct Link {
    pub peer_address: String,
    pub peer_name: Option<String>,
    pub is_accepted: bool,
    pub sent_bytes: u64,
    pub received_bytes: u64,
}

/// All connections that one peer has dialled, or all that were dialled to it. Its bytes never fall.
#[derive(Serialize)]
pub struct Peer {
    pub name: String,
    pub is_accepted: bool,
    pub links: usize,
    pub sent_bytes: u64,
    pub received_bytes: u64,
}

#[derive(Serialize)]
pub struct Database {
    pub name: Arc<str>,
    pub is_broker_enabled: bool,
    pub messages_sent: u64,
    pub transmission_messages: u64,
    pub dead_letters: u64,
    pub dead_letter_bytes: u64,
    /// Those that the database's limits have removed, ever.
    pub expired_dead_letters: u64,
    pub queues: Vec<Queue>,
    pub services: Vec<Service>,
    pub routes: Vec<Route>,
    pub held: Vec<Held>,
}

#[derive(Serialize)]
pub struct Queue {
    pub schema: String,
    pub name: Arc<str>,
    pub is_enabled: bool,
    /// Given whenever it is not enabled.
    pub disabled_reason: Option<Arc<str>>,
    pub ready_messages: u64,
    pub oldest_message_seconds: Option<u64>,
    pub messages_received: u64,
    pub waiting_readers: usize,
    pub active_readers: u16,
    pub parked_groups: usize,
    pub activation_failures: u64,
    pub is_activation_failing: bool,
    pub last_activation_error: Option<Arc<str>>,
}

#[derive(Serialize)]
pub struct Service {
    pub name: Arc<str>,
    pub queue: Option<Arc<str>>,
    pub contracts: Vec<Arc<str>>,
    /// By state.
    pub endpoints: BTreeMap<&'static str, u64>,
}

#[derive(Serialize)]
pub struct Route {
    pub name: Arc<str>,
    pub service: Option<String>,
    pub address: String,
}

#[derive(Serialize)]
pub struct Held {
    pub to_service: Arc<str>,
    pub cause: &'static str,
    pub status: String,
    pub conversations: usize,
    pub messages: u64,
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
            activation_failures: health.activity.activation_failures,
            is_activation_failing: health.activity.is_activation_failing,
            last_activation_error: health.last_activation_error.map(|error| texts.error(&error.text).into()),
        });
    }
    let services = paced(database.services.iter()).filter(|service| !service.id.is_built_in()).map(|service| {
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
        routes: routes.collect(),
        held: held.collect(),
    })
}
