//! Limits how fast one machine can guess at one login's password.

use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::time::Duration;

use lru::LruCache;
use tokio::time::Instant;

const FREE_FAILURES: u32 = 10;
const INTERVAL: Duration = Duration::from_millis(250);
const FORGOTTEN_AFTER: Duration = Duration::from_secs(60);
/// An attempt whose turn is further off than this is refused unheard.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
const REMEMBERED: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

/// An address, and a login's name in folded form.
pub(super) type Guesser = (IpAddr, String);

struct Record {
    failures: u32,
    last_failure: Instant,
    next_turn: Instant,
}

pub(super) struct Throttle(LruCache<Guesser, Record>);

impl Default for Throttle {
    fn default() -> Self {
        Self(LruCache::sparse(REMEMBERED))
    }
}

impl Throttle {
    /// When an attempt may be judged. A right password waits too, or a quick answer would tell it from the wrong ones.
    pub fn turn(&mut self, guesser: &Guesser, now: Instant) -> Option<Instant> {
        self.0
            .get(guesser)
            .is_some_and(|record| now >= record.last_failure + FORGOTTEN_AFTER)
            .then(|| self.0.pop(guesser));
        let Some(record) = self.0.get_mut(guesser).filter(|record| record.failures >= FREE_FAILURES) else {
            return Some(now);
        };
        let turn = Some(record.next_turn.max(now)).filter(|turn| *turn <= now + LONGEST_WAIT)?;
        record.next_turn = turn + INTERVAL;
        Some(turn)
    }

    pub fn failed(&mut self, guesser: Guesser, now: Instant) {
        let record = self.0.get_or_insert_mut(guesser, || Record { failures: 0, last_failure: now, next_turn: now });
        (record.failures, record.last_failure) = (record.failures.saturating_add(1), now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guesser_is_slowed_until_it_stops_and_nobody_else_is() {
        let (mut throttle, now) = (Throttle::default(), Instant::now());
        let guesser = |last: u8, login: &str| (IpAddr::from([192, 0, 2, last]), login.to_owned());
        (0..FREE_FAILURES).for_each(|_| throttle.failed(guesser(1, "sa"), now));
        let turns: Vec<_> = (0..100).filter_map(|_| throttle.turn(&guesser(1, "sa"), now)).collect();
        assert_eq!((turns.len(), turns[4]), (21, now + Duration::from_secs(1)));
        assert_eq!([guesser(2, "sa"), guesser(1, "app")].map(|other| throttle.turn(&other, now)), [Some(now); 2]);
        let later = now + FORGOTTEN_AFTER;
        assert_eq!([(); 2].map(|()| throttle.turn(&guesser(1, "sa"), later)), [Some(later); 2]);
    }
}
