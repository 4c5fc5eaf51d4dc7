//! The Router actor: one for each arbiter. It passes each run to a service here or to a peer's link, or sends it back with
//! the reason.
//!
//! [`routing`] has the rules, and [`transmitter`] takes a run to its peer. Of what other nodes send, [`assembly`] joins the
//! pieces of large bodies, and [`forwarding`] accounts for what is passed on. [`questions`] asks and answers what
//! goes with no message, and [`choice`] binds a dialog to the member that has its service.

mod assembly;
mod choice;
pub(crate) mod configuration;
mod forwarding;
mod peer_handler;
mod questions;
mod routing;
mod transmitter;

use std::sync::Arc;

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, WrapFuture};
use assembly::{Assembled, Assemblies, BodyId};
use configuration::Lack;
use duologue_txn::{DatabaseId, Timestamp};
pub use forwarding::ForwardedMessage;
use forwarding::Forwarding;
pub use peer_handler::Inquiry;
pub(crate) use peer_handler::PeerHandler;
pub(crate) use questions::{greet_peers, is_far_side_quiet};
use routing::Routing;
pub(crate) use routing::spread_to;
pub use routing::{Destination, Hop};
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};
use transmitter::Transmitters;

use self::choice::Choices;
use super::service::Admit;
use super::transmission::{self, Flight, TransmissionQueue};
use super::{Address, Node, Origin};
use crate::catalog::{Catalog, Database, Priority};
use crate::dialog::history::Greeting;
use crate::dialog::seal::Seal;
use crate::dialog::security::make_offer;
use crate::dialog::wire::{Parcel, Response};
use crate::dialog::{Envelope, HoldCause, Insecurity, MessageKind, Receipt, Run, Verdict};
use crate::ids::{Role, ServiceId};

pub(crate) enum Request {
    Outgoing {
        run: Run,
        sender: Address<TransmissionQueue>,
        flight: Box<Flight>,
    },
    /// The greeting is for the receipt, which waits for the group.
    Incoming(Parcel, Reply, oneshot::Sender<Greeting>),
    Forwarded(forwarding::Ticket),
    ListForwarded(oneshot::Sender<Vec<ForwardedMessage>>),
}

/// A peer that has gone takes no response, and will send its run again.
type Reply = oneshot::Sender<Response>;

impl actix::Message for Request {
    type Result = ();
}

pub(crate) struct Router {
    node: Arc<Node>,
    transmitters: Transmitters,
    choices: Choices,
    assemblies: Assemblies,
    is_sweep_set: bool,
    forwarding: Forwarding,
}

impl Actor for Router {
    type Context = Context<Self>;
}

impl Handler<Request> for Router {
    type Result = ();

    fn handle(&mut self, request: Request, context: &mut Context<Self>) {
        match request {
            Request::Outgoing { mut run, sender, flight } => match self.prepare(&mut run, &flight) {
                Ok(Destination::Local(database, service)) => {
                    self.node.service(database, service).do_send(Admit { run, origin: Origin::Here { sender, flight } })
                }
                Ok(Destination::Peer(hop)) => {
                    sender.do_send(transmission::Request::Departed(flight.serial));
                    let guess = hop.broker.filter(|_| hop.is_guess).map(|broker| (broker, self.choices.clone()));
                    let (node, transmitter) = (self.node.clone(), self.transmitters.towards(hop, &run, flight.level));
                    self.node.spawn(async move {
                        let receipt = match guess {
                            Some((broker, choices)) => {
                                choices.bind(&node, &transmitter, run.envelope, &flight, broker).await?
                            }
                            None => questions::deliver(&node, &transmitter, run, &flight).await?,
                        };
                        Origin::Here { sender, flight }.answer(receipt);
                        Ok(())
                    });
                }
                Err(verdict) => Origin::Here { sender, flight }.answer(Receipt::refusing(verdict)),
            },
            Request::Incoming(parcel, reply, greeted) => match self.destination(&parcel.run.envelope, None) {
                Ok(Destination::Local(database, service)) => {
                    match questions::answer(&self.node, database, &parcel.run.envelope, greeted) {
                        Ok(None) => self.take_in(parcel, (database, service), reply, context),
                        Ok(Some(receipt)) => Origin::Peer(reply).answer(receipt),
                        Err(fatal) => self.node.kernel.stop_if(Err(fatal)),
                    }
                }
                Ok(Destination::Peer(hop)) => self.forward(parcel, hop, reply, context),
                Err(verdict) => Origin::Peer(reply).answer(Receipt::refusing(verdict)),
            },
            Request::Forwarded(ticket) => self.forwarding.release(ticket),
            Request::ListForwarded(reply) => drop(reply.send(self.forwarding.messages(Instant::now()))),
        }
    }
}

