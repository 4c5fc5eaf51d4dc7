//! Service Broker's objects and conversation statements.
//!
//! Handles, groups, times and the like are expressions, though scripts mostly have a variable or a literal there.

use super::{Condition, EventType, ExecuteAs, Expr, NameOrVariable, ObjectName, SelectItem};

/// A statement that defines a broker object.
#[derive(Debug, Clone, PartialEq)]
pub enum BrokerDdl {
    CreateMessageType {
        name: String,
        owner: Option<String>,
        validation: Validation,
    },
    AlterMessageType {
        name: String,
        validation: Validation,
    },
    DropMessageType(String),
    CreateXmlSchemaCollection {
        name: ObjectName,
        schemas: Expr,
    },
    AlterXmlSchemaCollection {
        name: ObjectName,
        added: Expr,
    },
    DropXmlSchemaCollection(ObjectName),
    CreateContract {
        name: String,
        owner: Option<String>,
        messages: Vec<ContractMessage>,
    },
    AlterContract {
        name: String,
        added: Vec<ContractMessage>,
    },
    DropContract(String),
    CreateQueue {
        name: ObjectName,
        options: QueueOptions,
    },
    /// `REBUILD`, `REORGANIZE` and `MOVE TO` concern storage alone, and arrive with no option set.
    AlterQueue {
        name: ObjectName,
        options: QueueOptions,
    },
    DropQueue(ObjectName),
    CreateService {
        name: String,
        owner: Option<String>,
        queue: ObjectName,
        contracts: Vec<String>,
    },
    AlterService {
        name: String,
        queue: Option<ObjectName>,
        changes: Vec<ContractChange>,
        /// In seconds.
        idle_timeout: Option<Limit>,
    },
    DropService(String),
    CreatePriority {
        name: String,
        options: PriorityOptions,
    },
    AlterPriority {
        name: String,
        options: PriorityOptions,
    },
    DropPriority(String),
    /// `options.address` is present.
    CreateRoute {
        name: String,
        owner: Option<String>,
        options: RouteOptions,
    },
    AlterRoute {
        name: String,
        options: RouteOptions,
    },
    DropRoute(String),
    CreateEventNotification(EventNotification),
    DropEventNotifications {
        names: Vec<String>,
        scope: EventScope,
    },
    CreateTopic {
        name: String,
        owner: Option<String>,
        contract: Option<String>,
        /// In seconds.
        retention: Option<u32>,
        keeps_last: Option<bool>,
    },
    DropTopic(String),
    CreateSubscription(CreateSubscription),
    DropSubscription(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CreateSubscription {
    pub name: String,
    pub topic: String,
    /// A GUID, or `CURRENT DATABASE` in any letter case.
    pub broker_instance: Option<String>,
    pub service: String,
    pub contract: Option<String>,
    pub subject: Option<String>,
    pub start: Option<SubscriptionStart>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SubscriptionStart {
    New,
    Oldest,
    Last,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Validation {
    None,
    Empty,
    WellFormedXml,
    /// With its schema collection.
    ValidXml(ObjectName),
    WellFormedJson,
    /// With its schema.
    ValidJson(String),
}

/// A number, whose range is not checked, or OFF.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    Off,
    At(i64),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ContractMessage {
    pub message_type: String,
    pub sent_by: SentBy,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SentBy {
    Initiator,
    Target,
    Any,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ContractChange {
    Add(String),
    Drop(String),
}

/// Each option is `None` unless it is written.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct QueueOptions {
    pub status: Option<bool>,
    pub retention: Option<bool>,
    pub poison_message_handling: Option<PoisonHandling>,
    pub activation: Option<Activation>,
    /// `READER_ORDER = FIFO`
    pub is_fifo: Option<bool>,
    pub max_messages: Option<Limit>,
}

#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub struct PoisonHandling {
    pub status: Option<bool>,
    pub action: Option<PoisonAction>,
    /// The first rest and the longest, in seconds. They are not checked.
    pub backoff: Option<[f64; 2]>,
    pub max_attempts: Option<i64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PoisonAction {
    DisableQueue,
    Park,
    Retry,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Activation {
    /// In CREATE QUEUE, all but `status` are present.
    Set(ActivationOptions),
    /// Only in ALTER QUEUE.
    Drop,
}

#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct ActivationOptions {
    pub status: Option<bool>,
    pub procedure: Option<ObjectName>,
    /// At most 32767.
    pub max_readers: Option<u16>,
    /// Never `CALLER`.
    pub execute_as: Option<ExecuteAs>,
}

/// Each option is `None` unless it is written.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct PriorityOptions {
    pub contract: Option<Criterion>,
    pub local_service: Option<Criterion>,
    pub remote_service: Option<Criterion>,
    pub level: Option<PriorityLevel>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Criterion {
    Any,
    Named(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PriorityLevel {
    Default,
    /// Its range is not checked.
    Level(i64),
}

/// Each option is `None` unless it is written. The values are not checked.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct RouteOptions {
    pub service_name: Option<String>,
    pub broker_instance: Option<String>,
    pub lifetime: Option<i64>,
    pub address: Option<String>,
    pub mirror_address: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EventNotification {
    pub name: String,
    pub scope: EventScope,
    pub fan_in: bool,
    /// They all fit the scope, and none is within another.
    pub events: Vec<EventType>,
    pub service: String,
    /// A GUID, or `current database` in any letter case.
    pub broker_instance: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EventScope {
    Queue(ObjectName),
    Database,
    Server,
}

/// A statement that works on conversations.
#[derive(Debug, Clone, PartialEq)]
pub enum Conversation {
    BeginDialog(BeginDialog),
    Send(SendMessage),
    Receive(Receive),
    GetGroup(GetConversationGroup),
    Move { handle: Expr, group: Expr },
    BeginTimer { handle: Expr, seconds: Expr },
    End { handle: Expr, how: Ending },
    EndWhere { condition: Condition, cleans_up: bool },
    Resume { group: Expr },
    ResumeWhere(Condition),
    Publish(Publish),
    DeadLetters { action: LetterAction, condition: Condition },
}

#[derive(Debug, Clone, PartialEq)]
pub struct BeginDialog {
    pub handle_variable: String,
    pub from_service: NameOrVariable,
    pub to_service: Expr,
    /// Gives a GUID, or `CURRENT DATABASE` in any letter case.
    pub broker_instance: Option<Expr>,
    pub contract: Option<NameOrVariable>,
    pub related: Option<Related>,
    pub lifetime: Option<Expr>,
    pub encryption: Option<bool>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Related {
    Conversation(Expr),
    Group(Expr),
}

#[derive(Debug, Clone, PartialEq)]
pub struct SendMessage {
    pub handles: Vec<Expr>,
    pub message_type: Option<NameOrVariable>,
    pub body: Option<Expr>,
    /// In seconds.
    pub delay: Option<Expr>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Publish {
    pub topic: NameOrVariable,
    pub subject: Option<Expr>,
    pub message_type: Option<NameOrVariable>,
    pub body: Option<Expr>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Receive {
    pub top: Option<Expr>,
    /// Either all of them are assignments, and there is no `into`, or none is.
    pub items: Vec<SelectItem>,
    pub queue: ObjectName,
    /// A table variable.
    pub into: Option<String>,
    pub filter: Option<ReceiveFilter>,
    pub wait: Wait,
}

#[derive(Debug, Clone, PartialEq)]
pub enum ReceiveFilter {
    Conversation(Expr),
    Group(Expr),
}

#[derive(Debug, Clone, PartialEq)]
pub struct GetConversationGroup {
    pub variable: String,
    pub queue: ObjectName,
    pub wait: Wait,
}

/// Whether the statement is inside `WAITFOR (...)`.
#[derive(Debug, Clone, PartialEq)]
pub enum Wait {
    No,
    Forever,
    /// In milliseconds.
    Timeout(Expr),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Ending {
    Plain,
    Error { code: Expr, description: Expr },
    Cleanup,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LetterAction {
    Resend,
    Discard,
}
