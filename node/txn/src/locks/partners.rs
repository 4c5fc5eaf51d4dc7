//! Pairs of lock holders that act for one client.

use crate::ids::TransactionId;
use crate::random::HashMap;

/// Partners never block each other, and while either waits, so does the other.
#[derive(Default)]
pub(super) struct Partners(HashMap<TransactionId, TransactionId>);

impl Partners {
    pub fn of(&self, holder: TransactionId) -> Option<TransactionId> {
        self.0.get(&holder).copied()
    }

    /// Replaces the holder's partner.
    pub fn set(&mut self, holder: TransactionId, partner: Option<TransactionId>) {
        if let Some(old) = self.0.remove(&holder) {
            self.0.remove(&old);
        }
        if let Some(partner) = partner {
            self.0.extend([(holder, partner), (partner, holder)]);
        }
    }
}