impl Router {
    pub fn new(node: Arc<Node>) -> Self {
        Self {
            transmitters: Transmitters::new(node.cluster.clone()),
            choices: Choices::default(),
            node,
            assemblies: Assemblies::default(),
            is_sweep_set: false,
            forwarding: Forwarding::default(),
        }
    }

    /// Finds where a run of this node goes, and gives it what its dialog's security needs there.
    fn prepare(&self, run: &mut Run, flight: &Flight) -> Result<Destination, Verdict> {
        let destination = self.destination(&run.envelope, Some(flight.database))?;
        let is_at_home = matches!(destination, Destination::Local(database, _) if database == flight.database);
        if is_at_home || (flight.key.is_none() && matches!(destination, Destination::Local(..))) {
            return Ok(destination);
        }
        let (catalog, envelope) = (self.node.catalog(), &run.envelope);
        let database = catalog.broker_of(flight.database).ok_or(Verdict::Resend)?;
        let (is_initiator, held) =
            (envelope.sender == Role::Initiator, |why: Insecurity| Verdict::Held(why.of(envelope)));
        let is_opening = is_initiator && envelope.acknowledged == 0;
        let Some(key) = flight.key else {
            let is_asking = is_opening && self.ask(database, Lack::Binding, envelope);
            return if is_asking && envelope.wants_encryption {
                Err(held(Insecurity::BindingRequested))
            } else {
                Ok(destination)
            };
        };
        let offer = || make_offer(database, flight.identity.service, envelope, key, self.node.now());
        let mut seal = Seal::default();
        if is_opening {
            seal.offer = Some(offer().map_err(held)?);
        } else if is_initiator && run.messages[0].kind == MessageKind::Error {
            // It may have voided the first message, and then the target has no key yet.
            seal.offer = offer().ok();
        }
        run.seal = Some(Box::new(seal));
        Ok(destination)
    }

    /// True while the configuration service has yet to answer.
    fn ask(&self, database: &Database, lack: Lack, envelope: &Envelope) -> bool {
        let asked = configuration::ask(&self.node, database, lack, envelope);
        asked.map_err(|error| self.node.kernel.stop_if(Err(error))).unwrap_or(true)
    }

    /// `sender` is `None` for what comes from another node.
    fn destination(&self, envelope: &Envelope, sender: Option<DatabaseId>) -> Result<Destination, Verdict> {
        let catalog = self.node.catalog();
        let table = catalog.broker_of(sender.unwrap_or(DatabaseId::MSDB)).ok_or(Verdict::Resend)?;
        let awaits_route = |database: &Database| self.ask(database, Lack::Route, envelope);
        route(&self.node, &catalog, envelope, (table, sender.is_none()), &awaits_route).map_err(Verdict::Held)
    }

    fn take_in(&mut self, parcel: Parcel, to: (DatabaseId, ServiceId), reply: Reply, context: &mut Context<Self>) {
        let service = self.node.service(to.0, to.1);
        let Some(piece) = parcel.piece else {
            return service.do_send(Admit { run: parcel.run, origin: Origin::Peer(reply) });
        };
        let body = BodyId::of(&parcel.run, piece);
        match self.assemblies.add(parcel.run, piece, Instant::now()) {
            Assembled::Partly { first_missing } => drop(reply.send(Response::PieceKept { first_missing })),
            Assembled::NoRoom => Origin::Peer(reply).answer(Receipt::holding(HoldCause::NoRoomForPieces)),
            Assembled::Wholly(run) => {
                let (admitted, response) = oneshot::channel();
                service.do_send(Admit { run: *run, origin: Origin::Peer(admitted) });
                context.spawn(response.into_actor(self).map(move |response, this, _| {
                    let Ok(Response::Receipt(receipt)) = response else { return };
                    // A body that is to come again is kept, so that a retry need only send one piece.
                    if matches!(
                        receipt.verdict,
                        Verdict::Accepted | Verdict::Failed(_) | Verdict::Held(HoldCause::Insecure { .. })
                    ) {
                        this.assemblies.remove(&body);
                    }
                    Origin::Peer(reply).answer(receipt);
                }));
            }
        }
        self.sweep_later(context);
    }

