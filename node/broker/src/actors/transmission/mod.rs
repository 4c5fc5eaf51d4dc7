//! The TransmissionQueue actor: one for each database. It reads committed messages from the store in runs, hands them
//! to the router, and deletes them when they are acknowledged. [`state`] has the rules.

mod backlog;
mod dropping;
mod flight;
mod report;
mod sending;
mod state;

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use actix::{Actor, ActorContext, Addr, AsyncContext, Context, Handler, SpawnHandle};
pub(crate) use backlog::Backlog;
use backlog::Found;
use duologue_governor::{pause, pause_now, usage};
use duologue_store::Batch;
use duologue_txn::fatal::Result;
use duologue_txn::random::{HashMap, HashSet};
use duologue_txn::{DatabaseId, Serial};
pub(crate) use flight::Flight;
pub use report::{HeldMessages, TransmissionHealth};
pub(crate) use sending::kind_of;
use state::{Destination, FarSide, Transmissions, Turn};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::group::{self, Event};
use super::service::Pass;
use super::{Address, Node, Pending, router, topic};
use crate::catalog::{Database, Mismatch, Priority};
use crate::dialog::{
    Dispatch, Endpoint, Envelope, Failure, Fault, HoldCause, Identity, Insecurity, OutboxHeader, Preface, Receipt,
    Verdict,
};
use crate::limits::kept_in_memory;
use crate::records::{Outbox, keys};

/// A backlog goes round the actors of a node, none of which uses up its slice, and that would keep the sockets waiting.
const MESSAGES_PER_PAUSE: u64 = 512;
/// How many entries are discarded, or dialogs loaded, before other tasks get a turn.
const ENTRIES_PER_STEP: u64 = 4096;
const DIALOGS_PER_STEP: usize = 256;
/// While there is traffic, loading rests so many times as long as it works.
const LOADING_REST: u32 = 6;

/// With more in flight, it sends on only while the node has memory to spare.
const BYTES_ALWAYS_IN_FLIGHT: usize = 4 << 20;
/// The passes of so many dialogs are kept.
const MOST_PASSES: usize = 4096;

pub(crate) enum Request {
    Load(Box<Backlog>),
    Committed {
        serial: Serial,
        entries: Range<u64>,
        pending: Pending,
    },
    Review {
        serial: Serial,
        /// Its group is to be told when its entries are gone.
        is_awaited: bool,
        pending: Pending,
    },
    /// Waits for what the dialog has committed so far, as its commits do.
    Watch(Serial, Pending),
    /// Whether it is done with all that the dialog has committed.
    IsDone(Serial, oneshot::Sender<bool>),
    Departed(Serial),
    Answered {
        flight: Box<Flight>,
        receipt: Receipt,
        moved: Range<u64>,
    },
    CatalogChanged,
    /// A queue of this node that was full has been read.
    RoomMade,
    Count(oneshot::Sender<u64>),
    Report(oneshot::Sender<TransmissionHealth>),
    Statuses(Vec<Serial>, oneshot::Sender<Vec<Option<Arc<HoldCause>>>>),
}

impl actix::Message for Request {
    type Result = ();
}

pub(crate) struct TransmissionQueue {
    node: Arc<Node>,
    database: DatabaseId,
    address: Weak<Addr<Self>>,
    transmissions: Transmissions<Pending>,
    /// They outlast their dialogs' entries. A dialog has none while a run of its own is with the router or the service.
    passes: HashMap<Serial, (Pass, Destination)>,
    /// For each dialog whose next message is large, its number and header, so that a knock need not read it.
    large_heads: HashMap<Serial, (u64, OutboxHeader)>,
    /// The dialogs whose endpoints stay only until their entries are gone.
    awaited: HashSet<Serial>,
    alarm: Option<(Instant, SpawnHandle)>,
    messages_sent: u64,
    bytes_in_flight: usize,
    sent_without_pause: u64,
    /// As the directory has been told.
    is_holding: bool,
    backlog: Option<Box<Backlog>>,
}

impl Actor for TransmissionQueue {
    type Context = Context<Self>;
}

