//! Where the broker's state is in the store, and how it is read. Nothing here knows of actors or transactions.

mod endpoints;
mod histories;
pub(crate) mod keys;
mod letters;
mod queues;
mod salvage;
mod state;
#[cfg(test)]
pub(crate) mod testing;

pub(crate) use endpoints::{Attention, IdentityCache, StoredEndpoint};
pub(crate) use histories::{Greeted, Histories, acquaintance, end_life, is_remembered};
pub(crate) use letters::Dropped;
pub use letters::{DeadLetter, LetterOrigin};
pub use queues::{ActivationError, Parking};
pub(crate) use salvage::Salvage;
pub(crate) use state::StoredState;
