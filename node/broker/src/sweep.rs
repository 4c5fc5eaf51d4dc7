//! Ends the dialogs that DDL has left without their service, their contract or their broker.
//!
//! The DDL's commit stores an order to sweep, and waits for the sweep. A restart finds the order and sweeps again. Each
//! endpoint gets a transaction of its own, so a million take no more memory than one.

use std::sync::Arc;

use duologue_store::Batch;

use crate::actors::group::{Event, Request};
use crate::catalog::Database;
use crate::dialog::{Endpoint, Far, Fault};
use crate::keys::{self, Space};
use crate::node::{Node, Pending};
use crate::{DatabaseId, Error, Result, Transaction, record};

const ENDPOINTS_PER_YIELD: usize = 256;

enum Doom {
    Vanish,
    /// Nobody is left here to end it.
    EndWith(Fault),
    Fail {
        here: Fault,
        far: Fault,
    },
}

pub(crate) fn start(node: &Arc<Node>, database: DatabaseId, pending: Pending) {
    let node = node.clone();
    actix_rt::spawn(async move {
        node.stop_on_error(sweep(&node, database).await);
        drop(pending);
    });
}

async fn sweep(node: &Arc<Node>, database: DatabaseId) -> Result<()> {
    let (order_key, snapshot) = (keys::space(database, Space::Sweep), node.store.snapshot());
    let order = snapshot.get(&order_key)?;
    for (count, row) in snapshot.prefix(&keys::space(database, Space::Outbound)).enumerate() {
        if let Some(endpoint) = node.identities.complete(&node.store, database, record::decode(&row?.1)?)?
            && let Some(doom) = node.catalog().database(database).ok().and_then(|catalog| doom(catalog, &endpoint))
        {
            match carry_out(node, database, &endpoint, doom).await {
                // Its application got there first.
                Err(Error::UnknownHandle(_) | Error::WrongState { .. }) => {}
                outcome => outcome?,
            }
        }
        if count % ENDPOINTS_PER_YIELD == ENDPOINTS_PER_YIELD - 1 {
            tokio::task::yield_now().await;
        }
    }
    // If the order is a newer one by now, its own sweep deletes it.
    let mut done = Batch::new();
    done.require(order_key.clone(), order);
    done.delete(order_key);
    node.commit(done).map(drop)
}

fn doom(database: &Database, endpoint: &Endpoint) -> Option<Doom> {
    let identity = &endpoint.identity;
    if identity.serial < database.options.cleaned_below {
        Some(Doom::Vanish)
    } else if endpoint.is_ended() {
        None
    } else if database.services.get(identity.service).is_none() {
        Some(Doom::EndWith(Fault::service_dropped(&identity.service_name)))
    } else if endpoint.inbound.far != Far::Open {
        None
    } else if database.contracts.get(identity.contract).is_none() {
        let fault = Fault::contract_dropped(&identity.contract_name);
        Some(Doom::Fail { here: fault.clone(), far: fault })
    } else if identity.serial < database.options.failed_below {
        Some(Doom::Fail { here: Fault::conversations_errored(), far: Fault::far_conversations_errored() })
    } else {
        None
    }
}

async fn carry_out(node: &Arc<Node>, database: DatabaseId, endpoint: &Endpoint, doom: Doom) -> Result<()> {
    let (mut transaction, handle) = (Transaction::new(node.clone()), endpoint.identity.handle);
    let is_far_here = endpoint.far_broker() == Some(node.catalog().database(database)?.options.broker);
    match &doom {
        Doom::Vanish => transaction.clean_up_conversation(database, handle).await?,
        Doom::EndWith(fault) => transaction.end_conversation(database, handle, Some(fault)).await?,
        // The sweep comes to that end too.
        Doom::Fail { .. } if is_far_here => {}
        Doom::Fail { far, .. } => transaction.fail_far_side(database, handle, far).await?,
    }
    transaction.commit().await?;
    if let Doom::Fail { here, .. } = doom {
        let (pending, failed) = Pending::awaited();
        node.group((database, endpoint.group())).tell(Request::Update {
            handle,
            event: Event::Failed(Far::Abandoned, here),
            pending,
        });
        failed.await;
    }
    Ok(())
}
