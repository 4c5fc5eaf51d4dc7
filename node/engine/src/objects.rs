//! The schema objects that the engine defines. The broker's catalog stores them, beside its queues.

use std::sync::Arc;

use duologue_broker::catalog::{Definition, Document, Object};
use duologue_values::Result;
use serde::{Deserialize, Serialize};

use crate::messaging::Numbered;
use crate::module::Module;
use crate::table::{ConstraintObject, Table};

/// The document of every object in `Namespace::OBJECTS` but a queue. It is stored, so new variants go last.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum SchemaObject {
    Table(Arc<Table>),
    Module(Arc<Module>),
    Constraint(ConstraintObject),
}

impl SchemaObject {
    /// `None` for a queue.
    pub fn of(object: &Object) -> Result<Option<Self>> {
        Ok(object.as_document().map(Document::read::<Self>).transpose().numbered()?.map(Arc::unwrap_or_clone))
    }

    pub fn definition(&self) -> Definition {
        Definition::Foreign(Document::new(self))
    }
}

/// The `type` that `sys.objects` and `OBJECT_ID` know an object by.
pub(crate) fn type_code(object: &Object) -> Result<&'static str> {
    Ok(match SchemaObject::of(object)? {
        None => "SQ",
        Some(SchemaObject::Table(_)) => "U",
        Some(SchemaObject::Constraint(constraint)) => constraint.kind.type_code(),
        Some(SchemaObject::Module(module)) => module.kind.type_code(),
    })
}
