//! Findings about a queue and its readers.

use std::time::Duration;

use duologue_broker::catalog::{QueueEvent, QueueOptions, Service};
use duologue_broker::{ParkedGroup, QueueHealth};
use duologue_txn::Timestamp;
use duologue_values::{Result, counted};

use super::finding::{Finding, Level};
use super::fix::Fix;
use super::requester::Requester;
use crate::catalog::Database;
use crate::catalog::errors::Numbered;
use crate::catalog::object::Object;

/// A reader that was called is given this long to receive.
const CALLED_FOR: Duration = Duration::from_secs(5);
/// Messages have no reader if they have waited this long, and none has been received in that time.
const UNREAD_FOR: Duration = Duration::from_secs(10);

/// The level, the end of a sentence about the queue, and what mends it.
type Fault<'a> = (Level, String, Option<Fix<'a>>);

/// A topic's own queue is the broker's to read.
pub(super) async fn of_queue(requester: &Requester, database: &Database, service: &Service) -> Result<Option<Finding>> {
    let Service { queue: id, topic: None, .. } = *service else { return Ok(None) };
    let (queue, options) = database.queue(id).numbered()?;
    let health = requester.broker().queue_health(database, id).await.numbered()?;
    let state = QueueState { requester, database, queue, options, health, now: requester.broker().now() };
    let fault = state.switched_off().or_else(|| state.failing()).or_else(|| state.stalled());
    let fault = fault
        .or_else(|| state.not_activating())
        .or_else(|| state.full())
        .or_else(|| state.resting())
        .or_else(|| state.unread());
    Ok(fault.map(|(level, problem, fix)| {
        level.with_fix(database, format!("The queue '{}' {problem}", queue.name.name), fix)
    }))
}

pub(super) fn parked(requester: &Requester, database: &Database, parked: &ParkedGroup) -> Finding {
    let ParkedGroup { service, group, parking } = parked;
    let error = database.services.get(*service).zip(parking.last_error.as_ref());
    let error = error.map(|(service, text)| requester.error(database, service.queue, text));
    let problem = format!(
        "The conversation group {group} is parked after {}. Mend the reader or RECEIVE the message first. The last error: {}",
        counted(parking.attempts, "rollback"),
        error.as_deref().unwrap_or("none")
    );
    Level::Error.with_fix(database, problem, Fix::ResumeGroup(*group))
}

struct QueueState<'a> {
    requester: &'a Requester,
    database: &'a Database,
    queue: &'a Object,
    options: &'a QueueOptions,
    health: QueueHealth,
    now: Timestamp,
}

impl<'a> QueueState<'a> {
    fn switched_off(&self) -> Option<Fault<'a>> {
        // The reason that a poison message leaves ends with a colon and the last error.
        let problem = match self.options.why_off()?.split_once(": ") {
            Some((reason, error)) => {
                let problem = format!("is switched off: {reason}: {}", self.error(error));
                return Some((Level::Error, problem, Some(Fix::RetryQueue(self.queue))));
            }
            None => "is switched off.".to_owned(),
        };
        Some((Level::Error, problem, Some(Fix::EnableQueue(self.queue))))
    }

    fn failing(&self) -> Option<Fault<'a>> {
        let QueueHealth { last_activation_error, activity, .. } = &self.health;
        let is_failing = activity.is_activation_failing && self.options.activation.is_enabled;
        let error = self.error(&last_activation_error.as_ref().filter(|_| is_failing)?.text);
        let level = if activity.has_free_group { Level::Error } else { Level::Warning };
        let problem = format!("activates a procedure that fails. Mend that first. Its last error: {error}");
        Some((level, problem, activity.has_free_group.then_some(Fix::EnableQueue(self.queue))))
    }

    fn stalled(&self) -> Option<Fault<'a>> {
        let activity = Some(&self.health.activity).filter(|activity| activity.has_free_group)?;
        let is_long = |since| self.now.since(since) >= CALLED_FOR;
        let has_given_up = self.options.activation.is_enabled && activity.active_readers == 0;
        let caught =
            activity.caught_error.as_ref().map(|error| format!(" The last error caught: {}", self.error(error)));
        let caught = caught.unwrap_or_default();
        if activity.ignored_since.is_some_and(|since| has_given_up || is_long(since)) {
            let problem = "has called a reader that has not run RECEIVE on it, and calls no other until one does.";
            return Some((Level::Error, format!("{problem}{caught}"), Some(Fix::EnableQueue(self.queue))));
        }
        let problem = format!(
            "has messages, and its activated readers have run no RECEIVE since {}. \
             sys.dm_broker_activated_tasks lists them.{caught}",
            activity.last_received
        );
        let is_stalled =
            activity.active_readers > 0 && is_long(activity.ignored_since.unwrap_or(activity.last_received));
        is_stalled.then_some((Level::Warning, problem, None))
    }

    fn not_activating(&self) -> Option<Fault<'a>> {
        let activation = &self.options.activation;
        let could_be_on = activation.procedure.is_some()
            && activation.execute_as.is_some()
            && !self.options.notifies_of(QueueEvent::Activation);
        let is_off = !activation.is_enabled || activation.max_readers == 0;
        let fix = Fix::EnableActivation { queue: self.queue, adds_reader: activation.max_readers == 0 };
        let problem = "has messages and no reader, and its activation is off.";
        (could_be_on && is_off && self.has_no_reader()).then(|| (Level::Warning, problem.to_owned(), Some(fix)))
    }

    fn full(&self) -> Option<Fault<'a>> {
        let limit = self.options.max_messages.filter(|limit| self.health.ready_messages >= *limit)?;
        let problem = format!(
            "is full at its MAX_MESSAGES of {limit}, so new messages wait with their senders until it is read."
        );
        Some((Level::Warning, problem, Some(Fix::LiftQueueLimit(self.queue))))
    }

    fn resting(&self) -> Option<Fault<'a>> {
        let count = Some(self.health.activity.resting_groups as u64).filter(|count| *count > 0)?;
        let problem = format!(
            "has {} resting after a rollback. duologue.resting_groups has the errors.",
            counted(count, "conversation group")
        );
        Some((Level::Info, problem, None))
    }

    fn unread(&self) -> Option<Fault<'a>> {
        let oldest = self.health.oldest_message?;
        let is_long = self.now.since(oldest.max(self.health.activity.last_commit)) >= UNREAD_FOR;
        let problem = format!("has messages that nobody reads. The oldest has waited since {oldest}.");
        (is_long && self.has_no_reader()).then_some((Level::Warning, problem, None))
    }

    fn error(&self, text: &str) -> String {
        self.requester.error(self.database, self.queue.id, text)
    }

    /// A reader that waits beside a free group wants only some other conversation.
    fn has_no_reader(&self) -> bool {
        self.health.activity.has_free_group && self.health.activity.active_readers == 0
    }
}
