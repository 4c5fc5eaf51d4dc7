//! The errors of a queue's readers. They can quote bodies, so they are only for those who may receive from it.

use duologue_broker::catalog::QueueOptions;
use duologue_txn::ObjectId;
use duologue_txn::catalog::{Class, Permission};

use crate::catalog::Database;
use crate::catalog::rights::Rights;

const HIDDEN_ERROR: &str = "It takes RECEIVE on the queue to see the error.";
const HIDDEN_REASON: &str = "Its readers kept rolling back. It takes RECEIVE on the queue to see their last error.";

/// What one caller is shown of them.
#[derive(Clone, Copy)]
pub(crate) struct ErrorTexts {
    may_receive: bool,
}

impl ErrorTexts {
    pub fn of(queue: ObjectId, database: &Database, rights: &Rights) -> Self {
        Self { may_receive: rights.permits(database, Permission::Receive, Class::Object.of(queue)) }
    }

    pub fn error(self, text: &str) -> &str {
        if self.may_receive { text } else { HIDDEN_ERROR }
    }

    pub fn why_off(self, options: &QueueOptions) -> Option<&str> {
        let is_hidden = !self.may_receive && options.disabled_reason.is_some();
        options.why_off().map(|reason| if is_hidden { HIDDEN_REASON } else { reason })
    }
}
