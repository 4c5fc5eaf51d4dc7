//! A queue's options: whether it is on, what it retains, and whom it wakes.

use std::sync::Arc;
use std::time::Duration;

use duologue_txn::{ObjectId, PrincipalId, Timestamp};
use serde::{Deserialize, Serialize};

use crate::ids::{BrokerGuid, GroupId};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QueueOptions {
    pub is_enabled: bool,
    /// Set while a poison message has it off.
    pub disabled_reason: Option<Arc<str>>,
    pub retains: bool,
    pub handles_poison: bool,
    pub on_poison: PoisonAction,
    /// This many rollbacks in a row mean a poison message.
    pub max_attempts: u32,
    pub reader_order: ReaderOrder,
    pub max_messages: Option<u64>,
    pub activation: Activation,
    pub notifications: Vec<Notification>,
}

impl Default for QueueOptions {
    fn default() -> Self {
        Self {
            is_enabled: true,
            disabled_reason: None,
            retains: false,
            handles_poison: true,
            on_poison: PoisonAction::DisableQueue,
            max_attempts: PoisonAction::DisableQueue.usual_attempts(),
            reader_order: ReaderOrder::default(),
            max_messages: None,
            activation: Activation::default(),
            notifications: Vec::new(),
        }
    }
}

impl QueueOptions {
    pub fn notifies_of(&self, event: QueueEvent) -> bool {
        self.notifications.iter().any(|notification| notification.events.contains(&event))
    }

    pub(crate) fn parks(&self) -> bool {
        self.handles_poison && self.on_poison != PoisonAction::DisableQueue
    }

    /// `None` while it is on.
    pub fn why_off(&self) -> Option<&str> {
        (!self.is_enabled).then(|| self.disabled_reason.as_deref().unwrap_or("Its STATUS was set to OFF."))
    }

    pub fn is_monitored(&self) -> bool {
        self.is_enabled && (self.activation.is_enabled || self.notifies_of(QueueEvent::Activation))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PoisonAction {
    DisableQueue,
    Park,
    /// The group rests after each rollback, and is parked after the last.
    Retry(Backoff),
}

impl PoisonAction {
    pub fn name(self) -> &'static str {
        match self {
            Self::DisableQueue => "DISABLE_QUEUE",
            Self::Park => "PARK",
            Self::Retry(_) => "RETRY",
        }
    }

    pub fn backoff(self) -> Option<Backoff> {
        if let Self::Retry(backoff) = self { Some(backoff) } else { None }
    }

    pub fn usual_attempts(self) -> u32 {
        self.backoff().map_or(5, |_| 20)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Backoff {
    pub first: Duration,
    pub longest: Duration,
}

impl Default for Backoff {
    fn default() -> Self {
        Self { first: Duration::from_secs(1), longest: Duration::from_secs(300) }
    }
}

impl Backoff {
    /// The rest after so many rollbacks in a row.
    pub(crate) fn after(self, attempts: u32) -> Duration {
        self.first.saturating_mul(2u32.saturating_pow(attempts - 1)).min(self.longest)
    }
}

/// Which of the waiting readers gets the next group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ReaderOrder {
    #[default]
    NewestFirst,
    OldestFirst,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Activation {
    pub is_enabled: bool,
    /// By name, so that one that is dropped and made again is still found.
    pub procedure: Option<Arc<str>>,
    pub max_readers: u16,
    pub execute_as: Option<RunAs>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RunAs {
    /// Whoever owns the queue or the module when it runs.
    Owner,
    User(PrincipalId),
}

impl RunAs {
    /// As the views show it.
    pub fn principal_id(self) -> i32 {
        match self {
            Self::Owner => -2,
            Self::User(user) => user.0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum QueueEvent {
    Activation,
    Disabled,
}

impl QueueEvent {
    pub fn name(self) -> &'static str {
        match self {
            Self::Activation => "QUEUE_ACTIVATION",
            Self::Disabled => "BROKER_QUEUE_DISABLED",
        }
    }
}

/// An event notification.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Notification {
    pub id: ObjectId,
    pub created: Timestamp,
    /// Holds its dialog, which is begun with the first event, and again if the far side has ended it.
    pub(crate) group: GroupId,
    pub subscription: Subscription,
}

impl std::ops::Deref for Notification {
    type Target = Subscription;

    fn deref(&self) -> &Subscription {
        &self.subscription
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Subscription {
    pub name: Arc<str>,
    pub events: Vec<QueueEvent>,
    pub service: Arc<str>,
    /// `None` for the queue's own database.
    pub broker: Option<BrokerGuid>,
    /// Of those that have it and go to the same service, only one is sent.
    pub fans_in: bool,
    /// What an event's message says of its source and the broker does not know.
    pub server_name: Arc<str>,
    pub schema_name: Arc<str>,
    pub login_name: Arc<str>,
    pub user_name: Arc<str>,
}
