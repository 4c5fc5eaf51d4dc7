//! The views of what DDL has defined.

use duologue_broker::catalog::{Database, Validation};
use duologue_broker::{MessageTypeId, Role};
use duologue_values::SqlType::{Bit, Char, DateTime, Int, SmallInt, TinyInt};
use duologue_values::{Result, SqlType, Value};

use super::{DBO, local_datetime, utc_datetime};
use crate::messaging::Numbered;
use crate::messaging::queue::validation_code;
use crate::query::Row;
use crate::run::Context;
use crate::views::{SystemView, ViewColumn as Column, ViewRequest, ViewRows, ViewSource};

const NAME: Column = Column::new("name", SqlType::SYSNAME);
const OWNER: Column = Column::new("principal_id", Int).nullable();
const DESCRIPTION: SqlType = SqlType::nvarchar(60);
const REMOTE_SERVICE: Column = Column::new("remote_service_name", SqlType::nvarchar(256)).nullable().binary();

/// A view whose rows are a function of one database's catalog.
macro_rules! view {
    ($name:literal, [$($column:expr),* $(,)?], $rows:expr) => {
        SystemView {
            schema: "sys",
            name: $name,
            columns: &[$($column),*],
            rows: ViewSource::Ready(|cx, request| of_database(cx, request, $rows)),
        }
    };
}

pub(crate) const VIEWS: &[SystemView] = &[
    view!(
        "service_message_types",
        [
            NAME.binary(),
            Column::new("message_type_id", Int),
            OWNER,
            Column::new("validation", Char(2)),
            Column::new("validation_desc", DESCRIPTION).nullable(),
            Column::new("xml_collection_id", Int).nullable(),
        ],
        message_types
    ),
    view!("service_contracts", [NAME.binary(), Column::new("service_contract_id", Int), OWNER], contracts),
    view!(
        "service_contract_message_usages",
        [
            Column::new("service_contract_id", Int),
            Column::new("message_type_id", Int),
            Column::new("is_sent_by_initiator", Bit),
            Column::new("is_sent_by_target", Bit),
        ],
        message_usages
    ),
    view!(
        "services",
        [NAME.binary(), Column::new("service_id", Int), OWNER, Column::new("service_queue_id", Int)],
        services
    ),
    view!(
        "service_contract_usages",
        [Column::new("service_id", Int), Column::new("service_contract_id", Int)],
        contract_usages
    ),
    view!("service_queue_usages", [Column::new("service_id", Int), Column::new("service_queue_id", Int)], queue_usages),
    view!(
        "service_queues",
        [
            NAME,
            Column::new("object_id", Int),
            OWNER,
            Column::new("schema_id", Int),
            Column::new("parent_object_id", Int),
            Column::new("type", Char(2)).nullable(),
            Column::new("type_desc", DESCRIPTION).nullable(),
            Column::new("create_date", DateTime),
            Column::new("modify_date", DateTime),
            Column::new("is_ms_shipped", Bit),
            Column::new("is_published", Bit),
            Column::new("is_schema_published", Bit),
            Column::new("max_readers", SmallInt).nullable(),
            Column::new("activation_procedure", SqlType::nvarchar(776)).nullable(),
            Column::new("execute_as_principal_id", Int).nullable(),
            Column::new("is_activation_enabled", Bit),
            Column::new("is_receive_enabled", Bit),
            Column::new("is_enqueue_enabled", Bit),
            Column::new("is_retention_enabled", Bit),
            Column::new("is_poison_message_handling_enabled", Bit).nullable(),
        ],
        queues
    ),
    view!(
        "conversation_priorities",
        [
            Column::new("priority_id", Int),
            NAME,
            Column::new("service_contract_id", Int).nullable(),
            Column::new("local_service_id", Int).nullable(),
            REMOTE_SERVICE,
            Column::new("priority", TinyInt),
        ],
        priorities
    ),
    view!(
        "routes",
        [
            NAME,
            Column::new("route_id", Int),
            OWNER,
            REMOTE_SERVICE,
            Column::new("broker_instance", SqlType::SYSNAME).nullable(),
            Column::new("lifetime", DateTime).nullable(),
            Column::new("address", SqlType::nvarchar(256)).nullable(),
            Column::new("mirror_address", SqlType::nvarchar(256)).nullable(),
        ],
        routes
    ),
];

