//! The dialogs that wait for the same thing, of which one at a time, the probe, is tried for all.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;
use std::ops::Bound;
use std::time::Duration;

use duologue_txn::Serial;
use duologue_txn::random::HashMap;
use tokio::time::Instant;

pub(super) const FIRST_RETRY: Duration = Duration::from_millis(100);
pub(super) const SLOWEST_RETRY: Duration = Duration::from_secs(2);

/// A dialog's level and serial, which sort the most urgent and then the oldest first.
pub(super) type Precedence = (Reverse<u8>, Serial);

struct Hold {
    /// Never empty. A probe that is out is among them.
    dialogs: BTreeSet<Precedence>,
    last_probe: Precedence,
    since: Instant,
    pause: Duration,
    retry: Retry,
}

enum Retry {
    At(Slot),
    /// The answer `is_stale` if something may have been mended since the probe left.
    Probing {
        is_stale: bool,
    },
}

/// A time, and a number that keeps equal times apart.
type Slot = (Instant, u64);

/// `K` is what is waited for.
pub(super) struct Holds<K> {
    holds: HashMap<K, Hold>,
    due: BTreeMap<Slot, K>,
    slots: u64,
}

impl<K> Default for Holds<K> {
    fn default() -> Self {
        Self { holds: HashMap::default(), due: BTreeMap::new(), slots: 0 }
    }
}

impl<K: Clone + Eq + Hash> Holds<K> {
    /// For a dialog that has been refused, be it the probe or not. Gives the hold's own copy of the key, to share.
    pub fn join(&mut self, key: K, place: Precedence, now: Instant) -> K {
        let key = self.holds.get_key_value(&key).map(|(known, _)| known.clone()).unwrap_or(key);
        let hold = self.holds.entry(key.clone()).or_insert_with(|| Hold {
            dialogs: BTreeSet::new(),
            last_probe: place,
            since: now,
            pause: FIRST_RETRY,
            retry: Retry::Probing { is_stale: false },
        });
        hold.dialogs.insert(place);
        if let Retry::Probing { is_stale } = hold.retry
            && hold.last_probe == place
        {
            self.slots += 1;
            let slot = (if is_stale { now } else { now + hold.pause }, self.slots);
            (hold.retry, hold.pause) = (Retry::At(slot), SLOWEST_RETRY.min(hold.pause * 2));
            self.due.insert(slot, key.clone());
        }
        key
    }

    /// A probe that leaves ends its hold, since the cause may be gone. Gives the dialogs that this sets free. If they
    /// are more than `most`, the rest stay, and one of them is tried at once.
    pub fn leave(&mut self, key: &K, place: Precedence, most: usize) -> BTreeSet<Precedence> {
        let Some(hold) = self.holds.get_mut(key) else { return BTreeSet::new() };
        hold.dialogs.remove(&place);
        match hold.retry {
            Retry::Probing { .. } if hold.last_probe == place && hold.dialogs.len() > most => {
                self.slots += 1;
                (hold.retry, hold.pause) = (Retry::At((hold.since, self.slots)), FIRST_RETRY);
                self.due.insert((hold.since, self.slots), key.clone());
                return (0..most).filter_map(|_| hold.dialogs.pop_first()).collect();
            }
            Retry::Probing { .. } if hold.last_probe == place => {}
            Retry::At(slot) if hold.dialogs.is_empty() => drop(self.due.remove(&slot)),
            _ => return BTreeSet::new(),
        }
        self.holds.remove(key).map(|hold| hold.dialogs).unwrap_or_default()
    }

    pub fn has(&self, key: &K) -> bool {
        self.holds.contains_key(key)
    }

    /// How many of its level or a higher one a dialog would wait with. None if it is in the hold already.
    pub fn ahead_of(&self, key: &K, place @ (level, _): Precedence) -> usize {
        let Some(Hold { dialogs, .. }) = self.holds.get(key).filter(|hold| !hold.dialogs.contains(&place)) else {
            return 0;
        };
        let is_lowest = dialogs.last().is_some_and(|(lowest, _)| *lowest <= level);
        if is_lowest { dialogs.len() } else { dialogs.range(..=(level, Serial(u64::MAX))).count() }
    }

    pub fn len(&self) -> usize {
        self.holds.len()
    }

    pub fn is_empty(&self) -> bool {
        self.holds.is_empty()
    }

    pub fn next_retry(&self) -> Option<Instant> {
        self.due.first_key_value().map(|((due, _), _)| *due)
    }

    /// The probe of a hold that is due. Its dialogs take turns, so that none can block the others for good.
    pub fn next_probe(&mut self, now: Instant) -> Option<Serial> {
        let key = self.due.first_entry().filter(|first| first.key().0 <= now)?.remove();
        let hold = self.holds.get_mut(&key)?;
        let later = hold.dialogs.range((Bound::Excluded(hold.last_probe), Bound::Unbounded)).next();
        hold.last_probe = *later.or(hold.dialogs.first())?;
        hold.retry = Retry::Probing { is_stale: false };
        Some(hold.last_probe.1)
    }

    /// Makes the chosen holds due now, or as soon as their probes are back. The turns start again with the first dialog,
    /// so that those that a mending sets free go in order.
    pub fn hasten(&mut self, now: Instant, is_chosen: impl Fn(&K) -> bool) {
        let sooner = |((due, slot), key)| ((if is_chosen(&key) { now } else { due }, slot), key);
        self.due = std::mem::take(&mut self.due).into_iter().map(sooner).collect();
        for (_, hold) in self.holds.iter_mut().filter(|(key, _)| is_chosen(key)) {
            match &mut hold.retry {
                Retry::At((due, _)) => (*due, hold.last_probe) = (now, (Reverse(0), Serial(u64::MAX))),
                Retry::Probing { is_stale } => *is_stale = true,
            }
        }
    }

    #[cfg(test)]
    pub fn has_forgotten_all(&self) -> bool {
        self.holds.is_empty() && self.due.is_empty()
    }
}
