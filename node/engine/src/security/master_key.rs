//! A database's master key. Only its existence is recorded: nothing is encrypted with it, so its password is not kept.

use duologue_broker::catalog::{Definition, Document, ObjectName};
use duologue_broker::{ObjectId, SchemaId};
use duologue_values::{ErrorKind, Result};

use crate::messaging::Numbered;
use crate::names::namespace;
use crate::run::Context;

const NAME: &str = "##MS_DatabaseMasterKey##";

pub(crate) async fn create_master_key(cx: &mut Context<'_>) -> Result<()> {
    if find(cx)?.is_some() {
        return Err(ErrorKind::MasterKeyExists.with("The database already has a master key."));
    }
    let (database, name) = (cx.session.database.id, ObjectName::new(namespace::KEYS, SchemaId::NONE, NAME));
    cx.transaction().create_object(database, name, Definition::Foreign(Document::new(&()))).await.numbered()?;
    Ok(())
}

pub(crate) async fn drop_master_key(cx: &mut Context<'_>) -> Result<()> {
    let key = find(cx)?.ok_or_else(|| ErrorKind::NotFound.with("The database has no master key."))?;
    let database = cx.session.database.id;
    cx.transaction().drop_object(database, key).await.numbered()
}

fn find(cx: &Context<'_>) -> Result<Option<ObjectId>> {
    let catalog = cx.session.catalog();
    Ok(catalog
        .database(cx.session.database.id)
        .numbered()?
        .object_named(namespace::KEYS, SchemaId::NONE, NAME)
        .map(|key| key.id))
}
