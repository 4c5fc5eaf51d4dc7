//! Dialogs: their endpoints, their messages, and what the two ends tell each other. Nothing here does any I/O.

mod action;
mod arrival;
mod bundle;
mod endpoint;
mod failure;
mod fault;
pub(crate) mod history;
mod hold;
mod idle;
mod labels;
mod message;
mod path;
mod protocol;
mod put_back;
pub(crate) mod seal;
pub(crate) mod security;
#[cfg(test)]
pub(crate) mod testing;
pub(crate) mod wire;
pub mod xml;

pub use action::Action;
pub(crate) use action::NotAllowed;
pub(crate) use arrival::{Admitted, AdmittedMessage, Refusal, Room};
pub(crate) use bundle::{Bodies, Bundler, Shape};
pub(crate) use endpoint::{Alarm, Dispatch, Duty, Ending, Far, Farewell, Fate, Inbound, Opening, Outbound};
pub use endpoint::{Endpoint, Identity, State};
pub use failure::{Cause, Failure};
pub use fault::Fault;
pub use hold::HoldCause;
pub(crate) use idle::Idleness;
pub use labels::{Labels, TraceParent};
pub(crate) use labels::{NO_LABELS, Place, Position};
pub use message::{Encoding, MessageStatus, QueuedMessage};
pub(crate) use message::{InboxHeader, Lane, Marks, OutboxHeader, Rank};
pub use path::DialogPath;
pub(crate) use protocol::{Envelope, Message, MessageKind, Postscript, Preface, Receipt, Run, Stamps, Taken, Verdict};
pub use security::{Insecurity, Opener};
