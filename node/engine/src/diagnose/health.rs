//! Findings about one node's disk, queues, endpoints, locks and certificates.

use std::collections::BTreeSet;
use std::time::Duration;

use duologue_broker::catalog::{Database, QueueOptions, Service};
use duologue_broker::{
    EXPIRY_NOTICE, Endpoint, GroupLockReport, HoldCause, Insecurity, ObjectId, ParkedGroup, QueueHealth, State,
    Timestamp,
};
use duologue_values::{Result, counted};

use super::finding::{Finding, Level, full_name, literal};
use super::route_faults::disabled_broker;
use crate::Engine;
use crate::messaging::Numbered;
use crate::views::paced;

/// A transaction that has held a group for this long is reported, and so is a reader that has not come.
const LONG: Duration = Duration::from_secs(5);
/// So many endpoints that only await their END CONVERSATION are taken for a leak, and so many open ones for a hint of one.
const LEAKED_ENDPOINTS: u64 = 100;
const OPEN_ENDPOINTS: u64 = 100_000;
const MOST_PARKED_GROUPS: usize = 100;

pub(super) async fn of_database(engine: &Engine, database: &Database) -> Result<Vec<Finding>> {
    let (broker, mut findings) = (engine.broker(), Vec::from_iter(of_node_certificate(engine)));
    findings.extend(of_disk(engine));
    for service in paced(database.services.iter()).filter(|service| !service.id.is_built_in()) {
        findings.extend((!database.options.is_broker_enabled).then(|| disabled_broker(database)));
        findings.extend(of_queue(engine, database, service.queue).await?);
        findings.extend(leak(engine, database, service).await?);
    }
    for group in broker.begin().inspect(database.id).parked_groups().take(MOST_PARKED_GROUPS) {
        findings.push(parked(database, &group.numbered()?));
    }
    let (locks, mut holders) = (broker.group_locks(database.id).await, BTreeSet::new());
    let long = locks.iter().filter_map(|lock| Some((lock.holder, long_lock(engine, database, lock)?)));
    findings.extend(long.filter(|(holder, _)| holders.insert(*holder)).map(|(_, finding)| finding));
    for certificate in database.certificates.iter().filter(|certificate| certificate.is_active) {
        let what = format!("The certificate '{}'", certificate.name);
        let advice = "Make a new one for the same owner, and give the other side a copy.";
        findings.extend(expiry(engine, database, &what, certificate.public.expires, advice));
    }
    Ok(findings)
}

pub(super) async fn of_transmission_queue(engine: &Engine, database: &Database) -> Result<Option<Finding>> {
    let Some(limit) = database.options.max_held_messages else { return Ok(None) };
    let is_full = engine.broker().transmission_health(database.id).await.numbered()?.messages >= limit;
    let problem = format!("The transmission queue is at its MAX_HELD_MESSAGES of {limit}, so SEND is refused.");
    let fix = "ALTER DATABASE CURRENT SET MAX_HELD_MESSAGES OFF".to_owned();
    Ok(is_full.then(|| Level::Error.in_database(database, problem).mended_by(fix)))
}

pub(super) fn of_node_certificate(engine: &Engine) -> Option<Finding> {
    let (catalog, expires) = (engine.broker().catalog(), engine.broker().certificate_expiry()?);
    expiry(engine, catalog.master(), "The node's certificate", expires, "`duologue certs --renew` makes a new one.")
}

pub(super) fn of_disk(engine: &Engine) -> Option<Finding> {
    let (broker, problem) =
        (engine.broker(), "The node's disk is nearly full, so it takes no new messages. Free some space.");
    broker.store().is_nearly_full().then(|| Level::Error.in_database(broker.catalog().master(), problem))
}

pub(super) async fn of_queue(engine: &Engine, database: &Database, id: ObjectId) -> Result<Option<Finding>> {
    let (queue, options) = database.queue(id).numbered()?;
    let health = engine.broker().queue_health(database, id).await.numbered()?;
    Ok(queue_fault(options, &health, engine.broker().now()).map(|(level, problem, change)| {
        let fix = change.map(|change| format!("ALTER QUEUE {} WITH {change}", full_name(database, queue)));
        level.in_database(database, format!("The queue '{}' {problem}", queue.name.name)).mended_by(fix)
    }))
}

