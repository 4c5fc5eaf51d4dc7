//! A port in the test's own process that nodes take for one of theirs.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Result, bail};
use duologue_transport::{BoxFuture, Gate, Identity, ListenerStatus, Listening, Network, Transport};

pub fn listen_as(identity: &Identity) -> Result<(Transport, SocketAddr)> {
    let transport = Transport::open(([127, 0, 0, 1], 0).into(), Listening::Default, identity, Arc::new(NoGate))?;
    let ListenerStatus::At(address) = transport.listener() else { bail!("the stand-in has no port") };
    Ok((transport, address))
}

struct NoGate;

impl Gate for NoGate {
    fn open(&self) -> BoxFuture<'static, ()> {
        Box::pin(async {})
    }
}
