//! Regular expressions over any kind of item: characters for a pattern, and elements for a content model.
//!
//! A particle maps the set of positions where it may start to the set where it may end. So nothing backtracks, and a
//! count such as `maxOccurs` is never unrolled.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Budget, Checked};

pub const UNBOUNDED: u64 = u64::MAX;

pub struct Particle<L> {
    pub term: Term<L>,
    pub min: u64,
    pub max: u64,
}

pub enum Term<L> {
    Leaf(L),
    Sequence(Vec<Arc<Particle<L>>>),
    Choice(Vec<Arc<Particle<L>>>),
    /// Each at most once, in any order.
    All(Vec<Arc<Particle<L>>>),
}

impl<L> Particle<L> {
    pub fn once(term: Term<L>) -> Arc<Self> {
        Arc::new(Self { term, min: 1, max: 1 })
    }

    /// Whether this matches all of `length` items. `accepts` is asked whether a leaf takes the item at a position,
    /// for just those leaves that could come there. The position may be `length`, where it must say no.
    pub fn matches<'p>(
        &'p self,
        length: usize,
        budget: &mut Budget,
        accepts: impl FnMut(&'p L, usize) -> bool,
    ) -> Checked<bool> {
        Ok(Matcher { budget, accepts }.particle(self, vec![0])?.last() == Some(&length))
    }
}

/// Ascending, without repeats.
type Positions = Vec<usize>;

struct Matcher<'b, F> {
    budget: &'b mut Budget,
    accepts: F,
}

impl<F> Matcher<'_, F> {
    fn particle<'p, L>(&mut self, particle: &'p Particle<L>, mut starts: Positions) -> Checked<Positions>
    where
        F: FnMut(&'p L, usize) -> bool,
    {
        for _ in 0..particle.min {
            let ends = self.term(&particle.term, &starts)?;
            if ends == starts {
                return Ok(ends);
            }
            starts = ends;
        }
        if particle.min == particle.max {
            return Ok(starts);
        }
        // To reach a position again, with fewer rounds left, gains nothing.
        let mut reached: BTreeSet<_> = starts.iter().copied().collect();
        for _ in particle.min..particle.max {
            starts = self.term(&particle.term, &starts)?;
            starts.retain(|&end| reached.insert(end));
            if starts.is_empty() {
                break;
            }
        }
        Ok(reached.into_iter().collect())
    }

    fn term<'p, L>(&mut self, term: &'p Term<L>, starts: &[usize]) -> Checked<Positions>
    where
        F: FnMut(&'p L, usize) -> bool,
    {
        self.budget.spend(1 + starts.len())?;
        let mut ends = Positions::new();
        match term {
            _ if starts.is_empty() => {}
            Term::Leaf(leaf) => ends.extend(starts.iter().filter(|&&at| (self.accepts)(leaf, at)).map(|at| at + 1)),
            Term::Sequence(parts) => {
                return parts.iter().try_fold(starts.to_vec(), |starts, part| self.particle(part, starts));
            }
            Term::Choice(parts) => {
                for part in parts {
                    ends.extend(self.particle(part, starts.to_vec())?);
                }
            }
            Term::All(parts) => {
                for &start in starts {
                    ends.extend(self.all(parts, start)?);
                }
            }
        }
        ends.sort_unstable();
        ends.dedup();
        Ok(ends)
    }

    fn all<'p, L>(&mut self, parts: &'p [Arc<Particle<L>>], mut at: usize) -> Checked<Option<usize>>
    where
        F: FnMut(&'p L, usize) -> bool,
    {
        let mut unused: Vec<_> = parts.iter().collect();
        let mut next = 0;
        while let Some(&part) = unused.get(next) {
            match self.term(&part.term, &[at])?.last() {
                Some(&end) => {
                    unused.remove(next);
                    (at, next) = (end, 0);
                }
                None => next += 1,
            }
        }
        Ok(unused.iter().all(|part| part.min == 0).then_some(at))
    }
}
