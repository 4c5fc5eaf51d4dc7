//! The account of the disk's free space, and which commits it has room for.
//!
//! A commit is counted twice before it is let in: for the log, and for the checkpoint that will write it again. The
//! reserve is then left for draining, and its lower half for the compaction that turns deletions into free space.

/// A checkpoint's last table and its manifest, beyond the size of its entries.
pub(crate) const CHECKPOINT_OVERHEAD: u64 = 64 << 10;

/// What a commit is for, which decides how full a disk may be to take it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// The node's own small records, which follow from commits that were let in. It is never refused.
    #[default]
    Upkeep,
    /// It takes data out, so it may use all of the reserve.
    Relief,
    /// It may make what is stored larger, and may use the first quarter of the reserve.
    Change,
    NewData,
}

/// What a commit takes of the disk.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub(crate) log: u64,
    pub(crate) checkpoint: u64,
}

impl Cost {
    pub fn of_values(bytes: usize) -> Self {
        Self { log: bytes as u64, checkpoint: bytes as u64 }
    }

    /// Of moving values of this size to other keys, which the log does not repeat.
    pub fn of_transfer(bytes: usize) -> Self {
        Self { log: 0, checkpoint: bytes as u64 }
    }

    pub(crate) fn total(self) -> u64 {
        self.log + self.checkpoint
    }
}

pub(crate) struct Space {
    reserve: u64,
    /// As last measured.
    free: u64,
    /// The bytes that had reached the log's files by then, and those that have been committed by now.
    measured_log: u64,
    pub logged: u64,
    /// What the changes in memory will take in the engine.
    pub owed: u64,
    /// Relief waits for a reclaim before it takes the room below this.
    floor: u64,
    /// On a leader, the room that a majority of its set has, and what had been logged when that was heard.
    majority: Option<(u64, u64)>,
}

impl Space {
    pub fn new(reserve: u64, free: u64) -> Self {
        Self { reserve, free, measured_log: 0, logged: 0, owed: 0, floor: reserve / 2, majority: None }
    }

    /// `synced` is what had been written of [`Self::logged`] before the measurement.
    pub fn measured(&mut self, free: u64, synced: u64) {
        (self.free, self.measured_log) = (free, synced);
        self.floor = self.floor.max(self.room().min(self.reserve) / 2);
    }

    /// All that could be reclaimed has been. If that has not helped, relief must be able to go on all the same.
    pub fn reclaimed(&mut self) {
        self.floor = self.room().min(self.reserve) / 2;
    }

    /// What a checkpoint can use.
    pub fn unlogged(&self) -> u64 {
        self.free.saturating_sub(self.logged - self.measured_log)
    }

    /// What is free and promised to nothing.
    pub fn room(&self) -> u64 {
        self.unlogged().saturating_sub(self.owed)
    }

    /// What is left above the reserve, which is less than nothing on a disk that is nearly full.
    pub fn spare(&self) -> i64 {
        self.room().min(i64::MAX as u64).cast_signed().saturating_sub_unsigned(self.reserve)
    }

    pub fn share(&mut self, spare_of_majority: Option<i64>) {
        self.majority = spare_of_majority.map(|spare| (self.reserve.saturating_add_signed(spare), self.logged));
    }

    fn room_to_grow(&self) -> u64 {
        self.majority.map_or(u64::MAX, |(room, logged)| room.saturating_sub(self.logged - logged)).min(self.room())
    }

    pub fn is_nearly_full(&self) -> bool {
        self.room_to_grow() < self.reserve
    }

    /// `log_room` is what the log's files have left, which needs no free space.
    pub fn admits(&self, need: Need, cost: Cost, log_room: u64) -> bool {
        let fits_above = |kept: u64| self.room_to_grow() >= kept + cost.total();
        match need {
            Need::Upkeep => true,
            // A disk that others have filled to the last byte can still be drained for as long as the log's files last.
            Need::Relief => cost.total() <= self.room() || cost.total() <= log_room / 2,
            Need::Change => fits_above(self.reserve / 4 * 3),
            Need::NewData => fits_above(self.reserve),
        }
    }

    /// Whether relief of this cost would take the room that compaction needs.
    pub fn calls_for_reclaim(&self, cost: Cost) -> bool {
        self.floor > 0 && self.room() < self.floor + cost.total()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const COST: Cost = Cost { log: 10, checkpoint: 10 };

    #[test]
    fn each_need_is_refused_in_its_turn_as_the_disk_fills() {
        let admitted =
            |free| [Need::NewData, Need::Change, Need::Relief].map(|need| Space::new(400, free).admits(need, COST, 0));
        assert_eq!(admitted(420), [true, true, true]);
        assert_eq!(admitted(419), [false, true, true]);
        assert_eq!(admitted(319), [false, false, true]);
        assert_eq!(admitted(19), [false, false, false]);
        assert!(Space::new(400, 0).admits(Need::Relief, COST, 40));
    }

    #[test]
    fn a_leader_takes_no_new_data_unless_a_majority_has_room() {
        let mut space = Space::new(400, 10_000);
        space.share(Some(30));
        assert!(space.admits(Need::NewData, COST, 0));
        space.logged += 11;
        assert_eq!([Need::NewData, Need::Relief].map(|need| space.admits(need, COST, 0)), [false, true]);
    }

    #[test]
    fn what_is_not_yet_written_counts_as_taken() {
        let mut space = Space::new(400, 1000);
        (space.logged, space.owed) = (300, 250);
        assert_eq!(space.room(), 450);
        space.measured(900, 100);
        assert_eq!(space.room(), 450);
    }

    #[test]
    fn relief_waits_for_one_reclaim_each_time_that_it_has_used_half_of_the_room() {
        let mut space = Space::new(400, 1000);
        space.measured(100, 0);
        assert!(space.calls_for_reclaim(COST));
        space.reclaimed();
        assert!(!space.calls_for_reclaim(COST));
        space.measured(69, 0);
        assert!(space.calls_for_reclaim(COST));
    }
}
