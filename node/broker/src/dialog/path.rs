//! The way of a dialog's messages in one direction.

use std::sync::Arc;

use duologue_txn::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Endpoint, Envelope, Preface};
use crate::ids::{BrokerGuid, ConversationId, Role};

/// One direction of a dialog, which need not exist.
#[derive(Clone, Serialize, Deserialize)]
pub struct DialogPath {
    pub conversation: ConversationId,
    pub sender: Role,
    pub from_service: Arc<str>,
    pub from_broker: BrokerGuid,
    pub to_service: Arc<str>,
    pub to_broker: Option<BrokerGuid>,
    pub contract: Arc<str>,
}

impl DialogPath {
    /// `broker` is that of the endpoint's database.
    pub fn from(endpoint: &Endpoint, broker: BrokerGuid) -> Self {
        let identity = &endpoint.identity;
        Self {
            conversation: identity.conversation,
            sender: identity.role,
            from_service: identity.service_name.clone(),
            from_broker: broker,
            to_service: identity.far_service.clone(),
            to_broker: endpoint.far_broker(),
            contract: identity.contract_name.clone(),
        }
    }

    pub(crate) fn knock(&self) -> Envelope {
        let Self { conversation, sender, from_service, from_broker, to_service, to_broker, contract } = self.clone();
        Envelope {
            conversation,
            sender,
            from_service,
            from_broker,
            to_service,
            to_broker,
            contract,
            expires: Timestamp(u64::MAX),
            has_lifetime: false,
            fails_on_mismatch: false,
            wants_encryption: false,
            has_left_cluster: false,
            is_knock: true,
            acknowledged: 0,
            preface: Preface::default(),
        }
    }

    /// The way back from the database with this GUID.
    pub fn reversed(&self, broker: BrokerGuid) -> Self {
        Self {
            sender: self.sender.other(),
            from_service: self.to_service.clone(),
            from_broker: broker,
            to_service: self.from_service.clone(),
            to_broker: Some(self.from_broker),
            ..self.clone()
        }
    }
}
