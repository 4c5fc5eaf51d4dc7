//! Keeps the databases' histories, and what they know of those on other nodes. `dialog::history` has the rules.

use std::sync::Arc;

use bytes::Bytes;
use duologue_governor::Mutex;
use duologue_store::{Batch, Store};
use duologue_txn::fatal::Result;
use duologue_txn::random::HashMap;
use duologue_txn::record::{self, Source};
use duologue_txn::{DatabaseId, Kernel, Serial, Timestamp};

use super::keys;
use crate::dialog::history::{Acquaintance, Greeting, History, Life, Mark};
use crate::ids::BrokerGuid;

/// Knows the present life of each database.
pub(crate) struct Histories {
    kernel: Arc<Kernel>,
    present: Mutex<HashMap<DatabaseId, Present>>,
}

/// The default is for a database that has been created since the node started.
#[derive(Clone, Copy, Default)]
struct Present {
    awake_since: Timestamp,
    first_serial: u64,
    /// It had spoken to another node before it awoke.
    has_history: bool,
    /// It enters the history when it is first needed.
    life: Option<Life>,
}

/// What has come of a greeting.
pub(crate) struct Greeted {
    pub reply: Greeting,
    /// Its sender's history is known, and has its mark.
    pub is_known: bool,
    pub has_gone_back: bool,
}

/// `position` is where the log of the stored life ended.
pub(crate) fn end_life(kernel: &Kernel, database: DatabaseId, position: u64) -> Result<()> {
    let history: History = kernel.store().record(&keys::own_history(database))?.unwrap_or_default();
    if let Some(mut history) = Some(history).filter(|history| history.present().is_some()) {
        history.end_life(position);
        let mut batch = Batch::new();
        batch.put(keys::own_history(database), record::encode(&history));
        kernel.commit(batch)?;
    }
    Ok(())
}

impl Histories {
    pub fn new(kernel: Arc<Kernel>) -> Self {
        Self { kernel, present: Mutex::default() }
    }

    /// For a database that the node has found at its start, or restored.
    pub fn wake_database(&self, database: DatabaseId, position: u64) -> Result<()> {
        end_life(&self.kernel, database, position)?;
        let has_history = self.kernel.store().get(&keys::own_history(database))?.is_some();
        let present = Present {
            awake_since: self.kernel.now(),
            first_serial: self.kernel.serials().take_one()?.0,
            has_history,
            life: None,
        };
        self.present.lock().insert(database, present);
        Ok(())
    }

    pub fn awake_since(&self, database: DatabaseId) -> Timestamp {
        self.present(database).awake_since
    }

    pub fn has_met_other_nodes(&self, database: DatabaseId) -> bool {
        self.present(database).has_history
    }

    pub fn greeting(&self, database: DatabaseId, broker: BrokerGuid) -> Result<Greeting> {
        let mark = Mark { life: self.life(database)?, position: self.kernel.store().tail().0 };
        Ok(Greeting { broker, mark, asks_since: None, answer: None })
    }

    /// If the other has gone back, the same commit stores an order to sweep, which the caller must start.
    pub fn hear(&self, database: DatabaseId, broker: BrokerGuid, heard: &Greeting) -> Result<Greeted> {
        let (mut reply, mut has_gone_back) = (self.greeting(database, broker)?, false);
        if let Some(life) = heard.asks_since {
            // The history of a deposed leader would say that the database has gone back.
            self.kernel.store().require_confirmation();
            reply.answer =
                Some((life, Arc::new(self.kernel.store().record(&keys::own_history(database))?.unwrap_or_default())));
        }
        let key = keys::acquaintance(database, heard.broker);
        let known = loop {
            let stored = self.kernel.store().get(&key)?;
            let mut batch = Batch::new();
            let known = match (stored.as_deref().map(record::decode::<Acquaintance>).transpose()?, &heard.answer) {
                (None, _) => Acquaintance::new(heard.mark.life),
                (Some(mut known), Some((life, history))) if *life == known.life && *life != heard.mark.life => {
                    has_gone_back = known.follow(heard.mark, history);
                    batch.put(keys::far_history(database, heard.broker), record::encode(history));
                    if has_gone_back {
                        batch.put(keys::sweep(database, None), record::encode(&self.kernel.serials().take_one()?));
                    }
                    known
                }
                (Some(known), _) => break known,
            };
            batch.require(key.clone(), stored);
            batch.put(key.clone(), record::encode(&known));
            if self.kernel.commit(batch)? {
                break known;
            }
            has_gone_back = false;
        };
        let is_known = is_remembered(self.kernel.store(), database, heard.broker, &known, heard.mark)?;
        reply.asks_since = (!is_known).then_some(known.life);
        Ok(Greeted { reply, is_known, has_gone_back })
    }

    fn present(&self, database: DatabaseId) -> Present {
        self.present.lock().get(&database).copied().unwrap_or_default()
    }

    fn life(&self, database: DatabaseId) -> Result<Life> {
        let (present, key) = (self.present(database), keys::own_history(database));
        if let Some(life) = present.life {
            return Ok(life);
        }
        loop {
            let stored = self.kernel.store().get(&key)?;
            let mut history: History = stored.as_deref().map(record::decode).transpose()?.unwrap_or_default();
            if let Some(life) = history.present() {
                self.present.lock().entry(database).or_default().life = Some(life);
                return Ok(life);
            }
            history.begin_life(self.kernel.now(), Serial(present.first_serial));
            let mut batch = Batch::new();
            batch.require(key.clone(), stored);
            batch.put(key.clone(), record::encode(&history));
            self.kernel.commit(batch)?;
        }
    }
}

/// With the record as it is stored, for a precondition.
pub(crate) fn acquaintance(
    store: &Store,
    database: DatabaseId,
    far: BrokerGuid,
) -> Result<Option<(Acquaintance, Bytes)>> {
    let stored = store.get(&keys::acquaintance(database, far))?;
    stored.map(|stored| Ok((record::decode(&stored)?, stored))).transpose()
}

/// Whether the far database still has all that it had committed at the mark.
pub(crate) fn is_remembered(
    store: &Store,
    database: DatabaseId,
    far: BrokerGuid,
    known: &Acquaintance,
    mark: Mark,
) -> Result<bool> {
    let history = || store.record::<History>(&keys::far_history(database, far));
    Ok(mark.life == known.life || history()?.is_some_and(|history| history.has(mark)))
}
