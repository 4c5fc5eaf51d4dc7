//! What a database's actors must be told of its stored state, when the node starts or the database is restored.

use std::sync::Arc;

use duologue_store::{Batch, Snapshot};
use duologue_txn::fatal::Result;
use duologue_txn::keys::Fields;
use duologue_txn::record::Source;
use duologue_txn::{DatabaseId, Timestamp, record};

use crate::actors::{Chore, Node, Pending, group, queue, router, timers, topic, transmission};
use crate::catalog::Database;
use crate::chores::{configuration, subscribers, sweep};
use crate::ids::{GroupId, ServiceId};
use crate::records::Attention;
use crate::records::keys::{self, Space};
use crate::records::shelf::{self, Shelving};

const GROUPS_PER_COMMIT: usize = 256;

pub(crate) struct StoredWork {
    database: DatabaseId,
    /// The services that have groups on the shelf.
    waiting: Vec<ServiceId>,
    /// The groups that have an END or a MOVE to finish.
    unfinished: Vec<GroupId>,
    backlog: Option<transmission::Backlog>,
}

impl StoredWork {
    /// It shelves the groups that were in the queues' lines, which the queues then call up as they need them. So no
    /// actor of the database may be running.
    pub async fn read(node: &Node, database: &Database) -> Result<Self> {
        let (snapshot, id, mut unfinished) = (node.store.snapshot(), database.id, Vec::new());
        let (mut marks, mut best) = (snapshot.prefix(&keys::space(id, Space::Attention)).peekable(), None);
        let (mut batch, mut groups) = (Batch::new(), 0usize);
        while let Some(row) = marks.next() {
            let (key, value) = row?;
            let (group, Attention { service, rank }) = (GroupId(Fields::of(&key).guid()?), record::decode(&value)?);
            match rank.filter(|_| database.services.get(service).is_some()) {
                Some(rank) => best = best.into_iter().chain([(rank, service, keys::handle_in_group(&key)?)]).min(),
                None => unfinished.push(group),
            }
            let has_more = marks.peek().is_some_and(|next| {
                next.as_ref().is_ok_and(|(key, _)| key.starts_with(&keys::group_attention(id, group)))
            });
            let Some((rank, service, handle)) = best.take_if(|_| !has_more) else { continue };
            let earlier: Option<Shelving> = snapshot.record(&keys::shelved(id, group, handle))?;
            earlier.into_iter().for_each(|earlier| earlier.delete(id, group, handle, &mut batch));
            Shelving { service, rank }.put(id, group, handle, &mut batch);
            groups += 1;
            if groups.is_multiple_of(GROUPS_PER_COMMIT) {
                node.kernel.commit(std::mem::take(&mut batch))?;
                node.store.room().await;
                tokio::task::yield_now().await;
            }
        }
        node.kernel.commit(batch)?;
        let waiting = shelf::services(&node.store.snapshot(), id)?;
        if !waiting.is_empty() {
            node.note_shelving();
        }
        Ok(Self { database: id, waiting, unfinished, backlog: transmission::Backlog::of(&snapshot, id)? })
    }

    /// It must come before anything is sent. What was waiting starts to flow.
    pub fn load_transmission_queue(&mut self, node: &Arc<Node>) {
        if let Some(backlog) = self.backlog.take() {
            node.transmission_queue(self.database).do_send(transmission::Request::Load(Box::new(backlog)));
        }
    }

    pub fn resume(self, node: &Arc<Node>, snapshot: &Snapshot, pending: &Pending) -> Result<()> {
        let (database, catalog) = (self.database, node.catalog());
        for service in self.waiting.iter().filter_map(|service| catalog.broker_of(database)?.services.get(*service)) {
            node.queue((database, service.queue))
                .do_send(queue::Request::CatalogChanged(Some(service.id), pending.clone()));
        }
        node.timers(database).do_send(timers::Scheduled(Timestamp::default()));
        sweep::resume(node, database, snapshot)?;
        for group in self.unfinished {
            node.group((database, group)).tell(group::Request::Publish(pending.clone()));
        }
        node.tend_letters(database);
        if let Ok(home) = catalog.database(database) {
            home.topics()
                .filter_map(|topic| node.topic(database, topic.id))
                .for_each(|topic| topic.do_send(topic::Request::Look));
            if !home.subscriptions.is_empty() {
                node.order(Chore::CheckSubscriptions(database));
            }
        }
        subscribers::resume(node, database, snapshot)?;
        router::greet_peers(node, database);
        configuration::resume(node, database, snapshot)
    }
}
