//! How many messages wait for each cause. It is kept up to date, so that asking costs nothing.

use std::collections::BTreeSet;
use std::sync::Arc;

use duologue_txn::random::HashMap;
use duologue_txn::{Serial, Timestamp};

use super::FarSide;
use crate::dialog::HoldCause;

#[derive(Default)]
pub(crate) struct Count {
    /// Never empty.
    pub dialogs: BTreeSet<Serial>,
    pub messages: u64,
}

#[derive(Default)]
pub(super) struct Census(HashMap<(Arc<FarSide>, HoldCause), Count>);

impl Census {
    pub fn enter(&mut self, far_side: &Arc<FarSide>, cause: &HoldCause, serial: Serial, messages: u64) {
        let count = self.0.entry(key(far_side, cause)).or_default();
        assert!(count.dialogs.insert(serial), "a dialog is counted once");
        count.messages += messages;
    }

    pub fn leave(&mut self, far_side: &Arc<FarSide>, cause: &HoldCause, serial: Serial, messages: u64) {
        let key = key(far_side, cause);
        let count = self.0.get_mut(&key).expect("a dialog leaves only what it has entered");
        assert!(count.dialogs.remove(&serial), "a dialog leaves only what it has entered");
        count.messages = count.messages.checked_sub(messages).expect("it takes along the messages that it brought");
        if count.dialogs.is_empty() {
            self.0.remove(&key);
        }
    }

    pub fn counts(&self) -> impl Iterator<Item = (&(Arc<FarSide>, HoldCause), &Count)> {
        self.0.iter()
    }
}

/// Delays count as one cause, whenever they end.
fn key(far_side: &Arc<FarSide>, cause: &HoldCause) -> (Arc<FarSide>, HoldCause) {
    let cause = if let HoldCause::Delayed { .. } = cause { &HoldCause::Delayed { until: Timestamp(0) } } else { cause };
    (far_side.clone(), cause.clone())
}
