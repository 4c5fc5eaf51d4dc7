//! The views of XML schema collections.

use std::sync::Arc;

use duologue_broker::MessageTypeId;
use duologue_broker::catalog::{MessageType, Validation};
use duologue_txn::ObjectId;
use duologue_txn::catalog::{Class, Namespace};
use duologue_values::SqlType::{DateTime, Int};
use duologue_values::{Result, Value};

use super::local_datetime;
use crate::catalog::object::Object;
use crate::query::context::Context;
use crate::system::views::{NAME, SystemView, ViewRequest, owned, view};

pub(crate) const VIEWS: &[SystemView] = &[
    view! { "sys"."xml_schema_collections", for collection in collections;
        xml_collection_id: Int => collection.id.0;
        schema_id: Int => collection.name.schema.0;
        principal_id: Int, nullable => Value::Null;
        name: NAME => &*collection.name.name;
        create_date: DateTime => local_datetime(collection.created);
        modify_date: DateTime => local_datetime(collection.modified);
    },
    view! { "sys"."message_type_xml_schema_collection_usages", for (message_type, collection) in usages;
        message_type_id: Int => message_type.0;
        xml_collection_id: Int => collection.0;
    },
];

fn collections(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<Arc<Object>>> {
    request.objects_in(cx, Namespace::XML_SCHEMA_COLLECTIONS)
}

fn usages(cx: &Context<'_>, request: &ViewRequest) -> Result<Vec<(MessageTypeId, ObjectId)>> {
    let usage = |message_type: &Arc<MessageType>| match message_type.validation {
        Validation::ValidXml(collection) => Some((message_type.id, collection)),
        _ => None,
    };
    let message_types = owned(Class::MessageType, |database| &database.message_types)(cx, request)?;
    Ok(message_types.iter().map(|(message_type, _)| message_type).filter_map(usage).collect())
}
