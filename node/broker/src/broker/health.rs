//! How a database's queues and dialogs are doing. Nothing here waits for a lock or counts rows.

use std::sync::atomic::Ordering::Relaxed;

use duologue_governor::pause;
use duologue_txn::fatal::Result;
use duologue_txn::record::Source;
use duologue_txn::{DatabaseId, Fatal, ObjectId, Timestamp};
use futures_util::future::join_all;
use tokio::sync::oneshot;

use super::Broker;
use crate::actors::Node;
use crate::actors::group::{self, GroupLockReport};
use crate::actors::queue::{self, QueueActivity};
use crate::actors::topic::{self, TopicReport};
use crate::actors::transmission::{self, TransmissionHealth};
use crate::catalog::Database;
use crate::dialog::State;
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

/// Of the whole node.
#[derive(Clone, Copy, Default)]
pub struct Traffic {
    /// This and the next count from the start of the node.
    pub sent: u64,
    pub received: u64,
    pub ready: u64,
    pub held: u64,
}

impl Broker {
    pub async fn queue_health(&self, database: &Database, queue: ObjectId) -> Result<QueueHealth> {
        let (node, (reply, activity)) = (&self.0, oneshot::channel());
        node.queue((database.id, queue)).do_send(queue::Request::ReportActivity(reply));
        let activity = activity.await.map_err(|_| Fatal::Stopped)?;
        let times = activity.oldest_groups.iter().map(|group| oldest_message(node, database.id, *group));
        let times = times.collect::<Result<Vec<_>>>()?;
        Ok(QueueHealth {
            ready_messages: node.ready_messages(database, queue)?,
            oldest_message: times.into_iter().flatten().min(),
            last_activation_error: node.store.record(&keys::activation_error(database.id, queue))?,
            activity,
        })
    }

    pub async fn transmission_health(&self, database: DatabaseId) -> Result<TransmissionHealth> {
        let (reply, health) = oneshot::channel();
        self.0.transmission_queue(database).do_send(transmission::Request::Report(reply));
        health.await.map_err(|_| Fatal::Stopped)
    }

    /// `None` if it has been dropped.
    pub async fn topic_report(
        &self,
        database: DatabaseId,
        topic: ServiceId,
        with_subscribers: bool,
    ) -> Option<TopicReport> {
        let (reply, report) = oneshot::channel();
        self.0.topic(database, topic)?.do_send(topic::Request::Report { with_subscribers, reply });
        report.await.ok()
    }

    /// It starts no actor.
    pub async fn traffic(&self) -> Result<Traffic> {
        let (node, mut traffic) = (&self.0, Traffic::default());
        (traffic.sent, traffic.received) = (node.messages_sent.load(Relaxed), node.messages_received.load(Relaxed));
        for database in self.catalog().databases() {
            for service in database.services.iter().filter(|service| !service.id.is_built_in()) {
                pause();
                traffic.ready += node.store.count(&keys::ready_count(database.id, service.id))?;
            }
        }
        for queue in node.holding() {
            let (reply, health) = oneshot::channel();
            queue.do_send(transmission::Request::Report(reply));
            traffic.held += health.await.iter().flat_map(|health| &health.held).map(|held| held.messages).sum::<u64>();
        }
        Ok(traffic)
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
    let (snapshot, mut times) = (node.store.snapshot(), Vec::new());
    let marks = [keys::group_shelved(database, group), keys::group_attention(database, group)];
    for row in marks.iter().flat_map(|marks| snapshot.prefix(marks).take(CONVERSATIONS_SAMPLED)) {
        if let Some(endpoint) = node.endpoints.endpoint(&snapshot, database, keys::handle_in_group(&row?.0)?)? {
            times.extend(endpoint.next_bundle(&snapshot, database)?.map(|next| next.header.enqueued));
        }
    }
    Ok(times.into_iter().min())
}