/// What a probe cannot see from the catalog: the endpoint's group, and what its own messages have met.
pub(super) async fn of_endpoint(engine: &Engine, database: &Database, endpoint: &Endpoint) -> Result<Vec<Finding>> {
    let (handle, inspector) = (endpoint.identity.handle, engine.broker().begin().inspect(database.id));
    let mut findings = Vec::new();
    if endpoint.state() == State::Error {
        let problem =
            format!("The conversation {handle} has failed. The Error message that its queue was given says why.");
        findings.push(Level::Error.in_database(database, problem).mended_by(format!("END CONVERSATION '{handle}'")));
    }
    if let Some(cause) = inspector.transmission_status(handle).await.numbered()? {
        findings.extend(level_if_unseen_by_probe(&cause).map(|level| level.in_database(database, cause)));
    }
    findings.extend(inspector.parked_group_of(endpoint).numbered()?.map(|group| parked(database, &group)));
    let locks = engine.broker().group_locks(database.id).await;
    let own = locks.iter().find(|lock| lock.group == endpoint.group());
    findings.extend(own.and_then(|lock| long_lock(engine, database, lock)));
    Ok(findings)
}

/// `None` for the causes that a probe finds for itself, at the node that has them.
pub(super) fn level_if_unseen_by_probe(cause: &HoldCause) -> Option<Level> {
    match cause {
        HoldCause::Delayed { .. } | HoldCause::Insecure { why: Insecurity::Sealing, .. } => Some(Level::Info),
        HoldCause::RouteRequested { .. }
        | HoldCause::Insecure { why: Insecurity::BindingRequested, .. }
        | HoldCause::ForwarderFull
        | HoldCause::NoRoomForPieces => Some(Level::Warning),
        HoldCause::Insecure { .. } | HoldCause::ForwardingTimedOut { .. } => Some(Level::Error),
        _ => None,
    }
}

pub(super) fn describe(database: &Database, endpoint: &Endpoint) -> Finding {
    let (identity, state) = (&endpoint.identity, endpoint.state().description());
    let (sent, received) = (counted(endpoint.send_sequence(), "message"), endpoint.receive_sequence());
    let text = format!(
        "The {}, '{}', is {state} under the handle {}. It has sent {sent} and taken in {received}.",
        identity.role, identity.service_name, identity.handle
    );
    Level::Info.in_database(database, text)
}

/// The level, the end of a sentence about the queue, and the option that mends it.
fn queue_fault(
    options: &QueueOptions,
    health: &QueueHealth,
    now: Timestamp,
) -> Option<(Level, String, Option<&'static str>)> {
    let (QueueHealth { ready_messages: ready, activity, .. }, activation) = (health, &options.activation);
    let is_unread = activity.has_free_group && activity.waiting_readers == 0 && activity.active_readers == 0;
    let has_given_up = activation.is_enabled && activity.active_readers == 0;
    Some(if !options.is_enabled {
        let reason = options.disabled_reason.as_ref().map(|reason| format!(": {reason}"));
        (Level::Error, format!("is switched off{}", reason.as_deref().unwrap_or(".")), Some("STATUS = ON"))
    } else if let Some(error) = health.last_activation_error.as_ref().filter(|_| activity.is_activation_failing) {
        let level = if activity.has_free_group { Level::Error } else { Level::Warning };
        let problem = format!("activates a procedure that fails. Mend that first. Its last error: {}", error.text);
        (level, problem, Some("STATUS = ON").filter(|_| activity.has_free_group))
    } else if activity.has_free_group
        && activity.ignored_since.is_some_and(|since| has_given_up || now.since(since) >= LONG)
    {
        let problem = "has called a reader that has not run RECEIVE on it, and calls no other until one does.";
        (Level::Error, problem.to_owned(), Some("STATUS = ON"))
    } else if activity.has_free_group
        && activity.active_readers > 0
        && now.since(activity.ignored_since.unwrap_or(activity.last_received)) >= LONG
    {
        let problem = format!(
            "has messages, and its activated readers have run no RECEIVE since {}. sys.dm_broker_activated_tasks lists them.",
            activity.last_received
        );
        (Level::Warning, problem, None)
    } else if is_unread && activation.procedure.is_some() && !(activation.is_enabled && activation.max_readers > 0) {
        let change = match activation.max_readers {
            0 => "ACTIVATION (STATUS = ON, MAX_QUEUE_READERS = 1)",
            _ => "ACTIVATION (STATUS = ON)",
        };
        (Level::Warning, "has messages and no reader, and its activation is off.".to_owned(), Some(change))
    } else {
        let limit = options.max_messages.filter(|limit| ready >= limit)?;
        let problem = format!(
            "is full at its MAX_MESSAGES of {limit}, so new messages wait with their senders until it is read."
        );
        (Level::Warning, problem, Some("MAX_MESSAGES = OFF"))
    })
}

