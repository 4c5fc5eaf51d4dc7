//! Identifiers. None is ever reused, so a stale one finds nothing.

use std::fmt;

use duologue_txn::{Timestamp, number_ids};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

macro_rules! guid_ids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub Uuid);

        impl $name {
            pub fn random() -> Self {
                Self(duologue_txn::random::guid())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{:X}", self.0.hyphenated())
            }
        }
    )*};
}

number_ids! {
    MessageTypeId(i32);
    ContractId(i32);
    ServiceId(i32);
    RouteId(i32);
    PriorityId(i32);
    /// The node's endpoint, not a dialog's.
    EndpointId(i32);
    BindingId(i32);
    /// A subscription to a topic.
    SubscriptionId(i32);
    /// A dead letter. Later ones have greater ids.
    LetterId(u64);
}

guid_ids! {
    /// A database's `service_broker_guid`.
    BrokerGuid;
    /// Names a dialog, and is the same at both of its ends.
    ConversationId;
    /// Names one end of a dialog.
    Handle;
    GroupId;
}

/// Which end of a dialog an endpoint is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Role {
    Initiator,
    Target,
}

impl Role {
    pub fn other(self) -> Self {
        match self {
            Self::Initiator => Self::Target,
            Self::Target => Self::Initiator,
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Initiator => "initiator",
            Self::Target => "target",
        })
    }
}

// Handles and first groups are computed from the conversation, not drawn at random. So an arriving message finds its
// endpoint with no index, and two copies of a first message meet at one group actor, which opens one endpoint.
impl ConversationId {
    /// It begins with the time, so the records of dialogs that began together lie together in the store.
    pub(crate) fn new(now: Timestamp) -> Self {
        let random = Self::random().0.into_bytes();
        Self(
            uuid::Builder::from_unix_timestamp_millis(now.0, random.last_chunk().expect("a GUID has 16 bytes"))
                .into_uuid(),
        )
    }

    pub(crate) fn handle(self, role: Role, broker: BrokerGuid) -> Handle {
        Handle(self.mixed_with(broker, 8 + role as u32 * 16))
    }

    pub(crate) fn first_group(self, role: Role, broker: BrokerGuid) -> GroupId {
        GroupId(self.mixed_with(broker, 40 + role as u32 * 16))
    }

    /// The conversation whose end in that role has this as its first group, if any has.
    pub(crate) fn founder_of(group: GroupId, role: Role, broker: BrokerGuid) -> Self {
        // Mixing twice gives back what was mixed.
        Self(Self(group.0).first_group(role, broker).0)
    }

    fn mixed_with(self, broker: BrokerGuid, rotation: u32) -> Uuid {
        Uuid::from_u128(self.0.as_u128() ^ broker.0.as_u128().rotate_left(rotation))
    }
}
