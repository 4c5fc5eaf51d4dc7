//! The node that looks, and whom it looks for.

use std::sync::Arc;

use duologue_broker::Broker;
use duologue_txn::ObjectId;

use crate::catalog::Database;
use crate::catalog::rights::Rights;
use crate::state::node::NodeState;
use crate::system::error_texts::ErrorTexts;

pub(super) struct Requester {
    pub node: Arc<NodeState>,
    /// `None` for a probe from another node, whose logins have no rights here.
    pub caller: Option<Caller>,
}

pub(super) struct Caller {
    pub rights: Rights,
    pub session: u16,
}

impl Requester {
    pub fn broker(&self) -> &Broker {
        self.node.broker()
    }

    /// What the caller may know of an error of the queue's readers. `text` begins with its number and a colon.
    pub fn error(&self, database: &Database, queue: ObjectId, text: &str) -> String {
        let shown =
            self.error_texts(database, queue).map_or("Its text is shown only on its own node.", |its| its.error(text));
        match text.split_once(':') {
            Some((number, _)) if shown != text => format!("{number}. {shown}"),
            _ => text.to_owned(),
        }
    }

    fn error_texts(&self, database: &Database, queue: ObjectId) -> Option<ErrorTexts> {
        self.caller.as_ref().map(|caller| ErrorTexts::of(queue, database, &caller.rights))
    }
}
