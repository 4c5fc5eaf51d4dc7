//! The views of running dialogs. None waits for a lock, and a lookup by handle, group or conversation does not scan.

use std::sync::Arc;

use duologue_broker::{
    ConversationId, Endpoint, GroupId, Handle, HoldCause, Inspector, MessageTypeId, OutgoingMessage, Role,
};
use duologue_governor::{Interrupt, wait};
use duologue_txn::Fatal;
use duologue_txn::catalog::Class;
use duologue_values::SqlType::{self, BigInt, Binary, Bit, Char, DateTime, Int, TinyInt, UniqueIdentifier};
use duologue_values::{Result, Value};
use uuid::Uuid;

use super::{body_value, utc_datetime, utc_datetime_or_unset};
use crate::catalog::Database;
use crate::catalog::errors::Numbered;
use crate::query::Row;
use crate::query::binder::scope::Field;
use crate::query::context::Context;
use crate::system::views::{SystemView, ViewColumn as Column, ViewRequest, ViewRows, ViewSource};

const LONG_NAME: SqlType = SqlType::nvarchar(256);
pub(crate) const STATUS: SqlType = SqlType::nvarchar(4000);

const MOST_STATUSES_AT_ONCE: usize = 512;
const MOST_BYTES_READ_AHEAD: usize = 128 << 10;

pub(crate) const VIEWS: &[SystemView] = &[
    SystemView {
        schema: "sys",
        name: "conversation_endpoints",
        columns: &[
            Column::new("conversation_handle", UniqueIdentifier).sought(),
            Column::new("conversation_id", UniqueIdentifier).sought(),
            Column::new("is_initiator", TinyInt),
            Column::new("service_contract_id", Int),
            Column::new("conversation_group_id", UniqueIdentifier).sought(),
            Column::new("service_id", Int),
            Column::new("lifetime", DateTime),
            Column::new("state", Char(2)),
            Column::new("state_desc", SqlType::nvarchar(60)).nullable(),
            Column::new("far_service", LONG_NAME).binary(),
            Column::new("far_broker_instance", SqlType::SYSNAME).nullable(),
            Column::new("principal_id", Int),
            Column::new("far_principal_id", Int),
            Column::new("outbound_session_key_identifier", UniqueIdentifier),
            Column::new("inbound_session_key_identifier", UniqueIdentifier),
            Column::new("security_timestamp", DateTime),
            Column::new("dialog_timer", DateTime),
            Column::new("send_sequence", BigInt),
            Column::new("last_send_tran_id", Binary(6)),
            Column::new("end_dialog_sequence", BigInt),
            Column::new("receive_sequence", BigInt),
            Column::new("receive_sequence_frag", Int),
            Column::new("system_sequence", BigInt),
            Column::new("first_out_of_order_sequence", BigInt),
            Column::new("last_out_of_order_sequence", BigInt),
            Column::new("last_out_of_order_frag", Int),
            Column::new("is_system", Bit),
            Column::new("priority", TinyInt),
        ],
        rows: ViewSource::Ready(endpoints),
    },
    SystemView {
        schema: "sys",
        name: "conversation_groups",
        columns: &[
            Column::new("conversation_group_id", UniqueIdentifier).sought(),
            Column::new("service_id", Int),
            Column::new("is_system", Bit).nullable(),
        ],
        rows: ViewSource::Ready(groups),
    },
    SystemView {
        schema: "sys",
        name: "transmission_queue",
        columns: &[
            Column::new("conversation_handle", UniqueIdentifier).sought(),
            Column::new("to_service_name", LONG_NAME).nullable().binary(),
            Column::new("to_broker_instance", SqlType::SYSNAME).nullable(),
            Column::new("from_service_name", LONG_NAME).nullable().binary(),
            Column::new("service_contract_name", LONG_NAME).nullable().binary(),
            Column::new("enqueue_time", DateTime),
            Column::new("message_sequence_number", BigInt),
            Column::new("message_type_name", LONG_NAME).nullable().binary(),
            Column::new("is_conversation_error", Bit),
            Column::new("is_end_of_dialog", Bit),
            Column::new("message_body", SqlType::VARBINARY_MAX).nullable(),
            Column::new("transmission_status", STATUS).nullable(),
            Column::new("priority", TinyInt),
        ],
        rows: ViewSource::Ready(transmission_queue),
    },
];

pub(crate) fn endpoint_fields() -> Vec<Field> {
    VIEWS[0].columns.iter().map(Column::field).collect()
}

fn wanted_handle(request: &ViewRequest) -> Option<Handle> {
    request.wanted("conversation_handle")?.as_guid().map(Handle)
}

fn wanted_group(request: &ViewRequest) -> Option<GroupId> {
    request.wanted("conversation_group_id")?.as_guid().map(GroupId)
}

fn far_broker(endpoint: &Endpoint) -> Value {
    endpoint.far_broker().map(|guid| guid.to_string()).into()
}

pub(crate) fn status_text(status: Option<Arc<HoldCause>>) -> Value {
    let text = status.map(|cause| cause.to_string()).unwrap_or_default();
    duologue_values::convert(text.into(), SqlType::NVARCHAR_MAX, STATUS).unwrap_or_default()
}

