//! What a subscriber's database stores of a subscription besides its definition.

use std::time::Duration;

use duologue_txn::Timestamp;
use serde::{Deserialize, Serialize};

use crate::dialog::{Opener, Place};
use crate::ids::Handle;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_mins(10);

/// Its latest dialog.
#[derive(Serialize, Deserialize)]
pub(crate) struct SubscriptionDialog {
    pub handle: Handle,
    pub opener: Opener,
    pub begun: Timestamp,
    /// How far the subscription had got by then.
    pub begun_at: Option<Place>,
    /// How long after the one before it could be begun.
    pub pause: Duration,
}

impl SubscriptionDialog {
    /// How long after this one the next can be begun. That grows while they fail early with nothing delivered, as under a DENY.
    pub fn next_pause(&self, place: Option<Place>, now: Timestamp) -> Duration {
        let has_served = place != self.begun_at || now.since(self.begun) > 3 * LONGEST_PAUSE;
        if has_served { FIRST_PAUSE } else { (2 * self.pause).clamp(FIRST_PAUSE, LONGEST_PAUSE) }
    }
}
