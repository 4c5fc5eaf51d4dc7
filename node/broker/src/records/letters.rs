//! Dead letters: the committed messages that will never be received.

use std::ops::AddAssign;
use std::sync::Arc;

use bytes::Bytes;
use duologue_txn::fatal::Result;
use duologue_txn::{Timestamp, record};
use serde::{Deserialize, Serialize};

use crate::dialog::{Encoding, Failure, Labels};
use crate::ids::{BrokerGuid, ConversationId, LetterId, Role, ServiceId};

/// Its record is these fields, and then the body. It has names, since it outlasts its dialog and may outlast its service.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeadLetter {
    pub id: LetterId,
    pub dropped: Timestamp,
    pub failure: Failure,
    pub origin: LetterOrigin,
    /// Otherwise it was in the queue.
    pub is_outgoing: bool,
    /// `None` if it had been dropped.
    pub message_type: Option<Arc<str>>,
    pub sequence: u64,
    /// It left the node, and no receipt settled it.
    pub may_have_arrived: bool,
    pub encoding: Option<Encoding>,
    pub labels: Labels,
    #[serde(skip)]
    pub body: Bytes,
    /// Of its record.
    #[serde(skip)]
    pub(crate) bytes: usize,
}

/// The endpoint that held a dead letter.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LetterOrigin {
    pub conversation: ConversationId,
    pub role: Role,
    pub service: ServiceId,
    pub service_name: Arc<str>,
    pub far_service: Arc<str>,
    /// Unless any database with the service would have done.
    pub far_broker: Option<BrokerGuid>,
    pub contract: Arc<str>,
    pub wants_encryption: bool,
}

impl DeadLetter {
    pub(crate) fn read(stored: &Bytes) -> Result<Self> {
        let (letter, header_bytes) = record::decode_start(stored)?;
        Ok(Self { body: stored.slice(header_bytes..), bytes: stored.len(), ..letter })
    }
}

/// Numbers of application messages.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Dropped {
    pub kept: u64,
    pub discarded: u64,
}

impl AddAssign for Dropped {
    fn add_assign(&mut self, more: Self) {
        (self.kept, self.discarded) = (self.kept + more.kept, self.discarded + more.discarded);
    }
}
