//! The rules of a link, with no socket and no clock: tell it what happened, then [`LinkState::poll`] until it is quiet.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::lanes::{Lane, Lanes};
use crate::LinkError;
use crate::frame::{Frame, Header, RequestId};
use crate::quic::Pace;

/// What may be unanswered on one connection, in units of [`cost`].
pub const WINDOW: usize = 64 << 20;
const FIRST_BACKOFF: Duration = Duration::from_millis(50);
const MAX_BACKOFF: Duration = Duration::from_secs(1);
const IDLE_AFTER: Duration = Duration::from_secs(60);

/// A request's share of the window. The fixed part bounds the number of small ones; the cap lets a huge one go alone.
pub fn cost(payload: &Bytes) -> usize {
    (payload.len() + (4 << 10)).min(WINDOW)
}

/// `C` stands for whoever waits for a response.
#[derive(Debug, PartialEq)]
pub enum Effect<C> {
    /// Dial, then report `connected` or `failed`.
    Connect,
    /// Write these frames together, then report `written` or `failed`.
    Write(Vec<Frame>),
    Reply(C, Result<Bytes, LinkError>),
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Down,
    Connecting,
    Ready,
    Writing,
}

pub struct LinkState<C> {
    phase: Phase,
    queued: Lanes<C>,
    batch_bytes: usize,
    in_flight: BTreeMap<RequestId, (usize, C)>,
    window_used: usize,
    replies: VecDeque<(C, Result<Bytes, LinkError>)>,
    next_id: u64,
    backoff: Duration,
    next_attempt: Instant,
    last_used: Instant,
}

impl<C> LinkState<C> {
    pub fn new(now: Instant) -> Self {
        Self {
            phase: Phase::Down,
            queued: Lanes::new(),
            batch_bytes: Pace::SMALLEST_BATCH,
            in_flight: BTreeMap::new(),
            window_used: 0,
            replies: VecDeque::new(),
            next_id: 0,
            backoff: FIRST_BACKOFF,
            next_attempt: now,
            last_used: now,
        }
    }

    pub fn request(&mut self, lane: Lane, payload: Bytes, caller: C) {
        self.queued.push(lane, payload, caller);
    }

    pub fn connected(&mut self, now: Instant) {
        self.phase = Phase::Ready;
        self.batch_bytes = Pace::SMALLEST_BATCH;
        self.backoff = FIRST_BACKOFF;
        self.next_attempt = now + FIRST_BACKOFF;
    }

    pub fn asked(&mut self, now: Instant) {
        self.last_used = now;
    }

    pub fn written(&mut self, next_batch_bytes: usize) {
        self.batch_bytes = next_batch_bytes;
        self.phase = Phase::Ready;
    }

    /// Fails if nobody asked for this response. The connection must then be dropped.
    pub fn response(&mut self, now: Instant, id: RequestId, payload: Bytes) -> Result<(), LinkError> {
        let (cost, caller) = self.in_flight.remove(&id).ok_or(LinkError::Protocol)?;
        self.window_used -= cost;
        self.last_used = now;
        self.replies.push_back((caller, Ok(payload)));
        Ok(())
    }

    /// Unsent requests fail too: on the next connection they would overtake the ones that were lost.
    pub fn failed(&mut self, now: Instant, error: &LinkError) {
        let sent =
            std::mem::take(&mut self.in_flight).into_values().map(|(_, caller)| (caller, error.clone().in_flight()));
        let unsent = std::iter::from_fn(|| self.queued.pop_if(|_| true)).map(|(_, caller)| (caller, error.clone()));
        self.replies.extend(sent.chain(unsent).map(|(caller, error)| (caller, Err(error))));
        self.phase = Phase::Down;
        self.window_used = 0;
        self.last_used = now;
    }

    pub fn poll(&mut self, now: Instant) -> Option<Effect<C>> {
        if let Some((caller, result)) = self.replies.pop_front() {
            return Some(Effect::Reply(caller, result));
        }
        match self.phase {
            Phase::Down if !self.queued.is_empty() && now >= self.next_attempt => {
                // The back-off runs from the start of an attempt, so one that timed out is followed at once.
                self.next_attempt = now + self.backoff;
                self.backoff = (self.backoff * 2).min(MAX_BACKOFF);
                self.phase = Phase::Connecting;
                Some(Effect::Connect)
            }
            Phase::Ready => self.take_batch().map(Effect::Write),
            _ => None,
        }
    }

    /// When to poll again, or to ask [`Self::is_idle`], if nothing happens before.
    pub fn wake_at(&self) -> Option<Instant> {
        if self.is_unused() {
            Some(self.last_used + IDLE_AFTER)
        } else {
            (self.phase == Phase::Down).then_some(self.next_attempt)
        }
    }

    pub fn is_idle(&self, now: Instant) -> bool {
        self.is_unused() && now >= self.last_used + IDLE_AFTER
    }

