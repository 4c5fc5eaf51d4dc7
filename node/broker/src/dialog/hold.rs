//! Why a message waits in the transmission queue. The text is its `transmission_status`.

use std::fmt;
use std::sync::Arc;

use duologue_transport::NodeName;
use duologue_txn::Timestamp;
use duologue_txn::names::bracketed;
use serde::{Deserialize, Serialize};

use super::wire::MAX_HOPS;
use super::{Fault, Insecurity};
use crate::catalog::ValidationClass;
use crate::ids::{BrokerGuid, Role};

type Name = Arc<str>;

const HIDDEN: &str = "(hidden)";

/// `similar` is a name that exists and differs only in letter case.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum HoldCause {
    SenderDisabled {
        database: Name,
    },
    NoRoute {
        service: Name,
        database: Name,
        similar: Option<String>,
    },
    RouteRequested {
        service: Name,
        database: Name,
    },
    Unreachable {
        address: String,
        reason: String,
        /// It was a forwarder that tried.
        is_far: bool,
    },
    /// The node that it reached would have to pass it on.
    NotForwarded {
        service: Name,
    },
    /// `is_far` tells another node's answer from this one's.
    ServiceMissing {
        service: Name,
        broker: Option<BrokerGuid>,
        is_far: bool,
        similar: Option<String>,
    },
    BrokerMissing {
        service: Name,
        broker: BrokerGuid,
        is_far: bool,
    },
    TargetDisabled {
        database: Name,
    },
    ContractMissing {
        contract: Name,
        database: Name,
        similar: Option<String>,
    },
    ContractNotAccepted {
        contract: Name,
        service: Name,
    },
    TypeMissing {
        message_type: Name,
        database: Name,
        similar: Option<String>,
    },
    TypeNotInContract {
        message_type: Name,
        contract: Name,
    },
    WrongSender {
        message_type: Name,
        contract: Name,
        sender: Role,
    },
    ValidationDiffers {
        message_type: Name,
        sent: ValidationClass,
        expected: ValidationClass,
    },
    QueueDisabled {
        queue: Name,
    },
    DiskFull,
    DialogFailed,
    OutOfHops {
        service: Name,
    },
    ForwarderFull,
    ForwardingTimedOut {
        address: String,
    },
    /// The receiving node has no memory free to join a large body's pieces, or to validate it.
    NoRoomForPieces,
    Insecure {
        service: Name,
        why: Insecurity,
    },
    QueueFull {
        queue: Name,
    },
    Delayed {
        until: Timestamp,
    },
    /// `user` is the one that the dialog's opener has in the database.
    SendNotGranted {
        service: Name,
        database: Name,
        user: Option<Name>,
    },
    /// No route leads anywhere, and no member of the joined cluster has listed the service or the database.
    NoMemberHasIt {
        service: Name,
        broker: Option<BrokerGuid>,
    },
    /// `nodes` are the first of `count`.
    SeveralMembersHaveIt {
        service: Name,
        nodes: Vec<NodeName>,
        count: usize,
    },
    /// These members have copies of one database, each with its broker enabled.
    GuidShared {
        broker: BrokerGuid,
        nodes: Vec<NodeName>,
    },
    /// `node` is the one that the dialog comes from, if that is known.
    NodeNotGranted {
        service: Name,
        database: Name,
        node: Option<NodeName>,
    },
    /// A subscription has reached it.
    NotATopic {
        service: Name,
    },
}

