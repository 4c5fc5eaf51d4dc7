//! The views of topics and subscriptions. Neither waits for a lock or counts messages.

use std::collections::HashMap;
use std::sync::Arc;

use duologue_broker::catalog::{Pattern, Service, Start, TopicOptions};
use duologue_broker::{BrokerGuid, Endpoint, Handle, NodeName, SubscriberState, TopicReport};
use duologue_txn::Timestamp;
use duologue_txn::catalog::Class;
use duologue_values::Result;
use duologue_values::SqlType::{self, BigInt, Bit, DateTime, Int, UniqueIdentifier};

use super::health::small;
use super::utc_datetime;
use crate::catalog::errors::Numbered;
use crate::query::context::Context;
use crate::system::views::{DESCRIPTION, NAME, SystemView, ViewRequest, paced, view};

const LONG_NAME: SqlType = SqlType::nvarchar(256);

pub(crate) const VIEWS: &[SystemView] = &[
    view! { "duologue"."topics", for (topic, contract, TopicOptions { retention, keeps_last }, report) in await topics;
        topic_name: NAME, binary, entry_name => &*topic.name;
        contract_name: NAME, binary => contract.as_deref();
        retention_seconds: BigInt => retention.as_secs().cast_signed();
        keeps_last: Bit => keeps_last;
        published_messages: BigInt => report.published_messages.cast_signed();
        kept_messages: BigInt => report.kept_messages.cast_signed();
        kept_bytes: BigInt => report.kept_bytes.cast_signed();
        oldest_message_time: DateTime, nullable => report.oldest_message.map(utc_datetime);
        subscriptions: Int => small(report.subscriptions);
        greatest_lag: BigInt => report.slowest.as_ref().map_or(0, |its| its.lag.cast_signed());
        held_back_by: NAME, nullable => report.slowest.as_ref().map(|its| &*its.name);
        held_back_by_service: LONG_NAME, nullable, binary => report.slowest.as_ref().map(|its| &*its.service);
    },
    view! { "duologue"."subscriptions", for its in await subscriptions;
        subscription_name: NAME => &*its.name;
        topic_name: LONG_NAME, binary => &*its.topic;
        service_name: LONG_NAME, binary => &*its.service;
        subject: SqlType::nvarchar(512), nullable, binary => its.pattern.as_str();
        start: DESCRIPTION, nullable => its.start.map(|start| match start { Start::New => "NEW", Start::Oldest => "OLDEST", Start::Last => "LAST" });
        state: DESCRIPTION => its.state;
        lag: BigInt, nullable => its.lag.map(u64::cast_signed);
        behind_since: DateTime, nullable => its.behind_since.map(utc_datetime);
        is_defined_here: Bit => its.start.is_some();
        far_broker_instance: NAME, nullable => its.far_broker.map(|guid| guid.to_string());
        far_node: NAME, nullable => its.far_node.as_ref().map(NodeName::as_str);
        conversation_handle: UniqueIdentifier, nullable => its.handle.map(|handle| handle.0);
    },
];

type Topic = (Arc<Service>, Option<Arc<str>>, TopicOptions, TopicReport);

/// One that is defined in the database, or whose topic is there, or both.
struct Subscription {
    name: Arc<str>,
    topic: Arc<str>,
    service: Arc<str>,
    pattern: Pattern,
    start: Option<Start>,
    state: &'static str,
    lag: Option<u64>,
    behind_since: Option<Timestamp>,
    far_broker: Option<BrokerGuid>,
    far_node: Option<NodeName>,
    /// The topic's end, if that is here.
    handle: Option<Handle>,
}

fn reports(
    cx: &Context<'_>,
    request: &ViewRequest,
    with_subscribers: bool,
) -> Result<impl Future<Output = Vec<Topic>> + use<>> {
    let (database, broker, rights) = (request.database(cx)?, cx.session.node.broker().clone(), cx.session.rights());
    let seen: Vec<_> =
        paced(database.topics()).filter(|its| rights.sees(&database, Class::Service.of(its.id))).cloned().collect();
    Ok(async move {
        let mut topics = Vec::new();
        for topic in seen {
            let contract = topic.contracts.iter().find_map(|id| Some(database.contracts.get(*id)?.name.clone()));
            let (report, options) =
                (broker.topic_report(database.id, topic.id, with_subscribers).await, topic.topic.unwrap_or_default());
            // One that this transaction has made has had nothing yet.
            topics.push((topic, contract, options, report.unwrap_or_default()));
        }
        topics
    })
}

fn topics(cx: &Context<'_>, request: &ViewRequest) -> Result<impl Future<Output = Result<Vec<Topic>>> + use<>> {
    let reports = reports(cx, request, false)?;
    Ok(async { Ok(reports.await) })
}

fn subscriptions(
    cx: &mut Context<'_>,
    request: &ViewRequest,
) -> Result<impl Future<Output = Result<Vec<Subscription>>> + use<>> {
    let (database, rights, inspector) = (request.database(cx)?, cx.session.rights(), cx.inspect(request.database));
    let (mut all, mut by_dialog) = (Vec::new(), HashMap::new());
    for own in paced(database.subscriptions.iter()).filter(|its| rights.sees(&database, Class::Service.of(its.service)))
    {
        let endpoint = inspector.endpoint_of_subscription(own.id).numbered()?.filter(Endpoint::far_side_may_send);
        let is_answered = endpoint.as_ref().map(|its| inspector.has_heard_from_far_end(its)).transpose().numbered()?;
        by_dialog.extend(endpoint.as_ref().map(|its| (its.identity.conversation, all.len())));
        all.push(Subscription {
            name: own.name.clone(),
            topic: own.topic.clone(),
            service: database.services.get(own.service).map(|its| its.name.clone()).unwrap_or_default(),
            pattern: own.pattern.clone(),
            start: Some(own.start),
            state: is_answered.map_or("LAPSED", |is_answered| if is_answered { "SUBSCRIBED" } else { "STARTING" }),
            lag: None,
            behind_since: None,
            far_broker: endpoint.as_ref().and_then(Endpoint::far_broker),
            far_node: endpoint.as_ref().and_then(|its| its.far_node().cloned()),
            handle: endpoint.map(|its| its.identity.handle),
        });
    }
    let reports = reports(cx, request, true)?;
    Ok(async move {
        for (topic, _, _, report) in reports.await {
            for its in paced(report.subscribers) {
                let endpoint = inspector.endpoint(its.handle).numbered()?;
                let served = Subscription {
                    name: its.name,
                    topic: topic.name.clone(),
                    service: its.service,
                    pattern: its.pattern,
                    start: None,
                    state: match its.state {
                        SubscriberState::Current => "CURRENT",
                        SubscriberState::Behind => "BEHIND",
                        SubscriberState::Lapsed => "LAPSED",
                    },
                    lag: Some(its.lag),
                    behind_since: its.behind_since,
                    far_broker: endpoint.as_ref().and_then(Endpoint::far_broker),
                    far_node: endpoint.as_ref().and_then(|its| its.far_node().cloned()),
                    handle: Some(its.handle),
                };
                match endpoint.and_then(|its| by_dialog.get(&its.identity.conversation)) {
                    Some(&place) => all[place] = Subscription { start: all[place].start, ..served },
                    None => all.push(served),
                }
            }
        }
        Ok(all)
    })
}
