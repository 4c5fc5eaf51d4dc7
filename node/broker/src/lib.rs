//! Internal to Duologue: Service Broker's model, on top of the transaction kernel. It knows no SQL.
//!
//! Each module uses only those that are listed before it:
//! - `catalog` has the definitions, and `dialog` the rules of dialogs. Neither does any I/O.
//! - `topics` has the rules by which a topic serves its subscribers.
//! - `records` says where their state is in the store, and `subscriptions` whom a change to a table concerns.
//! - `cluster` knows the other members of a joined cluster, their services, and the way to each.
//! - `actors` make the decisions.
//! - `inspect` reads what the views show, and `transaction` is what a client may ask of the actors.
//! - `chores` are the transactions that the broker runs for itself, and `broker` starts and joins it all.
//!
//! # The life of one SEND
//! 1. [`Transaction::send`] asks the dialog's ConversationGroup for its lock, and puts the message and the next sequence
//!    number in its write set.
//! 2. [`Transaction::commit`] appends the write set to the log as one record, and tells the TransmissionQueue.
//! 3. That reads a run of the dialog's messages and hands it to the Router, which finds a Service here or a peer. A peer's
//!    own Router takes it from there.
//! 4. The Service checks contract, types and bodies, and passes what it admits to the receiving ConversationGroup.
//! 5. The group drops duplicates, refuses gaps, and enqueues the rest in one batch with its counter. It offers itself to
//!    its Queue, which picks a waiting reader.
//! 6. A receipt goes back. The TransmissionQueue deletes what it acknowledges, and holds the rest with the reason.

pub mod limits;

mod ids;

pub mod catalog;

mod dialog;

mod error;

mod topics;

mod records;

pub mod subscriptions;

mod cluster;

mod actors;

mod inspect;

mod transaction;

mod chores;

mod broker;

pub use actors::group::GroupLockReport;
pub use actors::queue::{ActivationTask, MonitorReport, MonitorState, QueueActivity};
pub use actors::router::{Destination, ForwardedMessage, Hop, Inquiry};
pub use actors::topic::{SubscriberReport, SubscriberState, TopicReport};
pub use actors::transmission::{HeldMessages, TransmissionHealth};
pub use broker::{Broker, Denial, DurabilityGate, OpenerRights, QueueHealth, Traffic, backup};
pub use catalog::{Catalog, RouteError};
pub use cluster::{Ailment, Cluster, ClusterError, Member, Places, Site};
pub use dialog::wire::MAX_HOPS;
pub use dialog::{
    Action, Cause, DialogPath, Encoding, Endpoint, Failure, Fault, HoldCause, Identity, Insecurity, Labels,
    MessageStatus, Opener, QueuedMessage, State, TraceParent, xml,
};
pub use duologue_transport::{
    ConnectionReport, EXPIRY_NOTICE, LinkError, ListenerStatus, Network, NodeName, PeerAddress, PeerReport,
};
pub use error::{Error, Result};
pub use ids::*;
pub use inspect::{Inspector, LetterCounts, OutgoingMessage, ParkedGroup, RestingGroup};
pub use records::{ActivationError, DeadLetter, LetterOrigin, Parking, Rest};
pub use transaction::{
    Body, ContractChange, DatabaseChange, Filter, LastingLocks, NewDialog, NewSubscription, Patience, Peeked,
    PriorityChange, Related, Savepoint, Transaction,
};
