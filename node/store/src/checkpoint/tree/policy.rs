//! Which runs to merge. Each list has the oldest first.

use super::run::Run;

/// Fewer runs than this are left as they are.
const LEAST_RUNS: usize = 4;
/// While the store is busy, less than so many tables' worth is not reclaimed for its own sake.
const LEAST_HIDDEN_TABLES: u64 = 8;

#[derive(Clone, Copy, Default)]
pub(super) struct Weight {
    bytes: u64,
    hides: u64,
    has_deletions: bool,
}

impl Weight {
    pub fn of(run: &Run) -> Self {
        run.iter().map(|piece| &piece.table).fold(Self::default(), |sum, table| Self {
            bytes: sum.bytes + table.facts.bytes,
            hides: sum.hides + table.facts.hides,
            has_deletions: sum.has_deletions || table.deletions() > 0,
        })
    }
}

/// The oldest run that the newer ones together have caught up with. Each byte is thus written once for each doubling of
/// the tree, and the number of runs grows as slowly.
pub(super) fn first_of_tier(runs: &[Weight]) -> Option<usize> {
    let mut newer: u64 = runs.iter().map(|run| run.bytes).sum();
    let is_caught_up = |run: &Weight| {
        newer -= run.bytes;
        newer >= run.bytes
    };
    runs.get(..runs.len().checked_sub(1)?)?.iter().position(is_caught_up).filter(|_| runs.len() >= LEAST_RUNS)
}

pub(super) fn can_shrink(runs: &[Weight]) -> bool {
    runs.len() > 1 || runs.iter().any(|run| run.has_deletions)
}

fn totals(runs: &[Weight]) -> (u64, u64) {
    runs.iter().fold((0, 0), |(bytes, hidden), run| (bytes + run.bytes, hidden + run.hides))
}

pub(super) fn is_mostly_hidden(runs: &[Weight], table_bytes: u64) -> bool {
    let (bytes, hidden) = totals(runs);
    runs.len() > 1 && hidden >= (bytes / 2).max(LEAST_HIDDEN_TABLES * table_bytes)
}

/// For a store at rest. `pending` gives what the next checkpoint will hide.
pub(super) fn is_worth_reclaiming(runs: &[Weight], table_bytes: u64, pending: impl FnOnce() -> u64) -> bool {
    let (bytes, hidden) = totals(runs);
    bytes >= table_bytes && hidden + pending() >= (bytes / 4).max(table_bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_stay_few_and_each_byte_is_written_a_few_times() {
        let (mut runs, mut written) = (Vec::new(), 0);
        for _ in 0..4096 {
            runs.push(Weight { bytes: 1, ..Weight::default() });
            if let Some(first) = first_of_tier(&runs) {
                let bytes = totals(&runs.split_off(first)).0;
                runs.push(Weight { bytes, ..Weight::default() });
                written += bytes;
            }
            assert!(runs.len() <= 12);
        }
        assert!(written <= 7 * 4096, "{written}");
    }
}
