//! Opens a broker and an engine for each of a member's reigns, and drops them when it ends.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use actix_rt::ArbiterHandle;
use anyhow::{Context, Result, anyhow, bail};
use duologue_broker::{Broker, DurabilityGate};
use duologue_engine::{Host, Instance, Venue};
use duologue_replica::{MemberStatus, Reign, Replica};
use duologue_transport::{Identity, Listening, PeerAddress, Transport};
use tokio::time::sleep;

use super::clients::Front;
use super::{Args, credentials};

/// The pause between two looks for a leader.
pub const GLANCE: Duration = Duration::from_millis(50);

pub struct Ruler<'a> {
    pub args: &'a Args,
    pub data: &'a Path,
    pub host: &'a Host,
    pub replica: &'a Replica,
    pub arbiters: &'a [ArbiterHandle],
    pub front: &'a Front<'a>,
}

impl Ruler<'_> {
    /// Ends only with an error.
    pub async fn rule(&self) -> Result<()> {
        let mut resets_password = self.args.reset_password;
        loop {
            let reign = tokio::select! {
                reign = self.replica.next_reign() => reign,
                () = self.follow(), if resets_password => {
                    tracing::warn!("--reset-password is ignored, since another member leads: give it to all members at once");
                    resets_password = false;
                    continue;
                }
            };
            let failure = tokio::select! {
                biased;
                () = reign.ended() => continue,
                Err(failure) = self.reign(&reign, &mut resets_password) => failure,
            };
            // A reign's last moments refuse commits, which is no failure.
            if !reign.store.is_closing() {
                return Err(failure);
            }
            reign.ended().await;
        }
    }

    /// Resolves once another member serves.
    async fn follow(&self) {
        while !matches!(self.host.venue_now().await, Some(Venue::Elsewhere(..))) {
            sleep(GLANCE).await;
        }
    }

    /// Serves until it is dropped, or fails.
    async fn reign(&self, reign: &Reign, resets_password: &mut bool) -> Result<()> {
        let Self { args, data, host, replica, arbiters, front } = *self;
        let store = &reign.store;
        actix_rt::spawn(store.clone().run_syncer());
        // The leader before this one may still have the port, if it is on this machine. An address is tried until it is free.
        let listening = match Broker::stored_listening(store)? {
            Listening::Default => Listening::At { ip: None, port: args.quic.port() },
            stored => stored,
        };
        let identity = Identity::load(args.certs.as_deref().context("a member has certificates")?)?;
        let transport =
            Peers(Transport::open(args.quic, listening, &identity, Arc::new(DurabilityGate(store.clone())))?);
        let instance =
            Instance::open_for(Some(replica.clone()), store.clone(), Arc::new(transport.0.clone()), arbiters.to_vec());
        let instance = instance.await.map_err(|error| anyhow!("{error}"))?;
        let engine = instance.engine();
        transport.0.serve(engine.broker().peer_handler());
        args.cluster.join(engine).await?;
        let (set, endpoint_port) = (
            replica.clone(),
            if let Listening::At { port, .. } = Broker::stored_listening(store)? { Some(port) } else { None },
        );
        args.cluster.serve(engine, front, Some(identity), move || addresses(&set, endpoint_port)).await;
        let establish = |resets| credentials::establish(engine, data, args.sa_password_file.as_deref(), resets);
        let sets_password = *resets_password || !engine.has_sa_password();
        if sets_password {
            establish(*resets_password).await?;
        }
        *resets_password = false;
        engine.settled().await;
        host.seat(engine);
        reign.serve();
        // This only warns of a password that is not the set's, and its hash must not prolong a failover.
        if !sets_password {
            establish(false).await?;
        }
        bail!("the node has stopped: {}", engine.kernel().failure().await)
    }
}

/// Only a leader listens for other nodes.
struct Peers(Transport);

impl Drop for Peers {
    fn drop(&mut self) {
        self.0.close();
    }
}

/// Where the members listen for other nodes while they lead. One that has not said so is taken to use this one's port.
fn addresses(replica: &Replica, endpoint_port: Option<u16>) -> Option<PeerAddress> {
    let members = replica.status().members;
    let usual = members.iter().find_map(|member| member.peer_port);
    let at = |member: &MemberStatus| {
        let (host, _) = PeerAddress::parse_one(&member.address, 1).ok()?;
        Some(PeerAddress::new(&host, endpoint_port.or(member.peer_port).or(usual).filter(|port| *port != 0)?))
    };
    PeerAddress::union(&members.iter().filter_map(at).collect::<Vec<_>>())
}