    fn is_unused(&self) -> bool {
        self.queued.is_empty() && self.in_flight.is_empty()
    }

    /// One batch is written at a time. What arrives while it waits for the gate or the socket forms the next.
    fn take_batch(&mut self) -> Option<Vec<Frame>> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while bytes < self.batch_bytes
            && let Some((payload, caller)) = self.queued.pop_if(|next| self.window_used + cost(next) <= WINDOW)
        {
            let id = RequestId(self.next_id);
            self.next_id += 1;
            self.window_used += cost(&payload);
            self.in_flight.insert(id, (cost(&payload), caller));
            bytes += payload.len();
            batch.push(Frame { header: Header::Request(id), payload });
        }
        if batch.is_empty() {
            return None;
        }
        self.phase = Phase::Writing;
        Some(batch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn effects(link: &mut LinkState<u8>, now: Instant) -> Vec<Effect<u8>> {
        std::iter::from_fn(|| link.poll(now)).collect()
    }

    /// The ids in the next batch.
    fn batch(link: &mut LinkState<u8>, now: Instant) -> Vec<u64> {
        let frames = effects(link, now).into_iter().flat_map(|effect| match effect {
            Effect::Write(frames) => frames,
            _ => Vec::new(),
        });
        frames.filter_map(|frame| if let Header::Request(id) = frame.header { Some(id.0) } else { None }).collect()
    }

    fn connected_with(sizes: &[usize]) -> (LinkState<u8>, Instant) {
        let now = Instant::now();
        let mut link = LinkState::new(now);
        for (caller, &size) in (0..).zip(sizes) {
            link.request(Lane::default(), vec![0; size].into(), caller);
        }
        assert_eq!(effects(&mut link, now), [Effect::Connect]);
        link.connected(now);
        (link, now)
    }

    #[test]
    fn requests_gather_while_a_batch_is_being_written() {
        let (mut link, now) = connected_with(&[1, 1]);
        assert_eq!(batch(&mut link, now), [0, 1]);
        link.request(Lane::default(), Bytes::new(), 2);
        link.request(Lane::default(), Bytes::new(), 3);
        assert_eq!(effects(&mut link, now), []);
        link.written(WINDOW);
        assert_eq!(batch(&mut link, now), [2, 3]);
    }

    #[test]
    fn a_huge_request_travels_alone_and_is_not_overtaken() {
        let (mut link, now) = connected_with(&[1, WINDOW + 1, 1]);
        for id in 0..3 {
            assert_eq!(batch(&mut link, now), [id]);
            link.written(WINDOW);
            assert_eq!(effects(&mut link, now), []);
            link.response(now, RequestId(id), Bytes::new()).unwrap();
        }
    }

    #[test]
    fn responses_find_their_callers_once_in_any_order() {
        let (mut link, now) = connected_with(&[1, 1]);
        batch(&mut link, now);
        link.response(now, RequestId(1), "b".into()).unwrap();
        link.response(now, RequestId(0), "a".into()).unwrap();
        assert_eq!(effects(&mut link, now), [Effect::Reply(1, Ok("b".into())), Effect::Reply(0, Ok("a".into()))]);
        assert_eq!(link.response(now, RequestId(0), Bytes::new()), Err(LinkError::Protocol));
    }

    #[test]
    fn a_lost_connection_fails_sent_and_unsent_requests() {
        let (mut link, now) = connected_with(&[1]);
        batch(&mut link, now);
        link.request(Lane::default(), Bytes::new(), 1);
        link.failed(now, &LinkError::ConnectionLost);
        let [sent, unsent] = [LinkError::ConnectionLost.in_flight(), LinkError::ConnectionLost];
        assert_eq!(effects(&mut link, now), [Effect::Reply(0, Err(sent)), Effect::Reply(1, Err(unsent))]);
    }

    #[test]
    fn attempts_back_off_to_one_second() {
        let mut now = Instant::now();
        let mut link = LinkState::new(now);
        link.request(Lane::default(), Bytes::new(), 0);
        for wait in [50, 100, 200, 400, 800, 1000, 1000] {
            assert_eq!(effects(&mut link, now), [Effect::Connect]);
            link.failed(now, &LinkError::NameNotFound);
            link.request(Lane::default(), Bytes::new(), 0);
            assert_eq!(effects(&mut link, now), [Effect::Reply(0, Err(LinkError::NameNotFound))]);
            now += Duration::from_millis(wait);
            assert_eq!(link.wake_at(), Some(now));
        }
    }

    #[test]
    fn a_link_is_idle_only_once_everything_is_answered() {
        let (mut link, start) = connected_with(&[1]);
        batch(&mut link, start);
        let later = start + IDLE_AFTER * 2;
        assert!(!link.is_idle(later));
        link.response(later, RequestId(0), Bytes::new()).unwrap();
        assert!(!link.is_idle(later));
        assert_eq!(link.wake_at(), Some(later + IDLE_AFTER));
        assert!(link.is_idle(later + IDLE_AFTER));
    }
}
