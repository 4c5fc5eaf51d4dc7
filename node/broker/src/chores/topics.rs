//! Running a topic's errands, and keeping subscriptions' dialogs standing.

use std::sync::Arc;
use std::time::Duration;

use duologue_txn::LockMode::Shared;
use duologue_txn::fatal::Result;
use duologue_txn::{DatabaseId, Error as TxnError, Kind};
use tokio::time::sleep;

use super::run_chore;
use crate::actors::topic::Errand;
use crate::actors::{Chore, Node, Pending};
use crate::catalog::{Service, TopicSubscription};
use crate::error::Error;
use crate::ids::SubscriptionId;
use crate::records::topics::TopicKey;
use crate::transaction::Transaction;

/// A topic that has been restored may not know a subscription, which would wait for it in vain.
const CHECK_INTERVAL: Duration = Duration::from_mins(10);
const CHECKS_PER_COMMIT: usize = 256;

/// It waits for no lock, so that no subscriber holds up the others. Gives the errands that it has put off.
pub(super) async fn serve(node: &Arc<Node>, topic: TopicKey, errands: Vec<Errand>) -> Result<Vec<Errand>> {
    let (mut transaction, mut are_done) = (Transaction::new(node.clone()), Vec::new());
    transaction.set_lock_timeout(Some(Duration::ZERO));
    let round = async {
        let name = transaction
            .database(topic.database)?
            .services
            .get(topic.id)
            .ok_or(TxnError::Dropped(Kind::Topic))?
            .name
            .clone();
        if transaction.lock_named::<Service>(topic.database, &name, Shared).await?.id != topic.id {
            return Err(TxnError::Dropped(Kind::Topic).into());
        }
        let endpoints = errands
            .iter()
            .map(|errand| transaction.endpoint(topic.database, errand.handle))
            .collect::<Result<Vec<_>, Error>>()?;
        transaction
            .lock_free_groups(topic.database, endpoints.iter().flatten().map(|endpoint| endpoint.group()))
            .await?;
        for errand in &errands {
            let before = transaction.savepoint();
            let outcome = transaction.run_errand(topic, errand).await;
            are_done.push(outcome.is_ok());
            match outcome {
                Err(error) if error.as_fatal().is_some() => return Err(error),
                Err(_) => transaction.rollback_to(&before),
                Ok(()) => {}
            }
        }
        transaction.commit().await
    };
    match round.await {
        Ok(()) => {
            Ok(errands.into_iter().zip(are_done).filter_map(|(errand, is_done)| (!is_done).then_some(errand)).collect())
        }
        Err(Error::Txn(TxnError::Fatal(fatal))) => Err(fatal),
        Err(_) => Ok(errands),
    }
}

pub(super) async fn resubscribe(node: &Arc<Node>, database: DatabaseId, id: SubscriptionId) -> Result<()> {
    let Some(subscription) = node.catalog().database(database).ok().and_then(|its| its.subscriptions.get(id).cloned())
    else {
        return Ok(());
    };
    let look = async |transaction: &mut Transaction| transaction.lapsed_dialog(database, &subscription);
    let Some((dialog, pause)) =
        run_chore(node, "looking at a subscription", &mut Pending::default(), look).await?.flatten()
    else {
        return Ok(());
    };
    sleep(dialog.begun.plus(pause).since(node.now()).min(pause)).await;
    let renew = async |transaction: &mut Transaction| transaction.resubscribe(database, &subscription).await;
    run_chore(node, "beginning a subscription's next dialog", &mut Pending::default(), renew).await.map(drop)
}

/// Runs for as long as the node does.
pub(crate) async fn check_now_and_then(node: Arc<Node>) {
    loop {
        sleep(CHECK_INTERVAL).await;
        node.catalog()
            .databases()
            .filter(|its| !its.subscriptions.is_empty())
            .for_each(|its| node.order(Chore::CheckSubscriptions(its.id)));
    }
}

pub(super) async fn check(node: &Arc<Node>, database: DatabaseId) -> Result<()> {
    let all: Vec<_> =
        node.catalog().database(database).iter().flat_map(|its| its.subscriptions.iter()).cloned().collect();
    for some in all.chunks(CHECKS_PER_COMMIT) {
        let ask = async |transaction: &mut Transaction| repeat_requests(node, transaction, database, some).await;
        run_chore(node, "checking subscriptions", &mut Pending::default(), ask).await?;
    }
    Ok(())
}

/// A dialog that its topic does not know fails with that. One whose group is in use has just had a message.
async fn repeat_requests(
    node: &Arc<Node>,
    transaction: &mut Transaction,
    database: DatabaseId,
    subscriptions: &[Arc<TopicSubscription>],
) -> Result<(), Error> {
    let (inspector, mut quiet) = (transaction.inspect(database), Vec::new());
    for subscription in subscriptions {
        match inspector.endpoint_of_subscription(subscription.id)?.filter(|its| its.far_side_may_send()) {
            Some(endpoint) if inspector.has_undelivered(&endpoint)? => {}
            Some(endpoint) => quiet.push((subscription, endpoint)),
            None => node.order(Chore::Resubscribe(database, subscription.id)),
        }
    }
    transaction.lock_free_groups(database, quiet.iter().map(|(_, endpoint)| endpoint.group())).await?;
    quiet.retain(|(_, endpoint)| transaction.holds_group((database, endpoint.group())));
    for (subscription, endpoint) in quiet {
        match transaction.send_request(database, subscription, endpoint.identity.handle, true).await {
            Ok(_) | Err(Error::UnknownHandle(_) | Error::WrongState { .. }) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
