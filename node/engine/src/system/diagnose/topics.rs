//! Findings about topics and subscriptions. A subscription's dialog is also followed, like any other.

use std::time::Duration;

use duologue_broker::Broker;
use duologue_broker::catalog::Service;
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
        let is_open =
            inspector.endpoint_of_subscription(its.id).numbered()?.is_some_and(|endpoint| endpoint.far_side_may_send());
        if !is_open && findings.len() < MOST_LAPSED {
            let problem = format!(
                "The subscription '{}' has lost its dialog with the topic '{}', and will begin another. Its queue has been given the Error.",
                its.name, its.topic
            );
            findings.push(Level::Warning.in_database(database, problem));
        }
    }
    Ok(findings)
}
