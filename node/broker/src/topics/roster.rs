//! All subscribers of one topic: who is sent what next, and what must be kept for them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use duologue_governor::pause;
use duologue_txn::fatal::Result;

use super::matcher::Matcher;
use super::subscriber::weight;
use super::{Log, Phase, Publication, Subscriber, SubscriberId};
use crate::dialog::Position;
use crate::ids::Handle;

/// One round sends this weight to the live subscribers, and as much to those that are behind, or one message more.
const ROUND_WEIGHT: usize = 4 << 20;
/// Likewise, to so many.
const ROUND_SUBSCRIBERS: usize = 256;

pub(crate) type Feeds = BTreeMap<SubscriberId, Vec<Arc<Publication>>>;

#[derive(Default)]
pub(crate) struct Roster {
    subscribers: BTreeMap<SubscriberId, Subscriber>,
    by_handle: BTreeMap<Handle, SubscriberId>,
    live: Matcher,
    /// Those that are behind and have room.
    ready: BTreeSet<SubscriberId>,
    /// The one of them whose turn was last.
    last_turn: Option<SubscriberId>,
    holds: BTreeSet<(Position, SubscriberId)>,
    /// The live subscribers have had all before it.
    frontier: Position,
    /// The frontier has reached the end of the log since the roster was read from the store.
    is_current: bool,
}

/// Where the roster lists a subscriber.
#[derive(Clone, Copy, Default, PartialEq)]
struct Listing {
    is_live: bool,
    is_ready: bool,
    hold: Option<Position>,
}

impl Listing {
    fn of(subscriber: &Subscriber) -> Self {
        Self {
            is_live: subscriber.phase == Phase::Live,
            is_ready: subscriber.phase == Phase::Behind && subscriber.has_room(),
            hold: subscriber.hold(),
        }
    }
}

impl Roster {
    pub fn get(&self, id: SubscriberId) -> Option<&Subscriber> {
        self.subscribers.get(&id)
    }

    pub fn on_dialog(&self, handle: Handle) -> Option<SubscriberId> {
        self.by_handle.get(&handle).copied()
    }

    pub fn all(&self) -> impl ExactSizeIterator<Item = (&SubscriberId, &Subscriber)> {
        self.subscribers.iter()
    }

    /// Those that something must be kept for, from the one that is furthest behind.
    pub fn holders(&self) -> impl Iterator<Item = (SubscriberId, &Subscriber)> {
        self.holds.iter().map(|(_, id)| (*id, &self.subscribers[id]))
    }

    /// No subscriber needs what is before it.
    pub fn needed_from(&self) -> Position {
        self.holds.first().map_or(self.frontier, |(hold, _)| self.frontier.min(*hold))
    }

    pub fn has_seen_all(&self, log: &impl Log) -> bool {
        self.frontier > log.last_position()
    }

    pub fn has_work(&self, log: &impl Log) -> bool {
        !self.has_seen_all(log) || !self.ready.is_empty()
    }

    /// It takes the place of any other with its id.
    pub fn add(&mut self, id: SubscriberId, mut subscriber: Subscriber) {
        self.remove(id);
        if subscriber.phase == Phase::Live && subscriber.enrolment.next < self.frontier {
            subscriber.phase = Phase::Behind;
        }
        let listing = Listing::of(&subscriber);
        self.by_handle.insert(subscriber.enrolment.handle, id);
        self.subscribers.insert(id, subscriber);
        self.relist(id, Listing::default(), listing);
    }

    pub fn remove(&mut self, id: SubscriberId) {
        let Some(listing) = self.get(id).map(Listing::of) else { return };
        self.relist(id, listing, Listing::default());
        self.subscribers.remove(&id).inspect(|gone| _ = self.by_handle.remove(&gone.enrolment.handle));
    }

    pub fn acknowledge(&mut self, handle: Handle, next: u64) {
        if let Some(id) = self.on_dialog(handle) {
            self.change(id, |its| its.acknowledge(next));
        }
    }

    /// Its dialog is over, and it keeps its place.
    pub fn lapse(&mut self, id: SubscriberId, now: duologue_txn::Timestamp) {
        let frontier = self.frontier;
        self.change(id, |its| {
            if std::mem::replace(&mut its.phase, Phase::Stalled) == Phase::Live {
                its.enrolment.next = its.enrolment.next.max(frontier);
            }
            its.enrolment.lapsed = Some(now);
        });
    }

    /// The next round. The roster goes on as if that had been sent.
    pub fn plan(&mut self, log: &impl Log) -> Result<Feeds> {
        let mut feeds = Feeds::new();
        self.feed_live(log, &mut feeds)?;
        let (mut effort, after) = (ROUND_WEIGHT, self.last_turn);
        let in_turn = after.into_iter().flat_map(|after| self.ready.range(after..).skip_while(move |id| **id == after));
        let in_turn = in_turn.chain(self.ready.iter().take_while(|id| after.is_none_or(|after| **id <= after)));
        for id in in_turn.copied().take(ROUND_SUBSCRIBERS).collect::<Vec<_>>() {
            if effort == 0 {
                break;
            }
            let messages = self.change(id, |its| its.catch_up(log, &mut effort))?;
            self.last_turn = Some(id);
            if !messages.is_empty() {
                feeds.entry(id).or_default().extend(messages);
            }
        }
        Ok(feeds)
    }

    fn feed_live(&mut self, log: &impl Log, feeds: &mut Feeds) -> Result<()> {
        if !self.is_current {
            let least =
                self.subscribers.values().filter(|its| its.phase == Phase::Live).map(|its| its.enrolment.next).min();
            self.frontier = self.frontier.max(least.unwrap_or(0).min(log.last_position() + 1));
        }
        let (mut effort, mut found) = (ROUND_WEIGHT, Vec::new());
        for message in log.messages_from(self.frontier) {
            let message = message?;
            if self.live.is_empty() {
                break;
            }
            if effort == 0 || feeds.len() >= ROUND_SUBSCRIBERS {
                self.frontier = message.position;
                return Ok(());
            }
            self.live.find(message.labels.subject(), &mut found);
            let mut placed = None;
            for &id in &found {
                let may_send = effort > 0 && (feeds.len() < ROUND_SUBSCRIBERS || feeds.contains_key(&id));
                if self.change(id, |its| its.offer(&message, may_send)) {
                    feeds.entry(id).or_default().push(placed.get_or_insert_with(|| message.placed()).clone());
                    effort = effort.saturating_sub(weight(&message));
                }
            }
            effort = effort.saturating_sub(weight(&message) / 16);
            pause();
        }
        (self.frontier, self.is_current) = (log.last_position() + 1, true);
        Ok(())
    }

    fn change<T>(&mut self, id: SubscriberId, change: impl FnOnce(&mut Subscriber) -> T) -> T {
        let subscriber = self.subscribers.get_mut(&id).expect("only a subscriber is listed");
        let (old, outcome, new) = (Listing::of(subscriber), change(subscriber), Listing::of(subscriber));
        if old != new {
            self.relist(id, old, new);
        }
        outcome
    }

    fn relist(&mut self, id: SubscriberId, old: Listing, new: Listing) {
        match (old.is_live, new.is_live, &self.subscribers[&id].enrolment.pattern) {
            (false, true, pattern) => self.live.add(pattern, id),
            (true, false, pattern) => self.live.remove(pattern, id),
            _ => {}
        }
        _ = if new.is_ready { self.ready.insert(id) } else { self.ready.remove(&id) };
        old.hold.inspect(|hold| _ = self.holds.remove(&(*hold, id)));
        self.holds.extend(new.hold.map(|hold| (hold, id)));
    }
}
