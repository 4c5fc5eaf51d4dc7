//! What the Topic actor tells of itself.

use std::sync::Arc;

use duologue_governor::pause;
use duologue_txn::Timestamp;
use duologue_txn::fatal::Result;
use duologue_txn::record::Source;

use super::Topic;
use crate::catalog::Pattern;
use crate::ids::Handle;
use crate::records::topics::StoredLog;
use crate::topics::Subscriber;

#[derive(Default)]
pub struct TopicReport {
    /// Ever.
    pub published_messages: u64,
    pub kept_messages: u64,
    pub kept_bytes: u64,
    pub oldest_message: Option<Timestamp>,
    pub subscriptions: usize,
    /// The one that lacks the oldest message.
    pub slowest: Option<SubscriberReport>,
    /// All of them, if they were asked for.
    pub subscribers: Vec<SubscriberReport>,
}

pub struct SubscriberReport {
    pub name: Arc<str>,
    pub service: Arc<str>,
    pub pattern: Pattern,
    /// Of the topic's end of its dialog.
    pub handle: Handle,
    pub state: SubscriberState,
    /// The messages from the first that it lacks on, of any subject.
    pub lag: u64,
    /// When that one was published.
    pub behind_since: Option<Timestamp>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SubscriberState {
    Current,
    Behind,
    /// Its dialog has failed, and its place is kept for the next.
    Lapsed,
}

impl Topic {
    pub(super) fn report(&self, with_subscribers: bool) -> Result<TopicReport> {
        let log = self.log()?;
        let (kept_messages, oldest_message) = log.extent_from(0)?;
        let slowest = self.roster.holders().next().map(|(_, its)| report_of(its, &log)).transpose()?;
        Ok(TopicReport {
            published_messages: log.head.messages,
            kept_messages,
            kept_bytes: log.snapshot.count(&self.key.bytes())?,
            oldest_message,
            subscriptions: self.roster.all().len(),
            slowest: slowest.filter(|its| its.lag > 0),
            subscribers: self
                .roster
                .all()
                .take_while(|_| with_subscribers)
                .map(|(_, its)| report_of(its, &log))
                .collect::<Result<_>>()?,
        })
    }
}

fn report_of(subscriber: &Subscriber, log: &StoredLog) -> Result<SubscriberReport> {
    pause();
    let (enrolment, (lag, behind_since)) =
        (&subscriber.enrolment, subscriber.hold().map(|hold| log.extent_from(hold)).transpose()?.unwrap_or_default());
    let state = match enrolment.lapsed {
        Some(_) => SubscriberState::Lapsed,
        None if lag > 0 => SubscriberState::Behind,
        None => SubscriberState::Current,
    };
    let (name, service, pattern) = (enrolment.name.clone(), enrolment.service.clone(), enrolment.pattern.clone());
    Ok(SubscriberReport { name, service, pattern, handle: enrolment.handle, state, lag, behind_since })
}
