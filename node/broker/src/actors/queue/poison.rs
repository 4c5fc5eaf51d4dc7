//! What becomes of a message whose readers keep rolling back: its queue is switched off, or its group rests or is parked.

use std::sync::Arc;
use std::time::Duration;

use duologue_store::Batch;
use duologue_txn::fatal::Result;
use duologue_txn::random::HashMap;
use duologue_txn::record::{self, Source};
use duologue_txn::{FIRST_USER_ID, Timestamp};
use smallvec::SmallVec;

use crate::actors::QueueKey;
use crate::catalog::QueueOptions;
use crate::ids::{GroupId, Handle, ServiceId};
use crate::records::{Parking, Rest, keys};

/// Counts of groups that have gone are dropped when there are this many, and each time that their number has doubled.
const COUNTS_KEPT: usize = 4096;

/// Those that a transaction has received from.
pub(crate) type Groups = SmallVec<[(GroupId, ServiceId); 1]>;

/// What is known of a transaction that received from a queue and rolled back.
pub(crate) struct FailedReceive {
    /// The first message that it received.
    pub handle: Handle,
    pub sequence: i64,
    pub groups: Groups,
    /// How long its reader has asked that they rest.
    pub retry_after: Option<Duration>,
    pub last_error: Option<Arc<str>>,
}

/// Counts the rollbacks in a row of one queue.
pub(super) struct Poison {
    queue: QueueKey,
    of_queue: u32,
    of_groups: HashMap<GroupId, u32>,
}

pub(super) enum Remedy {
    None,
    SwitchOff,
    /// The batch stores their records.
    SetAside {
        batch: Box<Batch>,
        parked: Vec<Parked>,
        resting: Vec<(GroupId, ServiceId, Timestamp)>,
    },
}

pub(super) struct Parked {
    pub group: GroupId,
    pub service: ServiceId,
    pub parking: Parking,
    /// Otherwise a reader that named the parked group has failed again.
    pub is_new: bool,
}

impl Poison {
    pub fn new(queue: QueueKey) -> Self {
        Self { queue, of_queue: 0, of_groups: HashMap::default() }
    }

    /// A transaction that received from these groups has committed.
    pub fn committed(&mut self, groups: &[(GroupId, ServiceId)]) {
        self.start_again();
        groups.iter().for_each(|(group, _)| self.forgive(*group));
    }

    /// For the count of the queue as a whole.
    pub fn start_again(&mut self) {
        self.of_queue = 0;
    }

    pub fn forgive(&mut self, group: GroupId) {
        self.of_groups.remove(&group);
    }

    pub fn forget_groups_unless(&mut self, is_on_offer: impl Fn(GroupId) -> bool) {
        if self.of_groups.len() >= COUNTS_KEPT && self.of_groups.len().is_power_of_two() {
            self.of_groups.retain(|group, _| is_on_offer(*group));
        }
    }

    /// `stored` has the records of the groups that are parked.
    pub fn rolled_back(
        &mut self,
        failed: &FailedReceive,
        options: &QueueOptions,
        stored: &impl Source,
        now: Timestamp,
    ) -> Result<Remedy> {
        // A built-in queue cannot be altered, so nobody could switch it on again.
        if self.queue.1.0 < FIRST_USER_ID {
            return Ok(Remedy::None);
        }
        if options.parks() || failed.retry_after.is_some() {
            return self.count_for_groups(failed, options, stored, now);
        }
        if !options.handles_poison {
            return Ok(Remedy::None);
        }
        self.of_queue += 1;
        Ok(if self.of_queue < options.max_attempts { Remedy::None } else { Remedy::SwitchOff })
    }

    fn count_for_groups(
        &mut self,
        failed: &FailedReceive,
        options: &QueueOptions,
        stored: &impl Source,
        now: Timestamp,
    ) -> Result<Remedy> {
        let (mut batch, mut parked, mut resting) = (Batch::new(), Vec::new(), Vec::new());
        for &(group, service) in &failed.groups {
            let key = keys::parked(self.queue.0, service, group);
            let (earlier, counted) = (stored.record::<Parking>(&key)?, self.of_groups.remove(&group).unwrap_or(0));
            let rest_key = keys::resting(self.queue.0, service, group);
            let rest: Option<Rest> = stored.record(&rest_key)?;
            let counted = counted.max(rest.as_ref().map_or(0, |rest| rest.attempts));
            let attempts = earlier.as_ref().map_or(counted, |earlier| earlier.attempts).saturating_add(1);
            let last_error = failed.last_error.clone().or_else(|| rest.as_ref()?.last_error.clone());
            if earlier.is_none() && (attempts < options.max_attempts || !options.parks()) {
                match failed
                    .retry_after
                    .or(options.on_poison.backoff().map(|backoff| backoff.after(attempts)))
                    .map(|pause| now.plus(pause))
                {
                    Some(until) => {
                        batch.put(rest_key, record::encode(&Rest { attempts, last_error, until }));
                        resting.push((group, service, until));
                    }
                    None => _ = self.of_groups.insert(group, attempts),
                }
                continue;
            }
            rest.inspect(|_| batch.delete(rest_key));
            let (is_new, since) = (earlier.is_none(), earlier.as_ref().map_or(now, |earlier| earlier.since));
            let parking = Parking { attempts, last_error: last_error.or_else(|| earlier?.last_error), since };
            batch.put(key, record::encode(&parking));
            parked.push(Parked { group, service, parking, is_new });
        }
        Ok(if batch.is_empty() { Remedy::None } else { Remedy::SetAside { batch: Box::new(batch), parked, resting } })
    }
}

#[cfg(test)]
mod tests;
