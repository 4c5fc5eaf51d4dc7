//! Schema objects, of which the broker knows queues and XML schema collections.

use bytes::Bytes;
use duologue_txn::catalog::ObjectDefinition;
use duologue_txn::record;
use serde::{Deserialize, Serialize};

use super::QueueOptions;

pub type Object = duologue_txn::catalog::Object<Definition>;
pub type Token<'c> = duologue_txn::catalog::Token<'c, Definition>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Definition {
    Queue(QueueOptions),
    /// A record of the type that goes with the object's namespace. The engine's catalog has it decoded.
    Encoded(Bytes),
}

impl Definition {
    pub fn of(record: &impl Serialize) -> Self {
        Self::Encoded(record::encode(record))
    }

    pub fn as_queue(&self) -> Option<&QueueOptions> {
        match self {
            Self::Queue(options) => Some(options),
            Self::Encoded(_) => None,
        }
    }
}

impl ObjectDefinition for Definition {
    fn is_queue(&self) -> bool {
        self.as_queue().is_some()
    }
}
