//! The demo's counts, while orders flow and at the end.

use std::collections::HashSet;

#[derive(Default)]
pub struct Progress {
    pub planned: i64,
    pub sent: i64,
    /// In Shop's transmission queue.
    pub held: i64,
    /// In Depot's queue.
    pub queued: i64,
    pub booked: i64,
}

impl Progress {
    pub fn of(planned: i64) -> Self {
        Self { planned, ..Self::default() }
    }

    /// Whether nothing more can arrive. It does not ask what was booked, so a loss ends in a count and not in a hang.
    pub fn is_drained(&self) -> bool {
        self.sent == self.planned && self.held == 0 && self.queued == 0
    }
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub sent: i64,
    pub received: i64,
    pub lost: i64,
    pub duplicated: i64,
    pub out_of_order: i64,
}

impl Tally {
    /// The numbers from 1 to `sent` were sent, in that order.
    pub fn count(sent: i64, arrivals: impl IntoIterator<Item = i64>) -> Self {
        let mut tally = Self { sent, ..Self::default() };
        let (mut seen, mut highest) = (HashSet::new(), 0);
        for number in arrivals {
            tally.received += 1;
            if !seen.insert(number) {
                tally.duplicated += 1;
            } else if number < highest {
                tally.out_of_order += 1;
            }
            highest = highest.max(number);
        }
        tally.lost = (1..=sent).map(|number| i64::from(!seen.contains(&number))).sum();
        tally
    }

    pub fn is_right(&self) -> bool {
        *self == Self { sent: self.sent, received: self.sent, ..Self::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_every_order_once_and_in_order_is_right() {
        assert!(Tally::count(3, [1, 2, 3]).is_right());
        for wrong in [&[1, 2][..], &[1, 2, 2], &[1, 3, 2], &[1, 2, 3, 4]] {
            assert!(!Tally::count(3, wrong.iter().copied()).is_right(), "{wrong:?}");
        }
        let expected = Tally { sent: 5, received: 4, lost: 2, duplicated: 1, out_of_order: 1 };
        assert_eq!(Tally::count(5, [1, 4, 2, 2]), expected);
    }
}
