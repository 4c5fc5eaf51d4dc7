//! The Router actor: one for the node. It passes each run to a service here or to a peer's link, or sends it back with
//! the reason. [`routing`] has the rules.

mod routing;

use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, Context, Handler};
use bytes::Bytes;
use duologue_transport::PeerAddress;
use futures_util::future::BoxFuture;
use tokio::sync::oneshot;

use routing::{Destination, Routing};

use super::service::Admit;
use super::{Origin, transmission};
use crate::DatabaseId;
use crate::catalog::Database;
use crate::dialog::{HoldCause, Receipt, Run, Verdict};
use crate::node::Node;

/// Keeps a peer that neither takes nor refuses a message from being sent it as fast as the network goes.
const FRUITLESS_PAUSE: Duration = Duration::from_millis(20);

pub(crate) struct Route {
    pub run: Run,
    pub origin: Origin,
}

impl actix::Message for Route {
    type Result = ();
}

pub(crate) struct Router {
    node: Arc<Node>,
}

impl Actor for Router {
    type Context = Context<Self>;
}

impl Handler<Route> for Router {
    type Result = ();

    fn handle(&mut self, Route { mut run, origin }: Route, _: &mut Context<Self>) {
        match self.destination(&run, &origin) {
            Ok(Destination::Local(database, service)) => {
                self.node.service(database, service).do_send(Admit { run, origin })
            }
            Ok(Destination::Peer(peer, broker)) => {
                run.envelope.to_broker = broker;
                self.transmit(run, origin, peer);
            }
            Err(verdict) => origin.answer(Receipt::refusing(verdict)),
        }
    }
}

impl Router {
    pub fn new(node: Arc<Node>) -> Self {
        Self { node }
    }

    fn destination(&self, run: &Run, origin: &Origin) -> Result<Destination, Verdict> {
        let (node, catalog, envelope) = (&self.node, self.node.catalog(), &run.envelope);
        let service_of_endpoint = |database: &Database| {
            let handle = envelope.conversation.handle(envelope.sender.other(), database.options.broker);
            let endpoint = node.identities.endpoint(&node.store, database.id, handle);
            endpoint.map_err(|error| node.stop_on_error(Err(error))).ok()?.map(|endpoint| endpoint.identity.service)
        };
        let routing =
            Routing { catalog: &catalog, envelope, now: node.now(), service_of_endpoint: &service_of_endpoint };
        let table = |id| catalog.broker_of(id).ok_or(Verdict::Resend);
        let destination = match origin {
            Origin::Here { flight, .. } => routing.outgoing(table(flight.database)?),
            Origin::Peer(_) => routing
                .incoming(table(DatabaseId::MSDB)?)
                .map(|(database, service)| Destination::Local(database, service)),
        };
        destination.map_err(Verdict::Held)
    }

    fn transmit(&self, run: Run, origin: Origin, peer: PeerAddress) {
        if let Origin::Here { sender, flight } = &origin {
            sender.do_send(transmission::Request::Departed(flight.serial));
        }
        let oldest = (run.first == run.envelope.acknowledged).then_some(run.first);
        let response = self.node.network.request(&peer, run.encode());
        actix_rt::spawn(async move {
            let unreachable = |reason| Receipt::holding(HoldCause::Unreachable { address: peer.to_string(), reason });
            let receipt = match response.await {
                Ok(payload) => Receipt::decode(&payload)
                    .unwrap_or_else(|| unreachable("it and this node do not understand each other".to_owned())),
                Err(error) => unreachable(error.to_string()),
            };
            if oldest.is_some_and(|oldest| receipt.asks_again_for(oldest)) {
                tokio::time::sleep(FRUITLESS_PAUSE).await;
            }
            origin.answer(receipt);
        });
    }
}

/// Takes other nodes' requests from the transport.
pub(crate) struct Reception(pub Arc<Node>);

impl duologue_transport::Handler for Reception {
    /// A request that cannot be read gets an empty response.
    fn handle(&self, payload: Bytes) -> BoxFuture<'static, Bytes> {
        let (reply, receipt) = oneshot::channel();
        if let Some(run) = Run::decode(payload) {
            self.0.router().do_send(Route { run, origin: Origin::Peer(reply) });
        }
        let store = self.0.store.clone();
        Box::pin(async move {
            let receipt = receipt.await;
            // A peer has only so much unanswered, so answering late slows it to what this store can take.
            store.room().await;
            receipt.map(|receipt| receipt.encode()).unwrap_or_default()
        })
    }
}
