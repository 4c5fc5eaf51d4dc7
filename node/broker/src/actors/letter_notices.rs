//! Tells each database's chore for dead letters what has been dropped, so that it logs a burst in one line.

use std::sync::Arc;

use duologue_governor::Mutex;
use duologue_txn::DatabaseId;
use duologue_txn::random::HashMap;
use duologue_txn::record::Source;
use tokio::sync::Notify;

use super::{Chore, Node};
use crate::records::Dropped;
use crate::records::keys::{self, LetterCount};

/// It has a database for as long as that has the chore.
#[derive(Default)]
pub(crate) struct LetterNotices(Mutex<HashMap<DatabaseId, Notice>>);

struct Notice {
    /// The database may be gone by the time of the log's line.
    name: Arc<str>,
    /// `None` if nothing has happened since the chore last looked.
    news: Option<Dropped>,
    wake: Arc<Notify>,
}

impl LetterNotices {
    pub fn log(&self, database: DatabaseId) {
        let news = self.0.lock().get_mut(&database).and_then(|its| Some((its.name.clone(), its.news.take()?)));
        news.into_iter().for_each(|(name, dropped)| log(&name, dropped));
    }

    pub fn log_all(&self) {
        self.0.lock().drain().for_each(|(_, notice)| log(&notice.name, notice.news.unwrap_or_default()));
    }

    /// For a chore that has no letters left. False if there is news, for which it must stay.
    pub fn sign_off(&self, database: DatabaseId) -> bool {
        let mut notices = self.0.lock();
        let is_done = notices.get(&database).is_none_or(|notice| notice.news.is_none());
        if is_done {
            notices.remove(&database);
        }
        is_done
    }
}

impl Node {
    /// For what has been committed.
    pub fn note_dropped(self: &Arc<Self>, database: DatabaseId, dropped: Dropped) {
        if dropped != Dropped::default() {
            self.give_notice(database, dropped);
        }
    }

    /// For a database that has just been opened, or whose limits have changed.
    pub fn tend_letters(self: &Arc<Self>, database: DatabaseId) {
        if self.store.count(&keys::letter_count(database, LetterCount::Bytes)).is_ok_and(|bytes| bytes > 0) {
            self.give_notice(database, Dropped::default());
        }
    }

    fn give_notice(self: &Arc<Self>, database: DatabaseId, dropped: Dropped) {
        let name = self.catalog().broker_of(database).map(|its| its.name.clone()).unwrap_or_default();
        let mut notices = self.letter_notices.0.lock();
        let notice = notices.entry(database).or_insert_with(|| {
            let wake = Arc::new(Notify::new());
            self.order(Chore::TendLetters(database, wake.clone()));
            Notice { name, news: None, wake }
        });
        *notice.news.get_or_insert_default() += dropped;
        notice.wake.notify_one();
    }
}

fn log(database: &str, Dropped { kept, discarded }: Dropped) {
    if kept > 0 {
        tracing::warn!(database, messages = kept, "messages will never be received, and are in duologue.dead_letters");
    }
    if discarded > 0 {
        tracing::warn!(
            database,
            messages = discarded,
            "WITH CLEANUP, NEW_BROKER or DROP DATABASE has discarded messages"
        );
    }
}
