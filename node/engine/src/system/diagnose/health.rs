//! Findings about one node's disk, endpoints, dead letters, locks and certificates.

use std::collections::BTreeSet;
use std::time::Duration;

use duologue_broker::catalog::Service;
use duologue_broker::{Broker, EXPIRY_NOTICE, Endpoint, GroupLockReport, HoldCause, Insecurity, State};
use duologue_txn::Timestamp;
use duologue_values::{Result, counted};

use super::finding::{Finding, Level};
use super::fix::Fix;
use super::queues::{of_queue, parked};
use super::requester::Requester;
use super::topics::{held_back, lapsed_subscriptions};
use crate::catalog::Database;
use crate::catalog::errors::Numbered;
use crate::state::node::NodeState;
use crate::system::views::paced;

/// A transaction that has held a group for this long is reported.
const LONG: Duration = Duration::from_secs(5);
/// So many endpoints that only await their END CONVERSATION are taken for a leak, and so many open ones for a hint of one.
const LEAKED_ENDPOINTS: u64 = 100;
const OPEN_ENDPOINTS: u64 = 100_000;
const MOST_PARKED_GROUPS: usize = 100;

pub(super) async fn of_database(requester: &Requester, database: &Database) -> Result<Vec<Finding>> {
    let broker = requester.broker();
    let mut findings = Vec::from_iter(of_node_certificate(&requester.node).into_iter().chain(of_disk(&requester.node)));
    findings.extend(of_membership(&requester.node));
    for service in paced(database.services.iter()).filter(|service| !service.id.is_built_in()) {
        findings.extend((!database.options.is_broker_enabled).then(|| disabled_broker(broker, database)));
        findings.extend(of_queue(requester, database, service).await?);
        if service.topic.is_none() {
            findings.extend(leak(broker, database, service).await?);
        }
        findings.extend(held_back(broker, database, service).await);
    }
    findings.extend(dead_letters(broker, database)?);
    findings.extend(lapsed_subscriptions(broker, database)?);
    for group in broker.begin().inspect(database.id).parked_groups().take(MOST_PARKED_GROUPS) {
        findings.push(parked(requester, database, &group.numbered()?));
    }
    let (locks, mut holders) = (broker.group_locks(database.id).await, BTreeSet::new());
    let long = locks.iter().filter_map(|lock| Some((lock.holder, long_lock(requester, database, lock)?)));
    findings.extend(long.filter(|(holder, _)| holders.insert(*holder)).map(|(_, finding)| finding));
    for certificate in database.certificates.iter().filter(|certificate| certificate.is_active) {
        let what = format!("The certificate '{}'", certificate.name);
        let advice = "Make a new one for the same owner, and give the other side a copy.";
        findings.extend(expiry(broker, database, &what, certificate.public.expires, advice));
    }
    Ok(findings)
}

pub(super) async fn of_transmission_queue(broker: &Broker, database: &Database) -> Result<Option<Finding>> {
    let Some(limit) = database.options.max_held_messages else { return Ok(None) };
    let is_full = broker.transmission_health(database.id).await.numbered()?.messages >= limit;
    let problem = format!("The transmission queue is at its MAX_HELD_MESSAGES of {limit}, so SEND is refused.");
    Ok(is_full.then(|| Level::Error.with_fix(database, problem, Fix::LiftHeldLimit)))
}

pub(super) fn of_node_certificate(node: &NodeState) -> Option<Finding> {
    let (broker, catalog) = (node.broker(), node.catalog());
    if broker.is_certificate_revoked() {
        let problem = "The node's certificate has been revoked. `duologue certs --renew` makes a new one.";
        return Some(Level::Error.in_database(catalog.master(), problem));
    }
    let expires = broker.certificate_expiry()?;
    expiry(broker, catalog.master(), "The node's certificate", expires, "`duologue certs --renew` makes a new one.")
}

