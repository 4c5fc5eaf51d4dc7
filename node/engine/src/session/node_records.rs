//! The engine's records that belong to no database.

use duologue_store::Key;
use duologue_txn::DatabaseId;
use duologue_txn::keys::rows_prefix;

/// The numbers are stored in keys.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    /// The digest of the secret.
    Token,
    /// The day, and the digest of the login and the key.
    Idempotency,
}

pub(crate) fn key(kind: Kind, fields: &[&[u8]]) -> Key {
    let mut key = rows_prefix(DatabaseId::NODE);
    key.push(kind as u8);
    fields.iter().for_each(|field| key.extend_from_slice(field));
    key
}
