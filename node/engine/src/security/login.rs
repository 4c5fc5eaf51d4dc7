//! Logins and their passwords, of which only an Argon2 hash is stored.

use std::sync::Arc;

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use duologue_broker::catalog::{Definition, Document, Object, ObjectName};
use duologue_broker::{Broker, Catalog, DatabaseId, SchemaId};
use duologue_values::{ErrorKind, Result};
use foldhash::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tokio::sync::Semaphore;

use crate::messaging::Numbered;
use crate::names::{fold, namespace};

/// Each hash takes a core and 19 MiB for a while, so a flood of logins must not start many.
const CONCURRENT_HASHES: usize = 2;

const MAX_PASSWORD_LENGTH: usize = 128;

#[derive(Serialize, Deserialize)]
struct Login {
    /// In PHC string format, which carries the salt and the cost.
    password_hash: String,
}

/// A quick digest of a password and the stored hash that it matched.
type Proof = [u8; 32];

pub(crate) struct Logins {
    hashing: Arc<Semaphore>,
    /// Spares a driver without a pool the slow hash on each connection. It is in memory only, under a key of this run.
    proven: Mutex<HashMap<String, Proof>>,
    proof_key: [u8; 32],
}

impl Logins {
    pub fn new() -> Self {
        Self {
            hashing: Arc::new(Semaphore::new(CONCURRENT_HASHES)),
            proven: Mutex::default(),
            proof_key: rand::random(),
        }
    }

    pub fn has_password(&self, broker: &Broker, user: &str) -> bool {
        find(&broker.catalog(), user).is_some()
    }

    pub async fn set_password(&self, broker: &Broker, user: &str, password: &str) -> Result<()> {
        let invalid = || ErrorKind::BadPassword.with(format!("A password has 1 to {MAX_PASSWORD_LENGTH} characters."));
        if !(1..=MAX_PASSWORD_LENGTH).contains(&password.encode_utf16().count()) {
            return Err(invalid());
        }
        let password = password.to_owned();
        let password_hash = self.slowly(move || hash(&password)).await.ok_or_else(invalid)?;
        let definition = Definition::Foreign(Document::new(&Login { password_hash }));
        let mut transaction = broker.begin();
        match find(&transaction.catalog(), user) {
            Some(login) => transaction.alter_object(DatabaseId::MASTER, login.id, definition).await.numbered()?,
            None => {
                let name = ObjectName::new(namespace::LOGINS, SchemaId::NONE, user);
                transaction.create_object(DatabaseId::MASTER, name, definition).await.numbered()?;
            }
        }
        transaction.commit().await.numbered()?;
        Ok(())
    }

    /// An unknown user gets the same error as a wrong password, after the same work.
    pub async fn verify(&self, broker: &Broker, user: &str, password: &str) -> Result<()> {
        let refused =
            || ErrorKind::LoginFailed.with(format!("The login of '{user:.128}' is refused: wrong name or password."));
        let stored = find(&broker.catalog(), user);
        let login =
            stored.as_deref().and_then(Object::as_document).map(Document::read::<Login>).transpose().numbered()?;
        let password = password.to_owned();
        let Some(login) = login else {
            self.slowly(move || hash(&password)).await;
            return Err(refused());
        };
        let (user, proof) = (fold(user), self.proof(&login, &password));
        if self.is_proven(&user, &proof) {
            return Ok(());
        }
        // Of many connections that open together, those further back find the proof when their turn comes.
        let turn = Arc::clone(&self.hashing).acquire_owned().await;
        if !self.is_proven(&user, &proof) {
            let check = tokio::task::spawn_blocking(move || (matches(&login, &password), turn));
            let Ok((true, _turn)) = check.await else { return Err(refused()) };
            self.proven.lock().insert(user, proof);
        }
        Ok(())
    }

    fn proof(&self, login: &Login, password: &str) -> Proof {
        Sha256::new()
            .chain_update(self.proof_key)
            .chain_update(&login.password_hash)
            .chain_update(password)
            .finalize()
            .into()
    }

    fn is_proven(&self, user: &str, proof: &Proof) -> bool {
        self.proven.lock().get(user).is_some_and(|known| known[..].ct_eq(proof).into())
    }

    /// Runs a hash off the arbiter. It keeps its turn to the end, even if the caller stops waiting.
    async fn slowly<T: Send + 'static>(&self, work: impl FnOnce() -> Option<T> + Send + 'static) -> Option<T> {
        let turn = Arc::clone(&self.hashing).acquire_owned().await;
        tokio::task::spawn_blocking(move || (work(), turn)).await.ok()?.0
    }
}

fn find(catalog: &Catalog, user: &str) -> Option<Arc<Object>> {
    catalog.database(DatabaseId::MASTER).ok()?.object_named(namespace::LOGINS, SchemaId::NONE, user).cloned()
}

fn hash(password: &str) -> Option<String> {
    Argon2::default().hash_password(password.as_bytes()).ok().map(|hash| hash.to_string())
}

fn matches(login: &Login, password: &str) -> bool {
    let stored = PasswordHash::new(&login.password_hash);
    stored.is_ok_and(|stored| Argon2::default().verify_password(password.as_bytes(), &stored).is_ok())
}
