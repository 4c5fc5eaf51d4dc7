//! Asking a database's configuration service for what a dialog lacks, which is how dynamic routing works.
//!
//! Each question has a record, so that it is open only once however many dialogs wait for it, and over restarts. A chore
//! takes the record through its [`Stage`]s, and deletes it at the end. The next dialog that lacks the thing asks again.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use duologue_store::{Batch, Key};
use duologue_txn::fatal::Result;
use duologue_txn::record::{self, Source};
use duologue_txn::{DatabaseId, Timestamp};
use serde::{Deserialize, Serialize};

use crate::actors::{Chore, Node};
use crate::catalog::Database;
use crate::dialog::Envelope;
use crate::ids::{ContractId, Handle, MessageTypeId};
use crate::records::keys;

pub(crate) const CONFIGURATION_SERVICE: &str = "SQL/ServiceBroker/BrokerConfiguration";

/// On the whole node. A peer chooses the names that `msdb` would ask about.
const MAX_QUESTIONS: usize = 1024;

/// What a dialog can lack.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Lack {
    Route,
    Binding,
}

impl Lack {
    pub fn message_type(self) -> MessageTypeId {
        match self {
            Self::Route => MessageTypeId::MISSING_ROUTE,
            Self::Binding => MessageTypeId::MISSING_BINDING,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Question {
    pub database: DatabaseId,
    pub lack: Lack,
    pub service: Arc<str>,
    pub stage: Stage,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Stage {
    Unsent,
    Open(Handle),
    Answered(Timestamp),
}

/// Asks for what the run lacks, if the database has a configuration service and has not just had its answer. True if the
/// run is to wait.
pub(crate) fn ask(node: &Arc<Node>, database: &Database, lack: Lack, envelope: &Envelope) -> Result<bool> {
    // A question and its answer must not wait for another.
    let is_exempt = || {
        &*envelope.to_service == CONFIGURATION_SERVICE
            || database.contracts.get(ContractId::CONFIGURATION_NOTICE).is_some_and(|its| its.name == envelope.contract)
    };
    if !can_ask(database, node.now()) || is_exempt() {
        return Ok(false);
    }
    let question = Question { database: database.id, lack, service: envelope.to_service.clone(), stage: Stage::Unsent };
    if let Some(Question { stage, .. }) = node.store.record(&question.key())? {
        return Ok(!matches!(stage, Stage::Answered(_)));
    }
    if node.questions.load(Ordering::Relaxed) >= MAX_QUESTIONS {
        return Ok(true);
    }
    let mut batch = Batch::new();
    batch.require(question.key(), None);
    batch.put(question.key(), record::encode(&question));
    if node.kernel.commit(batch)? {
        question.start(node);
    }
    Ok(true)
}

pub(crate) fn can_ask(database: &Database, now: Timestamp) -> bool {
    database.options.dropped.is_none() && database.routes_to(CONFIGURATION_SERVICE).any(|route| route.is_live(now))
}

impl Question {
    pub fn key(&self) -> Key {
        keys::question(self.database, self.lack.message_type(), &self.service)
    }

    pub fn start(self, node: &Arc<Node>) {
        node.questions.fetch_add(1, Ordering::Relaxed);
        node.order(Chore::AskConfigurationService(self));
    }
}