pub(super) fn of_membership(node: &NodeState) -> Option<Finding> {
    let (broker, catalog) = (node.broker(), node.catalog());
    match broker.cluster().ailment() {
        Some(ailment) => {
            Some(if ailment.is_grave() { Level::Error } else { Level::Warning }.in_database(catalog.master(), ailment))
        }
        None => {
            let (what, advice) =
                ("The node's certificate for its cluster", "`duologue nodes renew` says why it is not renewed.");
            expiry(broker, catalog.master(), what, broker.cluster().certificate_expiry()?, advice)
        }
    }
}

pub(super) fn of_disk(node: &NodeState) -> Option<Finding> {
    let problem = "The node's disk is nearly full, so it takes no new messages. Free some space.";
    node.broker().store().is_nearly_full().then(|| Level::Error.in_database(node.catalog().master(), problem))
}

pub(super) fn disabled_broker(broker: &Broker, database: &Database) -> Finding {
    let (catalog, problem) = (broker.catalog(), format!("The broker of the database '{}' is disabled.", database.name));
    match catalog.original_of(database) {
        Some(original) => {
            let problem = format!("{problem} It is a copy of '{}', which has the same broker GUID.", original.name);
            Level::Error.in_database(database, problem)
        }
        None => Level::Error.with_fix(database, problem, Fix::EnableBroker),
    }
}

/// What a probe cannot see from the catalog: the endpoint's group, and what its own messages have met.
pub(super) async fn of_endpoint(
    requester: &Requester,
    database: &Database,
    endpoint: &Endpoint,
) -> Result<Vec<Finding>> {
    let (handle, inspector) = (endpoint.identity.handle, requester.broker().begin().inspect(database.id));
    let mut findings = Vec::new();
    if endpoint.state() == State::Error {
        let why = match endpoint.was_denied() {
            true => format!(
                "The service '{}' refused it, by a DENY SEND or for want of SEND.",
                endpoint.identity.far_service
            ),
            false => "The Error message that its queue was given says why.".to_owned(),
        };
        let problem = format!("The conversation {handle} has failed. {why}");
        findings.push(Level::Error.with_fix(database, problem, Fix::EndConversation(handle)));
    }
    if let Some(cause) = inspector.transmission_status(handle).await.numbered()? {
        findings.extend(level_if_unseen_by_probe(&cause).map(|level| level.in_database(database, cause)));
    }
    findings.extend(inspector.parked_group_of(endpoint).numbered()?.map(|group| parked(requester, database, &group)));
    let locks = requester.broker().group_locks(database.id).await;
    let own = locks.iter().find(|lock| lock.group == endpoint.group());
    findings.extend(own.and_then(|lock| long_lock(requester, database, lock)));
    Ok(findings)
}

/// `None` for the causes that a probe finds for itself, at the node that has them.
pub(super) fn level_if_unseen_by_probe(cause: &HoldCause) -> Option<Level> {
    use HoldCause as C;
    match cause {
        C::SenderDisabled { .. } | C::TargetDisabled { .. } | C::DialogFailed | C::DiskFull => None,
        C::NoRoute { .. } | C::Unreachable { .. } | C::NotForwarded { .. } | C::OutOfHops { .. } => None,
        C::ServiceMissing { .. } | C::BrokerMissing { .. } | C::QueueDisabled { .. } | C::QueueFull { .. } => None,
        C::SendNotGranted { .. } | C::NodeNotGranted { .. } => None,
        C::NoMemberHasIt { .. } | C::GuidShared { .. } | C::SeveralMembersHaveIt { .. } => None,
        _ if is_of_terms(cause) => None,
        C::Delayed { .. } | C::Insecure { why: Insecurity::Sealing, .. } => Some(Level::Info),
        C::RouteRequested { .. } | C::Insecure { why: Insecurity::BindingRequested, .. } => Some(Level::Warning),
        C::ForwarderFull | C::NoRoomForPieces => Some(Level::Warning),
        _ => Some(Level::Error),
    }
}

