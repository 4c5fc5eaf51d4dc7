//! Which group is next, and which waiting reader gets it.
//!
//! At rest, no waiting reader may read any of the groups on offer.
//!
//! Only the head of a long line is here. The other groups are on the [shelf](crate::records::shelf), from the *horizon*
//! on, and are called up before any group behind that is served.

use std::collections::BTreeSet;

use duologue_txn::TransactionId;
use duologue_txn::random::HashMap;
use uuid::Uuid;

use super::monitor::Backlog;
use crate::actors::group::{News, Offer};
use crate::catalog::ReaderOrder;
use crate::dialog::Rank;
use crate::ids::{GroupId, Handle, ServiceId};
use crate::records::shelf::Place;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wanted {
    Any,
    Group(GroupId),
    Conversation(GroupId, Handle),
}

impl Wanted {
    pub fn group(self) -> Option<GroupId> {
        match self {
            Self::Any => None,
            Self::Group(group) | Self::Conversation(group, _) => Some(group),
        }
    }

    pub fn conversation(self) -> Option<Handle> {
        match self {
            Self::Conversation(_, handle) => Some(handle),
            _ => None,
        }
    }
}

/// `R` is whatever the shell needs to answer it.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Reader<R> {
    pub transaction: TransactionId,
    pub wanted: Wanted,
    pub waits: bool,
    pub reply: R,
    /// Rises with arrival. A reader that a group sends back keeps its place.
    arrival: u64,
    /// Its group is on offer, but has nothing for its conversation.
    found_nothing: bool,
}

impl<R> Reader<R> {
    pub fn new(transaction: TransactionId, wanted: Wanted, waits: bool, reply: R) -> Self {
        Self { transaction, wanted, waits, reply, arrival: 0, found_nothing: false }
    }

    fn place(&self) -> LinePosition {
        (self.wanted.group(), self.arrival, self.transaction)
    }
}

type LinePosition = (Option<GroupId>, u64, TransactionId);

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Decision<R> {
    /// The group is off offer until it says otherwise.
    Send(Reader<R>, GroupId),
    Nothing(Reader<R>),
}

pub(super) struct Line<R> {
    offers: HashMap<GroupId, (Offer, ServiceId)>,
    /// The free groups first, then each holder's; in each part the best first. Parked ones are left out.
    ranking: BTreeSet<(Option<TransactionId>, Rank, GroupId)>,
    /// How many of those are free.
    free: usize,
    /// Every group that comes before it is known here. `None` if all are.
    pub horizon: Option<Place>,
    readers: HashMap<TransactionId, Reader<R>>,
    /// Those who want any group first, then each group's own; in each part the oldest first.
    places: BTreeSet<LinePosition>,
    arrivals: u64,
    /// Only a reader that names one of them gets it.
    parked: HashMap<GroupId, ServiceId>,
    pub reader_order: ReaderOrder,
}

impl<R> Default for Line<R> {
    fn default() -> Self {
        Self {
            offers: HashMap::default(),
            free: 0,
            horizon: None,
            ranking: BTreeSet::new(),
            readers: HashMap::default(),
            places: BTreeSet::new(),
            arrivals: 0,
            parked: HashMap::default(),
            reader_order: ReaderOrder::default(),
        }
    }
}

impl<R> Line<R> {
    /// `None` if the reader is left waiting.
    pub fn arrive(&mut self, mut reader: Reader<R>) -> Option<Decision<R>> {
        self.arrivals += 1;
        reader.arrival = self.arrivals;
        self.serve(reader)
    }

    /// For a reader whose group would not take it.
    pub fn come_back(&mut self, mut reader: Reader<R>, found_nothing: bool) -> Option<Decision<R>> {
        reader.found_nothing = found_nothing;
        self.serve(reader)
    }

    pub fn leave(&mut self, transaction: TransactionId) -> Option<Reader<R>> {
        let reader = self.readers.remove(&transaction)?;
        assert!(self.places.remove(&reader.place()), "a waiting reader has a place in the line");
        Some(reader)
    }

    /// Sends away the readers that named `group`, or all of them.
    pub fn dismiss(&mut self, group: Option<GroupId>) -> Vec<Reader<R>> {
        let dismissed: Vec<_> = match group {
            Some(_) => self.naming(group).collect(),
            None => self.readers.keys().copied().collect(),
        };
        dismissed.into_iter().filter_map(|transaction| self.leave(transaction)).collect()
    }

    /// Gives a group on offer to the first in turn of the readers that may read it.
    pub fn hear(&mut self, group: GroupId, service: ServiceId, news: News) -> Option<Decision<R>> {
        self.withdraw(group);
        let offer = news.offer?;
        if news.has_grown {
            for transaction in self.naming(Some(group)).collect::<Vec<_>>() {
                self.readers.entry(transaction).and_modify(|reader| reader.found_nothing = false);
            }
        }
        if let Some(reader) = self.reader_for(group, offer).and_then(|transaction| self.leave(transaction)) {
            return Some(Decision::Send(reader, group));
        }
        self.offers.insert(group, (offer, service));
        if !self.parked.contains_key(&group) {
            self.ranking.insert((offer.holder, offer.rank, group));
            self.free += usize::from(offer.holder.is_none());
        }
        None
    }

    /// Lets go of the last free groups, while there are more than `most`. Gives one that must first shelve itself, and
    /// is then heard of again.
    pub fn shed(&mut self, most: usize) -> Option<GroupId> {
        while self.free > most {
            let held = (Some(TransactionId(0)), Rank::FIRST, GroupId(Uuid::nil()));
            let &(_, rank, group) = self.ranking.range(..held).next_back()?;
            if !self.withdraw(group)?.is_shelved {
                return Some(group);
            }
            self.horizon = self.horizon.into_iter().chain([(rank, group)]).min();
        }
        None
    }

