//! XML schema collections: the statements that define them, and their views.

use std::sync::Arc;

use duologue_broker::MessageTypeId;
use duologue_broker::catalog::{Definition, MessageType, Schema, Validation};
use duologue_documents::xml::Schemas;
use duologue_tsql::ast::{self, ObjectName};
use duologue_txn::catalog::{Class, Namespace};
use duologue_txn::{Fatal, LockMode, ObjectId, SchemaId};
use duologue_values::SqlType::{self, DateTime, Int};
use duologue_values::{ErrorKind, Result, Value};

use super::Numbered;
use super::views::local_datetime;
use crate::binder::Binder;
use crate::expr::Expr;
use crate::names;
use crate::objects::Object;
use crate::run::Context;
use crate::views::{NAME, SystemView, ViewRequest, owned, view};

/// CREATE XML SCHEMA COLLECTION, or ALTER ... ADD.
pub(crate) struct AddSchemas {
    name: ObjectName,
    schemas: Expr,
    creates: bool,
}

impl Binder<'_> {
    pub fn add_schemas(&mut self, name: &ObjectName, schemas: &ast::Expr, creates: bool) -> Result<Box<AddSchemas>> {
        Ok(Box::new(AddSchemas { name: name.clone(), schemas: self.expr_as(schemas, SqlType::Xml)?, creates }))
    }
}

impl AddSchemas {
    pub async fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let added = match cx.eval(&self.schemas, &[]).await? {
            Value::Xml(text) if !text.is_empty() => text.to_string(),
            _ => return Err(ErrorKind::XmlSchemaMissing.with("The schemas of a collection cannot be NULL or empty.")),
        };
        let database = cx.session.database.id;
        if self.creates {
            let (database, mut name) = names::place_object(&cx.session.catalog(), database, &self.name)?;
            name.namespace = Namespace::XML_SCHEMA_COLLECTIONS;
            let definition = definition(added)?;
            return cx.transaction().create_object(database, name, definition).await.map(drop).numbered();
        }
        let old = lock(cx, &self.name, LockMode::Exclusive).await?;
        let catalog = cx.session.catalog();
        let schemas =
            catalog.database(database).numbered()?.xml_schemas(old).ok_or(Fatal::Damaged("XML schema collection"));
        let definition = definition(schemas.numbered()?.text.clone() + &added)?;
        cx.transaction().alter_object(database, old, definition).await.numbered()
    }
}

fn definition(text: String) -> Result<Definition> {
    Schemas::compile(&text)?;
    Ok(Definition::of(&Schema::new(text)))
}

/// A message type takes a shared lock, which keeps the collection from being dropped until the type can be seen.
pub(super) async fn lock(cx: &mut Context<'_>, name: &ObjectName, mode: LockMode) -> Result<ObjectId> {
    let (catalog, database) = (cx.session.catalog(), cx.session.database.id);
    let missing = || ErrorKind::NotFound.with(format!("There is no XML schema collection named '{name}'."));
    let found = names::find_from(&catalog, database, SchemaId::DBO, Namespace::XML_SCHEMA_COLLECTIONS, name);
    match cx.transaction().lock_object(database, found.ok_or_else(missing)?.1.id, mode).await {
        Err(duologue_txn::Error::Dropped(_)) => Err(missing()),
        locked => locked.numbered().map(|collection| collection.id),
    }
}

pub(super) async fn drop_collection(cx: &mut Context<'_>, name: &ObjectName) -> Result<()> {
    let id = lock(cx, name, LockMode::Exclusive).await?;
    let (catalog, database) = (cx.session.catalog(), cx.session.database.id);
    let uses = |each: &&Arc<MessageType>| matches!(each.validation, Validation::ValidXml(used) if used == id);
    if let Some(user) = catalog.database(database).numbered()?.message_types.iter().find(uses) {
        let message = format!("The message type '{}' uses the XML schema collection '{name}'.", user.name);
        return Err(ErrorKind::XmlSchemaInUse.with(message));
    }
    cx.transaction().drop_object(database, id).await.numbered()
}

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
