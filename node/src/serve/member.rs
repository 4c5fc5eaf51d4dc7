//! `duologue serve --members`: one process of a replica set.
//!
//! Raft has a thread of its own, since a large commit may hold an arbiter for longer than an election takes.

use std::future::ready;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use actix_rt::{Arbiter, ArbiterHandle};
use anyhow::{Context, Result, anyhow, bail};
use duologue_broker::Broker;
use duologue_engine::Host;
use duologue_replica::{Contact, Replica, Roster, Seat, Settings};
use duologue_store::{FORMAT_VERSION, Folder, StoreError};
use duologue_transport::{BindError, BoxFuture, Gate, Identity, Listening, PeerAddress, Transport};
use futures_util::future::join_all;
use tokio::sync::oneshot;
use tokio::time::sleep;

use super::clients::{Claimed, Front};
use super::ruler::{GLANCE, Ruler};
use super::{Args, Process};
use crate::node::start_arbiters;
use crate::password;

const PULSE: Duration = Duration::from_millis(500);

/// Finds this process on the list.
pub fn identify(args: &Args, roster: &Roster) -> Result<(Identity, Seat)> {
    let certs =
        args.certs.as_ref().context("--members needs --certs: make a folder for each member with `duologue certs`")?;
    let identity = Identity::load(certs)?;
    let name = identity.name().unwrap_or_default();
    let unlisted = || duologue_replica::Error::NotListed { name: name.clone(), listed: roster.clone() };
    Ok((identity, roster.seat(&name).ok_or_else(unlisted)?.clone()))
}

pub(super) async fn serve(process: Process<'_>, roster: &Roster, stop: impl Future<Output = ()>) -> Result<()> {
    let Process { args, data, options, connections, hangups } = process;
    let (identity, seat) = identify(args, roster)?;
    let settings = Settings::new(seat.name.clone(), roster.clone(), env!("CARGO_PKG_VERSION").into(), FORMAT_VERSION);
    let settings = Settings { peer_port: args.quic.port(), ..settings };
    duologue_replica::check_folder(data, &settings)?;
    let (ports, folder) = (Claimed::new(args, data)?, Folder::open(data, options)?);
    if let Folder::Lone(store) = &folder
        && let Listening::At { ip: Some(ip), .. } = Broker::stored_listening(store)?
        && !ip.is_unspecified()
    {
        bail!("the node's endpoint has the LISTENER_IP {ip}, which a replica set cannot have: change it to ALL first");
    }
    let (replica, links, consensus) =
        start_consensus(settings, args.members_listen.unwrap_or_else(|| listener_for(&seat)), identity, folder).await?;
    let (listeners, host) = (ports.listen()?, Host::from(replica.clone()));
    let (front, arbiters) = (listeners.front.clone(), start_arbiters(args.arbiters));
    replica.set_contact(contact(args, &seat, &front));
    let serving = listeners.serve(host.clone(), &arbiters, connections)?;
    let ruler = Ruler { args, data, host: &host, replica: &replica, arbiters: &arbiters, front: &front };
    let announce = async {
        while host.venue_now().await.is_none() {
            sleep(GLANCE).await;
        }
        let role = replica.status().role.name();
        front.announce(&format!(
            "QUIC   {}, while it leads\n  Set    {roster}; this is {}, a {role}",
            args.quic, seat.name
        ));
        hangups.reload_certificates(&front.tls, &links).await;
    };
    let mut consensus = pin!(consensus);
    let outcome = tokio::select! {
        biased;
        ended = &mut consensus => return ended,
        failed = ruler.rule() => failed,
        failed = serving => failed,
        () = async { tokio::join!(announce, take_pulse(&replica, &arbiters), async { stop.await; replica.stop() }); } => Ok(()),
    };
    replica.stop();
    consensus.await.and(outcome)
}

/// A name may lead elsewhere on its own machine than on the others, so only an address on loopback narrows it.
fn listener_for(seat: &Seat) -> SocketAddr {
    let ip = if seat.host == "localhost" { Some(Ipv4Addr::LOCALHOST.into()) } else { seat.host.parse().ok() };
    SocketAddr::new(ip.filter(IpAddr::is_loopback).unwrap_or(Ipv6Addr::UNSPECIFIED.into()), seat.port)
}

