//! What databases on two nodes ask each other besides delivering runs: whether one has gone back in time, and whether
//! an idle dialog has anything on its way.

use std::sync::Arc;
use std::time::Duration;

use duologue_txn::DatabaseId;
use duologue_txn::fatal::Result;
use duologue_txn::random::HashSet;
use tokio::sync::oneshot;

use super::transmitter::{Transmitter, Transmitters};
use super::{Destination, Hop, trace};
use crate::actors::group::{self, Event};
use crate::actors::transmission::Flight;
use crate::actors::{Chore, Node, Pending};
use crate::catalog::{Address, Database, Priority, RouteOptions};
use crate::dialog::history::Greeting;
use crate::dialog::{DialogPath, Endpoint, Envelope, Far, Fault, HoldCause, Receipt, Run, Verdict};
use crate::ids::{BrokerGuid, ConversationId, Role};
use crate::records::{Greeted, StoredEndpoint};

/// Between the tries to greet a peer that cannot be reached. After the last, the next message does it.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LAST_PAUSE: Duration = Duration::from_secs(3600);

/// Delivers a run with a greeting. A receipt counts only once its sender's history is known.
pub(super) async fn deliver(
    node: &Arc<Node>,
    transmitter: &Transmitter,
    mut run: Run,
    flight: &Flight,
) -> Result<Receipt> {
    run.envelope.preface.greeting = Some(Box::new(node.histories.greeting(flight.database, run.envelope.from_broker)?));
    let envelope = run.envelope.clone();
    let is_restored = |database: &Arc<Database>| {
        database.settings.restored.is_some_and(|its| its.may_repeat(flight.serial, node.now()))
    };
    if run.would_open_dialog() && node.catalog().broker_of(flight.database).is_some_and(is_restored) {
        // A peer that does not return the greeting cannot tell whether it has had this dialog before.
        let answer = transmitter.question(envelope.clone()).await;
        match answer.verdict {
            _ if answer.postscript.greeting.is_some() => {}
            Verdict::Held(cause) if !matches!(cause, HoldCause::Insecure { .. }) => return Ok(Receipt::holding(cause)),
            _ => return Ok(Receipt::refusing(Verdict::Failed(Fault::restored()))),
        }
    }
    let mut receipt = transmitter.deliver(run, flight.key, flight.is_retry).await;
    if !get_acquainted(node, flight.database, transmitter, envelope, &receipt).await? {
        receipt = Receipt::refusing(Verdict::Resend);
        receipt.postscript.is_unsettled = true;
    }
    Ok(receipt)
}

/// For a parcel to a database of this node. `None` if it is to be delivered.
pub(super) fn answer(
    node: &Arc<Node>,
    database: DatabaseId,
    envelope: &Envelope,
    greeted: oneshot::Sender<Greeting>,
) -> Result<Option<Receipt>> {
    let Some(broker) = node.catalog().broker_of(database).map(|its| its.options.broker) else { return Ok(None) };
    let mut is_known = true;
    if let Some(greeting) = &envelope.preface.greeting {
        let greeted_back = hear(node, database, broker, greeting)?;
        is_known = greeted_back.is_known;
        drop(greeted.send(greeted_back.reply));
    }
    if is_known && !envelope.preface.is_question {
        return Ok(None);
    }
    let mut receipt = Receipt::refusing(Verdict::Resend);
    receipt.postscript.is_sending = is_sending(node, database, envelope.conversation, envelope.sender.other(), broker)?;
    Ok(Some(receipt))
}

/// Whether nothing is on its way to an idle endpoint. A far side on another node is asked, and then the answer comes to
/// the group as an event. One that cannot be reached, or that no route leads to, may be holding messages.
pub(crate) fn is_far_side_quiet(node: &Arc<Node>, database: DatabaseId, endpoint: &Endpoint) -> Result<bool> {
    let (catalog, identity) = (node.catalog(), &endpoint.identity);
    let far = endpoint.far_broker().filter(|_| endpoint.inbound.far == Far::Open);
    let Some((far, own)) = far.zip(catalog.broker_of(database)) else { return Ok(true) };
    let envelope = DialogPath::from(endpoint, own.options.broker).knock();
    let hop = match trace(node, &envelope, Some(database)) {
        Ok(Destination::Peer(hop)) => hop,
        Err(HoldCause::SenderDisabled { .. }) => return Ok(false),
        _ => {
            let Some(neighbour) = catalog.brokers_with(far).next() else { return Ok(false) };
            return Ok(!is_sending(node, neighbour.id, identity.conversation, identity.role.other(), far)?);
        }
    };
    if let Ok(turn) = node.idle_questions.clone().try_acquire_owned() {
        let (shared, handle, group) = (node.clone(), identity.handle, endpoint.group());
        node.spawn(async move {
            let (receipt, _turn) = (transmitter(&shared, hop, &envelope).question(envelope).await, turn);
            if !receipt.postscript.is_sending && !is_out_of_reach(&receipt) {
                let update = group::Request::Update { handle, event: Event::FarSideQuiet, pending: Pending::default() };
                shared.group((database, group)).tell(update);
            }
            Ok(())
        });
    }
    Ok(false)
}

