//! Work that takes a transaction. An actor cannot wait for locks, so it orders the work and goes on.

use std::sync::Arc;

use actix::Addr;
use duologue_txn::DatabaseId;
use tokio::sync::Notify;

use super::queue::{FailedReceive, Queue};
use super::router::configuration::Question;
use super::topic::{Errand, Topic};
use super::{Node, Pending, QueueKey};
use crate::catalog::Listener;
use crate::ids::{ServiceId, SubscriptionId};
use crate::records::topics::TopicKey;

pub(crate) type StartChore = fn(&Arc<Node>, Chore);

/// Of one service's endpoints, or of all in the database.
pub(crate) type SweepScope = (DatabaseId, Option<ServiceId>);

pub(crate) enum Chore {
    /// Ends the dialogs that have lost their service, their contract, their broker or their far side.
    Sweep(SweepScope, Pending),
    /// For a poison message. The actor hears when that is done.
    SwitchOffQueue {
        queue: QueueKey,
        failed: FailedReceive,
        pending: Pending,
        actor: Addr<Queue>,
    },
    PostActivationEvent(QueueKey),
    AskConfigurationService(Question),
    TendSubscribers,
    /// The actor hears which have been put off.
    ServeTopic {
        topic: TopicKey,
        errands: Vec<Errand>,
        actor: Addr<Topic>,
    },
    /// Begins a new dialog for a subscription whose last one is over.
    Resubscribe(DatabaseId, SubscriptionId),
    /// Makes sure that the dialogs of the database's subscriptions still stand.
    CheckSubscriptions(DatabaseId),
    /// With the elements of an event that no rollback takes back.
    TellListeners(Vec<(DatabaseId, Arc<Listener>)>, String),
    /// Logs and removes the database's dead letters, and wakes when it is notified.
    TendLetters(DatabaseId, Arc<Notify>),
}