impl HoldCause {
    /// For programs: it has no names in it, and stays the same from release to release.
    pub fn code(&self) -> &'static str {
        match self {
            Self::SenderDisabled { .. } => "sender_disabled",
            Self::NoRoute { .. } => "no_route",
            Self::RouteRequested { .. } => "route_requested",
            Self::Unreachable { .. } | Self::ForwardingTimedOut { .. } => "unreachable",
            Self::NotForwarded { .. } => "not_forwarded",
            Self::ServiceMissing { .. } => "service_missing",
            Self::BrokerMissing { .. } => "broker_missing",
            Self::TargetDisabled { .. } => "target_disabled",
            Self::ContractMissing { .. } => "contract_missing",
            Self::ContractNotAccepted { .. } => "contract_not_accepted",
            Self::TypeMissing { .. } => "message_type_missing",
            Self::TypeNotInContract { .. } | Self::WrongSender { .. } => "contract_differs",
            Self::ValidationDiffers { .. } => "validation_differs",
            Self::QueueDisabled { .. } => "queue_disabled",
            Self::QueueFull { .. } => "queue_full",
            Self::DiskFull => "disk_full",
            Self::DialogFailed => "dialog_failed",
            Self::OutOfHops { .. } => "routing_loop",
            Self::ForwarderFull | Self::NoRoomForPieces => "congested",
            Self::Insecure { .. } => "dialog_security",
            Self::Delayed { .. } => "delayed",
            Self::SendNotGranted { .. } | Self::NodeNotGranted { .. } => "send_not_granted",
            Self::NoMemberHasIt { broker: None, .. } => "service_missing",
            Self::NoMemberHasIt { .. } => "broker_missing",
            Self::GuidShared { .. } => "broker_ambiguous",
            Self::SeveralMembersHaveIt { .. } => "service_ambiguous",
            Self::NotATopic { .. } => "not_a_topic",
        }
    }

    /// The Error that SQL Server gives in place of holding, for databases that ask for its behaviour.
    pub(crate) fn as_mismatch(&self) -> Option<Fault> {
        let number = match self {
            Self::ServiceMissing { broker: Some(_), .. } => 8490,
            Self::ContractMissing { .. } => 8425,
            Self::ContractNotAccepted { .. } => 8408,
            Self::TypeMissing { .. } => 8428,
            Self::TypeNotInContract { .. } => 8498,
            Self::WrongSender { sender: Role::Initiator, .. } => 8457,
            Self::WrongSender { sender: Role::Target, .. } => 8437,
            Self::ValidationDiffers { .. } => 8430,
            _ => return None,
        };
        Some(Fault { code: -number, description: self.to_string() })
    }

    /// Takes out the names that a peer outside the cluster has not given itself.
    pub(crate) fn hide_names(&mut self) {
        if let Self::NoRoute { similar, .. }
        | Self::ServiceMissing { similar, .. }
        | Self::ContractMissing { similar, .. }
        | Self::TypeMissing { similar, .. } = self
        {
            *similar = None;
        }
        match self {
            Self::TargetDisabled { database: name }
            | Self::ContractMissing { database: name, .. }
            | Self::TypeMissing { database: name, .. }
            | Self::QueueDisabled { queue: name }
            | Self::QueueFull { queue: name } => *name = HIDDEN.into(),
            Self::Unreachable { address, .. } | Self::ForwardingTimedOut { address } => *address = HIDDEN.into(),
            _ => {}
        }
    }
}