fn parked(database: &Database, ParkedGroup { group, parking, .. }: &ParkedGroup) -> Finding {
    let problem = format!(
        "The conversation group {group} is parked after {}. Mend the reader or RECEIVE the message first. The last error: {}",
        counted(parking.attempts, "rollback"),
        parking.last_error.as_deref().unwrap_or("none")
    );
    Level::Error.in_database(database, problem).mended_by(format!("RESUME CONVERSATION GROUP '{group}'"))
}

fn long_lock(engine: &Engine, database: &Database, lock: &GroupLockReport) -> Option<Finding> {
    let GroupLockReport { group, holder, since } = *lock;
    let sessions = (engine.broker().now().since(since) >= LONG).then(|| engine.roster().all())?;
    let (session, _) = sessions.into_iter().find(|(_, presence)| presence.lock_holders().contains(&holder))?;
    let problem =
        format!("Session {session} has held the conversation group {group} since {since}, so nobody else can use it.");
    Some(Level::Warning.in_database(database, problem).mended_by(format!("KILL {session}")))
}

async fn leak(engine: &Engine, database: &Database, service: &Service) -> Result<Option<Finding>> {
    let count = |state| engine.broker().endpoints_in(database.id, service.id, state).numbered();
    let (finished, open) = (
        count(State::DisconnectedInbound)? + count(State::Error)?,
        count(State::StartedOutbound)? + count(State::Conversing)?,
    );
    let (queue, name) = (database.queue(service.queue).numbered()?.0, &service.name);
    let health = engine.broker().queue_health(database, queue.id).await.numbered()?;
    // A reader at work has yet to come to the EndDialogs that wait.
    let is_read = health.activity.waiting_readers > 0 || health.activity.active_readers > 0;
    // Each has one EndDialog or Error at most, so any further message may be one that an endpoint has yet to deliver.
    let busy = health.ready_messages.saturating_sub(if is_read { 0 } else { finished });
    if finished.saturating_sub(busy) >= LEAKED_ENDPOINTS {
        let problem = format!(
            "The service '{name}' leaks endpoints: {finished} have been ended or failed by the far side, and not here."
        );
        let fix = format!(
            "END CONVERSATIONS WHERE service_id = {} AND state IN ('DI', 'ER') AND conversation_handle NOT IN \
             (SELECT conversation_handle FROM {} WHERE message_type_name NOT LIKE {})",
            service.id.0,
            full_name(database, queue),
            literal("http://schemas.microsoft.com/SQL/ServiceBroker/E%"),
        );
        return Ok(Some(Level::Warning.in_database(database, problem).mended_by(fix)));
    }
    let problem =
        format!("The service '{name}' has {open} open endpoints. If it forgets to end them, IDLE_TIMEOUT would.");
    Ok((open >= OPEN_ENDPOINTS && service.idle_timeout.is_none()).then(|| Level::Info.in_database(database, problem)))
}

fn expiry(engine: &Engine, database: &Database, what: &str, expires: Timestamp, advice: &str) -> Option<Finding> {
    let left = expires.since(engine.broker().now());
    let verb = if left.is_zero() { "expired" } else { "expires" };
    (left < EXPIRY_NOTICE)
        .then(|| Level::Warning.in_database(database, format!("{what} {verb} at {expires}. {advice}")))
}
