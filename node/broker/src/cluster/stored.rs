//! Where the register is in the store.

use std::collections::BTreeMap;

use duologue_store::{Batch, Key, Snapshot};
use duologue_txn::DatabaseId;
use duologue_txn::fatal::Result;
use duologue_txn::record::{self, Source};

use super::register::{Entry, Register};
use crate::records::keys::{self, Space};

/// The numbers are stored in keys.
#[derive(Clone, Copy)]
enum Part {
    Own,
    Entry,
    Key,
    /// The key that a join is being tried with.
    NextKey,
}

fn key(part: Part, rest: &str) -> Key {
    let space = if matches!(part, Part::Key | Part::NextKey) { Space::MemberKey } else { Space::Cluster };
    let mut key = keys::space(DatabaseId::NODE, space);
    key.push(part as u8);
    key.extend(rest.bytes().map(|byte| byte.to_ascii_lowercase()));
    key
}

pub(super) fn next_key() -> Key {
    key(Part::NextKey, "")
}

pub(super) fn load(snapshot: &Snapshot) -> Result<Option<Register>> {
    let Some(own) = snapshot.record(&key(Part::Own, ""))? else { return Ok(None) };
    let mut entries = BTreeMap::new();
    for (row, revision) in snapshot.prefix(&key(Part::Entry, "")).zip(1..) {
        let entry = Entry { revision, ..record::decode(&row?.1)? };
        entries.insert(entry.standing.name.clone(), entry);
    }
    Ok(Some(Register { own, key: snapshot.record(&key(Part::Key, ""))?, revision: entries.len() as u64, entries }))
}

pub(super) fn changes(old: Option<&Register>, new: &Register) -> Batch {
    let mut batch = Batch::new();
    if old.is_none_or(|old| old.own != new.own) {
        batch.put(key(Part::Own, ""), record::encode(&new.own));
    }
    if let Some(own) = new.key.as_ref().filter(|_| old.is_none_or(|old| old.key != new.key)) {
        batch.put(key(Part::Key, ""), record::encode(own));
        batch.delete(next_key());
    }
    for name in old.iter().flat_map(|old| old.entries.keys()).filter(|name| !new.entries.contains_key(name)) {
        batch.delete(key(Part::Entry, name.as_str()));
    }
    for (name, entry) in new.entries.iter().filter(|(_, entry)| old.is_none_or(|old| entry.revision > old.revision)) {
        batch.put(key(Part::Entry, name.as_str()), record::encode(entry));
    }
    batch
}
