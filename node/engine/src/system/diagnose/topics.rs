//! Findings about topics and subscriptions. A subscription's dialog is also followed, like any other.

use std::time::Duration;

use duologue_broker::catalog::Service;
use duologue_broker::{Broker, Cause};
use duologue_values::{Result, counted};

use super::finding::{Finding, Level};
use crate::catalog::Database;
use crate::catalog::errors::Numbered;
use crate::system::views::paced;

/// A subscriber that has lacked a message for this long is reported.
const LONG: Duration = Duration::from_secs(10);
const MOST_LAPSED: usize = 100;

pub(super) async fn held_back(broker: &Broker, database: &Database, service: &Service) -> Option<Finding> {
    service.topic?;
    let slowest = broker.topic_report(database.id, service.id, false).await?.slowest?;
    let since = slowest.behind_since.filter(|since| broker.now().since(*since) >= LONG)?;
    let problem = format!(
        "The topic '{}' keeps {} from {since} on for the subscription '{}' of the service '{}'. duologue.subscriptions has every \
        lag. If that subscriber is gone for good, END CONVERSATION '{}' WITH CLEANUP gives it up.",
        service.name,
        counted(slowest.lag, "message"),
        slowest.name,
        slowest.service,
        slowest.handle
    );
    Some(Level::Warning.in_database(database, problem))
}

pub(super) fn lapsed_subscriptions(broker: &Broker, database: &Database) -> Result<Vec<Finding>> {
    let (inspector, mut findings) = (broker.begin().inspect(database.id), Vec::new());
    for its in paced(database.subscriptions.iter()) {
        let (level, trouble) = match inspector.endpoint_of_subscription(its.id).numbered()? {
Some(endpoint) if !endpoint.far_side_may_send() && endpoint.failure().cause == Cause::Validation => (Level::Error, "meets a message that fails this database's validation, and gets no further until ALTER MESSAGE TYPE lets it in.".to_owned()),
Some(endpoint) if endpoint.far_side_may_send() => {
if !(inspector.has_heard_from_far_end(&endpoint).numbered()? && inspector.has_undelivered(&endpoint).numbered()?) { continue; }
(Level::Warning, format!("has had no answer to its last check. If the topic's database has had NEW_BROKER, read what is in the queue, \
                     and have the subscription begin anew with END CONVERSATION '{}' WITH CLEANUP.", endpoint.identity.handle))
}
_ => (Level::Warning, "has lost its dialog, and will begin another. Its queue has been given the Error.".to_owned()),
};
        findings.push(
            level.in_database(
                database,
                format!("The subscription '{}' to the topic '{}' {trouble}", its.name, its.topic),
            ),
        );
        if findings.len() == MOST_LAPSED {
            break;
        }
    }
    Ok(findings)
}
