//! How a database's queues and dialogs are doing. Nothing here waits for a lock or counts rows.

use duologue_txn::fatal::Result;
use duologue_txn::record::Source;
use duologue_txn::{DatabaseId, Fatal, ObjectId, Timestamp};
use futures_util::future::join_all;
use tokio::sync::oneshot;

use super::Broker;
use crate::actors::Node;
use crate::actors::group::{self, GroupLockReport};
use crate::actors::queue::{self, QueueActivity};
use crate::actors::transmission::{self, TransmissionHealth};
use crate::catalog::Database;
use crate::dialog::{InboxHeader, State};
use crate::ids::{GroupId, ServiceId};
use crate::records::{ActivationError, StoredEndpoint, keys};

/// Of a group with more conversations to read, only so many are looked at for its oldest message.
const CONVERSATIONS_SAMPLED: usize = 16;

pub struct QueueHealth {
    /// Those that an open transaction has received still count.
    pub ready_messages: u64,
    /// When the oldest message that a reader can still get arrived.
    pub oldest_message: Option<Timestamp>,
    pub last_activation_error: Option<ActivationError>,
    pub activity: QueueActivity,
}

impl Broker {
    pub async fn queue_health(&self, database: &Database, queue: ObjectId) -> Result<QueueHealth> {
        let (node, (reply, activity)) = (&self.0, oneshot::channel());
        node.queue((database.id, queue)).do_send(queue::Request::ReportActivity(reply));
        let activity = activity.await.map_err(|_| Fatal::Stopped)?;
        let oldest = activity.oldest_group.map(|group| oldest_message(node, database.id, group));
        Ok(QueueHealth {
            ready_messages: node.ready_messages(database, queue)?,
            oldest_message: oldest.transpose()?.flatten(),
            last_activation_error: node.store.record(&keys::activation_error(database.id, queue))?,
            activity,
        })
    }

    pub async fn transmission_health(&self, database: DatabaseId) -> Result<TransmissionHealth> {
        let (reply, health) = oneshot::channel();
        self.0.transmission_queue(database).do_send(transmission::Request::Report(reply));
        health.await.map_err(|_| Fatal::Stopped)
    }

    pub fn endpoints_in(&self, database: DatabaseId, service: ServiceId, state: State) -> Result<u64> {
        self.0.store.count(&keys::endpoint_count(database, service, state))
    }

    pub async fn group_locks(&self, database: DatabaseId) -> Vec<GroupLockReport> {
        let asked = self.0.groups_in_use(database).into_iter().map(|group| {
            let (reply, report) = oneshot::channel();
            group.tell(group::Request::ReportLock(reply));
            report
        });
        join_all(asked).await.into_iter().flatten().flatten().collect()
    }
}

fn oldest_message(node: &Node, database: DatabaseId, group: GroupId) -> Result<Option<Timestamp>> {
    let mut times = Vec::new();
    for row in node.store.snapshot().prefix(&keys::group_attention(database, group)).take(CONVERSATIONS_SAMPLED) {
        let endpoint = node.identities.endpoint(&node.store, database, keys::handle_in_group(&row?.0)?)?;
        let key = endpoint.and_then(|its| its.next_unread().map(|(lane, at)| its.inbox_key(database, lane, at)));
        if let Some(head) = key.map(|key| node.store.get(&key)).transpose()?.flatten() {
            times.push(InboxHeader::of(&head)?.enqueued);
        }
    }
    Ok(times.into_iter().min())
}