impl Handler<Request> for TransmissionQueue {
    type Result = ();

    fn handle(&mut self, request: Request, context: &mut Context<Self>) {
        let mut outcome = self.load_for(&request);
        match request {
            Request::Load(backlog) => {
                self.backlog = Some(backlog);
                return self.load_step(0, context);
            }
            Request::Committed { serial, entries, pending } => {
                outcome = outcome.and(self.committed(serial, entries, pending))
            }
            Request::Review { serial, is_awaited, pending } => {
                self.awaited.extend(is_awaited.then_some(serial));
                outcome = outcome.and(self.report_if_done(serial, &pending));
                self.transmissions.review(serial, Some(pending));
            }
            Request::Watch(serial, pending) => self.transmissions.watch(serial, pending),
            Request::IsDone(serial, reply) => drop(reply.send(self.transmissions.end(serial).is_none())),
            Request::Departed(serial) => self.transmissions.departed(serial),
            Request::Answered { flight, receipt, moved } => outcome = self.answered(&flight, receipt, &moved),
            Request::CatalogChanged => self.transmissions.hasten(Instant::now()),
            Request::RoomMade => {
                self.transmissions.hasten_where(Instant::now(), |cause| matches!(cause, HoldCause::QueueFull { .. }));
            }
            Request::Count(reply) => drop(reply.send(self.transmissions.messages())),
            Request::Report(reply) => outcome = self.report().map(|report| drop(reply.send(report))),
            Request::Statuses(serials, reply) => {
                drop(reply.send(serials.into_iter().map(|serial| self.transmissions.status(serial)).collect()));
            }
        }
        self.node.kernel.stop_if(outcome);
        self.pump(context);
    }
}

impl TransmissionQueue {
    pub fn new(node: Arc<Node>, database: DatabaseId, address: Weak<Addr<Self>>) -> Self {
        let (passes, large_heads) = Default::default();
        Self {
            node,
            database,
            address,
            transmissions: Transmissions::new(kept_in_memory(1024, 2)),
            passes,
            large_heads,
            awaited: HashSet::default(),
            alarm: None,
            messages_sent: 0,
            bytes_in_flight: 0,
            sent_without_pause: 0,
            is_holding: false,
            backlog: None,
        }
    }

    fn committed(&mut self, serial: Serial, entries: Range<u64>, pending: Pending) -> Result<()> {
        let mut known = self.passes.get(&serial).map(|(_, destination)| destination.clone());
        if known.is_none() && self.transmissions.end(serial).is_none() {
            known = Some(destination(&self.node, self.database, self.endpoint(serial)?.as_ref()));
        }
        self.messages_sent += entries.end - entries.start;
        self.node.messages_sent.fetch_add(entries.end - entries.start, Relaxed);
        self.transmissions.committed(serial, || known.expect("a new dialog's is looked up"), entries, Some(pending));
        Ok(())
    }

    /// The directory has none for the queue of a database that is gone.
    fn address(&self, context: &Context<Self>) -> Address<Self> {
        self.address.upgrade().unwrap_or_else(|| context.address().into())
    }

    fn outbox(&self, serial: Serial) -> Outbox {
        Outbox { database: self.database, serial }
    }

    /// A commit's entries must follow the earlier ones of their dialog.
    fn load_for(&mut self, request: &Request) -> Result<()> {
        let serials = match request {
            Request::Committed { serial, .. }
            | Request::Review { serial, .. }
            | Request::Watch(serial, _)
            | Request::IsDone(serial, _) => std::slice::from_ref(serial),
            Request::Statuses(serials, _) => serials,
            _ => &[],
        };
        serials.iter().try_for_each(|&serial| {
            let found = self.backlog.as_mut().map(|backlog| backlog.dialog(serial)).transpose()?.flatten();
            found.map_or(Ok(()), |found| self.take_in(found))
        })
    }