/// Whether the two sides' contracts or message types differ.
pub(super) fn is_of_terms(cause: &HoldCause) -> bool {
    use HoldCause as C;
    matches!(cause, C::ContractMissing { .. } | C::ContractNotAccepted { .. } | C::TypeMissing { .. })
        || matches!(cause, C::TypeNotInContract { .. } | C::WrongSender { .. } | C::ValidationDiffers { .. })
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

pub(super) fn far_end_gone(database: &Database, endpoint: &Endpoint) -> Finding {
    let (handle, service) = (endpoint.identity.handle, &endpoint.identity.far_service);
    let problem = format!(
        "The conversation {handle} is open here, but its far end at the service '{service}' is gone, as after \
         WITH CLEANUP or a restore. Nothing more will come on it, and the next message that it sends will fail it."
    );
    Level::Error.with_fix(database, problem, Fix::EndConversation(handle))
}

fn long_lock(requester: &Requester, database: &Database, lock: &GroupLockReport) -> Option<Finding> {
    let GroupLockReport { group, holder, since } = *lock;
    let sessions = (requester.broker().now().since(since) >= LONG).then(|| requester.node.roster.all())?;
    let (session, presence) = sessions.into_iter().find(|(_, presence)| presence.lock_holders().contains(&holder))?;
    let problem =
        format!("Session {session} has held the conversation group {group} since {since}, so nobody else can use it.");
    let is_caller = requester.caller.as_ref().is_some_and(|caller| caller.session == session);
    let fix =
        (presence.transaction_count() > 0 && !is_caller).then_some(Fix::KillSession { session, transaction: holder });
    Some(Level::Warning.with_fix(database, problem, fix))
}

/// They have no fix, since only their owner knows whether to resend them.
fn dead_letters(broker: &Broker, database: &Database) -> Result<Vec<Finding>> {
    let kept = broker.begin().inspect(database.id).letter_counts().numbered()?.kept;
    let finding = |(service, count)| {
        let service = database.services.get(service).map(|service| format!("The service '{}'", service.name));
        let problem = format!(
            "{} has {}, committed and never received. duologue.dead_letters keeps each for {}, to be resent or discarded.",
            service.as_deref().unwrap_or("A dropped service"),
            counted(count, "dead letter"),
            counted(database.settings.dead_letters.days, "day"),
        );
        Level::Warning.in_database(database, problem)
    };
    Ok(paced(kept).filter(|(_, count)| *count > 0).map(finding).collect())
}

async fn leak(broker: &Broker, database: &Database, service: &Service) -> Result<Option<Finding>> {
    let count = |state| broker.endpoints_in(database.id, service.id, state).numbered();
    let (finished, open) = (
        count(State::DisconnectedInbound)? + count(State::Error)?,
        count(State::StartedOutbound)? + count(State::Conversing)?,
    );
    let (queue, name) = (database.queue(service.queue).numbered()?.0, &service.name);
    let health = broker.queue_health(database, queue.id).await.numbered()?;
    // A reader at work has yet to come to the EndDialogs that wait.
    let is_read = health.activity.waiting_readers > 0 || health.activity.active_readers > 0;
    // Each has one EndDialog or Error at most, so any further message may be one that an endpoint has yet to deliver.
    let busy = health.ready_messages.saturating_sub(if is_read { 0 } else { finished });
    if finished.saturating_sub(busy) >= LEAKED_ENDPOINTS {
        let problem = format!(
            "The service '{name}' leaks endpoints: {finished} have been ended or failed by the far side, and not here. \
             Any that has other unread messages is spared."
        );
        return Ok(Some(Level::Warning.with_fix(database, problem, Fix::EndLeaked { service: service.id, queue })));
    }
    let problem =
        format!("The service '{name}' has {open} open endpoints. If it forgets to end them, IDLE_TIMEOUT would.");
    Ok((open >= OPEN_ENDPOINTS && service.idle_timeout.is_none()).then(|| Level::Info.in_database(database, problem)))
}

fn expiry(broker: &Broker, database: &Database, what: &str, expires: Timestamp, advice: &str) -> Option<Finding> {
    let left = expires.since(broker.now());
    let verb = if left.is_zero() { "expired" } else { "expires" };
    (left < EXPIRY_NOTICE)
        .then(|| Level::Warning.in_database(database, format!("{what} {verb} at {expires}. {advice}")))
}
