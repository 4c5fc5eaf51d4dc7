//! Where the broker's state is in the store, and how it is read. Nothing here knows of actors or transactions.

mod cache;
mod endpoints;
mod histories;
pub(crate) mod keys;
mod letters;
mod outbox;
mod queues;
mod salvage;
pub(crate) mod shelf;
mod state;
mod subscriptions;
#[cfg(test)]
pub(crate) mod testing;
pub(crate) mod topics;

pub(crate) use cache::EndpointCache;
pub(crate) use endpoints::{Attention, NextBundle, StoredEndpoint, founder, members};
pub(crate) use histories::{Greeted, Histories, acquaintance, end_life, is_remembered};
pub(crate) use letters::Dropped;
pub use letters::{DeadLetter, LetterOrigin};
pub(crate) use outbox::{Entry, Outbox};
pub use queues::{ActivationError, Parking, Rest};
pub(crate) use salvage::Salvage;
pub(crate) use state::StoredState;
pub(crate) use subscriptions::SubscriptionDialog;