    fn load_step(&mut self, sent_before: u64, context: &mut Context<Self>) {
        let (started, sent) = (Instant::now(), self.messages_sent);
        let outcome = (0..DIALOGS_PER_STEP).try_for_each(|_| {
            let found = self.backlog.as_mut().map(|backlog| backlog.next_dialog()).transpose()?.flatten();
            self.backlog.take_if(|_| found.is_none());
            found.map_or(Ok(()), |found| self.take_in(found))
        });
        self.node.kernel.stop_if(outcome);
        self.pump(context);
        if self.backlog.is_some() {
            let rest = started.elapsed() * if sent == sent_before { 0 } else { LOADING_REST };
            context.run_later(rest, move |this, context| this.load_step(sent, context));
        }
    }

    fn take_in(&mut self, Found { serial, first, waiting }: Found) -> Result<()> {
        // A crash can come between the move of a message and the deletion of the duplicates before it.
        self.delete(serial, first..waiting.start)?;
        let endpoint = self.endpoint(serial)?;
        let destination = || destination(&self.node, self.database, endpoint.as_ref());
        self.transmissions.committed(serial, destination, waiting.clone(), None);
        if endpoint.is_some_and(|endpoint| self.may_have_left_node(&endpoint)) {
            self.transmissions.doubt(serial, waiting.end);
        }
        Ok(())
    }

    fn pump(&mut self, context: &mut Context<Self>) {
        if self.node.kernel.is_closed() {
            return context.stop();
        }
        let mut discarded = 0;
        while discarded < ENTRIES_PER_STEP
            && (self.bytes_in_flight <= BYTES_ALWAYS_IN_FLIGHT || !usage().is_tight())
            && let Some(turn) = self.transmissions.next_turn()
        {
            if self.sent_without_pause >= MESSAGES_PER_PAUSE {
                self.sent_without_pause = 0;
                pause_now();
            }
            pause();
            match self.take_turn(turn, self.address(context)) {
                Ok(count) => discarded += count,
                Err(error) => return self.node.kernel.stop_if(Err(error)),
            }
        }
        if self.is_holding != self.transmissions.has_holds() {
            self.is_holding = !self.is_holding;
            self.node.set_holding(self.database, self.is_holding.then(|| self.address(context)));
        }
        let due = if discarded < ENTRIES_PER_STEP { self.transmissions.next_retry() } else { Some(Instant::now()) };
        if let Some(due) = due.filter(|due| self.alarm.is_none_or(|(set_for, _)| *due < set_for)) {
            let handle = context.run_later(due.saturating_duration_since(Instant::now()), |this, context| {
                this.alarm = None;
                this.transmissions.retry(Instant::now());
                this.pump(context);
            });
            self.alarm.replace((due, handle)).map(|(_, old)| context.cancel_future(old));
        }
    }

    /// Gives the number of entries that it discarded.
    fn take_turn(&mut self, turn: Turn, address: Address<Self>) -> Result<u64> {
        let catalog = self.node.catalog();
        let (endpoint, database) = (self.endpoint(turn.serial)?, catalog.broker_of(self.database));
        let endpoint = endpoint.as_ref();
        let dispatch = endpoint.map(|endpoint| match endpoint.dispatch(turn.acknowledged, turn.is_stuck) {
            Dispatch::SendBelow(_) if database.is_some_and(|its| is_silenced(its, endpoint)) => Dispatch::Freeze,
            dispatch => dispatch,
        });
        match (dispatch, endpoint, database) {
            (Some(Dispatch::SendBelow(_)), Some(endpoint), Some(database))
                if endpoint.can_yet_be_secured(turn.acknowledged)
                    && database.binding_to(&endpoint.identity.far_service).is_some() =>
            {
                if !turn.has_runs_in_flight {
                    self.await_key(database, endpoint);
                }
            }
            (Some(Dispatch::SendBelow(limit)), Some(endpoint), Some(database)) => {
                let sequences = turn.unsent.start..turn.unsent.end.min(limit);
                self.sent_without_pause += sequences.end.saturating_sub(sequences.start);
                self.send((&catalog, database), endpoint, &turn, sequences, address)?;
            }
            _ if turn.has_runs_in_flight => {}
            (Some(Dispatch::Freeze), ..) => self.transmissions.freeze(turn.serial, HoldCause::DialogFailed),
            (dispatch, endpoint, database) => {
                let limit = if let Some(Dispatch::DiscardBelow(limit)) = dispatch { limit } else { u64::MAX };
                return self.discard(&turn, limit, endpoint.zip(database.map(Arc::as_ref)));
            }
        }
        Ok(0)
    }

