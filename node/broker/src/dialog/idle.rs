//! When a service's idle timeout ends an endpoint.

use std::time::Duration;

use duologue_txn::Timestamp;

use super::{Endpoint, Far, Lane};

const SOONEST_RECHECK: Duration = Duration::from_secs(1);
const LATEST_RECHECK: Duration = Duration::from_secs(600);

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Idleness {
    /// Only a statement can make it idle, and its group hears of that.
    Spared,
    CheckAt(Timestamp),
    Expired,
}

impl Endpoint {
    /// `is_busy` if it is locked or has messages to transmit. Nothing tells of the end of that, so it is looked at again,
    /// ever less often. The time before `awake_since`, when the node may have been down, does not count.
    pub(crate) fn idleness(
        &self,
        timeout: Duration,
        awake_since: Timestamp,
        is_busy: bool,
        now: Timestamp,
    ) -> Idleness {
        let has_only_end_dialog = self.inbound.far == Far::Ended && self.unread(Lane::Sequenced).count() == 1;
        if self.is_ended() || self.timer().is_some() || self.counted_messages() > i64::from(has_only_end_dialog) {
            return Idleness::Spared;
        }
        let due = self.outbound.touched.max(self.inbound.touched).max(awake_since).plus(timeout);
        if now < due {
            Idleness::CheckAt(due)
        } else if is_busy {
            Idleness::CheckAt(now.plus((now.since(due) / 4).clamp(SOONEST_RECHECK, LATEST_RECHECK)))
        } else {
            Idleness::Expired
        }
    }
}
