//! Ends the dialogs that DDL has left without their service, their contract or their broker, and those that a far
//! side has forgotten. It has the others follow a new idle timeout.
//!
//! The DDL's commit stores an order to sweep, and waits for the sweep. A restart finds the order and sweeps again. Each
//! endpoint gets a transaction of its own, so a million take no more memory than one. Those that an open
//! transaction holds are ended as it lets go, and neither the DDL nor the other endpoints wait for that.

use std::sync::Arc;
use std::time::Duration;

use duologue_store::{Batch, Key, Snapshot};
use duologue_txn::fatal::Result;
use duologue_txn::keys::Fields;
use duologue_txn::record::Source;
use duologue_txn::{DatabaseId, Serial, Timestamp};
use futures_util::FutureExt;

use super::run_chore;
use crate::actors::group::{Event, Request};
use crate::actors::{Chore, Node, Pending, SweepScope};
use crate::catalog::Database;
use crate::dialog::{Endpoint, Far, Fault, Identity, Idleness, OutboxHeader, State};
use crate::ids::{Role, ServiceId};
use crate::inspect::Inspector;
use crate::records::keys::{self, Space};
use crate::records::{Dropped, acquaintance, is_remembered};
use crate::transaction::Transaction;

/// How long a dropped database goes on trying to reach the far sides of its dialogs.
const FAREWELLS_TRIED_FOR: Duration = Duration::from_secs(24 * 60 * 60);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

enum Consequence {
    Vanish,
    /// Nobody is left here to end it.
    EndWith(Fault),
    Fail {
        here: Fault,
        /// `None` if the far side is in this database, and the sweep fails it for the same reason.
        far: Option<Fault>,
    },
}

/// Takes up the orders that the node had when it stopped.
pub(crate) fn resume(node: &Arc<Node>, database: DatabaseId, snapshot: &Snapshot) -> Result<()> {
    snapshot.prefix(&keys::space(database, Space::Sweep)).try_for_each(|order| {
        node.order(Chore::Sweep((database, Fields::of(&order?.0).int().ok().map(ServiceId)), Pending::default()));
        Ok(())
    })
}

pub(super) async fn sweep(node: &Arc<Node>, (database, service): SweepScope, mut pending: Pending) -> Result<()> {
    let (order_key, snapshot) = (keys::sweep(database, service), node.store.snapshot());
    let order = snapshot.get(&order_key)?;
    let (put_off, all_ended) = Pending::awaited();
    let mut has_put_off = false;
    for serial in serials(node, &snapshot, database, service)? {
        let (endpoint, catalog) = (node.endpoints.endpoint_of_serial(&node.store, database, serial?)?, node.catalog());
        let Some((endpoint, catalog)) = endpoint.zip(catalog.broker_of(database)) else { continue };
        let consequence = match consequence(catalog, &endpoint) {
            None if is_forgotten(node, database, &endpoint)? => {
                Some(Consequence::Fail { here: Fault::restored(), far: Some(Fault::restored()) })
            }
            consequence => consequence,
        };
        if let Some(consequence) = consequence {
            // The ending goes on by itself once it has to wait.
            let ((is_quick, has_settled), (is_over, has_ended)) = (Pending::awaited(), Pending::awaited());
            let (shared, put_off) = (node.clone(), put_off.clone());
            node.spawn(async move {
                let (mut is_quick, _held) = (is_quick, (is_over, put_off));
                carry_out(&shared, database, &endpoint, &consequence, &mut is_quick).await
            });
            has_settled.await;
            has_put_off |= has_ended.now_or_never().is_none();
        } else if has_stale_idle_check(catalog, &endpoint) {
            update(node, database, &endpoint, Event::IdleTimeoutChanged).await;
        }
    }
    drop((snapshot, put_off));
    if has_put_off {
        pending = Pending::default();
    }
    all_ended.await;
    if let Some(dropped) = node.catalog().broker_of(database).and_then(|remains| remains.options.dropped)
        && service.is_none()
    {
        return bury(node, database, dropped.plus(FAREWELLS_TRIED_FOR), pending).await;
    }
    // If the order is a newer one by now, its own sweep deletes it.
    let mut done = Batch::new();
    done.require(order_key.clone(), order);
    done.delete(order_key);
    node.kernel.commit(done).map(drop)
}

