//! A queue's columns, which RECEIVE and SELECT share, and a queue as something to select from.

use std::sync::Arc;

use duologue_broker::catalog::ValidationClass;
use duologue_broker::{Encoding, Handle, Identity, MessageTypeId, QueuedMessage};
use duologue_tsql::ast::ObjectName;
use duologue_txn::catalog::Permission;
use duologue_txn::{DatabaseId, ObjectId, Timestamp};
use duologue_values::{Result, SqlType, Value};

use super::views::ViewColumn;
use super::views::broker::{body_value, utc_datetime};
use crate::catalog::errors::Numbered;
use crate::catalog::{Database, names};
use crate::query::access::Reach;
use crate::query::binder::Binder;
use crate::query::binder::scope::Field;
use crate::query::context::Context;
use crate::query::expr::Expr;
use crate::query::expr::eval::Evaluate;
use crate::query::expr::walk::Walk;
use crate::query::select::Query;
use crate::query::{Relation, Rows, iterate};

const COLUMNS: [ViewColumn; 20] = [
    ViewColumn::new("status", SqlType::TinyInt),
    ViewColumn::new("priority", SqlType::TinyInt),
    ViewColumn::new("queuing_order", SqlType::BigInt),
    ViewColumn::new("conversation_group_id", SqlType::UniqueIdentifier),
    ViewColumn::new("conversation_handle", SqlType::UniqueIdentifier),
    ViewColumn::new("message_sequence_number", SqlType::BigInt),
    ViewColumn::new("service_name", SqlType::nvarchar(512)).nullable().binary(),
    ViewColumn::new("service_id", SqlType::Int),
    ViewColumn::new("service_contract_name", SqlType::nvarchar(256)).nullable().binary(),
    ViewColumn::new("service_contract_id", SqlType::Int),
    ViewColumn::new("message_type_name", SqlType::nvarchar(256)).nullable().binary(),
    ViewColumn::new("message_type_id", SqlType::Int),
    ViewColumn::new("validation", SqlType::NChar(2)).nullable(),
    ViewColumn::new("message_body", SqlType::VARBINARY_MAX).nullable(),
    ViewColumn::new("message_enqueue_time", SqlType::DateTime).nullable(),
    ViewColumn::new("message_encoding", SqlType::nvarchar(20)).nullable().hidden(),
    ViewColumn::new("far_node", SqlType::SYSNAME).nullable().hidden(),
    ViewColumn::new("delivery_count", SqlType::Int).hidden(),
    ViewColumn::new("subject", SqlType::nvarchar(512)).nullable().binary().hidden(),
    ViewColumn::new("traceparent", SqlType::varchar(55)).nullable().hidden(),
];

const HANDLE_COLUMN: usize = 4;
/// Those that take time to fill in: the names, the time and the labels.
const COSTLY_COLUMNS: [usize; 8] = [6, 8, 10, 12, 14, 15, 18, 19];

/// Whether a statement reads each of the costly columns.
#[derive(Clone, Copy)]
pub(crate) struct QueueColumns([bool; COSTLY_COLUMNS.len()]);

impl QueueColumns {
    const ALL: Self = Self([true; _]);