fn endpoints(cx: &mut Context<'_>, request: &ViewRequest) -> Result<ViewRows> {
    let (database, inspector) = (request.database(cx)?, cx.inspect(request.database));
    let is_seen = cx.session.rights().sees_conversations(&database, false);
    let broker = database.options.broker;
    let row = move |endpoint: Result<Endpoint, Fatal>| {
        endpoint.numbered().map(|it| is_seen(it.identity.service).then(|| endpoint_row(&database, &it))).transpose()
    };
    Ok(if let Some(handle) = wanted_handle(request) {
        Box::new(inspector.endpoint(handle).transpose().and_then(row).into_iter())
    } else if let Some(id) = request.wanted("conversation_id").and_then(Value::as_guid) {
        let both = inspector.endpoints_of_conversation(ConversationId(id), broker).numbered()?;
        Box::new(both.into_iter().map(Ok).filter_map(row))
    } else if let Some(group) = wanted_group(request) {
        Box::new(inspector.endpoints_of_group(group).filter_map(row))
    } else {
        Box::new(inspector.endpoints().filter_map(row))
    })
}

/// Messages are stored only whole and in order, so the columns about fragments and gaps are constant.
pub(crate) fn endpoint_row(database: &Database, endpoint: &Endpoint) -> Row {
    let (identity, state) = (&endpoint.identity, endpoint.state());
    vec![
        identity.handle.0.into(),
        identity.conversation.0.into(),
        u8::from(identity.role == Role::Initiator).into(),
        identity.contract.0.into(),
        endpoint.group().0.into(),
        identity.service.0.into(),
        utc_datetime(identity.expires),
        state.code().into(),
        state.description().into(),
        (*identity.far_service).into(),
        far_broker(endpoint),
        database.owner_of(Class::Service.of(identity.service)).0.into(),
        endpoint.far_user().map_or(-1, i32::from).into(),
        Uuid::nil().into(),
        Uuid::nil().into(),
        utc_datetime_or_unset(endpoint.closed_until()),
        utc_datetime_or_unset(endpoint.timer()),
        endpoint.send_sequence().cast_signed().into(),
        vec![0; 6].into(),
        endpoint.end_sequence().map_or(-1, u64::cast_signed).into(),
        endpoint.receive_sequence().cast_signed().into(),
        0.into(),
        0.into(),
        (-1).into(),
        0.into(),
        0.into(),
        identity.service.is_built_in().into(),
        identity.priority.into(),
    ]
}

fn groups(cx: &mut Context<'_>, request: &ViewRequest) -> Result<ViewRows> {
    let is_seen = cx.session.rights().sees_conversations(&*request.database(cx)?, false);
    let inspector = cx.inspect(request.database);
    let (wanted, all) = match wanted_group(request) {
        Some(group) => (inspector.service_of_group(group).numbered()?.map(|service| Ok((group, service))), None),
        None => (None, Some(inspector.groups().map(Numbered::numbered))),
    };
    let groups = wanted.into_iter().chain(all.into_iter().flatten());
    let groups = groups.filter(move |group| group.as_ref().map_or(true, |(_, service)| is_seen(*service)));
    Ok(Box::new(
        groups
            .map(|group| group.map(|(id, service)| vec![id.0.into(), service.0.into(), service.is_built_in().into()])),
    ))
}

fn transmission_queue(cx: &mut Context<'_>, request: &ViewRequest) -> Result<ViewRows> {
    let (database, inspector) = (request.database(cx)?, cx.inspect(request.database));
    let is_seen = cx.session.rights().sees_conversations(&database, true);
    let messages = inspector.clone().outgoing(wanted_handle(request)).numbered()?;
    let mut seen =
        messages.filter(move |message| message.as_ref().map_or(true, |it| is_seen(it.endpoint.identity.service)));
    // Each question to the actor covers twice as many, so that a TOP costs little and a full scan asks seldom.
    let sizes = std::iter::successors(Some(1), |size| Some(MOST_STATUSES_AT_ONCE.min(size * 2)));
    let runs = sizes.map_while(move |size| match with_statuses(&mut seen, size, &inspector) {
        Ok(run) => (!run.is_empty()).then(|| run.into_iter().map(Ok).collect()),
        Err(error) => Some(vec![Err(error)]),
    });
    Ok(Box::new(runs.flatten().map(move |held| {
        let (message, status) = held?;
        let identity = &message.endpoint.identity;
        Ok(vec![
            identity.handle.0.into(),
            (*identity.far_service).into(),
            far_broker(&message.endpoint),
            (*identity.service_name).into(),
            (*identity.contract_name).into(),
            utc_datetime(message.enqueued),
            message.sequence.cast_signed().into(),
            database
                .message_types
                .get(message.message_type)
                .map(|its| &*its.name)
                .or((message.message_type == MessageTypeId::SUBSCRIBE).then_some("Duologue/Subscribe"))
                .into(),
            (message.message_type == MessageTypeId::ERROR).into(),
            (message.message_type == MessageTypeId::END_DIALOG).into(),
            body_value(&message.body),
            status_text(status),
            identity.priority.into(),
        ])
    })))
}

/// The next `count` messages, or fewer if their bodies are large, each with why it waits.
fn with_statuses(
    messages: &mut impl Iterator<Item = Result<OutgoingMessage, Fatal>>,
    count: usize,
    inspector: &Inspector,
) -> Result<Vec<(OutgoingMessage, Option<Arc<HoldCause>>)>> {
    let (mut run, mut bytes) = (Vec::new(), 0);
    while run.len() < count
        && bytes < MOST_BYTES_READ_AHEAD
        && let Some(message) = messages.next().transpose().numbered()?
    {
        bytes += message.body.len();
        run.push(message);
    }
    if run.is_empty() {
        return Ok(Vec::new());
    }
    let serials = run.iter().map(|message| message.endpoint.identity.serial).collect();
    let statuses = wait(inspector.transmission_statuses(serials)).ok_or(Interrupt::Cancelled)?.numbered()?;
    Ok(run.into_iter().zip(statuses).collect())
}