    /// The group asks for a review once the endpoint has its key.
    fn await_key(&mut self, database: &Database, endpoint: &Endpoint) {
        let (handle, event, pending) = (endpoint.identity.handle, Event::Bound, Pending::default());
        self.node.group((self.database, endpoint.group())).tell(group::Request::Update { handle, event, pending });
        self.transmissions.freeze(endpoint.identity.serial, Insecurity::Sealing.of(&envelope(database, endpoint, 0)));
    }

    fn answered(&mut self, flight: &Flight, receipt: Receipt, moved: &Range<u64>) -> Result<()> {
        self.bytes_in_flight = self.bytes_in_flight.checked_sub(flight.run.bytes).expect("a run is answered only once");
        let Receipt { mut acknowledged, mut verdict, postscript, .. } = receipt;
        if postscript.is_unsettled {
            self.transmissions.doubt(flight.serial, flight.run.end);
        }
        if acknowledged
            .take_if(|acknowledged| Some(acknowledged.next) > self.transmissions.end(flight.serial))
            .is_some()
        {
            verdict = Verdict::Failed(Fault::out_of_step());
        }
        if let Verdict::Held(cause) = &verdict
            && self.node.catalog().database(self.database).is_ok_and(|own| own.options.on_mismatch == Mismatch::Error)
            && let Some(fault) = cause.as_mismatch()
        {
            verdict = Verdict::Failed(fault);
        }

        // Messages beyond the run are not let go of on its word, since the receiver has not seen their stamps.
        let next = acknowledged.map_or(0, |acknowledged| acknowledged.next.min(flight.end()));
        let covers_farewell = flight.farewell.is_some_and(|farewell| farewell < next);
        let mark = postscript.greeting.as_ref().map(|greeting| greeting.mark).filter(|_| next > flight.run.first);
        let is_news = covers_farewell || !flight.knows_far_broker || mark.is_some();
        let acknowledgement =
            acknowledged.filter(|_| is_news).map(|its| Event::Acknowledged { by: its.by, covers_farewell, mark });
        let mut refusal = None;
        match &verdict {
            Verdict::Failed(fault) => {
                let failure = postscript
                    .failure
                    .clone()
                    .filter(|its| its.cause.is_shared())
                    .unwrap_or_else(|| Failure::of(fault));
                refusal = Some(Event::Refused { fault: fault.clone(), failure, taken: postscript.taken });
            }
            // An Error voids the messages before it once they are held.
            Verdict::Held(_) if flight.farewell > Some(flight.run.first) && self.voids_if_held(flight, next)? => {
                self.transmissions.review(flight.serial, None);
            }
            _ => {}
        }

        // Whoever waits for the dialog also waits for its group to hear of this.
        let has_news = acknowledgement.is_some() || refusal.is_some() || !self.awaited.is_empty();
        let pending: Pending = self.transmissions.watchers(flight.serial).filter(|_| has_news).cloned().collect();
        if verdict != Verdict::Accepted {
            self.passes.remove(&flight.serial);
        } else if let Some((pass, destination)) =
            flight.pass.and_then(|pass| Some((pass, self.transmissions.after_last_run(flight.serial)?)))
        {
            if self.passes.len() == MOST_PASSES {
                self.passes.clear();
            }
            self.passes.insert(flight.serial, (pass, destination));
        }
        let done = self.transmissions.answered(flight.run, next, verdict, !moved.is_empty(), Instant::now());
        if !done.is_empty() {
            self.large_heads.remove(&flight.serial);
        }
        // The group deletes the farewell, in the batch that closes the endpoint.
        let done = done.start..done.end.min(flight.farewell.unwrap_or(u64::MAX));
        for left in [done.start..done.end.min(moved.start), done.start.max(moved.end)..done.end] {
            self.let_go(flight, left, &postscript)?;
        }
        // A far side that has ended acknowledges what it has not taken.
        if flight.identity.is_of_topic()
            && !done.is_empty()
            && postscript.taken.is_none()
            && let Some(topic) = self.node.topic(self.database, flight.identity.service)
        {
            topic.do_send(topic::Request::Acknowledged { handle: flight.identity.handle, next: done.end });
        }
        acknowledgement
            .into_iter()
            .chain(refusal)
            .try_for_each(|event| self.tell_group(&flight.identity, event, &pending))?;
        self.report_if_done(flight.serial, &pending)
    }

