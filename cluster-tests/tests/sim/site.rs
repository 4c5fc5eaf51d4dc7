//! A database with its services, their queue, and the tables that its clients write.

use std::time::Duration;

use duologue_broker::catalog::{
    Binding, Certificate, Definition, EndpointOptions, EndpointState, PoisonAction, PrivateKey, PublicPart,
    QueueOptions, RouteOptions,
};
use duologue_broker::{DatabaseChange, Result, Transaction};
use duologue_cluster_tests::Fate;
use duologue_store::Key;
use duologue_txn::catalog::{Namespace, ObjectName};
use duologue_txn::keys::rows_prefix;
use duologue_txn::{DatabaseId, ObjectId, PrincipalId, SchemaId};

use crate::node::NodeId;
use crate::world::World;

/// Two on each node, so that dialogs run within a database, between databases and between nodes. The second on each
/// outer node is reached from the other through the middle one, which forwards.
const SERVICES: [(NodeId, &str); 6] = [
    (NodeId::West, "west-1"),
    (NodeId::West, "west-2"),
    (NodeId::Middle, "middle-1"),
    (NodeId::Middle, "middle-2"),
    (NodeId::East, "east-1"),
    (NodeId::East, "east-2"),
];

/// Dialogs to it have dialog security.
pub const SEALED_SERVICE: &str = "east-2";

/// At every site. It begins dialogs, and leaves them to its idle timeout.
pub const FORGETFUL_SERVICE: &str = "forgetful";

#[derive(Clone, Copy)]
pub enum Table {
    /// A row for each note, written with its SEND.
    Sent,
    /// A row for each note or echo, written with its RECEIVE.
    Read,
    /// One number, which only rises.
    Count,
}

#[derive(Clone, Copy)]
pub struct Site {
    pub node: NodeId,
    pub service: &'static str,
    pub database: DatabaseId,
    pub queue: ObjectId,
}

impl Site {
    pub async fn create_all(world: &World) -> Vec<Self> {
        let mut sites = Vec::new();
        for (node, service) in SERVICES {
            let create = async |transaction: &mut Transaction| {
                sites.push(Self::create(world, transaction, node, service).await?);
                Ok(true)
            };
            assert_eq!(world.node(node).transact(world, create).await, Fate::Acknowledged);
        }
        if !world.weather.members.are_joined() {
            assert_eq!(world.node(NodeId::Middle).transact(world, start_forwarding).await, Fate::Acknowledged);
        }
        sites
    }

    async fn create(world: &World, transaction: &mut Transaction, node: NodeId, service: &'static str) -> Result<Self> {
        let database = transaction.create_database(service).await?;
        let name = ObjectName::new(Namespace::OBJECTS, SchemaId::DBO, "Inbox");
        let queue = transaction.create_object(database, name, queue_definition(true)).await?;
        transaction.create_service(database, service, queue, &["DEFAULT"]).await?;
        transaction.create_service(database, FORGETFUL_SERVICE, queue, &[]).await?;
        transaction.set_idle_timeout(database, FORGETFUL_SERVICE, Some(Duration::from_millis(400))).await?;
        for (far_node, far_service) in
            SERVICES.into_iter().filter(|(far_node, _)| *far_node != node && !world.weather.members.are_joined())
        {
            let next = if node != NodeId::Middle && far_service.ends_with('2') { NodeId::Middle } else { far_node };
            transaction.create_route(database, far_service, route(far_service, next)).await?;
        }
        secure(transaction, database).await?;
        Ok(Self { node, service, database, queue })
    }

    pub async fn transact(self, world: &World, work: impl AsyncFnOnce(&mut Transaction) -> Result<bool>) -> Fate {
        world.node(self.node).transact(world, work).await
    }

    /// Tries until it is acknowledged.
    pub async fn switch_queue(self, world: &World, is_enabled: bool) {
        let switch = async |transaction: &mut Transaction| {
            transaction.alter_object(self.database, self.queue, queue_definition(is_enabled)).await?;
            Ok(true)
        };
        while self.transact(world, switch).await != Fate::Acknowledged {}
    }

    /// Likewise.
    pub async fn limit_held_messages(self, world: &World, limit: Option<u64>) {
        let set = async |transaction: &mut Transaction| {
            transaction.alter_database(self.database, DatabaseChange::MaxHeldMessages(limit)).await.map(|()| true)
        };
        while self.transact(world, set).await != Fate::Acknowledged {}
    }

    pub fn table(self, table: Table) -> Key {
        let mut prefix = rows_prefix(self.database);
        prefix.push(table as u8);
        prefix
    }

    pub fn row(self, table: Table, id: u64) -> Key {
        let mut key = self.table(table);
        key.extend(id.to_be_bytes());
        key
    }
}

/// Every site's `dbo` has the same certificate. It is stored, since new ones would differ in length.
async fn secure(transaction: &mut Transaction, database: DatabaseId) -> Result<()> {
    let public = PublicPart::from_der(include_bytes!("certificate.der")[..].into()).expect("it is a certificate");
    let private_key = Some(PrivateKey::Open(include_bytes!("key.der")[..].into()));
    let certificate = |id| Certificate { id, name: "Seal".into(), public, private_key, is_active: true };
    transaction.create_entry(database, "Seal", certificate).await?;
    let (service, user) = (SEALED_SERVICE.into(), PrincipalId::DBO);
    let binding = |id| Binding { id, name: "Sealed".into(), service, user, is_anonymous: false };
    Ok(transaction.create_entry(database, "Sealed", binding).await.map(drop)?)
}

async fn start_forwarding(transaction: &mut Transaction) -> Result<bool> {
    for (node, service) in SERVICES.into_iter().filter(|(node, _)| *node != NodeId::Middle) {
        transaction.create_route(DatabaseId::MSDB, service, route(service, node)).await?;
    }
    let state = EndpointState::Started;
    let options = EndpointOptions { state, forwards: true, forward_megabytes: 1, ..EndpointOptions::default() };
    transaction.create_endpoint("Forwarder", options).await.map(|()| true)
}

/// Readers roll back at random, so now and then a group is parked. The limit is one that bursts reach.
fn queue_definition(is_enabled: bool) -> Definition {
    let (on_poison, max_messages) = (PoisonAction::Park, Some(12));
    Definition::Queue(QueueOptions { is_enabled, on_poison, max_attempts: 2, max_messages, ..QueueOptions::default() })
}

pub fn route(service: &str, to: NodeId) -> RouteOptions {
    RouteOptions {
        service: Some(service.to_owned()),
        address: format!("QUIC://{}", to.host()),
        ..RouteOptions::default()
    }
}