/// Those of the endpoints that may be concerned. A service's roll serves if it has all that the service counts.
fn serials(
    node: &Node,
    snapshot: &Snapshot,
    database: DatabaseId,
    service: Option<ServiceId>,
) -> Result<impl Iterator<Item = Result<Serial>> + use<>> {
    let serials =
        |prefix: Key| snapshot.prefix(&prefix).map(move |row| Fields(&row?.0[prefix.len()..]).number().map(Serial));
    if let Some(service) = service {
        let counts =
            State::ALL.into_iter().map(|state| snapshot.count(&keys::endpoint_count(database, service, state)));
        let mut unlisted = counts.sum::<Result<u64>>()?;
        for serial in serials(keys::service_roll(database, service)) {
            let endpoint = node.endpoints.endpoint_of_serial(snapshot, database, serial?)?;
            let is_counted = endpoint.is_some_and(|its| its.inbound.counted_as.is_some());
            unlisted =
                unlisted.checked_sub(is_counted.into()).expect("a service's counts cover the endpoints that say so");
        }
        if unlisted == 0 {
            return Ok(serials(keys::service_roll(database, service)));
        }
    }
    Ok(serials(keys::space(database, Space::Identity)))
}

/// Removes a dropped database once it has nothing left to send. The order stays until then.
async fn bury(node: &Arc<Node>, database: DatabaseId, deadline: Timestamp, mut pending: Pending) -> Result<()> {
    let has_farewells = || node.store.snapshot().prefix(&keys::space(database, Space::Outbox)).next().is_some();
    let mut pause = Duration::from_millis(50);
    while has_farewells() && node.now() < deadline {
        drop(std::mem::take(&mut pending));
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
    let letters = Inspector::latest(node.clone(), database).letter_counts()?.kept;
    let mut discarded = letters.iter().map(|(_, count)| count).sum();
    for entry in node.store.snapshot().prefix(&keys::space(database, Space::Outbox)) {
        let (header, bodies) = OutboxHeader::split(entry?.1)?;
        discarded += if header.message_type.is_system() { 0 } else { bodies.count() as u64 };
    }
    node.note_dropped(database, Dropped { kept: 0, discarded });
    let attempt = async |transaction: &mut Transaction| transaction.bury_database(database);
    run_chore(node, "removing a dropped database", &mut pending, attempt).await.map(drop)
}

fn consequence(database: &Database, endpoint: &Endpoint) -> Option<Consequence> {
    let identity = &endpoint.identity;
    // A dialog that no other database has answered must not reach one that takes over the name of its service.
    let is_nobodys =
        database.options.dropped.is_some() && endpoint.far_broker().is_none_or(|far| far == database.options.broker);
    let unless_swept = |fault| (endpoint.far_broker() != Some(database.options.broker)).then_some(fault);
    let service = database.services.get(identity.service);
    if is_nobodys || identity.serial < database.options.cleaned_below {
        Some(Consequence::Vanish)
    } else if endpoint.is_ended() {
        None
    } else if service.is_none() {
        Some(Consequence::EndWith(Fault::service_dropped(&identity.service_name)))
    } else if endpoint.inbound.far != Far::Open {
        None
    } else if database.contracts.get(identity.contract).is_none() {
        let fault = Fault::contract_dropped(&identity.contract_name);
        Some(Consequence::Fail { here: fault.clone(), far: unless_swept(fault) })
    } else if identity.serial < database.options.failed_below {
        Some(Consequence::Fail {
            here: Fault::conversations_errored(),
            far: unless_swept(Fault::far_conversations_errored()),
        })
    } else if identity.role == Role::Target && service.is_some_and(|its| !its.contracts.contains(&identity.contract)) {
        let fault = Fault::service_altered(&identity.service_name, &identity.contract_name);
        Some(Consequence::Fail { here: fault.clone(), far: Some(fault) })
    } else {
        None
    }
}

/// Whether the dialog is open, and the far database has gone back to before something that it did in it.
fn is_forgotten(node: &Node, database: DatabaseId, endpoint: &Endpoint) -> Result<bool> {
    let is_open = !endpoint.is_ended() && endpoint.inbound.far == Far::Open;
    let Some((far, mark)) = endpoint.far_broker().zip(endpoint.inbound.far_mark).filter(|_| is_open) else {
        return Ok(false);
    };
    let Some((known, _)) = acquaintance(&node.store, database, far)? else { return Ok(false) };
    Ok(!is_remembered(&node.store, database, far, &known, mark)?)
}

/// Gives both sides an Error. One that has been ended can send none, and what it has not delivered becomes dead letters.
pub(crate) async fn fail(node: &Arc<Node>, database: DatabaseId, endpoint: &Endpoint, fault: Fault) -> Result<()> {
    let far = (!endpoint.is_ended()).then(|| fault.clone());
    carry_out(node, database, endpoint, &Consequence::Fail { here: fault, far }, &mut Pending::default()).await
}

async fn carry_out(
    node: &Arc<Node>,
    database: DatabaseId,
    endpoint: &Endpoint,
    consequence: &Consequence,
    pending: &mut Pending,
) -> Result<()> {
    let handle = endpoint.identity.handle;
    let attempt = async |transaction: &mut Transaction| match consequence {
        Consequence::Vanish => transaction.clean_up_conversation(database, handle).await,
        Consequence::EndWith(fault) => transaction.end_conversation(database, handle, Some(fault)).await,
        Consequence::Fail { far: None, .. } => Ok(()),
        Consequence::Fail { far: Some(far), .. } => transaction.fail_far_side(database, handle, far).await,
    };
    if run_chore(node, "ending a dialog", pending, attempt).await?.is_none() {
        return Ok(());
    }
    if matches!(consequence, Consequence::Vanish) && endpoint.identity.duty.is_some() {
        tell_far_end(node, endpoint).await?;
    }
    if let Consequence::Fail { here, far } = consequence {
        // An endpoint that sends no Error gets no acknowledgement to show that the far side has stopped sending.
        let far = if far.is_some() { Far::Abandoned } else { Far::Failed };
        update(node, database, endpoint, Event::Failed(far, here.clone())).await;
    }
    Ok(())
}

/// NEW_BROKER tells no far side. But neither end of a subscription would ever ask, so one on this node is told all the same.
async fn tell_far_end(node: &Arc<Node>, vanished: &Endpoint) -> Result<()> {
    let (catalog, Identity { conversation, role, .. }) = (node.catalog(), &*vanished.identity);
    let Some(broker) = vanished.far_broker() else { return Ok(()) };
    for database in catalog.brokers_with(broker) {
        let far = node.endpoints.endpoint(&node.store, database.id, conversation.handle(role.other(), broker))?;
        // What has vanished may have been a copy, whose original goes on.
        if let Some(far) =
            far.filter(|its| its.far_broker().is_some_and(|old| catalog.brokers_with(old).next().is_none()))
        {
            update(node, database.id, &far, Event::Failed(Far::Failed, Fault::far_endpoint_gone())).await;
        }
    }
    Ok(())
}

/// One that comes too early does no harm, but one that comes too late, or is missing, does.
fn has_stale_idle_check(database: &Database, endpoint: &Endpoint) -> bool {
    let timeout = database.services.get(endpoint.identity.service).and_then(|service| service.idle_timeout);
    let needed = timeout.map(|timeout| endpoint.idleness(timeout, Timestamp::default(), false, Timestamp::default()));
    matches!(needed, Some(Idleness::CheckAt(due)) if endpoint.inbound.idle_check.is_none_or(|check| check > due))
}

async fn update(node: &Arc<Node>, database: DatabaseId, endpoint: &Endpoint, event: Event) {
    let (pending, updated) = Pending::awaited();
    node.group((database, endpoint.group())).tell(Request::Update { handle: endpoint.identity.handle, event, pending });
    updated.await;
}
