//! What a database's actors must be told of its stored state, when the node starts or the database is restored.

use std::sync::Arc;

use duologue_store::Snapshot;
use duologue_txn::fatal::Result;
use duologue_txn::keys::Fields;
use duologue_txn::random::HashMap;
use duologue_txn::{DatabaseId, ObjectId, Timestamp, record};

use crate::actors::{Node, Pending, group, queue, router, timers, transmission};
use crate::catalog::Database;
use crate::chores::{configuration, sweep};
use crate::dialog::Rank;
use crate::ids::{GroupId, ServiceId};
use crate::records::Attention;
use crate::records::keys::{self, Space};

pub(crate) struct StoredWork {
    database: DatabaseId,
    waiting: HashMap<ObjectId, Vec<(GroupId, ServiceId, Rank)>>,
    /// The groups that have an END or a MOVE to finish.
    unfinished: Vec<GroupId>,
    backlog: Option<transmission::Backlog>,
}

impl StoredWork {
    pub fn read(database: &Database, snapshot: &Snapshot) -> Result<Self> {
        let (mut waiting, mut unfinished) = (HashMap::<_, Vec<_>>::default(), Vec::new());
        for row in snapshot.prefix(&keys::space(database.id, Space::Attention)) {
            let (key, value) = row?;
            let (group, Attention { service, rank }) = (GroupId(Fields::of(&key).guid()?), record::decode(&value)?);
            match (database.services.get(service), rank) {
                (Some(its), Some(rank)) => waiting.entry(its.queue).or_default().push((group, service, rank)),
                _ => unfinished.push(group),
            }
        }
        let backlog = transmission::Backlog::of(snapshot, database.id)?;
        Ok(Self { database: database.id, waiting, unfinished, backlog })
    }

    /// It must come before anything can arrive in a queue.
    pub fn seed_queues(&mut self, node: &Arc<Node>) {
        for (queue, groups) in self.waiting.drain() {
            node.queue((self.database, queue)).do_send(queue::Request::Seed(groups));
        }
    }

    /// It must come before anything is sent. What was waiting starts to flow.
    pub fn load_transmission_queue(&mut self, node: &Arc<Node>) {
        if let Some(backlog) = self.backlog.take() {
            node.transmission_queue(self.database).do_send(transmission::Request::Load(Box::new(backlog)));
        }
    }

    pub fn resume(self, node: &Arc<Node>, snapshot: &Snapshot, pending: &Pending) -> Result<()> {
        let database = self.database;
        node.timers(database).do_send(timers::Scheduled(Timestamp::default()));
        sweep::resume(node, database, snapshot)?;
        for group in self.unfinished {
            node.group((database, group)).tell(group::Request::Publish(pending.clone()));
        }
        node.tend_letters(database);
        router::greet_peers(node, database);
        configuration::resume(node, database, snapshot)
    }
}
