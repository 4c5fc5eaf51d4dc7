//! Keeps the programs of modules.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use duologue_governor::{Mutex, discard};
use duologue_values::Result;

use super::{Program, TEXT_BYTES_PER_PART};
use crate::catalog::kept;
use crate::catalog::module::{Kind, Module, ModuleKey};

/// How many times larger than its text a program may be, with the plans of its statements.
const PROGRAM_GROWTH: usize = 96;

/// The catalog's shelf owns them, and a program takes itself out of here as it goes.
static STORED: Mutex<BTreeMap<ModuleKey, Weak<Program>>> = Mutex::new(BTreeMap::new());

impl Program {
    /// The parameters and the body. A view or an inline function has no instructions.
    pub fn of_module(module: &Module) -> Result<Arc<Self>> {
        if let Some(kept) = STORED.lock().get(&module.key).and_then(Weak::upgrade) {
            return Ok(kept);
        }
        let tree = module.tree()?;
        let program = Self::compile_module(&tree, module.text.len(), &module.types, None);
        discard(module.text.len() / TEXT_BYTES_PER_PART, tree);
        let mut program = program?;
        program.module = Some(module.key);
        if let Kind::Trigger(trigger) = module.kind {
            program.trigger_table = Some(trigger.table);
        }
        let program = Arc::new(program);
        STORED.lock().insert(module.key, Arc::downgrade(&program));
        kept::shelve(program.clone(), PROGRAM_GROWTH * module.text.len());
        Ok(program)
    }
}

/// Two sessions may have compiled the module at once, and the other's program may still be in use.
pub(super) fn forget(key: ModuleKey) {
    let mut stored = STORED.lock();
    if stored.get(&key).is_some_and(|program| program.strong_count() == 0) {
        stored.remove(&key);
    }
}
