//! What the TransmissionQueue actor tells of itself.

use std::hash::Hash;
use std::sync::Arc;

use duologue_governor::pause;
use duologue_txn::fatal::Result;
use duologue_txn::random::HashMap;

use super::TransmissionQueue;
use super::state::Held;
use crate::dialog::{Endpoint, HoldCause};

pub struct TransmissionHealth {
    pub messages: u64,
    /// Since the start of the node.
    pub messages_sent: u64,
    /// The oldest first.
    pub held: Vec<HeldMessages>,
}

impl TransmissionHealth {
    /// Adds up what is held for one service name and has the same `key`. Each sum has the cause of its oldest dialog.
    pub fn held_by<K: Eq + Hash>(self, key: impl Fn(&HoldCause) -> K) -> Vec<HeldMessages> {
        let (mut sums, mut places) = (Vec::<HeldMessages>::new(), HashMap::default());
        for held in self.held {
            pause();
            let place =
                *places.entry((held.oldest.identity.far_service.clone(), key(&held.cause))).or_insert(sums.len());
            match sums.get_mut(place) {
                Some(sum) => (sum.dialogs, sum.messages) = (sum.dialogs + held.dialogs, sum.messages + held.messages),
                None => sums.push(held),
            }
        }
        sums
    }
}

/// The messages to one far side that wait for the same cause.
pub struct HeldMessages {
    /// The oldest of their dialogs.
    pub oldest: Endpoint,
    pub cause: Arc<HoldCause>,
    pub dialogs: usize,
    pub messages: u64,
}

impl TransmissionQueue {
    pub(super) fn report(&self) -> Result<TransmissionHealth> {
        let mut held = Vec::new();
        for Held { oldest, cause, dialogs, messages } in self.transmissions.held() {
            pause();
            held.extend(self.endpoint(oldest)?.map(|oldest| HeldMessages { oldest, cause, dialogs, messages }));
        }
        held.sort_by_key(|held| held.oldest.identity.serial);
        Ok(TransmissionHealth { messages: self.transmissions.messages(), messages_sent: self.messages_sent, held })
    }
}
