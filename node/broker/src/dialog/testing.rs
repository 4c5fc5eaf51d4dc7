//! Builders for the tests of the rules. They describe one dialog, from the service `client` to the service `server`.

use bytes::Bytes;
use duologue_txn::{Serial, Timestamp};
use uuid::Uuid;

use super::{Endpoint, Envelope, Fault, Identity, Message, MessageKind, Run};
use crate::catalog::ValidationClass;
use crate::ids::{BrokerGuid, ContractId, ConversationId, Role, ServiceId};

pub const CONVERSATION: ConversationId = ConversationId(Uuid::from_u128(0xD1A106));
pub const INITIATOR_BROKER: BrokerGuid = BrokerGuid(Uuid::from_u128(0xA));
pub const TARGET_BROKER: BrokerGuid = BrokerGuid(Uuid::from_u128(0xB));
pub const EXPIRES: Timestamp = Timestamp(1_000_000_000);

pub fn envelope() -> Envelope {
    Envelope {
        conversation: CONVERSATION,
        sender: Role::Initiator,
        from_service: "client".into(),
        from_broker: INITIATOR_BROKER,
        to_service: "server".into(),
        to_broker: None,
        contract: "trade".into(),
        expires: EXPIRES,
        has_lifetime: true,
        fails_on_mismatch: false,
        wants_encryption: false,
        has_left_cluster: false,
        is_knock: false,
        acknowledged: 0,
        preface: Default::default(),
    }
}

pub fn run(first: u64, messages: Vec<Message>) -> Run {
    Run { envelope: envelope(), first, follows: None, seal: None, messages }
}

/// No two pieces of its body are alike.
pub fn large_run(body_bytes: usize) -> Run {
    let body = (0..body_bytes).map(|at| (at % 251) as u8).collect();
    run(0, vec![Message { body, ..message("order", b"") }])
}

pub fn message(message_type: &str, body: &'static [u8]) -> Message {
    validated(message_type, ValidationClass::None, body)
}

pub fn validated(message_type: &str, validation: ValidationClass, body: &'static [u8]) -> Message {
    let kind = MessageKind::Application { message_type: message_type.into(), validation };
    Message { kind, stamp: Timestamp(0), encoding: None, labels: Default::default(), body: Bytes::from_static(body) }
}

pub fn end_dialog() -> Message {
    Message {
        kind: MessageKind::EndDialog,
        stamp: Timestamp(0),
        encoding: None,
        labels: Default::default(),
        body: Bytes::new(),
    }
}

pub fn fault(code: i32) -> Fault {
    Fault { code, description: String::new() }
}

/// As BEGIN DIALOG leaves an initiator, and as a target is just before its first message is enqueued.
pub fn endpoint(role: Role) -> Endpoint {
    let (broker, far_broker, service, far_service) = match role {
        Role::Initiator => (INITIATOR_BROKER, None, "client", "server"),
        Role::Target => (TARGET_BROKER, Some(INITIATOR_BROKER), "server", "client"),
    };
    let identity = Identity {
        duty: None,
        serial: Serial(1),
        handle: CONVERSATION.handle(role, broker),
        conversation: CONVERSATION,
        role,
        service: ServiceId(1),
        service_name: service.into(),
        contract: ContractId::DEFAULT,
        contract_name: "DEFAULT".into(),
        far_service: far_service.into(),
        priority: 5,
        expires: EXPIRES,
        has_lifetime: true,
        wants_encryption: false,
        opening: None,
    };
    Endpoint::new(identity, CONVERSATION.first_group(role, broker), far_broker)
}