impl fmt::Display for HoldCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = |is_far: &bool| if *is_far { "the far node" } else { "this node" };
        match self {
            Self::SenderDisabled { database } => {
                write!(f, "The broker of the sending database '{database}' is disabled.")
            }
            Self::NoRoute { service, database, .. } => {
                write!(f, "No route in the database '{database}' leads to the service '{service}'.")
            }
            Self::Unreachable { address, reason, is_far } => {
                let whence = if *is_far { " from a forwarder" } else { "" };
                write!(f, "The node at {address} cannot be reached{whence}: {reason}.")
            }
            Self::NotForwarded { service } => write!(
                f,
                "The far node's msdb routes the service '{service}' to another node, \
                 and it has no started endpoint with MESSAGE_FORWARDING = ENABLED."
            ),
            Self::OutOfHops { service } => {
                write!(f, "The msdb routes to the service '{service}' form a loop, or pass more than {MAX_HOPS} nodes.")
            }
            Self::ForwarderFull => f.write_str("A forwarder on the way is holding its MESSAGE_FORWARD_SIZE already."),
            Self::ForwardingTimedOut { address } => {
                write!(f, "A forwarder on the way has waited too long for the node at {address} to answer.")
            }
            Self::NoRoomForPieces => f.write_str("The receiving node is short of memory for large messages."),
            Self::Insecure { service, why } => write!(f, "The dialog with the service '{service}' waits: {why}."),
            Self::RouteRequested { service, database } => write!(
                f,
                "The database '{database}' has asked its configuration service for a route to the service '{service}', \
                 and waits for that dialog to end."
            ),
            Self::ServiceMissing { service, broker: Some(broker), .. } => {
                write!(f, "The database with the broker GUID {broker} has no service '{service}'.")
            }
            Self::ServiceMissing { service, is_far, .. } => {
                write!(f, "No database on {} has the service '{service}'.", place(is_far))
            }
            Self::BrokerMissing { service, broker, is_far } => {
                write!(
                    f,
                    "No database on {} has the broker GUID {broker}, given for the service '{service}'.",
                    place(is_far)
                )
            }
            Self::TargetDisabled { database } => {
                write!(f, "The broker of the receiving database '{database}' is disabled.")
            }
            Self::ContractMissing { contract, database, .. } => {
                write!(f, "The receiving database '{database}' has no contract '{contract}'.")
            }
            Self::ContractNotAccepted { contract, service } => {
                write!(f, "The target service '{service}' does not list the contract '{contract}'.")
            }
            Self::TypeMissing { message_type, database, .. } => {
                write!(f, "The receiving database '{database}' has no message type '{message_type}'.")
            }
            Self::TypeNotInContract { message_type, contract } => {
                write!(f, "The receiver's contract '{contract}' does not include the message type '{message_type}'.")
            }
            Self::WrongSender { message_type, contract, sender } => {
                write!(
                    f,
                    "The receiver's contract '{contract}' does not let the {sender} send the message type '{message_type}'."
                )
            }
            Self::ValidationDiffers { message_type, sent, expected } => {
                let (sent, expected) = (sent.name(), expected.name());
                write!(
                    f,
                    "The message type '{message_type}' has the validation {sent} here, but {expected} at the receiver."
                )
            }
            Self::QueueDisabled { queue } => write!(f, "The receiving queue '{queue}' is switched off."),
            Self::QueueFull { queue } => write!(f, "The receiving queue '{queue}' is full: it is at its MAX_MESSAGES."),
            Self::Delayed { until } => write!(f, "The next message of the dialog is delayed until {until}."),
            Self::SendNotGranted { service, database, user } => {
                let [service, grantee] = [service, user.as_deref().unwrap_or("public")].map(bracketed);
                write!(
                    f,
                    "Whoever began the dialog may not send to its target. In the receiving database '{database}', \
                     this lets it through: GRANT SEND ON SERVICE::{service} TO {grantee}"
                )
            }
            Self::NodeNotGranted { service, database, node: Some(node) } => {
                let [service, grantee] = [service, node.as_str()].map(bracketed);
                write!(
                    f,
                    "The target takes dialogs only from some nodes, and {node} is not one. In the receiving database '{database}', \
        this lets it through: GRANT SEND ON SERVICE::{service} TO NODE {grantee}"
                )
            }
            Self::NodeNotGranted { service, node: None, .. } => write!(
                f,
                "The service '{service}' takes dialogs only from some nodes, and this one is from a guest, or from behind a forwarder."
            ),
            Self::NoMemberHasIt { service, broker: None } => {
                write!(f, "No node of the cluster has the service '{service}'.")
            }
            Self::NoMemberHasIt { service, broker: Some(broker) } => {
                write!(f, "No node of the cluster has the broker GUID {broker}, given for the service '{service}'.")
            }
            Self::SeveralMembersHaveIt { service, nodes, count } => {
                let names = nodes.iter().map(NodeName::as_str).collect::<Vec<_>>().join(", ");
                write!(
                    f,
                    "{count} nodes of the cluster have the service '{service}': {names}. Choose one by a route with \
        ADDRESS = 'NODE://name', or by its broker GUID in BEGIN DIALOG."
                )
            }
            Self::GuidShared { broker, nodes } => {
                let names = nodes.iter().map(NodeName::as_str).collect::<Vec<_>>().join(", ");
                write!(
                    f,
                    "The nodes {names} have copies of one database, with the broker GUID {broker}. Give each copy its own by \
        ALTER DATABASE ... SET NEW_BROKER, or remove a node that is gone."
                )
            }
            Self::NotATopic { service } => {
                write!(f, "The service '{service}' is no topic, so it takes no subscription.")
            }
            Self::DiskFull => f.write_str("The receiving node's disk is nearly full."),
            Self::DialogFailed => {
                f.write_str("The conversation has failed. END CONVERSATION makes its messages dead letters.")
            }
        }?;
        if let Self::NoRoute { similar: Some(name), .. }
        | Self::ServiceMissing { similar: Some(name), .. }
        | Self::ContractMissing { similar: Some(name), .. }
        | Self::TypeMissing { similar: Some(name), .. } = self
        {
            write!(f, " The name '{name}' is there, but names must match byte for byte.")?;
        }
        if let Self::ServiceMissing { broker: None, is_far: false, .. } | Self::BrokerMissing { is_far: false, .. } =
            self
        {
            f.write_str(" If it is on another node, a route to it is missing.")?;
        }
        Ok(())
    }
}