    /// The horizon, if the next group to be served may be on the shelf.
    pub fn wants_shelved(&self) -> Option<Place> {
        let best = self.ranking.first().filter(|(holder, ..)| holder.is_none());
        self.horizon.filter(|horizon| best.is_none_or(|&(_, rank, group)| (rank, group) >= *horizon))
    }

    /// Takes off offer, and gives, the groups of a service that has left the queue.
    pub fn withdraw_service(&mut self, service: ServiceId) -> Vec<GroupId> {
        let groups: Vec<_> = self.offers.iter().filter(|(_, (_, of))| *of == service).map(|(id, _)| *id).collect();
        groups.iter().for_each(|group| _ = self.withdraw(*group));
        self.parked.retain(|_, of| *of != service);
        groups
    }

    pub fn park(&mut self, group: GroupId, service: ServiceId) {
        self.parked.insert(group, service);
        if let Some(&(offer, _)) = self.offers.get(&group) {
            self.unrank(group, offer);
        }
    }

    pub fn resume(&mut self, group: GroupId) -> Option<Decision<R>> {
        self.parked.remove(&group)?;
        let &(offer, service) = self.offers.get(&group)?;
        self.hear(group, service, News { offer: Some(offer), has_grown: false })
    }

    pub fn parked_groups(&self) -> usize {
        self.parked.len()
    }

    pub fn is_on_offer(&self, group: GroupId) -> bool {
        self.offers.contains_key(&group)
    }

    /// The group whose next message has waited longest. It is the first of its holder and priority, or is parked.
    pub fn oldest(&self) -> Option<GroupId> {
        let firsts = std::iter::successors(self.ranking.first(), |&&(holder, rank, _)| {
            self.ranking.range((holder, rank.below()?, GroupId(Uuid::nil()))..).next()
        });
        let parked = self.parked.keys().filter_map(|group| Some((self.offers.get(group)?.0.rank, *group)));
        let candidates = firsts.map(|&(_, rank, group)| (rank, group)).chain(parked);
        candidates.min_by_key(|(rank, _)| rank.queuing_order()).map(|(_, group)| group)
    }

    pub fn backlog(&self) -> Backlog {
        match self.ranking.first() {
            None => Backlog::Empty,
            Some((Some(_), ..)) => Backlog::Held,
            Some((None, ..)) => Backlog::Ready,
        }
    }

    pub fn waiting_readers(&self) -> usize {
        self.readers.len()
    }

    /// Whether a reader waits that would take any group.
    pub fn has_idle_reader(&self) -> bool {
        self.places.first().is_some_and(|(named, ..)| named.is_none())
    }

    fn serve(&mut self, reader: Reader<R>) -> Option<Decision<R>> {
        if let Some(group) = self.group_for(&reader) {
            self.withdraw(group);
            return Some(Decision::Send(reader, group));
        }
        if !reader.waits {
            return Some(Decision::Nothing(reader));
        }
        self.leave(reader.transaction);
        self.places.insert(reader.place());
        self.readers.insert(reader.transaction, reader);
        None
    }

    fn group_for(&self, reader: &Reader<R>) -> Option<GroupId> {
        if let Some(group) = reader.wanted.group() {
            let (offer, _) = self.offers.get(&group).filter(|_| !reader.found_nothing)?;
            return offer.holder.is_none_or(|holder| holder == reader.transaction).then_some(group);
        }
        let best_held_by = |holder| {
            let &(found, rank, group) = self.ranking.range((holder, Rank::FIRST, GroupId(Uuid::nil()))..).next()?;
            (found == holder).then_some((rank, group))
        };
        [None, Some(reader.transaction)].into_iter().filter_map(best_held_by).min().map(|(_, group)| group)
    }

    fn reader_for(&self, group: GroupId, offer: Offer) -> Option<TransactionId> {
        let is_for_any = !self.parked.contains_key(&group);
        let wants_it = |transaction: &TransactionId| {
            self.readers.get(transaction).is_some_and(|reader| {
                reader.wanted.group().map_or(is_for_any, |named| named == group) && !reader.found_nothing
            })
        };
        let (lines, arrival) = ([None, Some(group)].into_iter(), |reader: &TransactionId| self.readers[reader].arrival);
        match (offer.holder, self.reader_order) {
            (Some(holder), _) => Some(holder).filter(wants_it),
            (None, ReaderOrder::NewestFirst) => {
                lines.filter_map(|named| self.naming(named).rfind(wants_it)).max_by_key(arrival)
            }
            (None, ReaderOrder::OldestFirst) => {
                lines.filter_map(|named| self.naming(named).find(wants_it)).min_by_key(arrival)
            }
        }
    }

    /// The oldest first.
    fn naming(&self, named: Option<GroupId>) -> impl DoubleEndedIterator<Item = TransactionId> {
        let places = (named, 0, TransactionId(0))..(named, u64::MAX, TransactionId(0));
        self.places.range(places).map(|(_, _, transaction)| *transaction)
    }

    fn withdraw(&mut self, group: GroupId) -> Option<Offer> {
        let (offer, _) = self.offers.remove(&group)?;
        self.unrank(group, offer);
        Some(offer)
    }

    fn unrank(&mut self, group: GroupId, offer: Offer) {
        let was_ranked = self.ranking.remove(&(offer.holder, offer.rank, group));
        self.free -= usize::from(was_ranked && offer.holder.is_none());
    }
}

#[cfg(test)]
mod tests;
