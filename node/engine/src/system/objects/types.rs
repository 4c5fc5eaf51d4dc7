//! A data type as the catalog views and functions show it.

use std::sync::Arc;

use duologue_txn::catalog::Namespace;
use duologue_txn::{ObjectId, SchemaId};
use duologue_values::{Collation, Result, SqlType};

use crate::catalog::table::ROW_VERSION;
use crate::catalog::types::UserType;
use crate::catalog::{Database, names};

pub(crate) struct ListedType {
    pub id: i32,
    pub schema: SchemaId,
    pub name: Arc<str>,
    /// `None` for a table type.
    pub base: Option<SqlType>,
    pub is_nullable: bool,
}

pub(crate) const TABLE_TYPE: u8 = 243;
const NUMERIC: i32 = 108;
const SYSNAME: i32 = 256;

impl ListedType {
    pub fn all(database: &Database) -> Result<Vec<Self>> {
        let built_in = |id, name: &str, base| Self {
            id,
            schema: names::SYS,
            name: name.into(),
            base: Some(base),
            is_nullable: id != SYSNAME,
        };
        let mut types: Vec<_> =
            SqlType::SYSTEM_TYPES.iter().map(|ty| built_in(ty.system_type_id().into(), ty.name(), *ty)).collect();
        types.push(built_in(NUMERIC, "numeric", SqlType::decimal(38, 38)));
        types.push(built_in(ROW_VERSION.0, "timestamp", SqlType::Binary(8)));
        types.push(built_in(SYSNAME, "sysname", SqlType::SYSNAME));
        for object in database.objects_in(Namespace::TYPES) {
            let (base, is_nullable) = match UserType::of(object)? {
                Some(UserType::Alias { ty, nullable }) => (Some(ty), nullable),
                Some(UserType::Table(_)) => (None, false),
                None => continue,
            };
            let (schema, name) = (object.name.schema, Arc::clone(&object.name.name));
            types.push(Self { id: object.id.0, schema, name, base, is_nullable });
        }
        Ok(types)
    }

    pub fn system_type_id(&self) -> u8 {
        u8::try_from(self.id).unwrap_or_else(|_| self.base.map_or(TABLE_TYPE, SqlType::system_type_id))
    }
}

pub(crate) fn user_type_id(ty: SqlType, alias: Option<ObjectId>) -> i32 {
    alias.map_or(ty.system_type_id().into(), |alias| alias.0)
}

/// `None` unless the type is a string.
pub(crate) fn collation_of(ty: SqlType, collation: Collation) -> Option<&'static str> {
    ty.is_text().then(|| collation.name())
}
