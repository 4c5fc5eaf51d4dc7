//! Putting a question to a configuration service, and waiting for its answer.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::Bytes;
use duologue_store::{Batch, Snapshot};
use duologue_txn::fatal::Result;
use duologue_txn::{DatabaseId, Fatal, Timestamp, record};

use super::run_chore;
use crate::actors::router::configuration::{CONFIGURATION_SERVICE, Question, Stage, can_ask};
use crate::actors::{Node, Pending, transmission};
use crate::dialog::{Action, xml};
use crate::error::Error;
use crate::ids::{ContractId, Handle, ServiceId};
use crate::records::keys::{self, Space};
use crate::transaction::{Filter, NewDialog, Patience, Transaction};

/// How long an answer stands. It is longer than a held dialog's retries are apart, so that each gets one in that time.
const PAUSE: Duration = Duration::from_secs(5);

/// Takes up the questions that the node had when it stopped.
pub(crate) fn resume(node: &Arc<Node>, database: DatabaseId, snapshot: &Snapshot) -> Result<()> {
    for row in snapshot.prefix(&keys::space(database, Space::Question)) {
        // A restored database has another id than the one stored here.
        Question { database, ..record::decode(&row?.1)? }.start(node);
    }
    Ok(())
}

pub(super) async fn pursue(mut question: Question, node: &Arc<Node>) -> Result<()> {
    loop {
        if let Stage::Answered(at) = question.stage {
            node.transmission_queue(question.database).do_send(transmission::Request::CatalogChanged);
            tokio::time::sleep(PAUSE.saturating_sub(node.now().since(at))).await;
            break;
        }
        let step = async |transaction: &mut Transaction| take_step(&question, transaction, node).await;
        match run_chore(node, "asking the configuration service", &mut Pending::default(), step).await? {
            Some(stage) => question.stage = stage,
            // Its database is gone, and its dialog ends with the others there.
            None => break,
        }
    }
    let mut done = Batch::new();
    done.delete(question.key());
    node.questions.fetch_sub(1, Ordering::Relaxed);
    node.kernel.commit(done).map(drop)
}

/// Gives the stage that the question is at once the transaction commits.
async fn take_step(question: &Question, transaction: &mut Transaction, node: &Node) -> Result<Stage, Error> {
    let stage = match question.stage {
        Stage::Open(handle) => match await_answer(question, transaction, handle, node.now()).await {
            Ok(false) => return Ok(question.stage),
            // A user or NEW_BROKER may have ended it.
            Ok(true) | Err(Error::UnknownHandle(_) | Error::WrongState { .. }) => Stage::Answered(node.now()),
            Err(error) => return Err(error),
        },
        _ => Stage::Open(send(question, transaction).await?),
    };
    Ok(transaction.put(question.key(), record::encode(&Question { stage, ..question.clone() })).map(|()| stage)?)
}

async fn send(question: &Question, transaction: &mut Transaction) -> Result<Handle, Error> {
    let database = transaction.catalog().database(question.database)?.clone();
    let (Some(service), Some(contract), Some(message_type)) = (
        database.services.get(ServiceId::BROKER),
        database.contracts.get(ContractId::CONFIGURATION_NOTICE),
        database.message_types.get(question.lack.message_type()),
    ) else {
        return Err(Fatal::Damaged("catalog").into());
    };
    let dialog = NewDialog {
        from_service: &service.name,
        to_service: CONFIGURATION_SERVICE,
        to_broker: None,
        contract: &contract.name,
        related: None,
        lifetime: None,
        wants_encryption: false,
        opener: None,
    };
    let handle = transaction.begin_dialog(question.database, dialog).await?;
    transaction.send(question.database, &[handle], &message_type.name, &body(question, &message_type.name)).await?;
    Ok(handle)
}

/// The answer is the end of the dialog, of any kind. Returns now and then without one, to look at the routes again.
async fn await_answer(
    question: &Question,
    transaction: &mut Transaction,
    handle: Handle,
    now: Timestamp,
) -> Result<bool, Error> {
    let database = transaction.catalog().database(question.database)?.clone();
    let queue = database.services.get(ServiceId::BROKER).ok_or(Fatal::Damaged("catalog"))?.queue;
    if !can_ask(&database, now) {
        // An EndDialog would wait for ever behind a question that has no route.
        return transaction.clean_up_conversation(question.database, handle).await.map(|()| true);
    }
    let arrived = transaction.peek(question.database, queue, Filter::Conversation(handle), 1, Patience::For(PAUSE));
    let arrived = arrived.await?;
    transaction.take(arrived)?;
    let endpoint = transaction.inspect(question.database).endpoint(handle)?;
    if endpoint.is_some_and(|endpoint| endpoint.allows(Action::Send).is_ok()) {
        return Ok(false);
    }
    transaction.end_conversation(question.database, handle, None).await.map(|()| true)
}

/// The type's name is the namespace, and its last part the root.
fn body(question: &Question, message_type: &str) -> Bytes {
    let root = message_type.rsplit('/').next().unwrap_or(message_type);
    let service = xml::elements(&[("SERVICE_NAME", &question.service)]);
    xml::body(&format!(r#"<{root} xmlns="{message_type}">{service}</{root}>"#))
}
