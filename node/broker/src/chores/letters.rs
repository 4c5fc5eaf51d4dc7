//! One chore for each database that has dead letters or has just dropped messages. It logs how many, a burst in one
//! line, and removes the letters that are past the database's limits.

use std::sync::Arc;
use std::time::Duration;

use duologue_txn::fatal::Result;
use duologue_txn::record::Source;
use duologue_txn::{DatabaseId, Timestamp};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::run_chore;
use crate::actors::{Node, Pending};
use crate::ids::LetterId;
use crate::inspect::Inspector;
use crate::records::keys::{self, LetterCount};
use crate::transaction::Transaction;

const BURST: Duration = Duration::from_millis(100);
/// Letters expire by the wall clock, so one that has been set is noticed within this.
const LONGEST_SLEEP: Duration = Duration::from_secs(600);

pub(super) async fn tend(node: &Arc<Node>, database: DatabaseId, wake: &Notify) -> Result<()> {
    let mut oldest = LetterId(0);
    loop {
        tokio::time::sleep(BURST).await;
        node.letter_notices.log(database);
        if let Some(expiry) = trim(node, database, &mut oldest).await? {
            if timeout(expiry.since(node.now()).min(LONGEST_SLEEP), wake.notified()).await.is_err() {
                // Ids are drawn before their commits, so one may have been passed over.
                oldest = LetterId(0);
            }
            continue;
        }
        if node.letter_notices.sign_off(database) {
            return Ok(());
        }
    }
}

/// Gives the time at which the oldest of the rest expires. Seeking from `oldest` passes over no deleted letters.
async fn trim(node: &Arc<Node>, database: DatabaseId, oldest: &mut LetterId) -> Result<Option<Timestamp>> {
    let mut removed = 0;
    let expiry = loop {
        let Ok(catalog) = node.catalog().database(database).cloned() else { break None };
        let (limits, bytes) = (catalog.settings.dead_letters, keys::letter_count(database, LetterCount::Bytes));
        let (bytes, letters) = (node.store.count(&bytes)?, Inspector::latest(node.clone(), database));
        let Some(first) = letters.dead_letters(*oldest).next().transpose()? else {
            if bytes == 0 || std::mem::replace(oldest, LetterId(0)) == LetterId(0) {
                break None;
            }
            continue;
        };
        let expiry = first.dropped.plus(limits.time());
        *oldest = first.id;
        if expiry > node.now() && bytes <= limits.bytes() {
            break Some(expiry);
        }
        drop((first, letters));
        let expire = async |transaction: &mut Transaction| transaction.expire_letters(database, *oldest).await;
        match run_chore(node, "removing old dead letters", &mut Pending::default(), expire).await? {
            Some(count) => removed += count,
            None => break None,
        }
    };
    if let Some(database) = node.catalog().broker_of(database).filter(|_| removed > 0) {
        tracing::warn!(database = &*database.name, letters = removed, "dead letters past DAYS or MAX_MB are removed");
    }
    Ok(expiry)
}
