//! One subscription as its topic knows it: where it starts or goes on, and how much may be on its way to it.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use duologue_txn::fatal::Result;
use duologue_txn::{Serial, Timestamp, record};
use serde::{Deserialize, Serialize};

use super::{Log, Publication, position_at};
use crate::catalog::{Pattern, Start};
use crate::dialog::{Place, Position};
use crate::ids::{GroupId, Handle};
use crate::limits::kept_in_memory;

/// What may be on its way at first. It grows with what is acknowledged, so little is copied for a subscriber that is away.
const LEAST_WINDOW: usize = 4 << 10;
const MOST_WINDOW: usize = kept_in_memory(1 << 20, 32 << 10);
/// What a message is taken to weigh besides its body.
const MESSAGE_WEIGHT: usize = 256;

/// The body of the first message of a subscription's dialog. docs/protocol.md specifies it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Request {
    pub group: GroupId,
    pub name: Arc<str>,
    pub pattern: Pattern,
    pub start: Start,
    /// When the subscription was made, if it has had a dialog before.
    pub renews: Option<Timestamp>,
    /// `None` if it has had no message.
    pub place: Option<Place>,
}

impl Request {
    /// `None` for what no subscription would have sent.
    pub fn decode(body: &[u8]) -> Option<Self> {
        let (request, _) = record::decode_bounded::<Self, 4096>(body)?;
        request.pattern.as_str().is_none_or(|text| Pattern::parse(text).is_some()).then_some(request)
    }
}

/// What is stored of it. Acknowledgements are not, so this is as of the last messages that it was sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Enrolment {
    pub name: Arc<str>,
    pub service: Arc<str>,
    pub pattern: Pattern,
    pub handle: Handle,
    /// When its dialog ended. It then keeps its place for a while, for the next.
    pub lapsed: Option<Timestamp>,
    /// All before it that matches has been sent.
    pub next: Position,
    /// The first message that has been sent and not acknowledged.
    pub unacknowledged: Option<Position>,
    acknowledged: Position,
    last_sent: Position,
    began_after: Position,
    /// Before it, only the newest message of each subject is sent.
    sampled_before: Position,
}

impl Enrolment {
    /// `arrival` is a serial of the request's arrival. Also says whether the subscriber is to hear of a gap after its place.
    pub fn of(
        request: Request,
        (handle, service): (Handle, Arc<str>),
        former: Option<&Self>,
        arrival: Serial,
        log: &impl Log,
    ) -> Result<(Self, bool)> {
        let (began_after, sampled_before) = match (former, request.start, request.renews) {
            (Some(former), ..) => (former.began_after, former.sampled_before),
            (None, Start::New, None) => (log.last_before(arrival)?, 0),
            (None, Start::New, Some(created)) => (position_at(created), 0),
            (None, Start::Last, _) if request.place.is_none() => (0, log.last_before(arrival)? + 1),
            (None, Start::Oldest | Start::Last, _) => (0, 0),
        };
        let after = request.place.map_or(began_after, |place| place.position).min(log.last_position());
        // A topic keeps what a subscriber that it knows has not acknowledged.
        let may_lack = former
            .map_or(request.place.is_some() || (request.renews.is_some() && request.start == Start::New), |former| {
                after < former.acknowledged
            });
        let has_gap =
            may_lack && after < log.trimmed_through() && !request.place.is_some_and(|place| place.is_past_gap);
        let Request { name, pattern, .. } = request;
        // What it has been told of is no gap again, but until then it is.
        let acknowledged = if has_gap { log.trimmed_through() } else { after };
        let enrolment = Self {
            name,
            service,
            pattern,
            handle,
            lapsed: None,
            next: after + 1,
            unacknowledged: None,
            acknowledged,
            last_sent: acknowledged,
            began_after,
            sampled_before,
        };
        Ok((enrolment, has_gap))
    }