/// A database that has just been opened greets those that its routes lead to, so that it is found out even if nobody has a message.
pub(crate) fn greet_peers(node: &Arc<Node>, database: DatabaseId) {
    let catalog = node.catalog();
    let mut routes: Vec<_> = catalog.database(database).iter().flat_map(|its| peers_of(its)).collect();
    if routes.is_empty() || database == DatabaseId::MSDB {
        return;
    }
    let shared = node.clone();
    node.spawn(async move {
        let mut pause = FIRST_PAUSE;
        while !routes.is_empty() && pause <= LAST_PAUSE {
            let mut silent = HashSet::default();
            for (service, hop) in std::mem::take(&mut routes) {
                if silent.contains(&hop.address) || !greet(&shared, database, &service, &hop).await? {
                    silent.insert(hop.address.clone());
                    routes.push((service, hop));
                }
            }
            tokio::time::sleep(if routes.is_empty() { Duration::ZERO } else { pause }).await;
            pause *= 2;
        }
        Ok(())
    });
}

fn peers_of(database: &Database) -> impl Iterator<Item = (Arc<str>, Hop)> {
    database.routes.iter().filter_map(|route| {
        let RouteOptions { service, broker, address, .. } = &route.options;
        let Address::Peer(address) = Address::parse(address)? else { return None };
        let mirror = route.options.partners().map(|(_, mirror)| mirror);
        Some((service.as_deref()?.into(), Hop { address, mirror, broker: *broker, is_guess: false }))
    })
}

/// False if it is to be tried again.
async fn greet(node: &Arc<Node>, database: DatabaseId, service: &Arc<str>, hop: &Hop) -> Result<bool> {
    let Ok(own) = node.catalog().database(database).cloned() else { return Ok(true) };
    if !own.options.is_broker_enabled {
        return Ok(false);
    }
    let path = DialogPath {
        conversation: ConversationId::random(),
        sender: Role::Initiator,
        from_service: service.clone(),
        from_broker: own.options.broker,
        to_service: service.clone(),
        to_broker: hop.broker,
        contract: "DEFAULT".into(),
    };
    let mut envelope = path.knock();
    envelope.preface.greeting = Some(Box::new(node.histories.greeting(database, own.options.broker)?));
    let transmitter = transmitter(node, hop.clone(), &envelope);
    let receipt = transmitter.question(envelope.clone()).await;
    Ok(!is_out_of_reach(&receipt) && get_acquainted(node, database, &transmitter, envelope, &receipt).await?)
}

/// Exchanges the histories that either side lacks. False if the receipt's sender is still not known.
async fn get_acquainted(
    node: &Arc<Node>,
    database: DatabaseId,
    transmitter: &Transmitter,
    mut envelope: Envelope,
    receipt: &Receipt,
) -> Result<bool> {
    let Some(greeting) = receipt.postscript.greeting.as_deref() else { return Ok(true) };
    // The receipt may be a guest's, so a history is taken only from the answer to a question.
    let (broker, greeting) = (envelope.from_broker, Greeting { answer: None, ..greeting.clone() });
    let Greeted { reply, is_known, .. } = hear(node, database, broker, &greeting)?;
    if is_known && reply.answer.is_none() {
        return Ok(true);
    }
    envelope.preface.greeting = Some(Box::new(reply));
    let Some(answer) = transmitter.question(envelope).await.postscript.greeting else { return Ok(false) };
    hear(node, database, broker, &answer)?;
    Ok(hear(node, database, broker, &greeting)?.is_known)
}

fn hear(node: &Arc<Node>, database: DatabaseId, broker: BrokerGuid, greeting: &Greeting) -> Result<Greeted> {
    let greeted_back = node.histories.hear(database, broker, greeting)?;
    if greeted_back.has_gone_back {
        tracing::warn!(far_broker = %greeting.broker, "a database on another node has gone back to an older copy, so the dialogs that it has forgotten fail");
        node.order(Chore::Sweep((database, None), Pending::default()));
    }
    Ok(greeted_back)
}

fn is_sending(node: &Node, database: DatabaseId, id: ConversationId, role: Role, broker: BrokerGuid) -> Result<bool> {
    let endpoint = node.endpoints.endpoint(&node.store, database, id.handle(role, broker))?;
    endpoint
        .filter(|its| its.inbound.far == Far::Open)
        .map_or(Ok(false), |its| its.has_undelivered(&node.store, database))
}

fn is_out_of_reach(receipt: &Receipt) -> bool {
    use HoldCause::*;
    matches!(
        receipt.verdict,
        Verdict::Held(Unreachable { .. } | ForwardingTimedOut { .. } | ForwarderFull | TargetDisabled { .. })
    )
}

fn transmitter(node: &Node, hop: Hop, envelope: &Envelope) -> Transmitter {
    Transmitters::new(node.cluster.clone()).for_question(hop, envelope, Priority::DEFAULT_LEVEL)
}