fn of_database(cx: &mut Context<'_>, request: &ViewRequest, rows: fn(&Database) -> Vec<Row>) -> Result<ViewRows> {
    Ok(Box::new(rows(cx.session.catalog().database(request.database).numbered()?).into_iter().map(Ok)))
}

fn message_types(database: &Database) -> Vec<Row> {
    let rows = database.message_types.iter().map(|each| {
        let (description, collection) = match each.validation {
            Validation::None => ("BINARY", None),
            Validation::Empty => ("EMPTY", None),
            Validation::WellFormedXml => ("XML", None),
            Validation::ValidXml(collection) => ("XML", Some(collection.0)),
        };
        let code = validation_code(each.validation.class());
        vec![(*each.name).into(), each.id.0.into(), DBO.into(), code.into(), description.into(), collection.into()]
    });
    rows.collect()
}

fn contracts(database: &Database) -> Vec<Row> {
    database.contracts.iter().map(|each| vec![(*each.name).into(), each.id.0.into(), DBO.into()]).collect()
}

fn message_usages(database: &Database) -> Vec<Row> {
    let rows = database.contracts.iter().flat_map(|contract| {
        contract.usages.iter().map(|(MessageTypeId(message_type), sent_by)| {
            let (initiator, target) = (sent_by.allows(Role::Initiator), sent_by.allows(Role::Target));
            vec![contract.id.0.into(), (*message_type).into(), initiator.into(), target.into()]
        })
    });
    rows.collect()
}

fn services(database: &Database) -> Vec<Row> {
    database
        .services
        .iter()
        .map(|each| vec![(*each.name).into(), each.id.0.into(), DBO.into(), each.queue.0.into()])
        .collect()
}

fn contract_usages(database: &Database) -> Vec<Row> {
    let usages =
        database.services.iter().flat_map(|service| service.contracts.iter().map(|contract| (service.id, contract)));
    usages.map(|(service, contract)| vec![service.0.into(), contract.0.into()]).collect()
}

fn queue_usages(database: &Database) -> Vec<Row> {
    database.services.iter().map(|each| vec![each.id.0.into(), each.queue.0.into()]).collect()
}

fn queues(database: &Database) -> Vec<Row> {
    let rows = database.objects().filter_map(|object| {
        let options = object.as_queue()?;
        Some(vec![
            (*object.name.name).into(),
            object.id.0.into(),
            Value::Null,
            object.name.schema.0.into(),
            0.into(),
            "SQ".into(),
            "SERVICE_QUEUE".into(),
            local_datetime(object.created),
            local_datetime(object.modified),
            false.into(),
            false.into(),
            false.into(),
            0.into(),
            Value::Null,
            Value::Null,
            false.into(),
            options.is_enabled.into(),
            options.is_enabled.into(),
            options.retains.into(),
            options.stops_on_poison.into(),
        ])
    });
    rows.collect()
}

fn priorities(database: &Database) -> Vec<Row> {
    let rows = database.priorities.iter().map(|rule| {
        vec![
            rule.id.0.into(),
            (*rule.name).into(),
            rule.criteria.contract.map(i32::from).into(),
            rule.criteria.local_service.map(i32::from).into(),
            rule.criteria.remote_service.as_deref().into(),
            rule.level.into(),
        ]
    });
    rows.collect()
}

fn routes(database: &Database) -> Vec<Row> {
    let rows = database.routes.iter().map(|route| {
        vec![
            (*route.name).into(),
            route.id.0.into(),
            DBO.into(),
            route.options.service.as_deref().into(),
            route.options.broker.map(|guid| guid.to_string()).into(),
            route.options.expires.map(utc_datetime).into(),
            route.options.address.as_str().into(),
            Value::Null,
        ]
    });
    rows.collect()
}