    fn voids_if_held(&self, flight: &Flight, next: u64) -> Result<bool> {
        let first = flight.run.first.max(next);
        Ok(self
            .endpoint(flight.serial)?
            .is_some_and(|each| matches!(each.dispatch(first, true), Dispatch::DiscardBelow(_))))
    }

    fn tell_group(&self, identity: &Identity, event: Event, pending: &Pending) -> Result<()> {
        let outbound = self.node.endpoints.outbound(&self.node.store, self.database, identity.handle)?;
        if let Some(outbound) = outbound.filter(|outbound| outbound.serial == identity.serial) {
            let update = group::Request::Update { handle: identity.handle, event, pending: pending.clone() };
            self.node.group((self.database, outbound.group)).tell(update);
        }
        Ok(())
    }

    fn delete(&self, serial: Serial, sequences: impl Iterator<Item = u64>) -> Result<()> {
        let mut batch = Batch::new();
        sequences.for_each(|sequence| batch.delete(keys::outbox(self.database, serial, sequence)));
        if !batch.is_empty() {
            self.node.kernel.commit(batch)?;
        }
        Ok(())
    }

    fn endpoint(&self, serial: Serial) -> Result<Option<Endpoint>> {
        self.node.endpoints.endpoint_of_serial(&self.node.store, self.database, serial)
    }
}

pub(crate) fn envelope(database: &Database, endpoint: &Endpoint, acknowledged: u64) -> Envelope {
    let identity = &endpoint.identity;
    Envelope {
        conversation: identity.conversation,
        sender: identity.role,
        from_service: identity.service_name.clone(),
        from_broker: database.options.broker,
        to_service: identity.far_service.clone(),
        to_broker: endpoint.far_broker(),
        contract: identity.contract_name.clone(),
        expires: identity.expires,
        has_lifetime: identity.has_lifetime,
        fails_on_mismatch: database.options.on_mismatch == Mismatch::Error,
        wants_encryption: identity.wants_encryption,
        has_left_cluster: false,
        is_knock: false,
        acknowledged,
        preface: Preface { to_node: endpoint.far_node().cloned(), ..Preface::default() },
    }
}

/// An endpoint that is gone has left entries that are only to be discarded, and any line will do for those.
fn destination(node: &Node, database: DatabaseId, endpoint: Option<&Endpoint>) -> Destination {
    let catalog = node.catalog();
    let (Some(database), Some(endpoint)) = (catalog.broker_of(database), endpoint) else {
        return Destination { far_side: Arc::default(), level: Priority::DEFAULT_LEVEL };
    };
    let envelope = envelope(database, endpoint, 0);
    let via = router::spread_to(&catalog, database, &envelope, node.now());
    Destination {
        far_side: Arc::new(FarSide::new(envelope.to_service, envelope.to_broker, via)),
        level: if database.options.honors_priority { endpoint.identity.priority } else { Priority::DEFAULT_LEVEL },
    }
}

/// Whether a broker option has ended the dialog, and the sweep has yet to reach it. It must send nothing meanwhile: its
/// first message would open an endpoint that is too new to be swept.
pub(crate) fn is_silenced(database: &Database, endpoint: &Endpoint) -> bool {
    let serial = endpoint.identity.serial;
    serial < database.options.cleaned_below
        || (serial < database.options.failed_below && endpoint.outbound.farewell.is_none())
}
