//! Some nodes of a cluster, as the members of a replica set.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;

use crate::node::{Node, PASSWORD};
use crate::sql::Sql;
use crate::wait::wait_for;

pub struct Set<'a>(pub &'a mut [Node]);

impl<'a> Set<'a> {
    pub async fn form(members: &'a mut [Node]) -> Result<Self> {
        let mut set = Self(members);
        set.list(&set.roster());
        set.start().await.map(|()| set)
    }

    pub fn roster(&self) -> String {
        self.0.iter().map(|node| format!("{}={}", node.name, node.ports.members)).collect::<Vec<_>>().join(",")
    }

    /// Gives each member this list, for its next start.
    pub fn list(&mut self, roster: &str) {
        for node in &mut *self.0 {
            node.flags.retain(|flag| !flag.starts_with("--members="));
            node.flags.push(format!("--members={roster}"));
        }
    }

    pub async fn start(&mut self) -> Result<()> {
        try_join_all(self.0.iter_mut().map(Node::start)).await?;
        self.wait_until_whole().await.map(drop)
    }

    pub fn addresses(&self) -> Vec<SocketAddr> {
        self.0.iter().map(|node| node.ports.sql).collect()
    }

    pub async fn connect(&self) -> Result<Sql> {
        wait_for("a leader", async || Ok(Sql::connect_to_any(&self.addresses(), PASSWORD).await?)).await
    }

    /// Its place among the members.
    pub async fn leader(&self) -> Result<usize> {
        wait_for("a leader", async || self.leader_by(&mut self.connect().await?).await).await
    }

    /// Waits until every member has a vote and is connected, and gives the leader's place.
    pub async fn wait_until_whole(&self) -> Result<usize> {
        let (mut known, count) = (None, self.0.len() as i32);
        let sound = format!(
            "duologue.replicas WHERE role <> 'learner' AND is_connected = 1 AND tolerated_failures = {}",
            (count - 1) / 2
        );
        wait_for("the set to be whole", async || {
            let sql = match known.take() {
                Some(sql) => sql,
                None => self.connect().await?,
            };
            let sql = known.insert(sql);
            let counted = sql.count(&sound).await;
            let leader = self.leader_by(sql).await;
            known.take_if(|_| counted.is_err());
            ensure!(counted? == count, "some member is not");
            leader
        })
        .await
    }

    /// The statement that gives another node a route to a service of the set.
    pub fn route(&self, service: &str) -> String {
        let addresses: Vec<_> = self.0.iter().map(|node| node.ports.quic.to_string()).collect();
        format!("CREATE ROUTE To{service} WITH SERVICE_NAME = '{service}', ADDRESS = 'QUIC://{}';", addresses.join(","))
    }

    async fn leader_by(&self, sql: &mut Sql) -> Result<usize> {
        let name: String = sql.value("SELECT name FROM duologue.replicas WHERE role = 'leader'").await?;
        self.0.iter().position(|node| node.name == name).context("the leader is none of the members")
    }
}