/// The members' own frames carry the commits, and so cannot wait for them.
struct NoGate;

impl Gate for NoGate {
    fn open(&self) -> BoxFuture<'static, ()> {
        Box::pin(ready(()))
    }
}

/// The future resolves when the member has stopped, and its folder is closed.
async fn start_consensus(
    settings: Settings,
    address: SocketAddr,
    identity: Identity,
    folder: Folder,
) -> Result<(Replica, Transport, impl Future<Output = Result<()>> + use<>)> {
    let ((started, has_started), (ended, has_ended)) = (oneshot::channel(), oneshot::channel());
    let open = move || {
        let links =
            Transport::open(address, Listening::Default, &identity, Arc::new(NoGate)).map_err(|error| match error {
                BindError::Socket { address, cause } => {
                    anyhow!("cannot listen for the other members on UDP {address}: {cause}")
                }
                other => other.into(),
            })?;
        let replica = Replica::new(settings, Arc::new(links.clone()))?;
        links.serve(Arc::new(replica.clone()));
        anyhow::Ok((replica, links))
    };
    let run = async move |replica: Replica| {
        let Some(member) = replica.enlist(folder).await? else { return Ok(()) };
        let outcome = replica.run(member.clone()).await;
        let closed = member.close();
        outcome.map_err(|error| match error {
            duologue_replica::Error::Store(error @ (StoreError::Damaged { .. } | StoreError::Missing { .. })) => {
anyhow!("the node has stopped: {error}; if the rest of its set is sound, empty its folder and start it again")
}
duologue_replica::Error::Store(error) => anyhow!("the node has stopped: {error}"),
            other => other.into(),
        })?;
        Ok(closed?)
    };
    Arbiter::new().spawn_fn(move || {
        actix_rt::spawn(duologue_governor::tend_heap());
        let opened = open();
        if let Ok((replica, links)) = opened.as_ref().cloned() {
            actix_rt::spawn(async move {
                let outcome = run(replica).await;
                links.close();
                ended.send(outcome).ok();
            });
        }
        started.send(opened).ok();
    });
    let (replica, links) = has_started.await??;
    Ok((replica, links, async { has_ended.await? }))
}

/// Where the other members send clients while this one leads.
fn contact(args: &Args, seat: &Seat, front: &Front) -> impl Fn() -> Contact + use<> {
    let is_loopback = |address: &SocketAddr| address.ip().to_canonical().is_loopback();
    let found = (seat.host.as_str(), seat.port).to_socket_addrs().map(Iterator::collect::<Vec<_>>);
    let is_on_one_machine = found.is_ok_and(|found| found.iter().all(is_loopback));
    let is_reachable = |listener: &SocketAddr| is_on_one_machine || !is_loopback(listener);
    let sql = args.advertise_sql.clone().or(is_reachable(&front.sql).then(|| (seat.host.clone(), front.sql.port())));
    let http = if front.http.ip().is_unspecified() {
        PeerAddress::new(&seat.host, front.http.port())
    } else {
        front.http.into()
    };
    let http = is_reachable(&front.http).then(|| http.to_string());
    for (flag, _) in
        [("--sql", sql.is_none()), ("--http", http.is_none())].into_iter().filter(|(_, is_hidden)| *is_hidden)
    {
        tracing::warn!("{flag} is on loopback, so the other members cannot pass clients on to this one while it leads");
    }
    let (tls, pass) = (front.is_https.then(|| front.tls.clone()), password::generate());
    move || Contact {
        sql: sql.clone(),
        http: http.clone(),
        certificate: tls.as_ref().and_then(|tls| tls.certificate()),
        pass: pass.clone(),
    }
}

async fn take_pulse(replica: &Replica, arbiters: &[ArbiterHandle]) {
    loop {
        let beats = arbiters.iter().map(|arbiter| {
            let (beat, heard) = oneshot::channel();
            arbiter.spawn_fn(|| _ = beat.send(()));
            heard
        });
        join_all(beats).await;
        replica.pulse();
        sleep(PULSE).await;
    }
}
