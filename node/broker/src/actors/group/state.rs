//! Who holds a conversation group, who waits for it, and what it offers to its queue.

use std::collections::{BTreeSet, VecDeque};

use duologue_txn::TransactionId;
use duologue_txn::random::HashMap;
use smallvec::SmallVec;

use crate::dialog::Rank;
use crate::ids::Handle;
use crate::records::shelf::Shelving;

pub(crate) type Handles = SmallVec<[Handle; 1]>;

/// A group with unread messages, as its queue sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Offer {
    pub rank: Rank,
    /// While there is one, nobody else may read the group.
    pub holder: Option<TransactionId>,
    /// It is on the shelf under this rank, so the queue may forget it.
    pub is_shelved: bool,
}

/// What the queue has yet to be told.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct News {
    pub offer: Option<Offer>,
    /// A conversation that had nothing to read now has.
    pub has_grown: bool,
}

/// `W` is whatever the shell needs to answer a waiter.
pub(super) struct Group<W> {
    /// With the number of its guards. A transaction gets one for each grant, as it may have stopped listening for any.
    holder: Option<(TransactionId, u32)>,
    waiters: VecDeque<(TransactionId, W)>,
    /// The conversations with messages that the holder has not taken.
    unread: HashMap<Handle, Rank>,
    reading_order: BTreeSet<(Rank, Handle)>,
    pub shelved: HashMap<Handle, Shelving>,
    published: Option<Offer>,
    /// The queue may have an offer that this actor did not make.
    is_in_doubt: bool,
    has_grown: bool,
}

impl<W> Default for Group<W> {
    fn default() -> Self {
        Self {
            holder: None,
            waiters: VecDeque::new(),
            unread: HashMap::default(),
            reading_order: BTreeSet::new(),
            shelved: HashMap::default(),
            published: None,
            is_in_doubt: false,
            has_grown: false,
        }
    }
}

impl<W> Group<W> {
    pub fn holder(&self) -> Option<TransactionId> {
        self.holder.map(|(holder, _)| holder)
    }

    /// Gives the holder if it is another transaction.
    pub fn try_lock(&mut self, transaction: TransactionId) -> Result<(), TransactionId> {
        let (holder, guards) = self.holder.get_or_insert((transaction, 0));
        if *holder != transaction {
            return Err(*holder);
        }
        *guards += 1;
        Ok(())
    }

    pub fn wait(&mut self, transaction: TransactionId, waiter: W) {
        self.waiters.push_back((transaction, waiter));
    }

    pub fn retain_waiters(&mut self, mut keep: impl FnMut(&W) -> bool) {
        self.waiters.retain(|(_, waiter)| keep(waiter));
    }

    pub fn dismiss_waiters(&mut self, is_meant: impl Fn(&W) -> bool) -> Vec<W> {
        let (dismissed, kept): (VecDeque<_>, _) = self.waiters.drain(..).partition(|(_, waiter)| is_meant(waiter));
        self.waiters = kept;
        dismissed.into_iter().map(|(_, waiter)| waiter).collect()
    }

    pub fn waiters(&self) -> impl Iterator<Item = &W> {
        self.waiters.iter().map(|(_, waiter)| waiter)
    }

    /// Takes back one guard. True if it was the holder's last.
    pub fn release(&mut self, transaction: TransactionId) -> bool {
        let (holder, guards) = self.holder.expect("a guard exists only while its group is locked");
        assert_eq!(holder, transaction, "only the holder has guards");
        self.holder = (guards > 1).then_some((holder, guards - 1));
        self.holder.is_none()
    }

    /// Passes a free lock to the transaction that has waited longest. It goes before any reader.
    pub fn pass_on(&mut self) -> Option<W> {
        if self.holder.is_some() {
            return None;
        }
        let (transaction, waiter) = self.waiters.pop_front()?;
        self.holder = Some((transaction, 1));
        Some(waiter)
    }

    /// Locks the group for a reader that the queue has sent, unless things have changed since the offer. The queue has
    /// forgotten the offer either way.
    pub fn claim(&mut self, transaction: TransactionId, conversation: Option<Handle>) -> bool {
        self.forget_published();
        self.has_unread(conversation) && self.try_lock(transaction).is_ok()
    }

    /// How many conversations have messages to read.
    pub fn unread(&self) -> usize {
        self.unread.len()
    }

    pub fn has_unread(&self, conversation: Option<Handle>) -> bool {
        conversation.map_or(!self.unread.is_empty(), |handle| self.unread.contains_key(&handle))
    }

    /// The conversation that gives the group its rank.
    pub fn first(&self) -> Option<(Rank, Handle)> {
        self.reading_order.first().copied()
    }

    /// The first conversations to read, in order.
    pub fn conversations(&self, limit: usize) -> Handles {
        self.reading_order.iter().take(limit).map(|(_, handle)| *handle).collect()
    }

    pub fn set_unread(&mut self, handle: Handle, rank: Option<Rank>) {
        let old = match rank {
            Some(rank) => self.unread.insert(handle, rank),
            None => self.unread.remove(&handle),
        };
        if old != rank {
            assert!(
                old.is_none_or(|old| self.reading_order.remove(&(old, handle))),
                "every unread conversation is ranked"
            );
            rank.map(|rank| self.reading_order.insert((rank, handle)));
            self.has_grown |= old.is_none();
        }
    }

    pub fn forget_published(&mut self) {
        self.published = None;
    }

    pub fn doubt_published(&mut self) {
        self.is_in_doubt = true;
    }

    pub fn news(&mut self) -> Option<News> {
        let offer = self.first().map(|(rank, handle)| {
            let is_shelved = self.shelved.get(&handle).is_some_and(|shelving| shelving.rank == rank);
            Offer { rank, holder: self.holder(), is_shelved }
        });
        let has_grown = std::mem::take(&mut self.has_grown) && offer.is_some();
        let has_changed =
            (std::mem::replace(&mut self.published, offer) != offer) | std::mem::take(&mut self.is_in_doubt);
        (has_changed || has_grown).then_some(News { offer, has_grown })
    }
}

#[cfg(test)]
mod tests;