    pub fn read_by(exprs: Vec<&mut Expr>) -> Self {
        let read: Vec<_> = exprs.into_iter().flat_map(|expr| expr.reads().columns).collect();
        Self(COSTLY_COLUMNS.map(|column| read.contains(&column)))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct QueueRef {
    pub database: DatabaseId,
    pub id: ObjectId,
}

/// `None` if no object has the name, or one that is not a queue.
pub(crate) fn find_queue(binder: &mut Binder<'_>, name: &ObjectName) -> Option<QueueRef> {
    let (database, object) = binder.find_object(name)?;
    object.definition.as_queue().map(|_| QueueRef { database, id: object.id })
}

pub(crate) fn queue_to_receive_from(binder: &mut Binder<'_>, name: &ObjectName) -> Result<QueueRef> {
    binder.need_to_use(Permission::Receive, name);
    find_queue(binder, name).ok_or_else(|| names::unknown_object(name))
}

impl QueueRef {
    pub fn fields() -> Vec<Field> {
        COLUMNS.iter().map(ViewColumn::field).collect()
    }

    pub fn scan(self) -> Query {
        Query { relation: Box::new(QueueScan { queue: self, handle: None }), fields: Self::fields() }
    }
}

struct QueueScan {
    queue: QueueRef,
    handle: Option<Expr>,
}

impl Relation for QueueScan {
    fn open<'p>(&'p self, cx: &mut Context<'_>) -> Result<Rows<'p>> {
        let mut rows = QueueRows::new(cx, self.queue, QueueColumns::ALL)?;
        let services = rows.database.services_of(self.queue.id).map(|service| service.id).collect();
        let only = self.handle.as_ref().and_then(|handle| handle.evaluate(cx, &[]).ok()?.as_guid()).map(Handle);
        let messages = cx.inspect(self.queue.database).queued(services, only).numbered()?;
        Ok(iterate(messages.map(move |message| Ok(rows.row(&message.numbered()?).to_vec()))))
    }

    fn reach(&self, equal: &[usize]) -> Reach {
        if equal.contains(&HANDLE_COLUMN) { Reach::Matches } else { Reach::Everything }
    }

    fn narrow(&mut self, column: usize, value: &Expr) {
        if column == HANDLE_COLUMN {
            self.handle = Some(value.clone());
        }
    }
}

/// Turns messages into rows. Neighbours mostly share their conversation, type and time, so those columns are kept.
pub(crate) struct QueueRows {
    database: Arc<Database>,
    wanted: QueueColumns,
    row: [Value; COLUMNS.len()],
    endpoint: Option<Arc<Identity>>,
    message_type: Option<(MessageTypeId, ValidationClass)>,
    encoding: Option<Encoding>,
    enqueued: Option<Timestamp>,
}

impl QueueRows {
    pub fn new(cx: &Context<'_>, queue: QueueRef, wanted: QueueColumns) -> Result<Self> {
        let database = cx.session.catalog().database(queue.database).numbered()?.clone();
        Ok(Self {
            database,
            wanted,
            row: Default::default(),
            endpoint: None,
            message_type: None,
            encoding: None,
            enqueued: None,
        })
    }

    pub fn row(&mut self, message: &QueuedMessage) -> &[Value] {
        let [status, priority, order, group, handle, sequence, service, service_id, contract, contract_id, rest @ ..] =
            &mut self.row;
        let [type_name, type_id, validation, body, enqueued, encoding, far_node, deliveries, subject, trace] = rest;
        let [
            wants_service,
            wants_contract,
            wants_type,
            wants_validation,
            wants_time,
            wants_encoding,
            wants_subject,
            wants_trace,
        ] = self.wanted.0;
        if !self.endpoint.as_ref().is_some_and(|last| Arc::ptr_eq(last, &message.endpoint)) {
            let endpoint = self.endpoint.insert(message.endpoint.clone());
            *far_node = message.far_node.as_ref().map(|name| name.as_str()).into();
            (*priority, *handle) = (endpoint.priority.into(), endpoint.handle.0.into());
            (*service, *service_id) =
                (wants_service.then_some(&*endpoint.service_name).into(), endpoint.service.0.into());
            (*contract, *contract_id) =
                (wants_contract.then_some(&*endpoint.contract_name).into(), endpoint.contract.0.into());
        }
        let message_type = Some((message.message_type, message.validation));
        if std::mem::replace(&mut self.message_type, message_type) != message_type {
            let name = || Some(&*self.database.message_types.get(message.message_type)?.name);
            *type_name = wants_type.then(name).flatten().into();
            (*type_id, *validation) =
                (message.message_type.0.into(), wants_validation.then(|| validation_code(message.validation)).into());
        }
        if wants_encoding && std::mem::replace(&mut self.encoding, message.encoding) != message.encoding {
            *encoding = message.encoding.map(Encoding::name).into();
        }
        (*status, *group) = ((message.status as u8).into(), message.group.0.into());
        (*order, *sequence) = (message.queuing_order.cast_signed().into(), message.sequence.into());
        if wants_time && self.enqueued.replace(message.enqueued) != Some(message.enqueued) {
            *enqueued = utc_datetime(message.enqueued);
        }
        if wants_subject {
            *subject = message.labels.subject().into();
        }
        if wants_trace {
            *trace = message.labels.trace().map(|trace| trace.to_string()).into();
        }
        (*deliveries, *body) =
            (i32::try_from(message.delivery_count).unwrap_or(i32::MAX).into(), body_value(&message.body));
        &self.row
    }
}

pub(super) fn validation_code(validation: ValidationClass) -> &'static str {
    match validation {
        ValidationClass::None => "N ",
        ValidationClass::Empty => "E ",
        ValidationClass::Xml => "X ",
        ValidationClass::Json => "J ",
    }
}