    /// All that has been sent has arrived.
    pub fn settle(&mut self) {
        (self.unacknowledged, self.acknowledged) = (None, self.last_sent);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Live,
    Behind,
    /// Nothing can be sent on its dialog, for now or for good.
    Stalled,
}

pub(crate) struct Subscriber {
    pub enrolment: Enrolment,
    pub phase: Phase,
    /// The sequence number of its dialog's next message.
    sequence: u64,
    /// The weight of what is on its way, and how much may be.
    in_flight: usize,
    window: usize,
    /// For START = LAST, the positions that it has yet to be sent.
    sample: Option<VecDeque<Position>>,
}

pub(super) fn weight(message: &Publication) -> usize {
    MESSAGE_WEIGHT + message.body.len()
}

impl Subscriber {
    /// `sequence` is `None` if nothing can be sent on its dialog.
    pub fn new(enrolment: Enrolment, sequence: Option<u64>) -> Self {
        let phase = match sequence {
            None => Phase::Stalled,
            Some(_) if enrolment.next < enrolment.sampled_before => Phase::Behind,
            Some(_) => Phase::Live,
        };
        let in_flight = enrolment.unacknowledged.map_or(0, |_| LEAST_WINDOW);
        Self { enrolment, phase, sequence: sequence.unwrap_or(0), in_flight, window: LEAST_WINDOW, sample: None }
    }

    /// The first message that the topic must keep for it. A live one needs no more than the roster has yet to look at.
    pub fn hold(&self) -> Option<Position> {
        self.enrolment.unacknowledged.or((self.phase != Phase::Live).then_some(self.enrolment.next))
    }

    pub(super) fn has_room(&self) -> bool {
        self.in_flight < self.window
    }

    /// For a live one that the message matches. True if it is to be sent.
    pub(super) fn offer(&mut self, message: &Publication, may_send: bool) -> bool {
        let (is_new, is_possible) = (message.position >= self.enrolment.next, may_send && self.has_room());
        if is_new && is_possible {
            self.send(message);
        } else if is_new {
            (self.enrolment.next, self.phase) = (message.position, Phase::Behind);
        }
        is_new && is_possible
    }

    fn send(&mut self, message: &Publication) {
        self.enrolment.unacknowledged.get_or_insert(message.position);
        (self.enrolment.last_sent, self.enrolment.next) = (message.position, message.position + 1);
        (self.sequence, self.in_flight) = (self.sequence + 1, self.in_flight + weight(message));
    }

    /// Its dialog's messages below `next` have arrived.
    pub(super) fn acknowledge(&mut self, next: u64) {
        if next >= self.sequence && self.phase != Phase::Stalled {
            self.window =
                (4 * std::mem::take(&mut self.in_flight)).max(self.window / 2).clamp(LEAST_WINDOW, MOST_WINDOW);
            self.enrolment.settle();
        }
    }

    /// Reads the log until it has no room, `effort` is spent, or it is live. Gives what is to be sent.
    pub(super) fn catch_up(&mut self, log: &impl Log, effort: &mut usize) -> Result<Vec<Arc<Publication>>> {
        if self.sample.is_none() && self.enrolment.next < self.enrolment.sampled_before {
            self.sample = Some(self.take_sample(log)?);
        }
        let (mut messages, start) = (Vec::new(), self.sample.as_ref().and_then(VecDeque::front).copied());
        for message in log.messages_from(start.unwrap_or(self.enrolment.next)) {
            let message = message?;
            let is_wanted = match self.sample.as_ref().filter(|_| message.position < self.enrolment.sampled_before) {
                Some(sample) => sample.front() == Some(&message.position),
                None => self.enrolment.pattern.matches(message.labels.subject()),
            };
            if *effort == 0 || (is_wanted && !self.has_room()) {
                self.enrolment.next = message.position;
                return Ok(messages);
            }
            *effort = effort.saturating_sub(if is_wanted {
                weight(&message)
            } else {
                MESSAGE_WEIGHT + message.body.len() / 16
            });
            if is_wanted {
                self.sample.as_mut().and_then(VecDeque::pop_front);
                self.send(&message);
                messages.push(message.placed());
            }
        }
        (self.enrolment.next, self.phase, self.sample) = (log.last_position() + 1, Phase::Live, None);
        Ok(messages)
    }

    fn take_sample(&self, log: &impl Log) -> Result<VecDeque<Position>> {
        let (Enrolment { pattern, next, sampled_before, .. }, mut newest) = (&self.enrolment, HashMap::new());
        for message in log.messages_from(*next) {
            let Some(message) = Some(message?).filter(|message| message.position < *sampled_before) else { break };
            if pattern.matches(message.labels.subject()) {
                newest.insert(message.labels.subject().map(Box::<str>::from), message.position);
            }
        }
        let mut positions: Vec<_> = newest.into_values().collect();
        positions.sort_unstable();
        Ok(positions.into())
    }
}
