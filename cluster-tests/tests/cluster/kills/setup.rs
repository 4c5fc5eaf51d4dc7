//! The services, routes and dialogs. Every route leads to a relay.

use std::net::SocketAddr;

use anyhow::Result;
use duologue_cluster_tests::{Node, Relay};
use uuid::Uuid;

pub const OBJECTS: &str = "
    CREATE MESSAGE TYPE Note;
    CREATE MESSAGE TYPE Echo;
    CREATE CONTRACT Chat (Note SENT BY INITIATOR, Echo SENT BY TARGET);
    CREATE QUEUE Inbox;
    CREATE TABLE Departures (dialog varchar(40) NOT NULL, number bigint NOT NULL);
    CREATE TABLE Arrivals (turn bigint NOT NULL, kind nvarchar(128) NOT NULL, body varchar(50) NOT NULL);";

pub struct Dialog {
    pub name: String,
    pub node: SocketAddr,
    pub handle: Uuid,
}

/// Each node begins a dialog with each other one.
pub async fn install(nodes: &[Node; 3], relays: &[Relay]) -> Result<Vec<Dialog>> {
    let mut dialogs = Vec::new();
    for node in nodes {
        node.connect().await?.run(&format!("{OBJECTS} {}", service(&node.name))).await?;
        for (far, relay) in nodes.iter().zip(relays).filter(|(far, _)| far.name != node.name) {
            dialogs.push(begin(node, &node.name, &far.name, &route(&far.name, relay)).await?);
        }
    }
    Ok(dialogs)
}

/// `route` is run first.
pub async fn begin(node: &Node, from: &str, to: &str, route: &str) -> Result<Dialog> {
    let batch = format!(
        "{route}
        DECLARE @dialog uniqueidentifier;
        BEGIN DIALOG @dialog FROM SERVICE {from} TO SERVICE '{to}' ON CONTRACT Chat WITH ENCRYPTION = OFF;
        SELECT @dialog;"
    );
    let handle = node.connect().await?.value(&batch).await?;
    Ok(Dialog { name: format!("{from}-{to}"), node: node.ports.sql, handle })
}

pub fn service(name: &str) -> String {
    format!("CREATE SERVICE {name} ON QUEUE Inbox (Chat);")
}

fn route(service: &str, by: &Relay) -> String {
    format!("CREATE ROUTE To{service} WITH SERVICE_NAME = '{service}', ADDRESS = 'QUIC://{}';", by.address)
}
