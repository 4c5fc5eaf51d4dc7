//! The node's recently used programs, found by their text.

use std::hash::BuildHasher;
use std::sync::Arc;

use duologue_broker::{Catalog, DatabaseId, SchemaId};
use duologue_values::Result;
use foldhash::fast::RandomState;
use lru::LruCache;
use parking_lot::Mutex;

use super::{Program, TypeSource};

/// The estimated memory of all programs together.
const CAPACITY: usize = 32 << 20;

/// A larger program is not kept, since it would push out many others.
const MAX_ENTRY: usize = CAPACITY / 8;

pub(crate) struct ProgramCache {
    hasher: RandomState,
    entries: Mutex<Entries>,
}

struct Entries {
    /// Keyed by hash so that a lookup copies no text. Of two texts with one hash, the later is kept.
    by_hash: LruCache<u64, Entry>,
    bytes: usize,
}

struct Entry {
    text: Box<str>,
    declarations: Box<str>,
    quoted_identifier: bool,
    program: Arc<Program>,
    bytes: usize,
}

impl ProgramCache {
    pub fn new() -> Self {
        let entries = Entries { by_hash: LruCache::unbounded(), bytes: 0 };
        Self { hasher: RandomState::default(), entries: Mutex::new(entries) }
    }

    /// The program for a text. Each database gets its own, so that two do not keep replacing each other's plans.
    pub fn get(
        &self,
        database: DatabaseId,
        text: &str,
        declarations: &str,
        quoted_identifier: bool,
        catalog: impl Fn() -> Arc<Catalog>,
    ) -> Result<Arc<Program>> {
        let hash = self.hasher.hash_one((database, text, declarations, quoted_identifier));
        if let Some(entry) = self.entries.lock().by_hash.get(&hash)
            && *entry.text == *text
            && *entry.declarations == *declarations
            && entry.quoted_identifier == quoted_identifier
            && entry.program.types.iter().all(|used| used.holds(&catalog(), database))
        {
            return Ok(Arc::clone(&entry.program));
        }
        let types = TypeSource { catalog: catalog(), database, home: SchemaId::DBO };
        let program = Arc::new(Program::compile(text, declarations, quoted_identifier, types)?);
        let bytes = estimate(text.len() + declarations.len(), &program);
        if bytes <= MAX_ENTRY {
            let entry = Entry {
                text: text.into(),
                declarations: declarations.into(),
                quoted_identifier,
                program: program.clone(),
                bytes,
            };
            self.entries.lock().insert(hash, entry);
        }
        Ok(program)
    }
}

/// Trees and plans grow with the text that they came from.
fn estimate(text_bytes: usize, program: &Program) -> usize {
    512 * (program.instructions.len() + 1) + 32 * text_bytes
}

impl Entries {
    fn insert(&mut self, hash: u64, entry: Entry) {
        self.bytes += entry.bytes;
        self.bytes -= self.by_hash.put(hash, entry).map_or(0, |replaced| replaced.bytes);
        while self.bytes > CAPACITY
            && let Some((_, evicted)) = self.by_hash.pop_lru()
        {
            self.bytes -= evicted.bytes;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn programs_are_shared_until_newer_ones_push_them_out() {
        let cache = ProgramCache::new();
        let get =
            |text: &str, declarations| cache.get(DatabaseId::MASTER, text, declarations, true, Arc::default).unwrap();
        let first = get("SELECT @a", "@a int");
        assert!(Arc::ptr_eq(&first, &get("SELECT @a", "@a int")));
        assert!(!Arc::ptr_eq(&first, &get("SELECT @a", "@a bigint")));

        for number in 0..20 {
            get(&format!("SELECT {number} --{}", "x".repeat(100_000)), "");
            assert!(cache.entries.lock().bytes <= CAPACITY);
        }
        assert!(!Arc::ptr_eq(&first, &get("SELECT @a", "@a int")));
    }
}
