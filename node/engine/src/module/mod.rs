//! Procedures, functions, triggers and views. The catalog stores each as its text.
//!
//! A module is parsed and compiled when first needed. Its catalog entry refers to the results for as long as they are
//! kept. Whoever is running a module keeps the version that it started with.

mod ddl;
mod function;

use std::sync::Arc;

use duologue_broker::catalog::RunAs;
use duologue_governor::discard;
use duologue_tsql::ast::{self, ObjectKind, ObjectName, StatementKind};
use duologue_txn::{DatabaseId, ObjectId};
use duologue_values::{ErrorKind, Result};
use serde::{Deserialize, Serialize};

use crate::binder::Binder;
use crate::catalog::Database;
use crate::objects::{Object, SchemaObject};
use crate::program::{self, Kept, Program, TEXT_BYTES_PER_PART};
use crate::run::Frame;
use crate::security::Link;

pub(crate) use ddl::{ModuleDdl, drop_triggers, enable_triggers};

/// How many times larger than their text a tree, and a program with its plans, may be.
const TREE_GROWTH: usize = 32;
const PROGRAM_GROWTH: usize = 96;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Module {
    pub kind: Kind,
    /// The batch that defined it.
    pub text: Arc<str>,
    /// The setting under which the text is read.
    pub quoted_identifier: bool,
    /// `None` is CALLER.
    pub execute_as: Option<RunAs>,
    pub schema_bound: bool,
    /// `WITH ENCRYPTION`, which hides the text from the catalog views.
    pub encrypted: bool,
    /// `RETURNS NULL ON NULL INPUT`
    pub null_on_null_input: bool,
    /// The user-defined types that it names. They cannot be dropped before it.
    pub types: Vec<crate::table::TypeUse>,
    #[serde(skip)]
    tree: Kept<ast::Module>,
    #[serde(skip)]
    program: Kept<Program>,
}

/// It is stored, so new variants go last.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Kind {
    Procedure,
    ScalarFunction,
    InlineFunction,
    TableFunction,
    View,
    Trigger(Trigger),
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Trigger {
    pub table: ObjectId,
    pub instead_of: bool,
    pub on_insert: bool,
    pub on_update: bool,
    pub on_delete: bool,
    pub enabled: bool,
}

impl Kind {
    /// The `type` in `sys.objects`.
    pub fn type_code(self) -> &'static str {
        match self {
            Self::Procedure => "P",
            Self::ScalarFunction => "FN",
            Self::InlineFunction => "IF",
            Self::TableFunction => "TF",
            Self::View => "V",
            Self::Trigger(_) => "TR",
        }
    }

    /// What DROP calls it.
    fn family(self) -> ObjectKind {
        match self {
            Self::Procedure => ObjectKind::Procedure,
            Self::ScalarFunction | Self::InlineFunction | Self::TableFunction => ObjectKind::Function,
            Self::View => ObjectKind::View,
            Self::Trigger(_) => ObjectKind::Trigger,
        }
    }
}

impl Module {
    /// The syntax tree. Its name is the one that the text gives, which a rename does not change.
    pub fn tree(&self) -> Result<Arc<ast::Module>> {
        self.tree.get_or_make(TREE_GROWTH * self.text.len(), || {
            match program::parse(&self.text, self.quoted_identifier)?.pop().map(|statement| statement.kind) {
                Some(StatementKind::DefineModule(tree)) => Ok(tree),
                _ => Err(ErrorKind::DamagedData.with("The stored text of a module is not a definition.")),
            }
        })
    }

    /// The parameters and the body. A view or an inline function has no instructions.
    pub fn program(&self) -> Result<Arc<Program>> {
        self.program.get_or_make(PROGRAM_GROWTH * self.text.len(), || {
            let tree = self.tree()?;
            let program = Program::compile_module(&tree, self.text.len(), &self.types, None);
            discard(self.text.len() / TEXT_BYTES_PER_PART, tree);
            let mut program = program?;
            if let Kind::Trigger(trigger) = self.kind {
                program.trigger_table = Some(trigger.table);
            }
            Ok(Arc::new(program))
        })
    }
}

/// A module, and where it is in the catalog.
#[derive(Clone)]
pub(crate) struct ModuleRef {
    pub database: DatabaseId,
    pub object: Arc<Object>,
    pub definition: Arc<Module>,
}

impl ModuleRef {
    /// `None` for an object of another kind.
    pub fn of(database: DatabaseId, object: &Arc<Object>) -> Result<Option<Self>> {
        let Some(SchemaObject::Module(definition)) = SchemaObject::of(object)? else { return Ok(None) };
        Ok(Some(Self { database, object: Arc::clone(object), definition }))
    }

    pub fn name(&self) -> &str {
        &self.object.name.name
    }

    /// The object whose owner and permissions count for it. A trigger has its table's.
    pub fn secured_as(&self) -> ObjectId {
        if let Kind::Trigger(trigger) = self.definition.kind { trigger.table } else { self.object.id }
    }

    pub fn link(&self) -> Link {
        Link::Object(self.database, self.secured_as())
    }

    /// A frame at the start of the body, with every parameter NULL.
    pub fn frame(&self) -> Result<Frame> {
        let mut frame = Frame::new(self.definition.program()?);
        frame.module = Some(self.clone());
        Ok(frame)
    }
}

/// A table's triggers, enabled or not, in the order of their creation.
pub(crate) fn triggers_of(database: &Database, table: ObjectId) -> Result<Vec<(ModuleRef, Trigger)>> {
    let mut triggers = Vec::new();
    for object in database.triggers_of(table) {
        if let Some(module) = ModuleRef::of(database.id, object)?
            && let Kind::Trigger(trigger) = module.definition.kind
        {
            triggers.push((module, trigger));
        }
    }
    Ok(triggers)
}

impl Binder<'_> {
    /// `None` if no object has the name, or one that is not a module.
    pub fn find_module(&mut self, name: &ObjectName) -> Result<Option<ModuleRef>> {
        self.find_object(name).map_or(Ok(None), |(database, object)| ModuleRef::of(database, &object))
    }
}
