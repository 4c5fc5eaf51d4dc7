//! The flags that place a node in a joined cluster.

use std::net::IpAddr;

use anyhow::{Context, Result};
use duologue_broker::Site;
use duologue_engine::Engine;
use duologue_transport::join::Token;
use duologue_transport::{Identity, NodeName, PeerAddress};
use nix::ifaddrs::getifaddrs;

use super::clients::Front;

#[derive(clap::Args)]
pub struct ClusterArgs {
    /// Become a member of a cluster, with a token from `duologue invite`. Later starts do not need it
    #[arg(long, value_name = "TOKEN", hide_env_values = true)]
    join: Option<String>,

    /// What the node is called, until it invites another or joins, which fixes its name [default: the name in --certs, or the machine's]
    #[arg(long)]
    name: Option<NodeName>,

    /// Where the other members of its cluster dial this node (UDP) [default: where the first node sees it, at the port of --quic]
    #[arg(long, value_name = "HOST:PORT")]
    advertise_quic: Option<PeerAddress>,
}

impl ClusterArgs {
    /// It is not left to clap, whose error would repeat it.
    pub fn token(&self) -> Result<Option<Token>> {
        self.join
            .as_deref()
            .filter(|token| !token.is_empty())
            .map(str::parse)
            .transpose()
            .context("cannot use the token of --join")
    }

    pub async fn join(&self, engine: &Engine) -> Result<()> {
        let Some(token) = self.token()? else { return Ok(()) };
        engine
            .broker()
            .cluster()
            .join(&token)
            .await
            .with_context(|| format!("cannot join the cluster as {}", token.name))
    }

    /// `of_set` gives the addresses of a replica set's members.
    pub async fn serve(
        &self,
        engine: &Engine,
        front: &Front<'_>,
        identity: Option<Identity>,
        of_set: impl Fn() -> Option<PeerAddress> + Send + Sync + 'static,
    ) {
        let machine = nix::unistd::gethostname().ok().and_then(|name| name.into_string().ok());
        let usual =
            identity.and_then(|identity| identity.name()).into_iter().chain(machine).find_map(|name| name.parse().ok());
        let name = self.name.clone().or(usual).unwrap_or_else(|| "node".parse().expect("it is a name"));
        let given = self.advertise_quic.clone();
        let advertised = Box::new(move || given.clone().or_else(&of_set));
        engine.broker().cluster().serve(Site {
            name,
            advertised,
            interfaces,
            sql: front.sql,
            http: front.http,
            is_https: front.is_https,
        });
        engine.keep_history();
        if self.join.is_some() {
            engine.broker().cluster().until_introduced().await;
        }
    }
}

/// Those of IPv4 that another machine might reach.
fn interfaces() -> Vec<IpAddr> {
    let all =
        getifaddrs().into_iter().flatten().filter_map(|interface| Some(interface.address?.as_sockaddr_in()?.ip()));
    all.filter(|ip| !ip.is_loopback()).map(IpAddr::from).collect()
}
