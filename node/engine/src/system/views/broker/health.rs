//! The views of the schema `duologue`. None waits for a lock or counts rows.

use std::sync::Arc;

use duologue_broker::catalog::{QueueOptions, ReaderOrder};
use duologue_broker::{HeldMessages, HoldCause, QueueHealth, State};
use duologue_txn::catalog::{Class, Namespace};
use duologue_txn::{FIRST_USER_ID, Timestamp};
use duologue_values::SqlType::{self, BigInt, Bit, DateTime, Int, UniqueIdentifier};
use duologue_values::{Result, Value};

use super::utc_datetime;
use crate::catalog::errors::Numbered;
use crate::catalog::object::Object;
use crate::catalog::{Database, names};
use crate::query::context::Context;
use crate::system::error_texts::ErrorTexts;
use crate::system::views::{DESCRIPTION, NAME, SystemView, ViewRequest, owned, paced, view};

const TEXT: SqlType = SqlType::NVARCHAR_MAX;
const LONG_NAME: SqlType = SqlType::nvarchar(256);

pub(crate) const VIEWS: &[SystemView] = &[
    view! { "duologue"."queues", for Queue { database, object, options, health, texts, now } in await queues;
        schema_name: NAME => names::schema_name(&database, object.name.schema);
        queue_name: NAME, entry_name => &*object.name.name;
        ready_messages: BigInt => health.ready_messages.cast_signed();
        oldest_message_seconds: BigInt, nullable => health.oldest_message.map(|time| now.since(time).as_secs().cast_signed());
        waiting_readers: Int => small(health.activity.waiting_readers);
        active_readers: Int => i32::from(health.activity.active_readers);
        reader_order: DESCRIPTION => if options.reader_order == ReaderOrder::OldestFirst { "FIFO" } else { "LIFO" };
        parked_groups: Int => small(health.activity.parked_groups);
        is_enabled: Bit => options.is_enabled;
        disabled_reason: TEXT, nullable => texts.why_off(&options);
        last_activation_error: TEXT, nullable => health.last_activation_error.as_ref().map(|error| texts.error(&error.text));
        last_activation_error_time: DateTime, nullable => health.last_activation_error.as_ref().map(|error| utc_datetime(error.time));
        poison_action: DESCRIPTION, nullable => options.handles_poison.then_some(options.on_poison.name());
        max_attempts: BigInt => i64::from(options.max_attempts);
        max_messages: BigInt, nullable => options.max_messages.map(u64::cast_signed);
        messages_received: BigInt => health.activity.messages_received.cast_signed();
        resting_groups: Int => small(health.activity.resting_groups);
        first_backoff_seconds: SqlType::Float, nullable => options.on_poison.backoff().map(|its| Value::Float(its.first.as_secs_f64()));
        longest_backoff_seconds: SqlType::Float, nullable => options.on_poison.backoff().map(|its| Value::Float(its.longest.as_secs_f64()));
    },
    view! { "duologue"."held_messages", for HeldMessages { oldest, cause, dialogs, messages } in await held_messages;
        to_service_name: LONG_NAME, binary => &*oldest.identity.far_service;
        cause: DESCRIPTION => cause.code();
        transmission_status: TEXT => cause.to_string();
        conversations: BigInt => (dialogs as u64).cast_signed();
        messages: BigInt => messages.cast_signed();
        oldest_conversation_handle: UniqueIdentifier => oldest.identity.handle.0;
    },
    view! { "duologue"."services", for Service { name, idle_seconds, endpoints } in services;
        service_name: NAME, binary, entry_name => &*name;
        idle_timeout_seconds: BigInt, nullable => idle_seconds;
        started_outbound: BigInt => endpoints[State::StartedOutbound as usize];
        conversing: BigInt => endpoints[State::Conversing as usize];
        disconnected_inbound: BigInt => endpoints[State::DisconnectedInbound as usize];
        disconnected_outbound: BigInt => endpoints[State::DisconnectedOutbound as usize];
        error: BigInt => endpoints[State::Error as usize];
        closed: BigInt => endpoints[State::Closed as usize];
    },
];

struct Queue {
    database: Arc<Database>,
    object: Arc<Object>,
    options: QueueOptions,
    health: QueueHealth,
    texts: ErrorTexts,
    now: Timestamp,
}

struct Service {
    name: Arc<str>,
    idle_seconds: Option<i64>,
    endpoints: Vec<i64>,
}

pub(super) fn small(count: impl TryInto<i32>) -> i32 {
    count.try_into().unwrap_or(i32::MAX)
}

fn queues(cx: &Context<'_>, request: &ViewRequest) -> Result<impl Future<Output = Result<Vec<Queue>>> + use<>> {
    let (database, broker) = (request.database(cx)?, cx.session.node.broker().clone());
    let (objects, rights) = (request.objects_in(cx, Namespace::OBJECTS)?, cx.session.rights());
    Ok(async move {
        let mut queues = Vec::new();
        for object in paced(objects).filter(|object| object.id.0 >= FIRST_USER_ID) {
            let Some(options) = object.definition.as_queue().cloned() else { continue };
            let health = broker.queue_health(&database, object.id).await.numbered()?;
            let texts = ErrorTexts::of(object.id, &database, &rights);
            queues.push(Queue { database: database.clone(), object, options, health, texts, now: broker.now() });
        }
        Ok(queues)
    })
}

fn held_messages(
    cx: &Context<'_>,
    request: &ViewRequest,
) -> Result<impl Future<Output = Result<Vec<HeldMessages>>> + use<>> {
    let (database, broker) = (request.database(cx)?, cx.session.node.broker().clone());
    let is_seen = cx.session.rights().sees_conversations(&database, false);
    Ok(async move {
        let mut health = broker.transmission_health(database.id).await.numbered()?;
        health.held.retain(|held| is_seen(held.oldest.identity.service));
        Ok(health.held_by(HoldCause::code))
    })
}

fn services(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<Service>> {
    let (broker, services) = (cx.session.node.broker(), owned(Class::Service, |its| &its.services)(cx, request)?);
    let own = paced(services).filter(|(service, _)| !service.id.is_built_in() && service.topic.is_none());
    own.map(|(service, _)| {
        let count = |state| broker.endpoints_in(request.database, service.id, state).numbered().map(u64::cast_signed);
        Ok(Service {
            name: service.name.clone(),
            idle_seconds: service.idle_timeout.map(|timeout| timeout.as_secs().cast_signed()),
            endpoints: State::ALL.into_iter().map(count).collect::<Result<_>>()?,
        })
    })
    .collect()
}
