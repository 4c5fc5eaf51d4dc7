//! The node's recently used programs, found by their text, and those of the system procedures.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use duologue_governor::{Mutex, usage};
use duologue_tsql::ast::StatementKind;
use duologue_values::Result;
use foldhash::fast::RandomState;
use lru::LruCache;

use super::Program;
use crate::catalog::names::Here;
use crate::catalog::types::TypeSource;
use crate::catalog::{Catalog, kept, syntax};
use crate::statements::procedures::SystemProcedure;
use crate::statements::procedures::work::Work;

/// The memory of all programs together, unless the node's budget is small.
const CAPACITY: usize = 32 << 20;

/// What an instruction is expected to take, with its plan.
const INSTRUCTION_BYTES: usize = 512;

pub(crate) struct ProgramCache {
    capacity: usize,
    hasher: RandomState,
    entries: Mutex<Entries>,
    built_in: Mutex<BTreeMap<&'static str, Arc<Program>>>,
}

struct Entries {
    /// Keyed by hash so that a lookup copies no text. Of two texts with one hash, the later is kept.
    by_hash: LruCache<u64, CachedProgram>,
    bytes: usize,
}

struct CachedProgram {
    text: Box<str>,
    declarations: Box<str>,
    quoted_identifier: bool,
    program: Arc<Program>,
    bytes: usize,
}

impl ProgramCache {
    pub fn new() -> Self {
        let entries = Entries { by_hash: LruCache::unbounded(), bytes: 0 };
        Self {
            capacity: CAPACITY.min(usage().budget / 16),
            hasher: RandomState::default(),
            entries: Mutex::new(entries),
            built_in: Mutex::default(),
        }
    }

    /// The program for a text. Each database and default schema gets its own, so that two do not keep replacing each other's plans.
    pub fn get(
        &self,
        here: Here,
        text: &str,
        declarations: &str,
        quoted_identifier: bool,
        catalog: impl Fn() -> Arc<Catalog>,
    ) -> Result<Arc<Program>> {
        let compile = || {
            let types = TypeSource { catalog: catalog(), database: here.database, home: here.schema };
            Program::compile(text, declarations, quoted_identifier, types)
        };
        // A larger program is not kept, since it would push out many others.
        let (most_bytes, text_bytes) = (self.capacity / 8, text.len() + declarations.len());
        if text_bytes > most_bytes {
            return compile().map(Arc::new);
        }
        let hash = self.hasher.hash_one((here, text, declarations, quoted_identifier));
        if let Some(entry) = self.entries.lock().by_hash.get(&hash)
            && *entry.text == *text
            && *entry.declarations == *declarations
            && entry.quoted_identifier == quoted_identifier
            && entry.program.declarations.types.iter().all(|used| used.holds(&catalog(), here.database))
        {
            return Ok(Arc::clone(&entry.program));
        }
        let mut program = compile()?;
        let bytes = estimate(text_bytes, &program);
        program.cache_key = (bytes <= most_bytes).then_some(hash);
        let program = Arc::new(program);
        if program.cache_key.is_some() {
            let entry = CachedProgram {
                text: text.into(),
                declarations: declarations.into(),
                quoted_identifier,
                program: program.clone(),
                bytes,
            };
            let mut entries = self.entries.lock();
            entries.bytes += entry.bytes;
            entries.bytes -= entries.by_hash.put(hash, entry).map_or(0, |replaced| replaced.bytes);
            entries.shrink_to(self.capacity);
        }
        Ok(program)
    }

    /// That of `sp_executesql` has only its own two parameters.
    pub fn system_procedure(&self, procedure: &SystemProcedure) -> Result<Arc<Program>> {
        if let Some(kept) = self.built_in.lock().get(procedure.name) {
            return Ok(Arc::clone(kept));
        }
        let program = Arc::new(match procedure.work {
            Work::ExecuteSql => {
                Program::native("@stmt nvarchar(max), @params nvarchar(max)", |_, _| Box::pin(async { Ok(0) }))
            }
            Work::Native { parameters, body } => Program::native(parameters, body),
            Work::Script(text) => match syntax::parse(text, true)?.pop().map(|statement| statement.kind) {
                Some(StatementKind::DefineModule(tree)) => Program::compile_module(&tree, text.len(), &[], None),
                _ => unreachable!("the script of a system procedure is its definition"),
            },
        }?);
        self.built_in.lock().insert(procedure.name, Arc::clone(&program));
        Ok(program)
    }

    /// Counts a new plan of the program. One that expands views or reads wide tables is far larger than its text.
    pub fn grow(&self, program: &Program, plan_bytes: usize) {
        if plan_bytes <= 2 * INSTRUCTION_BYTES {
            return;
        }
        if program.module.is_some() {
            return kept::grow(plan_bytes);
        }
        let Some(key) = program.cache_key else { return };
        let mut entries = self.entries.lock();
        if let Some(entry) = entries.by_hash.peek_mut(&key) {
            entry.bytes += plan_bytes;
            if entry.bytes > self.capacity / 8 {
                entries.by_hash.demote(&key);
            }
            entries.bytes += plan_bytes;
            entries.shrink_to(self.capacity);
        }
    }
}

/// Trees and plans grow with the text that they came from.
fn estimate(text_bytes: usize, program: &Program) -> usize {
    INSTRUCTION_BYTES * (program.instructions.len() + 1) + 32 * text_bytes
}

impl Entries {
    fn shrink_to(&mut self, capacity: usize) {
        while self.bytes > capacity
            && let Some((_, evicted)) = self.by_hash.pop_lru()
        {
            self.bytes -= evicted.bytes;
        }
    }
}

#[cfg(test)]
mod tests {
    use duologue_txn::DatabaseId;

    use super::*;

    #[test]
    fn programs_are_shared_until_newer_ones_push_them_out() {
        let cache = ProgramCache::new();
        let get = |text: &str, declarations| {
            cache.get(Here::dbo(DatabaseId::MASTER), text, declarations, true, Arc::default).unwrap()
        };
        let first = get("SELECT @a", "@a int");
        assert!(Arc::ptr_eq(&first, &get("SELECT @a", "@a int")));
        assert!(!Arc::ptr_eq(&first, &get("SELECT @a", "@a bigint")));

        for number in 0..20 {
            get(&format!("SELECT {number} --{}", "x".repeat(100_000)), "");
            assert!(cache.entries.lock().bytes <= CAPACITY);
        }
        let second = get("SELECT @a", "@a int");
        assert!(!Arc::ptr_eq(&first, &second));

        cache.grow(&second, CAPACITY);
        assert!(!Arc::ptr_eq(&second, &get("SELECT @a", "@a int")));
    }
}