    fn sweep_later(&mut self, context: &mut Context<Self>) {
        if !self.assemblies.is_empty() && !std::mem::replace(&mut self.is_sweep_set, true) {
            context.run_later(assembly::KEPT_IDLE, |this, context| {
                this.is_sweep_set = false;
                this.assemblies.drop_idle(assembly::KEPT_IDLE, Instant::now());
                this.sweep_later(context);
            });
        }
    }

    fn forward(&mut self, mut parcel: Parcel, hop: Hop, reply: Reply, context: &mut Context<Self>) {
        let transmitter = self.transmitters.towards(hop, &parcel.run, Priority::DEFAULT_LEVEL);
        let (capacity, next_hop) = (self.node.catalog().forwarding_bytes(), transmitter.first_choice().clone());
        let ticket = match self.forwarding.take(&mut parcel, &next_hop, capacity, Instant::now()) {
            Ok(ticket) => ticket,
            Err(cause) => return Origin::Peer(reply).answer(Receipt::holding(cause)),
        };
        let router = context.address();
        self.node.kernel.spawn(async move {
            let mut response = std::pin::pin!(transmitter.forward(parcel));
            match timeout(ForwardedMessage::TIME_TO_LIVE, &mut response).await {
                Ok(response) => drop(reply.send(response)),
                Err(_) => {
                    let cause = HoldCause::ForwardingTimedOut { address: next_hop.to_string() };
                    Origin::Peer(reply).answer(Receipt::holding(cause));
                    // The link may still have the parcel, so it counts until the link lets go of it.
                    response.await;
                }
            }
            router.do_send(Request::Forwarded(ticket));
        });
    }
}

/// Whether the run's route stays the same for as long as the catalog does.
pub(crate) fn has_lasting_route(catalog: &Catalog, sender: &Database, envelope: &Envelope, now: Timestamp) -> bool {
    let routing =
        Routing { catalog, envelope, now, service_of_endpoint: &|_| None, awaits_route: &|_| false, register: None };
    routing.matches(sender).iter().all(|route| route.expires.is_none())
}

/// The service of this node that a run would go to under a transaction's catalog, with no question asked first.
pub(crate) fn local_service(
    node: &Node,
    catalog: &Catalog,
    sender: &Database,
    envelope: &Envelope,
) -> Option<(DatabaseId, ServiceId)> {
    let awaits_route = |database: &Database| configuration::can_ask(database, node.now());
    match route(node, catalog, envelope, (sender, false), &awaits_route).ok()? {
        Destination::Local(database, service) => Some((database, service)),
        Destination::Peer(_) => None,
    }
}

/// Where a run would go. It asks no configuration service.
pub(crate) fn trace(node: &Node, envelope: &Envelope, sender: Option<DatabaseId>) -> Result<Destination, HoldCause> {
    let catalog = node.catalog();
    let table = catalog.broker_of(sender.unwrap_or(DatabaseId::MSDB)).ok_or(HoldCause::DialogFailed)?;
    route(node, &catalog, envelope, (table, sender.is_none()), &|_| false)
}

fn route(
    node: &Node,
    catalog: &Catalog,
    envelope: &Envelope,
    (table, is_incoming): (&Database, bool),
    awaits_route: &dyn Fn(&Database) -> bool,
) -> Result<Destination, HoldCause> {
    let service_of_endpoint = |database: &Database| {
        let handle = envelope.conversation.handle(envelope.sender.other(), database.options.broker);
        let endpoint = node.endpoints.endpoint(&node.store, database.id, handle);
        endpoint.map_err(|error| node.kernel.stop_if(Err(error))).ok()?.map(|endpoint| endpoint.identity.service)
    };
    let register = node.cluster.register();
    let routing = Routing {
        catalog,
        envelope,
        now: node.now(),
        service_of_endpoint: &service_of_endpoint,
        awaits_route,
        register: register.as_deref(),
    };
    if is_incoming { routing.incoming(table) } else { routing.outgoing(table) }
}
